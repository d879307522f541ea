"""`croplens eval`."""

from functools import partial
from typing import Annotated

from typer import Option

import croplens
from croplens.cli import options
from croplens.cli.show import run_job


def evaluate(
    model: options.Model,
    data: options.Data,
    outputs: Annotated[
        list[str] | None,
        Option(
            "-o",
            "--output",
            metavar="FILE",
            help="Write .csv .xlsx or .html; .png or .jpg for the worst mistakes.",
        ),
    ] = None,
    iou: Annotated[float, Option(help="The overlap at which a box counts as found.")] = 0.4,
    threshold: options.Threshold = None,
    images: options.Images = None,
    gsd: options.Gsd = None,
    bands: options.Bands = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on labelled data."""
    job = partial(
        croplens.evaluate, iou=iou, threshold=threshold, images=images, gsd=gsd, bands=bands
    )
    run_job(lambda progress: job(model, data, progress=progress), as_json, outputs, data, False)
