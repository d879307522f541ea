"""Pixels that are already in memory."""

from collections.abc import Sequence

import numpy as np

from croplens.core.errors import ImageError, InMemoryError
from croplens.imagery.depth import to_8_bit, white_level
from croplens.imagery.place import Place
from croplens.imagery.raster import check_bands
from croplens.imagery.source import Shot, Window


def as_rgb(array: np.ndarray, bands: Sequence[int] | None) -> np.ndarray:
    """Grey, RGB or RGBA values with the bands last as 8-bit RGB, black where transparent."""
    values = np.ma.filled(np.atleast_3d(array), 0)
    shaped = array.ndim in (2, 3) and array.size and (bands or values.shape[2] in (1, 3, 4))
    if not shaped or array.dtype.kind not in "uif":
        raise ImageError(
            "expected numbers shaped height × width, or height × width × 3 or 4, "
            f"not {array.dtype} shaped {array.shape}"
        )
    if bands:
        values = values[..., np.subtract(check_bands(bands, values.shape[2]), 1)]
    elif values.shape[2] == 4:
        values = np.where(values[..., 3:] == 0, 0, values[..., :3])
    if values.dtype != np.uint8:
        step = max(1, min(values.shape[:2]) // 256)
        values = to_8_bit(values, white_level(values[::step, ::step].reshape(-1, values.shape[2])))
    return values.repeat(3, axis=2) if values.shape[2] == 1 else np.ascontiguousarray(values)


class ArraySource:
    place: Place | None = None
    shot: Shot | None = None
    block = (1, 1)

    def __init__(self, array: np.ndarray, bands: Sequence[int] | None) -> None:
        self._rgb = as_rgb(array, bands)
        self.height, self.width = self._rgb.shape[:2]

    @property
    def fingerprint(self) -> object:
        raise InMemoryError

    def overview_for(self, reduction: int) -> int:
        return 1

    def decode(self, window: Window, overview: int) -> np.ndarray:
        return self._rgb[window.slices()]
