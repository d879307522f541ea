"""Finding objects that look like a few examples, by normalised correlation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import cv2
import numpy as np
from affine import Affine

from croplens.core import boxes as geometry
from croplens.core.detections import Detections
from croplens.core.threads import ordered_map
from croplens.imagery.image import MAX_ENLARGEMENT, Image
from croplens.imagery.mask import valid_pixels
from croplens.imagery.source import Window
from croplens.imagery.tiles import Tile, tile_rows
from croplens.models.detector import inside

# Each size is sought in a copy where it is this small: leaves and twigs differ from tree to tree,
# and only the crown's form, colour and shadow repeat.
OBJECT_PX = 10
PATCH_PX = 16
CHROMA = 3.0
SIZE_STEP = 1.25
COLOUR_FLOOR = 8.0
COLOUR_WIDTH = 4.0
FAINT = 0.8
OVERLAP = 0.4
RELATIVE = 0.6
_TILE_PX, _MARGIN_PX = 1024, 16
_LESSON_PX = 192
_LESSON_PLACES = 4
_ADOPTED = 30
_MAX_SIZES = 8


def _channels(rgb: np.ndarray) -> np.ndarray:
    """Brightness, greenness and yellowness. Colour varies less than light, so it is stressed."""
    mix = np.array([[1 / 3, 1 / 3, 1 / 3], [-0.5, 1, -0.5], [0.5, 0, -0.5]], np.float32)
    return cv2.transform(rgb.astype(np.float32), mix * np.float32([[1], [CHROMA], [CHROMA / 2]]))


def patch(image: Image, box: np.ndarray) -> np.ndarray:
    """An object with its surroundings, at the template's size."""
    (x, y), (width, height) = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
    zoom = Affine.scale(OBJECT_PX / width, OBJECT_PX / height)
    to_patch = Affine.translation(PATCH_PX / 2, PATCH_PX / 2) @ zoom @ Affine.translation(-x, -y)
    return _channels(image.warp(to_patch, PATCH_PX, PATCH_PX))


