"""Counting and placing trees."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from croplens.core import boxes as geometry
from croplens.core.detections import Detections
from croplens.core.errors import ImageError, OptionError
from croplens.core.files import PathLike
from croplens.core.progress import Progress, silent
from croplens.imagery.batch import Batch, Failure
from croplens.imagery.image import MAX_ENLARGEMENT, Image, Overrides
from croplens.imagery.inputs import Inputs
from croplens.jobs.overlap import photos_overlap, plantings_overlap
from croplens.models.detector import Strip, scan
from croplens.models.model import Model, load_model
from croplens.models.scale import choose_scale
from croplens.outputs.drawing import with_boxes
from croplens.outputs.findings import BOX, Findings, Picture
from croplens.outputs.result import Result
from croplens.outputs.rows import Rows

_AHEAD = 2  # each image that waits holds its decoded pixels
_COLUMNS = {
    "label": pa.string(),
    **dict.fromkeys(("score", *BOX, "lon", "lat", "crown_diameter_m"), pa.float64()),
}
_RAW_PHOTOS = (
    "These look like overlapping flight photos, so there is no total: it would count trees several "
    "times. Join them into an orthomosaic with a photogrammetry tool such as OpenDroneMap, and "
    "count that."
)
_SHARED_GROUND = (
    "Some of these rasters show the same ground, so there is no total: it would count trees twice. "
    "Join them into one mosaic, for example with gdalbuildvrt, and count that."
)


def _columns(image: Image, found: Detections, classes: Sequence[str]) -> dict[str, Any]:
    middles = geometry.centres(found.boxes)
    lonlat = image.place.to_lonlat(middles) if image.place else np.full_like(middles, np.nan)
    diameter_m = (geometry.extents(found.boxes) * (image.pixel_m or np.nan)).mean(axis=1)
    return {
        "label": pa.array(classes).take(found.classes),
        "score": found.scores.round(3),
        **dict(zip(BOX, found.boxes.round(1).T, strict=True)),
        **dict(zip(("lon", "lat"), lonlat.round(8).T, strict=True)),
        "crown_diameter_m": diameter_m.round(2),
    }


@dataclass
class _Tally:
    """The running totals of one image."""

    image: Image
    scale: float
    counts: Counter[int] = field(default_factory=Counter)
    ground_px: float = 0.0
    outline: shapely.Geometry = field(default_factory=shapely.Polygon)
    """Around the trees, in pixels."""

    def add(self, strip: Strip) -> None:
        self.counts.update(strip.found.classes.tolist())
        self.ground_px += strip.ground_px
        points = np.vstack(
            [shapely.get_coordinates(self.outline), geometry.centres(strip.found.boxes)]
        )
        if len(points) > 1:
            self.outline = shapely.linestrings(points).convex_hull

    @property
    def area_ha(self) -> float | None:
        pixel_m = self.image.pixel_m
        return self.ground_px * math.prod(pixel_m) / 10_000 if pixel_m else None


def _totals(tallies: Sequence[_Tally]) -> dict[str, Any]:
    count = sum(tally.counts.total() for tally in tallies)
    areas = [tally.area_ha for tally in tallies if tally.area_ha is not None]
    area_ha = sum(areas) if len(areas) == len(tallies) else None
    return {
        "count": count,
        "area_ha": area_ha and round(area_ha, 4),
        "trees_per_ha": round(count / area_ha, 1) if area_ha else None,
    }


def _why_no_total(tallies: Sequence[_Tally]) -> list[str]:
    shots = [t.image.shot for t in tallies if t.image.shot and not t.image.place]
    outlines = [
        shapely.transform(tally.outline, place.to_lonlat)
        for tally in tallies
        if (place := tally.image.place) and place.on_earth
    ]
    return [_RAW_PHOTOS] * photos_overlap(shots) + [_SHARED_GROUND] * plantings_overlap(outlines)


def _findings(model: Model, rows: Rows, tallies: list[_Tally], failures: list[Failure]) -> Findings:
    notes = _why_no_total(tallies)
    counts = sum((tally.counts for tally in tallies), Counter[int]())
    diameters = rows.column("crown_diameter_m").drop_null().to_numpy()
    headlines = {name: None if notes else value for name, value in _totals(tallies).items()}
    headlines["median_crown_diameter_m"] = (
        round(float(np.median(diameters)), 2) if len(diameters) else None
    )
    by_image = [
        {
            "image": tally.image.name,
            **_totals([tally]),
            "gsd_cm": tally.image.gsd_cm and round(tally.image.gsd_cm, 2),
            "scale": round(tally.scale, 3),
        }
        for tally in tallies
    ]
    by_label = {
        name: {"count": None if notes else counts[index]}
        for index, name in enumerate(model.card.classes)
    }
    draw = partial(with_boxes, rows, model.card.classes)
    pictures = [Picture(tally.image.name, partial(draw, tally.image)) for tally in tallies]
    return Findings(
        "Tree count", rows, headlines, by_image, model.card, by_label, failures, notes,
        histogram="crown_diameter_m", pictures=pictures,
    )  # fmt: skip


def count_trees(
    inputs: Inputs,
    *,
    model: PathLike | Model = "trees",
    gsd: float | None = None,
    bands: str | Sequence[int] | None = None,
    crs: str | None = None,
    threshold: float | None = None,
    scale: float | None = None,
    progress: Progress = silent,
) -> Result:
    """Find every tree in images, folders of images or RGB arrays. One row is a tree.

    No option is needed. `gsd` (centimetres a pixel), `bands` and `crs` override what the files
    say; `threshold` overrides the model's; `scale` fixes the factor by which images are resized.
    Inputs that cannot be read are in the result's `failures`. If none can, this raises.
    """
    if scale is not None and not 0 < scale <= MAX_ENLARGEMENT:
        raise OptionError(f"scale must be above 0 and at most {MAX_ENLARGEMENT}, not {scale}")
    detector = load_model(model, "detect").with_threshold(threshold)
    batch = Batch(inputs, Overrides.parse(bands, gsd, crs))
    rows, tallies = Rows(_COLUMNS), []
    for image, chosen in batch.images(lambda image: scale or choose_scale(detector, image), _AHEAD):
        tally = _Tally(image, chosen)
        try:
            for strip in scan(detector, image, chosen, detector.card.threshold):
                rows.add(image, _columns(image, strip.found, detector.card.classes))
                tally.add(strip)
                progress(f"Counting {image.name}", batch.share(strip.share_done))
        except ImageError as error:
            rows.drop(image)
            batch.failures.append(Failure(image.name, error.cause))
        else:
            tallies.append(tally)
    return Result(_findings(detector, rows, tallies, batch.failures))
