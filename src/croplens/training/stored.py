"""The output of a network's frozen layers for views of each photo, worked out once."""

import logging
import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from croplens.imagery.image import open_image, resize
from croplens.labels.photos import Photo
from croplens.models import framing
from croplens.training import backbones, naming
from croplens.training.device import best_device, fast_precision
from croplens.training.features import evenly
from croplens.training.loop import Batches

log = logging.getLogger(__name__)

_MEMORY_BYTES = 2 * 2**30
_LOOKING_SHARE = 0.35  # of the time
_USES = 6  # of each view, in a run of so many steps
_MOST_CROPS = 32  # of a whole photo
_HELD_OUT_TILES = 10  # of a photo
_CROP_SHARES = (0.55, 1.0)  # of each side


class Stored(NamedTuple):
    features: Tensor
    numbers: Tensor

    def batches(self, size: int, seed: int, step: int) -> Batches:
        rng, count = np.random.default_rng([seed, step]), len(self.numbers)

        def draw() -> list[Tensor]:
            chosen = rng.choice(count, min(size, count), replace=False)
            return [part[chosen] for part in self]

        return draw


def _crop(rgb: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    kept = round(len(rgb) * rng.uniform(*_CROP_SHARES))
    top, left = rng.integers(len(rgb) - kept + 1, size=2)
    return resize(rgb[top : top + kept, left : left + kept], side, side)


def _views(
    course: naming.Course, photo: Photo, count: int, varied: bool, rng: np.random.Generator
) -> list[np.ndarray]:
    """Of a tiled photo, its tiles and their flips; of another, itself and crops, half mirrored."""
    image, side = open_image(photo.path), course.card.frame_px or framing.SIDE_PX
    if varied and course.card.preprocessing != framing.TILES:
        large = image.resized(2 * side, 2 * side)
        crops = [_crop(large, side, rng) for _ in range(min(count, _MOST_CROPS) - 1)]
        crops.insert(0, resize(large, side, side))
        return [rgb[:, ::-1] if number % 2 else rgb for number, rgb in enumerate(crops)]
    tiles = [rgb for row in framing.pictures(course.card, image) for rgb in row]
    views = [tiles[index] for index in rng.permutation(len(tiles))]
    views += [rgb[:, ::-1] for rgb in views] * varied
    views += [rgb[::-1] for rgb in views] * varied
    return views[:count]


def _each_view(
    course: naming.Course, photos: Sequence[Photo], count: int, varied: bool, until: float
) -> Iterator[tuple[np.ndarray, Photo]]:
    """It stops when only `until` seconds are left."""
    rng, least = np.random.default_rng(course.plan.seed), 2 * len(course.outputs)
    for done, (_, photo) in enumerate(evenly(photos)):
        if done >= least and course.plan.budget.seconds_left() < until:
            log.warning("The time was enough for %d of the %d photos", done, len(photos))
            return
        course.plan.progress("Looking at photos", done / len(photos))
        yield from ((rgb, photo) for rgb in _views(course, photo, count, varied, rng))


def through(layers: nn.Module, batches: Iterator[Tensor]) -> Tensor:
    """In the fast precision, which also halves the memory."""
    device = best_device()
    layers.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
    with torch.no_grad(), fast_precision(layers, device):
        parts = [layers(batch.to(device).float()).to("cpu", torch.bfloat16) for batch in batches]
    layers.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    return torch.cat(parts)


def _store(
    frozen: nn.Module, course: naming.Course, views: Iterator[tuple[np.ndarray, Photo]]
) -> Stored:
    photos: list[Photo] = []

    def batches() -> Iterator[Tensor]:
        while some := list(islice(views, 4)):
            photos.extend(photo for _, photo in some)
            yield naming.as_batch([rgb for rgb, _ in some])

    return Stored(through(frozen, batches()), course.numbers(photos))


def store(
    frozen: nn.Module, course: naming.Course, samples: int, reserve_seconds: float
) -> tuple[Stored, Stored]:
    """To learn from, and held out. A run that will draw more `samples` gets more views."""
    album, budget, side = course.album, course.plan.budget, course.card.frame_px or framing.SIDE_PX
    blank, until = torch.zeros(2, 3, side, side), -math.inf
    views = min(samples // _USES, _MEMORY_BYTES // through(frozen, iter([blank[:1]])).nbytes)
    if budget.minutes:
        free = budget.seconds_left() - reserve_seconds
        affordable = _LOOKING_SHARE * free / (backbones.running_seconds(frozen, blank) / 2)
        views, until = min(views, int(affordable)), reserve_seconds + _LOOKING_SHARE * free
    count = max(views // len(album.training), 1 if budget.minutes else 2)
    held = _each_view(course, album.validation, min(count, _HELD_OUT_TILES), False, until)
    held_out = _store(frozen, course, held)
    return _store(frozen, course, _each_view(course, album.training, count, True, until)), held_out
