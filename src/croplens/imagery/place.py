"""Where an image lies on the ground."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from affine import Affine
from pyproj import CRS, Geod, Transformer
from pyproj.exceptions import ProjError

WGS84 = "EPSG:4326"


def apply(transform: Affine, points: np.ndarray) -> np.ndarray:
    """Transform points whose last axis holds x and y."""
    a, b, c, d, e, f = transform[:6]
    x, y = points[..., 0], points[..., 1]
    return np.stack([a * x + b * y + c, d * x + e * y + f], axis=-1)


def opencv_matrix(transform: Affine) -> np.ndarray:
    """OpenCV puts whole coordinates at pixel centres; we put them at corners."""
    shifted = Affine.translation(-0.5, -0.5) @ transform @ Affine.translation(0.5, 0.5)
    return np.reshape(shifted[:6], (2, 3))


def project(transformer: Transformer, points: np.ndarray, direction: str = "FORWARD") -> np.ndarray:
    x, y = points[..., 0], points[..., 1]
    return np.stack(transformer.transform(x, y, direction=direction), axis=-1)


@dataclass(frozen=True)
class Place:
    """The georeference of an image. A bare world file has a transform but no CRS."""

    transform: Affine
    crs: CRS | None

    @cached_property
    def _to_wgs84(self) -> Transformer | None:
        if self.crs is None:
            return None
        try:
            return Transformer.from_crs(self.crs, WGS84, always_xy=True)
        except ProjError:  # a local grid
            return None

    @property
    def on_earth(self) -> bool:
        """Whether longitude and latitude can be known."""
        return self._to_wgs84 is not None

    def to_map(self, pixels: np.ndarray) -> np.ndarray:
        return apply(self.transform, pixels)

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        return apply(~self.transform, points)

    def to_lonlat(self, pixels: np.ndarray) -> np.ndarray:
        """WGS 84 degrees, or NaN where they cannot be known."""
        if self._to_wgs84 is None:
            return np.full(pixels.shape, np.nan)
        return project(self._to_wgs84, self.to_map(pixels))

    def from_lonlat(self, lonlat: np.ndarray) -> np.ndarray:
        assert self._to_wgs84 is not None
        return self.to_pixels(project(self._to_wgs84, lonlat, "INVERSE"))

    def pixel_size_m(self, x: float, y: float) -> tuple[float, float] | None:
        """True ground width and height of the pixel at x, y, whatever the map's units."""
        if self.crs is None:
            return None
        corners = np.array([[x, y], [x + 1, y], [x, y + 1]])
        if self.on_earth:
            origin, *ends = self.to_lonlat(corners)
            across, down = (Geod(ellps="WGS84").inv(*origin, *end)[2] for end in ends)
        else:
            origin, *ends = self.to_map(corners) * self.crs.axis_info[0].unit_conversion_factor
            across, down = (math.dist(origin, end) for end in ends)
        return (across, down) if across > 0 and down > 0 else None
