"""The command line: parse, call the public API, show the result."""

from typing import Annotated

import typer

import croplens
from croplens.cli import (
    cards,
    compare,
    console,
    crops,
    demo,
    evaluate,
    heads,
    info,
    label,
    leaves,
    prescribe,
    serve,
    spray,
    train,
    trees,
)
from croplens.core.errors import CropLensError

app = typer.Typer(
    help="Count trees, diagnose leaves, map crops, measure heads and check sprays, offline.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(trees.trees)
app.command()(serve.serve)
app.command()(leaves.leaves)
app.command()(cards.cards)
app.command()(spray.spray)
app.command()(spray.thermal)
app.command()(crops.crops)
app.command()(heads.heads)
app.command()(heads.stitch)
app.command()(prescribe.prescribe)
app.command()(demo.demo)
app.command()(label.label)
app.command()(train.train)
app.command()(trees.predict)
app.command("eval")(evaluate.evaluate)
app.command()(compare.compare)
app.command()(info.info)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"croplens {croplens.__version__}")
        raise typer.Exit


@app.callback()
def _before(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    console.prepare()


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 if all was done, 1 if part of it was, and 2 if nothing could be."""
    try:
        app(arguments, prog_name="croplens")
    except CropLensError as error:
        console.warn(f"Error: {error}")
        raise SystemExit(2) from None
