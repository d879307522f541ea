"""What a mask of leaf and lesions says about the leaf."""

import cv2
import numpy as np

LEAF, LESION = 1, 2
HEALTHY, GENERAL, SERIOUS = SEVERITIES = ("healthy", "general", "serious")
_SERIOUS_ABOVE_PERCENT = 30
_SMALLEST_LEAF = 0.02  # of the photo
_SMALLEST_LEAFLET = 0.25  # of the largest leaf
_SMALLEST_DISEASE = 0.002  # of the leaf; held-out healthy leaves get specks up to about this


def severity(lesion_percent: float) -> str:
    if lesion_percent > _SERIOUS_ABOVE_PERCENT:
        return SERIOUS
    return GENERAL if lesion_percent else HEALTHY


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
