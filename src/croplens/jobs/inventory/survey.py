"""The inventory of one image, from the boxes of its trees."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from croplens.core import boxes as geometry
from croplens.core.threads import worker_count
from croplens.imagery.image import Image
from croplens.imagery.measurements import Measurements
from croplens.jobs.inventory import change, heights, pixels, sites, spectra, vigour
from croplens.jobs.inventory.crowns import RAYS, Ovals
from croplens.jobs.inventory.links import pairs
from croplens.jobs.inventory.places import Frame, Places, blocks_at, find_places, from_one
from croplens.jobs.inventory.sites import Sites

_NEIGHBOURS = 5
_SPOT_STEPS = 0.55
_BEYOND_M, _BEYOND_CROWNS = 2.0, 2.5  # how far past its outermost trees a flight surely saw


@dataclass(frozen=True)
class Spots:
    """Where no tree stands."""

    boxes: np.ndarray
    places: Places


@dataclass
class Survey:
    ovals: Ovals
    places: Places
    gaps: Spots
    lost: Spots
    reach: np.ndarray = field(default_factory=lambda: np.empty((0, len(RAYS))))
    columns: dict[str, Any] = field(default_factory=dict)
    """Measured for each tree."""
    about: dict[str, Any] = field(default_factory=dict)
    """What the layers were taken to be, and how far they lay off."""


@dataclass(frozen=True)
class _Earlier:
    table: pd.DataFrame
    match: change.Match
    missing: np.ndarray
    """Those on this image that no tree matches."""


def _compared(image: Image, earlier: pd.DataFrame, ovals: Ovals, widths: np.ndarray) -> _Earlier:
    assert image.place
    frame, size = Frame.of(image), np.array([image.width, image.height])
    before = image.place.from_lonlat(earlier[["lon", "lat"]].to_numpy())
    near = (np.abs(before - size / 2) * frame < size / 2 * frame + 30).all(axis=1)
    table, before = earlier[near], frame.to_ground(before[near] @ [1, 1j])
    sizes = table["crown_diameter_m"].to_numpy()
    match = change.match(before, sizes, frame.to_ground(ovals.middles), widths)
    missing = (np.abs(pairs(frame.to_pixels(match.moved)) - size / 2) < size / 2).all(axis=1)
    missing[match.earlier[match.earlier >= 0]] = False
    return _Earlier(table, match, np.flatnonzero(missing))


def _changes(then: _Earlier, points: np.ndarray, now: dict[str, np.ndarray]) -> dict[str, Any]:
    kept = then.match.earlier >= 0
    was = {name: np.append(then.table[name], np.nan)[then.match.earlier] for name in change.SIZES}
    beyond = _BEYOND_M + _BEYOND_CROWNS * np.median(now["crown_diameter_m"])
    flown = shapely.multipoints(pairs(then.match.moved)).convex_hull.buffer(beyond)
    seen = shapely.contains_xy(flown, *pairs(points).T)
    by_area, by_width = (now[name] / was[name] for name in ("crown_area_m2", "crown_diameter_m"))
    return {
        "change": np.select([kept, seen], ["kept", "new"], "outside"),
        "growth_percent": (100 * np.where(np.isnan(by_area), by_width**2, by_area) - 100).round(1),
        "diameter_growth_m": (now["crown_diameter_m"] - was["crown_diameter_m"]).round(2),
        "height_growth_m": (now["height_m"] - was["height_m"]).round(2),
    }


def _measures(
    found: Survey, tools: pixels.Instruments, seen: pixels.Seen, widths: np.ndarray
) -> None:
    image, height = tools.image, np.full(len(widths), np.nan)
    if tools.height:
        tops = heights.Tops(*(seen[name] for name in heights.Tops._fields))
        height, found.about["height_raster"] = heights.heights_m(tools.height, tops, widths)
    index, values = vigour.values(
        tools.index, seen["means"].astype(float), seen["rgb"].astype(float)
    )
    rank, weak = vigour.ranked(values, found.places.block)
    found.about["vigour_index"] = index
    if index != vigour.RGB_INDEX:
        found.about["bands_assumed"] = any(band.assumed for band in tools.index.bands)
    if tools.index.given and image.pixel_m:
        offset = Frame.of(image).to_ground(np.array(tools.index.bands[0].shift))
        found.about["multispectral_offset_m"] = round(abs(complex(offset)), 2)
    found.reach = seen["reach"]
    area_m2 = found.ovals.areas(found.reach) * np.prod(image.pixel_m or np.nan)
    found.columns |= {
        "crown_area_m2": area_m2.round(2),
        "height_m": height.round(2), "vigour": values.round(3), "vigour_rank": rank.round(1),
        "weak": weak.array,
    }  # fmt: skip


def _lost_places(spots: Sites, gaps: Spots, block: np.ndarray) -> Places:
    """A lost tree has the row and place of the gap that it left."""
    numbers = np.zeros((2, len(block)), int)
    if len(gaps.boxes):
        apart, gap = KDTree(geometry.centres(gaps.boxes)).query(pairs(spots.middles))
        numbers = np.array(gaps.places[1:3])[:, gap] * (apart < np.abs(spots.along) / 2)
    return Places(block, numbers[0], numbers[1], np.zeros(len(block)))


def survey(
    image: Image,
    boxes: np.ndarray,
    widths_m: np.ndarray,
    blocks: np.ndarray | None,
    index: vigour.Index,
    height: Measurements | None,
    earlier: pd.DataFrame | None,
    report: Callable[[float], None],
) -> Survey:
    ovals, frame = Ovals.in_boxes(boxes), Frame.of(image)
    places, empty, spots = find_places(image, *ovals, blocks)
    then, gap_count = None, len(spots.middles)
    crown_px = float(np.median(geometry.sizes(boxes))) if len(boxes) else 26.0
    if earlier is not None and image.place and image.place.on_earth:
        then = _compared(image, earlier, ovals, widths_m)
        gone = frame.to_pixels(then.match.moved[then.missing])
        steps = np.full(len(gone), 1.5 * crown_px, complex)
        spots = Sites(*map(np.append, spots, (gone, steps, 1j * steps)))
    if index.given and len(boxes):
        shifted = [spectra.aligned(band, image, ovals.middles, crown_px) for band in index.bands]
        index = index._replace(bands=shifted)
    search = KDTree(pairs(ovals.middles), balanced_tree=False, compact_nodes=False)

    def nearest(points: np.ndarray) -> np.ndarray:
        if not len(boxes):
            return np.empty((len(points), 0), int)
        ranks = range(1, min(_NEIGHBOURS + 1, len(boxes)) + 1)
        return search.query(pairs(points), ranks, workers=worker_count())[1]

    tools = pixels.Instruments(image, crown_px, index, height)
    trees, at_sites = pixels.look(tools, ovals, nearest(ovals.middles)[:, 1:], spots, report)
    vacant = at_sites.get("shown", np.empty(0, bool))
    if len(boxes) and len(vacant):
        around = nearest(spots.middles)
        usual = (np.median(trees[name][around], axis=1) for name in ("crown", "ground_colour"))
        vacant &= ~sites.hold_a_tree(at_sites["colour"], *usual)
    frames = geometry.around(pairs(spots.middles), _SPOT_STEPS * np.abs(spots.along)[:, None])
    is_gap = np.flatnonzero((vacant & ~at_sites.get("track", vacant))[:gap_count])
    places, empty = from_one(places, empty.where(is_gap))
    gaps, is_lost = Spots(frames[is_gap], empty), gap_count + np.flatnonzero(vacant[gap_count:])
    lost = spots.where(is_lost)
    if blocks is None:
        block = np.append(places.block[nearest(lost.middles)[:, :1]], is_lost * 0)[: len(is_lost)]
    else:
        block = blocks_at(blocks, lost.middles)
    found = Survey(ovals, places, gaps, Spots(frames[is_lost], _lost_places(lost, gaps, block)))
    if len(boxes):
        _measures(found, tools, trees, widths_m)
    if then and len(boxes):
        now = {**found.columns, "crown_diameter_m": widths_m}
        found.columns |= _changes(then, frame.to_ground(ovals.middles), now)
        found.about["flight_offset_m"] = round(abs(then.match.shift), 2)
    return found
