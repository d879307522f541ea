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
from croplens.jobs.inventory.sites import Seen, Sites

_NEIGHBOURS = 5
_SPOT_STEPS, _CLEAR_STEPS = 0.55, 0.5
_USUAL_CROWN_PX = 26.0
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


def _measures(found: Survey, tools: pixels.Instruments, seen: Seen, widths: np.ndarray) -> None:
    image, height = tools.image, np.full(len(widths), np.nan)
    if tools.height:
        tops = heights.Tops(*(seen[name] for name in heights.Tops._fields))
        height, found.about["height_raster"] = heights.heights_m(tools.height, tops, widths)
    index, values = vigour.values(
        tools.vigour_index, seen["means"].astype(float), seen["rgb"].astype(float)
    )
    rank, weak = vigour.ranked(values, found.places.block)
    found.about["vigour_index"] = index
    if index != vigour.RGB_INDEX:
        found.about["bands_assumed"] = any(band.assumed for band in tools.vigour_index.bands)
    if tools.vigour_index.given and image.pixel_m:
        offset = Frame.of(image).to_ground(np.array(tools.vigour_index.bands[0].shift))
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


def _spots(found: Sites, places: Places) -> Spots:
    sides = _SPOT_STEPS * np.abs(found.along)[:, None]
    return Spots(geometry.around(pairs(found.middles), sides), places)


class _Crowd:
    """The trees of an image, to ask which stand near a point and what those look like."""

    def __init__(self, ovals: Ovals) -> None:
        self.ovals = ovals
        self._search = KDTree(pairs(ovals.middles), balanced_tree=False, compact_nodes=False)

    def near(self, points: np.ndarray) -> np.ndarray:
        if not (count := min(_NEIGHBOURS + 1, self._search.n)):
            return np.empty((len(points), 0), int)
        return self._search.query(pairs(points), range(1, count + 1), workers=worker_count())[1]

    def clear_of(self, spots: Sites, counted: np.ndarray) -> np.ndarray:
        """Whether each site is free of the `counted` trees, and of their crowns."""
        near = self.near(spots.middles)
        room = pairs(self.ovals.halves[near]).mean(axis=2)
        room = np.maximum(room, _CLEAR_STEPS * np.abs(spots.along)[:, None])
        close = np.abs(self.ovals.middles[near] - spots.middles[:, None]) < room
        return ~(close & counted[near]).any(axis=1)


def _usual(trees: Seen, near: np.ndarray) -> Seen:
    return {name: np.median(trees[name][near], axis=1) for name in ("crown", "ground", "grain")}


def _bare(trees: Seen, near: np.ndarray) -> np.ndarray:
    """Few are, so the costly medians are taken only where the means make it likely."""
    bare = np.zeros(len(near), bool)
    if near.shape[1] == _NEIGHBOURS:
        mean = {name: trees[name][near].mean(axis=1) for name in ("crown", "ground")}
        likely = np.flatnonzero(sites.are_bare(trees["crown"], mean, 2))
        bare[likely] = sites.are_bare(trees["crown"][likely], _usual(trees, near[likely]))
    return bare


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
    crowd, (places, skipped, held) = _Crowd(ovals), find_places(image, ovals.middles, blocks)
    then, spots, count = None, skipped.sites, len(skipped.tree)
    crown_px = float(np.median(geometry.sizes(boxes))) if len(boxes) else _USUAL_CROWN_PX
    if earlier is not None and image.place and image.place.on_earth:
        then = _compared(image, earlier, ovals, widths_m)
        gone = frame.to_pixels(then.match.moved[then.missing])
        steps = np.full(len(gone), 1.5 * crown_px, complex)
        spots = Sites(*map(np.append, spots, (gone, steps, 1j * steps)))
    if index.given and len(boxes):
        shifted = [spectra.aligned(band, image, ovals.middles, crown_px) for band in index.bands]
        index = index._replace(bands=shifted)
    tools, near = (
        pixels.Instruments(image, crown_px, index, height),
        crowd.near(ovals.middles)[:, 1:],
    )
    trees, seen = pixels.look(tools, ovals, near, spots, report)
    vacant, bare = seen.get("shown", np.empty(0, bool)), _bare(trees, near)
    if len(boxes) and len(vacant):
        vacant &= ~sites.hold_a_tree(seen, _usual(trees, crowd.near(spots.middles)))
    free = (vacant & ~seen.get("track", vacant))[:count] & crowd.clear_of(skipped.sites, ~bare)
    both = skipped.where(free), held.where(bare[held.tree])
    empty = Places(*map(np.append, *(each.places for each in both)))
    places, empty = from_one(
        places, empty._replace(area=empty.area * (np.arange(len(empty.area)) < free.sum()))
    )
    gaps = _spots(Sites(*map(np.append, *(each.sites for each in both))), empty)
    lost = spots.where(count + np.flatnonzero(vacant[count:]))
    if blocks is None:
        block = places.block[crowd.near(lost.middles)[:, :1]].sum(axis=1)
    else:
        block = blocks_at(blocks, lost.middles)
    found = Survey(ovals, places, gaps, _spots(lost, _lost_places(lost, gaps, block)))
    if len(boxes):
        _measures(found, tools, trees, widths_m)
        found.columns["weak"] |= bare
    if then and len(boxes):
        now = {**found.columns, "crown_diameter_m": widths_m}
        found.columns |= _changes(then, frame.to_ground(ovals.middles), now)
        found.about["flight_offset_m"] = round(abs(then.match.shift), 2)
    return found
