"""The size of a tile, and tiles from example fields."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
import shapely.affinity
from affine import Affine
from rasterio.features import rasterize

from croplens.imagery.image import MAX_ENLARGEMENT
from croplens.labels.fields import Field
from croplens.models import ground
from croplens.models.ground import CELL_PX, CONTEXT_PX
from croplens.models.model import Model
from croplens.training.augment import vary

TILE_PX, LEAST_TILE_PX = 64, 32
"""As the network sees it."""
_GROUND_CM = 10.0  # so a tile is 6.4 m: several rows of any field crop
_LEAST_SCALE = 0.25  # without a resolution
_TILES_ACROSS = 3  # in one view of a field
_STRENGTH = 0.25


class Framing(NamedTuple):
    scale: float
    """For images at the examples' resolution."""
    tile_px: int


def _width_px(field: Field) -> float:
    """The side of a square that fits the field; for a tile or a photo, its shorter side."""
    return 4 * field.shape.area / field.shape.convex_hull.length


def framing(widths_px: Sequence[float], gsd_cm: float | None, tile: float | None) -> Framing:
    """Pixels of about 10 cm and tiles of 64; smaller tiles, then finer pixels, if they would not fit.

    Factors are powers of two, which need no resampling. Coarse pixels are not enlarged to 10 cm.
    """
    if tile:
        scale = min(TILE_PX / tile, MAX_ENLARGEMENT)
        return Framing(scale, int(np.clip(round(tile * scale / 16) * 16, LEAST_TILE_PX, TILE_PX)))
    width = float(np.quantile(widths_px, 0.25)) if len(widths_px) else math.inf
    if gsd_cm:
        scale = min(2.0 ** round(math.log2(gsd_cm / _GROUND_CM)), 1)
    else:  # photos and tiles come down to about one tile; a mosaic keeps its pixels
        scale = 2.0 ** math.ceil(math.log2(TILE_PX / width)) if width < math.inf else 1
        scale = min(max(scale, _LEAST_SCALE), 1)
    while width * scale < 0.95 * LEAST_TILE_PX and scale < MAX_ENLARGEMENT:
        scale *= 2
    return Framing(scale, int(np.clip((width * scale + 2) // 16 * 16, LEAST_TILE_PX, TILE_PX)))


def widths_px(fields: Sequence[Field], gsd_cm: float | None) -> list[float]:
    """At the resolution `gsd_cm`. Points have none."""
    return [
        _width_px(field) * (field.image.gsd_cm / gsd_cm if field.image.gsd_cm and gsd_cm else 1)
        for field in fields
        if field.shape.area
    ]


def _spot(shape: shapely.Geometry, clearance: float, rng: np.random.Generator) -> np.ndarray:
    """Anywhere well inside; in a shape that is too small for that, its middle."""
    inner = shape.buffer(-clearance, quad_segs=1)
    if not inner.is_empty:
        spots = rng.uniform(inner.bounds[:2], inner.bounds[2:], (32, 2))
        if (inside := shapely.contains_xy(inner, *spots.T)).any():
            return spots[inside.argmax()]
    middle = shape.centroid if shape.contains(shape.centroid) else shape.point_on_surface()
    return shapely.get_coordinates(middle)[0]


def view(
    model: Model, field: Field, scale: float, plain: bool, rng: np.random.Generator
) -> np.ndarray:
    """The features of up to nine tiles of a field: as it is, or else turned and in other light."""
    tile, shape = round(model.card.object_px), field.shape
    if not shape.area:
        shape = shape.buffer(0.75 * tile / scale, quad_segs=3)
    across = int(np.clip(math.sqrt(shape.area) * scale / tile + 0.2, 1, _TILES_ACROSS))
    side, scaling = across * tile + 2 * CONTEXT_PX, field.image.scaling(scale)
    # Whole pixels, so that half of the views are as sharp as the windows that will be mapped.
    x, y = np.round(scaling @ tuple(_spot(shape, 0.45 * across * tile / scale, rng)))
    angle = 0 if plain else 90 * rng.integers(4) + rng.choice([0, rng.uniform(-45, 45)])
    turn = Affine.rotation(float(angle)) @ Affine.scale(1 if plain else rng.choice([-1, 1]), 1)
    onto = Affine.translation(side / 2, side / 2) @ turn @ Affine.translation(-x, -y) @ scaling
    rgb, valid = ground.ground_in(field.image, onto, side, side)
    outline = shapely.affinity.affine_transform(shape, onto.to_shapely())
    valid &= rasterize([outline], (side, side), dtype="uint8").view(bool)
    cells = model.engine.run(rgb if plain else vary(rgb, rng, _STRENGTH, keep_colour=True))[0]
    inner = (slice(CONTEXT_PX // CELL_PX, -CONTEXT_PX // CELL_PX),) * 2
    blocks = (across, tile // CELL_PX) * 2
    weights = np.square(ground.share_by_cell(valid)[inner]).reshape(blocks)
    sums = (cells[:, *inner].reshape(-1, *blocks) * weights).sum(axis=(2, 4))
    totals = weights.sum(axis=(1, 3))
    kept = (totals > 0) & (totals >= 0.7 * totals.max())
    return (sums[:, kept] / totals[kept]).T
