"""Other framings of a whole photo."""

import cv2
import numpy as np

from croplens.imagery.image import resize
from croplens.training.augment import vary


def random_view(
    rgb: np.ndarray, side: int, rng: np.random.Generator, strength: float
) -> np.ndarray:
    """Cropped, mirrored, perhaps turned on its side, and in other light."""
    size = np.array(rgb.shape[:2])
    kept = np.maximum(size * rng.uniform(0.75, 1, 2), 1).astype(int)
    top, left = rng.integers(size - kept + 1)
    view = resize(rgb[top : top + kept[0], left : left + kept[1]], side, side)
    if rng.random() < 0.5:
        view = cv2.flip(view, 1)
    if rng.random() < 0.4:
        view = cv2.rotate(view, int(rng.integers(3)))
    return vary(view, rng, strength, keep_colour=True)
