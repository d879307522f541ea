"""Measuring a head that was drawn by hand, as the job measures those that it finds."""

from typing import Any

import shapely
from affine import Affine
from rasterio.features import rasterize

from croplens.core.errors import CropLensError
from croplens.imagery.image import Image
from croplens.imagery.source import Window
from croplens.imagery.thresholds import SEARCHES
from croplens.jobs.heads import freshness
from croplens.jobs.heads.measures import HARVEST, HEAD, Rules, measure, parse_size
from croplens.models.instances import Instance

_LARGEST_MASK_PX = 900
_GRADED = ("roundness", "yellow_percent", "grade", "trade_grade", "saleable", "harvest", "flags")


def graded(size: str | None, image: Image, shape: shapely.Geometry) -> dict[str, Any]:
    """Its label and freshness, for the range of diameters `size`. Empty if the image is gone."""
    size_cm = parse_size(size) if size else None
    rules = Rules(size_cm, freshness.parse_bounds(freshness.TRADE_BOUNDS), SEARCHES["otsu"])
    corners = shapely.get_coordinates(shape)
    zoom = min(1, _LARGEST_MASK_PX / max(Window.around(corners)[2:]))
    window, scaling = Window.around(corners * zoom), Affine.scale(zoom)
    grid = ~scaling @ Affine.translation(window.x, window.y)
    mask = rasterize([shape], window[:1:-1], transform=grid, dtype="uint8")
    row = {"label": HEAD, **dict.fromkeys(_GRADED)}
    try:
        if mask.any():
            row, _ = measure(image, scaling, Instance.cut_out(mask, window.x, window.y), rules)
            row["harvest"] = row["label"] == HARVEST if size_cm and row["diameter_cm"] else None
            row["flags"] = "; ".join(row["flags"]) or None
    except CropLensError:
        pass  # the outline itself must still be shown
    return {name: row[name] for name in ("label", *_GRADED)}
