"""How far a tree count may be off.

The margin grows with the share of detections that are close calls, and with the disagreement of
the second opinion. Its weights are fitted to orchards that models had never seen.
"""

import math
from typing import NamedTuple

import numpy as np

CLOSE_CALL = 0.1
"""A score this near the threshold, on either side, could have gone the other way."""
UNRELIABLE_SHARE = 0.15
_LEAST_SHARE = 0.02
_PER_CLOSE_CALL = 0.3
_PER_DISAGREEMENT = 0.3


class CountRange(NamedTuple):
    low: int
    high: int
    reliable: bool


def close_calls(scores: np.ndarray, threshold: float) -> np.ndarray:
    """How many scores lie just under the threshold, and how many just reach it."""
    return np.histogram(scores, threshold + np.array([-CLOSE_CALL, 0, CLOSE_CALL]))[0]


def count_range(count: int, near_misses: int, near_passes: int, disagreement: float) -> CountRange:
    shared = count * (_LEAST_SHARE + _PER_DISAGREEMENT * disagreement)
    below, above = (shared + _PER_CLOSE_CALL * near for near in (near_passes, near_misses))
    reliable = max(below, above) <= max(UNRELIABLE_SHARE * count, 1)
    return CountRange(max(0, math.floor(count - below)), math.ceil(count + above), reliable)
