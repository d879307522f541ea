"""Teaching the thermal check from a table of cards and from canopies that somebody has judged."""

import csv
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from croplens.core import boxes as geometry
from croplens.jobs.cards.droplets import MISSED, SPRAYED
from croplens.jobs.review.lessons import Scores
from croplens.jobs.review.table import Review
from croplens.labels.pairings import Pairing
from croplens.models.model import Model
from croplens.models.scores import ratio
from croplens.outputs.findings import BOX

_HEADER = (
    "image", "lon", "lat", "x", "y", "tree", "date", "deposit_ul_cm2", "card", "card_number",
    "label",
)  # fmt: skip
_UNPROVEN = (
    "The model has not proved itself, so it would call every canopy unknown. Mark about 30 "
    "canopies, both sprayed and missed."
)


def judged(review: Review) -> list[Pairing]:
    """A line for each canopy without a card that has been marked sprayed or missed."""
    rows, lines = review.vouched_for(), []
    for _, row in rows[
        rows["label"].isin([SPRAYED, MISSED]) & rows["card_label"].isna()
    ].iterrows():
        place, xy = review.images[row["number"]].place, None
        if place and review.found.findings.has_boxes:
            middle = geometry.centres(np.array([row[list(BOX)]], float))[0]
            xy = tuple(place.to_map(middle).tolist())
        sprayed = row["label"] == SPRAYED
        lines.append(Pairing("", row["image"], None, xy, None, None, None, None, None, sprayed))
    return lines


def write_pairings(lines: Sequence[Pairing], path: Path, locate: Callable[[str], Path]) -> None:
    """Lines that come from a table keep their numbers, which messages give."""
    with path.open("w", encoding="utf-8", newline="") as file:
        table, written = csv.writer(file), 1
        table.writerow(_HEADER)
        for line in lines:
            number = max(written + 1, int(line.where.rpartition(" ")[2] or 0))
            table.writerows([[]] * (number - written - 1))
            numbers = [*(line.lonlat or [None] * 2), *(line.xy or [None] * 2), line.deposit_ul_cm2]
            *place, deposit = (None if n is None else f"{n:.9f}" for n in numbers)
            image, card = (name and locate(name) for name in (line.image, line.card))
            label = None if line.sprayed is None else SPRAYED if line.sprayed else MISSED
            table.writerow(
                [image, *place, line.tree, line.date, deposit, card, line.card_number, label]
            )
            written = number


def thermal_scores(review: Review, model: Model) -> Scores:
    """The new model's own held-out accuracy, and the old one's on the verdicts that are new."""
    rows, validation = review.vouched_for(), model.card.validation
    new = rows[rows["label"].isin([SPRAYED, MISSED]) & ~rows["learnt"].astype(bool)]
    said = review.found.table["label"].reindex(new.index)
    before = ratio((said == new["label"]).sum(), len(new)) if review.found.findings.card else None
    note = f"Always giving the commoner answer scores {validation['baseline_accuracy']:.0%}."
    if before is not None:
        note += f" The old model is scored on the {len(new)} that are new to it."
    held_out = f"{validation['labelled']} canopies"
    warning = None if validation["beats_baseline"] else _UNPROVEN
    return Scores("Accuracy", before, validation["accuracy"], held_out, note, warning)
