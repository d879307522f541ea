"""Dividing photos into folds, with near-duplicates kept together."""

from collections.abc import Sequence

import cv2
import numpy as np

from croplens.labels.photos import Photo
from croplens.training.split import connected, source_name

FOLDS = 5
_THUMBNAIL_PX = 24
_SAME_PICTURE = 0.98  # correlation of thumbnails
_SAME_SUBJECT = 0.5  # distance of features, as a share of that between two photos of the class
_AT_ONCE = 1024


def thumbnail(rgb: np.ndarray) -> np.ndarray:
    """Small, grey, and of unit length about its mean."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    small = cv2.resize(grey, (_THUMBNAIL_PX, _THUMBNAIL_PX), interpolation=cv2.INTER_AREA)
    small -= small.mean()
    return small / (np.linalg.norm(small) + 1e-6)


def _alike(thumbnails: np.ndarray, features: np.ndarray) -> np.ndarray:
    """The pairs among one class's photos that are one picture, turned, mirrored or retaken."""
    turns = [
        np.rot90(each, n, (1, 2)) for each in (thumbnails, thumbnails[:, ::-1]) for n in range(4)
    ]
    flat = [turn.reshape(len(turn), -1) for turn in turns]
    centred = features - features.mean(axis=0)
    squares = np.square(centred).sum(axis=1)
    pairs = []
    for start in range(0, len(features), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        apart = squares[part, None] + squares - 2 * centred[part] @ centred.T
        same = apart < _SAME_SUBJECT**2 * 2 * squares.mean()
        for turn in flat:
            same |= flat[0][part] @ turn.T > _SAME_PICTURE
        pairs.append(np.add(np.argwhere(same), (start, 0)))
    return np.vstack(pairs)


def assign_folds(
    photos: Sequence[Photo], thumbnails: np.ndarray, features: np.ndarray, seed: int
) -> np.ndarray:
    """A fold for each photo. Each class is spread as evenly as its groups allow."""
    labels = np.array([photo.label for photo in photos])
    standard = features / (features.std(axis=0) + 1e-6)
    first: dict[str, int] = {}
    pairs = [
        (index, first.setdefault(key, index))
        for index, photo in enumerate(photos)
        for key in filter(None, (source_name(photo.path), photo.group))
    ]
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        pairs += own[_alike(thumbnails[own], standard[own])].tolist()
    groups = connected(len(photos), pairs)
    np.random.default_rng(seed).shuffle(groups)
    folds, filled = np.zeros(len(photos), int), {label: np.zeros(FOLDS) for label in set(labels)}
    for group in sorted(groups, key=len, reverse=True):
        sizes = filled[labels[group[0]]]
        folds[group] = fold = sizes.argmin()
        sizes[fold] += len(group)
    return folds
