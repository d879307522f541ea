"""Parting a histogram in two, by Otsu's criterion."""

from collections.abc import Callable

import numpy as np

Search = Callable[[np.ndarray], int]
"""From a histogram with at least two filled bins to the first bin of its upper side."""

_PARTICLES, _ROUNDS = 20, 30
_INERTIA, _PULL = 0.7, 1.5


def _separation(counts: np.ndarray) -> np.ndarray:
    """The variance between the two sides, for a cut after each bin but the last."""
    shares = counts / counts.sum()
    lower, moment = shares.cumsum(), (shares * np.arange(len(counts))).cumsum()
    both = (lower * (1 - lower))[:-1]
    return np.where(both > 1e-12, (moment[-1] * lower - moment)[:-1] ** 2 / both.clip(1e-12), 0)


def otsu(counts: np.ndarray) -> int:
    """The best cut, by trying all of them."""
    return int(_separation(counts).argmax()) + 1


def swarm(counts: np.ndarray) -> int:
    """The same by particle swarm optimisation, with a fixed seed."""
    fitness, rng = _separation(counts), np.random.default_rng(0)
    filled = np.flatnonzero(counts)
    low, high = filled[0], filled[-1] - 1
    places = best = np.linspace(low, high, _PARTICLES)
    speeds = np.zeros(_PARTICLES)

    def worth(cuts: np.ndarray) -> np.ndarray:
        return fitness[cuts.round().astype(int)]

    for _ in range(_ROUNDS):
        own, social = _PULL * rng.random((2, _PARTICLES))
        leader = best[worth(best).argmax()]
        speeds = _INERTIA * speeds + own * (best - places) + social * (leader - places)
        places = (places + speeds).clip(low, high)
        best = np.where(worth(places) > worth(best), places, best)
    return round(best[worth(best).argmax()]) + 1


SEARCHES: dict[str, Search] = {"otsu": otsu, "swarm": swarm}
