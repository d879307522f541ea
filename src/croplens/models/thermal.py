"""A model that tells sprayed canopies from missed ones by their temperatures."""

from typing import NamedTuple

import numpy as np

from croplens.core.errors import ModelError
from croplens.core.files import PathLike
from croplens.labels.photos import UNKNOWN
from croplens.models.model import Model, load_model

ARCHITECTURE = "thermal-logistic"
CLASSES = ("missed", "sprayed")
CELSIUS, COUNTS = "canopy-celsius", "canopy-counts"
"""The card's `preprocessing`."""


class Answer(NamedTuple):
    label: str = UNKNOWN
    confidence: float | None = None
    flag: str | None = None
    """Why the label is unknown."""


def load_thermal_model(model: PathLike | Model) -> Model:
    loaded = load_model(model)
    if loaded.card.architecture != ARCHITECTURE or loaded.card.classes != CLASSES:
        name = "the model" if isinstance(model, Model) else model
        raise ModelError(
            f"{name}: reads colours, not temperatures; make a thermal model with "
            "`croplens spray --cards FILE --save-model FILE`"
        )
    return loaded


def _objection(model: Model, is_celsius: bool, date: str | None) -> str | None:
    scores = model.card.validation
    if not scores.get("beats_baseline"):
        return "the model does no better than the baseline"
    if is_celsius != (model.card.preprocessing == CELSIUS):
        return "the model learnt from " + ("relative values" if is_celsius else "°C")
    if date and scores.get("only_for_dates") and date not in scores["only_for_dates"]:
        return "the model holds only for the day that it learnt from"
    return None


def judge(model: Model, features: np.ndarray, is_celsius: bool, date: str | None) -> list[Answer]:
    """An answer for each row of canopy features, all from images of one kind and one date."""
    if objection := _objection(model, is_celsius, date):
        return [Answer(flag=objection)] * len(features)
    chances, strangeness = model.engine.calculate(features)
    answers = []
    for row, strange in zip(chances.tolist(), strangeness.ravel() > 1, strict=True):
        confidence = round(max(row), 4)
        if strange:
            answers.append(Answer(flag="unlike the canopies that the model learnt from"))
        elif confidence < model.card.threshold:
            answers.append(Answer(UNKNOWN, confidence, "too close to call"))
        else:
            answers.append(Answer(CLASSES[np.argmax(row)], confidence))
    return answers
