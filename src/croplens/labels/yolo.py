"""YOLO: a text file for each image, with boxes or outlines as shares of its size."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import yaml

from croplens.core.errors import LabelError
from croplens.labels.boxed import Boxed
from croplens.labels.example import DEFAULT_LABEL, Mark, Sheet, box_shape, polygon_shape
from croplens.labels.finder import ImageFinder
from croplens.labels.text import read_text, understanding

_NAME_FILES = ("*.yaml", "*.yml", "classes.txt", "*.names")
_LEVELS_UP = 3  # as from labels/train/x.txt to data.yaml


def class_names(folder: Path) -> dict[int, str]:
    """The nearest list of class names, or nothing."""
    for place in (folder.absolute(), *folder.absolute().parents)[:_LEVELS_UP]:
        for path in (path for pattern in _NAME_FILES for path in sorted(place.glob(pattern))):
            with understanding(str(path)):
                if not path.name.startswith(".") and (names := _names_in(path)):
                    return names
    return {}


def _names_in(path: Path) -> dict[int, str]:
    if path.suffix in (".txt", ".names"):
        lines = [line.strip() for line in read_text(path).strip().splitlines()]
        numbered = [re.fullmatch(r"(\d+)[\s:=,;]+(\S.*)", line) for line in lines if line]
        if all(numbered) and len({match[1] for match in numbered if match}) == len(numbered) > 1:
            return {int(match[1]): match[2] for match in numbered if match}
        return dict(enumerate(lines))
    if not re.search(rb"\bnames\W*:", path.read_bytes()):  # some other program's settings
        return {}
    try:
        content = yaml.load(read_text(path), yaml.BaseLoader)  # a class may be called `no`
    except yaml.YAMLError as error:
        raise LabelError(f"{path}: is not valid YAML ({error})") from error
    names = content.get("names", []) if isinstance(content, dict) else []
    if isinstance(names, str):
        raise LabelError(f"{path}: its names must be a list, such as [tree, palm]")
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {int(index): name.strip() for index, name in pairs}


def _mark(line: str, size: np.ndarray, names: dict[int, str], where: str) -> Mark:
    with understanding(where):
        number, *values = map(float, line.split())
        index = int(number)
    if index != number or index < 0:
        raise LabelError(f"{where}: the class must be a whole number from 0, not {number:g}")
    if names and index not in names:
        raise LabelError(f"{where}: class {index} is not among the {len(names)} named classes")
    if len(values) < 4:
        raise LabelError(f"{where}: expected a class and at least four numbers")
    # An odd value at the end is the confidence of a saved prediction.
    pairs = np.reshape(values[: len(values) // 2 * 2], (-1, 2))
    if np.abs(pairs).max() > 1.5:
        raise LabelError(f"{where}: coordinates must be shares of the image, from 0 to 1")
    if len(pairs) == 2:
        centre, extent = pairs * size
        shape = box_shape([*(centre - extent / 2), *(centre + extent / 2)], where)
    else:
        shape = polygon_shape(pairs * size, where)
    return Mark(names.get(index) or (f"class {index}" if index else DEFAULT_LABEL), shape, where)


def read(path: Path, images: ImageFinder, names: dict[int, str]) -> list[Sheet] | None:
    """None for other text, such as a README."""
    if not images.has_twin(path):
        return None
    image = images.twin(path)
    size = np.array([image.width, image.height])
    lines = enumerate(read_text(path).splitlines(), 1)
    marks = [_mark(text, size, names, f"{path}, line {n}") for n, text in lines if text.strip()]
    return [Sheet(image, marks)]


def text_of(boxed: Boxed, numbers: Mapping[str, int]) -> str:
    width, height = boxed.image.width, boxed.image.height
    return "".join(
        f"{numbers[label]} {(left + right) / 2 / width:.7f} {(top + bottom) / 2 / height:.7f} "
        f"{(right - left) / width:.7f} {(bottom - top) / height:.7f}\n"
        for label, left, top, right, bottom, _ in boxed.boxes
    )