def _centred(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Patches without their mean colour and of length 1, and the lengths that they had."""
    centred = patches - patches.mean(axis=(1, 2), keepdims=True)
    lengths = np.sqrt((centred**2).sum(axis=(1, 2, 3))).clip(1e-6)
    return centred / lengths[:, None, None, None], lengths


def _colours(patches: np.ndarray) -> np.ndarray:
    core = slice(PATCH_PX // 2 - OBJECT_PX // 3, PATCH_PX // 2 + OBJECT_PX // 3)
    return patches[:, core, core].mean(axis=(1, 2))


@dataclass(frozen=True)
class Template:
    """The look of one class.

    The user's examples always make half of it, and alone say which colours and contrasts are
    right. So it cannot drift, however many rounds adopt matches.
    """

    examples: np.ndarray
    adopted: np.ndarray | None = None

    @cached_property
    def pattern(self) -> np.ndarray:
        groups = [self.examples] if self.adopted is None else [self.examples, self.adopted]
        return np.mean([_centred(group)[0].mean(axis=0) for group in groups], axis=0)

    def scores(self, patches: np.ndarray) -> np.ndarray:
        """Correlation, marked down for what it is blind to: a wrong colour and faint contrast."""
        shapes, contrasts = _centred(patches)
        correlation = (shapes * _centred(self.pattern[None])[0]).sum(axis=(1, 2, 3))
        colours = _colours(self.examples)
        spread = np.hypot(colours.std(axis=0), COLOUR_FLOOR)
        distance = (((_colours(patches) - colours.mean(axis=0)) / spread) ** 2).sum(axis=1)
        contrast = contrasts / (FAINT * np.median(_centred(self.examples)[1]))
        return correlation * np.exp(-distance / (2 * COLOUR_WIDTH**2)) * contrast.clip(0, 1)


def _in_window(
    template: Template, image: Image, size_px: float, lowest: float, tile: Tile
) -> tuple[Detections, np.ndarray]:
    """The peaks of one size, in the image's pixels, and their patches."""
    scale = OBJECT_PX / size_px
    rgb = image.read(tile.window, scale)
    valid, pixels = valid_pixels(rgb), _channels(rgb)
    # Beyond the edge lies plain ground, not black, so that an object at the edge still matches.
    if valid.any() and not valid.all():
        pixels[~valid] = cv2.mean(pixels, valid.view(np.uint8))[:3]
    heat = cv2.matchTemplate(pixels, template.pattern, cv2.TM_CCOEFF_NORMED)
    y, x = np.nonzero((heat >= lowest) & (heat >= cv2.dilate(heat, np.ones((5, 5), np.uint8))))
    on_ground = valid[y + PATCH_PX // 2, x + PATCH_PX // 2]
    y, x = y[on_ground], x[on_ground]
    views = np.lib.stride_tricks.sliding_window_view(pixels, (PATCH_PX, PATCH_PX, 3))
    patches = views[y, x, 0]
    middles = np.column_stack([x, y]) + PATCH_PX / 2 + tile.window[:2]
    boxes = geometry.around(middles, OBJECT_PX)
    found = Detections(boxes, template.scores(patches).astype(float), np.zeros(len(x), int))
    kept = (found.scores >= lowest) & inside(found, tile.core)
    kept &= inside(found, image.extent(scale))
    scaling = image.scaling(scale)
    return found.with_boxes(boxes / ([scaling.a, scaling.e] * 2))[kept], patches[kept]


def apart(found: Detections) -> np.ndarray:
    """The positions of the best boxes that cover little of each other, the best first."""
    order = np.argsort(-found.scores, kind="stable")
    boxes = found.boxes[order]
    i, j, shared = geometry.overlaps(boxes, boxes)
    area = geometry.areas(boxes)
    same = (i < j) & (shared > OVERLAP * np.minimum(area[i], area[j]))
    keep = np.ones(len(found), bool)
    for better, worse in zip(i[same].tolist(), j[same].tolist(), strict=True):  # `i` is in order
        keep[worse] &= not keep[better]
    return order[keep]


def sizes_like(sizes_px: np.ndarray) -> list[float]:
    """The sizes to seek: those of the examples, and a step beyond."""
    middle = float(np.median(sizes_px))
    low, high = np.log(np.quantile(sizes_px, [0.1, 0.9]) / middle) / math.log(SIZE_STEP)
    steps = range(max(round(low) - 1, -_MAX_SIZES // 2), min(round(high) + 1, _MAX_SIZES // 2) + 1)
    return sorted({max(middle * SIZE_STEP**step, OBJECT_PX / MAX_ENLARGEMENT) for step in steps})


def refined(template: Template, marks: Sequence[tuple[Image, np.ndarray]], rounds: int) -> Template:
    """Each round after the first adopts the best matches around some of the examples."""
    places = marks[:: math.ceil(len(marks) / _LESSON_PLACES)]
    for _ in range(rounds - 1):
        scores, patches = [], []
        for image, box in places:
            size_px = max(float(geometry.sizes(box[None])[0]), OBJECT_PX / MAX_ENLARGEMENT)
            x, y = image.scaling(OBJECT_PX / size_px) @ tuple((box[:2] + box[2:]) / 2)
            core = Window(int(x), int(y), 1, 1).grown(_LESSON_PX // 2)
            core = core.meeting(image.extent(OBJECT_PX / size_px))
            tile = Tile(core, core.grown(_MARGIN_PX))
            found, pixels = _in_window(template, image, size_px, threshold_of(template), tile)
            scores.append(found.scores)
            patches.append(pixels)
        best = np.argsort(-np.concatenate(scores), kind="stable")[:_ADOPTED]
        if len(best):
            template = replace(template, adopted=np.concatenate(patches)[best])
    return template


def threshold_of(template: Template) -> float:
    return RELATIVE * float(np.median(template.scores(template.examples)))


def matches(
    template: Template, image: Image, sizes_px: Sequence[float], lowest: float
) -> Iterator[tuple[Detections, float]]:
    """The peaks in each window at each size, with the share of the work that is done."""
    work = [
        partial(_in_window, template, image, size_px, lowest, tile)
        for size_px in sizes_px
        for row in tile_rows(image.extent(OBJECT_PX / size_px), _TILE_PX, _MARGIN_PX)
        for tile in row
    ]
    for done, found in enumerate(ordered_map(lambda task: task()[0], work), 1):
        yield found, done / len(work)
