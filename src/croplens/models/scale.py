"""Choosing the scale at which an image's objects suit a model.

A few windows are looked at through a ladder of scales, an octave apart. The rung with the most
confident detections of a familiar size tells how large the objects are.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from croplens.core import boxes as geometry
from croplens.core.detections import Detections
from croplens.core.threads import ordered_map
from croplens.imagery.image import MAX_ENLARGEMENT, Image
from croplens.imagery.source import Window
from croplens.imagery.tiles import Tile, aligned
from croplens.models.detector import detect_tile
from croplens.models.model import Model

_WINDOW_PX = 320
_CONFIDENT = 0.35
_SURE = 0.65
_FAINT_EVIDENCE = 1e-5  # orchards give over ten times this
_ENOUGH_OBJECTS = 30
_GRIDS = (3, 6)  # windows across and down; the finer grid is for sparse images
# These are relative to the model's own object size.
_FAMILIAR = (0.45, 2.2)
_COMFORTABLE = (0.78, 1.4)


def _snapped(scale: float, steps_an_octave: int) -> float:
    """Whole octaves need no interpolation, and steps make near-equal images agree exactly."""
    octaves = round(math.log2(scale) * steps_an_octave) / steps_an_octave
    return min(2.0**octaves, MAX_ENLARGEMENT)


def _ladder(image: Image, expected: float | None) -> list[float]:
    """From fine to coarse, so that each rung reuses the pixels decoded for the one before."""
    top, count = (2 * _snapped(expected, 1), 4) if expected else (2.0, 7)
    rungs = [min(top, MAX_ENLARGEMENT) / 2**step for step in range(count)]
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


class _Rung(NamedTuple):
    evidence: float
    sizes: np.ndarray
    """Of the objects seen, in the image's own pixels."""
    convincing: bool


def _look(model: Model, image: Image, scale: float, grid: int) -> _Rung:
    look = partial(detect_tile, model, image, scale, threshold=_CONFIDENT)
    results = list(ordered_map(look, _windows(image.extent(scale), grid)))
    found = Detections.joined([found for found, _ in results])
    sizes = geometry.sizes(found.boxes)
    relative = sizes / model.card.object_px
    familiar = (relative > _FAMILIAR[0]) & (relative < _FAMILIAR[1])
    # By length on the ground: by count, clumps of leaves would win; by area, one big shadow would.
    length = ((found.scores - _CONFIDENT) ** 2 * sizes / scale)[familiar].sum()
    ground = sum(pixels for _, pixels in results) / scale**2
    sure = np.count_nonzero(familiar & (found.scores > _SURE))
    convincing = sure >= max(_ENOUGH_OBJECTS, len(found) / 2)
    evidence = length / ground if ground else 0.0
    # Enlarged far enough, tufts of grass pass for saplings, so a few faint ones count for nothing.
    if scale > 1 and evidence / scale < _FAINT_EVIDENCE:
        evidence = 0.0
    return _Rung(evidence, sizes / scale, bool(convincing))


def _best_rung(model: Model, image: Image, ladder: list[float], grid: int) -> _Rung:
    """Coarse rungs cost the most decoding, so the climb ends once a convincing one is passed."""
    best = _look(model, image, ladder[0], grid)
    for scale in ladder[1:]:
        rung = _look(model, image, scale, grid)
        if rung.evidence > best.evidence:
            best = rung
        elif best.convincing:
            break
    return best


def object_size_px(model: Model, image: Image, expected: float | None) -> float | None:
    """The median size of the objects in the image's own pixels; None if none were seen."""
    for grid in _GRIDS:
        best = _best_rung(model, image, _ladder(image, expected), grid)
        if best.evidence and len(best.sizes) >= _ENOUGH_OBJECTS:
            break
    return float(np.median(best.sizes)) if best.evidence else None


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
