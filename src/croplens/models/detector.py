"""Detecting in one tile of an image."""

import numpy as np

from croplens.core import boxes as geometry
from croplens.core.detections import Detections
from croplens.imagery.image import Image
from croplens.imagery.mask import valid_pixels
from croplens.imagery.source import Window
from croplens.imagery.tiles import Tile
from croplens.models.centre_points import detect
from croplens.models.model import Model

TILE_PX = 1280
MARGIN_PX = 48
# Two tiles may put one centre on opposite sides of their seam. So each also claims centres just
# past it, and where both do, the better score owns the object.
_SLACK_PX = 12


def inside(found: Detections, window: Window) -> np.ndarray:
    """Which objects have their centre in the window."""
    middle = geometry.centres(found.boxes)
    return np.all((middle >= window.box[:2]) & (middle < window.box[2:]), axis=1)


def detect_tile(
    model: Model, image: Image, scale: float, tile: Tile, threshold: float
) -> tuple[Detections, int]:
    """The objects that a tile claims and its count of ground pixels, both in the scaled image."""
    rgb = image.read(tile.window, scale)
    valid = valid_pixels(rgb)
    ground = np.count_nonzero(valid[tile.core.relative_to(tile.window).slices()])
    if not ground:
        return Detections(), 0
    found = detect(model, rgb, threshold)
    x, y = geometry.centres(found.boxes).astype(int).T
    found = found[valid[y.clip(0, valid.shape[0] - 1), x.clip(0, valid.shape[1] - 1)]]
    found = found.with_boxes(found.boxes + tile.window[:2] * 2)
    return found[inside(found, tile.core.grown(_SLACK_PX))], int(ground)
