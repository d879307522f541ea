"""Whether a picture is out of focus or shaken."""

import cv2
import numpy as np

from croplens.imagery.image import Image
from croplens.imagery.mask import valid_pixels
from croplens.imagery.source import Window

_BLURRED_BELOW = 0.225
"""A Gaussian blur of one pixel leaves about 0.24, and one of two pixels about 0.20."""
_SIDE_PX, _ACROSS = 192, 3
_PHOTO_PX = 1500  # a photo is judged at about this size: few lenses are sharp to the last pixel
_LONGEST_PHOTO_PX = 20_000
_STEPS = ((1, 0), (0, 1), (1, 1), (1, -1))
_FAR = 6


def _change(grey: np.ndarray, x: int, y: int) -> float:
    """The mean squared difference between pixels that lie x and y apart."""
    inner = Window(0, 0, *grey.shape[::-1]).grown(-_FAR)
    moved = inner._replace(x=inner.x + x, y=inner.y + y)
    return cv2.norm(grey[inner.slices()], grey[moved.slices()], cv2.NORM_L2SQR)


def sharpness(image: Image) -> float | None:
    """How much of the change over six pixels comes within one, in the worst direction.

    That does not depend on contrast or exposure. None if there is too little to judge by.
    """
    longest, scale = max(image.width, image.height), 1.0
    while not image.place and longest < _LONGEST_PHOTO_PX and longest * scale > 1.5 * _PHOTO_PX:
        scale /= 2
    extent, changes = image.extent(scale), np.zeros((len(_STEPS), 2))
    for row, column in np.ndindex(_ACROSS, _ACROSS):
        x, y = extent.width * (column + 0.5) / _ACROSS, extent.height * (row + 0.5) / _ACROSS
        window = Window(int(x), int(y), 0, 0).grown(_SIDE_PX // 2).meeting(extent)
        rgb = image.read(window, scale)
        if min(window[2:]) > 4 * _FAR and valid_pixels(rgb).all():
            # A little smoothing keeps grain from passing for detail.
            grey = cv2.GaussianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype("f4"), (3, 3), 0.6)
            changes += [[_change(grey, n * x, n * y) for n in (1, _FAR)] for x, y in _STEPS]
    near, far = changes.T
    return float(np.sqrt(near / far).min()) if far.min() > 0 else None


def is_blurred(image: Image) -> bool:
    return (sharpness(image) or 1) < _BLURRED_BELOW
