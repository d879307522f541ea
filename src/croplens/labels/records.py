"""Field records: tables whose columns go by several names, and whose cells may be empty."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from croplens.core.errors import LabelError
from croplens.imagery.inputs import Item
from croplens.labels.finder import ImageFinder
from croplens.labels.spreadsheet import Row, read_numbers, read_rows
from croplens.labels.text import understanding

_NOTHING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–"}


class Records:
    def __init__(self, path: Path, wanted: str, *needed: Sequence[str]) -> None:
        """The header must have one name from each of `needed`, which `wanted` puts in words."""
        if not path.is_file():
            raise LabelError(f"{path}: no such file")
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise LabelError(f"{path}: save it as CSV")
        with understanding(str(path)):
            rows = read_rows(path, lambda names: all({*any_of} & {*names} for any_of in needed))
        if rows is None:
            raise LabelError(f"{path}: needs a header with the columns {wanted}")
        if not rows:
            raise LabelError(f"{path}: has no rows")
        self.rows = rows

    def numbers(self, *columns: Sequence[str]) -> list[list[float | None]]:
        """Each column's values, by the first of its names that exists, with one decimal mark."""
        texts = [(row.first(names) or "", row.where) for names in columns for row in self.rows]
        cells = [Row({"n": "" if t.casefold() in _NOTHING else t}, where) for t, where in texts]
        values = [found[0] if found else None for found in read_numbers(cells, ["n"])]
        count = len(self.rows)
        return [values[start : start + count] for start in range(0, len(values), count)]


def whole_number(value: float | None, where: str) -> int | None:
    if value is not None and (value < 1 or value % 1):
        raise LabelError(f"{where}: {value:g} is not a whole number from 1")
    return None if value is None else int(value)


def finder_among(items: Mapping[str, Item], folder: Path) -> Callable[[str, Path, str], str]:
    """From a name in a table, with the table and the line, to the name of one of a job's inputs.

    A file that is not among them but lies where the table says is given by its path.
    """
    files = {i.source.resolve(): name for name, i in items.items() if isinstance(i.source, Path)}
    finder = ImageFinder(folder)
    finder.paths = list(files)

    def find(name: str, table: Path, where: str) -> str:
        if name in items:
            return name
        beside = table.parent / name.replace("\\", "/")
        with understanding(where):
            if beside.is_file():
                return files.get(beside.resolve(), str(beside))
        try:
            path = finder.locate(name.removesuffix(".csv"), table, where)
        except LabelError as error:
            if "--images" not in str(error):
                raise
            raise LabelError(f"{where}: {name} is not an input, nor beside the table") from None
        return files.get(path.resolve(), str(path))

    return find
