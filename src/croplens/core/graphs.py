"""Things that pairs connect."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def groups(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A number for each of `count` things, shared by those that the pairs connect."""
    pairs = sparse.coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return connected_components(pairs, directed=False)[1]
