"""From a folder or a label file to examples, whatever the format."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from croplens.core.errors import LabelError
from croplens.core.files import PathLike, files_under
from croplens.imagery.image import IMAGE_SUFFIXES, Image, Overrides
from croplens.labels import coco, labelme, layers, table, voc, yolo
from croplens.labels.example import Example, Sheet, assemble
from croplens.labels.finder import ImageFinder
from croplens.labels.text import read_text, understanding

log = logging.getLogger(__name__)

Data = PathLike | Iterable[PathLike]

# Where an image is labelled in two formats, the earlier one here is used.
_SUFFIXES = (".csv", ".tsv", ".xml", ".json", ".txt", *layers.SUFFIXES)
_FORMATS = (
    "a CSV with the columns image_path, xmin, ymin, xmax, ymax and label (or x and y for points), "
    "Pascal VOC, YOLO, COCO, LabelMe, or a GIS layer over a raster"
)
_SPLITS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


def _read_json(path: Path, images: ImageFinder) -> list[Sheet] | None:
    content = json.loads(read_text(path))
    if not isinstance(content, dict):
        return None
    if "images" in content and "annotations" in content:
        return coco.read(path, content, images)
    if "shapes" in content:
        return labelme.read(path, content, images)
    return layers.read(path, images) if "features" in content else None


def _read_file(
    path: Path, images: ImageFinder, yolo_names: Callable[[Path], dict[int, str]]
) -> list[Sheet] | None:
    """None if the file holds something other than labels."""
    with understanding(str(path)):
        match path.suffix.lower():
            case ".csv" | ".tsv":
                return table.read(path, images)
            case ".xml":
                return voc.read(path, images)
            case ".json":
                return _read_json(path, images)
            case ".txt":
                return yolo.read(path, images, yolo_names(path.parent))
            case suffix if suffix in layers.SUFFIXES:
                return layers.read(path, images)
    return None


def _image_folder(data: Path) -> Path:
    """The labels' own folder, or the one above it where labels are kept apart from images."""
    folder = data if data.is_dir() else data.parent
    for apart in (folder.absolute(), folder.absolute().parent):
        if apart.name.lower() in ("labels", "annotations"):
            return apart.parent
    return folder


def _read_one(data: Path, images: Path | None, overrides: Overrides) -> list[Example]:
    for path in filter(None, (data, images)):
        if not path.exists():
            raise LabelError(f"{path}: no such file or folder")
    if data.suffix.lower() in IMAGE_SUFFIXES:
        raise LabelError(f"{data}: is an image; give its label file, or the folder with both")
    whole_set = data.is_dir() or data.suffix.lower() in (".yaml", ".yml")
    files = files_under(data if data.is_dir() else data.parent, _SUFFIXES) if whole_set else [data]
    finder = ImageFinder(images or _image_folder(data), overrides)
    yolo_names = cache(yolo.class_names)
    found: dict[Image, dict[str, list[Sheet]]] = defaultdict(lambda: defaultdict(list))
    origins = defaultdict(list)
    for path in files:
        sheets = _read_file(path, finder, yolo_names)
        if sheets is None and path.suffix.lower() == ".csv" and whole_set:
            log.warning("%s: has no xmin, ymin, xmax, ymax or x, y columns; not used", path)
        for sheet in sheets or []:
            found[sheet.image][path.suffix.lower()].append(sheet)
            origins[sheet.image].append(path)
    if not found:
        raise LabelError(f"{data}: holds no labels for any image; expected {_FORMATS}")
    if whole_set and (unlabelled := len(finder.paths) - len(found)) > 0:
        log.warning("%s: %d of its images have no labels and are not used", data, unlabelled)
    examples = []
    for image, by_format in found.items():
        chosen = min(by_format, key=_SUFFIXES.index)
        if len(by_format) > 1:
            log.warning("%s: is labelled as %s; using %s", image.name, ", ".join(by_format), chosen)
        examples.append(replace(assemble(by_format[chosen]), label_files=tuple(origins[image])))
    return sorted(examples, key=lambda example: example.image.name)


def _split(example: Example, data: Path) -> str:
    root = (data if data.is_dir() else data.parent).resolve()
    path = Path(example.image.name).resolve()
    folders = path.relative_to(root).parent.parts if path.is_relative_to(root) else ()
    return next((_SPLITS[name.lower()] for name in folders if name.lower() in _SPLITS), "")


def read_splits(
    data: Data, images: PathLike | None = None, overrides: Overrides | None = None
) -> list[dict[str, list[Example]]]:
    """For each path in `data`, its examples under "train", "val", "test" or "", by subfolder."""
    sets = []
    for path in map(Path, [data] if isinstance(data, str | os.PathLike) else data):
        splits = defaultdict(list)
        for example in _read_one(path, Path(images) if images else None, overrides or Overrides()):
            splits[_split(example, path)].append(example)
        sets.append(dict(splits))
    return sets


def pick(sets: list[dict[str, list[Example]]], *preferred: str) -> list[Example]:
    """From each set, the first of the `preferred` splits that it has."""
    chosen = (next((splits[name] for name in preferred if name in splits), []) for splits in sets)
    return [example for examples in chosen for example in examples]


def read_examples(
    data: Data, images: PathLike | None = None, overrides: Overrides | None = None
) -> list[Example]:
    """The examples to score on. Of a set with split folders, that is test, or else validation."""
    return pick(read_splits(data, images, overrides), "test", "val", "", "train")
