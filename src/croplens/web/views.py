"""A result in the forms that the browser draws."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import shapely

from croplens.core import boxes as geometry
from croplens.core.errors import OptionError
from croplens.imagery.image import Image
from croplens.imagery.viewing import level_count
from croplens.jobs.review.totals import records
from croplens.outputs.findings import BOX
from croplens.outputs.geometry import on_earth
from croplens.outputs.wording import heading
from croplens.workspace.results import Standing

MOST_SHAPES = 2500
"""More than this in view are drawn as dots."""
_MOST_LISTED = 300
_SCALES = (
    "crown_diameter_m", "vigour", "height_m", "growth_percent", "diameter_cm", "yellow_percent",
    "canopy_c", "lesion_percent", "coverage_percent",
)  # fmt: skip
_GAP = -1  # in place of a certainty


def headings(*figures: dict[str, Any] | Iterable[str]) -> dict[str, str]:
    """For these names, and for the columns of any tables among them."""
    names = [name for each in figures for name in each]
    tables = [t for each in figures if isinstance(each, dict) for t in each.values()]
    names += [
        n for t in tables if isinstance(t, list) and t and isinstance(t[0], dict) for n in t[0]
    ]
    return {name: heading(name) for name in names}


def frame(image: Image, number: int) -> dict[str, Any]:
    """`corners` are the longitude and latitude of the top left, top right and bottom left."""
    corners = image.lonlat(np.array([[0.0, 0], [image.width, 0], [0, image.height]]))
    return {
        "number": number,
        "name": image.name,
        "width": image.width,
        "height": image.height,
        "levels": level_count(image.width, image.height),
        "pixel_m": image.pixel_m,
        "corners": corners.tolist() if np.isfinite(corners).all() else None,
    }


def _scales(table: pd.DataFrame) -> dict[str, list[float]]:
    """The columns that are worth colouring by, with the range of most of their values."""
    known = {name: table[name].dropna() for name in _SCALES if name in table}
    return {name: v.quantile([0.02, 0.98]).round(3).tolist() for name, v in known.items() if len(v)}


def overview(now: Standing) -> dict[str, Any]:
    figures, review = now.figures, now.review
    table, tables = review.table, {**figures.tables, "by_image": figures.by_image}
    certainty = review.found.certainty
    sure = review.found.table[certainty].dropna() if certainty else ()
    return {
        "title": figures.title,
        "headlines": figures.headlines,
        "classes": figures.by_label,
        "tables": {name: rows[:_MOST_LISTED] for name, rows in tables.items() if rows},
        "table_lengths": {name: len(rows) for name, rows in tables.items()},
        "notes": figures.notes,
        "failures": [failure._asdict() for failure in figures.failures],
        "legend": review.legend,
        "labels": list(review.legend),
        "scales": _scales(table),
        "certainty": {"column": certainty, "lowest": float(min(sure))} if len(sure) else None,
        "has_shapes": figures.has_boxes,
        "on_earth": on_earth(figures),
        "rows": len(table),
        "gaps": now.gaps and len(now.gaps.table),
        "checked_areas": len(review.checked),
        "vouched_for": review.vouched_for()["label"].value_counts().to_dict()
        if review.marks
        else {},
        "images": list(map(frame, review.images, range(len(review.images)))),
        "pictures": [] if figures.has_boxes else [picture.image for picture in figures.pictures],
        "headings": headings(figures.headlines, tables, table.columns, *figures.by_label.values()),
    }


def _on(table: pd.DataFrame, image: Image) -> pd.DataFrame:
    return table[table["image"] == image.name]


def _boxes(table: pd.DataFrame) -> np.ndarray:
    if "xmin" not in table:
        raise OptionError("this result has one row for each photo or card, and no shapes")
    return table[list(BOX)].to_numpy(float)


def points(now: Standing, number: int, by: str) -> bytes:
    """A label is given as its position in the legend. A corrected object is certain."""
    review, image = now.review, now.image(number)
    table, certainty = _on(review.corrected, image), review.found.certainty
    if by != "label" and (by not in _SCALES or by not in table):
        raise OptionError(f"objects cannot be coloured by {by!r}")
    boxes = _boxes(table)
    values = (
        table[by].map({name: n for n, name in enumerate(review.legend)})
        if by == "label"
        else table[by]
    )
    sure = table[certainty].where(table["corrected"].isna()).fillna(1) if certainty else 1
    columns = [*geometry.centres(boxes).T, geometry.sizes(boxes), sure, values.astype(float)]
    parts = [np.column_stack(np.broadcast_arrays(*columns))]
    if now.gaps:
        boxes = _boxes(_on(now.gaps.table, image))
        columns = [*geometry.centres(boxes).T, geometry.sizes(boxes), _GAP, np.nan]
        parts.append(np.column_stack(np.broadcast_arrays(*columns)))
    return np.vstack(parts).astype("<f4").tobytes()


def _rings(shapes: np.ndarray) -> list[list[list[list[list[float]]]]]:
    """Each shape as GeoJSON's multi-polygon."""
    if not len(shapes):
        return []
    parts, owners = shapely.get_parts(shapes, return_index=True)
    _, corners, (rings, polygons) = shapely.to_ragged_array(parts)
    listed, found = corners.round(1).tolist(), [[] for _ in shapes]  # type: ignore[var-annotated]
    for owner, first, last in zip(owners, polygons[:-1], polygons[1:], strict=True):
        found[owner].append([listed[rings[n] : rings[n + 1]] for n in range(first, last)])
    return found


