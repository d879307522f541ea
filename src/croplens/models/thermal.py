"""A model that tells sprayed canopies from missed ones by their temperatures."""

from typing import NamedTuple

import numpy as np

from croplens.core.errors import ImageError, ModelError
from croplens.core.files import PathLike
from croplens.imagery.source import Window
from croplens.imagery.thermal import Thermal
from croplens.labels.photos import UNKNOWN
from croplens.models import framing
from croplens.models.classifier import name_maps
from croplens.models.model import THERMAL, Model, load_model

ARCHITECTURE = THERMAL
CLASSES = ("missed", "sprayed")
CELSIUS, COUNTS = "canopy-celsius", "canopy-counts"
"""The card's `preprocessing`."""


class Answer(NamedTuple):
    label: str = UNKNOWN
    confidence: float | None = None
    flag: str | None = None
    """Why the label is unknown."""


def reads_pictures(model: Model) -> bool:
    """Whether it looks at the temperatures themselves, and not at a few figures about them."""
    return model.card.preprocessing in framing.THERMAL


def load_thermal_model(model: PathLike | Model) -> Model:
    loaded = load_model(model)
    name = "the model" if isinstance(model, Model) else model
    if reads_pictures(loaded):
        if sorted(each.lower() for each in loaded.card.classes) != list(CLASSES):
            raise ModelError(
                f"{name}: knows {', '.join(loaded.card.classes)}; train it on the classes "
                "sprayed and missed, or run it with `croplens predict`"
            )
    elif loaded.card.architecture != ARCHITECTURE or loaded.card.classes != CLASSES:
        raise ModelError(
            f"{name}: reads colours, not temperatures; make a thermal model with "
            "`croplens spray --cards FILE --save-model FILE`"
        )
    return loaded


def _objection(model: Model, is_celsius: bool, date: str | None) -> str | None:
    scores = model.card.validation
    if not scores.get("beats_baseline"):
        return "the model does no better than the baseline"
    if is_celsius != (model.card.preprocessing in (CELSIUS, framing.CELSIUS)):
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


def judge_picture(model: Model, image: Thermal, box: np.ndarray | None) -> Answer:
    """For a model that `reads_pictures`: of the whole frame, or of one crown's box."""
    if objection := _objection(model, image.is_celsius, image.date):
        return Answer(flag=objection)
    window = Window(0, 0, image.width, image.height)
    if box is not None:
        low, high = np.floor(box[:2]).astype(int), np.ceil(box[2:]).astype(int)
        window = Window(*low.tolist(), *(high - low).tolist()).meeting(window)
    try:
        rgb = framing.middle(model.card, framing.thermal_rgb(model.card, image, window))
    except ImageError as error:
        return Answer(flag=error.cause)
    (label, _, confidence), _ = name_maps(model, model.engine.run(rgb))
    return Answer(label.lower(), confidence, "too close to call" if label == UNKNOWN else None)
