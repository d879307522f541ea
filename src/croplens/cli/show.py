"""Running a job and showing its result."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import typer

import croplens
from croplens.cli.console import progress_bar, warn
from croplens.core.errors import CropLensError
from croplens.core.progress import Progress
from croplens.outputs.wording import figure, heading

_MAX_ROWS = 20


def print_table(rows: Sequence[dict[str, Any]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    first, *others = map(heading, rows[0])
    columns = [Column(first, overflow="fold"), *(Column(name, justify="right") for name in others)]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows[:_MAX_ROWS]:
        table.add_row(*map(figure, row.values()))
    Console(markup=False, highlight=False, emoji=False).print(table)
    if len(rows) > _MAX_ROWS:
        print(f"and {len(rows) - _MAX_ROWS} more")
    print()


def print_figures(figures: dict[str, Any], by_label: dict[str, dict[str, Any]]) -> None:
    if len(by_label) > 1:
        print_table([{"label": name, **scores} for name, scores in by_label.items()])
    for name, value in figures.items():
        if value is not None:
            print(f"{heading(name)}: {figure(value)}")


def print_json(summary: dict[str, Any]) -> None:
    print(json.dumps(summary, indent=2))


def _save(result: "croplens.Result", path: Path) -> bool:
    try:
        result.save(path)
    except CropLensError as error:
        warn(f"Error: {error}")
        return False
    warn(f"Wrote {path}")
    return True


def run_job(
    job: Callable[[Progress], "croplens.Result"],
    as_json: bool,
    outputs: Sequence[Path] | None = None,
    sources: Iterable[Path] = (),
    has_boxes: bool = True,
) -> None:
    """Check the outputs, run, save and show. An output that fails does not stop the others."""
    from croplens.outputs.result import check_output

    outputs, sources = outputs or [], list(sources)
    for path in outputs:
        check_output(path, sources, has_boxes)
    with progress_bar() as progress:
        result = job(progress)
    findings = result.findings
    for message in (*findings.notes, *(f"Failed: {failure}" for failure in result.failures)):
        warn(message)
    saved = [_save(result, path) for path in outputs]
    if as_json:
        print_json(result.summary)
    else:
        print_table(findings.by_image)
        print_figures(findings.headlines, findings.by_label)
    if saved and not any(saved):
        raise typer.Exit(2)
    if result.failures or not all(saved):
        raise typer.Exit(1)
