"""`croplens leaves`."""

from functools import partial
from typing import Annotated

from typer import Option

import croplens
from croplens.cli import options
from croplens.cli.show import run_job


def leaves(
    inputs: options.Inputs,
    outputs: options.Outputs = None,
    crop: Annotated[
        str | None, Option(metavar="NAME", help="Name only this crop's diseases, and pests.")
    ] = None,
    masks: options.Masks = None,
    model: Annotated[str, Option(metavar="FILE", help="A classifier of your own.")] = "leaves",
    segmenter: Annotated[str, Option(metavar="FILE", help="A segmenter of your own.")] = "lesions",
    cluster: options.Cluster = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Name the disease or pest in leaf photos, and grade it."""
    job = partial(
        croplens.diagnose_leaves, model=model, segmenter=segmenter, crop=crop, masks=masks,
        cluster=cluster, device=device,
    )  # fmt: skip
    run_job(lambda progress: job(inputs, progress=progress), as_json, outputs, inputs)
