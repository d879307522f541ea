"""Thermal files as sources of values, and of a grey picture for overlays."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader
from rasterio.windows import Window as GdalWindow

from croplens.core.errors import ImageError, InMemoryError, OptionError
from croplens.imagery import exif, photo, raster
from croplens.imagery.place import Place
from croplens.imagery.source import Shot, Window
from croplens.imagery.thermal import dji, flir
from croplens.imagery.thermal.radiometry import ZERO_C, Conditions

_PICTURE = (
    "holds colours but no radiometric data, so it has no temperatures. Use the camera's own "
    "radiometric file: editors and messaging apps strip that data"
)
_HOTTEST_C = 5000  # beyond this, or below absolute zero, a value stands for nodata
_GLANCE_PX = 512


class ThermalSource:
    """Values are float32, and NaN where there is no data."""

    width: int
    height: int
    block: tuple[int, int]
    place: Place | None = None
    shot: Shot | None = None
    date: str | None = None
    is_celsius = True
    """If not, the values are counts: higher is warmer, by an unknown amount."""
    conditions: Conditions | None = None
    """Those that the temperatures were worked out for, if that was done here."""

    def values(self, window: Window, step: int = 1) -> np.ndarray:
        """Every `step`th value in a window that lies within the image."""
        raise NotImplementedError

    def kept_open(self) -> AbstractContextManager[None]:
        """For one thread that reads many small windows."""
        return nullcontext()

    def glance(self) -> np.ndarray:
        """A sample of the values that are not nodata."""
        step = math.ceil(max(self.width, self.height) / _GLANCE_PX)
        sample = self.values(Window(0, 0, self.width, self.height), step)
        return sample[~np.isnan(sample)]

    @cached_property
    def _greys(self) -> np.ndarray:
        sample = self.glance()
        return (
            np.percentile(sample, (0.5, 99.5)) + np.array([0, 1e-3]) if len(sample) else np.r_[0, 1]
        )

    @property
    def fingerprint(self) -> object:
        raise InMemoryError

    def overview_for(self, reduction: int) -> int:
        return 1

    def decode(self, window: Window, overview: int) -> np.ndarray:
        """Warmer is lighter, and nodata is black."""
        grey = np.interp(self.values(window), self._greys, (24, 235))
        return cv2.cvtColor(np.nan_to_num(grey).astype(np.uint8), cv2.COLOR_GRAY2RGB)

    def note_shot(self, path: Path) -> None:
        """Take the position and the date from the file's EXIF, if it has any."""
        with suppress(ImageError):
            picture = photo.PhotoSource(path, None)
            self.shot, self.date = picture.shot, picture.date


def _possible(celsius: np.ndarray) -> np.ndarray:
    return np.where((celsius > -ZERO_C) & (celsius < _HOTTEST_C), celsius, np.nan)


@lru_cache(maxsize=16)
def _loaded(load: Callable[[], np.ndarray]) -> np.ndarray:
    """A result refers to each of its frames, and a flight has more of them than memory holds."""
    return load().astype(np.float32)


class Frame(ThermalSource):
    """Values that are decoded whole, and again if they are needed much later."""

    def __init__(self, load: Callable[[], np.ndarray]) -> None:
        self._load = load
        self.height, self.width = _loaded(load).shape
        self.block = (self.width, self.height)

    def values(self, window: Window, step: int = 1) -> np.ndarray:
        values = _loaded(self._load)[window.slices()][::step, ::step]
        return _possible(values) if self.is_celsius else values


class RadiometricJpeg(Frame):
    def __init__(self, path: Path, overrides: Conditions) -> None:
        self._path, self._overrides = path, overrides
        super().__init__(self._upright)
        self.note_shot(path)

    def _upright(self) -> np.ndarray:
        with photo.opened(self._path) as picture:
            segments = getattr(picture, "applist", [])
            orientation = exif.Tags.of(picture).orientation
        return np.asarray(exif.upright(Pillow.fromarray(self._stored(segments)), orientation))

    def _stored(self, segments: list[tuple[str, bytes]]) -> np.ndarray:
        if exposure := flir.read(segments):
            self.conditions = exposure.conditions.under(self._overrides)
            try:
                return exposure.calibration.celsius(exposure.counts, self.conditions.checked())
            except OptionError as error:
                raise ImageError(f"its stored {error}; override it") from error
            except (ValueError, ArithmeticError) as error:
                raise ImageError(f"its settings give no temperatures ({error})") from error
        counts = dji.read(segments)
        if counts is None:
            raise ImageError(_PICTURE)
        self.is_celsius = False
        return counts.astype(np.float32)


def _linear_gain(xmp: str) -> float | None:
    """Kelvin a count, where a FLIR camera says that its counts are linear in temperature."""
    gain = re.search(r"TlinearGain(?:>|=[\"'])\s*(\d*\.?\d+)", xmp)
    raw = re.search(r"IsNormalized(?:>|=[\"'])\s*(0|false)", xmp, re.IGNORECASE)
    return float(gain[1]) if gain and not raw else None


class ThermalRaster(ThermalSource):
    """A TIFF or a mosaic of any size, read by window."""

    def __init__(self, path: Path) -> None:
        self._path, checked = path, raster.RasterSource(path, [1])
        self.width, self.height, self.block = checked.width, checked.height, checked.block
        self.place = checked.place
        self._open: DatasetReader | None = None
        with raster.opened(path) as dataset:
            bands = [tag for tag in dataset.colorinterp if tag != ColorInterp.alpha]
            if len(bands) > 2 or dataset.dtypes[0] in ("uint8", "int8"):
                raise ImageError(_PICTURE)
            self._has_alpha = dataset.count == 2
            self._gain, self._offset = dataset.scales[0], dataset.offsets[0]
            if (dataset.units[0] or "").lower() in ("k", "kelvin"):
                self._offset -= ZERO_C
            if "int" in dataset.dtypes[0] and (self._gain, self._offset) == (1, 0):
                gain = _linear_gain("".join(dataset.tags(ns="xml:XMP").values()))
                self.is_celsius = bool(gain)
                self._gain, self._offset = (gain, -ZERO_C) if gain else (1, 0)
        if self.place and self.place.on_earth:
            lon, lat = self.place.to_lonlat(np.array([self.width, self.height]) / 2).tolist()
            self.shot = Shot((lon, lat), None)
        else:
            self.note_shot(path)

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        with raster.opened(self._path) as self._open:
            try:
                yield
            finally:
                self._open = None

    def values(self, window: Window, step: int = 1) -> np.ndarray:
        shape = (math.ceil(window.height / step), math.ceil(window.width / step))
        with nullcontext(self._open) if self._open else raster.opened(self._path) as dataset:
            stored = dataset.read(1, window=GdalWindow(*window), out_shape=shape, masked=True)
            blank = np.ma.getmaskarray(stored)
            if self._has_alpha:  # GDAL heeds alpha only beside whole numbers
                blank |= dataset.read(2, window=GdalWindow(*window), out_shape=shape) == 0
        if self.place:  # mosaics have borders of zeros that nobody flagged
            zeros = (stored.data == 0).view(np.uint8)
            blank |= cv2.morphologyEx(zeros, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)).view(bool)
        values = np.where(blank, np.nan, stored.data * np.float64(self._gain) + self._offset)
        return (_possible(values) if self.is_celsius else values).astype(np.float32)
