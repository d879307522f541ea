"""Drawing verdicts on thermal images."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import ImageColor

from croplens.imagery.thermal import Thermal
from croplens.imagery.thermal.canopy import find_canopy
from croplens.outputs.drawing import backdrop, colours, outlined
from croplens.outputs.findings import boxes_of
from croplens.outputs.rows import Rows

_LEAST_PX = 900


def frame(image: Thermal, class_index: int, side_px: int) -> np.ndarray:
    """The frame with its canopy outlined in the colour of its class."""
    rgb, canopy = backdrop(image, min(side_px, 640), least_px=400)[0], find_canopy(image)
    return outlined(rgb, canopy.mask * np.uint8(class_index + 1)) if canopy else rgb


def trees(rows: Rows, classes: Sequence[str], image: Thermal, side_px: int) -> np.ndarray:
    """The mosaic with each crown tinted, so that a missed strip shows from afar."""
    rgb, factors = backdrop(image, side_px, _LEAST_PX)
    tinted, palette = rgb.copy(), colours(classes)
    for batch in rows.of(image):
        boxes = (boxes_of(batch) * np.tile(factors, 2)).tolist()
        for (left, top, right, bottom), label in zip(
            boxes, batch["label"].to_pylist(), strict=True
        ):
            oval = ((left + right) / 2, (top + bottom) / 2), (right - left, bottom - top), 0
            cv2.ellipse(tinted, oval, ImageColor.getrgb(palette[label]), -1, cv2.LINE_AA)
    return cv2.addWeighted(rgb, 0.45, tinted, 0.55, 0)
