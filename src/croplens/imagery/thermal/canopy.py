"""Parting a canopy from the ground, and describing its temperatures whatever its size."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from croplens.imagery.source import Window
from croplens.imagery.thermal import Thermal
from croplens.imagery.thresholds import otsu

FEATURES = ("above_ground", "cool_tail", "warm_tail", "mottling", "level")
"""All but the last are differences within one picture."""

_SIDE_PX = 96  # larger pictures are reduced to this, so that sensor noise counts alike in all
_MOST_READ_PX = 1024
_LEAST_PIXELS = 9
_SURROUNDINGS = 0.35  # of a crown's width, on each side
_CLEAR_GAP_C = 3.0
_CLEAR_SPLIT = 0.78  # the variance that a split explains; one bell curve gives 0.64, a ramp 0.75
_SQUARE = np.ones((3, 3), np.uint8)


class Canopy(NamedTuple):
    mask: np.ndarray
    """Over the window that was read, at a reduced size."""
    level: float
    """The median."""
    ground: float | None
    """None if no ground could be told from the canopy."""
    features: np.ndarray


def _reduced(values: np.ndarray) -> np.ndarray:
    factor = _SIDE_PX / math.sqrt(values.size)
    if factor >= 1:
        return values
    size = np.maximum(np.multiply(values.shape[::-1], factor).round(), 1).astype(int)
    return cv2.resize(values, size, interpolation=cv2.INTER_AREA)


def _split(known: np.ndarray, is_celsius: bool) -> tuple[float, bool]:
    """Otsu's threshold, and whether the values do fall into two groups."""
    # The sky, or an engine, must not be the one thing that is parted from the rest.
    values = known.astype(float).clip(*np.percentile(known, (2, 98)))
    if np.ptp(values) < 1e-6:
        return np.inf, False
    counts, edges = np.histogram(values, 256)
    threshold = edges[otsu(counts)]
    warm = values > threshold
    gap = values[warm].mean() - values[~warm].mean()
    explained = warm.var() * gap**2 / values.var()
    least_c = _CLEAR_GAP_C / 2 if explained > _CLEAR_SPLIT else _CLEAR_GAP_C
    return threshold, bool(gap > least_c if is_celsius else explained > 0.7)


def _parted(
    values: np.ndarray, radius: np.ndarray, is_celsius: bool, is_crown: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of canopy and ground. `radius` is 1 at the crown's edge, or at the frame's."""
    known = ~np.isnan(values)
    within = known & (radius < 1) if is_crown else known
    threshold, clear = _split(values[known], is_celsius)
    cool, warm = values <= threshold, values > threshold
    middle, rim = (
        warm[part].sum() / max(known[part].sum(), 1) for part in (radius < 0.4, radius > 0.9)
    )
    # A faint split counts only if it parts a thing in the middle of a frame from all around it.
    if not clear and (is_crown or abs(middle - rim) < 0.5):
        return within, known & ~within
    # Leaves are cooler than sunlit ground, unless the warm part is plainly the thing in the middle.
    is_warm = middle > 0.5 if is_crown or not clear else middle > 0.85 and rim < 0.1
    return (warm & within, cool) if is_warm else (cool & within, warm)


def _core(mask: np.ndarray) -> np.ndarray:
    """Without the pixels on its edge, which mix leaf and ground, unless little would be left."""
    core = cv2.erode(mask.view(np.uint8), _SQUARE).view(bool)
    return core if core.sum() >= max(_LEAST_PIXELS, mask.sum() / 4) else mask


def find_canopy(image: Thermal, box: np.ndarray | None = None) -> Canopy | None:
    """In the whole frame, or in one crown's box. None if there is too little data."""
    whole = window = Window(0, 0, image.width, image.height)
    start, end = np.reshape(whole.box if box is None else box, (2, 2))
    if box is not None:
        margin = _SURROUNDINGS * (end - start) + 1
        low, high = np.floor(start - margin).astype(int), np.ceil(end + margin).astype(int)
        window = Window(*low.tolist(), *(high - low).tolist()).meeting(whole)
    if window.width * window.height < _LEAST_PIXELS:
        return None
    values = _reduced(image.values(window, math.ceil(max(window[2:]) / _MOST_READ_PX)))
    x, y = (
        (window[n] + (np.arange(count) + 0.5) * window[n + 2] / count - (start[n] + end[n]) / 2)
        / ((end[n] - start[n]) / 2)
        for n, count in enumerate(values.shape[::-1])
    )
    radius, known = np.hypot(x, y[:, None]), ~np.isnan(values)
    crown = radius < 1
    if known.sum() < _LEAST_PIXELS or (box is not None and 2 * known[crown].sum() < crown.sum()):
        return None
    mask, around = _parted(values, radius, image.is_celsius, box is not None)
    if mask.sum() < _LEAST_PIXELS:
        return None
    core = _core(mask)
    cool, level, warm = np.percentile(values[core], (10, 50, 90))
    ground = float(np.median(values[_core(around)])) if around.sum() >= _LEAST_PIXELS else None
    filled = np.where(core, values - level, 0).astype(np.float32)
    nearby = cv2.blur(filled, (7, 7)) / (cv2.blur(core.astype(np.float32), (7, 7)) + 1e-6)
    mottling = np.abs(filled - nearby)[core].mean()
    # Where leaves fill the picture, its warmest part stands in for the ground.
    above = level - (warm if ground is None else ground)
    features = np.array([above, level - cool, warm - level, mottling, level], float)
    return Canopy(mask, float(level), ground, features)
