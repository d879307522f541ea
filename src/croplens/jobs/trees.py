"""Counting and placing trees."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from croplens.core import boxes as geometry
from croplens.core.detections import Detections
from croplens.core.errors import ImageError, OptionError
from croplens.core.files import PathLike
from croplens.core.progress import Progress, silent
from croplens.imagery.batch import Batch, Failure
from croplens.imagery.image import MAX_ENLARGEMENT, Image, Overrides
from croplens.imagery.inputs import Inputs
from croplens.jobs.count_range import CLOSE_CALL
from croplens.jobs.lesson import STEPS as LESSON_STEPS
from croplens.jobs.lesson import take_lesson
from croplens.jobs.overlap import photos_overlap, rasters_overlap
from croplens.jobs.tally import Tally, totals
from croplens.jobs.teaching import files_in, files_of, require_examples
from croplens.labels.splits import Data
from croplens.models.detector import scan
from croplens.models.model import Model, load_model
from croplens.models.trust import choose_approach
from croplens.outputs.drawing import with_boxes
from croplens.outputs.findings import BOX, Findings, Picture
from croplens.outputs.result import Result
from croplens.outputs.rows import Rows
from croplens.training.budget import Budget

_AHEAD = 2  # each image that waits holds its decoded pixels
_COLUMNS = {
    "label": pa.string(),
    **dict.fromkeys(("score", *BOX, "lon", "lat", "crown_diameter_m"), pa.float64()),
}
_MOST_NAMED = 3
_LESSON = (
    "The trees are hard to tell apart, or unlike those that the model knows, and the count may be "
    "off by a fifth or more. For a one-minute lesson, mark every tree in a patch or two, about 30 "
    "in all, as points or boxes, and give that file to `croplens trees --examples`."
)
_MORE_MARKS = (
    "Even after the lesson, it may be off by a fifth or more. Look at the overlay, and mark "
    "another patch where it is wrong."
)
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
    lonlat = image.lonlat(geometry.centres(found.boxes))
    diameter_m = (geometry.extents(found.boxes) * (image.pixel_m or np.nan)).mean(axis=1)
    return {
        "label": pa.array(classes).take(found.classes),
        "score": found.scores.round(3),
        **dict(zip(BOX, found.boxes.round(1).T, strict=True)),
        **dict(zip(("lon", "lat"), lonlat.round(8).T, strict=True)),
        "crown_diameter_m": diameter_m.round(2),
    }


def _why_no_total(tallies: Sequence[Tally]) -> list[str]:
    shots = [t.image.shot for t in tallies if t.image.shot and not t.image.place]
    outlines = [(tally.image, tally.outline) for tally in tallies]
    return [_RAW_PHOTOS] * photos_overlap(shots) + [_SHARED_GROUND] * rasters_overlap(outlines)


def _doubts(tallies: Sequence[Tally], taught: bool) -> list[str]:
    lost = [tally for tally in tallies if not tally.range.reliable]
    if not lost:
        return []
    named = ", ".join(tally.image.name for tally in lost[:_MOST_NAMED])
    more = f" and {len(lost) - _MOST_NAMED} more" * (len(lost) > _MOST_NAMED)
    return [f"Do not rely on the count of {named}{more}. {_MORE_MARKS if taught else _LESSON}"]


def _findings(
    model: Model, rows: Rows, tallies: list[Tally], failures: list[Failure], taught: bool
) -> Findings:
    no_total = _why_no_total(tallies)
    counts = sum((tally.counts for tally in tallies), Counter[int]())
    diameters = rows.column("crown_diameter_m").drop_null().to_numpy()
    headlines = {
        name: None if no_total and name != "reliable" else value
        for name, value in totals(tallies).items()
    }
    headlines["median_crown_diameter_m"] = (
        round(float(np.median(diameters)), 2) if len(diameters) else None
    )
    validation = model.card.validation if taught else {}
    if taught:
        headlines |= {"held_out_f1": validation["f1"], "held_out_trees": validation["labelled"]}
    by_image = [
        {
            "image": tally.image.name,
            **totals([tally]),
            "gsd_cm": tally.image.gsd_cm and round(tally.image.gsd_cm, 2),
            "scale": round(tally.approach.scale, 3),
            "slow_model": tally.approach.model is not model,
        }
        for tally in tallies
    ]
    by_label = {
        name: {"count": None if no_total else counts[index]}
        for index, name in enumerate(model.card.classes)
    }
    draw = partial(with_boxes, rows, model.card.classes)
    pictures = [Picture(tally.image.name, partial(draw, tally.image)) for tally in tallies]
    return Findings(
        "Tree count", rows, headlines, by_image, model.card, by_label, failures,
        _doubts(tallies, taught) + no_total, histogram="crown_diameter_m", pictures=pictures,
        validation=validation,
    )  # fmt: skip


def _count(
    detector: Model, batch: Batch, scale: float | None, progress: Progress
) -> tuple[Rows, list[Tally]]:
    rows, tallies = Rows(_COLUMNS), []
    for image, approach in batch.images(partial(choose_approach, detector, scale=scale), _AHEAD):
        tally, card = Tally(image, approach, bool(detector.checker)), approach.model.card
        doing = "Counting" if approach.model is detector else "Counting, with the slow model,"
        lowest = max(card.threshold - CLOSE_CALL, card.threshold / 2)
        try:
            for strip in scan(approach.model, image, approach.scale, lowest):
                rows.add(image, _columns(image, tally.add(strip), card.classes))
                progress(f"{doing} {image.name}", batch.share(strip.share_done))
        except ImageError as error:
            rows.drop(image)
            batch.failures.append(Failure(image.name, error.cause))
        else:
            tallies.append(tally)
    return rows, tallies


def count_trees(
    inputs: Inputs,
    *,
    model: PathLike | Model = "trees",
    examples: Data | None = None,
    save_model: PathLike | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    images: PathLike | None = None,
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

    With `examples`, the model first learns the trees marked there, for `minutes` or `steps` if
    given, and is kept as `save_model`. The marks lie on the inputs, or else on `images`.
    """
    if scale is not None and not 0 < scale <= MAX_ENLARGEMENT:
        raise OptionError(f"scale must be above 0 and at most {MAX_ENLARGEMENT}, not {scale}")
    require_examples(examples, save_model=save_model, minutes=minutes, steps=steps, images=images)
    detector = load_model(model, "detect").with_threshold(threshold)
    overrides = Overrides.parse(bands, gsd, crs)
    batch = Batch(inputs, overrides)
    if examples is not None:
        budget = Budget(minutes, LESSON_STEPS if minutes is None and steps is None else steps)
        detector = take_lesson(
            detector, examples, files_of(batch), images, overrides, budget, seed, save_model,
            progress,
        )  # fmt: skip
    rows, tallies = _count(detector, batch, scale, progress)
    findings = _findings(detector, rows, tallies, batch.failures, taught=examples is not None)
    return Result(findings if examples is None else replace(findings, also_read=files_in(examples)))
