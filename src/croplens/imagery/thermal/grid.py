"""Temperatures as text, one line for each row of pixels."""

import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from croplens.core.errors import ImageError

_HEADING_LINES = 60
_LEAST_PICTURE_PX = 20
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|nan", re.IGNORECASE)
_OTHER_UNIT = re.compile(r"°\s*F\b|\b(fahrenheit|kelvin)\b|[(\[][FK][)\]]", re.IGNORECASE)


def _cells(lines: list[str]) -> list[list[str]]:
    """Split at whatever parts the values. A comma beside another mark is a decimal comma."""
    sample = max(lines[:_HEADING_LINES], key=lambda line: sum(map(str.isdigit, line)))
    delimiter = next((mark for mark in "\t;|," if mark in sample), " ")
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def _is_pixels(row: list[str]) -> bool:
    """The first cell may name the frame, as it does in FLIR's exports."""
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in row[1:40]) > sum(map(bool, row[1:40]))


def _counts_up(values: np.ndarray) -> bool:
    return len(values) > 2 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _numbers(row: list[str], line: int) -> np.ndarray:
    try:
        return np.array([cell.replace(",", ".") or "nan" for cell in row], np.float32)
    except ValueError:
        wrong = next(cell for cell in row if cell and not _NUMBER.fullmatch(cell))
        raise ImageError(f"line {line}: {wrong!r} is not a temperature") from None


def read(path: Path) -> np.ndarray:
    """Headings, a frame's name and row or column numbers are left out. An empty cell is NaN."""
    lines = path.read_text("utf-8-sig", errors="replace").replace("\N{MINUS SIGN}", "-").split("\n")
    try:
        rows = {n: row for n, row in enumerate(_cells(lines), 1) if any(row)}
    except csv.Error as error:
        raise ImageError(f"is not a grid of temperatures ({error})") from error
    widths = Counter(len(row) for row in rows.values() if _is_pixels(row))
    width = max(widths, key=lambda n: n * widths[n], default=0)
    body = [n for n, row in rows.items() if _is_pixels(row) and 2 * sum(map(bool, row)) > width]
    if not body or widths[width] < 2:
        raise ImageError("is not a grid of temperatures in UTF-8 text")
    start = body[0]
    while start - 1 in rows and len(rows[start - 1]) == width and _is_pixels(rows[start - 1]):
        start -= 1  # rows that are mostly without data
    if _OTHER_UNIT.search("\n".join(lines[: start - 1])):
        raise ImageError("its temperatures are not in °C; export them in °C")
    rows = {n: row for n, row in rows.items() if n >= start}
    if ragged := [n for n, row in rows.items() if len(row) != width]:
        raise ImageError(f"line {ragged[0]} has {len(rows[ragged[0]])} values, not {width}")
    named = not any(_NUMBER.fullmatch(row[0]) for row in rows.values())
    values = np.array([_numbers(row[named:], n) for n, row in rows.items()])
    filled = np.flatnonzero(~np.isnan(values).all(axis=0))
    values = values[:, filled[0] : filled[-1] + 1] if len(filled) else values
    if np.isnan(values[0, 0]) and _counts_up(values[0, 1:]):
        return values[1:, 1:]
    values = values[1:] if _counts_up(values[0]) else values
    return values[:, 1:] if _counts_up(values[:, 0]) else values


def looks_like(path: Path) -> bool:
    """Whether a CSV file that nobody named is a picture, and not a table of records."""
    with suppress(OSError, csv.Error), path.open(encoding="utf-8-sig", errors="replace") as file:
        rows = _cells(list(islice(file, _HEADING_LINES)) or [""])
        numbers = [sum(bool(_NUMBER.fullmatch(cell)) for cell in row) for row in rows]
        return sum(count >= _LEAST_PICTURE_PX for count in numbers) >= _LEAST_PICTURE_PX
    return False
