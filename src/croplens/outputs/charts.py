"""The numbers behind the report's charts."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
from pyproj import Proj

from croplens.outputs.drawing import colours
from croplens.outputs.findings import Findings
from croplens.outputs.geometry import on_earth

_BARS = 24
_MAP_SIZE = np.array([1000, 520])
_SMALLEST_MAP_M = 20.0


def _round_up(rough: float) -> float:
    power = 10 ** math.floor(math.log10(rough))
    return next(power * times for times in (1, 2, 2.5, 5, 10) if power * times >= rough)


def histogram(findings: Findings) -> dict[str, Any] | None:
    if not findings.histogram:
        return None
    values = findings.rows.column(findings.histogram).drop_null().to_numpy()
    if not len(values) or not (top := np.percentile(values, 99.5)):
        return None
    step = _round_up(top / _BARS)
    counts = np.bincount((np.minimum(values, top) / step).astype(int))
    bars = [
        {"low": i * step, "high": (i + 1) * step, "count": count, "share": count / counts.max()}
        for i, count in enumerate(counts.tolist())
    ]
    return {"name": findings.histogram, "bars": bars}


def photo_map(findings: Findings) -> dict[str, Any] | None:
    """Where photos with GPS were taken, north up, in the units of a drawing of `_MAP_SIZE`."""
    if findings.has_boxes or not on_earth(findings):
        return None
    table = pa.Table.from_batches(findings.rows, findings.rows.schema)
    table = table.select(["image", "label", "lon", "lat"]).drop_null()
    lon, lat = table["lon"].to_numpy(), table["lat"].to_numpy()
    metres = np.column_stack(Proj(proj="aeqd", lon_0=lon[0], lat_0=lat[0], ellps="WGS84")(lon, lat))
    metres -= (metres.min(axis=0) + metres.max(axis=0)) / 2
    zoom = (0.85 * _MAP_SIZE / np.ptp(metres, axis=0).clip(_SMALLEST_MAP_M)).min()
    spots = (_MAP_SIZE / 2 + metres * zoom * (1, -1)).round(1).tolist()
    bar_m = _round_up(80 / zoom)
    return {
        "size": _MAP_SIZE.tolist(),
        "photos": list(zip(table.to_pylist(), spots, strict=True)),
        "colours": colours(sorted(set(table["label"].to_pylist()))),
        "bar_m": bar_m,
        "bar": round(bar_m * zoom, 1),
    }
