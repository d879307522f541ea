"""The trees that `croplens trees` found, to be laid over another image of the same ground."""

from dataclasses import dataclass
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely
from pyproj.exceptions import ProjError

from croplens.core import boxes as geometry
from croplens.core.errors import ImageError, LabelError
from croplens.imagery.image import Image
from croplens.imagery.place import WGS84
from croplens.labels.layers import SUFFIXES, from_map, read_layers
from croplens.labels.records import Records
from croplens.labels.spreadsheet import LAT_COLUMNS, LON_COLUMNS

_UNSTATED_DIAMETER_M = 1.5  # within nearly any crown
_DIAMETER = "crown_diameter_m"
_UNPLACED = "the trees have no place on a map; count them in a georeferenced orthomosaic"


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


def _from_file(path: Path) -> pd.DataFrame:
    if path.suffix.lower() == ".csv":
        table = Records(path, "lon and lat", LON_COLUMNS, LAT_COLUMNS)
        columns = table.numbers(LON_COLUMNS, LAT_COLUMNS, ["crowndiameterm"])
        return pd.DataFrame(dict(zip(("lon", "lat", _DIAMETER), columns, strict=True)), dtype=float)
    if path.suffix.lower() not in SUFFIXES:
        raise LabelError(f"{path}: trees must be in one of .csv {' '.join(SUFFIXES)}")
    layers = read_layers(path)
    if len(layers) > 1 and path.stem not in layers:
        raise LabelError(f"{path}: has several layers, and none is named {path.stem}")
    return layers.get(path.stem, next(iter(layers.values()), pd.DataFrame()))


def read_crowns(trees: Path | pd.DataFrame) -> Crowns:
    """In the order of their rows."""
    table, name = (_from_file(trees), trees) if isinstance(trees, Path) else (trees, "trees")
    if not len(table):
        raise LabelError(f"{name}: holds no trees")
    if isinstance(table, geopandas.GeoDataFrame) and table.crs:
        shapes = table.geometry
    elif {"lon", "lat"} <= set(table.columns) and table["lon"].notna().any():
        shapes = geopandas.GeoSeries.from_xy(table["lon"], table["lat"], crs=WGS84)
    else:
        raise LabelError(f"{name}: {_UNPLACED}")
    stated = table.get(_DIAMETER, table.get(_DIAMETER[:10], pd.Series(np.nan, table.index)))
    diameters = pd.to_numeric(stated, errors="coerce").to_numpy(float)
    return Crowns(shapes, np.where(diameters > 0, diameters, _UNSTATED_DIAMETER_M))
