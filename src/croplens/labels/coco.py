"""COCO: one JSON file for many images."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely

from croplens.labels.example import DEFAULT_LABEL, IGNORE, Mark, Sheet, box_shape, fitted
from croplens.labels.finder import ImageFinder
from croplens.labels.text import understanding


def _shape(item: dict[str, Any], where: str) -> shapely.Geometry:
    if item.get("bbox"):
        x, y, width, height = map(float, item["bbox"])
        return box_shape([x, y, x + width, y + height], where)
    points = np.vstack([np.reshape(part, (-1, 2)) for part in item["segmentation"]])
    return box_shape([*points.min(axis=0), *points.max(axis=0)], where)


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
