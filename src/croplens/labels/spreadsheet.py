"""Tables as spreadsheets save them: any usual delimiter and decimal mark, a title, blank rows."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from croplens.core.errors import LabelError
from croplens.labels.text import read_text

IMAGE_COLUMNS = ("imagepath", "image", "filename", "file", "path", "photo")
LABEL_COLUMNS = ("label", "class", "classname", "species", "crop", "croptype")
LON_COLUMNS, LAT_COLUMNS = ("lon", "longitude", "lng", "long"), ("lat", "latitude")
_HEADER_WITHIN_ROWS = 50
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([.,]\d{3})+")


class Row(NamedTuple):
    cells: dict[str, str]
    """By column name, in lower case and with only its letters and digits."""
    where: str

    def first(self, names: Sequence[str]) -> str | None:
        """The text in the first of these columns that exists, less a guard against formulas."""
        texts = (self.cells[name] for name in names if name in self.cells)
        return next((re.sub(r"^'(?=[=+\-@])", "", text) for text in texts), None)


def plain_name(column: str) -> str:
    return re.sub(r"[\W_]", "", column.casefold())


def _names(cells: list[str]) -> list[str]:
    return list(map(plain_name, cells))


def read_rows(path: Path, is_header: Callable[[list[str]], bool]) -> list[Row] | None:
    """The rows below the first line whose column names satisfy `is_header`; None if none does."""
    text = read_text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            header = next(filter(is_header, map(_names, islice(reader, _HEADER_WITHIN_ROWS))), None)
            if header:
                lines = [(cells, f"{path}, line {reader.line_num}") for cells in reader]
                filled = [line for line in lines if "".join(line[0]).strip()]
                return [_row(header, *line) for line in filled if _names(line[0]) != header]
        except csv.Error as error:
            raise LabelError(f"{path}, line {reader.line_num}: {error}") from error
    return None


def _row(header: list[str], cells: list[str], where: str) -> Row:
    cells = [cell.strip() for cell in cells]
    if any(cells[len(header) :]):
        raise LabelError(f"{where}: has {len(cells)} values for {len(header)} columns")
    return Row(dict(zip(header, cells + [""] * len(header), strict=False)), where)


def _decimal_mark(texts: list[tuple[str, str]]) -> str:
    """The mark that some number uses in a way that cannot group thousands."""
    marked = [(text, where) for text, where in texts if "," in text or "." in text]
    for text, _ in marked:
        if not _GROUPED.fullmatch(text) or ("," in text and "." in text):
            return max(",.", key=text.rfind)
    for text, where in marked:
        if "," in text:
            raise LabelError(
                f"{where}: {text} could hold a decimal comma or a thousands separator; "
                "save the numbers with a decimal point and no separator"
            )
    return "."


def _number(text: str, decimal: str, where: str) -> float:
    grouping = "," if decimal == "." else "."
    whole, *fraction = text.split(decimal)
    if _GROUPED.fullmatch(whole):
        whole = whole.replace(grouping, "")
    try:
        value = float(".".join([whole, *fraction]))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise LabelError(f"{where}: {text!r} is not a number")
    return value


def _bare(number: str) -> str:
    """Without full-width forms, or spaces and apostrophes that group thousands."""
    plain = unicodedata.normalize("NFKC", number).replace("\N{MINUS SIGN}", "-")
    return re.sub(r"[\s'\u2019]", "", plain)


def read_numbers(
    rows: Sequence[Row], columns: Sequence[str], may_be_grouped: bool = True
) -> list[list[float]]:
    """The values of these columns in each row; an empty list where all of them are blank."""
    texts = [[_bare(row.cells[name]) for name in columns] for row in rows]
    placed = list(zip(texts, (row.where for row in rows), strict=True))
    numbers = [(text, where) for line, where in placed for text in line]
    has_commas = any("," in text for text, _ in numbers)
    decimal = _decimal_mark(numbers) if may_be_grouped else ".,"[has_commas]
    return [
        [_number(text, decimal, where) for text in line] if any(line) else []
        for line, where in placed
    ]
