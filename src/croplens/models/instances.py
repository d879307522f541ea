"""From a mask to single, roundish objects: touching ones are parted, and cut ones are joined."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import shapely

from croplens.imagery.source import Window

_CONVEX = 0.94  # a patch that fills this much of its hull is one object
_NECK = 0.88  # of the smaller side's radius: a waist this narrow parts two objects
_SMALLEST_LOBE = 0.3  # of the largest one's radius
_WIDEST_GAP = 0.6  # of the diameter of the larger piece
_ROUND_ENOUGH, _ROUNDER_BY, _SEEN_ENOUGH = 0.6, 0.04, 0.5
_CRUMB, _CRUMB_GROWTH = 0.12, 1.12  # of the larger piece's area, and of the circle around it
_LEAST_PX = 4
_MAX_WAITING_PX = 4096  # a patch taller than this is cut, so that memory stays flat


@dataclass(frozen=True, eq=False)
class Instance:
    window: Window
    mask: np.ndarray
    """Within its window: 0 beside the object, and on it whatever the mask that it came from had."""

    @staticmethod
    def cut_out(mask: np.ndarray, x: int, y: int) -> "Instance":
        box = Window(*cv2.boundingRect(mask))
        return Instance(box._replace(x=box.x + x, y=box.y + y), mask[box.slices()])

    @cached_property
    def area(self) -> int:
        return cv2.countNonZero(np.ascontiguousarray(self.mask))

    @property
    def diameter(self) -> float:
        """Of the circle with the same area."""
        return 2 * math.sqrt(self.area / math.pi)

    @property
    def level(self) -> float:
        """The mean of its values."""
        return float(self.mask.sum()) / self.area

    @cached_property
    def hull(self) -> "Hull":
        rings, _ = cv2.findContours(self.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        return Hull(np.vstack(rings) + np.array(self.window[:2], np.int32))

    def outline(self) -> shapely.Geometry:
        """Along the pixels' outer edges, give or take a third of a pixel."""
        fine = cv2.resize(self.mask, None, fx=4, fy=4, interpolation=cv2.INTER_NEAREST)
        rings, (family,) = cv2.findContours(fine, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        corners = [((ring[:, 0] + 0.5) / 4).round() + self.window[:2] for ring in rings]
        parts = [
            shapely.Polygon(shell, [corners[n] for n in np.flatnonzero(family[:, 3] == number)])
            for number, shell in enumerate(corners)
            if family[number, 3] < 0
        ]
        shape = shapely.multipolygons(parts)
        return shape if shape.is_valid else shapely.make_valid(shape, method="structure")


class Hull:
    """The convex hull of pixels, and the smallest circle around them."""

    def __init__(self, centres: np.ndarray) -> None:
        self.corners = cv2.convexHull(centres)
        self.area = cv2.contourArea(self.corners) + cv2.arcLength(self.corners, True) / 2 + 1
        self.middle, radius = cv2.minEnclosingCircle(self.corners)
        self.radius = radius + 0.5
        self.roundness = min(self.area / (math.pi * self.radius**2), 1)


def _lobes(mask: np.ndarray) -> list[tuple[int, int, float]]:
    """The middle and radius of each widest place that a neck parts from any wider one."""
    depth = cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]
    least = max(_SMALLEST_LOBE * depth.max(), 2)
    reach = np.ones((2 * int(least / 2) + 1,) * 2, np.uint8)
    ys, xs = np.nonzero((depth >= cv2.dilate(depth, reach)) & (depth >= least))
    lobes: list[tuple[int, int, float]] = []
    for index in np.argsort(-depth[ys, xs], kind="stable"):
        x, y = int(xs[index]), int(ys[index])
        radius = float(depth[y, x])
        if any(math.dist((x, y), lobe[:2]) < lobe[2] for lobe in lobes):
            continue
        if lobes:
            wide = (depth > min(_NECK * radius, radius - 1)).view(np.uint8)
            cv2.floodFill(wide, None, (x, y), 2, flags=8)
            if any(wide[v, u] == 2 for u, v, _ in lobes):
                continue
        lobes.append((x, y, radius))
    return lobes


def _solid(mask: np.ndarray) -> np.ndarray:
    """Without holes, which a glint or a fallen petal would leave."""
    rings, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    solid = cv2.drawContours(np.zeros_like(mask), rings, -1, 1, cv2.FILLED)
    _, holes, stats, _ = cv2.connectedComponentsWithStats(solid - mask, connectivity=4)
    # A large one, or one with corners, is more likely the gap between three objects.
    areas = stats[:, cv2.CC_STAT_AREA]
    return mask | (solid & (areas < 0.005 * np.count_nonzero(mask))[holes])


def _parted(patch: Instance) -> list[Instance]:
    if patch.area >= _CONVEX * patch.hull.area and patch.hull.roundness >= 0.7:
        return [patch]
    lobes = _lobes(_solid((patch.mask > 0).view(np.uint8)))
    if len(lobes) < 2:
        return [patch]
    # Each pixel goes to the nearest of the circles' rims.
    ys, xs = np.nonzero(patch.mask)
    nearest, owners = np.full(len(xs), np.inf), np.zeros(len(xs), np.int32)
    for number, (x, y, radius) in enumerate(lobes):
        beyond = np.hypot(xs - x, ys - y) - radius
        owners[beyond < nearest] = number
        np.minimum(nearest, beyond, out=nearest)
    return [_of_pixels(xs[own], ys[own], patch) for n in range(len(lobes)) for own in [owners == n]]


