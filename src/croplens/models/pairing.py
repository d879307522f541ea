"""Pairing detections with labels, or with another model's detections."""

import numpy as np

from croplens.core import boxes as geometry
from croplens.core.detections import Detections

IOU = 0.4


def partners(
    found: Detections, truth: np.ndarray, is_point: np.ndarray | None = None, iou: float = IOU
) -> np.ndarray:
    """The box of `truth` that each detection hits, or -1. The best score chooses first.

    A box is hit by overlap, and one that stands for a point by its centre lying in the detection.
    """
    i, j, shared = geometry.overlaps(found.boxes, truth)
    boxes = found.boxes[i]
    fit = geometry.iou(geometry.areas(boxes), geometry.areas(truth[j]), shared)
    offset = np.abs(geometry.centres(truth[j]) - geometry.centres(boxes))
    off_centre = (2 * offset / geometry.extents(boxes)).max(axis=1, initial=0)
    points = False if is_point is None else is_point[j]
    close = np.where(points, off_centre <= 1, fit >= iou)
    order = np.lexsort((np.where(points, off_centre, -fit), -found.scores[i]))
    order = order[close[order]]
    partner, taken = np.full(len(found), -1), set()
    for detection, label in zip(i[order].tolist(), j[order].tolist(), strict=True):
        if partner[detection] < 0 and label not in taken:
            partner[detection] = label
            taken.add(label)
    return partner
