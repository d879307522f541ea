"""`croplens demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import croplens
from croplens.cli import options
from croplens.cli.console import warn
from croplens.cli.show import run_job


def demo(
    folder: Annotated[Path, Argument(help="Where to put the files.")] = Path("croplens-demo"),
    as_json: options.Json = False,
) -> None:
    """Make a synthetic orchard, count it, and write a map and a report."""
    run_job(lambda progress: croplens.demo(folder, progress), as_json)
    warn(f"Open {folder / 'report.html'} in a browser.")
