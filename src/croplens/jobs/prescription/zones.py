"""Rates on exact polygons."""

import math
from functools import partial
from itertools import pairwise, product

import numpy as np
import shapely

from croplens.core.threads import ordered_map
from croplens.jobs.prescription.limits import Limits

BARRED = -1.0
"""Stands for the rate where no spray is allowed, which a file gives as 0."""
_TILE_FEATURES = 400  # an overlay's time, and a controller's, grows faster than a polygon's holes
_RIM_DEGREES = 1e-6
_MANY_CORNERS = 100
_SPECK_SQUARE_DEGREES = 1e-16  # about a square millimetre


def _in_tile(
    tree: shapely.STRtree, rates: np.ndarray, elsewhere: float, limits: Limits, box: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cut the tile along every outline, give each piece its rate, and join those that share one."""
    tile = shapely.box(*box)
    near = tree.query(tile)
    shapes = np.append(tree.geometries[near], [limits.ground, limits.barred])
    # Cut a little beyond the tile, so that each outline crosses its edge and does not end on it.
    large = shapely.get_num_coordinates(shapes) > _MANY_CORNERS
    shapes[large] = shapely.intersection(shapes[large], tile.buffer(_RIM_DEGREES, 1))
    rings = shapely.get_rings(shapely.get_parts(np.append(shapes, tile)))
    edges = shapely.get_parts(shapely.union_all(rings))
    pieces = shapely.get_parts(shapely.polygonize(edges))
    points = shapely.point_on_surface(pieces)
    values = np.full(len(pieces), -np.inf)
    feature, piece = shapely.STRtree(points).query(shapes[:-2], "intersects")
    np.maximum.at(values, piece, rates[near[feature]])
    values[np.isneginf(values)] = elsewhere
    x, y = shapely.get_coordinates(points).T
    values[shapely.intersects_xy(shapes[-1], x, y)] = BARRED
    kept = shapely.intersects_xy(shapes[-2], x, y) & shapely.intersects_xy(tile, x, y)
    pieces, values = pieces[kept], values[kept]
    distinct = np.unique(values)
    joined = np.array([shapely.coverage_union_all(pieces[values == v]) for v in distinct], object)
    zones, owners = shapely.get_parts(joined, return_index=True)
    kept = shapely.area(zones) > _SPECK_SQUARE_DEGREES
    return zones[kept], distinct[owners[kept]]


def exact_zones(
    polygons: np.ndarray, rates: np.ndarray, elsewhere: float, limits: Limits
) -> tuple[np.ndarray, np.ndarray]:
    """Polygons that cover the ground once, and their rates. Of overlaps, the highest rate wins."""
    across = math.ceil(math.sqrt(len(polygons) / _TILE_FEATURES)) or 1
    corners = np.reshape(limits.ground.bounds, (2, 2)) + np.array([[-1], [1]]) * _RIM_DEGREES
    xs, ys = np.linspace(corners[0], corners[1], across + 1).T
    boxes = (np.array([w, s, e, n]) for (w, e), (s, n) in product(pairwise(xs), pairwise(ys)))
    work = partial(_in_tile, shapely.STRtree(polygons), rates, elsewhere, limits)
    zones, values = zip(*ordered_map(work, boxes), strict=True)
    return np.concatenate(zones), np.concatenate(values)
