"""`croplens cards`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

import croplens
from croplens.cli import options
from croplens.cli.show import run_job
from croplens.core.errors import OptionError

Dpi = Annotated[float | None, Option(metavar="N", help="The scans' resolution.")]
CardSize = Annotated[
    str | None, Option(metavar="76x26", help="The cards' size in mm, as the scale of photos.")
]
Spread = Annotated[
    str, Option(metavar="NAME", help="From stain to droplet: accupatt, usda or depositscan.")
]
Rate = Annotated[
    float | None, Option(metavar="L_HA", help="The dose. Two thirds of it counts as sprayed.")
]
Deposit = Annotated[
    float | None, Option(metavar="UL_CM2", help="The deposit that counts as sprayed.")
]


def cards(
    inputs: options.Inputs,
    outputs: options.Outputs = None,
    dpi: Dpi = None,
    card_size: CardSize = None,
    spread: Spread = "accupatt",
    rate: Rate = None,
    threshold: Deposit = None,
    product: Annotated[
        str | None,
        Option(
            metavar="TYPE",
            help="Sets a stain target: insecticide, fungicide, pre-emergence or contact-herbicide.",
        ),
    ] = None,
    min_stains: Annotated[
        float | None, Option(metavar="PER_CM2", help="A stain target of your own.")
    ] = None,
    positions: Annotated[
        Path | None, Option(metavar="FILE", help="A table of image, card and position_m.")
    ] = None,
    stains: Annotated[
        Path | None, Option(metavar="FILE", help="Write every stain to a .csv or .xlsx file.")
    ] = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Measure water-sensitive cards in scans or photos."""
    if stains and stains.suffix.lower() not in (".csv", ".xlsx"):
        raise OptionError("--stains needs a .csv or .xlsx file")
    job = partial(
        croplens.measure_cards, inputs, dpi=dpi, card_size=card_size, spread=spread, rate=rate,
        threshold=threshold, product=product, min_stains=min_stains, positions=positions,
        cluster=cluster,
    )  # fmt: skip
    sources: list[str | Path] = [*inputs, *filter(None, [positions])]
    lists = [(stains, lambda result: result.stains)] if stains else []
    run_job(lambda report: job(progress=report), as_json, outputs, sources, extras=lists)
