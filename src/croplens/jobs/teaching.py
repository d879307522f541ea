"""What the jobs share that are taught from examples."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from croplens.core.errors import OptionError
from croplens.core.files import files_under
from croplens.imagery.batch import Batch
from croplens.imagery.image import IMAGE_SUFFIXES, Image
from croplens.jobs.overlap import photos_overlap, rasters_overlap
from croplens.labels.dataset import SUFFIXES
from croplens.labels.splits import Data, paths_of
from croplens.outputs.findings import BOX

OVERLAPPING = (
    "Some of these images show the same ground, so there is no total: it would count that ground "
    "twice. Join them first, with `croplens stitch`, gdalbuildvrt or a photogrammetry tool such as "
    "OpenDroneMap."
)


def require_one(**sources: object) -> None:
    if sum(value is not None for value in sources.values()) != 1:
        *others, last = (f"--{name.replace('_', '-')}" for name in sources)
        raise OptionError(f"give exactly one of {', '.join(others)} and {last}")


def require_examples(examples: object, **options: object) -> None:
    """Refuse options for teaching where nothing is taught."""
    given = [name for name, value in options.items() if value is not None]
    if examples is None and given:
        raise OptionError(f"--{given[0].replace('_', '-')} applies only with --examples")


def files_of(batch: Batch) -> list[Path]:
    return [item.source for item in batch.items.values() if isinstance(item.source, Path)]


def where(image: Image, shapes: np.ndarray) -> dict[str, np.ndarray]:
    """The columns that place shapes: the box in pixels, and the middle on Earth."""
    lonlat = image.lonlat(shapely.get_coordinates(shapely.centroid(shapes)))
    boxes = shapely.bounds(shapes).reshape(-1, 4).round(1)
    return dict(zip((*BOX, "lon", "lat"), (*boxes.T, *lonlat.round(8).T), strict=True))


def share_ground(hulls: Sequence[tuple[Image, Any]]) -> bool:
    """Whether drone photos overlap, or these shapes in the pixels of rasters do."""
    shots = [i.shot for i, _ in hulls if i.shot and i.shot.footprint_m and not i.place]
    return photos_overlap(shots) or rasters_overlap(hulls)


def files_in(examples: Data) -> list[Path]:
    """Every file that may be read as an example, which no output may overwrite."""
    kinds = (*IMAGE_SUFFIXES, *SUFFIXES)
    return [f for p in paths_of(examples) for f in (files_under(p, kinds) if p.is_dir() else [p])]
