"""The entry to training. Torch loads only for a recipe that needs it, once the data is read."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from croplens.core.errors import OptionError, TrainingError
from croplens.core.files import PathLike, check_writable
from croplens.core.progress import Progress, silent
from croplens.imagery.image import Overrides
from croplens.labels.splits import Data, paths_of, pick, read_splits, to_score
from croplens.labels.tasks import reader
from croplens.models.card import TrainingSet
from croplens.models.model import BUNDLED, Model, load_model
from croplens.training.budget import Budget
from croplens.training.plan import Plan
from croplens.training.split import hold_out

# For each task its recipes, the default first, as the module and the function that train by them.
RECIPES = {
    "classify": {
        "frozen": ("classification", "train_frozen"),
        "fine-tune": ("fine_tuning", "train_fine_tuned"),
    },
    "detect": {"centre-point": ("detection", "train_detector")},
    "segment": {
        "mask": ("segmentation", "train_segmenter"),
        "heads": ("segmentation", "train_head_segmenter"),
    },
}
_USUAL_START = {"classify": "imagenet", "detect": "trees", "segment": "lesions"}


def _recipe(task: str, name: str | None) -> tuple[str, str]:
    if task not in RECIPES:
        raise OptionError(f"there is no task {task!r}; choose from: {', '.join(RECIPES)}")
    recipes = RECIPES[task]
    name = name or next(iter(recipes))
    if name not in recipes:
        raise OptionError(f"{task} has no recipe {name!r}; choose from: {', '.join(recipes)}")
    if name != "frozen" and not all(map(find_spec, ("torch", "timm"))):
        raise TrainingError(f"{name} needs the train extra: in the clone, pip install '.[train]'")
    return recipes[name]


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise OptionError(f"seed must be a whole number from 0 to {2**32 - 1}, not {seed}")


def check_model_path(output: PathLike | None) -> None:
    if output is not None:
        if Path(output).suffix.lower() != ".onnx":
            raise OptionError(f"{output}: the name of a model file must end in .onnx")
        check_writable(Path(output))


def _starting_point(start: PathLike | Model, task: str) -> Model | Path | str:
    if start in ("imagenet", "scratch"):
        return str(start)
    if not isinstance(start, Model) and start not in BUNDLED and Path(start).is_dir():
        return Path(start)
    return load_model(start, task)


def sets_of(paths: list[Path]) -> list[TrainingSet]:
    """A model may be passed on, so it holds no more of a path than says what the data was."""
    return [TrainingSet("/".join(path.resolve().parts[-2:])) for path in paths]


def _divide(
    data: Data, val: Data | None, read: Callable[[Path], list], split: Callable[[list], tuple]
) -> tuple[list, list]:
    """Training and validation items. A `test` subfolder goes into neither."""
    training, validation = [], [] if val is None else to_score(val, read)
    for splits in read_splits(data, read):
        kept, held_out = pick(splits, "train", ""), []
        if val is None:
            kept, held_out = (kept, splits["val"]) if "val" in splits else split(kept)
        training += kept
        validation += held_out
    if not training:
        raise TrainingError("all the data is in test or validation folders")
    if val is not None:
        held = {item.path.resolve() for item in validation}
        if shared := [item.path for item in training if item.path.resolve() in held]:
            raise TrainingError(f"{shared[0]} is in both the training and the validation data")
    return training, validation


def train(
    task: str,
    data: Data,
    output: PathLike | None = None,
    *,
    recipe: str | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    start: PathLike | Model | None = None,
    val: Data | None = None,
    seed: int = 0,
    images: PathLike | None = None,
    bands: str | tuple[int, ...] | None = None,
    gsd: float | None = None,
    progress: Progress = silent,
) -> Model:
    """Train a model to "classify", "detect" or "segment", and save it as `output` if given.

    `start` is a model, `"imagenet"`, a folder with the backbone's weights, or `"scratch"`.
    `minutes` bounds the whole call. If a call with an `output` is interrupted, the same call
    goes on from where it stopped. The held-out scores are in the model's `card.validation`.
    """
    budget = Budget(minutes, steps)
    module, function = _recipe(task, recipe)
    check_seed(seed)
    check_model_path(output)
    origin, paths = _starting_point(start or _USUAL_START[task], task), paths_of(data)
    progress("Reading labels", 0)
    # A classifier makes its own folds, once it has seen which photos are near-duplicates.
    split: Any = (
        (lambda photos: (photos, [])) if task == "classify" else partial(hold_out, seed=seed)
    )
    training, validation = _divide(
        paths, val, reader(task, images, Overrides.parse(bands, gsd)), split
    )
    plan = Plan(training, validation, sets_of(paths), origin, budget, seed, progress=progress)
    if output is not None:
        plan = replace(plan, checkpoint=Path(f"{output}.checkpoint"))
    model: Model = getattr(import_module(f"croplens.training.{module}"), function)(plan)
    if output is not None:
        model.save(output)
    if plan.checkpoint:
        plan.checkpoint.unlink(missing_ok=True)
    return model
