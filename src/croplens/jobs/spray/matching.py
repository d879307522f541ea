"""Which canopy a card lay in."""

from collections.abc import Mapping, Sequence

import numpy as np
from pyproj import Geod

from croplens.core import boxes as geometry
from croplens.core.errors import LabelError
from croplens.jobs.spray.survey import Subject
from croplens.labels.pairings import Pairing

_FRAME_WITHIN_M = 5.0  # about the error of a phone's and a drone's GPS together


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


def canopies_of(pairing: Pairing, by_image: Mapping[str, Sequence[Subject]]) -> list[Subject]:
    """One canopy, or none if it is out of view or its image could not be read."""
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
