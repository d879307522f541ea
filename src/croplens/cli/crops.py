"""`croplens crops`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

import croplens
from croplens.cli import options
from croplens.cli.show import run_job


def crops(
    inputs: options.Inputs,
    outputs: options.MapOutputs = None,
    examples: Annotated[
        list[Path] | None,
        Option(
            metavar="DATA", help="Labelled polygons or points, a label raster or class folders."
        ),
    ] = None,
    model: options.Taught = None,
    fields: Annotated[
        Path | None, Option(metavar="FILE", help="Field boundaries: give each field one label.")
    ] = None,
    save_model: options.SaveModel = None,
    label_column: Annotated[
        str | None, Option(metavar="NAME", help="The examples' attribute that names the crop.")
    ] = None,
    tile: Annotated[
        int | None,
        Option(metavar="PX", help="The side of a tile, in place of the one that is found."),
    ] = None,
    seed: int = 0,
    images: options.Images = None,
    gsd: options.Gsd = None,
    bands: options.Bands = None,
    crs: options.Crs = None,
    cluster: options.Cluster = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Map crop types in orthomosaics or photos, from a few example fields."""
    job = partial(
        croplens.map_crops, inputs, examples=examples or None, model=model, fields=fields,
        save_model=save_model, label_column=label_column, tile=tile, seed=seed, images=images,
        gsd=gsd, bands=bands, crs=crs, cluster=cluster, device=device,
    )  # fmt: skip
    sources: list[str | Path] = [*inputs, *(examples or []), *filter(None, [fields])]
    run_job(lambda progress: job(progress=progress), as_json, outputs, sources, pixels="map")
