"""What a model file says about itself."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from croplens.core.errors import ModelError

FORMAT_VERSION = 1
METADATA_KEY = "croplens"
TASKS = ("classify", "detect", "segment")


@dataclass(frozen=True)
class TrainingSet:
    name: str
    licence: str = "not recorded"
    source: str = ""


@dataclass(frozen=True)
class Card:
    task: str
    architecture: str
    classes: tuple[str, ...]
    threshold: float = 0.5
    """Detections that score lower are dropped; a photo named with less confidence is unknown."""
    object_px: float = 26.0
    """The size in pixels at which the network knows objects best."""
    ground_cm: float | None = None
    """The ground resolution at which its training objects had that size, if known."""
    frame_px: int | None = None
    """For models of close-ups: a photo is resized to the area of a square with this side."""
    scale: float | None = None
    """For other segmenters: the factor by which an image of unknown resolution is resized."""
    precision: str = "float32"
    preprocessing: str = "rgb-0-255"
    validation: dict[str, Any] = field(default_factory=dict)
    training_sets: tuple[TrainingSet, ...] = ()
    format_version: int = FORMAT_VERSION

    def to_json(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False)

    @staticmethod
    def from_json(text: str) -> "Card":
        try:
            fields = json.loads(text)
            if fields["format_version"] > FORMAT_VERSION or fields["task"] not in TASKS:
                raise ModelError("was made by a later version of CropLens; upgrade to use it")
            fields["classes"] = tuple(map(str, fields["classes"]))
            fields["training_sets"] = tuple(TrainingSet(**s) for s in fields["training_sets"])
            card = Card(**fields)
            if not (card.classes and 0 < card.threshold < 1 and 4 <= card.object_px <= 2048):
                raise ValueError("its classes, threshold or object size are impossible")
            if not (28 <= (card.frame_px or 28) <= 2048 and 0 < (card.scale or 1) <= 4):
                raise ValueError("its frame or scale is impossible")
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(f"its card is damaged ({error})") from error
        return card
