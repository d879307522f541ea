"""Parting corrections into what is learnt and what the models are scored on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from croplens.core import boxes as geometry
from croplens.core.errors import TrainingError
from croplens.jobs.review.table import Mark, Review
from croplens.labels.example import Example
from croplens.training.patches import FEWEST_OBJECTS

_HELD_OUT = 0.3
_ENOUGH_TO_CUT = 6
_EVERY = 3


def _last_strip(area: shapely.Geometry, middles: np.ndarray) -> shapely.Geometry:
    axis, bounds = int(np.ptp(middles, axis=0).argmax()), list(area.bounds)
    bounds[axis] = float(np.quantile(middles[:, axis], 1 - _HELD_OUT)) - 0.01
    return area.intersection(shapely.box(*bounds))


def ground(review: Review, label: str | None = None) -> tuple[list[Example], list[Example]]:
    """Checked ground to learn from, and to score on. `label` takes the place of the rows' own.

    Each area gives up a strip or, if it has few objects, every third one is held out whole. That
    depends on no later area, so a model from an earlier lesson has not seen this ground either.
    """
    examples, rows = {}, review.vouched_for()
    for number in {mark.image for mark in review.checked}:
        own = rows[rows["number"] == number]
        labels = np.array([label or each for each in own["label"]], str)
        shapes = own["shape"].to_numpy()
        examples[number] = Example(review.images[number], shapes, labels, shapely.Polygon())
    held, small = dict.fromkeys(examples, shapely.Polygon()), 0
    for mark in review.checked:
        before = examples[mark.image]
        new = replace(before, area=shapely.difference(mark.shape, before.area))
        examples[mark.image] = replace(before, area=before.area.union(new.area))
        small += 0 < new.count < _ENOUGH_TO_CUT
        if new.count >= _ENOUGH_TO_CUT:
            strip = _last_strip(new.area, geometry.centres(new.boxes[new.counted]))
            held[mark.image] = held[mark.image].union(strip)
        elif new.count and small % _EVERY == 2:
            held[mark.image] = held[mark.image].union(new.area)
    training = [replace(e, area=e.area.difference(held[n])) for n, e in examples.items()]
    scoring = [replace(e, area=held[n]) for n, e in examples.items() if held[n].area]
    if (count := sum(e.count for e in examples.values())) < FEWEST_OBJECTS or not scoring:
        raise TrainingError(
            f"the checked areas hold {count} objects, which is too few to learn from. Correct a "
            f"patch with about 30, at least {FEWEST_OBJECTS}, and mark it as checked"
        )
    return [example for example in training if example.area.area], scoring


def things(marks: Sequence[Mark]) -> tuple[list[Mark], list[Mark]]:
    """Fields or photos to learn from, and to score on: every third of each class that is new.

    What the present model has learnt is never scored, and a class's only one is always learnt.
    """
    totals, seen = Counter(mark.label for mark in marks), Counter[str | None]()
    training, scoring = list[Mark](), list[Mark]()
    for mark in reversed(marks):
        held = not mark.learnt and totals[mark.label] > 1 and seen[mark.label] % _EVERY == 0
        seen[mark.label] += not mark.learnt
        (scoring if held else training).append(mark)
    return training, scoring
