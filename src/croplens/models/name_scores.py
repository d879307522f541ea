"""How well a classifier's names agree with labels."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from croplens.labels.photos import UNKNOWN
from croplens.models.classifier import Naming
from croplens.models.scores import ratio

_CONFIDENCE_BINS = 10


def _calibration_error(confidences: Sequence[float], right: Sequence[bool]) -> float | None:
    """The mean gap between confidence and accuracy, over bins of confidence."""
    bins = np.minimum(np.multiply(confidences, _CONFIDENCE_BINS), _CONFIDENCE_BINS - 1).astype(int)
    gaps = np.bincount(bins, np.subtract(confidences, right), _CONFIDENCE_BINS)
    return ratio(np.abs(gaps).sum(), len(bins))


def summarise(
    truths: Sequence[str], namings: Sequence[Naming], classes: Sequence[str]
) -> dict[str, Any]:
    """Accuracy is that of the best guess, on photos of the model's own classes.

    For any other photo the right answer is `unknown`.
    """
    pairs = list(zip(truths, namings, strict=True))
    known = [(truth, naming) for truth, naming in pairs if truth in classes]
    others = [naming for truth, naming in pairs if truth not in classes]
    right = [naming.best_guess == truth for truth, naming in known]
    hits = Counter(truth for truth, naming in known if naming.best_guess == truth)
    true, said = Counter(t for t, _ in known), Counter(naming.best_guess for _, naming in known)
    return {
        "photos": len(pairs),
        "accuracy": ratio(sum(right), len(known)),
        "unknown_among_known": ratio(sum(n.label == UNKNOWN for _, n in known), len(known)),
        "unknown_among_others": ratio(sum(n.label == UNKNOWN for n in others), len(others)),
        "calibration_error": _calibration_error([n.confidence for _, n in known], right),
        "classes": {
            name: {
                "photos": true[name],
                "precision": ratio(hits[name], said[name]),
                "recall": ratio(hits[name], true[name]),
                "f1": ratio(2 * hits[name], true[name] + said[name]),
            }
            for name in sorted(true)
        },
    }


def confusion(
    truths: Sequence[str], namings: Sequence[Naming], classes: Sequence[str]
) -> dict[str, dict[str, int]]:
    """Counts by true class, then by best guess; by label for classes that the model lacks."""
    counts = Counter(
        (truth, naming.best_guess if truth in classes else naming.label)
        for truth, naming in zip(truths, namings, strict=True)
    )
    columns = sorted({said for _, said in counts} | (set(truths) & set(classes)))
    return {truth: {said: counts[truth, said] for said in columns} for truth in sorted(set(truths))}
