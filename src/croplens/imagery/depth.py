"""16-bit and float values as 8-bit, by one factor for the whole image."""

import numpy as np

_FULL_SCALES = (1.0, 255.0, 1023.0, 4095.0, 16383.0, 65535.0)


def white_level(sample: np.ndarray) -> float:
    """The value to show as white, from a sample of pixels (one a row) without nodata.

    Data that fills most of a usual range keeps that range, so it equals its 8-bit copy.
    Anything else, such as reflectance, is stretched.
    """
    sample = sample[np.isfinite(sample).all(axis=1)]
    brightest = sample.max(initial=0)
    # A border that is pure black or white says nothing about the exposure.
    ground = sample[(sample.max(axis=1) > 0) & (sample.min(axis=1) < brightest)]
    high = float(np.percentile(ground, 99.9)) if len(ground) else float(brightest)
    fitting = (full for full in _FULL_SCALES if 0.5 * full < high <= full)
    return next(fitting, high * 1.1 or 1.0)


def to_8_bit(values: np.ndarray, white: float) -> np.ndarray:
    scaled = np.multiply(values, 255 / white, dtype=np.float32)
    scaled += 0.5
    # fmax also turns NaN into black.
    return np.fmax(scaled, 0, out=scaled).clip(max=255, out=scaled).astype(np.uint8)
