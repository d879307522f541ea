"""Photos: JPEG, PNG, HEIC and the like, which are decoded whole."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pi_heif
from PIL import Image as Pillow

from croplens.core.errors import ImageError
from croplens.core.files import stamp
from croplens.imagery import exif, raster
from croplens.imagery.array import as_rgb
from croplens.imagery.place import Place
from croplens.imagery.source import Window

MAX_PIXELS = 400 * 10**6
_FORMATS = ["JPEG", "PNG", "HEIF", "WEBP", "BMP", "TIFF"]
_limit_lock = threading.Lock()

pi_heif.register_heif_opener()


@contextmanager
def opened(path: Path | BinaryIO) -> Iterator[Pillow.Image]:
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
    except MemoryError:  # Pillow sets aside whatever length a PNG claims for a chunk
        raise ImageError("damaged, or too large for the memory that is free") from None
    except exif.DAMAGE as error:
        raise ImageError(f"damaged, cut short or not an image ({error})") from error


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
            tags = exif.Tags.of(photo)
            # Pillow turns a TIFF itself.
            self._orientation = 1 if photo.format == "TIFF" else tags.orientation
            self.width, self.height = photo.size[::-1] if self._orientation > 4 else photo.size
            self.shot, self.date = exif.shot_of(photo, tags), tags.date
            self._is_jpeg = photo.format in ("JPEG", "MPO")
        self.turned = tags.orientation != 1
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
            photo = exif.upright(photo, self._orientation)
            if not photo.mode.startswith(("I", "F")):
                mode = "RGBA" if photo.has_transparency_data else "RGB"
                photo = photo if photo.mode == mode else photo.convert(mode)
            return as_rgb(np.asarray(photo), self._bands)
