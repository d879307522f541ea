"""Running a job over many thermal inputs."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import numpy as np

from croplens.core.errors import ImageError
from croplens.core.files import files_under
from croplens.core.running import spread
from croplens.imagery.batch import Failure, Prepared
from croplens.imagery.inputs import Inputs, Item, list_inputs
from croplens.imagery.thermal import Thermal, grid, open_thermal
from croplens.imagery.thermal.radiometry import Conditions


def list_thermal(inputs: Inputs, but: Collection[Path] = ()) -> dict[str, Item]:
    """Like `list_inputs`, with the grids of temperatures in folders, less some of their files."""
    given = [inputs] if isinstance(inputs, str | os.PathLike | np.ndarray) else list(inputs)
    folders = [
        Path(item) for item in given if not isinstance(item, np.ndarray) and Path(item).is_dir()
    ]
    tables = {folder: files_under(folder, [".csv"]) for folder in folders}
    grids = {folder: list(filter(grid.looks_like, paths)) for folder, paths in tables.items()}
    items = list_inputs([*given, *(path for paths in grids.values() for path in paths)])
    left_out = {path.resolve() for path in (*but, *filter(grids.get, grids))}
    return {
        name: item
        for name, item in items.items()
        if not isinstance(item.source, Path) or item.source.resolve() not in left_out
    }


def each_thermal(
    items: dict[str, Item], overrides: Conditions, work: Callable[[Thermal], Prepared]
) -> Iterator[tuple[Thermal, Prepared] | Failure]:
    """Each image with what `work` made of it, or why it could not be read."""

    def start(named: tuple[str, Item]) -> tuple[Thermal, Prepared] | Failure:
        """Unlike a photo, a frame is decoded when it is opened, so that is part of the work."""
        try:
            image = open_thermal(named[1].source, overrides, named[0])
            return image, work(image)
        except ImageError as error:
            return Failure.of(named[0], error)

    return spread(start, items.items(), len(items))
