"""A table of where each card lay across the swath."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from croplens.core.errors import LabelError
from croplens.imagery.inputs import Item
from croplens.labels.records import Records, finder_among, whole_number
from croplens.labels.spreadsheet import IMAGE_COLUMNS

_POSITION = ("positionm", "position", "offsetm", "offset", "distancem", "distance")
_CARD = ("card", "cardnumber")


class Positions:
    def __init__(self, path: Path | None, items: Mapping[str, Item]) -> None:
        self._metres: dict[tuple[str, int | None], float] = {}
        self._path = path
        if path is None:
            return
        table = Records(path, "position_m, and image or card", _POSITION, IMAGE_COLUMNS + _CARD)
        finder = finder_among(items, path)
        for row, metres, card in zip(table.rows, *table.numbers(_POSITION, _CARD), strict=True):
            if metres is None:
                continue
            if named := row.first(IMAGE_COLUMNS):
                image = finder(named, row.where)
            elif len(items) == 1:
                image = next(iter(items))
            else:
                raise LabelError(f"{row.where}: names no image")
            key = image, whole_number(card, row.where)
            if self._metres.setdefault(key, metres) != metres:
                raise LabelError(f"{row.where}: that card has another position already")

    def of(self, image: str, card: int) -> float | None:
        """A line without a card's number holds for every card in its image."""
        return self._metres.get((image, card), self._metres.get((image, None)))

    def notes(self, cards: Sequence[Mapping[str, Any]]) -> list[str]:
        """Lines that fit no card, which can mean that the others' numbers have shifted."""
        found = {(card["image"], number) for card in cards for number in (card["card"], None)}
        notes = [
            f"{self._path} places card {card or 1} of {image}, which was not found."
            for image, card in self._metres
            if (image, card) not in found
        ]
        if self._path and (unplaced := sum(card["position_m"] is None for card in cards)):
            notes.append(f"{self._path} has no position for {unplaced} of {len(cards)} cards.")
        return notes
