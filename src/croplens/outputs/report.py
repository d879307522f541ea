"""A report in one HTML file that needs no network."""

import base64
import io
import math
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
import shapely
from jinja2 import Environment, PackageLoader
from PIL import Image as Pillow

from croplens.core.threads import ordered_map
from croplens.imagery.image import Image
from croplens.outputs import charts
from croplens.outputs.drawing import backdrop, legend
from croplens.outputs.findings import BOX, Findings, Picture
from croplens.outputs.overlay import MAX_SIDE_PX
from croplens.outputs.wording import figure, heading

MAX_MAPS = 50
MAX_PICTURES = 200


def _packed(column: pa.ChunkedArray, classes: tuple[str, ...]) -> dict[str, Any]:
    """A column as base 64, which is smaller than JSON and quicker to read.

    Text becomes positions in `words`, which begin with the classes.
    """
    words = None
    if column.type == pa.string():
        words = list(dict.fromkeys([*classes, *column.drop_null().unique().to_pylist()]))
        column = pa.compute.index_in(column, pa.array(words, pa.string()))
    elif column.type == pa.bool_():
        words, column = [figure(False), figure(True)], column.cast(pa.int8())
    values = column.to_numpy().astype("<f8")
    single = values.astype("<f4")
    # Only longitude and latitude need more digits than single precision has.
    exact = np.allclose(single.astype("<f8").round(3), values, rtol=0, atol=1e-9, equal_nan=True)
    data = base64.b64encode((single if exact else values).tobytes()).decode()
    return {"type": "single" if exact else "double", "data": data, "words": words}


def _path(shape: shapely.Geometry, factors: np.ndarray) -> str:
    """An outline in SVG's notation, no finer than the picture under it."""
    rings = shapely.get_rings(shapely.get_parts(shape.simplify(0.5 / factors[0])))
    corners = ((shapely.get_coordinates(ring)[:-1] * factors).round(1).ravel() for ring in rings)
    return "".join(f"M{' '.join(f'{n:g}' for n in each.tolist())}Z" for each in corners)


def _embedded(rgb: np.ndarray) -> str:
    picture = io.BytesIO()
    Pillow.fromarray(rgb).save(picture, "JPEG", quality=82)
    return "data:image/jpeg;base64," + base64.b64encode(picture.getvalue()).decode()


def _in_gallery(picture: Picture) -> tuple[Picture, str]:
    return picture, _embedded(picture.draw(1000))


def _map(findings: Findings, image: Image, side_px: float) -> dict[str, Any]:
    rgb, factors = backdrop(image, side_px)
    table = pa.Table.from_batches(findings.rows.of(image), findings.rows.schema)
    outlined = findings.rows.with_outlines(image) if findings.rows.outlined else ()
    return {
        "name": image.name,
        "paths": [_path(shape, factors) for _, shapes in outlined for shape in shapes],
        "picture": _embedded(rgb),
        "factors": factors.tolist(),
        "metresPerPixel": image.pixel_m and image.pixel_m[0] / factors[0],
        "columns": {
            name: _packed(table[name], findings.classes) for name in table.column_names[1:]
        },
    }


def write_html(findings: Findings, draft: Path) -> None:
    images = findings.rows.images[:MAX_MAPS] if findings.has_boxes else []
    side_px = MAX_SIDE_PX / math.sqrt(len(images) or 1)
    details = [name for name in findings.rows.schema.names[1:] if name not in (*BOX, "label")]
    pages = Environment(loader=PackageLoader("croplens.outputs"), autoescape=True)
    pages.filters.update(heading=heading, figure=figure)
    page = pages.get_template("report.html").stream(
        findings=findings,
        today=date.today().isoformat(),
        histogram=charts.histogram(findings),
        spots=charts.photo_map(findings),
        gallery=[]
        if images
        else list(ordered_map(_in_gallery, findings.pictures[:MAX_PICTURES], ahead=2)),
        colours=legend(findings),
        maps={
            "images": [_map(findings, image, side_px) for image in images],
            "classes": list(legend(findings).items()),
            "details": [(name, heading(name)) for name in details],
        },
    )
    with draft.open("w", encoding="utf-8") as file:
        page.dump(file)  # type: ignore[arg-type]
