"""From a table of cards to labelled canopies."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from pyproj import Geod

from croplens.core import boxes as geometry
from croplens.core.errors import ImageError, LabelError, OptionError
from croplens.core.threads import ordered_map
from croplens.imagery.image import open_image
from croplens.jobs.cards.droplets import MISSED, SPRAYED
from croplens.jobs.cards.reading import Reader
from croplens.jobs.spray.survey import Subject
from croplens.labels.finder import ImageFinder
from croplens.labels.pairings import Pairing
from croplens.training.thermal import Lessons

_FRAME_WITHIN_M = 5.0  # about the error of a phone's and a drone's GPS together
_SOAKED = math.inf


def card_files(table: Path, pairings: Sequence[Pairing]) -> dict[str, Path]:
    finder = ImageFinder(table.parent)
    named = {pairing.card: pairing.where for pairing in reversed(pairings) if pairing.card}
    found = {}
    for name, where in named.items():
        try:
            found[name] = finder.locate(name, table, where)
        except LabelError as error:
            raise LabelError(str(error).split("; say where")[0]) from None
    return found


def with_deposits(
    pairings: Sequence[Pairing], files: Mapping[str, Path], reader: Reader
) -> tuple[list[Pairing], list[str]]:
    """Measure the cards that are given as pictures. Also gives notes on them."""

    def read(path: Path) -> list[dict] | ImageError:
        try:
            return [reading.row for reading in reader.read(open_image(path), path)]
        except ImageError as error:
            return error

    readings = dict(zip(files, ordered_map(read, files.values()), strict=True))
    done, flagged = [], set()
    for pairing in pairings:
        if name := pairing.card:
            cards, number = readings[name], pairing.card_number
            if isinstance(cards, ImageError):
                raise LabelError(f"{pairing.where}: {cards}")
            if len(cards) < (number or 1):
                raise LabelError(f"{pairing.where}: card {number or 1} was not found in {name}")
            cards = cards[number - 1 : number] if number else cards
            if not all(card["scale_from"] for card in cards):
                raise LabelError(f"{pairing.where}: {name} has no scale; give --dpi or --card-size")
            deposits = [card["deposit_ul_cm2"] for card in cards]
            mean = float(np.mean([_SOAKED if each is None else each for each in deposits]))
            pairing = pairing._replace(deposit_ul_cm2=mean)
            flagged |= {name for card in cards if "unreliable" in (card["flags"] or "")}
        done.append(pairing)
    note = (
        f"{len(flagged)} of {len(files)} card pictures give rough deposits; see `croplens cards`."
    )
    return done, [note] * bool(flagged)


def _tree_at(pairing: Pairing, trees: Sequence[Subject]) -> list[Subject]:
    """The tree whose middle is nearest, if it is within the width of its crown."""
    place = trees[0].image.place
    assert place
    if pairing.lonlat and place.on_earth:
        point = place.from_lonlat(np.array(pairing.lonlat))
    elif pairing.xy:
        point = place.to_pixels(np.array(pairing.xy))
    else:
        return [tree for tree in trees if str(tree.tree) == (pairing.tree or "").removesuffix(".0")]
    boxes = np.array([tree.box for tree in trees])
    apart = np.linalg.norm((geometry.centres(boxes) - point) / geometry.extents(boxes), axis=1)
    return [trees[apart.argmin()]] if apart.min() <= 1 else []


def _frame_at(pairing: Pairing, frames: Sequence[Subject]) -> list[Subject]:
    if not pairing.lonlat:
        raise LabelError(f"{pairing.where}: needs an image, or lon and lat; or give --trees")
    if not (placed := [frame for frame in frames if frame.lonlat]):
        return []
    ends = np.array([(*pairing.lonlat, *(frame.lonlat or ())) for frame in placed])
    apart = Geod(ellps="WGS84").inv(*ends.T)[2]
    return [placed[apart.argmin()]] if apart.min() <= _FRAME_WITHIN_M else []


def _matches(pairing: Pairing, by_image: Mapping[str, Sequence[Subject]]) -> list[Subject]:
    """`pairing.image` is a key of `by_image`, unless that image could not be read."""
    groups = [by_image.get(pairing.image, [])] if pairing.image else by_image.values()
    groups = [group for group in groups if group]
    if groups and groups[0][0].tree:
        if not (pairing.lonlat or pairing.xy or pairing.tree):
            raise LabelError(f"{pairing.where}: needs lon and lat, x and y, or the tree's number")
        dated = [group for group in groups if pairing.date and group[0].image.date == pairing.date]
        found = [tree for group in dated or groups for tree in _tree_at(pairing, group)]
        if len(found) > 1:
            raise LabelError(
                f"{pairing.where}: lies on several mosaics; name one in a column image"
            )
        return found
    frames = [group[0] for group in groups]
    return frames if pairing.image else _frame_at(pairing, frames)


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


def named_images(
    pairings: Sequence[Pairing], find: Callable[[str, str], str], inputs: Mapping[str, object]
) -> list[Pairing]:
    """With each thermal image under the name that results give it.

    Beside a place, an image that is no input is taken for the card's photo, as `cards` lists it.
    """
    named = []
    for pairing in pairings:
        placed, image = pairing.lonlat or pairing.xy, None
        try:
            image = pairing.image and find(pairing.image, pairing.where)
        except LabelError:
            if not placed:
                raise
        named.append(pairing._replace(image=None if placed and image not in inputs else image))
    return named


def require_threshold(pairings: Sequence[Pairing], passing_ul_cm2: float | None) -> None:
    if not passing_ul_cm2 and any(pairing.sprayed is None for pairing in pairings):
        raise OptionError("give --rate or --threshold, to say what deposit counts as sprayed")


def label(
    pairings: Sequence[Pairing],
    by_image: Mapping[str, Sequence[Subject]],
    passing_ul_cm2: float | None,
) -> tuple[Lessons, bool, list[str]]:
    """Note each card on its canopy. Gives the lessons, whether they are in °C, and notes."""
    cards, lost = defaultdict(list), []
    for pairing in pairings:
        found = _matches(pairing, by_image)
        if not found or found[0].features is None:
            lost.append(pairing.where)
        for subject in found:
            cards[subject].append(pairing)
    for subject, own in cards.items():
        _label(subject, own, passing_ul_cm2)
    taught = {subject: own[0] for subject, own in cards.items() if subject.features is not None}
    if not taught:
        raise LabelError(f"{lost[0]}: neither this card nor any other lies on a readable canopy")
    kinds = {subject.image.is_celsius: subject.image.name for subject in taught}
    if len(kinds) > 1:
        raise LabelError(f"{kinds[True]} has °C, but {kinds[False]} has relative values only")
    notes = []
    if lost:
        notes.append(
            f"{len(lost)} cards lie on no readable canopy and are left out; see {lost[0]}."
        )
    if not any(subject.tree or pairing.tree for subject, pairing in taught.items()):
        notes.append(
            "The table names no trees, so each image counts as a tree of its own. If some show the "
            "same tree, add a column `tree`, or the accuracy will be too high."
        )
    lessons = Lessons(
        np.array([subject.features for subject in taught]),
        np.array([subject.card_label == SPRAYED for subject in taught]),
        np.array([str(s.tree or pairing.tree or s.image.name) for s, pairing in taught.items()]),
        np.array([pairing.date or s.image.date or "" for s, pairing in taught.items()]),
        [subject.image.date for subject in taught if subject.image.date],
    )
    return lessons, next(iter(kinds)), notes
