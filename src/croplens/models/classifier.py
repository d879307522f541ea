"""A name for a whole photo."""

import json
from collections.abc import Collection
from typing import NamedTuple

import cv2
import numpy as np

from croplens.core.errors import ModelError
from croplens.imagery.image import Image
from croplens.labels.photos import UNKNOWN
from croplens.models import framing, ground
from croplens.models.head import DECLINE
from croplens.models.model import Model, load_model

ARCHITECTURE = "convnext-prototypes"
SIDE_PX = framing.SIDE_PX
SEVERITIES_KEY = "croplens.severities"
"""A model that names and grades at once lists there the severity of each of its prototypes."""


class Naming(NamedTuple):
    label: str
    """The best guess, or `unknown` if the confidence is below the model's threshold."""
    best_guess: str
    confidence: float


def pool(maps: list[np.ndarray]) -> np.ndarray:
    """Each map's means and, for all but the last, its maxima, which keep small spots in view."""
    flat = [each.reshape(len(each), -1) for each in maps]
    parts = [part for each in flat for part in (each.mean(axis=1), each.max(axis=1))]
    return np.concatenate(parts[:-1])


def _maps(model: Model, image: Image) -> list[np.ndarray]:
    if model.card.architecture == ground.ARCHITECTURE:
        return [ground.middle_cells(model, image)]
    run = load_model(model, "classify").engine.run
    rows = [list(map(run, row)) for row in framing.pictures(model.card, image)]
    if len(rows) == len(rows[0]) == 1:
        return rows[0][0]
    return [np.block([[maps[0] for maps in row] for row in rows])]


def _compare(model: Model, maps: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    head, features = model.head, pool(maps)
    if features.shape != head.space.centre.shape or head.owners.max() >= len(model.card.classes):
        raise ModelError("the model's network does not fit its card")
    return head.compare(features)


def severities(model: Model) -> list[str | None]:
    """Empty for a model that only names."""
    try:
        levels = list(json.loads(model.engine.metadata(SEVERITIES_KEY) or "[]"))
    except (ValueError, TypeError) as error:
        raise ModelError(f"its severities are damaged ({error})") from error
    if levels and len(levels) != len(model.head.owners):
        raise ModelError("its severities do not fit its head")
    return levels


def name_photo(model: Model, image: Image, among: Collection[str] | None = None) -> Naming:
    """Choose among all the model's classes, or only among those given."""
    return name_maps(model, _maps(model, image), among)[0]


def name_and_grade(
    model: Model, image: Image, among: Collection[str] | None = None
) -> tuple[Naming, dict[str, str | None]]:
    """The name and, only from a model that learnt one with it, the `named_severity`."""
    (naming, best), levels = name_maps(model, _maps(model, image), among), severities(model)
    if not levels:
        return naming, {}
    return naming, {"named_severity": None if naming.label == UNKNOWN else levels[best]}


def name_maps(
    model: Model, maps: list[np.ndarray], among: Collection[str] | None = None
) -> tuple[Naming, int]:
    """The name for the network's outputs, and the prototype that gave it."""
    classes, owners = model.card.classes, model.head.owners
    logits, likeness = _compare(model, maps)
    if among is not None:
        logits[[owner != DECLINE and classes[owner] not in among for owner in owners]] = -np.inf
    best, confidence = model.head.verdict(logits, likeness)
    guess = classes[owners[best]]
    label = guess if confidence >= model.card.threshold else UNKNOWN
    return Naming(label, guess, round(confidence, 4)), best


def evidence(model: Model, image: Image, name: str) -> np.ndarray:
    """How much each part of the photo speaks for `name` against the runner-up, from 0 to 1.

    The head is linear in the pooled maps, so this is the decision's own sum, cell by cell.
    """
    head, maps = model.head, _maps(model, image)
    logits, _ = _compare(model, maps)
    own = head.owners == model.card.classes.index(name)
    best, rival = (np.where(chosen, logits, -np.inf).argmax() for chosen in (own, ~own))
    weights = head.contrast(int(best), int(rival))
    heat = np.zeros(maps[0].shape[1:], np.float32)
    for each in maps:
        flat, count = each.reshape(len(each), -1), len(each)
        cells = weights[:count] @ flat / flat.shape[1]
        if each is not maps[-1]:
            peaks = weights[count : 2 * count] * (flat.max(axis=1) - np.median(flat, axis=1))
            cells += np.bincount(flat.argmax(axis=1), peaks, flat.shape[1])
        weights = weights[2 * count :]
        heat += (
            cv2.resize(cells.reshape(each.shape[1:]), heat.shape[::-1]) * flat.shape[1] / heat.size
        )
    heat = cv2.GaussianBlur(heat, (0, 0), 1)
    heat = (heat - np.median(heat)).clip(0)
    unseen = (heat.shape * (1 / framing.share_seen(model.card, image) - 1) / 2).round().astype(int)
    return np.pad(heat / max(heat.max(), 1e-9), unseen[:, None])
