"""The resolution that a scanner wrote into its file."""

import math
import re
from pathlib import Path

from PIL import ExifTags

from croplens.core.errors import ImageError
from croplens.imagery import photo
from croplens.imagery.exif import Tags

_LEAST_DPI = 100
_SCREEN_DPI = (120, 144, 192)  # 72 and 96, as dense screens scale them
_ABOVE_CAMERAS_DPI = 500
_TAG = ExifTags.Base
_EXPOSURE = (_TAG.FocalLength, _TAG.FNumber, _TAG.ExposureTime, _TAG.ISOSpeedRatings)
_SCANNER = re.compile(r"scan|epson|brother|fujitsu|ricoh im|xerox|kyocera|plustek|^hp\b", re.I)


def scan_dpi(path: Path) -> float | None:
    """None for a default value, and for a camera's, which says nothing of its subject's size."""
    try:
        with photo.opened(path) as picture:
            dpi = math.sqrt(math.prod(map(float, picture.info.get("dpi", (0,)))))
            tags = Tags.of(picture)
    except ImageError:
        return None
    exposed = any(tag in tags.camera for tag in _EXPOSURE)
    maker = " ".join(str(tags.main[tag]) for tag in (_TAG.Make, _TAG.Model) if tag in tags.main)
    doubtful = maker and not _SCANNER.search(maker) and dpi < _ABOVE_CAMERAS_DPI
    if exposed or doubtful or not _LEAST_DPI - 1 < dpi < math.inf or round(dpi) in _SCREEN_DPI:
        return None
    return round(dpi, 1)
