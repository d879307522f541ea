"""Real heads, recoloured or laid on real foliage, so that the right answer is known."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

LIGHTS = {
    "as taken": (1, 1, 1),
    "bright sun": (1.3, 1.3, 1.25),
    "blue shade": (0.42, 0.5, 0.58),
    "warm light": (1.15, 1, 0.8),
    "evening sun": (1.25, 1, 0.68),
}
_SCENE_PX = 256


class Tile(NamedTuple):
    path: Path
    rgb: np.ndarray
    mask: np.ndarray


def read_tiles(split: Path) -> list[Tile]:
    return [
        Tile(
            path,
            np.ascontiguousarray(cv2.imread(str(path))[..., ::-1]),
            cv2.imread(str(split / "masks" / f"{path.stem}.png"), cv2.IMREAD_GRAYSCALE),
        )
        for path in sorted((split / "images").iterdir())
    ]


def cut_outs(tiles: Sequence[Tile]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The scene around each patch of the masks that has no other near it, with that patch."""
    half = _SCENE_PX // 2
    for _, rgb, mask in tiles:
        _, numbers, _, middles = cv2.connectedComponentsWithStats(mask)
        for number, (x, y) in enumerate(middles.astype(int)[1:], 1):
            around = np.s_[max(y - half, 0) : y + half, max(x - half, 0) : x + half]
            own = numbers[around] == number
            if own.shape == (_SCENE_PX,) * 2 and (own == (mask[around] > 0))[32:-32, 32:-32].all():
                yield rgb[around], own


def recoloured(
    rgb: np.ndarray, head: np.ndarray, percent: float, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """With patches of the head turned a yellow from pale to deep, and their exact share."""
    field = cv2.GaussianBlur(rng.normal(size=head.shape), (0, 0), 4)
    patches = head & (field <= np.quantile(field[head], percent / 100)) & (percent > 0)
    hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)
    hsv[..., 0], hsv[..., 1] = rng.integers(24, 30), rng.integers(115, 200)
    hsv[..., 2] = cv2.convertScaleAbs(hsv[..., 2], alpha=rng.uniform(1, 1.25))
    yellow = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
    return np.where(patches[..., None], yellow, rgb), 100 * patches.sum() / head.sum()


def lit(rgb: np.ndarray, gains: Sequence[float]) -> np.ndarray:
    return cv2.transform(rgb, np.diag(gains).astype(float))


def _moved(picture: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return np.roll(picture, shift.round().astype(int), (0, 1))


def touching(
    one: tuple[np.ndarray, np.ndarray],
    other: tuple[np.ndarray, np.ndarray],
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The second head is pushed against the first until it covers a twentieth of the smaller."""
    angle = rng.uniform(0, 2 * np.pi)
    for distance in range(90, 0, -1):
        shift = distance * np.array([np.sin(angle), np.cos(angle)])
        second = _moved(other[1], shift)
        if (second & one[1]).sum() > 0.05 * min(second.sum(), one[1].sum()):
            break
    return np.where(second[..., None], _moved(other[0], shift), one[0]), one[1] | second


def leaf_cut(
    rgb: np.ndarray, head: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A band of the plant's foliage, an eighth to a quarter of the head wide, lies across it."""
    diameter, angle = 2 * np.sqrt(head.sum() / np.pi), rng.uniform(0, np.pi)
    y, x = np.indices(head.shape) - _SCENE_PX / 2
    across = x * np.cos(angle) + y * np.sin(angle) - rng.uniform(-0.2, 0.2) * diameter
    band = (np.abs(across) < rng.uniform(1 / 16, 1 / 8) * diameter) & (np.hypot(x, y) < diameter)
    foliage = _moved(rgb, diameter * np.array([np.sin(angle), np.cos(angle)]))
    return np.where(band[..., None], foliage, rgb), head & ~band
