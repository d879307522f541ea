"""Segmenting with a network that names the middle of a small patch.

Its input is `AT_ONCE` patches, one above the other, and its output a row of logits for each.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from croplens.core.errors import ModelError
from croplens.models.model import Model

PATCH_PX = 18
AT_ONCE = 128
PREPROCESSING = "patches-every-"
"""Followed by the stride, from 1 to `PATCH_PX`."""


def halved(picture: np.ndarray) -> np.ndarray:
    """Segmenters answer at half the picture's size, so that is where the patches are cut."""
    return cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def patches(rgb: np.ndarray) -> np.ndarray:
    """A view by row and column. Each pixel lies just above and left of its patch's middle."""
    reach = (PATCH_PX // 2 - 1, PATCH_PX // 2)
    padded = np.pad(rgb, (reach, reach, (0, 0)))
    return sliding_window_view(padded, (PATCH_PX, PATCH_PX, 3))[:, :, 0]


def patch_logits(model: Model, rgb: np.ndarray) -> np.ndarray:
    """Those of every few pixels, and interpolated between them."""
    word, half = model.card.preprocessing.removeprefix(PREPROCESSING), halved(rgb)
    if not (word.isdecimal() and 1 <= (stride := int(word)) <= PATCH_PX):
        raise ModelError("the model's network does not fit its card")
    first = (stride - 1) // 2
    grid = patches(half)[first::stride, first::stride]
    logits = np.zeros((*grid.shape[:2], len(model.card.classes)), np.float32)
    logits[..., 0] = 1
    # Tiles run on into black, which is background anyway.
    lit = cv2.dilate(half.max(axis=2), None, iterations=stride)[first::stride, first::stride]
    places = np.argwhere(lit)
    for start in range(0, len(places), AT_ONCE):
        rows, columns = np.resize(places[start : start + AT_ONCE], (AT_ONCE, 2)).T
        answers = model.engine.run(grid[rows, columns].reshape(-1, PATCH_PX, 3))[0]
        if answers.shape != (AT_ONCE, logits.shape[2]):
            raise ModelError("the model's network does not fit its card")
        logits[rows, columns] = answers
    onto = np.array([[stride, 0, first], [0, stride, first]], float)
    return np.array(
        [
            cv2.warpAffine(layer, onto, half.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
            for layer in logits.transpose(2, 0, 1)
        ]
    )
