"""Joining overlapping photos of flat ground, by SIFT features."""

import math
from collections.abc import Sequence
from copy import deepcopy
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from croplens.core.errors import ImageError
from croplens.core.progress import Progress
from croplens.core.threads import ordered_map
from croplens.imagery.image import Image
from croplens.imagery.mask import valid_pixels
from croplens.imagery.photo import MAX_PIXELS
from croplens.imagery.source import Window

_SIDE_PX = 1600  # features are found at no more than this size
_FEATURES, _GLANCE_FEATURES = 8000, 500
_DISTINCT = 0.75  # Lowe's ratio
_TOLERANCE_PX = 2.5
_LEAST_MATCHES = 15
_MOST_ZOOM = 4.0
_WEIGHT_PX = 400


class Placed(NamedTuple):
    matrix: np.ndarray
    """A homography from the photo's pixel centres to another picture's."""
    matches: int


class _Features(NamedTuple):
    points: np.ndarray
    descriptors: np.ndarray
    tolerance: float


def _features(image: Image) -> _Features:
    shrink = max(1, max(image.width, image.height) / _SIDE_PX)
    size = np.maximum(np.round([image.width / shrink, image.height / shrink]), 1).astype(int)
    rgb = image.resized(*size.tolist())
    image.pyramid.release()
    sift = cv2.SIFT_create(_FEATURES, contrastThreshold=0.02, enable_precise_upscale=True)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    keys, descriptors = sift.detectAndCompute(grey, valid_pixels(rgb).view(np.uint8))
    # The largest first: they are the likeliest to be found again, and they lie all over.
    order = np.argsort([-key.size for key in keys], kind="stable")
    points = np.reshape([key.pt for key in keys], (-1, 2))[order]
    descriptors = descriptors[order] if len(keys) else descriptors
    points = (points + 0.5) * (image.width, image.height) / size - 0.5
    return _Features(points.astype(np.float32), descriptors, _TOLERANCE_PX * shrink)


