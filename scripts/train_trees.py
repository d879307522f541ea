"""Train the bundled fast tree model.

    python scripts/train_trees.py DATA WORK [--leave-out SET]

DATA is laid out as docs/benchmarks.md describes. The model, and what runs share, go into the
folder WORK. Only a model that leaves nothing out is copied into the package.
"""

from dataclasses import replace
from pathlib import Path

from tree_data import GROUND_CM, ORCHARDS, SYNTHETIC, TreeData
from tree_runs import train_and_store

from croplens.cli.console import progress_bar
from croplens.labels.example import Example
from croplens.models.model import Model, load_model
from croplens.training.detection import train_detector
from croplens.training.plan import Plan

GROUNDWORK_STEPS = 8000
STEPS = 7000
FINISHING_STEPS = 11_000


def _trained(plan: Plan[Example], checkpoint: Path) -> Model:
    with progress_bar() as progress:
        model = train_detector(replace(plan, checkpoint=checkpoint, progress=progress), GROUND_CM)
    checkpoint.unlink()
    return model


def groundwork(data: TreeData, work: Path, seed: int) -> Model:
    """Mostly synthetic orchards, and no real one, so that every later run can start from it."""
    path = work / "groundwork.onnx"
    if not path.exists():
        data = data.without(ORCHARDS)
        data.training[SYNTHETIC] = [
            replace(example, weight=2.5 * example.weight) for example in data.training[SYNTHETIC]
        ]
        plan = data.plan("imagenet", GROUNDWORK_STEPS, seed)
        _trained(plan, path.with_suffix(".checkpoint")).save(path)
    return load_model(path)


def train(data: TreeData, output: Path, seed: int) -> Model:
    """A model that leaves nothing out gets a further round, which the others are spared."""
    plan = data.plan(groundwork(data, output.parent, seed), STEPS, seed + 1)
    checkpoint = output.with_suffix(".checkpoint")
    if not set(ORCHARDS) <= set(data.training):
        return _trained(plan, checkpoint)
    unfinished = output.with_stem("unfinished")
    if not unfinished.exists():
        _trained(plan, checkpoint).save(unfinished)
    return _trained(data.plan(load_model(unfinished), FINISHING_STEPS, seed + 2), checkpoint)


if __name__ == "__main__":
    train_and_store("trees", train, __doc__)
