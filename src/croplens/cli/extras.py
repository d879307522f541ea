"""Running a job that can write one more file than its table."""

from collections.abc import Callable, Sequence
from pathlib import Path

import typer

import croplens
from croplens.cli.console import warn
from croplens.cli.show import run_job
from croplens.core.errors import CropLensError, OutputError
from croplens.core.files import check_writable
from croplens.core.progress import Progress


def run_with_extra(
    job: Callable[..., "croplens.Result"],
    as_json: bool,
    outputs: Sequence[Path] | None,
    sources: Sequence[Path],
    member: str,
    path: Path | None,
    suffixes: Sequence[str],
) -> None:
    """Like `run_job`, and save that member of the result to `path`, if one is given."""
    if path:
        if path.suffix.lower() not in suffixes:
            raise OutputError(f"cannot write {path}: its name must end in {' or '.join(suffixes)}")
        if path.resolve() in {other.resolve() for other in (*sources, *(outputs or []))}:
            raise OutputError(f"cannot write {path}: it is one of the inputs or another output")
        check_writable(path)
    failed = []

    def run(progress: Progress) -> "croplens.Result":
        result = job(progress=progress)
        if path:
            try:
                getattr(result, member).save(path)
                warn(f"Wrote {path}")
            except CropLensError as error:
                warn(f"Error: {error}")
                failed.append(path)
        return result

    run_job(run, as_json, outputs, sources)
    if failed:
        raise typer.Exit(1)
