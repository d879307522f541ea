"""A table of places that were visited with a GPS, and the crop at each."""

from pathlib import Path

import geopandas
import shapely

from croplens.core.errors import LabelError
from croplens.imagery.place import WGS84
from croplens.labels.photos import is_photo_header
from croplens.labels.spreadsheet import (
    LABEL_COLUMNS,
    LAT_COLUMNS,
    LON_COLUMNS,
    plain_name,
    read_numbers,
    read_rows,
)
from croplens.labels.text import understanding

FIELD_COLUMNS = ("field", "field_id", "field_name", "plot", "parcel", "group")
_AXES = (LON_COLUMNS, LAT_COLUMNS)


def read_gps_points(path: Path, column: str | None) -> geopandas.GeoDataFrame | None:
    """None if the table has no longitude and latitude."""
    with understanding(str(path)):
        rows = read_rows(path, lambda names: all(set(names) & set(n) for n in _AXES))
    if not rows or is_photo_header(list(rows[0].cells)):
        return None
    axes = [next(name for name in names if name in rows[0].cells) for names in _AXES]
    numbers = read_numbers(rows, axes, may_be_grouped=False)
    columns = (plain_name(column),) if column else LABEL_COLUMNS
    for row, point in zip(rows, numbers, strict=True):
        if not point or abs(point[0]) > 180 or abs(point[1]) > 90:
            raise LabelError(f"{row.where}: needs a longitude and a latitude, in degrees")
        if not row.first(columns):
            raise LabelError(f"{row.where}: names no crop in a column {column or 'label or crop'}")
    values = {
        "label": [row.first(columns) for row in rows],
        "field": [row.first([plain_name(name) for name in FIELD_COLUMNS]) for row in rows],
    }
    return geopandas.GeoDataFrame(values, geometry=shapely.points(numbers), crs=WGS84)
