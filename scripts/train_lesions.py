"""Train the bundled leaf-and-lesion segmenter.

    python scripts/train_lesions.py DATA [-o MODEL] [--cache FOLDER]

DATA is laid out as docs/benchmarks.md describes. Test splits are never read.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from leaf_data import SETS, LeafPhoto, read_set
from leaf_outlines import BACKGROUND
from leaf_scenes import Composer, Picture

from croplens.cli.console import progress_bar
from croplens.labels import dataset
from croplens.models.card import Card, TrainingSet
from croplens.training.augment import vary
from croplens.training.budget import Budget
from croplens.training.loop import Batches
from croplens.training.plan import Plan
from croplens.training.recipes import mask as recipe
from croplens.training.segmentation import FRAME_PX, train_on_batches
from croplens.training.split import hold_out

BUNDLED = Path(__file__).parents[1] / "src/croplens/models/weights/lesions.onnx"
STEPS = 12_000
SHARES = {
    "coffee_severity": 0.29,
    "plantvillage": 0.35,
    "apple_field": 0.16,
    "citrus_leaves": 0.09,
    "unknown": 0.06,
    "pests": 0.05,
}
SIDES = (288, 320, 352)


def held_out(photos: Sequence[LeafPhoto]) -> list[LeafPhoto]:
    """Every eighth model-labelled leaf is kept from training, for setting the job's limits."""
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
    return rgb, np.where((inside == 0) & (moved > 0), 255, moved).astype(np.uint8)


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=BUNDLED)
    parser.add_argument("--cache", type=Path, default=Path("build/leaf-masks"))
    parser.add_argument("--steps", type=int, default=STEPS)
    options = parser.parse_args()

    coffee = dataset.read_set(options.data / "leaves/coffee_severity/train", outlines=True)
    training, validation = hold_out(coffee, 0)
    everything = [p for name in SETS for p in read_set(options.data, name, options.cache)]
    kept_back = {item.path for item in (*validation, *held_out(everything))}
    photos = [photo for photo in everything if photo.path not in kept_back]
    by_set = [[photo for photo in photos if photo.set_name == name] for name in SHARES]

    def batches_from(step: int) -> Batches:
        rng = np.random.default_rng(step)
        composer = Composer(photos, rng)

        def draw(side: int) -> Picture:
            chosen = by_set[rng.choice(len(by_set), p=list(SHARES.values()))]
            rgb, mask = scene(chosen[rng.integers(len(chosen))], composer, rng, side)
            rgb, mask = (rgb, mask) if rng.random() < 0.5 else (cv2.flip(rgb, 1), cv2.flip(mask, 1))
            return vary(rgb, rng, 0.55, keep_colour=True), mask

        return lambda: recipe.batch([draw(side) for side in [rng.choice(SIDES)] * recipe.BATCH])

    checkpoint = Path(f"{options.output}.checkpoint")
    composed = TrainingSet(
        "composed scenes and model-labelled masks", "as their sources", "scripts/"
    )
    plan = Plan(
        training, validation, [*SETS.values(), composed], "imagenet", Budget(steps=options.steps)
    )
    card = Card("segment", recipe.NAME, ("background", "leaf", "lesion"), frame_px=FRAME_PX)
    with progress_bar() as progress:
        model = train_on_batches(
            replace(plan, checkpoint=checkpoint, progress=progress), card, batches_from
        )
    model.save(options.output)
    checkpoint.unlink()
    print(model.card.validation)


if __name__ == "__main__":
    main()
