"""Boxes on their way into a label file."""

import os
from pathlib import Path
from typing import NamedTuple

from croplens.imagery.image import Image


class Box(NamedTuple):
    label: str
    xmin: float
    ymin: float
    xmax: float
    ymax: float
    score: float


class Boxed(NamedTuple):
    image: Image
    boxes: list[Box]

    def seen_from(self, folder: Path) -> str:
        """The image's path as a label file in that folder gives it."""
        path = Path(self.image.name).absolute()
        try:
            return Path(os.path.relpath(path, folder)).as_posix()
        except ValueError:  # on another drive
            return path.as_posix()