def _rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    plain = table.drop(columns=["shape", "learnt"]).rename(columns={"number": "image_number"})
    return records(plain.rename_axis("key").reset_index())


def _features(table: pd.DataFrame) -> list[dict[str, Any]]:
    outlines = _rings(table["shape"].to_numpy())
    return [row | {"outline": each} for row, each in zip(_rows(table), outlines, strict=True)]


def shapes(now: Standing, number: int, box: tuple[float, ...]) -> dict[str, Any]:
    def in_view(table: pd.DataFrame) -> pd.DataFrame:
        boxes = _boxes(table)
        near = ((boxes[:, 2:] >= box[:2]) & (boxes[:, :2] <= box[2:])).all(axis=1)
        return _on(table[near], now.image(number))

    objects, areas = (
        in_view(now.review.corrected),
        [m for m in now.review.checked if m.image == number],
    )
    complete = len(objects) <= MOST_SHAPES
    outlines = _rings(np.array([area.shape for area in areas], object))
    return {
        "complete": complete,
        "objects": _features(objects) if complete else [],
        "gaps": _features(in_view(now.gaps.table)[:MOST_SHAPES]) if complete and now.gaps else [],
        "checked": [
            {"key": a.key, "outline": each} for a, each in zip(areas, outlines, strict=True)
        ],
    }


def rows(now: Standing, start: int, count: int) -> list[dict[str, Any]]:
    """In the job's own order, with what was added last."""
    table, found = now.review.table, now.review.found.table
    order = found.index.get_indexer(table.index) % (len(found) + 1)
    return _rows(table.iloc[np.argsort(order, kind="stable")[start : start + count]])


def photos(now: Standing) -> list[dict[str, Any]]:
    table, survey, key = now.review.table, now.survey, now.review.legend
    if now.figures.has_boxes or "lon" not in table:
        return []
    about = {"survey": survey.id, "job": survey.job, "date": survey.date}
    return [
        {**row, **about, "colour": key.get(row.get("label", ""))}
        for row in _rows(table[table["lon"].notna()])
    ]


def shows_any(image: Image, placed: list[dict[str, Any]]) -> bool:
    if not (image.place and image.place.on_earth):
        return False
    pixels = image.place.from_lonlat(np.array([(photo["lon"], photo["lat"]) for photo in placed]))
    return bool(((pixels >= 0) & (pixels <= (image.width, image.height))).all(axis=1).any())
