"""How much of a leaf is diseased, and the grades for that."""

import bisect
from collections.abc import Sequence

import cv2
import numpy as np

LEAF, LESION = 1, 2
TOP_GRADE = 9
_GRADE_UP_TO_PERCENT = {0: 0, 1: 10, 3: 25, 5: 40, 7: 65, TOP_GRADE: 100}  # GB/T 17980.24-2000
_SERIOUS_ABOVE_PERCENT = 30
_SMALLEST_LEAF = 0.02  # of the photo
_SMALLEST_LEAFLET = 0.25  # of the largest leaf
_SMALLEST_DISEASE = 0.002  # of the leaf; held-out healthy leaves get specks up to about this


def grade(lesion_percent: float) -> int:
    bounds = list(_GRADE_UP_TO_PERCENT.values())
    return list(_GRADE_UP_TO_PERCENT)[bisect.bisect_left(bounds, lesion_percent)]


def severity(lesion_percent: float) -> str:
    if lesion_percent > _SERIOUS_ABOVE_PERCENT:
        return "serious"
    return "general" if lesion_percent else "healthy"


def disease_index(grades: Sequence[int]) -> float:
    """From 0, where no leaf has lesions, to 100, where all have the top grade."""
    return 100 * sum(grades) / (TOP_GRADE * len(grades))


def main_leaves(mask: np.ndarray) -> np.ndarray:
    """The mask without stray scraps of leaf or specks of lesion; empty if it shows no leaf."""
    _, patches, stats, _ = cv2.connectedComponentsWithStats((mask > 0).view(np.uint8))
    areas = np.append(0, stats[1:, cv2.CC_STAT_AREA])
    kept = areas >= max(_SMALLEST_LEAF * mask.size, _SMALLEST_LEAFLET * areas.max())
    mask = mask * kept[patches]
    lesion = np.count_nonzero(mask == LESION)
    return mask.clip(max=LEAF) if lesion < _SMALLEST_DISEASE * np.count_nonzero(mask) else mask


def lesion_percent(mask: np.ndarray) -> float | None:
    leaf = np.count_nonzero(mask)
    return round(100 * int(np.count_nonzero(mask == LESION)) / int(leaf), 2) if leaf else None
