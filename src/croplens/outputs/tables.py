"""CSV and XLSX."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from croplens.outputs.findings import Findings
from croplens.outputs.wording import heading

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

    def new_sheet() -> xlsxwriter.worksheet.Worksheet:
        number = len(book.worksheets()) + 1
        sheet = book.add_worksheet("Results" if number == 1 else f"Results {number}")
        # `write` would still run text of the form {=...} as an array formula.
        sheet.add_write_handler(str, type(sheet).write_string)
        sheet.write_row(0, 0, findings.rows.schema.names, bold)
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, 0, 40)
        sheet.set_column(1, len(findings.rows.schema), 14)
        return sheet

    sheet, line = new_sheet(), 0
    for batch in findings.rows:
        for row in zip(*batch.to_pydict().values(), strict=True):
            if line == SHEET_ROWS:
                sheet, line = new_sheet(), 0
            line += 1
            sheet.write_row(line, 0, row)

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
            for cells in (list(map(heading, table[0])), *(list(row.values()) for row in table), [])
        ),
        *([image, f"Failed: {reason}"] for image, reason in findings.failures),
    ]
    for line, cells in enumerate(lines):
        summary.write_row(line, 0, cells)
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from error
