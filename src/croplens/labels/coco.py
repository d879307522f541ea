"""COCO: one JSON file for many images."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from croplens.labels.boxed import Boxed
from croplens.labels.example import (
    DEFAULT_LABEL,
    IGNORE,
    Mark,
    Sheet,
    box_shape,
    fitted,
    mended,
)
from croplens.labels.finder import ImageFinder
from croplens.labels.run_lengths import outline_of
from croplens.labels.text import understanding


def _shape(item: dict[str, Any], where: str) -> shapely.Geometry:
    """The outline, in as many pieces as it has, or else the box."""
    outline = item.get("segmentation") or []
    if isinstance(outline, dict):
        return outline_of(outline)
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


def text_of(sheets: Sequence[Boxed], classes: Sequence[str], folder: Path) -> str:
    images, annotations = [], list[dict[str, Any]]()
    for number, boxed in enumerate(sheets, 1):
        size = {"width": boxed.image.width, "height": boxed.image.height}
        images.append({"id": number, "file_name": boxed.seen_from(folder), **size})
        for label, left, top, right, bottom, score in boxed.boxes:
            width, height = round(right - left, 1), round(bottom - top, 1)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": classes.index(label) + 1,
                    "bbox": [left, top, width, height],
                    "area": round(width * height, 2),
                    "segmentation": [],
                    "iscrowd": 0,
                    "score": score,
                }
            )
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    return json.dumps({"info": {}, "licenses": [], **content})
