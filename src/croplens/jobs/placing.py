"""The columns that say where a row is."""

import numpy as np
import shapely

from croplens.core import boxes as geometry
from croplens.imagery.image import Image
from croplens.outputs.findings import BOX


def _columns(image: Image, boxes: np.ndarray, middles: np.ndarray) -> dict[str, np.ndarray]:
    values = (*boxes.round(1).T, *image.lonlat(middles).round(8).T)
    return dict(zip((*BOX, "lon", "lat"), values, strict=True))


def of_boxes(image: Image, boxes: np.ndarray) -> dict[str, np.ndarray]:
    """The box in pixels, and its centre on Earth."""
    return _columns(image, boxes, geometry.centres(boxes))


def of_shapes(image: Image, shapes: np.ndarray) -> dict[str, np.ndarray]:
    """The box around each in pixels, and its centroid on Earth."""
    middles = shapely.get_coordinates(shapely.centroid(shapes))
    return _columns(image, shapely.bounds(shapes).reshape(-1, 4), middles)
