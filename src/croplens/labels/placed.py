"""Placed results, boundaries and no-spray zones, as CropLens wrote them or as a GIS left them."""

import os
import re
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely
from pyproj.exceptions import ProjError

from croplens.core.errors import LabelError
from croplens.core.files import PathLike
from croplens.imagery.place import WGS84
from croplens.labels.gis_files import read_frames
from croplens.labels.records import Records
from croplens.labels.spreadsheet import LAT_COLUMNS, LON_COLUMNS, Row, plain_name, read_numbers

SHAPEFILE_NAME_LENGTH = 10
_NOTHING = ("na", "n/a", "#n/a", "nan", "null", "-", "–")
_ALSO_CALLED = {"label": ("name",), "lon": LON_COLUMNS, "lat": LAT_COLUMNS}
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|average|mean):?")
"""The first cell of a row that a spreadsheet added. Its coordinates are no place."""
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_LONGEST_EDGE_M = 20.0  # an edge that is straight in one CRS is bent in another
_DEGREE_M = 111_000
UNPLACED = "has no place on Earth; it needs a CRS, or longitudes and latitudes"


def file_and_layer(source: PathLike) -> tuple[Path, str | None]:
    """`farm.gpkg:ponds` is one layer of a file."""
    file, _, layer = str(source).rpartition(":")
    if os.path.exists(source):  # noqa: PTH110  Path raises for a name that is not allowed
        return Path(source), None
    if not Path(file).is_file():
        raise LabelError(f"{source}: no such file")
    return Path(file), layer


def read_tables(source: PathLike) -> dict[str, pd.DataFrame]:
    """Each layer or sheet that has rows, by name."""
    path, wanted = file_and_layer(source)
    if path.suffix.lower() in (".csv", ".tsv"):
        rows = Records(path, "lon and lat", LON_COLUMNS, LAT_COLUMNS).rows
        places = [row for row in rows if not _TOTAL.fullmatch(next(iter(row.cells.values())))]
        return {path.stem: pd.DataFrame([row.cells for row in places])}
    tables = read_frames(path, wanted)
    if not any(map(len, tables.values())):
        raise LabelError(f"{source}: holds no features")
    return {name: table for name, table in tables.items() if len(table)}


def column_of(table: pd.DataFrame, name: str) -> pd.Series | None:
    """In any letter case, as a Shapefile shortens it, or as KML renames it."""
    columns = {plain_name(str(each)): each for each in table.columns if each != "geometry"}
    forms = [name, name[:SHAPEFILE_NAME_LENGTH], *_ALSO_CALLED.get(name.casefold(), ())]
    return next((table[columns[form]] for form in map(plain_name, forms) if form in columns), None)


def words(column: pd.Series) -> pd.Series:
    """Values as comparable text: each format has its own way with NULL, true and false."""
    positions, values = pd.factorize(column.astype("string").fillna(""))
    text = pd.Series(values).str.strip().str.normalize("NFKC").str.casefold()
    text = text.str.replace(r"^'(?=[=+\-@])", "", regex=True)
    text = text.replace(_TRUTHS | dict.fromkeys(_NOTHING, ""))
    return text.take(positions).set_axis(column.index)


def numbers(column: pd.Series, where: str, may_be_grouped: bool = True) -> np.ndarray:
    """NaN where a value is empty."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    positions, texts = pd.factorize(words(column))
    rows = [Row({"n": text}, f"{where}, column {column.name}") for text in texts]
    values = [found[0] if found else np.nan for found in read_numbers(rows, ["n"], may_be_grouped)]
    return np.array(values, float)[positions]


def _mended(shapes: np.ndarray) -> np.ndarray:
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure")
    return shapes


def _drawn(layer: geopandas.GeoDataFrame, where: str) -> np.ndarray:
    if not layer.crs:
        raise LabelError(f"{where}: {UNPLACED}")
    unit_m = _DEGREE_M if layer.crs.is_geographic else layer.crs.axis_info[0].unit_conversion_factor
    shapes, longest = layer.geometry.to_numpy().copy(), _LONGEST_EDGE_M / unit_m
    lengths = shapely.length(shapes)
    long = (lengths > 2 * longest) & (lengths < 10**5 * longest)
    shapes[long] = shapely.segmentize(_mended(shapes[long]), longest)
    try:
        return geopandas.GeoSeries(shapes, crs=layer.crs).to_crs(WGS84).to_numpy().copy()
    except ProjError as error:
        raise LabelError(f"{where}: {UNPLACED}") from error


def shapes_of(table: pd.DataFrame, where: str) -> np.ndarray:
    """Valid shapes in WGS 84, or None for rows without one.

    A layer's own geometry counts, since `lon` and `lat` stay behind when a feature is moved.
    """
    if isinstance(table, geopandas.GeoDataFrame):
        shapes = _drawn(table, where)
    else:
        axes = [column_of(table, name) for name in ("lon", "lat")]
        if any(axis is None for axis in axes):
            raise LabelError(f"{where}: {UNPLACED}")
        lonlat = np.column_stack([numbers(axis, where, may_be_grouped=False) for axis in axes])
        shapes = np.where(np.isnan(lonlat).any(axis=1), np.array(None), shapely.points(lonlat))
    if not (abs(shapely.get_coordinates(shapes)) <= (180, 90)).all():
        raise LabelError(f"{where}: its coordinates do not lie on Earth; check its CRS")
    shapes = _mended(shapes)
    shapes[shapely.is_empty(shapes)] = None
    if shapely.is_missing(shapes).all():
        raise LabelError(f"{where}: {UNPLACED}")
    return shapes


def single_parts(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each polygon, line and point, and the position of the shape that it is part of."""
    owners = np.flatnonzero(~shapely.is_missing(shapes))
    parts = shapes[owners]
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, within = shapely.get_parts(parts, return_index=True)
        owners = owners[within]
    filled = ~shapely.is_empty(parts)
    return parts[filled], owners[filled]
