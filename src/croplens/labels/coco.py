"""COCO: one JSON file for many images."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pycocotools import mask as rle

from croplens.labels.example import (
    DEFAULT_LABEL,
    IGNORE,
    Mark,
    Sheet,
    box_shape,
    fitted,
    mended,
    traced,
)
from croplens.labels.finder import ImageFinder
from croplens.labels.text import understanding


def _run_lengths(code: dict[str, Any]) -> shapely.Geometry:
    packed = code if isinstance(code["counts"], str) else rle.frPyObjects(code, *code["size"])
    with warnings.catch_warnings(action="ignore"):  # pycocotools still uses NumPy 1's calls
        return traced(rle.decode(packed))


def _shape(item: dict[str, Any], where: str) -> shapely.Geometry:
    """The outline, in as many pieces as it has, or else the box."""
    outline = item.get("segmentation") or []
    if isinstance(outline, dict):
        return _run_lengths(outline)
    parts = [np.reshape(part, (-1, 2)).astype(float) for part in outline]
    pieces = [mended(part) for part in parts if len(part) >= 3]
    if (shape := shapely.union_all(pieces)).area:
        return shape
    x, y, width, height = map(float, item["bbox"])
    return box_shape([x, y, x + width, y + height], where)


def read(path: Path, content: dict[str, Any], images: ImageFinder) -> list[Sheet]:
    """A crowd is ignored ground. An image without annotations has no objects."""
    names = {str(item["id"]): str(item["name"]).strip() for item in content.get("categories", [])}
    marks: dict[str, list[Mark]] = {str(item["id"]): [] for item in content["images"]}
    for number, item in enumerate(content["annotations"], 1):
        where = f"{path}, annotation {number}"
        with understanding(where):
            label = names[str(item["category_id"])] if names else DEFAULT_LABEL
            mark = Mark(IGNORE if item.get("iscrowd") else label, _shape(item, where), where)
            marks[str(item["image_id"])].append(mark)
    return [
        fitted(
            images.named(item["file_name"], path, str(path)),
            marks[str(item["id"])],
            [float(item.get(side) or 0) for side in ("width", "height")],
            str(path),
        )
        for item in content["images"]
    ]
