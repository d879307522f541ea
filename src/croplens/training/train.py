"""The entry to training. Torch loads only once the options and the data have proved sound."""

import os
from importlib.util import find_spec
from pathlib import Path

from croplens.core.errors import OptionError, TrainingError
from croplens.core.files import PathLike, check_writable
from croplens.core.progress import Progress, silent
from croplens.imagery.image import Overrides
from croplens.labels.dataset import Data, pick, read_examples, read_splits
from croplens.labels.example import Example
from croplens.models.card import TASKS, TrainingSet
from croplens.models.model import Model, load_model
from croplens.training.budget import Budget
from croplens.training.split import hold_out

RECIPES = ("centre-point",)


def _starting_point(start: PathLike | Model) -> Model | Path | str:
    if start in ("imagenet", "scratch"):
        return str(start)
    if not isinstance(start, Model) and start != "trees" and Path(start).is_dir():
        return Path(start)
    return load_model(start)


def _divide(
    sets: list[dict[str, list[Example]]], given: list[Example] | None, seed: int
) -> tuple[list[Example], list[Example]]:
    """Training and validation examples. A `test` subfolder goes into neither."""
    if given is not None:
        held = {Path(example.image.name).resolve() for example in given}
        training = pick(sets, "train", "")
        if shared := [e.image.name for e in training if Path(e.image.name).resolve() in held]:
            raise TrainingError(f"{shared[0]} is in both the training and the validation data")
        return training, given
    training, validation = [], []
    for splits in sets:
        kept, held_out = pick([splits], "train", ""), splits.get("val")
        if not held_out:
            kept, held_out = hold_out(kept, seed)
        training += kept
        validation += held_out
    return training, validation


def train(
    task: str,
    data: Data,
    output: PathLike | None = None,
    *,
    recipe: str | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    start: PathLike | Model = "trees",
    val: Data | None = None,
    seed: int = 0,
    images: PathLike | None = None,
    bands: str | tuple[int, ...] | None = None,
    gsd: float | None = None,
    progress: Progress = silent,
) -> Model:
    """Train a model on labelled `data`, and save it as `output` if that is given.

    `start` is a model, `"imagenet"`, a folder with the backbone's weights, or `"scratch"`.
    `minutes` bounds the whole call. If a call with an `output` is interrupted, the same call
    goes on from where it stopped. The held-out scores are in the model's `card.validation`.
    """
    budget = Budget(minutes, steps)
    for name, value, known in (("task", task, TASKS), ("recipe", recipe or RECIPES[0], RECIPES)):
        if value not in known:
            raise OptionError(f"there is no {name} {value!r}; choose from: {', '.join(known)}")
    if not 0 <= seed < 2**32:
        raise OptionError(f"seed must be a whole number from 0 to {2**32 - 1}, not {seed}")
    if not all(map(find_spec, ("torch", "timm", "onnx"))):
        raise TrainingError("training needs the train extra: in the clone, pip install '.[train]'")
    checkpoint = None
    if output is not None:
        if Path(output).suffix.lower() != ".onnx":
            raise OptionError(f"{output}: the name of a model file must end in .onnx")
        check_writable(Path(output))
        checkpoint = Path(f"{output}.checkpoint")
    origin, overrides = _starting_point(start), Overrides.parse(bands, gsd)
    paths = [Path(p) for p in ([data] if isinstance(data, str | os.PathLike) else data)]
    progress("Reading labels", 0)
    given = None if val is None else read_examples(val, images, overrides)
    training, validation = _divide(read_splits(paths, images, overrides), given, seed)

    from croplens.training.detection import Plan, train_detector

    # A model may be passed on, so it holds no more of a path than says what the data was.
    sets = [TrainingSet("/".join(path.resolve().parts[-2:])) for path in paths]
    plan = Plan(training, validation, sets, origin, budget, seed)
    model = train_detector(plan, checkpoint, progress)
    if output is not None and checkpoint:
        model.save(output)
        checkpoint.unlink()
    return model
