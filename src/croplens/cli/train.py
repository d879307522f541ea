"""`croplens train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import croplens
from croplens.cli import options
from croplens.cli.console import progress_bar, warn
from croplens.cli.show import print_figures, print_json


def train(
    task: Annotated[str, Argument(metavar="TASK", help="classify, detect or segment")],
    data: options.Data,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="A .onnx file.")],
    recipe: Annotated[
        str | None,
        Option(metavar="NAME", help="classify: frozen or fine-tune; segment: mask or heads."),
    ] = None,
    minutes: options.Minutes = None,
    steps: options.Steps = None,
    start: Annotated[
        str | None,
        Option(
            "--from",
            metavar="MODEL",
            help="A model to go on from, 'imagenet', a folder of backbone weights, or 'scratch'.",
        ),
    ] = None,
    val: Annotated[
        Path | None, Option(metavar="DATA", help="Validate on this, not on a held-out part.")
    ] = None,
    seed: int = 0,
    images: options.Images = None,
    gsd: options.Gsd = None,
    bands: options.Bands = None,
    as_json: options.Json = False,
) -> None:
    """Train a model on your own labels. If it is interrupted, the same command resumes it."""
    with progress_bar() as progress:
        card = croplens.train(
            task, data, output, recipe=recipe, minutes=minutes, steps=steps, start=start, val=val,
            seed=seed, images=images, gsd=gsd, bands=bands, progress=progress,
        ).card  # fmt: skip
    warn(f"Wrote {output}")
    scores = {**card.validation, "threshold": card.threshold}
    if as_json:
        print_json({"model": str(output), **scores})
    else:
        print("On the validation data:\n")
        by_label = scores.pop("classes", {})
        print_figures(scores, by_label)
    if card.validation.get("unreadable"):
        raise Exit(1)
