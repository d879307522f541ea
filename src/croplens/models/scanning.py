"""Detecting over a whole image, tile by tile."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import shapely

from croplens.core import boxes as geometry
from croplens.core.detections import Detections
from croplens.core.running import spread
from croplens.imagery.image import Image
from croplens.imagery.mask import ground_shape, valid_pixels
from croplens.imagery.tiles import Tile, tile_rows
from croplens.models.detector import MARGIN_PX, TILE_PX, detect_tile, inside
from croplens.models.model import Model

MANY_TILES = 32


class Strip(NamedTuple):
    """The results of one row of tiles, in the image's own pixels."""

    found: Detections
    ground_px: float
    """How many pixels show ground."""
    ground: np.ndarray
    """Its shape in each tile, if that was asked for."""
    share_done: float


def _look(
    model: Model, image: Image, scale: float, threshold: float, traced: bool, tile: Tile
) -> tuple[Detections, int, shapely.Geometry | None]:
    found, pixels = detect_tile(model, image, scale, tile, threshold)
    if not (traced and pixels):
        return found, pixels, None
    if pixels == tile.core.width * tile.core.height:
        return found, pixels, shapely.box(*tile.core.box)
    shape = ground_shape(valid_pixels(image.read(tile.core, scale)))
    return found, pixels, shapely.transform(shape, partial(np.add, tile.core[:2]))


def scan(
    model: Model,
    image: Image,
    scale: float,
    threshold: float,
    area: shapely.Geometry | None = None,
    traced: bool = False,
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
    count = sum(map(len, rows))
    steady = replace(model, engine=model.engine.steady()) if count >= MANY_TILES else model
    look = partial(_look, steady, image, scale, threshold, traced)
    results = spread(look, (tile for row in rows for tile in row), count)
    rows = [row for row in rows if row]
    waiting = Detections()
    for number, row in enumerate(rows, 1):
        settled, on_seams = [], [waiting]
        each_found, pixels, shapes = zip(*islice(results, len(row)), strict=True)
        for tile, found in zip(row, each_found, strict=True):
            inner = inside(found, tile.core.grown(-MARGIN_PX))
            settled.append(found[inner])
            on_seams.append(found[~inner])
        merged = Detections.joined(on_seams).without_duplicates()
        # The next row has yet to speak about those near the lower seam.
        low = geometry.centres(merged.boxes)[:, 1] >= row[0].core.box[3] - MARGIN_PX
        low &= number < len(rows)
        found, waiting = Detections.joined([*settled, merged[~low]]), merged[low]
        found = found.with_boxes(geometry.clipped(found.boxes / factors, image.width, image.height))
        found = found[geometry.areas(found.boxes) > 0]
        ground = np.array([shape for shape in shapes if shape], object)
        ground = shapely.transform(ground, lambda points: points / factors[:2])
        yield Strip(found, sum(pixels) / scaling.determinant, ground, number / len(rows))
