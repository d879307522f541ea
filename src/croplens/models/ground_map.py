"""A class for all the ground in an image."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from affine import Affine
from rasterio.features import sieve

from croplens.core.errors import ModelError
from croplens.core.running import spread
from croplens.imagery.image import Image, resize
from croplens.imagery.mask import mirrored, valid_pixels
from croplens.imagery.source import Window
from croplens.imagery.tiles import Tile, tile_rows
from croplens.models import ground
from croplens.models.classifier import SIDE_PX, pool
from croplens.models.ground import CELL_PX
from croplens.models.head import DECLINE, Head
from croplens.models.model import Model
from croplens.models.segmenter import working_scale

WINDOW_PX = 1024
MARGIN_PX = 48
MAX_CELLS = 2**24
"""A larger map gets coarser cells, so that memory stays flat."""
STRANGE = 128
"""Added to the number of the nearest class, where the ground is unlike any example."""
_BLOCK = 2  # tiles are named at every second cell
_ONE_TILE = 1.5  # an image up to this many tiles across gets one name
_WHOLE_PHOTO_PX = 2048


@dataclass(frozen=True)
class GroundMap:
    codes: np.ndarray
    """0 without ground; otherwise the nearest class's number from 1, perhaps with `STRANGE`."""
    percent: np.ndarray
    """The confidence in that class."""
    to_pixels: Affine
    """From these cells to the image."""
    tile_px: float
    """The side of a tile, in the image's pixels."""


