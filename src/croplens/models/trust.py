"""Whether a detector can be trusted on an image, and what to count with if it cannot.

A few windows get a second opinion. It comes from the model's checker, a slower one that travels
better, or else from the model itself at another scale.
"""

from typing import NamedTuple

import numpy as np

from croplens.core import boxes as geometry
from croplens.core.detections import Detections
from croplens.core.threads import ordered_map
from croplens.imagery.image import MAX_ENLARGEMENT, Image
from croplens.imagery.source import Window
from croplens.imagery.tiles import Tile, aligned
from croplens.models.detector import detect_tile, inside
from croplens.models.model import Model
from croplens.models.pairing import partners
from croplens.models.scale import (
    GRIDS,
    choose_scale,
    fitting_scale,
    search_size_px,
    usual_scale,
    windows,
)

TRUSTED_DISAGREEMENT = 0.1
_WINDOW_PX = 192
_RIM_PX = 12  # objects that a window cuts are not compared
_OWN_ZOOM = 4 / 3
_MOST_WINDOWS = 6
_WINDOWS_A_ROUND = 2
_PIXELS_A_WINDOW = 50e6  # a larger image is more likely to hold more than one kind of orchard
_ENOUGH_OBJECTS = 30
_TOO_FEW_OBJECTS = 5


class Approach(NamedTuple):
    """How to count one image."""

    model: Model
    scale: float
    disagreement: float
    """The share of the objects in the checked windows that only one of two opinions found."""


class _Comparison(NamedTuple):
    seen: int = 0
    """Objects, counted once for each opinion that has them."""
    disputed: int = 0
    sizes: tuple[float, ...] = ()
    """Of the second opinion's objects, in the image's own pixels."""

    @property
    def disagreement(self) -> float:
        return self.disputed / max(self.seen, 1)

    def joined(self, other: "_Comparison") -> "_Comparison":
        seen, disputed = self.seen + other.seen, self.disputed + other.disputed
        return _Comparison(seen, disputed, self.sizes + other.sizes)


def _samples(model: Model, image: Image, scale: float) -> list[tuple[Tile, Detections]]:
    """Windows and what the model finds in them. Those with most ground and objects come first."""
    tiles: list[Tile] = []
    for grid in GRIDS:
        coarser, tiles = tiles, list(windows(image.extent(scale), grid, _WINDOW_PX))
        if tiles == coarser:
            break  # a small image has no room for more
        looks = [detect_tile(model, image, scale, tile, model.card.threshold) for tile in tiles]
        if sum(len(found) for found, _ in looks) >= 2 * _ENOUGH_OBJECTS:
            break
    # Every other one is chosen blind to the model, so that ground where it sees nothing is checked.
    spread = np.random.default_rng(0).permutation(len(tiles)).tolist()
    by_ground = sorted(spread, key=lambda index: -round(4 * looks[index][1] / _WINDOW_PX**2))
    by_objects = sorted(spread, key=lambda index: -len(looks[index][0]))
    order = dict.fromkeys(i for pair in zip(by_objects, by_ground, strict=True) for i in pair)
    return [(tiles[index], looks[index][0]) for index in order if looks[index][1]]


def _compare(
    second: Model, image: Image, scale: float, zoom: float, tile: Tile, own: Detections
) -> _Comparison:
    core, window = (Window(*(round(zoom * side) for side in part)) for part in tile)
    window = window._replace(width=aligned(window.width), height=aligned(window.height))
    other, _ = detect_tile(second, image, zoom * scale, Tile(core, window), second.card.threshold)
    other = other.with_boxes(other.boxes / zoom)
    partner, inner = partners(own, other.boxes), tile.core.grown(-_RIM_PX)
    alone = np.append(partner < 0, ~np.isin(np.arange(len(other)), partner))
    alone = alone[inside(Detections.joined([own, other]), inner)]
    return _Comparison(len(alone), int(alone.sum()), tuple(geometry.sizes(other.boxes) / scale))


def _second_opinion(model: Model, second: Model, image: Image, scale: float) -> _Comparison:
    """More windows are compared only while the evidence is thin or the two disagree."""
    zoom = _OWN_ZOOM if second is model else second.card.object_px / model.card.object_px
    samples, total = _samples(model, image, scale)[:_MOST_WINDOWS], _Comparison()
    least = image.width * image.height * scale**2 / _PIXELS_A_WINDOW
    for done in range(0, len(samples), _WINDOWS_A_ROUND):
        settled = total.seen >= 2 * _ENOUGH_OBJECTS and done >= least
        empty = not total.seen and done > least
        if empty or (settled and total.disagreement < 0.6 * TRUSTED_DISAGREEMENT):
            break
        chosen = samples[done : done + _WINDOWS_A_ROUND]
        for each in ordered_map(lambda s: _compare(second, image, scale, zoom, *s), chosen):
            total = total.joined(each)
    return total


def choose_approach(model: Model, image: Image, scale: float | None = None) -> Approach:
    """The model itself if its checker agrees with it, and otherwise the checker.

    A given `scale` is for the model. The checker gets the one that matches it.
    """
    own_scale = scale or choose_scale(model, image)
    second = model.checker() if model.checker else model
    comparison = _second_opinion(model, second, image, own_scale)
    kept = Approach(model, own_scale, comparison.disagreement)
    if second is model:
        return kept
    matching = min(own_scale * second.card.object_px / model.card.object_px, MAX_ENLARGEMENT)
    if len(comparison.sizes) >= _TOO_FEW_OBJECTS:
        if comparison.disagreement <= TRUSTED_DISAGREEMENT:
            return kept
        size = float(np.median(comparison.sizes))
        chosen = matching if scale else fitting_scale(second, size, matching)
        return Approach(second, chosen, comparison.disagreement)
    # The checker sees next to nothing here, but the model may have been wrong about the scale.
    if not scale and (found := search_size_px(second, image, glance=True)):
        return Approach(second, fitting_scale(second, found, matching), 1.0)
    if comparison.seen < _TOO_FEW_OBJECTS:
        return kept
    return Approach(second, matching if scale else usual_scale(second, image), 1.0)
