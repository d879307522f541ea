"""Training a detector: from examples to a validated model."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from croplens.core.errors import TrainingError
from croplens.core.progress import Progress, silent
from croplens.labels.example import Example
from croplens.models.card import Card, TrainingSet
from croplens.models.model import Model
from croplens.models.scores import IOU, best_threshold, match_model, summarise
from croplens.training import weights
from croplens.training.budget import Budget
from croplens.training.crops import CropSampler, object_sizes_px
from croplens.training.loop import Batches, Checkpoint, fit
from croplens.training.recipes import centre_point as recipe

IMAGENET_SET = TrainingSet(
    "ImageNet-1k, through the backbone's weights",
    "Apache-2.0 (the weights)",
    f"https://huggingface.co/timm/{recipe.BACKBONE}",
)


@dataclass(frozen=True)
class Plan:
    training: Sequence[Example]
    validation: Sequence[Example]
    sets: Sequence[TrainingSet]
    start: Model | Path | str
    """A model, a folder with the backbone's weights, "imagenet" or "scratch"."""
    budget: Budget
    seed: int = 0
    strength: float = 0.5
    """Of the augmentation, from 0 to 1. Short runs on one farm do better with less."""
    ground_cm: float | None = None
    """The card's ground resolution, where the examples' own would not be typical."""

    @property
    def classes(self) -> list[str]:
        return sorted({str(label) for example in self.training for label in example.labels})

    def fingerprint(self) -> str:
        start = self.start.onnx if isinstance(self.start, Model) else str(self.start).encode()
        digest = hashlib.sha256(start + f"{recipe.NAME} {self.seed} {self.classes}".encode())
        for example in self.training:
            digest.update(example.boxes.tobytes() + example.labels.tobytes() + example.area.wkb)
        return digest.hexdigest()


def _starting_network(plan: Plan) -> tuple[recipe.Network, tuple[TrainingSet, ...]]:
    """The network, and the data that has gone into it so far."""
    torch.manual_seed(plan.seed)
    network, start = recipe.Network(len(plan.classes)), plan.start
    if start == "scratch":
        return network, ()
    network.freeze_stem()
    if isinstance(start, Model):
        stored = weights.stored_weights(start, network)
        network.continue_from(stored, start.card.classes, plan.classes)
        return network, start.card.training_sets
    weights.load_backbone(network, recipe.BACKBONE, start if isinstance(start, Path) else None)
    return network, (IMAGENET_SET,)


def _ground_cm(examples: Sequence[Example]) -> float | None:
    sizes = zip(examples, object_sizes_px(examples), strict=True)
    known = [e.image.gsd_cm * size for e, size in sizes if e.image.gsd_cm and e.count]
    return round(float(np.median(known)) / recipe.OBJECT_PX, 2) if known else None


def _closing_seconds(validation: Sequence[Example]) -> float:
    """A generous estimate for export, validation, and starting and ending the process."""
    decoded = sum(min(e.image.width * e.image.height, 1e8 + e.area.area) for e in validation)
    return 5 + 0.15 * len(validation) + 0.06 * decoded / 1e6


def train_detector(plan: Plan, checkpoint: Path | None, progress: Progress = silent) -> Model:
    """Train, then set the threshold on the validation examples and record the scores there."""
    if not all(any(e.count for e in part) for part in (plan.training, plan.validation)):
        raise TrainingError(
            "too few labelled objects to train on some and validate on others; "
            "label more, or give validation data with --val"
        )
    classes = plan.classes
    network, inherited = _starting_network(plan)

    def batches_from(step: int) -> Batches:
        crops = CropSampler(plan.training, recipe.OBJECT_PX, plan.strength, plan.seed + step)
        draws = range(recipe.BATCH)
        return lambda: recipe.batch([crops.draw(recipe.CROP_PX) for _ in draws], classes)

    steps = fit(
        network,
        batches_from,
        recipe.loss,
        learning_rate=7e-4 if isinstance(plan.start, Model) else 1.5e-3,
        budget=plan.budget,
        reserve_seconds=_closing_seconds(plan.validation),
        checkpoint=Checkpoint(checkpoint, plan.fingerprint()) if checkpoint else None,
        progress=progress,
    )
    card = Card(
        task="detect",
        architecture=recipe.NAME,
        classes=tuple(classes),
        threshold=0.5,
        object_px=recipe.OBJECT_PX,
        ground_cm=plan.ground_cm or _ground_cm(plan.training),
        training_sets=tuple(dict.fromkeys((*inherited, *plan.sets))),
    )
    draft = weights.export(network, card)
    matches = []
    for number, example in enumerate(plan.validation):
        progress("Validating", number / len(plan.validation))
        matches.append(match_model(draft, example))
    threshold = best_threshold(matches)
    scores = {"iou": IOU, "steps": steps, **summarise(matches, threshold, classes)}
    return weights.with_card(draft.onnx, replace(card, threshold=threshold, validation=scores))
