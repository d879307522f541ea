"""Logistic regression on canopy temperatures, and whether it has learnt anything. No torch."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper
from scipy.special import expit

from croplens.core.errors import OptionError
from croplens.imagery.thermal.canopy import FEATURES
from croplens.models.card import Card, TrainingSet
from croplens.models.model import Model
from croplens.models.thermal import ARCHITECTURE, CELSIUS, CLASSES, COUNTS
from croplens.training.packing import packed

_FOLDS = 10
_RIDGE = 0.5
_LEAST_CONFIDENCE = 2 / 3
_BY_LUCK = 0.005
_LEVEL_MUST_GAIN = 0.05  # in log loss
_LEAST_SPREAD_C = 0.02
_LEAST_MARGIN_C = 0.5
_CONTRASTS = np.array([name != "level" for name in FEATURES])


class Lessons(NamedTuple):
    """One entry for each labelled canopy."""

    features: np.ndarray
    sprayed: np.ndarray
    trees: np.ndarray
    dates: np.ndarray
    """Empty where not known."""
    days_taken: Sequence[str]
    """As the images' own files give them."""
    is_celsius: bool


def _fit(features: np.ndarray, sprayed: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Weights on the features, then an offset, by Newton's method."""
    centre, spread = features.mean(axis=0), features.std(axis=0) + _LEAST_SPREAD_C
    inputs = np.column_stack([(features - centre) / spread * used, np.ones(len(features))])
    ridge, weights = np.append(np.full(len(used), _RIDGE), 0.05), np.zeros(len(used) + 1)
    for _ in range(25):
        chances = expit(inputs @ weights)
        curvature = (inputs.T * chances * (1 - chances)) @ inputs + np.diag(ridge)
        step = np.linalg.solve(curvature, inputs.T @ (sprayed - chances) - ridge * weights)
        weights += step / max(1, abs(step).max() / 2)
        if abs(step).max() < 1e-4:
            break
    slopes = weights[:-1] / spread
    return np.append(slopes, weights[-1] - slopes @ centre)


def _folds(groups: np.ndarray, sprayed: np.ndarray) -> np.ndarray:
    """Whole groups, dealt out so that each fold has about the same share of each class."""
    names, which = np.unique(groups, return_inverse=True)
    shares = np.bincount(which, sprayed) / np.bincount(which)
    return shares.argsort(kind="stable").argsort()[which] % min(_FOLDS, len(names))


def _held_out(
    features: np.ndarray, sprayed: np.ndarray, groups: np.ndarray, used: np.ndarray | None
) -> np.ndarray:
    """Each canopy's chance of being sprayed, by a model that has not seen its group."""
    folds, chances = _folds(groups, sprayed), np.full(len(groups), 0.5)
    for fold in range(folds.max() + 1 if folds.any() else 0):
        rest = features[folds != fold], sprayed[folds != fold]
        weights = _fit(*rest, _choose(*rest, groups[folds != fold]) if used is None else used)
        chances[folds == fold] = expit(features[folds == fold] @ weights[:-1] + weights[-1])
    return chances


def _choose(features: np.ndarray, sprayed: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Contrasts outlast a change of weather, so the canopy's own level must earn its place."""
    options = _CONTRASTS, np.ones_like(_CONTRASTS)
    without, with_level = (
        -np.log(abs(~sprayed - _held_out(features, sprayed, groups, used)) + 1e-3).mean()
        for used in options
    )
    return options[int(with_level < without - _LEVEL_MUST_GAIN)]


def _luck(names: np.ndarray, sprayed: np.ndarray, chances: np.ndarray) -> float:
    """The chance that guessing would agree with the labels so well: Fisher's exact test.

    Many frames of one tree are one piece of evidence, so each tree has one vote for a class.
    """
    trees = np.unique(names, return_inverse=True)[1]
    keys, which = np.unique(2 * trees + sprayed, return_inverse=True)
    said, true = np.bincount(which, chances) / np.bincount(which) > 0.5, keys % 2 == 1
    both, n_said, n_true = int((said & true).sum()), int(said.sum()), int(true.sum())
    ways = sum(
        math.comb(n_true, hits) * math.comb(len(keys) - n_true, n_said - hits)
        for hits in range(both, n_said + 1)
    )
    return ways / math.comb(len(keys), n_said)


def _held_out_by(lessons: Lessons, asked: str | None) -> str:
    dates = set(lessons.dates)
    several = len(dates) > 1 and "" not in dates
    if asked == "date" and not several:
        raise OptionError("to validate by date, every card needs a date, and there must be several")
    return asked or ("date" if several else "tree")


def _network(weights: np.ndarray, middle: np.ndarray, per_reach: np.ndarray) -> bytes:
    """Gives the chance of each class, and a strangeness that is over 1 far from the lessons."""
    numbers = {
        "weights": np.outer(weights[:-1], (0, 1)),
        "offsets": np.array([0, weights[-1] + weights[:-1] @ middle]),
        "middle": middle,
        "per_reach": per_reach,
    }
    nodes = [
        helper.make_node("Sub", ["features", "middle"], ["centred"]),
        helper.make_node("Gemm", ["centred", "weights", "offsets"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["chances"]),
        helper.make_node("Mul", ["centred", "per_reach"], ["scaled"]),
        helper.make_node("Abs", ["scaled"], ["far"]),
        helper.make_node("ReduceMax", ["far"], ["strangeness"], axes=[1]),
    ]
    features, *outputs = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["canopies", width])
        for name, width in (("features", len(middle)), ("chances", 2), ("strangeness", 1))
    )
    stored = [numpy_helper.from_array(x.astype(np.float32), name) for name, x in numbers.items()]
    graph = helper.make_graph(nodes, ARCHITECTURE, [features], outputs, stored)
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def skill(
    trees: np.ndarray, sprayed: np.ndarray, chances: np.ndarray, by: str, tested: bool = True
) -> dict[str, Any]:
    """Whether these held-out answers are better than always giving the same one."""
    said = chances > 0.5
    accuracy, baseline = (said == sprayed).mean(), max(sprayed.mean(), 1 - sprayed.mean())
    luck = _luck(trees, sprayed, chances)
    return {
        "labelled": len(sprayed),
        "trees": len(set(trees)),
        "validated_by": by,
        "accuracy": round(float(accuracy), 4) if tested else None,
        "baseline_accuracy": round(float(baseline), 4),
        "p_value": float(f"{luck:.2g}"),
        "beats_baseline": bool(tested and accuracy > baseline and luck < _BY_LUCK),
    }


def _validation(lessons: Lessons, by: str, used: np.ndarray | None) -> dict[str, Any]:
    sprayed, groups = lessons.sprayed, lessons.dates if by == "date" else lessons.trees
    chances = _held_out(lessons.features, sprayed, groups, used)
    said, tested = chances > 0.5, len(set(groups)) > 1
    return {
        **skill(lessons.trees, sprayed, chances, by, tested),
        "confusion": {
            truth: {
                guess: int(((sprayed == t) & (said == g)).sum()) for g, guess in enumerate(CLASSES)
            }
            for t, truth in enumerate(CLASSES * tested)
        },
    }


def train_thermal(
    lessons: Lessons, validate_by: str | None, source: str, about: dict[str, Any]
) -> Model:
    """Fit on every lesson, and record in the card how the same method did on those held out.

    Counts mean nothing from frame to frame, so only their contrasts are used.
    """
    by, fixed = _held_out_by(lessons, validate_by), None if lessons.is_celsius else _CONTRASTS
    features, sprayed = lessons.features, lessons.sprayed
    groups = lessons.dates if by == "date" else lessons.trees
    used = _choose(features, sprayed, groups) if fixed is None else fixed
    one_day = bool(used.all()) and by != "date"
    validation = {
        **_validation(lessons, by, fixed),
        "features": np.array(FEATURES)[used].tolist(),
        "only_for_dates": sorted(set(lessons.days_taken)) if one_day else None,
        **about,
    }
    low, high = features.min(axis=0), features.max(axis=0)
    reach = high - low + 2 * features.std(axis=0) / np.sqrt(len(features)) + _LEAST_MARGIN_C
    network = _network(_fit(features, sprayed, used), (low + high) / 2, used / reach)
    card = Card(
        "classify", ARCHITECTURE, CLASSES, round(_LEAST_CONFIDENCE, 4),
        preprocessing=CELSIUS if lessons.is_celsius else COUNTS, validation=validation,
        training_sets=(TrainingSet(source),),
    )  # fmt: skip
    return packed(network, card)