def _of_pixels(xs: np.ndarray, ys: np.ndarray, patch: Instance) -> Instance:
    x, y = int(xs.min()), int(ys.min())
    mask = np.zeros((ys.max() - y + 1, xs.max() - x + 1), np.uint8)
    mask[ys - y, xs - x] = patch.mask[ys, xs]
    return Instance(Window(patch.window.x + x, patch.window.y + y, *mask.shape[::-1]), mask)


def _pieces(band: np.ndarray, ring: np.ndarray, top: int, numbered: bool) -> list[Instance]:
    """One connected patch, parted by its values if they tell objects apart, or else by shape."""
    box = Window(*cv2.boundingRect(ring))
    values = np.zeros((box.height, box.width), np.uint8)
    cv2.drawContours(values, [ring], -1, 255, cv2.FILLED, offset=(-box.x, -box.y))
    values &= band[box.slices()]
    patch = Instance(box._replace(y=box.y + top), values)
    if numbered and np.count_nonzero(values == values.max()) < patch.area:
        parts = [(values == value).view(np.uint8) for value in np.unique(values[values > 0])]
        # The shades along a soft edge are no objects: they have no inside.
        kernel = np.ones((3, 3), np.uint8)
        if len(parts) < 64 and all(cv2.erode(part, kernel).any() for part in parts):
            return [Instance.cut_out(part, *patch.window[:2]) for part in parts]
    return _parted(patch)


def _union(pieces: list[Instance]) -> Instance:
    boxes = np.array([piece.window.box for piece in pieces])
    corner = boxes[:, :2].min(axis=0)
    window = Window(*corner.tolist(), *(boxes[:, 2:].max(axis=0) - corner).tolist())
    mask = np.zeros((window.height, window.width), np.uint8)
    for piece in pieces:
        mask[piece.window.relative_to(window).slices()] |= piece.mask
    return Instance(window, mask)


def _kinship(pieces: list[Instance]) -> float:
    """Above 0 if these are rounder together than apart, as the pieces of one object are."""
    hull = Hull(np.vstack([piece.hull.corners for piece in pieces]))
    areas = np.array([piece.area for piece in pieces])
    largest = pieces[int(areas.argmax())]
    is_crumb = areas.sum() < (1 + _CRUMB) * largest.area
    if is_crumb and hull.radius < _CRUMB_GROWTH * largest.hull.radius:
        return _ROUNDER_BY
    if hull.roundness < _ROUND_ENOUGH or areas.sum() < _SEEN_ENOUGH * hull.area:
        return 0
    apart = float(np.average([piece.hull.roundness for piece in pieces], weights=areas))
    return hull.roundness - apart - _ROUNDER_BY


def _neighbours(pieces: list[Instance]) -> list[set[int]]:
    """For each piece, the others that no more than a leaf's width parts from it."""
    shapes = np.array([shapely.multipoints(p.hull.corners[:, 0]).convex_hull for p in pieces])
    gaps = [_WIDEST_GAP * piece.diameter for piece in pieces]
    near: list[set[int]] = [set() for _ in pieces]
    for one, other in shapely.STRtree(shapes).query(shapes, "dwithin", gaps).T.tolist():
        if one != other:
            near[one].add(other)
            near[other].add(one)
    return near


def _joined(pieces: list[Instance]) -> list[Instance]:
    """Join the likeliest sets of pieces first, until no set is rounder together."""
    while len(pieces) > 1:
        near = _neighbours(pieces)
        sets = {(one, other) for one, others in enumerate(near) for other in others if one < other}
        # Where leaves cross, no two of the pieces need be round.
        sets |= {tuple(sorted({one, *others})) for one, others in enumerate(near) if others}
        ranked = sorted(
            ((_kinship([pieces[n] for n in each]), each) for each in sets), reverse=True
        )
        used, joined = set[int](), []
        for kinship, each in ranked:
            if kinship > 0 and used.isdisjoint(each):
                used.update(each)
                joined.append(_union([pieces[n] for n in each]))
        if not joined:
            break
        pieces = joined + [piece for n, piece in enumerate(pieces) if n not in used]
    return pieces


def separate(strips: Iterable[np.ndarray], numbered: bool = False) -> Iterator[list[Instance]]:
    """The objects in a mask that arrives from top to bottom, a batch for each strip.

    If it is `numbered`, touching objects may have different values. Where the strips end makes no difference: what is near the end waits for the next one.
    """
    parts = iter(strips)
    band, top = next(parts), 0
    waiting: list[Instance] = []
    while True:
        following = next(parts, None)
        bottom = top + len(band)
        rings, _ = cv2.findContours(band, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        pieces, unfinished = waiting, []
        for ring in rings:
            _, y, _, height = cv2.boundingRect(ring)
            if following is not None and y + height == len(band) and height < _MAX_WAITING_PX:
                unfinished.append(ring)
            else:
                pieces += [
                    piece for piece in _pieces(band, ring, top, numbered) if piece.area >= _LEAST_PX
                ]
        if following is None:
            yield _joined(pieces)
            return
        start = min((int(ring[..., 1].min()) for ring in unfinished), default=len(band))
        kept = np.zeros((len(band) - start, band.shape[1]), np.uint8)
        if unfinished:
            cv2.drawContours(kept, unfinished, -1, 255, cv2.FILLED, offset=(0, -start))
        found = _joined(pieces)
        clear = [one.window.box[3] + 2 * one.diameter < top + start for one in found]
        waiting = [one for one, is_clear in zip(found, clear, strict=True) if not is_clear]
        yield [one for one, is_clear in zip(found, clear, strict=True) if is_clear]
        band, top = np.vstack([kept & band[start:], following]), bottom - len(kept)
