"""A classifier of ground cover: a network describes each cell, and a head names their mean."""

import math

import cv2
import numpy as np
from affine import Affine

from croplens.core.errors import ImageError
from croplens.imagery.image import Image
from croplens.imagery.mask import mirrored, valid_pixels
from croplens.imagery.source import Window
from croplens.models.model import Model
from croplens.models.segmenter import working_scale

ARCHITECTURE = "convnext-ground"
CELL_PX = 8
CONTEXT_PX = 16
"""How much is read around the cells that are used."""
_MOST_PX = 768


def ground_in(
    image: Image, transform: Affine, width: int, height: int
) -> tuple[np.ndarray, np.ndarray]:
    """The picture that `transform` leads to, and which of its pixels show ground.

    Elsewhere the picture has the ground's reflection, so that a small tile, or the edge of a
    mosaic, looks to the network like the middle of a field.
    """
    rgb, inside = image.warp(transform, width, height), np.zeros((height, width), np.uint8)
    corners = np.array([transform @ corner for corner in _corners(image)])
    cv2.fillConvexPoly(inside, (corners - 0.5).clip(-1e8, 1e8).round().astype(np.int32), 1)
    valid = inside.view(bool) & valid_pixels(rgb)
    if valid.all():
        return rgb, valid
    # Resampling has mixed the outermost pixels with what lies beyond.
    reach = 1 + 2 * math.ceil(math.sqrt(abs(transform.determinant)) / 2)
    clean = cv2.erode(valid.view(np.uint8), np.ones((reach, reach), np.uint8)).view(bool)
    return mirrored(rgb, clean), valid


def _corners(image: Image) -> list[tuple[float, float]]:
    left, top, right, bottom = 0.1, 0.1, image.width - 0.1, image.height - 0.1
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def share_by_cell(mask: np.ndarray, cell_px: int = CELL_PX) -> np.ndarray:
    size = (mask.shape[1] // cell_px, mask.shape[0] // cell_px)
    return cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_AREA)


def middle_cells(model: Model, image: Image) -> np.ndarray:
    """The features of a small image, or of the middle of a large one, with channels first.

    A cell without ground has the mean of the others.
    """
    scale = working_scale(model.card, image)
    extent = image.extent(scale)
    width, height = (min(math.ceil(side / CELL_PX) * CELL_PX, _MOST_PX) for side in extent[2:])
    x, y = max(extent.width - width, 0) // 2, max(extent.height - height, 0) // 2
    window = Window(x, y, width, height).grown(CONTEXT_PX)
    onto = Affine.translation(-window.x, -window.y) @ image.scaling(scale)
    rgb, valid = ground_in(image, onto, *window[2:])
    inner = (slice(CONTEXT_PX // CELL_PX, -CONTEXT_PX // CELL_PX),) * 2
    shown = share_by_cell(valid)[inner]
    if not shown.any():
        raise ImageError("shows no ground: it is all black, white or nodata")
    cells = model.engine.run(rgb)[0][:, *inner]
    on_ground = shown >= min(0.5, shown.max())
    return np.where(on_ground, cells, cells[:, on_ground].mean(axis=1)[:, None, None])
