"""Which field each photo or tile came from, as far as its table, folder or name says."""

import re
from collections import defaultdict
from collections.abc import Sequence

from croplens.labels.photos import Photo

_POSITION = re.compile(r"([_. -][a-z]?\d+)+$", re.IGNORECASE)
_TWO_NUMBERS = re.compile(r"([_. -][a-z]?\d+){2}$", re.IGNORECASE)


def _by_name(stems: list[str]) -> list[str]:
    """As in `plot3_120_48` or `north-7`. A beginning that all share tells nothing."""
    for ending in (_TWO_NUMBERS, _POSITION):
        names = [ending.sub("", stem) for stem in stems]
        if 1 < len(set(names)) < len(stems):
            return names
    cut_from_one = all(_TWO_NUMBERS.search(stem) for stem in stems) and all(
        max(map(len, re.findall(r"\d+", stem)[-2:])) <= 5 for stem in stems
    )
    return [_TWO_NUMBERS.sub("", stem) if cut_from_one else "" for stem in stems]


def sources_of(photos: Sequence[Photo]) -> list[str]:
    """Empty for a photo whose field is not known."""
    by_class = defaultdict(list)
    for photo in photos:
        by_class[photo.label].append(photo)
    named = {
        photo: name
        for own in by_class.values()
        for photo, name in zip(own, _by_name([photo.path.stem for photo in own]), strict=True)
    }
    return [photo.group or photo.look or named[photo] for photo in photos]
