"""What a centre-point network gives, and the boxes in it.

For each cell of `STRIDE` pixels it gives the logit that an object is centred there, the logarithms
of the distances to that object's left, top, right and bottom in units of `REACH_PX`, and a logit
for each class.
"""

import math

import cv2
import numpy as np

from croplens.core.detections import Detections
from croplens.core.errors import ModelError
from croplens.models.model import Model

STRIDE = 4
REACH_PX = 12.0
BOX_CHANNELS = slice(1, 5)
CLASS_CHANNELS = slice(5, None)


def detect(model: Model, rgb: np.ndarray, threshold: float) -> Detections:
    """The objects in one picture whose sides are multiples of `tiles.ALIGN`."""
    maps = model.engine.run(rgb)
    cells = (rgb.shape[0] // STRIDE, rgb.shape[1] // STRIDE)
    if maps.shape != (CLASS_CHANNELS.start + len(model.card.classes), *cells):
        raise ModelError("the model's network does not fit its card")
    heat = maps[0]
    peaks = (heat >= math.log(threshold / (1 - threshold))) & (heat == cv2.dilate(heat, None))
    rows, columns = np.divmod(np.flatnonzero(peaks), heat.shape[1])
    values = maps[:, rows, columns].T.astype(float)
    middle = (np.column_stack([columns, rows, columns, rows]) + 0.5) * STRIDE
    reach = np.exp(values[:, BOX_CHANNELS].clip(max=4)) * REACH_PX
    scores = 1 / (1 + np.exp(-values[:, 0]))
    classes = values[:, CLASS_CHANNELS].argmax(axis=1)
    return Detections(middle + reach * [-1, -1, 1, 1], scores, classes).without_duplicates()
