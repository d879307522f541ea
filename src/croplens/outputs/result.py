"""What every job returns."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import geopandas
import pandas as pd
import pyarrow as pa
from PIL import Image as Pillow

from croplens.core.errors import OutputError
from croplens.core.files import PathLike, check_writable, replacing
from croplens.imagery.batch import Failure
from croplens.outputs import layers, overlay, postgis, rasters, report, tables
from croplens.outputs.findings import Findings
from croplens.outputs.geometry import layer_crs, on_earth, with_geometry

Writer = Callable[[Findings, Path], None]

_FOR_ANY_RESULT: dict[str, Writer] = {
    ".csv": tables.write_csv,
    ".xlsx": tables.write_xlsx,
    ".html": report.write_html,
    ".png": overlay.write_png,
    ".jpg": overlay.write_jpeg,
    ".jpeg": overlay.write_jpeg,
}
_FOR_PLACES: dict[str, Writer] = {
    ".gpkg": layers.write_geopackage,
    ".geojson": layers.write_geojson,
    ".shp": layers.write_shapefile,
    ".kml": layers.write_kml,
}
FOR_MAPS: dict[str, Writer] = dict.fromkeys((".tif", ".tiff"), rasters.write_class_rasters)
FOR_JOINED: dict[str, Writer] = dict.fromkeys(
    (".png", ".jpg", ".jpeg", ".tif", ".tiff"), rasters.write_joined
)


def spare(path: Path, inputs: Iterable[PathLike]) -> None:
    if path.exists() and any(os.path.exists(i) and path.samefile(i) for i in inputs):  # noqa: PTH110
        raise OutputError(f"cannot write {path}: it is one of the inputs")


def check_output(
    path: PathLike,
    inputs: Iterable[PathLike],
    has_places: bool = True,
    own: dict[str, Writer] | None = None,
) -> None:
    """Jobs ask before they start, so that no work is wasted.

    `own` are writers that only this kind of result has.
    """
    if postgis.is_address(path):
        postgis.check(str(path))
    else:
        _writer(Path(path), inputs, has_places, own)


def _writer(
    path: Path, inputs: Iterable[PathLike], has_places: bool, own: dict[str, Writer] | None
) -> Writer:
    writers = _FOR_ANY_RESULT | (_FOR_PLACES if has_places else {}) | (own or {})
    if path.suffix.lower() not in writers:
        raise OutputError(f"cannot write {path}: its name must end in one of {' '.join(writers)}")
    spare(path, inputs)
    check_writable(path)
    return writers[path.suffix.lower()]


class Result:
    """A table, a summary and the inputs that failed."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings

    @property
    def failures(self) -> list[Failure]:
        return self.findings.failures

    @property
    def summary(self) -> dict[str, Any]:
        """Plain values that `json.dumps` takes. A figure that cannot be known is None."""
        findings = self.findings
        return {
            **findings.headlines,
            "classes": findings.by_label,
            **findings.tables,
            **({"confusion": findings.confusion} if findings.confusion else {}),
            "images": findings.by_image,
            **({"threshold": findings.card.threshold} if findings.card else {}),
            **({"validation": findings.validation} if findings.validation else {}),
            "notes": findings.notes,
            "failures": [failure._asdict() for failure in self.failures],
        }

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every row, in memory. It is a GeoDataFrame if any input has a place."""
        findings = self.findings
        frame = pa.Table.from_batches(findings.rows, findings.rows.schema).to_pandas()
        placed = findings.has_boxes and any(image.place for image in findings.rows.images)
        if not (placed or on_earth(findings)):
            return frame
        crs = layer_crs(findings)
        wkb = [shape for b in with_geometry(findings, crs) for shape in b["geometry"].to_pylist()]
        return geopandas.GeoDataFrame(frame, geometry=geopandas.GeoSeries.from_wkb(wkb), crs=crs)

    def save(self, path: PathLike) -> list[Path]:
        """Write the format that the suffix names. An earlier file is kept unless this succeeds.

        Returns the files of that format, which for maps are more than one. For a postgresql://
        address, it writes a table and returns its name, as a path.
        """
        if postgis.is_address(path):
            return [Path(postgis.write(self.findings, str(path)))]
        path, findings = Path(path), self.findings
        inputs = [image.name for image in findings.rows.images] + [f.image for f in self.failures]
        read = [*inputs, *map(str, findings.also_read)]
        own = FOR_JOINED if findings.joined else FOR_MAPS if findings.rasters else None
        write = _writer(path, read, findings.has_places, own)
        stale = layers.SHAPEFILE_EXTRAS if write is layers.write_shapefile else ()
        with replacing(path, stale) as draft:
            if write is layers.write_geopackage:
                layers.keep_other_layers(path, draft)
            write(findings, draft)
            written = sorted(path.with_name(each.name) for each in draft.parent.iterdir())
            for each in written:
                spare(each, read)
        return [each for each in written if each.suffix == path.suffix]

    def plot(self) -> Pillow.Image:
        """The overlay, as a picture that a notebook displays and that has `show` and `save`."""
        return overlay.draw(self.findings)

    def __repr__(self) -> str:
        return f"<Result {self.findings.headlines}, {len(self.failures)} failed>"
