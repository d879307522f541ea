"""The gaps that are left once a count has been corrected."""

from collections.abc import Sequence

import shapely

from croplens.jobs.review.table import Found, Mark, Review
from croplens.labels.example import CHECKED


def open_gaps(gaps: Found, marks: Sequence[Mark], trees: Review) -> Review:
    """Less those that were dismissed, and those on which somebody has drawn a tree."""
    table, filled = gaps.table, []
    drawn = [mark for mark in trees.marks if mark.shape and mark.label not in (None, CHECKED)]
    index = shapely.STRtree(table["shape"].to_numpy() if drawn else [])
    for mark in drawn:
        under = table.iloc[index.query(shapely.centroid(mark.shape), "intersects")]
        own = under[under["image"] == trees.images[mark.image].name]
        filled += [Mark(key, mark.image, None) for key in own.index]
    return Review(gaps, [*marks, *filled])
