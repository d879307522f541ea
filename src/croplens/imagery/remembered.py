"""An image that is known by its size and place, and opened only if its pixels are needed."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property
from typing import Any

from affine import Affine
from pyproj import CRS

from croplens.core.errors import ImageError
from croplens.imagery.image import Image
from croplens.imagery.place import Place
from croplens.imagery.pyramid import Pyramid
from croplens.imagery.source import Shot


def facts_of(image: Image) -> dict[str, Any]:
    """Plain values that `json.dumps` takes."""
    place = image.place
    return {
        "name": image.name,
        "size": [image.width, image.height],
        "pixel_m": image.pixel_m,
        "shot": image.shot and asdict(image.shot),
        "transform": place and place.transform[:6],
        "crs": place and place.crs and place.crs.to_wkt(),
    }


class Remembered(Image):
    def __init__(self, facts: dict[str, Any], reopen: Callable[[str], Image]) -> None:
        self.name, self._reopen = facts["name"], reopen
        self.width, self.height = facts["size"]
        self.pixel_m = facts["pixel_m"] and tuple(facts["pixel_m"])
        self.shot = facts["shot"] and Shot(**facts["shot"])
        crs = facts["crs"] and CRS(facts["crs"])
        self.place = facts["transform"] and Place(Affine(*facts["transform"]), crs)

    @cached_property
    def pyramid(self) -> Pyramid:  # type: ignore[override]
        image = self._reopen(self.name)
        if (image.width, image.height) != (self.width, self.height):
            raise ImageError("has been replaced by an image of another size", self.name)
        return image.pyramid
