"""`croplens trees` and `croplens predict`."""

from functools import partial
from typing import Annotated

from typer import Option

import croplens
from croplens.cli import options
from croplens.cli.show import run_job


def trees(
    inputs: options.Inputs,
    outputs: options.Outputs = None,
    model: Annotated[str, Option(metavar="FILE", help="A model of your own.")] = "trees",
    gsd: options.Gsd = None,
    bands: options.Bands = None,
    crs: options.Crs = None,
    threshold: options.Threshold = None,
    scale: options.Scale = None,
    as_json: options.Json = False,
) -> None:
    """Count and place the trees in orthomosaics or photos."""
    job = partial(
        croplens.count_trees, model=model, gsd=gsd, bands=bands, crs=crs, threshold=threshold
    )
    run_job(lambda progress: job(inputs, scale=scale, progress=progress), as_json, outputs, inputs)


def predict(
    model: options.Model,
    inputs: options.Inputs,
    outputs: options.Outputs = None,
    masks: options.Masks = None,
    gsd: options.Gsd = None,
    bands: options.Bands = None,
    crs: options.Crs = None,
    threshold: options.Threshold = None,
    scale: options.Scale = None,
    as_json: options.Json = False,
) -> None:
    """Run a model file on images."""
    job = partial(
        croplens.predict, model, masks=masks, gsd=gsd, bands=bands, crs=crs, threshold=threshold
    )
    run_job(lambda progress: job(inputs, scale=scale, progress=progress), as_json, outputs, inputs)
