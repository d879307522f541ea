"""The result of `prescribe`, which also writes the files that a machine loads."""

import csv
import io
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from croplens.core.errors import OutputError
from croplens.core.files import PathLike, replacing
from croplens.outputs import agras, isoxml, postgis, rate_shapefile
from croplens.outputs.findings import Findings
from croplens.outputs.layers import SHAPEFILE_EXTRAS
from croplens.outputs.overlay import as_png
from croplens.outputs.rate_map import Files, RateMap
from croplens.outputs.result import Result, spare

FORMATS = {"shapefile": rate_shapefile.files, "isoxml": isoxml.files, "agras": agras.files}
_VIEWS = (".html", ".png", ".jpg", ".jpeg", ".csv", ".xlsx", ".gpkg", ".geojson", ".kml")
_OWN_FOLDERS = {"isoxml": isoxml.FOLDER, "agras": agras.FOLDER}


def is_view(path: PathLike) -> bool:
    """Whether it shows a prescription to a person. Any other name is for the machine."""
    return postgis.is_address(path) or Path(path).suffix.lower() in _VIEWS


def _folder_and_name(path: Path, format: str) -> tuple[Path, str]:
    suffix = path.suffix.lower()
    if suffix == ".zip" or (suffix == ".shp" and format == "shapefile"):
        return path.parent, path.stem
    if format == "isoxml" and path.parts[-2:] == (isoxml.FOLDER, isoxml.TASK_FILE):
        path = path.parent
    elif path.is_file() or (suffix[1:].isalpha() and not path.is_dir()):
        shp = "a .shp, " * (format == "shapefile")
        raise OutputError(f"cannot write {path}: for {format}, name {shp}a folder or a .zip")
    folder = path.parent if path.name == _OWN_FOLDERS.get(format) else path
    return folder, folder.resolve().name or "rates"


def _zipped(files: Files) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def _spare_other_tasks(paths: Iterable[Path]) -> None:
    """A terminal keeps its fields and its records of work under the same name as ours."""
    for path in paths:
        if path.name == isoxml.TASK_FILE and path.is_file():
            text = path.read_bytes()
            if f'"{isoxml.MAKER}"'.encode() not in text or b'DataTransferOrigin="1"' not in text:
                raise OutputError(
                    f"cannot write {path}: it holds the tasks of a terminal or of another "
                    "program; choose another folder"
                )


class Prescription(Result):
    """One row is a zone with one rate, exactly as the machine's file holds it."""

    def __init__(self, findings: Findings, plan: RateMap, format: str) -> None:
        super().__init__(findings)
        self.plan, self.format = plan, format

    def _rate_table(self) -> bytes:
        """For the operator, since some formats hold no unit."""
        unit, text = self.plan.unit, io.StringIO()
        factor, name = (unit.factor, unit.metric) if self.format == "agras" else (1, unit.name)
        table = csv.writer(text)
        table.writerow(["rate", "unit", "area_ha", unit.amount])
        rates = sorted(set(self.plan.rates.tolist()))
        for rate, row in zip(rates, self.findings.tables["by_rate"], strict=True):
            table.writerow([f"{rate * factor:.12g}", name, row["area_ha"], row[unit.amount]])
        return text.getvalue().encode()

    def save(self, path: PathLike) -> list[Path]:
        """Write the machine's files to a folder, a .zip or a .shp, or else a report or a table."""
        if is_view(path):
            return super().save(path)
        path = Path(path)
        folder, name = _folder_and_name(path, self.format)
        files, picture = FORMATS[self.format](self.plan, name), as_png(self.plot())
        files |= {f"{name}_rates.csv": self._rate_table(), f"{name}_rates.png": picture}
        if path.suffix.lower() == ".zip":
            files = {path.name: _zipped(files)}
        targets = {folder / within: content for within, content in files.items()}
        _spare_other_tasks(targets)
        stale = set(SHAPEFILE_EXTRAS) - {".prj"}
        for target in targets:
            spare(target, self.findings.also_read)
        with ExitStack() as drafts:  # none takes its place until all are written
            for target, content in targets.items():
                draft = replacing(target, stale if target.suffix == ".shp" else ())
                drafts.enter_context(draft).write_bytes(content)
        return sorted(targets)
