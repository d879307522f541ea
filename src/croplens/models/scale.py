"""Choosing the scale at which an image's objects suit a model.

A few windows are looked at through a ladder of scales, an octave apart. The rung with the most
confident detections of a familiar size tells how large the objects are.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from croplens.core import boxes as geometry
from croplens.core.detections import Detections
from croplens.core.threads import ordered_map
from croplens.imagery.image import Image
from croplens.imagery.source import Window
from croplens.imagery.tiles import Tile, aligned
from croplens.models.detector import detect_tile
from croplens.models.model import Model

_WINDOW_PX = 320
_CONFIDENT = 0.35
_ENOUGH_OBJECTS = 30
_GRIDS = (3, 6)  # windows across and down; the finer grid is for sparse images
_MAX_ENLARGEMENT = 4
# These are relative to the model's own object size.
_FAMILIAR = (0.45, 2.2)
_COMFORTABLE = (0.78, 1.4)


def _snapped(scale: float, steps_an_octave: int) -> float:
    """Whole octaves need no interpolation, and steps make near-equal images agree exactly."""
    octaves = round(math.log2(scale) * steps_an_octave) / steps_an_octave
    return min(2.0**octaves, _MAX_ENLARGEMENT)


def _ladder(image: Image, expected: float | None) -> list[float]:
    """From fine to coarse, so that each rung reuses the pixels decoded for the one before."""
    top, count = (2 * _snapped(expected, 1), 4) if expected else (2.0, 7)
    rungs = [min(top, _MAX_ENLARGEMENT) / 2**step for step in range(count)]
    return [rungs[0], *(r for r in rungs[1:] if max(image.width, image.height) * r >= 96)]


def _windows(extent: Window, grid: int) -> Iterator[Tile]:
    """Up to `grid` squared windows that do not overlap, spread evenly."""

    def starts(length: int) -> list[int]:
        count = min(grid, max(1, length // _WINDOW_PX))
        return [max(0, int(length * (i + 0.5) / count) - _WINDOW_PX // 2) for i in range(count)]

    width, height = (min(aligned(side), _WINDOW_PX) for side in extent[2:])
    for y in starts(extent.height):
        for x in starts(extent.width):
            window = Window(x, y, width, height)
            yield Tile(window.meeting(extent), window)


def _look(model: Model, image: Image, scale: float, grid: int) -> tuple[float, np.ndarray]:
    """The evidence for a rung, and the sizes of the objects seen there in the image's pixels."""
    look = partial(detect_tile, model, image, scale, threshold=_CONFIDENT)
    results = list(ordered_map(look, _windows(image.extent(scale), grid)))
    found = Detections.joined([found for found, _ in results])
    sizes = geometry.sizes(found.boxes)
    relative = sizes / model.card.object_px
    familiar = (relative > _FAMILIAR[0]) & (relative < _FAMILIAR[1])
    # By length on the ground: by count, clumps of leaves would win; by area, one big shadow would.
    length = ((found.scores - _CONFIDENT) ** 2 * sizes / scale)[familiar].sum()
    ground = sum(pixels for _, pixels in results) / scale**2
    return (length / ground if ground else 0.0), sizes / scale


def object_size_px(model: Model, image: Image, expected: float | None) -> float | None:
    """The median size of the objects in the image's own pixels; None if none were seen."""
    for grid in _GRIDS:
        looks = [_look(model, image, scale, grid) for scale in _ladder(image, expected)]
        evidence, sizes = max(looks, key=lambda look: look[0])
        if evidence and len(sizes) >= _ENOUGH_OBJECTS:
            break
    return float(np.median(sizes)) if evidence else None


def choose_scale(model: Model, image: Image) -> float:
    """The factor by which to resize `image`.

    That is the model's own ground resolution if objects are of a comfortable size there, or the
    image's own size if either resolution is unknown. Otherwise it is what suits the objects.
    """
    card = model.card
    expected = image.gsd_cm / card.ground_cm if image.gsd_cm and card.ground_cm else None
    usual = _snapped(expected or 1, 2)
    size = object_size_px(model, image, expected)
    if size is None or _COMFORTABLE[0] <= size * usual / card.object_px <= _COMFORTABLE[1]:
        return usual
    return _snapped(card.object_px / size, 2)
