"""Objects that somebody has outlined already, for the images that a job is given."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from croplens.core.errors import ImageError, LabelError
from croplens.core.files import files_under
from croplens.imagery.image import IMAGE_SUFFIXES, Image, Overrides
from croplens.imagery.inputs import Item
from croplens.imagery.tiles import Strips
from croplens.labels.class_raster import ClassPicture
from croplens.labels.dataset import read_set
from croplens.labels.example import Example, fitted
from croplens.labels.finder import ImageFinder, comparable
from croplens.labels.masks import ENDING

_STRIP_PX = 1024


def _burnt(example: Example) -> Iterator[np.ndarray]:
    """Each shape gets its own number, so that touching ones stay apart."""
    image, tree = example.image, shapely.STRtree(example.shapes)
    for top in range(0, image.height, _STRIP_PX):
        strip = np.zeros((min(_STRIP_PX, image.height - top), image.width), np.uint8)
        seen = tree.query(shapely.box(0, top, image.width, top + _STRIP_PX))
        if shapes := [(example.shapes[index], 1 + index % 255) for index in np.sort(seen).tolist()]:
            rasterize(shapes, out=strip, transform=Affine.translation(0, top))
        yield strip


def _bytes(picture: ClassPicture) -> Iterator[np.ndarray]:
    try:
        for strip in picture.strips():
            deep = strip.dtype != np.uint8
            yield np.where(strip, 1 + strip % 251, 0).astype(np.uint8) if deep else strip
    except LabelError as error:
        raise ImageError(f"its mask {error}") from error


class Outlines:
    """A folder of masks that are named after the images, or else label files with outlines."""

    def __init__(self, source: Path, items: Mapping[str, Item], overrides: Overrides) -> None:
        if not source.exists():
            raise LabelError(f"{source}: no such file or folder")
        self._source, self._items = source, items
        inputs = [item.source for item in items.values() if isinstance(item.source, Path)]
        taken = {path.resolve() for path in inputs}
        found = files_under(source, IMAGE_SUFFIXES) if source.is_dir() else [source]
        found = [path for path in found if path.suffix.lower() in IMAGE_SUFFIXES]
        # A mask that is named as one stays one when it lies among the inputs.
        self.files = [p for p in found if p.resolve() not in taken or ENDING.search(p.stem)]
        self._masks = defaultdict(list)
        for path in self.files:
            self._masks[comparable(ENDING.sub("", path.stem))].append(path)
        self._examples: dict[Path, Example] = {}
        if not self.files:
            finder = ImageFinder.among(inputs, overrides)
            examples = read_set(source, outlines=True, finder=finder)
            self._examples = {example.path.resolve(): example for example in examples}
            self.files = [path for example in examples for path in example.label_files]

    def _mask_of(self, image: Image) -> Path:
        if self._source.is_file() and len(self._items) == 1:
            return self._source
        item = self._items[image.name]
        candidates = self._masks.get(comparable(item.within.stem))
        if not candidates:
            raise ImageError(f"{self._source} holds no mask {item.within.stem}.png")

        def likeness(path: Path) -> tuple[bool, int, bool]:
            folders = set(path.parent.parts) & set(Path(image.name).parent.parts)
            mirrors = path.parent == self._source / item.within.parent
            return mirrors, len(folders), path.suffix.lower() == ".png"

        best, *others = sorted(candidates, key=likeness, reverse=True)
        if others and likeness(others[0]) == likeness(best):
            raise ImageError(f"its mask could be {best} or {others[0]}")
        return best

    def of(self, image: Image) -> Strips:
        """0 is background. Where touching objects are told apart, they differ in value."""
        if self._examples:
            example = self._examples.get(Path(image.name).resolve())
            if example is None:
                raise ImageError(f"{self._source} holds no outlines for it")
            if example.is_point.any():
                raise ImageError("is labelled with points; outlines are needed")
            return Strips(_burnt(example), Affine.identity())
        try:
            picture = ClassPicture(self._mask_of(image))
            fitted(image, [], (picture.width, picture.height), str(picture.path))
        except LabelError as error:
            raise ImageError(f"its mask {error}") from error
        scaling = Affine.scale(picture.width / image.width, picture.height / image.height)
        return Strips(_bytes(picture), scaling)
