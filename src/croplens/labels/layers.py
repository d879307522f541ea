"""GIS layers of boxes, outlines or points, laid over the rasters that they fall on."""

from pathlib import Path, PureWindowsPath

import geopandas
import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import ProjError

from croplens.core.errors import LabelError
from croplens.imagery.image import Image
from croplens.labels.example import CHECKED, DEFAULT_LABEL, IGNORE, Mark, Sheet
from croplens.labels.finder import ImageFinder

SUFFIXES = (".gpkg", ".shp", ".geojson", ".kml", ".fgb")
_LABEL = ("label", "class", "class_name", "classname", "species")


def _column(layer: geopandas.GeoDataFrame, names: tuple[str, ...]) -> list[str] | None:
    columns = {name.casefold(): name for name in layer.columns}
    column = next((layer[columns[name]] for name in names if name in columns), None)
    return None if column is None else list(column.astype("string").fillna("").str.strip())


def _in_pixels(layer: geopandas.GeoDataFrame, image: Image, path: Path) -> np.ndarray:
    assert image.place
    shapes = layer.geometry
    if layer.crs and image.place.on_earth:
        try:
            shapes = shapes.to_crs(image.place.crs)
        except ProjError as error:
            raise LabelError(f"{path}: its CRS cannot be turned into {image.name}'s") from error
    return shapely.transform(shapes.to_numpy(), image.place.to_pixels)


def _read_layer(path: Path, name: str, rasters: list[Image]) -> list[Sheet]:
    layer = pyogrio.read_dataframe(path.absolute(), layer=name, force_2d=True)
    layer = layer[~(layer.geometry.isna() | layer.geometry.is_empty)]
    if layer.empty:
        return []
    mended = layer.geometry.make_valid(method="structure", keep_collapsed=False)
    # Each point of a multi-point is an object; the parts of a multi-polygon are one object.
    layer = layer.set_geometry(mended)
    points = layer.geom_type == "MultiPoint"
    layer = geopandas.pd.concat([layer[~points], layer[points].explode()])
    if layer.geom_type.str.contains("Line").any():
        raise LabelError(f"{path}: layer {name} holds lines; mark objects as polygons or points")
    fallback = name if name.casefold() in (IGNORE, CHECKED) else DEFAULT_LABEL
    labels = _column(layer, _LABEL) or [""] * len(layer)
    stems = [PureWindowsPath(text).stem for text in _column(layer, ("image", "image_path")) or []]
    # Where the layer names its rasters, others on the same ground, such as heights, are not meant.
    named = [image for image in rasters if Path(image.name).stem in stems]
    sheets = []
    for image in named or rasters:
        shapes = _in_pixels(layer, image, path)
        frame = shapely.box(0, 0, image.width, image.height)
        on_image = np.flatnonzero(shapely.intersects(frame, shapes))
        marks = [
            Mark(labels[i] or fallback, shapes[i], f"{path}, feature {layer.index[i] + 1}")
            for i in on_image[~shapely.touches(frame, shapes[on_image])]
        ]
        if marks:
            sheets.append(Sheet(image, marks, partial=True))
    if not sheets:
        crs = layer.crs.name if layer.crs else "none"
        raise LabelError(
            f"{path}: no feature of layer {name} (CRS: {crs}) lies on a georeferenced image; "
            "check the CRS, or say where the raster is with --images"
        )
    return sheets


def read(path: Path, images: ImageFinder) -> list[Sheet]:
    """Every layer in the file. Features without a geometry are passed over."""
    near = [images.twin(path)] if images.has_twin(path) else map(images.open, images.paths)
    rasters = [image for image in near if image.place]
    try:
        names = [name for name, kind in pyogrio.list_layers(path.absolute()) if kind]
        return [sheet for name in names for sheet in _read_layer(path, name, rasters)]
    except (DataSourceError, DataLayerError) as error:
        raise LabelError(f"{path}: is not a readable GIS layer ({error})") from error
