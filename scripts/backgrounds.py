"""Synthetic tree-free ground: soil, grass and field crops, with roads, roofs and vehicles."""

import cv2
import numpy as np

from croplens.jobs.scenery import texture

SIDE = 448
_GROUNDS = [(150, 115, 85), (190, 170, 135), (95, 75, 60), (95, 130, 55), (60, 95, 45),
            (140, 145, 85), (130, 130, 130), (165, 100, 70)]  # fmt: skip


def _surface(rng: np.random.Generator, colour: np.ndarray) -> np.ndarray:
    shape = (SIDE, SIDE)
    light = 1 + rng.uniform(0.02, 0.2) * texture(rng, shape, rng.uniform(-0.4, 0.7))
    if rng.random() < 0.45:  # furrows, mown stripes, crop rows or sheet metal
        angle, period = rng.uniform(0, np.pi), 2 ** rng.uniform(1.7, 5)
        y, x = np.indices(shape)
        waves = np.sin((x * np.cos(angle) + y * np.sin(angle)) * 2 * np.pi / period)
        light = light * (1 + rng.uniform(0.03, 0.3) * waves)
    return light[..., None] * colour


def _ground(rng: np.random.Generator) -> np.ndarray:
    return _surface(rng, rng.choice(_GROUNDS) * rng.uniform(0.8, 1.2) + rng.normal(0, 5, 3))


def _rectangle(rng: np.random.Generator, length: float, width: float) -> np.ndarray:
    corners = cv2.boxPoints((rng.uniform(0, SIDE, 2), (length, width), rng.uniform(0, 180)))
    return cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), [corners.astype(np.int32)], 1) > 0


def tree_free(rng: np.random.Generator) -> np.ndarray:
    patches = (0.5 + texture(rng, (SIDE, SIDE), 0.9) * rng.uniform(0.2, 2)).clip(0, 1)[..., None]
    scene = _ground(rng)
    scene = scene + (_ground(rng) - scene) * patches * (rng.random() < 0.6)
    for _ in range(rng.integers(3)):
        road = _rectangle(rng, 4 * SIDE, rng.uniform(12, 90))
        scene[road] = _surface(rng, np.full(3, rng.uniform(50, 200)))[road]
    sun = rng.integers(-7, 8, 2)
    for _ in range(rng.choice([0, 0, 3, 10])):
        roof = _rectangle(rng, *2 ** rng.uniform(3.5, 7) * rng.uniform(0.5, 1, 2))
        scene[np.roll(roof, sun, (0, 1))] *= rng.uniform(0.3, 0.6)
        paint = rng.uniform(40, 230) + rng.normal(0, 35, 3) * (rng.random() < 0.6)
        scene[roof] = _surface(rng, paint)[roof]
    return cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.3, 0.9)).clip(4, 250).astype(np.uint8)
