"""`croplens spray` and `croplens thermal`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import croplens
from croplens.cli import options
from croplens.cli.cards import CardSize, Deposit, Dpi, Rate, Spread
from croplens.cli.console import warn
from croplens.cli.show import print_figures, print_json, run_job

Emissivity = Annotated[float | None, Option(help="In place of a FLIR file's; leaves have 0.98.")]
Distance = Annotated[float | None, Option(metavar="M", help="From the camera to the canopy.")]
Air = Annotated[float | None, Option(metavar="C", help="The air's temperature.")]
Humidity = Annotated[float | None, Option(metavar="PERCENT", help="The air's relative humidity.")]
Reflected = Annotated[
    float | None, Option(metavar="C", help="The apparent temperature of the sky or surroundings.")
]


def thermal(
    image: Annotated[Path, Argument(metavar="INPUT", help="A radiometric JPEG, TIFF or CSV.")],
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE.tif", help="Write float32 °C.")
    ] = None,
    emissivity: Emissivity = None,
    distance: Distance = None,
    air: Air = None,
    humidity: Humidity = None,
    reflected: Reflected = None,
    as_json: options.Json = False,
) -> None:
    """Read the temperatures in a thermal image."""
    found = croplens.read_thermal(
        image, emissivity=emissivity, distance=distance, air=air, humidity=humidity,
        reflected=reflected,
    )  # fmt: skip
    summary = found.summary
    if output:
        found.save(output)
        warn(f"Wrote {output}")
    if as_json:
        print_json(summary)
    else:
        print_figures(summary, {})


def spray(
    inputs: options.Inputs,
    outputs: options.MapOutputs = None,
    cards: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table that pairs images or places with cards or deposits."),
    ] = None,
    model: options.Taught = None,
    rate: Rate = None,
    threshold: Deposit = None,
    trees: Annotated[
        Path | None, Option(metavar="RESULT", help="From `croplens trees`, for a thermal mosaic.")
    ] = None,
    save_model: options.SaveModel = None,
    validate_by: Annotated[
        str | None,
        Option(metavar="tree|date", help="What to hold out; dates if there are several."),
    ] = None,
    dpi: Dpi = None,
    card_size: CardSize = None,
    spread: Spread = "accupatt",
    emissivity: Emissivity = None,
    distance: Distance = None,
    air: Air = None,
    humidity: Humidity = None,
    reflected: Reflected = None,
    cluster: options.Cluster = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Find the canopies that a spray missed, in thermal images."""
    job = partial(
        croplens.check_spray, inputs, cards=cards, model=model, rate=rate, threshold=threshold,
        trees=trees, save_model=save_model, validate_by=validate_by, dpi=dpi, card_size=card_size,
        spread=spread, emissivity=emissivity, distance=distance, air=air, humidity=humidity,
        reflected=reflected, cluster=cluster, device=device,
    )  # fmt: skip
    sources = [*inputs, *filter(None, [cards, model, trees])]
    run_job(lambda report: job(progress=report), as_json, outputs, sources, True, "map")
