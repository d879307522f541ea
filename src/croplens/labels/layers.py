"""GIS layers of boxes, outlines or points, laid over the rasters that they fall on."""

from pathlib import Path, PureWindowsPath

import geopandas
import numpy as np
import shapely
from pyproj.exceptions import ProjError

from croplens.core.errors import LabelError
from croplens.imagery.image import Image
from croplens.imagery.place import Place
from croplens.labels.example import CHECKED, DEFAULT_LABEL, IGNORE, Mark, Sheet
from croplens.labels.finder import ImageFinder
from croplens.labels.gis_files import read_frames

SUFFIXES = (".gpkg", ".shp", ".geojson", ".kml", ".fgb")
LABEL_COLUMNS = ("label", "class", "class_name", "classname", "species", "crop", "crop_type")


def column(layer: geopandas.GeoDataFrame, names: tuple[str, ...]) -> list[str] | None:
    columns = {name.casefold(): name for name in layer.columns}
    found = next((layer[columns[name]] for name in names if name in columns), None)
    return None if found is None else list(found.astype("string").fillna("").str.strip())


def _upright(points: np.ndarray) -> np.ndarray:
    return points * (1, -1 if points[:, 1].mean() < 0 else 1)


def from_map(shapes: np.ndarray, place: Place) -> np.ndarray:
    """In pixels. A shape that could not be turned into the map's CRS is empty."""
    finite = np.isfinite(shapely.bounds(shapes)).all(axis=1)
    return shapely.transform(np.where(finite, shapes, shapely.Polygon()), place.to_pixels)


def in_pixels(layer: geopandas.GeoDataFrame, image: Image, path: Path) -> np.ndarray:
    """Over a plain picture, a GIS draws in pixels, with y negated. Degrees lie nowhere on one."""
    shapes = layer.geometry
    if not image.place:
        degrees = layer.crs and layer.crs.is_geographic and (abs(shapes.total_bounds) <= 180).all()
        return shapely.transform(shapes.to_numpy(), np.zeros_like if degrees else _upright)
    if layer.crs and image.place.on_earth:
        try:
            shapes = shapes.to_crs(image.place.crs)
        except ProjError as error:
            raise LabelError(f"{path}: its CRS cannot be turned into {image.name}'s") from error
    return from_map(shapes.to_numpy(), image.place)


def _tidy(layer: geopandas.GeoDataFrame, path: Path, name: str) -> geopandas.GeoDataFrame:
    mended = layer.geometry.make_valid(method="structure", keep_collapsed=False)
    # Each point of a multi-point is an object; the parts of a multi-polygon are one object.
    layer = layer.set_geometry(mended)
    points = layer.geom_type == "MultiPoint"
    layer = geopandas.pd.concat([layer[~points], layer[points].explode()])
    if layer.geom_type.str.contains("Line").any():
        raise LabelError(f"{path}: layer {name} holds lines; mark objects as polygons or points")
    return layer


def read_layers(path: Path) -> dict[str, geopandas.GeoDataFrame]:
    """Every layer with shapes, by name. Features without a geometry are passed over."""
    read = read_frames(path)
    read = {n: each[~(each.geometry.isna() | each.geometry.is_empty)] for n, each in read.items()}
    return {name: _tidy(layer, path, name) for name, layer in read.items() if not layer.empty}


def _laid_over(
    layer: geopandas.GeoDataFrame, path: Path, name: str, rasters: list[Image]
) -> list[Sheet]:
    fallback = name if name.casefold() in (IGNORE, CHECKED) else DEFAULT_LABEL
    labels = column(layer, LABEL_COLUMNS) or [""] * len(layer)
    stems = [PureWindowsPath(text).stem for text in column(layer, ("image", "image_path")) or []]
    # Where the layer names its rasters, others on the same ground, such as heights, are not meant.
    named = [image for image in rasters if Path(image.name).stem in stems]
    sheets = []
    for image in named or rasters:
        shapes = in_pixels(layer, image, path)
        on_image = np.flatnonzero(shapely.intersects(image.frame, shapes))
        marks = [
            Mark(labels[i] or fallback, shapes[i], f"{path}, feature {layer.index[i] + 1}")
            for i in on_image[~shapely.touches(image.frame, shapes[on_image])]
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
    near = [images.twin(path)] if images.has_twin(path) else map(images.open, images.paths)
    rasters = [image for image in near if image.place]
    read = read_layers(path).items()
    return [sheet for name, layer in read for sheet in _laid_over(layer, path, name, rasters)]
