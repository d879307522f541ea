"""Train the bundled leaf-and-lesion segmenter.

    python scripts/train_lesions.py DATA [-o MODEL] [--cache FOLDER]

DATA is laid out as docs/benchmarks.md describes. Test splits are never read.
Masks and finished stages are kept in the cache; empty it to start afresh.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from leaf_data import SETS, LeafPhoto, read_set
from leaf_outlines import BACKGROUND, LESION, UNSURE
from leaf_scenes import Composer, Picture, lesion_percent

from croplens.cli.console import progress_bar
from croplens.labels import dataset
from croplens.labels.example import Example
from croplens.models.card import Card, TrainingSet
from croplens.models.mask_scores import score_model, summarise
from croplens.models.model import Model, load_model
from croplens.training import weights
from croplens.training.augment import vary
from croplens.training.budget import Budget
from croplens.training.loop import Batches
from croplens.training.packing import packed
from croplens.training.plan import Plan
from croplens.training.recipes import mask as recipe
from croplens.training.recipes.pyramid import SUBCELLS
from croplens.training.segmentation import FRAME_PX, train_on_batches
from croplens.training.split import hold_out

BUNDLED = Path(__file__).parents[1] / "src/croplens/models/weights/lesions.onnx"
SETS_BY_SHARE = (
    "coffee_severity",
    "plantvillage",
    "apple_field",
    "citrus_leaves",
    "unknown",
    "pests",
)
SIDES = (288, 320, 352)


@dataclass(frozen=True)
class Stage:
    steps: int
    shares: tuple[float, ...]
    strength: float
    by_lesions: bool = False
    """Whether coffee leaves are drawn more often the more lesions they have."""


# The second stage dwells on the masks that people drew: only they show pale lesions and haloes.
STAGES = (
    Stage(12_000, (0.29, 0.35, 0.16, 0.09, 0.06, 0.05), 0.55),
    Stage(4500, (0.6, 0.2, 0.09, 0.05, 0.03, 0.03), 0.35, by_lesions=True),
)


def held_out(photos: Sequence[LeafPhoto]) -> list[LeafPhoto]:
    """Every eighth model-labelled leaf is kept from training, to check the model on."""
    return [p for p in photos if p.set_name != "coffee_severity" and p.mask is not None][::8]


def reframed(picture: Picture, rng: np.random.Generator, side: int) -> Picture:
    """On its own background, at about the size at which the model will see such a photo."""
    rgb, mask = picture
    height, width = mask.shape
    zoom = FRAME_PX / np.sqrt(width * height) * rng.uniform(0.7, 1.15)
    zoom *= rng.uniform(1.3, 2.4) if rng.random() < 0.1 else 1  # the leaf fills the frame
    middle = np.array([width, height]) * rng.uniform(0.4, 0.6, 2)
    angle = 90 * rng.integers(4) + rng.uniform(-45, 45) * (rng.random() < 0.4)
    matrix = cv2.getRotationMatrix2D(middle, angle, zoom)
    matrix[:, 2] += side / 2 - middle
    edge = {"borderMode": cv2.BORDER_REPLICATE}
    how = cv2.INTER_CUBIC if rng.random() < 0.5 else cv2.INTER_LINEAR
    rgb = cv2.warpAffine(rgb, matrix, (side, side), flags=how, **edge)
    moved = cv2.warpAffine(mask, matrix, (side, side), flags=cv2.INTER_NEAREST, **edge)
    # A leaf that runs off the photo is smeared by the border, which shows nothing real.
    inside = cv2.warpAffine(np.ones_like(mask), matrix, (side, side), flags=cv2.INTER_NEAREST)
    return rgb, np.where((inside == 0) & (moved > 0), UNSURE, moved).astype(np.uint8)


def scene(photo: LeafPhoto, composer: Composer, rng: np.random.Generator, side: int) -> Picture:
    if photo.mask is None:
        # A pest often sits on leaves, but not on one that the photo is of.
        rgb = photo.rgb if rng.random() < 0.7 else composer.background(rng, side, side)
        return reframed((rgb, np.full(rgb.shape[:2], BACKGROUND, np.uint8)), rng, side)
    picture = photo.rgb, photo.mask
    if photo.is_picked and rng.random() < 0.2:
        picture = composer.diseased(picture, rng, rng.uniform(0.05, 0.85))
    if photo.is_picked and rng.random() < 0.45:
        return composer.elsewhere(picture, rng, side, side)
    return reframed(picture, rng, side)


def unbiased(model: Model, validation: Sequence[Example]) -> Model:
    """Shift the lesion logit until it finds as much lesion as people marked on held-out leaves.

    The model-labelled masks are drawn tighter than those, so the network learns to under-measure.
    """
    card, candidates = model.card, []
    for offset in np.arange(0, 2.1, 0.25):
        network = recipe.Network(len(card.classes))
        network.load_state_dict(weights.stored_weights(model, network))
        network.head.state_dict()["bias"].split(SUBCELLS)[LESION].add_(offset)
        shifted = weights.export(network, card)
        scores = summarise([score_model(shifted, e) for e in validation], card.classes)
        lesion = scores["classes"]["lesion"]
        candidates.append((abs(lesion["precision"] - lesion["recall"]), shifted, scores))
    _, best, scores = min(candidates, key=lambda candidate: candidate[0])
    return packed(best.onnx, replace(card, validation={**card.validation, **scores}))


def batches(photos: Sequence[LeafPhoto], stage: Stage, step: int) -> Batches:
    rng = np.random.default_rng(step)
    composer = Composer(photos, rng)
    by_set = [[photo for photo in photos if photo.set_name == name] for name in SETS_BY_SHARE]
    if stage.by_lesions:
        by_set[0] = [p for p in by_set[0] for _ in range(2 + int(lesion_percent(p.mask) / 2))]

    def draw(side: int) -> Picture:
        chosen = by_set[rng.choice(len(by_set), p=stage.shares)]
        rgb, mask = scene(chosen[rng.integers(len(chosen))], composer, rng, side)
        rgb, mask = (rgb, mask) if rng.random() < 0.5 else (cv2.flip(rgb, 1), cv2.flip(mask, 1))
        return vary(rgb, rng, stage.strength, keep_colour=True), mask

    return lambda: recipe.batch([draw(side) for side in [rng.choice(SIDES)] * recipe.BATCH])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=BUNDLED)
    parser.add_argument("--cache", type=Path, default=Path("build/leaf-masks"))
    options = parser.parse_args()

    coffee = dataset.read_set(options.data / "leaves/coffee_severity/train", outlines=True)
    training, validation = hold_out(coffee, 0)
    everything = [p for name in SETS for p in read_set(options.data, name, options.cache)]
    kept_back = {item.path for item in (*validation, *held_out(everything))}
    photos = [photo for photo in everything if photo.path not in kept_back]
    composed = TrainingSet(
        "composed scenes and model-labelled masks", "as their sources", "scripts/"
    )
    card = Card("segment", recipe.NAME, ("background", "leaf", "lesion"), frame_px=FRAME_PX)
    start: Model | str = "imagenet"
    for number, stage in enumerate(STAGES, 1):
        finished = options.cache / f"lesions-stage-{number}.onnx"
        if not finished.exists():
            checkpoint = finished.with_suffix(".checkpoint")
            plan = Plan(
                training, validation, [*SETS.values(), composed], start, Budget(steps=stage.steps)
            )
            with progress_bar() as progress:
                plan = replace(plan, checkpoint=checkpoint, progress=progress)
                train_on_batches(plan, card, partial(batches, photos, stage)).save(finished)
            checkpoint.unlink()
        start = load_model(finished)
    model = unbiased(load_model(start), validation)
    model.save(options.output)
    print(model.card.validation)


if __name__ == "__main__":
    main()
