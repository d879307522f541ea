"""Pixel boxes as polygons on a map."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyproj import CRS, Transformer

from croplens.imagery.image import Image
from croplens.imagery.place import WGS84, project
from croplens.outputs.findings import boxes_of
from croplens.outputs.rows import Rows

_RING = [[0, 1], [0, 3], [2, 3], [2, 1], [0, 1]]  # anticlockwise on a north-up map
_POLYGON = np.dtype([("order", "u1"), ("header", "<u4", 3), ("ring", "<f8", (5, 2))])


def common_crs(images: list[Image]) -> CRS | None:
    """The images' own CRS, or WGS 84 if they have several."""
    places = [image.place for image in images if image.place]
    places = [place for place in places if place.on_earth] or places
    if not places:
        return None
    mixed = places[0].on_earth and any(place.crs != places[0].crs for place in places)
    return CRS(WGS84) if mixed else places[0].crs


def _wkb(rings: np.ndarray) -> pa.Array:
    """Well-known binary, laid out directly: making each polygon first takes far longer."""
    records = np.empty(len(rings), _POLYGON)
    records["order"], records["header"], records["ring"] = 1, (3, 1, 5), rings
    return pa.array(records.view(f"V{_POLYGON.itemsize}").tolist(), pa.binary())


def with_geometry(rows: Rows, crs: CRS | None) -> Iterator[pa.RecordBatch]:
    """The rows with a `geometry` column, which is empty for an image that has no place in `crs`.

    If no image has a place at all, it is in pixels with y negated, as a GIS lays out a photo.
    """
    in_pixels = not any(image.place for image in rows.images)
    for image in rows.images:
        place = image.place
        native = place and place.crs == crs
        to_crs = None
        if place and place.on_earth and not native:
            to_crs = Transformer.from_crs(place.crs, crs, always_xy=True)
        for batch in rows.of(image):
            rings = boxes_of(batch)[:, _RING]
            if in_pixels:
                shapes = _wkb(rings * (1, -1))
            elif place and (native or to_crs):
                rings = place.to_map(rings)
                shapes = _wkb(project(to_crs, rings) if to_crs else rings)
            else:
                shapes = pa.nulls(len(batch), pa.binary())
            yield batch.append_column("geometry", shapes)
