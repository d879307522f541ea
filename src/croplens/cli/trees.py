"""`croplens trees` and `croplens predict`."""

from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Annotated

from typer import Option

import croplens
from croplens.cli import options
from croplens.cli.show import run_job
from croplens.core.errors import OptionError


def trees(
    inputs: options.Inputs,
    outputs: options.Outputs = None,
    model: Annotated[str, Option(metavar="FILE", help="A model of your own.")] = "trees",
    inventory: Annotated[
        bool,
        Option("--inventory", help="Add outlines, vigour, rows and gaps. The next eight imply it."),
    ] = False,
    blocks: Annotated[
        Path | None, Option(metavar="FILE", help="A GIS layer of blocks, to total each.")
    ] = None,
    gaps: Annotated[
        str | None, Option(metavar="FILE", help="Write the missing trees here.")
    ] = None,
    height: Annotated[
        Path | None, Option(metavar="FILE", help="A canopy height raster or a surface model.")
    ] = None,
    multispectral: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A mosaic with near-infrared, or one band. May be repeated."),
    ] = None,
    multispectral_bands: Annotated[
        str | None, Option(metavar="NAMES", help="Their order, such as green,red,rededge,nir.")
    ] = None,
    index: Annotated[str | None, Option(metavar="ndvi|ndre|grvi", help="For vigour.")] = None,
    since: Annotated[
        str | None, Option(metavar="RESULT", help="The trees of an earlier flight, to compare.")
    ] = None,
    lost: Annotated[str | None, Option(metavar="FILE", help="Write the trees lost since.")] = None,
    mosaic: Annotated[
        bool, Option("--mosaic", help="Count all rasters as one, whatever their grids.")
    ] = False,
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
    cluster: options.Cluster = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Count and place the trees in orthomosaics or photos, and take the orchard's inventory."""
    if lost and not since:
        raise OptionError("--lost applies only with --since")
    if model == "trees" and not device:
        from croplens.models.model import warm_up

        warm_up("trees", "trees-slow")
    job = partial(
        croplens.count_trees, inputs, model=model, examples=examples or None, save_model=save_model,
        minutes=minutes, steps=steps, seed=seed, images=images, gsd=gsd, bands=bands, crs=crs,
        threshold=threshold, scale=scale, inventory=inventory or bool(gaps), blocks=blocks,
        height=height, multispectral=multispectral or None, multispectral_bands=multispectral_bands,
        index=index, since=since, mosaic=mosaic, cluster=cluster, device=device,
    )  # fmt: skip
    layers = filter(None, (blocks, height, since, *(multispectral or []), *(examples or [])))
    lists = [(path, attrgetter(name)) for name, path in (("gaps", gaps), ("lost", lost)) if path]
    run_job(lambda report: job(progress=report), as_json, outputs, [*inputs, *layers], extras=lists)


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
    cluster: options.Cluster = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Run a model file on images."""
    job = partial(
        croplens.predict, model, masks=masks, gsd=gsd, bands=bands, crs=crs, threshold=threshold,
        cluster=cluster, device=device,
    )  # fmt: skip
    run_job(lambda progress: job(inputs, scale=scale, progress=progress), as_json, outputs, inputs)
