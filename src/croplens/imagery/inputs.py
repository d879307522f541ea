"""From what a user names to the images in it."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from croplens.core.errors import ImageError
from croplens.core.files import PathLike, files_under
from croplens.imagery import raster
from croplens.imagery.image import IMAGE_SUFFIXES, RASTER_SUFFIXES
from croplens.imagery.map_tiles import finest_level
from croplens.imagery.references import parts_of
from croplens.imagery.remote import Url

Inputs = PathLike | np.ndarray | Iterable[PathLike | np.ndarray]

OVERLAY_MARK = "Drawn by CropLens"
"""A comment in the header of the pictures that we write, so that they are not counted in turn."""


class Item(NamedTuple):
    source: Path | Url | np.ndarray
    within: Path
    """Its path below the folder that was given, or its bare name."""

    @property
    def is_raster(self) -> bool:
        return self.within.suffix.lower() in RASTER_SUFFIXES


def _is_overlay(path: Path) -> bool:
    if path.suffix.lower() in (".tif", ".tiff"):
        with suppress(ImageError), raster.opened(path) as dataset:
            return dataset.tags().get("TIFFTAG_IMAGEDESCRIPTION") == OVERLAY_MARK
    with suppress(OSError), path.open("rb") as file:
        return OVERLAY_MARK.encode() in file.read(128)
    return False


def _tiles_as_one(folder: Path, paths: list[Path]) -> list[Path]:
    """With each folder of map tiles in the place of all the zoom levels in it."""
    if folder.name.isdecimal() and finest_level(folder):
        return [folder]
    tiles = [path for path in paths if (path.stem + path.parent.name).isdecimal()]
    roots = {path.parents[2] for path in tiles if len(path.relative_to(folder).parts) > 2}
    roots = set(filter(finest_level, roots))
    taken = {path for path in tiles if path.parent.parent.parent in roots}
    return sorted(set(paths) - taken | roots)


def images_in(folder: Path) -> list[Path]:
    """Every image at any depth, but not the parts of a VRT, which shows them already."""
    paths = _tiles_as_one(folder, files_under(folder, IMAGE_SUFFIXES))
    paths = [path for path in paths if not _is_overlay(path)]
    parts: set[Path] = set()
    for mosaic in (path for path in paths if path.suffix.lower() == ".vrt"):
        with suppress(ImageError, OSError):  # named as a failure when the job opens it
            parts.update({part.resolve() for part in parts_of(mosaic)} - {mosaic.resolve()})
    return [path for path in paths if path.resolve() not in parts]


def list_inputs(inputs: Inputs) -> dict[str, Item]:
    """Files, the images in folders, and arrays, each once, under the name that tables give it.

    A path that does not exist is kept, and so is a folder without images: each fails when it is
    opened, and is reported then.
    """
    items = [inputs] if isinstance(inputs, str | os.PathLike | np.ndarray) else list(inputs)
    found: dict[str, Item] = {}
    seen = set()
    for number, item in enumerate(items):
        if isinstance(item, np.ndarray):
            found[f"array {number}"] = Item(item, Path(f"array {number}"))
            continue
        if url := Url.of(item):
            taken = url.shown in found and found[url.shown].source != url
            found[url.shown + f" ({number + 1})" * taken] = Item(url, Path(url.file_name))
            continue
        given = Path(item)
        for path in (given.is_dir() and images_in(given)) or [given]:
            if path.resolve() not in seen:
                seen.add(path.resolve())
                found[str(path)] = Item(
                    path,
                    path.relative_to(given)
                    if path != given
                    else Path(path.resolve().name or "root"),
                )
    if not found:
        raise ImageError("no images were given")
    return found
