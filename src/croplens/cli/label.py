"""`croplens label`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import croplens
from croplens.cli import options
from croplens.cli.console import warn
from croplens.cli.show import run_job
from croplens.core.progress import Progress

_OUTPUT = (
    "Labels: .csv, .json (COCO), .xml (VOC), .txt (YOLO), .gpkg .geojson .shp, or a folder with "
    "--format. To look at: .png .jpg .html .xlsx .kml. May be repeated."
)


def label(
    inputs: options.Inputs,
    outputs: Annotated[
        list[Path] | None, Option("-o", "--output", metavar="PATH", help=_OUTPUT)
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
    from croplens.outputs.proposals import VIEWS, format_of

    views = [path for path in outputs or [] if path.suffix.lower() in VIEWS]
    labels = {path: format_of(path, format) for path in outputs or [] if path not in views}

    def job(progress: Progress) -> "croplens.Result":
        made = croplens.propose_labels(
            inputs, examples=examples or None, model=model, proposed=proposed or None,
            rounds=rounds, threshold=threshold, images=images, gsd=gsd, bands=bands, crs=crs,
            progress=progress,
        )  # fmt: skip
        for path, kind in labels.items():
            made.save(path, kind)
            warn(f"Wrote {path}")
        return made

    run_job(job, as_json, views, [*inputs, *(examples or [])])
