"""Running a job and showing its result."""

import json
import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import typer

import croplens
from croplens.cli.console import progress_bar, warn
from croplens.core.errors import CropLensError
from croplens.core.files import PathLike
from croplens.core.progress import Progress
from croplens.outputs.wording import columns_in, figure, heading

_MAX_ROWS = 20
_MAX_ADVICE = 3
_MAX_NAMED = 4


def print_table(rows: Sequence[dict[str, Any]], most: int = _MAX_ROWS) -> None:
    from rich.console import Console
    from rich.table import Table

    if not rows:
        return
    table = Table(box=None, pad_edge=False)
    names = columns_in(rows[:most])
    for name in names:
        is_text = any(isinstance(row.get(name), str) for row in rows[:most])
        align: Literal["left", "right"] = "left" if is_text else "right"
        table.add_column(heading(name), justify=align, overflow="fold", no_wrap=name == "label")
    for row in rows[:most]:
        table.add_row(*(figure(row.get(name)) for name in names))
    width = None if sys.stdout.isatty() else 1000  # a file or a pipe has no edge to wrap at
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)
    if len(rows) > most:
        print(f"and {len(rows) - most} more")
    print()


def print_figures(figures: dict[str, Any], by_label: dict[str, dict[str, Any]]) -> None:
    if len(by_label) > 1:
        print_table([{"label": name, **scores} for name, scores in by_label.items()], len(by_label))
    for name, value in figures.items():
        if value is not None:
            print(f"{heading(name)}: {figure(value)}")


def _confusions(confusion: dict[str, dict[str, int]]) -> list[dict[str, Any]]:
    """The matrix's cells off the diagonal, the largest first: a terminal has no room for all."""
    cells = [
        {"truth": truth, "guess": said, "photos": count}
        for truth, counts in confusion.items()
        for said, count in counts.items()
        if count and said != truth
    ]
    return sorted(cells, key=lambda cell: cell["photos"], reverse=True)


def print_json(summary: dict[str, Any]) -> None:
    print(json.dumps(summary, indent=2))


def _save(result: "croplens.Result", path: PathLike) -> bool:
    try:
        written = result.save(path) or [path]
    except CropLensError as error:
        warn(f"Error: {error}")
        return False
    kind = "the PostGIS table " * str(path).startswith(("postgres://", "postgresql://"))
    more = f" and {len(written) - _MAX_NAMED} more" * (len(written) > _MAX_NAMED)
    warn(f"Wrote {kind}{', '.join(map(str, written[:_MAX_NAMED]))}{more}")
    return True


def run_job(
    job: Callable[[Progress], "croplens.Result"],
    as_json: bool,
    outputs: Sequence[PathLike] | None = None,
    sources: Iterable[PathLike] = (),
    has_places: bool = True,
    pixels: Literal["map", "joined"] | None = None,
    extras: Sequence[tuple[PathLike, Callable[[Any], "croplens.Result"]]] = (),
) -> None:
    """Check the outputs, run, save and show. An output that fails does not stop the others.

    `pixels` says what the job can write as a raster. `extras` are files for parts of the result.
    """
    from croplens.core.running import resumable
    from croplens.outputs.result import FOR_JOINED, FOR_MAPS, check_output

    outputs, sources = outputs or [], list(sources)
    for path in (*outputs, *(path for path, _ in extras)):
        check_output(
            path, sources, has_places, {"map": FOR_MAPS, "joined": FOR_JOINED}.get(pixels or "")
        )
    with resumable() as run:
        with progress_bar() as progress:
            result = job(progress)
        findings = result.findings
        for message in (*findings.notes, *(f"Failed: {failure}" for failure in result.failures)):
            warn(message)
        saved = [_save(result, path) for path in outputs]
        saved += [_save(part(result), path) for path, part in extras]
        if not all(saved):
            run.keep()
    if as_json:
        print_json(result.summary)
    else:
        print_table(findings.by_image)
        if len(findings.by_image) > 1 and (diseases := findings.tables.get("by_disease")):
            print_table(diseases)
        for name in ("by_field", "by_block"):
            print_table(findings.tables.get(name, []))
        print_table(_confusions(findings.confusion))
        print_figures(findings.headlines, findings.by_label)
        for each in findings.advice[:_MAX_ADVICE]:
            print(
                "", textwrap.fill(each["advice"], 90), *filter(None, [each["search_url"]]), sep="\n"
            )
    if saved and not any(saved):
        raise typer.Exit(2)
    if result.failures or not all(saved):
        raise typer.Exit(1)
