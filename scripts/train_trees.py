"""Train the bundled tree model.

    python scripts/train_trees.py DATA [--leave-out SET] [-o MODEL]

DATA is laid out as docs/benchmarks.md describes. Test splits are never read.
"""

import argparse
import json
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import shapely
from backgrounds import rough_field, tree_free

from croplens.cli.console import progress_bar
from croplens.core import boxes as geometry
from croplens.imagery.image import Overrides, open_image
from croplens.imagery.mask import valid_pixels
from croplens.labels.dataset import read_examples
from croplens.labels.example import DEFAULT_LABEL, Example, Sheet, assemble
from croplens.models.card import TrainingSet
from croplens.models.scores import figures, match_model
from croplens.training.budget import Budget
from croplens.training.crops import EMPTY_COUNTS_AS
from croplens.training.detection import train_detector
from croplens.training.plan import Plan
from croplens.training.split import hold_out

BUNDLED = Path(__file__).parents[1] / "src/croplens/models/weights/trees.onnx"
STEPS = 26_000
GROUND_CM = 13.0  # makes a usual orchard crown, 3.4 m, the size that the network knows best
CLOSE_UPS = {"pests": "TrentThompson1/Pest_ID", "apple_field": "oafidi/leaf_disease_dataset"}
WILD_DOUBT = 0.6  # without it, forest scores fall far below the orchards' threshold
BACKGROUNDS = 150
MISLABELLED = {
    "Stane_01.jpg",  # the boxes do not lie on the palms
    "470.jpg",  # full-size olive boxes around specks, which would teach that bare soil has trees
}


@dataclass(frozen=True)
class TreeSet:
    licence: str
    repository: str
    share: float
    """Of the training crops."""
    gsd_cm: float | None = None
    orchard: bool = False
    """Only orchards decide the threshold."""
    partly_labelled: bool = False


SETS = {
    "citrus_colombia": TreeSet("none stated", "maraosoc/citrus3-detector", 0.34, orchard=True),
    "olive_puglia": TreeSet(
        "none stated", "rcilli2/olive_tree_detection_puglia", 0.15, 20, True, partly_labelled=True
    ),
    "oil_palm_drone": TreeSet(
        "CC BY 4.0",
        "proprophet2503/Deteksi-dan-Klasifikasi-Kesehatan-Pohon-Sawit-"
        "Menggunakan-Deep-Learning-pada-Citra-Udara",
        0.15,
        orchard=True,
    ),
    "neon": TreeSet("MIT (repository); CC BY 4.0 (benchmark)", "weecology/DeepForest", 0.13, 10),
    "trees_argentina": TreeSet("MIT", "leosanchezcaro/deepforest-fine-tuning", 0.05, 25),
    "urban_points": TreeSet("CC BY 4.0", "jonathanventura/urban-tree-detection-data", 0.08, 60),
}


def without_unlabelled_trees(example: Example) -> Example:
    """Ignore the patches outside every box that are as dark as the labelled crowns."""
    rgb = example.image.read(example.image.extent(1))
    grey = cv2.blur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (3, 3))
    outside = valid_pixels(rgb)
    for left, top, right, bottom in example.boxes.astype(int):
        outside[top : bottom + 1, left : right + 1] = False
    x, y = geometry.centres(example.boxes).astype(int).T
    crown, ground = np.median(grey[y, x]), np.percentile(grey[outside], 70)
    dark = (outside & (grey < (crown + ground) / 2)).view(np.uint8)
    blobs = cv2.morphologyEx(dark, cv2.MORPH_OPEN, cv2.getStructuringElement(2, (7, 7)))
    outlines, _ = cv2.findContours(blobs, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hulls = [shapely.MultiPoint(outline[:, 0]).convex_hull.buffer(2, 1) for outline in outlines]
    return example.within(example.area.difference(shapely.union_all(hulls)))


def weighted(examples: list[Example], share: float, extra: int = 0) -> list[Example]:
    total = sum(example.count + extra for example in examples)
    return [replace(example, weight=share / total) for example in examples]


def read_set(data: Path, name: str, seed: int) -> tuple[list[Example], list[Example]]:
    """The set's training and validation examples, with every class as `tree`."""
    about = SETS[name]
    examples = [
        replace(example, labels=np.full(len(example.labels), DEFAULT_LABEL))
        for example in read_examples(
            data / "trees" / name / "train", None, Overrides(None, about.gsd_cm)
        )
    ]
    examples = [e for e in examples if Path(e.image.name).name not in MISLABELLED]
    training, validation = hold_out(examples, seed)
    if about.partly_labelled:
        training = [without_unlabelled_trees(example) for example in training]
    if not about.orchard:
        training = [replace(example, doubt=WILD_DOUBT) for example in training]
    return weighted(training, about.share, EMPTY_COUNTS_AS), weighted(validation, 1)


def backgrounds(data: Path, seed: int) -> list[Example]:
    """Synthetic ground, and close-ups of soil, bark and foliage, which show no whole tree."""
    rng = np.random.default_rng(seed)
    drawn = [draw(rng) for _ in range(BACKGROUNDS) for draw in (tree_free, rough_field)]
    photos = [p for name in CLOSE_UPS for p in sorted(data.glob(f"leaves/{name}/train/*/*"))[::4]]
    return [
        example
        for items, share in ((drawn, 0.08), (photos, 0.02))
        for example in weighted(
            [assemble([Sheet(open_image(item), [])]) for item in items], share, EMPTY_COUNTS_AS
        )
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=BUNDLED)
    parser.add_argument("--leave-out", choices=SETS, action="append", default=[])
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.leave_out and options.output == BUNDLED:
        parser.error("the bundled model uses every set; give --leave-out its own -o")

    names = [name for name in SETS if name not in options.leave_out]
    splits = {name: read_set(options.data, name, options.seed) for name in names}
    plan = Plan(
        training=[e for kept, _ in splits.values() for e in kept]
        + backgrounds(options.data, options.seed),
        validation=[e for name in names if SETS[name].orchard for e in splits[name][1]],
        sets=[
            *(
                TrainingSet(name, SETS[name].licence, f"https://github.com/{SETS[name].repository}")
                for name in names
            ),
            *(
                TrainingSet(f"{name}, as background", "none stated", f"https://github.com/{where}")
                for name, where in CLOSE_UPS.items()
            ),
            TrainingSet("synthetic tree-free ground", "MIT", "scripts/backgrounds.py"),
        ],
        start="imagenet",
        budget=Budget(steps=options.steps),
        seed=options.seed,
        strength=1.0,
        checkpoint=(checkpoint := Path(f"{options.output}.checkpoint")),
    )
    with progress_bar() as progress:
        model = train_detector(replace(plan, progress=progress), GROUND_CM)
    model.save(options.output)
    checkpoint.unlink()
    print(f"threshold {model.card.threshold}; on the validation examples:")
    for name, (_, validation) in splits.items():
        matches = [match_model(model, example) for example in validation]
        print(name, json.dumps(figures(matches, model.card.threshold)))


if __name__ == "__main__":
    main()
