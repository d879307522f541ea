"""Longitude and latitude as metres on the WGS 84 ellipsoid, over the extent of a farm."""

import numpy as np
import shapely

_RADIUS_M = 6_378_137.0
_ECCENTRICITY_SQUARED = 0.00669437999014


def degree_m(latitude: float | np.ndarray) -> np.ndarray:
    """The length of a degree eastwards and northwards, along the last axis."""
    angle = np.radians(latitude)
    bulge = 1 - _ECCENTRICITY_SQUARED * np.sin(angle) ** 2
    radii = np.cos(angle) / bulge**0.5, (1 - _ECCENTRICITY_SQUARED) / bulge**1.5
    return np.radians(_RADIUS_M * np.stack(radii, axis=-1))


def middles(shapes: np.ndarray) -> np.ndarray:
    return shapely.get_coordinates(shapely.centroid(shapes))


def hectares(shapes: np.ndarray) -> np.ndarray:
    return shapely.area(shapes) * degree_m(middles(shapes)[:, 1]).prod(axis=-1) / 10_000


def grown(shape: shapely.Geometry, metres: float, quad_segs: int = 16) -> shapely.Geometry:
    """A buffer. Degrees are taken where they are shortest, so that it is nowhere too narrow."""
    scale = degree_m(np.array(shape.bounds[1::2])).min(axis=0)
    flat = shapely.transform(shape, lambda lonlat: lonlat * scale).buffer(metres, quad_segs)
    return shapely.make_valid(shapely.transform(flat, lambda xy: xy / scale), method="structure")


def circles(lonlat: np.ndarray, radii_m: np.ndarray, corners: int = 16) -> np.ndarray:
    """Polygons with the area of those circles."""
    step = 2 * np.pi / corners
    angles = np.arange(corners) * step
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) * np.sqrt(step / np.sin(step))
    reach = radii_m[:, None] / degree_m(lonlat[:, 1])
    return shapely.polygons(lonlat[:, None] + ring * reach[:, None])
