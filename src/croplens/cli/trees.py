"""`croplens trees` and `croplens predict`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

import croplens
from croplens.cli import options
from croplens.cli.show import run_job


def trees(
    inputs: options.Inputs,
    outputs: options.Outputs = None,
    model: Annotated[str, Option(metavar="FILE", help="A model of your own.")] = "trees",
    examples: Annotated[
        list[Path] | None,
        Option(metavar="DATA", help="First learn from some 30 trees marked in a patch or two."),
    ] = None,
    save_model: options.SaveModel = None,
    minutes: Annotated[float | None, Option(help="Give the lesson this long.")] = None,
    steps: options.Steps = None,
    seed: int = 0,
    images: options.Images = None,
    gsd: options.Gsd = None,
    bands: options.Bands = None,
    crs: options.Crs = None,
    threshold: options.Threshold = None,
    scale: options.Scale = None,
    as_json: options.Json = False,
) -> None:
    """Count and place the trees in orthomosaics or photos."""
    job = partial(
        croplens.count_trees, inputs, model=model, examples=examples or None, save_model=save_model,
        minutes=minutes, steps=steps, seed=seed, images=images, gsd=gsd, bands=bands, crs=crs,
        threshold=threshold, scale=scale,
    )  # fmt: skip
    run_job(lambda progress: job(progress=progress), as_json, outputs, [*inputs, *(examples or [])])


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
