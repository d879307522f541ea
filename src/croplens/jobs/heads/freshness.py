"""How yellow a broccoli head is, and the grades for that."""

import bisect
import math
from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from croplens.core.errors import OptionError
from croplens.imagery.thresholds import Search, otsu

SALEABLE_UP_TO_PERCENT = 10
TRADE_BOUNDS = (1.0, 5.0, 10.0, 50.0)
BUD_CM = 0.3
"""The width of a bud that is about to open."""

_LOG = np.log(np.arange(256, dtype=np.float32) + 10)  # the offset quietens noise in the dark
_LOWEST, _BIN, _BINS = -1.5, 0.02, 256
_YELLOW_FROM = 0.5
_CONTRAST, _STARK, _DOUBT = 0.4, 1.0, 0.4
_TRACE, _LEAST_SPOT_PX = 0.01, 4
_MOST_WARMTH, _MOST_COOLNESS = 0.36, -0.45


def warmth(surroundings: np.ndarray) -> float:
    """The logarithm of red over blue in the light, from the brightest pixels around a head."""
    darkest, brightest = surroundings.min(axis=1), surroundings.max(axis=1)
    usable = (brightest < 254) & (darkest > 12)
    if np.count_nonzero(usable) < 20:
        return 0.0
    darkest, surroundings = darkest[usable], surroundings[usable]
    red, _, blue = surroundings[darkest >= np.quantile(darkest, 0.8)].mean(axis=0)
    return float(np.clip(math.log(red / blue), _MOST_COOLNESS, _MOST_WARMTH))


def yellowness(pixels: np.ndarray, light: float = 0) -> np.ndarray:
    """How far blue falls short of green, less how far red does. Exposure makes no difference.

    Red beyond green counts only a little, so that brown soil is not yellow.
    """
    red, green, blue = _LOG[pixels].T
    lack, redness = green - blue - 0.55 * light, red - green - 0.45 * light
    return lack + np.minimum(2.5 * redness, lack / 2)


def _median(counts: np.ndarray, low: int, high: int) -> float:
    total = counts[low:high].cumsum()
    return _LOWEST + _BIN * (low + int(np.searchsorted(total, total[-1] / 2)) + 0.5)


def _cut(counts: np.ndarray, low: int, high: int, search: Search) -> int | None:
    """Otsu's method parts any histogram, so a cut counts only if it parts green from yellow.

    One that falls within either colour is tried again on the side towards the other.
    """
    start, end = low, high
    while np.count_nonzero(counts[low:high]) > 1:
        cut = low + search(counts[low:high])
        if _median(counts, cut, high) < _YELLOW_FROM:
            low = cut
        elif _median(counts, low, cut) >= _YELLOW_FROM:
            high = cut
        else:
            contrast = _median(counts, cut, end) - _median(counts, start, cut)
            return cut if contrast >= _CONTRAST else None
    return None


def _first_yellow_bin(counts: np.ndarray, search: Search) -> int:
    if np.count_nonzero(counts) > 1:
        # No light makes two colours differ this much, so here it need not be known so well.
        first = search(counts)
        green, yellow = _median(counts, 0, first), _median(counts, first, _BINS)
        if yellow - green >= _STARK and green - _DOUBT < _YELLOW_FROM < yellow + _DOUBT:
            return first
    cut = _cut(counts, 0, _BINS, search)
    if cut is None:
        return 0 if _median(counts, 0, _BINS) >= _YELLOW_FROM else _BINS
    # Where part of a head is in shade, either side may still hold both colours.
    if _LOWEST + _BIN * cut >= _YELLOW_FROM + _CONTRAST / 2:
        return _cut(counts, 0, cut, search) or cut
    if _LOWEST + _BIN * cut < _YELLOW_FROM - _CONTRAST:
        return _cut(counts, cut, _BINS, search) or cut
    return cut


def _spots(yellow: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's spot, and each spot's area; number 0 is what is not yellow, with no area."""
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(yellow.view(np.uint8))
    return numbers, np.append(0, stats[1:, cv2.CC_STAT_AREA])


def yellow_pixels(
    rgb: np.ndarray, head: np.ndarray, bud_px: float = 0, search: Search = otsu
) -> np.ndarray:
    """Which pixels of the head are yellow. `rgb` should show some of its surroundings too.

    On a head that is otherwise green, specks much smaller than a bud are glints or noise.
    """
    step = 1 + max(head.shape) // 48
    light = warmth(rgb[::step, ::step][~head[::step, ::step]])
    bins = ((yellowness(rgb[head], light) - _LOWEST) / _BIN).clip(0, _BINS - 1).astype(np.uint8)
    yellow = np.zeros_like(head)
    yellow[head] = bins >= _first_yellow_bin(np.bincount(bins, minlength=_BINS), search)
    if 0 < np.count_nonzero(yellow) < _TRACE * len(bins):
        numbers, areas = _spots(yellow)
        return (areas >= max(_LEAST_SPOT_PX, bud_px**2 / 4))[numbers]
    return yellow


def yellow_buds(yellow: np.ndarray, bud_px: float) -> int:
    """How many buds the yellow spots are, given the width of one."""
    areas = _spots(yellow)[1][1:]
    return int(np.maximum((areas / (math.pi / 4 * bud_px**2)).round(), 1).sum())


def grade(yellow_percent: float, buds: int | None) -> int:
    """`buds` is None where the pixels are too coarse to show single ones."""
    if buds is not None and 0 < buds <= 3 and yellow_percent < 5:
        return 1
    if not yellow_percent:
        return 0
    return (
        3 if yellow_percent < 5 else 5 if yellow_percent <= 50 else 7 if yellow_percent <= 75 else 9
    )


def trade_grade(yellow_percent: float, bounds: Sequence[float]) -> int:
    """From 1, the best, to 5. A share on a bound has the better grade."""
    return bisect.bisect_left(bounds, yellow_percent) + 1


def parse_bounds(bounds: str | Sequence[float]) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, bounds.split(",") if isinstance(bounds, str) else bounds))
    except ValueError:
        numbers = ()
    rising = all(low < high for low, high in pairwise(numbers))
    if len(numbers) != 4 or not (rising and numbers[0] >= 0 and numbers[-1] < 100):
        raise OptionError(
            f"trade bounds must be four rising percentages, as 1,5,10,50; not {bounds!r}"
        )
    return numbers
