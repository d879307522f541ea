"""Whether several images show the same ground, so that adding their counts would be wrong."""

from collections.abc import Iterable, Sequence

import numpy as np
import shapely
from shapely import Geometry

from croplens.imagery.image import Image
from croplens.imagery.source import Shot

_USUAL_FOOTPRINT_M = 250.0  # a wide lens at the usual legal ceiling of 120 m
_METRES_PER_DEGREE = 111_320.0
_SLIGHT_SHARE = 0.01


def photos_overlap(shots: Sequence[Shot]) -> bool:
    """Camera photos are taken to overlap unless their GPS positions rule that out."""
    if len(shots) < 2:
        return False
    if not all(shot.lonlat for shot in shots):
        return True
    lon, lat = np.array([shot.lonlat for shot in shots]).T
    x, y = lon * np.cos(np.radians(lat.mean())) * _METRES_PER_DEGREE, lat * _METRES_PER_DEGREE
    radii = [(shot.footprint_m or _USUAL_FOOTPRINT_M) / 2 for shot in shots]
    return plantings_overlap(shapely.buffer(shapely.points(x, y), radii))


def rasters_overlap(outlines: Iterable[tuple[Image, Geometry]]) -> bool:
    """Whether these shapes, each in its image's pixels, share ground on Earth."""
    placed = [
        shapely.transform(outline, image.place.to_lonlat)
        for image, outline in outlines
        if image.place and image.place.on_earth
    ]
    return plantings_overlap(placed)


def plantings_overlap(outlines: Sequence[Geometry]) -> bool:
    """Whether more than a sliver of the ground is inside two outlines."""
    apart, together = (
        shapely.area(np.array(outlines, object)).sum(),
        shapely.union_all(outlines).area,
    )
    return bool(apart > together * (1 + _SLIGHT_SHARE))
