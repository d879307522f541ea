"""DJI's newer radiometric JPEG. Its counts follow temperature, but its calibration is secret."""

from collections.abc import Sequence

import numpy as np

_SENSORS = ((640, 512), (1280, 1024), (320, 256))


def read(segments: Sequence[tuple[str, bytes]]) -> np.ndarray | None:
    """The counts in a JPEG's application segments, or None. The picture may be larger."""
    stored = b"".join(data for name, data in segments if name == "APP3")
    for width, height in _SENSORS:
        if len(stored) == 2 * width * height:
            return np.frombuffer(stored, "<u2").reshape(height, width)
    return None
