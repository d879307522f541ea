"""Whether several images show the same ground, so that adding their counts would be wrong."""

from collections.abc import Iterable, Sequence

import numpy as np
import shapely
from shapely import Geometry

from croplens.imagery.image import Image
from croplens.imagery.source import Shot

OVERLAPPING = (
    "Some of these images show the same ground, so there is no total: it would count that ground "
    "twice. Join them first, with `croplens stitch`, gdalbuildvrt or a photogrammetry tool such as "
    "OpenDroneMap."
)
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


def share_ground(hulls: Sequence[tuple[Image, Geometry]]) -> bool:
    """Whether drone photos overlap, or these shapes in the pixels of rasters do."""
    shots = [i.shot for i, _ in hulls if i.shot and i.shot.footprint_m and not i.place]
    return photos_overlap(shots) or rasters_overlap(hulls)


def plantings_overlap(outlines: Sequence[Geometry]) -> bool:
    """Whether more than a sliver of the ground is inside two outlines."""
    apart, together = (
        shapely.area(np.array(outlines, object)).sum(),
        shapely.union_all(outlines).area,
    )
    return bool(apart > together * (1 + _SLIGHT_SHARE))