def _judged(head: Head, features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row: the class's number from 1, the confidence, and whether it is familiar."""
    if features.shape[1:] != head.space.centre.shape:
        raise ModelError("the model's network does not fit its card")
    logits, likeness = head.compare(features)
    best, share, familiar = head.verdicts(logits, likeness)
    known = (familiar >= 0.5) & (head.owners[logits.argmax(axis=1)] != DECLINE)
    return (head.owners[best] + 1).astype(np.uint8), (share * familiar).astype(np.float32), known


def _averaging(cells: int, tile: int) -> np.ndarray:
    """The matrix that takes the mean of a tile's cells around each block."""
    apart = np.arange(cells) + 0.5 - (np.arange(0, cells, _BLOCK) + _BLOCK / 2)[:, None]
    near = (np.abs(apart) < tile / 2).astype(np.float32)
    return near / near.sum(axis=1, keepdims=True)


def _square(reach: int) -> np.ndarray:
    return np.ones((2 * reach + 1,) * 2, np.uint8)


def _cores(labels: np.ndarray, typical: np.ndarray, reach: int) -> np.ndarray:
    """The labels where they are beyond doubt, and 0 in the bands between.

    A tile that straddles two fields may look like a third crop, or like none.
    """
    even = cv2.erode(labels, _square(1)) == cv2.dilate(labels, _square(1))
    sure = (even & typical).view(np.uint8)
    return labels * (sure | 1 - cv2.dilate(sure, _square(reach)))


def _reach(core: np.ndarray, cores: np.ndarray, tile: int) -> np.ndarray:
    """The cells that a core may get: those nearby, but of another core only its rim."""
    near = cv2.dilate(core.view(np.uint8), _square(tile // _BLOCK + 2))
    for_others = ((cores > 0) & ~core).view(np.uint8)
    return (
        (near > cv2.erode(for_others, _square(tile // (2 * _BLOCK))))
        .repeat(_BLOCK, 0)
        .repeat(_BLOCK, 1)
    )


def _grown(cells: np.ndarray, cores: np.ndarray, tile: int, zoom: int) -> np.ndarray:
    """Give each cell, in `zoom` by `zoom` parts, to the nearby core that it is most like.

    Each core stands for itself rather than for its class, so a border falls half way between the
    two fields that meet there, however typical either is. Differences are not squared, or the few
    features that answer to the border itself would push it to one side.
    """
    size, present = (cells.shape[2] * zoom, cells.shape[1] * zoom), np.unique(cores[cores > 0])
    if len(present) == 1:
        return np.full(size[::-1], present[0], np.uint8)
    regions = [
        (label, numbers == number)
        for label in present.tolist()
        for count, numbers in [cv2.connectedComponents((cores == label).view(np.uint8))]
        for number in range(1, count)
    ]
    allowed = np.array([_reach(where, cores, tile) for _, where in regions])
    contested = cv2.dilate((allowed.sum(axis=0) > 1).view(np.uint8), _square(2)).view(bool)
    by_cell = np.ascontiguousarray(cells.transpose(1, 2, 0))
    samples = [by_cell[::_BLOCK, ::_BLOCK][where] for _, where in regions]
    variance = np.average([s.var(axis=0) for s in samples], 0, [len(s) for s in samples])
    weights = (1 / np.sqrt(variance + 1e-6) / len(cells)).astype(np.float32)
    best, labels = np.full(size[::-1], np.inf, np.float32), np.zeros(size[::-1], np.uint8)
    for (label, _), sample, own in zip(regions, samples, allowed, strict=True):
        needed = contested & cv2.dilate(own.view(np.uint8), _square(2)).view(bool)
        cost = np.zeros(own.shape, np.float32)
        cost[needed] = np.abs(by_cell[needed] - sample.mean(axis=0)) @ weights
        cost = cv2.resize(cv2.GaussianBlur(cost, (5, 5), 0.8), size)
        better = (cost < best) & own.repeat(zoom, 0).repeat(zoom, 1)
        labels[better], best[better] = label, cost[better]
    return labels


def _name_cells(head: Head, cells: np.ndarray, tile: int, zoom: int) -> np.ndarray:
    """Codes and confidence, with `zoom` by `zoom` values for each cell."""
    down, across = (_averaging(count, tile) for count in cells.shape[1:])
    tiles = (down @ cells @ across.T).transpose(1, 2, 0)
    judged = _judged(head, tiles.reshape(-1, len(cells)))
    guesses, confidence, known = (each.reshape(tiles.shape[:2]) for each in judged)
    # Ground is strange only if no tile that holds it is like an example.
    holding = _square(tile // (2 * _BLOCK))
    strange = cv2.dilate(known.view(np.uint8), holding) == 0
    cores = _cores(np.where(strange, np.uint8(STRANGE), guesses), known | strange, tile // _BLOCK)
    codes = _grown(cells, cores, tile, zoom)

    def enlarged(values: np.ndarray, how: int = cv2.INTER_NEAREST) -> np.ndarray:
        return cv2.resize(values, codes.shape[::-1], interpolation=how)

    percent = np.zeros(codes.shape, np.uint8)
    for code in np.flatnonzero(np.bincount(codes.ravel())).tolist():
        own = (strange if code == STRANGE else known & (guesses == code)).astype(np.float32)
        total, count = (cv2.blur(each, holding.shape) for each in (own * confidence, own))
        mean = cv2.convertScaleAbs(total / count.clip(1e-3), alpha=100)
        np.copyto(percent, enlarged(mean, cv2.INTER_LINEAR), where=codes == code)
    return np.stack([np.where(codes == STRANGE, codes + enlarged(guesses), codes), percent])


def _window(model: Model, image: Image, scale: float, step: int, tile: Tile) -> np.ndarray:
    """Codes and confidence for a tile's core, one value for `step` pixels of the scaled image."""
    onto = Affine.translation(-tile.window.x, -tile.window.y) @ image.scaling(scale)
    rgb, valid = ground.ground_in(image, onto, *tile.window[2:])
    zoom = max(CELL_PX // step, 1)
    core = Window(*(math.ceil(n * zoom / CELL_PX) for n in tile.core.relative_to(tile.window)))
    shown = ground.share_by_cell(valid, CELL_PX // zoom)[core.slices()] >= 0.5
    named = np.zeros((2, *shown.shape), np.uint8)
    if shown.any():
        cells, side = model.engine.run(rgb)[0], round(model.card.object_px / CELL_PX)
        named = _name_cells(model.head, cells, side, zoom)[:, *core.slices()] * shown
    skip = max(step // CELL_PX, 1)
    return named[
        :, -(tile.core.y // CELL_PX) % skip :: skip, -(tile.core.x // CELL_PX) % skip :: skip
    ]


def _by_window(
    model: Model, image: Image, scale: float, report: Callable[[float], None]
) -> GroundMap:
    extent, step = image.extent(scale), 2
    while extent.width * extent.height > MAX_CELLS * step**2:
        step *= 2
    tiles = [tile for row in tile_rows(extent, WINDOW_PX, MARGIN_PX) for tile in row]
    both = np.zeros((2, math.ceil(extent.height / step), math.ceil(extent.width / step)), np.uint8)
    parts = spread(partial(_window, model, image, scale, step), tiles, len(tiles))
    for number, (tile, part) in enumerate(zip(tiles, parts, strict=True), 1):
        x, y = (math.ceil(start / step) for start in tile.core[:2])
        both[:, *Window(x, y, *part.shape[:0:-1]).slices()] = part
        report(number / len(tiles))
    codes, percent = both
    # A patch of less than half a tile is noise, and so are the changes of guess on strange ground.
    least = min(round(model.card.object_px**2 / step**2 / 2), codes.size - 1)
    if least > 1:
        kept = sieve(codes.clip(max=STRANGE), least, mask=codes > 0)
        codes = np.where(kept == STRANGE, codes | STRANGE, kept)
    to_pixels = ~image.scaling(scale) @ Affine.scale(step)
    return GroundMap(codes, percent, to_pixels, model.card.object_px / scale)


def _coded(head: Head, features: np.ndarray) -> tuple[int, int]:
    (guess,), (confidence,), (known,) = _judged(head, features[None])
    return int(guess) + STRANGE * (not known), round(100 * float(confidence))


def _named_tile(model: Model, image: Image, window: Window) -> tuple[int, int]:
    side_px = model.card.frame_px or SIDE_PX
    scale = min(side_px / max(window[2:]), 1)
    width, height = (max(1, round(side * scale)) for side in window[2:])
    onto = Affine.scale(width / window.width, height / window.height)
    rgb = image.warp(onto @ Affine.translation(-window.x, -window.y), width, height)
    valid = valid_pixels(rgb)
    is_whole = window[2:] == (image.width, image.height)
    if valid.mean() <= (0 if is_whole else 0.5):
        return 0, 0
    rgb = image.resized(side_px, side_px) if is_whole else mirrored(rgb, valid)
    return _coded(model.head, pool(model.engine.run(resize(rgb, side_px, side_px))))


def _by_tile(
    model: Model, image: Image, tile_px: float, report: Callable[[float], None]
) -> GroundMap:
    """For a classifier of whole pictures: tiles that do not overlap, each named once."""
    counts = [max(1, round(side / tile_px)) for side in (image.width, image.height)]
    xs, ys = (
        np.linspace(0, side, count + 1).round().astype(int).tolist()
        for side, count in zip((image.width, image.height), counts, strict=True)
    )

    def windows() -> Iterator[Window]:
        for row, column in np.ndindex(*counts[::-1]):
            report((row * counts[0] + column) / math.prod(counts))
            yield Window(xs[column], ys[row], xs[column + 1] - xs[column], ys[row + 1] - ys[row])

    each = spread(partial(_named_tile, model, image), windows(), math.prod(counts))
    named = np.fromiter(each, (np.uint8, 2))
    codes, percent = np.ascontiguousarray(named.T).reshape(2, *counts[::-1])
    to_pixels = Affine.scale(image.width / counts[0], image.height / counts[1])
    return GroundMap(codes, percent, to_pixels, tile_px)


def map_ground(
    model: Model, image: Image, tile_px: float | None, report: Callable[[float], None]
) -> GroundMap:
    """`tile_px` takes the place of the model's own. `report` is told the share that is done."""
    card, longest = model.card, max(image.width, image.height)
    if len(card.classes) >= STRANGE:
        raise ModelError(f"a map holds at most {STRANGE - 1} classes, not {len(card.classes)}")
    if card.preprocessing.startswith("thermal"):
        raise ModelError("this model reads temperatures; run it with `croplens spray --model`")
    if card.architecture != ground.ARCHITECTURE:
        # Cards note the size of their examples up to a limit, and older ones not at all.
        own = SIDE_PX if card.object_px == type(card).object_px else card.object_px
        whole = own >= _WHOLE_PHOTO_PX and not image.place
        return _by_tile(model, image, tile_px or (longest if whole else own), report)
    if tile_px:
        card = replace(card, scale=card.object_px / tile_px, ground_cm=None)
    scale = working_scale(card, image)
    if longest * scale > _ONE_TILE * card.object_px:
        return _by_window(model, image, scale, report)
    cells = ground.middle_cells(replace(model, card=card), image)
    codes, percent = np.array(_coded(model.head, cells.mean(axis=(1, 2))), np.uint8).reshape(
        2, 1, 1
    )
    return GroundMap(
        codes, percent, Affine.scale(image.width, image.height), card.object_px / scale
    )
