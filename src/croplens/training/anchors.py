"""Anchor boxes that suit the labelled ones. This needs no torch."""

import numpy as np

_MOST_BOXES = 20_000
_TRIES = 5
CURVE_UP_TO = 12


def shaped(sides: tuple[float, ...], ratios: tuple[float, ...] = (0.5, 1, 2)) -> np.ndarray:
    """The width and height of each side in each proportion."""
    return np.array([(side / ratio**0.5, side * ratio**0.5) for side in sides for ratio in ratios])


STOCK = shaped((128, 256, 512))


def _overlaps(extents: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """The IoU of each box with each anchor, when they have one centre."""
    shared = np.minimum(extents[:, None], anchors).prod(axis=2)
    return shared / (extents.prod(axis=1)[:, None] + anchors.prod(axis=1) - shared)


def mean_iou(extents: np.ndarray, anchors: np.ndarray) -> float:
    return round(float(_overlaps(extents, anchors).max(axis=1).mean()), 4)


def _settled(extents: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    for _ in range(50):
        nearest = _overlaps(extents, anchors).argmax(axis=1)
        counts = np.bincount(nearest, minlength=len(anchors))[:, None]
        sums = np.column_stack([np.bincount(nearest, side, len(anchors)) for side in extents.T])
        moved = np.where(counts, sums / counts.clip(1), anchors)
        if np.allclose(moved, anchors, rtol=1e-3):
            break
        anchors = moved
    return anchors


def cluster(extents: np.ndarray, k: int) -> np.ndarray:
    """k-means with 1 - IoU as the distance: the best of a few tries, smallest first."""
    rng = np.random.default_rng(0)
    extents = rng.permutation(extents)[:_MOST_BOXES]
    tries = [_settled(extents, rng.choice(extents, k, k > len(extents))) for _ in range(_TRIES)]
    best = max(tries, key=lambda anchors: mean_iou(extents, anchors))
    return best[best.prod(axis=1).argsort()]


def curve(extents: np.ndarray) -> dict[str, float]:
    """The mean IoU for each number of anchors."""
    return {str(k): mean_iou(extents, cluster(extents, k)) for k in range(1, CURVE_UP_TO + 1)}
