"""Detecting over a whole image, tile by tile."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import shapely

from croplens.core import boxes as geometry
from croplens.core.detections import Detections
from croplens.core.threads import ordered_map
from croplens.imagery.image import Image
from croplens.imagery.mask import valid_pixels
from croplens.imagery.source import Window
from croplens.imagery.tiles import Tile, tile_rows
from croplens.models.centre_points import detect
from croplens.models.model import Model

TILE_PX = 1280
MARGIN_PX = 48
# Two tiles may put one centre on opposite sides of their seam. So each also claims centres just
# past it, and where both do, the better score owns the object.
_SLACK_PX = 12


class Strip(NamedTuple):
    """The results of one row of tiles, in the image's own pixels."""

    found: Detections
    ground_px: float
    """How many pixels show ground."""
    share_done: float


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


def scan(
    model: Model, image: Image, scale: float, threshold: float, area: shapely.Geometry | None = None
) -> Iterator[Strip]:
    """Detect from top to bottom, each object once. With `area`, only in the tiles that meet it."""
    rows = tile_rows(image.extent(scale), model.card.frame_px or TILE_PX, MARGIN_PX)
    scaling = image.scaling(scale)
    factors = np.array([scaling.a, scaling.e] * 2)
    if area is not None:
        rows = [
            [tile for tile in row if area.intersects(shapely.box(*tile.window.box / factors))]
            for row in rows
        ]
    tiles = (tile for row in rows for tile in row)
    results = ordered_map(lambda tile: detect_tile(model, image, scale, tile, threshold), tiles)
    rows = [row for row in rows if row]
    waiting = Detections()
    for number, row in enumerate(rows, 1):
        settled, on_seams, ground = [], [waiting], 0
        for tile, (found, pixels) in zip(row, islice(results, len(row)), strict=True):
            inner = inside(found, tile.core.grown(-MARGIN_PX))
            settled.append(found[inner])
            on_seams.append(found[~inner])
            ground += pixels
        merged = Detections.joined(on_seams).without_duplicates()
        # The next row has yet to speak about those near the lower seam.
        low = geometry.centres(merged.boxes)[:, 1] >= row[0].core.box[3] - MARGIN_PX
        low &= number < len(rows)
        found, waiting = Detections.joined([*settled, merged[~low]]), merged[low]
        found = found.with_boxes(geometry.clipped(found.boxes / factors, image.width, image.height))
        found = found[geometry.areas(found.boxes) > 0]
        yield Strip(found, ground / scaling.determinant, number / len(rows))
