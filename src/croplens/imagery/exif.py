"""What a camera wrote beside a photo's pixels. Damaged tags cost only themselves."""

import math
import re
import struct
from contextlib import suppress
from typing import Any, NamedTuple

from PIL import ExifTags
from PIL import Image as Pillow

from croplens.imagery.source import Shot

DAMAGE = (
    OSError, ValueError, TypeError, LookupError, ArithmeticError, SyntaxError, EOFError,
    RuntimeError, struct.error,
)  # fmt: skip
"""What Pillow raises for a malformed file."""

_FULL_FRAME_DIAGONAL_MM = 43.27
_SENSOR_UNIT_MM = {2: 25.4, 3: 10.0, 4: 1.0}
_TILT_DEGREES, _STRAIGHT_DOWN_DEGREES = 15, 5
_WIDEST_SENSOR = 1.6
_TAG, _TURN = ExifTags.Base, Pillow.Transpose
_TURNS = {
    2: _TURN.FLIP_LEFT_RIGHT,
    3: _TURN.ROTATE_180,
    4: _TURN.FLIP_TOP_BOTTOM,
    5: _TURN.TRANSPOSE,
    6: _TURN.ROTATE_270,
    7: _TURN.TRANSVERSE,
    8: _TURN.ROTATE_90,
}
_MAIN_TAGS = (_TAG.Orientation, _TAG.Make, _TAG.Model, _TAG.Software)


class Tags(NamedTuple):
    main: dict[int, Any]
    camera: dict[int, Any]
    gps: dict[int, Any]

    @staticmethod
    def of(photo: Pillow.Image) -> "Tags":
        tags = Tags({}, {}, {})
        with suppress(*DAMAGE):
            # The base method reads the header alone; PNG's own would decode every pixel.
            exif = Pillow.Image.getexif(photo)
            for tag in filter(exif.__contains__, _MAIN_TAGS):
                with suppress(*DAMAGE):
                    tags.main[tag] = exif[tag]
            for own, group in ((tags.camera, ExifTags.IFD.Exif), (tags.gps, ExifTags.IFD.GPSInfo)):
                with suppress(*DAMAGE):
                    own.update(exif.get_ifd(group))
        return tags

    @property
    def orientation(self) -> int:
        """1 is upright, and 5 to 8 lie on their side."""
        return next((n for n in _TURNS if n == self.main.get(_TAG.Orientation)), 1)

    @property
    def date(self) -> str | None:
        day = re.match(r"(\d{4})\D(\d\d)\D(\d\d)", str(self.camera.get(_TAG.DateTimeOriginal)))
        return "-".join(day.groups()) if day else None


def upright(photo: Pillow.Image, orientation: int) -> Pillow.Image:
    """Pillow's own function also writes the tags anew, and fails on any that is damaged."""
    return photo.transpose(_TURNS[orientation]) if orientation in _TURNS else photo


def _lonlat(gps: dict[int, Any]) -> tuple[float, float] | None:
    try:
        lon, lat = (
            sum(float(part) / 60**i for i, part in enumerate(gps[tag]))
            * (-1 if gps.get(tag - 1) in ("W", "S") else 1)
            for tag in (ExifTags.GPS.GPSLongitude, ExifTags.GPS.GPSLatitude)
        )
    except DAMAGE:
        return None
    # Cameras without a fix write zeros.
    return (lon, lat) if abs(lon) <= 180 and abs(lat) <= 90 and (lon or lat) else None


def _view(photo: Pillow.Image, tags: dict[int, Any]) -> float | None:
    """The sensor's diagonal over the focal length."""
    with suppress(*DAMAGE):
        # A wide photo is a strip of the sensor, and the equivalent is that of the whole sensor.
        wide = max(photo.size) / min(photo.size)
        strip = math.hypot(1, 1 / wide) / math.hypot(1, 3 / 4) if wide > _WIDEST_SENSOR else 1
        return strip * _FULL_FRAME_DIAGONAL_MM / max(int(tags[_TAG.FocalLengthIn35mmFilm]), 0)
    with suppress(*DAMAGE):
        unit_mm = _SENSOR_UNIT_MM[tags.get(_TAG.FocalPlaneResolutionUnit, 2)]
        # The size as it was taken: the photo may have been reduced since.
        size = tags.get(_TAG.ExifImageWidth, 0), tags.get(_TAG.ExifImageHeight, 0)
        pixels = math.hypot(*(size if all(size) else photo.size))
        view = pixels * unit_mm / float(tags[_TAG.FocalPlaneXResolution])
        view /= float(tags[_TAG.FocalLength])
        return view if 1e-3 < view < 100 else None
    return None


def _noted(photo: Pillow.Image, name: bytes) -> float | None:
    """A number that a drone wrote into the XMP."""
    xmp, pattern = photo.info.get("xmp"), name + rb'(?:="|>)([+-]?\d{1,5}(?!\d)\.?\d*)'
    found = re.search(pattern, xmp) if isinstance(xmp, bytes) else None
    return float(found[1]) if found else None


def shot_of(photo: Pillow.Image, tags: Tags) -> Shot | None:
    lonlat, view = _lonlat(tags.gps), _view(photo, tags.camera)
    if lonlat is None and view is None and _TAG.Make not in tags.main:
        return None
    height_m, pitch = _noted(photo, b"RelativeAltitude"), _noted(photo, b"GimbalPitchDegree")
    footprint_m = height_m * view if view and height_m and height_m > 0 else None
    heading = _noted(photo, b"GimbalYawDegree")
    # The gimbal's heading is that of the sensor's top.
    turned = tags.orientation != 1 or photo.height > photo.width
    if heading is None or pitch is None or turned or abs(pitch + 90) > _STRAIGHT_DOWN_DEGREES:
        heading = None
    else:  # looking down, roll turns the photo as yaw does; some gimbals give half a turn of each
        heading += _noted(photo, b"GimbalRollDegree") or 0
    oblique = pitch is not None and abs(pitch + 90) > _TILT_DEGREES
    software = str(tags.main.get(_TAG.Software, "")).strip("\0 ")
    editor = software if re.search("[A-Za-z]{4}", software) else None  # cameras give a version
    return Shot(lonlat, footprint_m, view, oblique, heading, editor)
