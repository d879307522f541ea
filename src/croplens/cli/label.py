"""`croplens label`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

import croplens
from croplens.cli import options
from croplens.cli.show import run_job

_OUTPUT = (
    "Labels: .csv, .json (COCO), .xml (VOC), .txt (YOLO), .gpkg .geojson .shp, or a folder with "
    "--format. To look at: .png .jpg .html .xlsx .kml. May be repeated."
)


def label(
    inputs: options.Inputs,
    outputs: Annotated[
        list[str] | None, Option("-o", "--output", metavar="PATH", help=_OUTPUT)
    ] = None,
    examples: Annotated[
        list[Path] | None, Option(metavar="DATA", help="A few boxes; more like them are found.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="FILE", help="Propose with a detector, such as trees.")
    ] = None,
    format: Annotated[str | None, Option(metavar="voc|yolo|labelme|coco|csv")] = None,
    proposed: Annotated[
        list[Path] | None,
        Option(metavar="DATA", help="Earlier proposals: those that you deleted stay away."),
    ] = None,
    rounds: Annotated[int, Option(help="Rounds of matching; each learns from the last.")] = 3,
    threshold: Annotated[float | None, Option(help="The lowest score to keep.")] = None,
    images: options.Images = None,
    gsd: options.Gsd = None,
    bands: options.Bands = None,
    crs: options.Crs = None,
    as_json: options.Json = False,
) -> None:
    """Propose boxes to correct in a labelling tool, from a few examples or from a model."""
    from croplens.outputs.proposals import format_of, is_view

    views, files = options.parted(outputs, is_view)
    for path in files:
        format_of(Path(path), format)  # refuses a wrong name before any work
    job = partial(
        croplens.propose_labels, inputs, examples=examples or None, model=model,
        proposed=proposed or None, rounds=rounds, threshold=threshold, images=images, gsd=gsd,
        bands=bands, crs=crs,
    )  # fmt: skip
    sources: list[str | Path] = [*inputs, *(examples or [])]
    run_job(
        lambda progress: job(progress=progress), as_json, views, sources, own_files=files,
        format=format,
    )  # fmt: skip
