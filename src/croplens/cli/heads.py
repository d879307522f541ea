"""`croplens heads` and `croplens stitch`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import croplens
from croplens.cli import options
from croplens.cli.show import run_job
from croplens.core.errors import OptionError


def heads(
    inputs: options.Inputs,
    outputs: options.MapOutputs = None,
    examples: Annotated[
        list[Path] | None, Option(metavar="DATA", help="Outlined heads to learn from.")
    ] = None,
    model: options.Taught = None,
    masks_from: Annotated[
        Path | None, Option(metavar="FOLDER", help="The heads' own masks or outlines; no model.")
    ] = None,
    gsd: options.Gsd = None,
    camera_height: Annotated[
        float | None, Option(metavar="M", help="Metres above the heads; with EXIF, gives a scale.")
    ] = None,
    size: Annotated[
        str | None, Option(metavar="CM-CM", help="The diameters to harvest, such as 10-14.")
    ] = None,
    harvest: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Like -o, with only the heads to harvest. Needs --size."),
    ] = None,
    trade_bounds: Annotated[
        str, Option(metavar="A,B,C,D", help="The most yellow, in %, for trade grades 1 to 4.")
    ] = "1,5,10,50",
    search: Annotated[
        str, Option(metavar="NAME", help="How to find Otsu's threshold: otsu (exact) or swarm.")
    ] = "otsu",
    masks: options.Masks = None,
    save_model: options.SaveModel = None,
    minutes: options.Minutes = None,
    steps: options.Steps = None,
    seed: int = 0,
    images: options.Images = None,
    bands: options.Bands = None,
    crs: options.Crs = None,
    cluster: options.Cluster = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Measure broccoli heads, grade their freshness, and list those to harvest."""
    if harvest and not size:
        raise OptionError("--harvest needs a range of diameters; give --size")
    job = partial(
        croplens.measure_heads, inputs, examples=examples or None, model=model,
        masks_from=masks_from, gsd=gsd, camera_height=camera_height, size=size,
        trade_bounds=trade_bounds, search=search, masks=masks, save_model=save_model,
        minutes=minutes, steps=steps, seed=seed, images=images, bands=bands, crs=crs,
        cluster=cluster, device=device,
    )  # fmt: skip
    lists = [(path, lambda result: result.harvest()) for path in harvest or []]
    sources: list[str | Path] = [*inputs, *(examples or [])]
    run_job(lambda report: job(progress=report), as_json, outputs, sources, True, "map", lists)


def stitch(
    photos: Annotated[
        list[Path], Argument(metavar="PHOTO...", help="Overlapping photos, or a folder of them.")
    ],
    outputs: Annotated[
        list[str] | None,
        Option("-o", "--output", metavar="FILE", help="Write .png .jpg or .tif; .csv for offsets."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Join overlapping photos of flat ground into one picture."""
    job = partial(croplens.stitch, photos)
    run_job(lambda progress: job(progress=progress), as_json, outputs, photos, False, "joined")
