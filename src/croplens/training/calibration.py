"""Setting a segmenter's edges and threshold on held-out objects."""

from collections.abc import Sequence

import cv2
import numpy as np

from croplens.labels.example import Example
from croplens.labels.truth import UNLABELLED, truth
from croplens.models.model import Model
from croplens.models.segmenter import STEPS_PER_LOGIT, certainty, chance, strips
from croplens.training.plan import Plan

_WIDEST = 1.5  # logits
_SHIFTS = np.linspace(-1, _WIDEST, 11)
_SHARES_OF_USUAL = np.linspace(0, 0.6, 13)
_HALF_TRUSTED = 10  # held-out objects
_MAX_PIXELS = 40 * 10**6


def _affordable(examples: Sequence[Example]) -> list[Example]:
    pixels = np.cumsum([0] + [e.image.width * e.image.height for e in examples])
    return [e for e, before in zip(examples, pixels, strict=False) if before < _MAX_PIXELS]


def seconds(validation: Sequence[Example]) -> float:
    """A generous estimate of the time that `calibrate` and its export take."""
    return 2 + sum(min(e.image.width * e.image.height, 1e8) for e in _affordable(validation)) / 3e6


def _patches(levels: np.ndarray, true: np.ndarray, shift: float) -> np.ndarray:
    """For each patch that is found with this shift: its area, labelled area and mean level."""
    floor = (_WIDEST - shift) * STEPS_PER_LOGIT
    found = (levels > floor) & (true != UNLABELLED)
    numbers = cv2.connectedComponents(found.view(np.uint8))[1][found] - 1
    areas = np.bincount(numbers)
    hits, total = (np.bincount(numbers, each) for each in (true[found] > 0, levels[found]))
    return np.column_stack([areas, hits, total / areas - floor])


def calibrate(draft: Model, plan: Plan[Example]) -> tuple[float, float]:
    """The logit to add to the objects, and the least score of one, that suit held-out labels best.

    Faint patches are mostly false, while true ones come out a little small. One threshold for
    every pixel cannot mend both.
    """

    def reading(logits: np.ndarray) -> np.ndarray:
        return certainty(np.concatenate([logits[:1] - _WIDEST, logits[1:]]))

    found: list[list[np.ndarray]] = [[np.empty((0, 3))] for _ in _SHIFTS]
    labelled = 0
    for example in _affordable(plan.validation):
        (parts, scaling), top = strips(draft, example.image, reading), 0
        for levels in parts:
            onto = scaling.translation(0, -top) @ scaling
            true = truth(example, draft.card.classes, onto, levels.shape[::-1])
            top += len(levels)
            if (true != UNLABELLED).any():
                labelled += np.count_nonzero((true > 0) & (true != UNLABELLED))
                for patches, shift in zip(found, _SHIFTS, strict=True):
                    patches.append(_patches(levels, true, shift))
    options = [(0.0, 0.0, 0.0)]
    for patches, shift in zip(found, _SHIFTS, strict=True):
        areas, hits, levels = np.vstack(patches).T
        if not (real := hits > areas / 2).any():
            continue
        trust = real.sum() / (real.sum() + _HALF_TRUSTED)
        for least in _SHARES_OF_USUAL * np.median(levels[real]):
            kept = levels >= least
            f1 = 2 * hits[kept].sum() / (areas[kept].sum() + labelled)
            # By area alone, every small object would be given up for one false patch.
            by_count = 2 * (real & kept).sum() / (kept.sum() + real.sum())
            options.append((f1 + by_count / 3, trust * shift, trust * least))
    # The middle of what is nearly best depends less on chance than the very best does.
    scores, shifts, leasts = np.array(options).T
    near = scores >= scores.max() - 0.003
    return float(shifts[near].mean()), round(chance(float(leasts[near].mean())), 4)
