"""Opening a GIS file. GDAL goes by content, and would fetch what some kinds of file refer to."""

import json
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import ProjError

from croplens.core.errors import LabelError
from croplens.labels.text import MALFORMED, read_text

_BINARY = (b"\0\0\x27\x0a", b"SQLite format 3\0", b"fgb\3fgb", b"PK\3\4")
_JSON, _XML = re.compile(rb"(\xef\xbb\xbf)?[\s\x1e]*\{"), re.compile(rb"<(kml|gpx)[\s>:]")
_SERVICE = re.compile(rb"(?i)<OGR|<(wfs|gml):|WFS_Capabilities|gdal_streamed_alg")
_MAY_LINK = re.compile(rb'(?i)"(href|url)"|\\u00[4-7]')
_KINDS = "it is no GeoPackage, Shapefile, GeoJSON, KML, GPX or FlatGeobuf"


def _unlinked(member: dict[str, Any]) -> dict[str, Any]:
    for crs in (value for key, value in member.items() if key.lower() == "crs"):
        kinds = [v for k, v in crs.items() if k.lower() == "type"] if isinstance(crs, dict) else []
        if any(str(kind).lower().startswith(("link", "url")) for kind in kinds):
            raise ValueError("its CRS is a link; give it by name, such as EPSG:4326")
    return member


def _require_own_shapes(path: Path) -> None:
    with path.open("rb") as file:
        head = file.read(4096)
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:  # a lone file in it is opened whatever it is
            if sum(not each.is_dir() for each in archive.infolist()) < 2:
                raise ValueError("unpack it first")
    text = head.partition(b"\0")[0]
    if _SERVICE.search(text):
        raise ValueError(_KINDS)
    if _JSON.match(head):
        if _MAY_LINK.search(path.read_bytes()):
            json.loads(read_text(path), object_hook=_unlinked)
    elif not (head.startswith(_BINARY) or _XML.search(text)):
        raise ValueError(_KINDS)


def read_frames(path: Path, wanted: str | None = None) -> dict[str, pd.DataFrame]:
    """Each layer with shapes, or each sheet of a workbook, by name; or only the one `wanted`."""
    sheets = path.suffix.lower() == ".xlsx"
    options: dict[str, Any] = {"HEADERS": "FORCE"} if sheets else {"force_2d": True}
    try:
        if not path.is_dir():
            _require_own_shapes(path)
        with warnings.catch_warnings(action="ignore"):  # of heights and open rings
            names = [name for name, kind in pyogrio.list_layers(path.absolute()) if kind or sheets]
            if wanted and wanted not in names:
                raise LabelError(f"{path}: has no layer {wanted}, only {', '.join(names)}")
            frames = {
                name: pyogrio.read_dataframe(path.absolute(), name, on_invalid="fix", **options)
                for name in ([wanted] if wanted else names)
            }
        for frame in () if sheets else frames.values():
            if not (abs(shapely.get_coordinates(frame.geometry.to_numpy())) < 1e12).all():
                raise ValueError("a coordinate is not a number, or lies on no map")
    except (DataSourceError, DataLayerError, ProjError, zipfile.BadZipFile, *MALFORMED) as error:
        raise LabelError(f"{path}: is not a readable GIS layer or table ({error})") from error
    return frames
