"""A few trees, marked in a patch or two of a large image, as examples that are safe to learn."""

from dataclasses import replace

import numpy as np
import shapely

from croplens.core import boxes as geometry
from croplens.core.detections import Detections
from croplens.imagery.image import MAX_ENLARGEMENT
from croplens.labels.example import CROWN_SHARE_OF_SPACING, Example
from croplens.models.model import Model
from croplens.models.pairing import partners
from croplens.models.scanning import scan

FEWEST_OBJECTS = 8
_LONGEST_SIDE = 1.25  # times the upper quartile: a planting's diagonals, but no skipped tree
_FAINT = 0.25
_TRIED_SIZES = (1.3, 0.9, 0.6, 0.4, 0.25)  # times the size that the points' spacing suggests


def within_patches(example: Example) -> Example:
    """Only the marked crowns and the ground between neighbours, where no tree can be unmarked."""
    points = shapely.multipoints(geometry.centres(example.boxes))
    triangles = shapely.get_parts(shapely.delaunay_triangles(points))
    corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)
    sides = np.linalg.norm(np.diff(corners, axis=1), axis=2)
    if len(triangles):
        triangles = triangles[sides.max(axis=1) <= _LONGEST_SIDE * np.percentile(sides, 75)]
    return example.within(shapely.union_all([*triangles, *geometry.polygons(example.boxes)]))


def _crowns_at_points(model: Model, example: Example, size_px: float) -> tuple[float, np.ndarray]:
    """How well the model finds the marked objects if they have this size, and their extents."""
    scale = min(model.card.object_px / size_px, MAX_ENLARGEMENT)
    found = Detections.joined(
        [strip.found for strip in scan(model, example.image, scale, _FAINT, example.area)]
    )
    partner = partners(found, example.boxes, example.is_point)
    hit, extents = partner >= 0, np.full((len(example.boxes), 2), np.nan)
    extents[partner[hit]] = geometry.extents(found.boxes[hit])
    stray = ~hit & example.covers(geometry.centres(found.boxes))
    return float(found.scores[hit].sum() - found.scores[stray].sum()), extents


def with_sized_points(model: Model, example: Example) -> Example:
    """Each point as the box of the crown that the model sees on it, or of the median crown.

    Spacing says little about size: saplings stand as far apart as the trees that they become.
    Where the model sees under half of the marked trees, the points stay points.
    """
    points = example.is_point
    if not points.any():
        return example
    guess = float(np.median(geometry.sizes(example.boxes)))
    tries = [_crowns_at_points(model, example, guess * share) for share in _TRIED_SIZES]
    extents = max(tries, key=lambda each: each[0])[1]
    if np.isnan(extents[:, 0]).mean() > 0.5:
        return example
    extents[np.isnan(extents)] = np.nanmedian(extents)
    # In a closed canopy, a model that does not know the tree takes in its neighbours' leaves.
    extents = extents.clip(max=guess / CROWN_SHARE_OF_SPACING)
    boxes = geometry.around(geometry.centres(example.boxes), extents)
    return replace(example, shapes=np.where(points, geometry.polygons(boxes), example.shapes))
