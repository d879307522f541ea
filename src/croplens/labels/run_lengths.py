"""COCO's run lengths. pycocotools trusts them, and a damaged one would end the process."""

from typing import Any

import numpy as np
import shapely

from croplens.imagery.photo import MAX_PIXELS
from croplens.labels.example import traced

_MORE, _NEGATIVE, _BITS = 0x20, 0x10, 5


def _unpacked(text: str) -> list[int]:
    """Five bits a letter, lowest first. From the fourth on, each is less the one two before."""
    counts: list[int] = []
    value = shift = 0
    for letter in text.encode("ascii"):
        bits = letter - ord("0")
        if not 0 <= bits < 2 * _MORE or shift > 32:
            raise ValueError("its run lengths are damaged")
        value, shift = value | bits % _MORE << shift, shift + _BITS
        if not bits & _MORE:
            value -= bool(bits & _NEGATIVE) << shift
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


def outline_of(code: dict[str, Any]) -> shapely.Geometry:
    """Runs go down each column in turn, and begin with background."""
    height, width = map(int, code["size"])
    given = code["counts"]
    counts = _unpacked(given) if isinstance(given, str) else list(map(int, given))
    if not (height > 0 and 0 < height * width == sum(counts) <= MAX_PIXELS and min(counts) >= 0):
        raise ValueError(f"its run lengths do not fill {width} × {height} pixels")
    # Only the columns that the object touches are laid out.
    left, counts[0] = divmod(counts[0], height)
    if len(counts) % 2:
        counts[-1] %= height
    pixels = np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(-1, height).T
    return shapely.transform(traced(pixels), lambda corners: corners + np.array([left, 0]))
