"""Geometry of boxes, each a row of xmin, ymin, xmax, ymax."""

import numpy as np
import shapely


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def extents(boxes: np.ndarray) -> np.ndarray:
    """Width and height."""
    return boxes[:, 2:] - boxes[:, :2]


def areas(boxes: np.ndarray) -> np.ndarray:
    return extents(boxes).clip(0).prod(axis=1)


def sizes(boxes: np.ndarray) -> np.ndarray:
    """The side of the square with the same area."""
    return np.sqrt(areas(boxes))


def around(points: np.ndarray, extent: np.ndarray | float) -> np.ndarray:
    """Boxes of the given width and height, centred on `points`."""
    return np.hstack([points - extent / 2, points + extent / 2])


def clipped(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    return boxes.clip(0, [width, height, width, height])


def polygons(boxes: np.ndarray) -> np.ndarray:
    return shapely.box(*boxes.T)


def overlaps(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every pair of boxes that meet: the index in `a`, the index in `b` and the shared area."""
    shapes = polygons(b)
    i, j = shapely.STRtree(shapes).query(shapes if a is b else polygons(a))
    shared = np.hstack([np.maximum(a[i, :2], b[j, :2]), np.minimum(a[i, 2:], b[j, 2:])])
    return i, j, areas(shared)


def iou(area_a: np.ndarray, area_b: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Intersection over union."""
    return shared / np.maximum(area_a + area_b - shared, 1e-9)
