"""Photos: JPEG, PNG, HEIC and the like, which are decoded whole."""

import math
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pi_heif
from PIL import ExifTags, ImageOps
from PIL import Image as Pillow

from croplens.core.errors import ImageError
from croplens.core.files import stamp
from croplens.imagery import raster
from croplens.imagery.array import as_rgb
from croplens.imagery.place import Place
from croplens.imagery.source import Shot, Window

MAX_PIXELS = 400 * 10**6
_FORMATS = ["JPEG", "PNG", "HEIF", "WEBP", "BMP", "TIFF"]
_FULL_FRAME_DIAGONAL_MM = 43.27
_SENSOR_UNIT_MM = {2: 25.4, 3: 10.0, 4: 1.0}
_TILT_DEGREES, _STRAIGHT_DOWN_DEGREES = 15, 5
_WIDEST_SENSOR = 1.6
_limit_lock = threading.Lock()

pi_heif.register_heif_opener()


@contextmanager
def opened(path: Path) -> Iterator[Pillow.Image]:
    try:
        # Pillow's own limit is below what phones now take, and is a setting of the process.
        with _limit_lock:
            theirs, Pillow.MAX_IMAGE_PIXELS = Pillow.MAX_IMAGE_PIXELS, None
            try:
                photo = Pillow.open(path, formats=_FORMATS)
            finally:
                Pillow.MAX_IMAGE_PIXELS = theirs
        with photo:
            if photo.width * photo.height > MAX_PIXELS:
                raise ImageError(
                    f"claims {photo.width:,} × {photo.height:,} pixels; the limit for a photo is "
                    f"{MAX_PIXELS // 10**6} megapixels. Save a larger mosaic as a GeoTIFF"
                )
            yield photo
    except PermissionError as error:
        raise ImageError("no permission to read it") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise ImageError(f"damaged, cut short or not an image ({error})") from error


def _lonlat(exif: Pillow.Exif) -> tuple[float, float] | None:
    gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
    try:
        lon, lat = (
            sum(float(part) / 60**i for i, part in enumerate(gps[tag]))
            * (-1 if gps.get(tag - 1) in ("W", "S") else 1)
            for tag in (ExifTags.GPS.GPSLongitude, ExifTags.GPS.GPSLatitude)
        )
    except (KeyError, TypeError, ValueError):
        return None
    # Cameras without a fix write zeros.
    return (lon, lat) if abs(lon) <= 180 and abs(lat) <= 90 and (lon or lat) else None


def _view(photo: Pillow.Image, exif: Pillow.Exif) -> float | None:
    """The sensor's diagonal over the focal length."""
    tags, names = exif.get_ifd(ExifTags.IFD.Exif), ExifTags.Base
    with suppress(KeyError, TypeError, ValueError, ZeroDivisionError):
        # A wide photo is a strip of the sensor, and the equivalent is that of the whole sensor.
        wide = max(photo.size) / min(photo.size)
        strip = math.hypot(1, 1 / wide) / math.hypot(1, 3 / 4) if wide > _WIDEST_SENSOR else 1
        return strip * _FULL_FRAME_DIAGONAL_MM / int(tags[names.FocalLengthIn35mmFilm])
    with suppress(KeyError, TypeError, ValueError, ZeroDivisionError):
        unit_mm = _SENSOR_UNIT_MM[tags.get(names.FocalPlaneResolutionUnit, 2)]
        # The size as it was taken: the photo may have been reduced since.
        size = tags.get(names.ExifImageWidth), tags.get(names.ExifImageHeight)
        pixels = math.hypot(*(size if all(size) else photo.size))
        view = pixels * unit_mm / float(tags[names.FocalPlaneXResolution])
        view /= float(tags[names.FocalLength])
        return view if view > 0 else None
    return None


def _noted(photo: Pillow.Image, name: bytes) -> float | None:
    """A number that a drone wrote into the XMP."""
    found = re.search(name + rb'(?:="|>)([+-]?\d+\.?\d*)', photo.info.get("xmp") or b"")
    return float(found[1]) if found else None


def _shot(photo: Pillow.Image, exif: Pillow.Exif) -> Shot | None:
    lonlat, view = _lonlat(exif), _view(photo, exif)
    if lonlat is None and view is None and ExifTags.Base.Make not in exif:
        return None
    height_m, pitch = _noted(photo, b"RelativeAltitude"), _noted(photo, b"GimbalPitchDegree")
    footprint_m = height_m * view if view and height_m and height_m > 0 else None
    heading = _noted(photo, b"GimbalYawDegree")
    if heading is None or pitch is None or abs(pitch + 90) > _STRAIGHT_DOWN_DEGREES:
        heading = None
    else:  # looking down, roll turns the photo as yaw does; some gimbals give half a turn of each
        heading += _noted(photo, b"GimbalRollDegree") or 0
    oblique = pitch is not None and abs(pitch + 90) > _TILT_DEGREES
    software = str(exif.get(ExifTags.Base.Software, "")).strip("\0 ")
    editor = software if re.search("[A-Za-z]{4}", software) else None  # cameras give a version
    return Shot(lonlat, footprint_m, view, oblique, heading, editor)


def _sidecar_place(path: Path) -> Place | None:
    """The place that a world file or an .aux.xml file gives a picture."""
    suffix = path.suffix.lower()
    endings = (suffix[:2] + suffix[-1:] + "w", suffix + "w", ".wld", path.suffix + ".aux.xml")
    if not any(path.with_suffix(case).exists() for e in endings for case in (e, e.upper())):
        return None
    with raster.opened(path) as dataset:
        return raster.read_place(dataset)


class PhotoSource:
    def __init__(self, path: Path, bands: Sequence[int] | None) -> None:
        self.path, self._bands, self.fingerprint = path, bands, (stamp(path), bands)
        with opened(path) as photo:
            # The base method reads the header alone; PNG's own would decode every pixel.
            exif = Pillow.Image.getexif(photo)
            orientation = exif.get(ExifTags.Base.Orientation)
            # Pillow gives a TIFF's size upright already.
            sideways = orientation in (5, 6, 7, 8) and photo.format != "TIFF"
            self.width, self.height = photo.size[::-1] if sideways else photo.size
            self.shot = _shot(photo, exif)
            self._is_jpeg = photo.format in ("JPEG", "MPO")
        self.turned = orientation in range(2, 9)
        if self.shot and (
            self.turned or self.height > self.width
        ):  # the gimbal's heading is that of the sensor's top
            self.shot = replace(self.shot, heading=None)
        self.block = (self.width, self.height)
        self.place = None if self.turned else _sidecar_place(path)

    def overview_for(self, reduction: int) -> int:
        """JPEG can be decoded at a half, a quarter or an eighth."""
        return min(reduction, 8) if self._is_jpeg and min(self.block) >= 8 else 1

    def decode(self, window: Window, overview: int) -> np.ndarray:
        """The window is always the whole photo, which is its only block."""
        with opened(self.path) as photo:
            if overview > 1:
                photo.draft(None, (photo.width // overview, photo.height // overview))
            if self.turned:
                ImageOps.exif_transpose(photo, in_place=True)
            if not photo.mode.startswith(("I", "F")):
                mode = "RGBA" if photo.has_transparency_data else "RGB"
                photo = photo if photo.mode == mode else photo.convert(mode)
            return as_rgb(np.asarray(photo), self._bands)
