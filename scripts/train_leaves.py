"""Train the bundled leaf classifier.

    python scripts/train_leaves.py DATA [-o MODEL] [--leave-out SET] [--fine-tune STEPS]

DATA is laid out as docs/benchmarks.md describes. Test splits are never read.
"""

import argparse
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from leaf_data import SETS, LeafPhoto, read_set
from leaf_scenes import Composer, corner
from PIL import Image as Pillow

from croplens.cli.console import progress_bar
from croplens.cli.show import print_figures
from croplens.labels.photos import UNKNOWN, Photo
from croplens.models.classifier import SIDE_PX
from croplens.training import classification, weights
from croplens.training.augment import vary
from croplens.training.budget import Budget
from croplens.training.fine_tuning import train_fine_tuned
from croplens.training.plan import Plan
from croplens.training.recipes.fine_tune import Network

BUNDLED = Path(__file__).parents[1] / "src/croplens/models/weights/leaves.onnx"
VIEWS = 4
OTHER_PLANTS = ("unknown", "coffee_severity")


def surroundings(leaves: Iterable[LeafPhoto], cache: Path) -> list[Photo]:
    """Corners of the pest photos, as `unknown`: a flower is not a bee, nor a stone an ant."""
    photos = []
    for number, pest in enumerate(leaf for leaf in leaves if leaf.set_name == "pests"):
        on_flowers = pest.name in ("beneficial_bee", "pest_wasp", "pest_moth")
        if on_flowers or number % 4 == 0:
            path = cache / "surroundings" / f"{number}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Pillow.fromarray(corner(pest.rgb, np.random.default_rng(number), 0.38)).save(path)
            look = pest.name if on_flowers else "other"
            photos.append(Photo(path, UNKNOWN, f"surroundings/{look}"))
    return photos


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=BUNDLED)
    parser.add_argument("--cache", type=Path, default=Path("build/leaf-masks"))
    parser.add_argument("--leave-out", choices=SETS, action="append", default=[])
    parser.add_argument("--views", type=int, default=VIEWS, help="of each photo; 1 varies nothing")
    parser.add_argument("--fine-tune", type=int, metavar="STEPS")
    options = parser.parse_args()
    # The frozen recipe relies on the bundled model's backbone being ImageNet's.
    if (options.leave_out or options.fine_tune) and options.output == BUNDLED:
        parser.error("that is not the bundled model; give it its own -o")

    names = [name for name in SETS if name not in options.leave_out]
    leaves = {p.path: p for name in names for p in read_set(options.data, name, options.cache)}
    composer = Composer(list(leaves.values()), np.random.default_rng(0))
    photos = [
        Photo(p.path, UNKNOWN if p.set_name in OTHER_PLANTS else p.name, f"{p.set_name}/{p.name}")
        for p in leaves.values()
    ]

    photos += surroundings(leaves.values(), options.cache)

    def view(photo: Photo, rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A picked leaf's card gives its class away, so most views replace it."""
        leaf = leaves.get(photo.path)
        if not (leaf and leaf.is_picked) or rng.random() < 0.3:
            return classification.plain_view(photo, rgb, rng)
        rgb, _ = composer.elsewhere((leaf.rgb, leaf.mask), rng, SIDE_PX, SIDE_PX)
        return vary(rgb, rng, 0.4, keep_colour=True)

    plan = Plan(
        photos, [], [SETS[name] for name in names], "imagenet", Budget(steps=options.fine_tune)
    )
    with progress_bar() as progress:
        plan = replace(plan, progress=progress)
        if options.fine_tune:
            model = train_fine_tuned(plan, view, options.views)
        else:
            network = Network(classification.BACKBONE)
            weights.load_backbone(network, classification.BACKBONE, None)
            backbone = weights.export(network, classification.CARD)
            model = classification.train_frozen(plan, view, options.views, backbone)
    model.save(options.output)
    scores = dict(model.card.validation)
    print_figures(scores, scores.pop("classes"))


if __name__ == "__main__":
    main()
