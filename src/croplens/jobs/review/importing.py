"""Label files as marks on a result's images. No image that they name is opened but those."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import rasterio.features
import shapely
from affine import Affine

from croplens.core import boxes as geometry
from croplens.core.files import files_under
from croplens.imagery.image import Image
from croplens.jobs.review.table import Mark
from croplens.labels import fields, layers, masks
from croplens.labels.dataset import read_set
from croplens.labels.example import BACKGROUND, CHECKED, IGNORE, Example
from croplens.labels.finder import ImageFinder
from croplens.labels.gps_points import read_gps_points

_POINT_PX, _POINT_M = 32, 3.2  # the ground around a point in a field


class _OnlyThese(ImageFinder):
    def __init__(self, images: Sequence[Image]) -> None:
        super().__init__(Path("the survey"))
        self._images = {Path(image.name): image for image in images}
        self.paths = list(self._images)

    def open(self, path: Path) -> Image:
        return self._images[path]

    def without(self, paths: list[Path]) -> ImageFinder:
        return self


def _shapes(example: Example) -> Iterator[tuple[str, shapely.Geometry]]:
    if not example.mask:
        shapes = np.where(example.is_point, geometry.polygons(example.boxes), example.shapes)
        yield from zip(example.labels.tolist(), shapes, strict=True)
        return
    values, names = example.mask.read(), example.mask.names
    stretch = Affine.scale(example.image.width / values.shape[1])
    for shape, value in rasterio.features.shapes(values, transform=stretch):
        if names[int(value)] not in (BACKGROUND, IGNORE):
            yield names[int(value)], shapely.geometry.shape(shape).simplify(0.5).buffer(0)


def _fields(folder: Path, finder: ImageFinder) -> list[fields.Field]:
    """From layers, tables of GPS points and label rasters, which only crops have."""
    read = {p: layers.read_layers(p) for p in files_under(folder, layers.SUFFIXES)}
    for path in files_under(folder, (".csv", ".tsv")):
        if (points := read_gps_points(path, None)) is not None:
            read[path] = {"": points}
    found = [f for path, each in read.items() for f in fields.from_layers(each, path, finder, None)]
    for path in files_under(folder, [".png"]):  # a mask with an image's name is read as an outline
        if not finder.has_twin(path.with_stem(masks.ENDING.sub("", path.stem))):
            found += fields.from_picture(path, finder)
    return fields.tidied(found)


def read_marks(folder: Path, images: Sequence[Image], job: str) -> list[Mark]:
    """Everything in the label files in `folder`, with the ground that they speak for as checked."""
    finder, numbers = _OnlyThese(images), {image: n for n, image in enumerate(images)}
    marks = []
    for field in _fields(folder, finder) if job == "crops" else ():
        reach_px = 100 * _POINT_M / field.image.gsd_cm if field.image.gsd_cm else _POINT_PX
        shape = field.shape if field.shape.area else field.shape.buffer(reach_px, quad_segs=3)
        marks.append(Mark("", numbers[field.image], field.label, shape))
    for example in () if marks else read_set(folder, outlines=job != "trees", finder=finder):
        number = numbers[example.image]
        marks += [
            Mark("", number, "head" if job == "heads" else label, shape)
            for label, shape in _shapes(example)
            if shape.area
        ]
        if job != "crops" and example.area.area:
            marks.append(Mark("", number, CHECKED, example.area))
    return marks
