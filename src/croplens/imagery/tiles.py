"""Overlapping tiles whose cores cover an image exactly once."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from affine import Affine

from croplens.imagery.source import Window

ALIGN = 32
"""Tiles lie multiples of this apart, so a network sees the same grid in each of them."""


class Tile(NamedTuple):
    core: Window
    """The ground that this tile answers for."""
    window: Window
    """The core with its context. At the image's edge it runs on into black, as in training."""


class Strips(NamedTuple):
    """A value for each pixel of a resized image, in strips from top to bottom."""

    parts: Iterable[np.ndarray]
    scaling: Affine
    """From the image to these pixels."""


def aligned(length: float) -> int:
    return math.ceil(length / ALIGN) * ALIGN


def _step(length: int, longest: int) -> int:
    """Equal steps, so that every window has one shape and none is mostly empty."""
    return aligned(length / math.ceil(length / longest))


def tile_rows(extent: Window, side: int, margin: int) -> list[list[Tile]]:
    """Rows of tiles, at most `side` pixels square, with `margin` pixels around each core.

    `side` and twice the `margin` must be multiples of `ALIGN`.
    """
    width, height = (_step(length, side - 2 * margin) for length in extent[2:])
    cells = (
        [Window(x, y, width, height) for x in range(0, extent.width, width)]
        for y in range(0, extent.height, height)
    )
    return [[Tile(cell.meeting(extent), cell.grown(margin)) for cell in row] for row in cells]
