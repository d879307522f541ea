"""From a table of cards to labelled canopies."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from croplens.core.errors import LabelError, OptionError
from croplens.core.threads import ordered_map
from croplens.imagery.image import open_image
from croplens.imagery.inputs import Item
from croplens.jobs.cards.droplets import MISSED, SPRAYED
from croplens.jobs.cards.reading import COARSE, CROWDED, Reader
from croplens.jobs.spray.matching import canopies_of
from croplens.jobs.spray.survey import Subject
from croplens.labels.pairings import Pairing, read_pairings
from croplens.labels.records import finder_among, finder_beside
from croplens.training.thermal import Lessons

_SOAKED = math.inf
_NO_TREES = (
    "The table names no trees, so each image counts as a tree of its own. If some show the same "
    "tree, add a column `tree`, or the accuracy will be too high."
)


def _deposit(pairing: Pairing, cards: Sequence[dict[str, Any]]) -> float:
    """Of the card with the line's number, or else the mean of all in the picture."""
    number = pairing.card_number
    if len(cards) < (number or 1):
        raise LabelError(f"{pairing.where}: card {number or 1} was not found in {pairing.card}")
    cards = cards[number - 1 : number] if number else cards
    if not all(card["scale_from"] for card in cards):
        raise LabelError(f"{pairing.where}: {pairing.card} has no scale; give --dpi or --card-size")
    deposits = [card["deposit_ul_cm2"] for card in cards]
    return float(np.mean([_SOAKED if each is None else each for each in deposits]))


def _label(subject: Subject, own: Sequence[Pairing], passing_ul_cm2: float | None) -> None:
    """Several cards in one canopy count by their mean."""
    if deposits := [each.deposit_ul_cm2 for each in own if each.deposit_ul_cm2 is not None]:
        assert passing_ul_cm2
        mean = round(float(np.mean(deposits)), 9)
        subject.deposit_ul_cm2 = None if mean == _SOAKED else round(mean, 5)
        subject.card_label = SPRAYED if mean >= passing_ul_cm2 else MISSED
    elif len({each.sprayed for each in own}) > 1:
        raise LabelError(f"{own[-1].where}: contradicts {own[0].where}")
    else:
        subject.card_label = SPRAYED if own[0].sprayed else MISSED


class CardTable:
    """The user's table, with the cards that it gives as pictures measured."""

    def __init__(self, path: Path, reader: Reader) -> None:
        self.path, self._reader, self._pairings = path, reader, read_pairings(path)
        if not reader.passing_ul_cm2 and any(each.sprayed is None for each in self._pairings):
            raise OptionError("give --rate or --threshold, to say what deposit counts as sprayed")
        find = finder_beside(path)
        files = {each.card: find(each.card, each.where) for each in self._pairings if each.card}
        self.files = list(files.values())
        cards = dict(zip(files, ordered_map(self._read, self.files), strict=True))
        self._pairings = [
            each._replace(deposit_ul_cm2=_deposit(each, cards[each.card])) if each.card else each
            for each in self._pairings
        ]
        flags = [card["flags"] or "" for found in cards.values() for card in found]
        rough = sum(CROWDED in each or COARSE in each for each in flags)
        note = f"{rough} of {len(flags)} cards give rough deposits; see `croplens cards`."
        self.notes = [note] * bool(rough)
        self.about = {
            "threshold_ul_cm2": reader.passing_ul_cm2,
            "spread_model": reader.spread if files else None,
        }

    def _read(self, path: Path) -> list[dict[str, Any]]:
        return [reading.row for reading in self._reader.read(open_image(path))]

    def locate(self, inputs: Mapping[str, Item]) -> dict[str, Item]:
        """Find the thermal images that the table names. Gives those that are not inputs."""
        find = finder_among(inputs, self.path)
        self._pairings = [
            each._replace(image=each.image and find(each.image, each.where))
            for each in self._pairings
        ]
        names = [each.image for each in self._pairings if each.image and each.image not in inputs]
        return {name: Item(Path(name), Path(name)) for name in names}

    def lessons(self, by_image: Mapping[str, Sequence[Subject]]) -> Lessons:
        """This also notes each card's reading on its canopy."""
        cards, lost = defaultdict(list), []
        for pairing in self._pairings:
            found = canopies_of(pairing, by_image)
            if not found or found[0].features is None:
                lost.append(pairing.where)
            for subject in found:
                cards[subject].append(pairing)
        for subject, own in cards.items():
            _label(subject, own, self._reader.passing_ul_cm2)
        taught = {subject: own[0] for subject, own in cards.items() if subject.features is not None}
        if not taught:
            raise LabelError(f"{self.path}: none of its cards lies on a readable canopy")
        kinds = {subject.image.is_celsius: subject.image.name for subject in taught}
        if len(kinds) > 1:
            raise LabelError(f"{kinds[True]} has °C, but {kinds[False]} has relative values only")
        if lost:
            lines = ", ".join(where.rsplit(maxsplit=1)[1] for where in lost)
            self.notes.append(
                f"Cards on no readable canopy are left out: {self.path}, line {lines}."
            )
        if not any(subject.tree or pairing.tree for subject, pairing in taught.items()):
            self.notes.append(_NO_TREES)
        return Lessons(
            np.array([subject.features for subject in taught]),
            np.array([subject.card_label == SPRAYED for subject in taught]),
            np.array([str(s.tree or line.tree or s.image.name) for s, line in taught.items()]),
            np.array([line.date or s.image.date or "" for s, line in taught.items()]),
            [subject.image.date for subject in taught if subject.image.date],
            next(iter(kinds)),
        )