def moved(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return cv2.perspectiveTransform(points.astype(float).reshape(-1, 1, 2), matrix)[:, 0]


def _corners(image: Image) -> np.ndarray:
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (image.width, image.height) - 0.5


def _is_plausible(matrix: np.ndarray, image: Image) -> bool:
    """Whether the photo stays a convex shape of about its size, the same way round."""
    outline = moved(matrix, _corners(image)).astype(np.float32)
    growth = cv2.contourArea(outline, oriented=True) / (image.width * image.height)
    return cv2.isContourConvex(outline) and _MOST_ZOOM**-2 < growth < _MOST_ZOOM**2


def _pairs(one: _Features, other: _Features) -> tuple[np.ndarray, np.ndarray]:
    """The points that match one point of the other photo far better than any second."""
    a, b = one.descriptors, other.descriptors
    found = []
    for start in range(0, len(a), 1024):
        part = a[start : start + 1024]
        apart = part @ (-2 * b.T) + np.square(b).sum(axis=1) + np.square(part).sum(axis=1)[:, None]
        rows, best = np.arange(len(part)), apart.argmin(axis=1)
        nearest, apart[rows, best] = apart[rows, best], np.inf
        distinct = nearest < _DISTINCT**2 * apart.min(axis=1)
        found.append(np.column_stack([rows + start, best])[distinct])
    pairs = np.vstack(found)
    pairs = pairs[np.unique(other.points[pairs[:, 1]].round(), axis=0, return_index=True)[1]]
    return one.points[pairs[:, 0]], other.points[pairs[:, 1]]


def _match(image: Image, one: _Features, other: _Features) -> Placed | None:
    """From the first photo to the second.

    Perspective fitted to a narrow overlap goes far astray beyond it, so a plain shift, or else a
    shift with a turn and a zoom, is preferred wherever it explains the matches about as well.
    """
    if min(len(one.points), len(other.points)) < _LEAST_MATCHES:
        return None
    here, there = _pairs(one, other)
    if len(here) < _LEAST_MATCHES:
        return None
    full, _ = cv2.findHomography(here, there, cv2.USAC_MAGSAC, other.tolerance)
    rigid, kept = cv2.estimateAffinePartial2D(here, there, ransacReprojThreshold=other.tolerance)
    options = [] if full is None else [full]
    if rigid is not None and kept.any():
        shift = np.eye(3)
        shift[:2, 2] = np.median((there - here)[kept[:, 0] > 0], axis=0)
        options = [shift, np.vstack([rigid, [0, 0, 1]]), *options]
    options = [matrix for matrix in options if _is_plausible(matrix, image)]
    errors = [np.linalg.norm(moved(m, here) - there, axis=1) / other.tolerance for m in options]
    fits = [float((1 - error.clip(max=1)).sum()) for error in errors]
    for matrix, error, fit in zip(options, errors, fits, strict=True):
        count = int((error < 1).sum())
        if fit >= 0.95 * max(fits) and count >= max(_LEAST_MATCHES, 0.15 * len(here)):
            return Placed(matrix, count)
    return None


def _promise(one: _Features, other: _Features) -> int:
    """How well two photos match by a few of their features, at a small part of the cost."""
    if min(len(one.points), len(other.points)) < _LEAST_MATCHES:
        return 0
    few = (each._replace(descriptors=each.descriptors[:_GLANCE_FEATURES]) for each in (one, other))
    return len(_pairs(*few)[0])


def _links(images: Sequence[Image], progress: Progress) -> dict[tuple[int, int], Placed]:
    """The most promising overlaps that join all that can be joined. No others are matched."""
    features, links = list(ordered_map(_features, images)), {}
    untried = list(combinations(range(len(images)), 2))
    untried.sort(key=lambda pair: -_promise(features[pair[0]], features[pair[1]]))
    joined = DisjointSet(range(len(images)))
    while untried := [pair for pair in untried if not joined.connected(*pair)]:
        hoped = deepcopy(joined)
        chosen = [pair for pair in untried if hoped.merge(*pair)]
        found = ordered_map(lambda p: _match(images[p[1]], features[p[1]], features[p[0]]), chosen)
        for (one, other), link in zip(chosen, found, strict=True):
            untried.remove((one, other))
            if link:
                joined.merge(one, other)
                links[one, other] = link
                links[other, one] = link._replace(matrix=np.linalg.inv(link.matrix))
            progress("Matching photos", len(links) / 2 / len(images))
    return links


def align(images: Sequence[Image], progress: Progress) -> list[Placed]:
    """Each photo's place on the first, by way of the best overlaps. All must hang together."""
    links = _links(images, progress)
    placed = {0: Placed(np.eye(3), 0)}
    while reachable := [pair for pair in links if pair[0] in placed and pair[1] not in placed]:
        known, new = max(reachable, key=lambda pair: links[pair].matches)
        link = links[known, new]
        placed[new] = link._replace(matrix=placed[known].matrix @ link.matrix)
    if apart := [image.name for number, image in enumerate(images) if number not in placed]:
        joined = images[0].name + " or the photos that join it" * (len(placed) > 1)
        raise ImageError(
            f"found no overlap with {joined}; photos must share about a tenth of their ground, "
            "and be sharp",
            ", ".join(apart),
        )
    for number, image in enumerate(images):
        if not _is_plausible(placed[number].matrix, image):
            raise ImageError(
                f"looks in too different a direction from {images[0].name}", image.name
            )
    return [placed[number] for number in range(len(images))]


def _footprint(matrix: np.ndarray, image: Image) -> Window:
    outline = moved(matrix, _corners(image)) + 0.5
    low, high = outline.min(axis=0).round().astype(int), outline.max(axis=0).round().astype(int)
    return Window(*low.tolist(), *(high - low).tolist())


def _shift(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def _depth(valid: np.ndarray) -> np.ndarray:
    """How far each pixel lies inside the photo, from 1; 0 where it shows nothing."""
    step = math.ceil(max(valid.shape) / _WEIGHT_PX)
    small = np.pad(valid[::step, ::step], 1).view(np.uint8)
    depth = cv2.distanceTransform(small, cv2.DIST_L2, 3)[1:-1, 1:-1]
    depth = cv2.convertScaleAbs(cv2.resize(depth, valid.shape[::-1]), beta=1)
    return depth * valid


def compose(
    images: Sequence[Image], places: Sequence[Placed]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The joined picture, and each photo's homography into it. Ground that none shows is black.

    Each pixel comes from the one photo that has it most in its middle. Blending would double
    whatever stands above the ground.
    """
    boxes = np.array([_footprint(p.matrix, i).box for p, i in zip(places, images, strict=True)])
    corner = boxes[:, :2].min(axis=0)
    width, height = (boxes[:, 2:].max(axis=0) - corner).tolist()
    if width * height > MAX_PIXELS:
        raise ImageError(
            f"the joined picture would be {width:,} × {height:,} pixels, over the limit of "
            f"{MAX_PIXELS // 10**6} megapixels; use a photogrammetry tool such as OpenDroneMap"
        )
    canvas, deepest = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), np.uint8)
    matrices = [_shift(*-corner) @ place.matrix for place in places]
    for image, matrix in zip(images, matrices, strict=True):
        window = _footprint(matrix, image).meeting(Window(0, 0, width, height))
        onto, size = _shift(-window.x, -window.y) @ matrix, window[2:]
        rgb = image.resized(image.width, image.height)
        image.pyramid.release()
        inside = _depth(valid_pixels(rgb)).clip(1)
        depth = cv2.warpPerspective(inside, onto, size, flags=cv2.INTER_NEAREST)
        rgb = cv2.warpPerspective(
            rgb, onto, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        better = depth > deepest[window.slices()]
        np.copyto(canvas[window.slices()], rgb, where=better[..., None])
        np.copyto(deepest[window.slices()], depth, where=better)
    return canvas, matrices
