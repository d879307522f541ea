"""Worse copies of labelled images, for checking that a count's range holds."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from croplens.imagery.mask import valid_pixels
from croplens.labels.example import Example


class Copy(NamedTuple):
    name: str
    rgb: np.ndarray
    gsd_cm: float | None


def copies(example: Example) -> Iterator[Copy]:
    """The image as it is, blurred, darkened, shrunk and enlarged. Nodata stays nodata."""
    image = example.image
    rgb, gsd = image.read(image.extent(1)), image.gsd_cm
    valid = valid_pixels(rgb)[..., None]
    yield Copy("as it is", rgb, gsd)
    yield Copy("blurred", np.where(valid, cv2.GaussianBlur(rgb, (0, 0), 1.5), rgb), gsd)
    yield Copy("darkened", np.where(valid, rgb // 2 + 2, rgb), gsd)
    for name, factor, how in (("shrunk", 0.6, cv2.INTER_AREA), ("enlarged", 1.7, cv2.INTER_LINEAR)):
        resized = cv2.resize(rgb, None, fx=factor, fy=factor, interpolation=how)
        yield Copy(name, resized, gsd and gsd / factor)
