"""The places in a planting where a tree is missing."""

from typing import NamedTuple

import numpy as np

from croplens.jobs.inventory.layout import Layout

MOST_IN_A_RUN = 5
"""A longer stretch of a row without trees is taken as unplanted."""
_CLEAR_STEPS = 0.5


class Gaps(NamedTuple):
    points: np.ndarray
    tree: np.ndarray
    """One beside it in its row."""
    place: np.ndarray
    """Its place less that tree's."""

    def where(self, which: np.ndarray) -> "Gaps":
        return Gaps(*(each[which] for each in self))


def _within_rows(layout: Layout) -> Gaps:
    stand, (first, second) = layout.stand, layout.links
    missing = layout.place[second] - layout.place[first] - 1
    missing *= (missing <= MOST_IN_A_RUN) & ~layout.crosses_road
    link = np.repeat(np.arange(len(missing)), missing)
    place = np.arange(len(link)) - np.searchsorted(link, link) + 1
    share, chords = place / (missing[link] + 1), layout.links.chords(stand)[link]
    bend = (stand.ways[first[link]] - stand.ways[second[link]]) * np.abs(chords) / 2
    points = stand.points[first[link]] + share * chords + share * (1 - share) * bend
    return Gaps(points, first[link], place)


def _at_ends(layout: Layout) -> Gaps:
    """One step past the end of a row, where the rows on both sides go on."""
    stand, planted = layout.stand, np.flatnonzero(layout.row)
    ends = [np.setdiff1d(planted, linked, assume_unique=True) for linked in layout.links]
    tree, place = np.hstack(ends), np.repeat([1, -1], list(map(len, ends)))
    due = stand.points[tree] + place * stand.ways[tree] * stand.steps[tree]
    flanks = due[:, None] + (1j * stand.ways * layout.pitch)[tree, None] * [1, -1]
    near = stand.nearest(np.nan_to_num(flanks[:, 0]), 2)
    # Whichever tree flanks it on one side, another must stand opposite.
    opposite = 2 * due[:, None] - stand.points[near]
    far = stand.nearest(opposite)
    fit = np.abs(stand.points[far] - opposite) < 0.5 * stand.steps[tree, None]
    fit &= np.abs(stand.points[near] - flanks[:, :1]) < 0.75 * stand.steps[tree, None]
    for flank in (near, far):
        fit &= layout.planting[flank] == layout.planting[tree, None]
    return Gaps(due, tree, place).where(fit.any(axis=1))


def find_gaps(layout: Layout, radii: np.ndarray) -> Gaps:
    """Those that no tree stands near, and that no crown of the given radius covers."""
    stand = layout.stand
    gaps = Gaps(*map(np.concatenate, zip(_within_rows(layout), _at_ends(layout), strict=True)))
    near = stand.nearest(gaps.points, 3)
    room = np.maximum(radii[near], _CLEAR_STEPS * stand.steps[gaps.tree, None])
    return gaps.where((np.abs(stand.points[near] - gaps.points[:, None]) > room).all(axis=1))
