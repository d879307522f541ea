"""Other framings of a whole photo, and other colours for what is outlined in one."""

import cv2
import numpy as np

from croplens.imagery.image import resize
from croplens.labels.truth import UNLABELLED
from croplens.training.augment import vary

_YELLOWED_SHARE = 0.15  # of crops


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


def yellowed(rgb: np.ndarray, indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Now and then, with the objects turned yellow in patches or all over.

    Without this, a network that was taught on fresh heads leaves out the very parts to be graded.
    """
    if rng.random() > _YELLOWED_SHARE:
        return rgb
    field = rng.standard_normal((int(rng.integers(4, 32)),) * 2, np.float32)
    field = cv2.resize(field, indices.shape[::-1], interpolation=cv2.INTER_CUBIC)
    chosen = (field > rng.uniform(-2, 1)) & (indices > 0) & (indices != UNLABELLED)
    yellow = np.array([rng.uniform(0.95, 1.2), 1, rng.uniform(0.2, 0.6)]) * rng.uniform(1, 1.5)
    painted = cv2.transform(rgb, np.outer(yellow, np.full(3, 1 / 3)))
    return cv2.copyTo(painted, chosen.view(np.uint8), rgb.copy())
