"""A verdict for each canopy, as a result."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from croplens.imagery.thermal import Thermal
from croplens.jobs.cards.droplets import MISSED, SPRAYED
from croplens.jobs.spray.survey import Subject
from croplens.labels.photos import UNKNOWN
from croplens.models.model import Model
from croplens.models.thermal import Answer, judge
from croplens.outputs import canopies
from croplens.outputs.findings import BOX, Findings, Picture
from croplens.outputs.rows import Rows

LABELS = (UNKNOWN, MISSED, SPRAYED)
"""In the order that makes the missed ones stand out on a map."""

_TEXT, _NUMBER = pa.string(), pa.float64()
_COLUMNS = {
    "label": _TEXT,
    **dict.fromkeys(("confidence", "canopy_c", "lon", "lat", "ground_c"), _NUMBER),
    "deposit_ul_cm2": _NUMBER,
    **dict.fromkeys(("card_label", "flags"), _TEXT),
}
_TREE_COLUMNS = {**_COLUMNS, "tree": pa.int64(), **dict.fromkeys(BOX, _NUMBER)}
_BRIEF = ("label", "confidence", "canopy_c", "card_label", "flags")
_SCORES = ("labelled", "validated_by", "accuracy", "baseline_accuracy", "p_value", "beats_baseline")
_CAUTION = "Shade, irrigation and dew cool a canopy too. Check a few trees before you act on this."


@dataclass(frozen=True)
class SprayFindings(Findings):
    @property
    def classes(self) -> tuple[str, ...]:
        return LABELS


def _answers(model: Model, subjects: Sequence[Subject]) -> dict[Subject, Answer]:
    alike = defaultdict(list)
    for subject in subjects:
        if subject.features is not None:
            alike[subject.image.is_celsius, subject.image.date].append(subject)
    answers = dict.fromkeys(subjects, Answer(flag="too few thermal pixels"))
    for kind, own in alike.items():
        features = np.array([subject.features for subject in own])
        answers.update(zip(own, judge(model, features, *kind), strict=True))
    # A card is a measurement, so where a map is worth making it overrules the model.
    if model.card.validation.get("beats_baseline"):
        answers |= {each: Answer(each.card_label, 1.0) for each in subjects if each.card_label}
    return answers


def _row(subject: Subject, answer: Answer) -> dict[str, Any]:
    lon, lat = subject.lonlat or (None, None)
    box = () if subject.box is None else subject.box.round(1).tolist()
    found = {"label": answer.label, "confidence": answer.confidence, "flags": answer.flag}
    return {**vars(subject), **found, "lon": lon, "lat": lat, **dict(zip(BOX, box, strict=False))}


def _counts(rows: Sequence[dict[str, Any]]) -> dict[str, int]:
    counts = Counter(row["label"] for row in rows)
    return {label: counts[label] for label in reversed(LABELS)}


def _frame_picture(image: Thermal, row: dict[str, Any]) -> Picture:
    sure = "" if row["confidence"] is None else f" ({row['confidence']:.0%})"
    line = row["label"] + (" (by its card)" if row["label"] == row["card_label"] else sure)
    if row["canopy_c"] is not None:
        line += f", canopy {row['canopy_c']:.1f} °C"
    draw = partial(canopies.frame, image, LABELS.index(row["label"]))
    return Picture(image.name, draw, [line, *filter(None, [row["flags"]])])


def _why_unknown(scores: Mapping[str, Any]) -> str:
    if scores.get("baseline_accuracy") == 1:
        return "every card gave the same verdict, so the model has nothing to tell apart"
    if scores.get("accuracy") is None:
        return "the cards are all from one tree, so the model cannot be tested"
    return (
        f"held out by {scores['validated_by']}, the model got {scores['accuracy']:.0%} right where "
        f"always giving one answer gets {scores['baseline_accuracy']:.0%}, and on "
        f"{scores['trees']} trees that shows no skill"
    )


def _notes(model: Model, rows: Sequence[dict[str, Any]], relative: bool) -> list[str]:
    scores = model.card.validation
    notes = ["Images with relative values only are judged by contrast, and have no °C."] * relative
    if not scores.get("beats_baseline"):
        return [*notes, f"Every answer is unknown: {_why_unknown(scores)}. Go by the cards."]
    reasons = Counter(row["flags"] for row in rows if row["flags"])
    notes += [f"{count} of {len(rows)} are unknown: {why}." for why, count in reasons.most_common()]
    if scores.get("only_for_dates") is not None:
        notes.append(
            "The model uses the canopy's own temperature, so it holds for one flight only."
        )
    return [*notes, _CAUTION]


def findings(model: Model, by_image: Mapping[str, Sequence[Subject]], **rest: Any) -> Findings:
    """`rest` holds the other fields of the findings."""
    subjects = [subject for own in by_image.values() for subject in own]
    answers, by_tree = _answers(model, subjects), subjects[0].tree is not None
    columns = _TREE_COLUMNS if by_tree else _COLUMNS
    rows, everything, briefs, pictures = Rows(columns), [], [], []
    for own in by_image.values():
        image, found = own[0].image, [_row(subject, answers[subject]) for subject in own]
        rows.add(image, {name: [row[name] for row in found] for name in columns})
        everything += found
        if by_tree:
            briefs.append({"image": image.name, "trees": len(found), **_counts(found)})
            pictures.append(Picture(image.name, partial(canopies.trees, rows, LABELS, image)))
        else:
            briefs.append({"image": image.name, **{name: found[0][name] for name in _BRIEF}})
            pictures.append(_frame_picture(image, found[0]))
    scores, counts = model.card.validation, _counts(everything)
    headlines = {
        "trees" if by_tree else "frames": len(subjects),
        **counts,
        **{name: scores.get(name) for name in (*_SCORES, "threshold_ul_cm2", "spread_model")},
    }
    relative = not all(subject.image.is_celsius for subject in subjects)
    rest["notes"] = [*rest["notes"], *_notes(model, everything, relative)]
    again = [
        {name: row[name] for name in ("tree", "confidence", "canopy_c")}
        | {name: f"{row[name]:.6f}" for name in ("lat", "lon") if np.isfinite(row[name])}
        for row in everything
        if by_tree and row["label"] == MISSED
    ]
    return SprayFindings(
        "Spray check", rows, headlines, briefs, model.card, tables={"spray_again": again},
        confusion=scores.get("confusion", {}), histogram="canopy_c", pictures=pictures,
        pictures_title="What was taken for canopy", **rest,
    )  # fmt: skip
