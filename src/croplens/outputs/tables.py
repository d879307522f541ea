"""CSV and XLSX."""

import math
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from croplens.outputs.findings import Findings
from croplens.outputs.rows import Rows
from croplens.outputs.wording import columns_in, heading

SHEET_ROWS = 1_048_575  # Excel's limit, less the header


def _as_text(column: pa.Array) -> pa.Array:
    """Lead with an apostrophe whatever a spreadsheet would run as a formula."""
    if column.type != pa.string():
        return column
    return pa.compute.replace_substring_regex(column, r"^([=+\-@\t\r])", r"'\1")


def write_csv(findings: Findings, draft: Path) -> None:
    schema = findings.rows.schema
    with draft.open("wb") as file:
        file.write(",".join(schema.names).encode() + b"\n")
        for batch in findings.rows:
            safe = pa.record_batch([_as_text(column) for column in batch.columns], schema=schema)
            pa.csv.write_csv(safe, file, pa.csv.WriteOptions(include_header=False))


def write_xlsx(findings: Findings, draft: Path) -> None:
    """The rows, on as many sheets as they need, and then a summary sheet."""
    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    book = xlsxwriter.Workbook(draft, options)
    bold = book.add_format({"bold": True})

    def add_sheets(title: str, rows: Rows) -> None:
        lines = (row for batch in rows for row in zip(*batch.to_pydict().values(), strict=True))
        for number in range(1, max(1, math.ceil(len(rows) / SHEET_ROWS)) + 1):
            sheet = book.add_worksheet(title if number == 1 else f"{title} {number}")
            # `write` would still run text of the form {=...} as an array formula.
            sheet.add_write_handler(str, type(sheet).write_string)
            sheet.write_row(0, 0, rows.schema.names, bold)
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, 0, 40)
            sheet.set_column(1, len(rows.schema), 14)
            for line, row in enumerate(islice(lines, SHEET_ROWS), 1):
                sheet.write_row(line, 0, row)

    add_sheets("Results", findings.rows)
    for each in findings.marks.values():
        add_sheets(each.title, each.rows)
    summary = book.add_worksheet("Summary")
    summary.add_write_handler(str, type(summary).write_string)
    summary.set_column(0, 0, 40)
    summary.set_column(1, 10, 18)
    lines = [
        *([note] for note in findings.notes),
        *([heading(name), value] for name, value in findings.headlines.items()),
        [],
        *([["", *next(iter(findings.confusion.values()))]] if findings.confusion else []),
        *([truth, *counts.values()] for truth, counts in findings.confusion.items()),
        *(
            cells
            for table in filter(None, (*findings.tables.values(), findings.by_image))
            for names in [columns_in(table)]
            for cells in (
                list(map(heading, names)),
                *(list(map(row.get, names)) for row in table),
                [],
            )
        ),
        *([image, f"Failed: {reason}"] for image, reason in findings.failures),
    ]
    for line, cells in enumerate(lines):
        summary.write_row(line, 0, cells)
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from error
