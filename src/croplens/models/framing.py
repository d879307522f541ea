"""What a classifier's network is shown of a photo, by the card's `preprocessing`."""

import math
from pathlib import Path

import numpy as np

from croplens.core.errors import ImageError
from croplens.imagery.image import Image, resize
from croplens.imagery.source import Window
from croplens.imagery.thermal import Thermal, open_thermal
from croplens.imagery.thermal.radiometry import Conditions
from croplens.models.card import Card

SIDE_PX = 224
TILES = "rgb-tiles"
"""The middle of a large photo at its own resolution, in up to ten by ten tiles."""
CENTRE = "rgb-centre"
"""The photo with the area of the training photos, in its own shape, cut to `CROP_PX`."""
CELSIUS, COUNTS = "thermal-celsius", "thermal-counts"
"""The same, of the differences from the frame's median."""
THERMAL = (CELSIUS, COUNTS)
TILES_ACROSS = 10
CROP_PX = 299

_SIDES_PX = (128, 572)  # of a square with the scaled photo's area; the second is 640 × 512
_NARROWEST_PX = 80  # Inception's reductions leave nothing of less
_LEVELS_A_DEGREE = np.array([32, 12, 4], np.float32)  # a fine, a middle and a wide range
_USUAL_SPREAD_C = 2.0
_MOST_READ_PX = 1200


def tile_rows(image: Image, side: int) -> list[list[Window]]:
    """None if the photo is smaller than one tile."""
    across, down = (min(length // side, TILES_ACROSS) for length in (image.width, image.height))
    left, top = (image.width - across * side) // 2, (image.height - down * side) // 2
    return [
        [Window(left + column * side, top + row * side, side, side) for column in range(across)]
        for row in range(down if across else 0)
    ]


def working_side(card: Card) -> float:
    return float(np.clip(card.object_px, *_SIDES_PX))


def scaled_size(card: Card, width: int, height: int) -> tuple[int, int]:
    scale = working_side(card) / math.sqrt(width * height)
    return max(round(width * scale), _NARROWEST_PX), max(round(height * scale), _NARROWEST_PX)


def as_thermal(image: Image) -> Thermal:
    if isinstance(image, Thermal):
        return image
    if not Path(image.name).is_file():
        raise ImageError("the model reads temperatures; give arrays to `check_spray`", image.name)
    return open_thermal(Path(image.name), Conditions())


def thermal_rgb(card: Card, image: Thermal, window: Window | None = None) -> np.ndarray:
    """Centred before the network sees them, where 33 to 43 °C would be rounded to quarters."""
    if image.is_celsius != (card.preprocessing == CELSIUS):
        learnt = "relative values" if image.is_celsius else "°C"
        raise ImageError(f"the model learnt from {learnt}", image.name)
    window = window or Window(0, 0, image.width, image.height)
    values = image.values(window, math.ceil(max(window[2:]) / _MOST_READ_PX))
    if np.isnan(values).all():
        raise ImageError("has no temperatures", image.name)
    values = np.nan_to_num(values - np.nanmedian(values))
    if not image.is_celsius:
        values *= _USUAL_SPREAD_C / (values.std() + 1e-6)
    values = resize(values, *scaled_size(card, *window[2:]))
    return (128.5 + values[..., None] * _LEVELS_A_DEGREE).clip(0, 255).astype(np.uint8)


def scaled(card: Card, image: Image) -> np.ndarray:
    """The whole picture, before its middle is cut out."""
    if card.preprocessing in THERMAL:
        return thermal_rgb(card, as_thermal(image))
    return image.resized(*scaled_size(card, image.width, image.height))


def middle(card: Card, rgb: np.ndarray) -> np.ndarray:
    """A card without a frame is of a network that takes any size."""
    top, left = (max(length - CROP_PX, 0) // 2 for length in rgb.shape[:2])
    rgb = np.ascontiguousarray(rgb[top : top + CROP_PX, left : left + CROP_PX])
    return resize(rgb, card.frame_px, card.frame_px) if card.frame_px else rgb


def pictures(card: Card, image: Image) -> list[list[np.ndarray]]:
    """In rows, as they lie in the photo. Most models see just one."""
    side = card.frame_px or SIDE_PX
    if card.preprocessing in (CENTRE, *THERMAL):
        return [[middle(card, scaled(card, image))]]
    if card.preprocessing == TILES and (rows := tile_rows(image, side)):
        return [[np.ascontiguousarray(image.read(tile)) for tile in row] for row in rows]
    return [[image.resized(side, side)]]


def share_seen(card: Card, image: Image) -> np.ndarray:
    """How much of the photo's height and width the pictures cover."""
    side = card.frame_px or SIDE_PX
    if card.preprocessing in (CENTRE, *THERMAL):
        return np.minimum(CROP_PX / np.array(scaled_size(card, image.width, image.height)[::-1]), 1)
    if card.preprocessing == TILES and (rows := tile_rows(image, side)):
        return side * np.array([len(rows) / image.height, len(rows[0]) / image.width])
    return np.ones(2)
