"""Reading labelled photos, and running a backbone over views of them."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from croplens.core.errors import ImageError
from croplens.core.threads import ordered_map
from croplens.imagery.image import Image, open_image, resize
from croplens.labels.photos import Photo
from croplens.models.classifier import SIDE_PX, pool
from croplens.models.model import Model
from croplens.training.folds import thumbnail
from croplens.training.plan import Plan

log = logging.getLogger(__name__)

View = Callable[[Photo, np.ndarray, np.random.Generator], np.ndarray]
"""Gives a varied picture of `SIDE_PX` square from a photo and its pixels."""

_KEPT_PX = 288  # leaves room to crop


@dataclass(frozen=True)
class Seen:
    photos: list[Photo]
    features: np.ndarray
    """By photo, then by view."""
    thumbnails: np.ndarray
    unreadable: int
    side_px: float = SIDE_PX
    """Of a square with the usual photo's area."""


def small_copy(photo: Photo) -> np.ndarray:
    return _small(open_image(photo.path))


def _small(image: Image) -> np.ndarray:
    return image.resized(min(image.width, _KEPT_PX), min(image.height, _KEPT_PX))


def evenly(photos: Sequence[Photo]) -> list[tuple[int, Photo]]:
    """Numbered, and in an order that keeps the classes in proportion wherever it is cut short."""
    totals, met, ranked = Counter(photo.label for photo in photos), Counter[str](), []
    for number, photo in enumerate(photos):
        ranked.append((met[photo.label] / totals[photo.label], number))
        met[photo.label] += 1
    return [(number, photos[number]) for _, number in sorted(ranked)]


def look_at(
    backbone: Model,
    photos: Sequence[Photo],
    plan: Plan[Photo],
    view: View,
    views: int,
    reserve_seconds: float = -math.inf,
) -> Seen:
    """Features of each photo as it is and in `views - 1` varied views.

    Unreadable photos are named and left out. It stops when only `reserve_seconds` are left.
    """

    sides: list[float] = []

    def one(item: tuple[int, Photo]) -> tuple[int, np.ndarray, np.ndarray] | ImageError:
        number, photo = item
        try:
            image = open_image(photo.path)
            rgb = _small(image)
        except ImageError as error:
            return error
        sides.append(math.sqrt(image.width * image.height))
        rng = np.random.default_rng([plan.seed, number])
        pictures = [
            resize(rgb, SIDE_PX, SIDE_PX),
            *(view(photo, rgb, rng) for _ in range(views - 1)),
        ]
        return number, np.array([pool(backbone.engine.run(p)) for p in pictures]), thumbnail(rgb)

    done, unreadable, least = [], 0, 4 * len({photo.label for photo in photos})
    for count, outcome in enumerate(ordered_map(one, evenly(photos)), 1):
        if isinstance(outcome, ImageError):
            log.warning("Failed: %s", outcome)
            unreadable += 1
        else:
            done.append(outcome)
        plan.progress("Looking at photos", count / len(photos))
        if least <= count < len(photos) and plan.budget.seconds_left() < reserve_seconds:
            log.warning("The time was enough for %d of the %d photos", count, len(photos))
            break
    done.sort(key=lambda outcome: outcome[0])
    features, thumbnails = (np.array([outcome[i] for outcome in done]) for i in (1, 2))
    side_px = float(np.median(sides or [SIDE_PX]))
    return Seen([photos[each[0]] for each in done], features, thumbnails, unreadable, side_px)
