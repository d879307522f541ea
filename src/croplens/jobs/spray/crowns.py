"""The trees that `croplens trees` found, to be laid over another image of the same ground."""

from dataclasses import dataclass

import geopandas
import numpy as np
import pandas as pd
import shapely
from pyproj.exceptions import ProjError

from croplens.core import boxes as geometry
from croplens.core.errors import ImageError
from croplens.imagery.image import Image
from croplens.imagery.place import WGS84
from croplens.jobs import saved
from croplens.labels import placed
from croplens.labels.layers import from_map

_UNSTATED_DIAMETER_M = 1.5  # within nearly any crown


@dataclass(frozen=True)
class Crowns:
    shapes: geopandas.GeoSeries
    diameters_m: np.ndarray
    """For the shapes that are points."""

    def boxes(self, image: Image) -> np.ndarray:
        """In the image's pixels, whether they lie on it or not."""
        place = image.place
        if not (place and place.crs and image.pixel_m):
            raise ImageError("has no georeference, so the trees cannot be laid over it")
        try:
            shapes = self.shapes if self.shapes.crs == place.crs else self.shapes.to_crs(place.crs)
        except ProjError as error:
            raise ImageError("the trees' CRS cannot be turned into its own") from error
        boxes = shapely.bounds(from_map(shapes.to_numpy(), place))
        points = geometry.areas(boxes) == 0
        extents = self.diameters_m[points, None] / image.pixel_m
        boxes[points] = geometry.around(boxes[points, :2], extents)
        return np.nan_to_num(boxes, nan=-1, posinf=-1, neginf=-1)


def read_crowns(trees: saved.Saved) -> Crowns:
    """In the order of their rows."""
    where = saved.name_of(trees, "trees")
    table = saved.read_trees(trees, where)
    saved.require_exact(table, where, "Count the trees in a georeferenced orthomosaic")
    if isinstance(table, geopandas.GeoDataFrame) and table.crs:
        shapes = table.geometry  # its CRS may be a local one, which has no way to WGS 84
    else:
        shapes = geopandas.GeoSeries(placed.shapes_of(pd.DataFrame(table), where), crs=WGS84)
    stated = placed.column_of(table, "crown_diameter_m")
    diameters = np.zeros(len(table)) if stated is None else placed.numbers(stated, where)
    return Crowns(shapes, np.where(diameters > 0, diameters, _UNSTATED_DIAMETER_M))
