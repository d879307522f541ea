"""A class for every pixel."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from croplens.core.errors import ModelError
from croplens.core.threads import ordered_map
from croplens.imagery.image import MAX_ENLARGEMENT, Image
from croplens.imagery.mask import valid_pixels
from croplens.imagery.source import Window
from croplens.imagery.tiles import ALIGN, Tile, tile_rows
from croplens.models.model import Model

TILE_PX = 1024
MARGIN_PX = 48


def _best_class(model: Model, rgb: np.ndarray) -> np.ndarray:
    """The network gives logits at half the picture's size."""
    logits = model.engine.run(rgb)[0]
    if len(logits) != len(model.card.classes):
        raise ModelError("the model's network does not fit its card")
    return _strongest(iter(logits), *rgb.shape[1::-1])


def _strongest(layers: Iterator[np.ndarray], width: int, height: int) -> np.ndarray:
    """The index of the greatest layer at each pixel, with each enlarged to that size."""
    best, indices = cv2.resize(next(layers), (width, height)), np.zeros((height, width), np.uint8)
    for index, layer in enumerate(layers, 1):
        layer = cv2.resize(layer, (width, height))
        np.maximum(indices, (layer > best) * np.uint8(index), out=indices)
        np.maximum(best, layer, out=best)
    return indices


def _by_tile(model: Model, image: Image, scale: float) -> np.ndarray:
    def segment_tile(tile: Tile) -> tuple[Window, np.ndarray]:
        rgb, core = image.read(tile.window, scale), tile.core.relative_to(tile.window).slices()
        valid = valid_pixels(rgb)[core]
        return tile.core, _best_class(model, rgb)[core] * valid if valid.any() else valid

    extent = image.extent(scale)
    indices = np.empty((extent.height, extent.width), np.uint8)
    tiles = (tile for row in tile_rows(extent, TILE_PX, MARGIN_PX) for tile in row)
    for core, part in ordered_map(segment_tile, tiles):
        indices[core.slices()] = part
    return indices


def segment(model: Model, image: Image) -> np.ndarray:
    """Class indices for the whole image, at the size at which the model works."""
    card = model.card
    if card.frame_px:
        scale = card.frame_px / math.sqrt(image.width * image.height)
        sides = (min(side * scale, 8 * card.frame_px) for side in (image.width, image.height))
        return _best_class(model, image.resized(*(max(1, round(s / ALIGN)) * ALIGN for s in sides)))
    known = image.gsd_cm / card.ground_cm if image.gsd_cm and card.ground_cm else None
    return _by_tile(model, image, min(known or card.scale or 1, MAX_ENLARGEMENT))


def enlarged(indices: np.ndarray, width: int, height: int) -> np.ndarray:
    """Class indices at another size, with smooth edges."""
    if indices.shape == (height, width):
        return indices
    layers = ((indices == index) * np.uint8(255) for index in range(int(indices.max()) + 1))
    return _strongest(layers, width, height)
