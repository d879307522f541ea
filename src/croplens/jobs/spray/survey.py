"""The canopies in thermal images: one to a frame, or one to a tree."""

from dataclasses import dataclass

import numpy as np

from croplens.core import boxes as geometry
from croplens.core.errors import ImageError
from croplens.imagery.thermal import Thermal
from croplens.imagery.thermal.canopy import find_canopy
from croplens.jobs.spray.crowns import Crowns

_WIDEST_FRAME_M = 30


@dataclass(eq=False)
class Subject:
    """A canopy, and what is known of it."""

    image: Thermal
    lonlat: tuple[float, float] | None
    tree: int | None = None
    """Its row among the trees, from 1."""
    box: np.ndarray | None = None
    crown_diameter_m: float | None = None
    """So that a table, which has no outlines, still says how far a prescription must reach."""
    features: np.ndarray | None = None
    """None if the image has too little data there."""
    canopy_c: float | None = None
    ground_c: float | None = None
    deposit_ul_cm2: float | None = None
    card_label: str | None = None

    def measured(self) -> "Subject":
        if canopy := find_canopy(self.image, self.box):
            self.features = canopy.features
            if self.image.is_celsius:
                self.canopy_c = round(canopy.level, 2)
                self.ground_c = canopy.ground and round(canopy.ground, 2)
        return self


def survey(crowns: Crowns | None, image: Thermal) -> list[Subject]:
    if crowns is None:
        if max(image.width, image.height) * (image.gsd_cm or 0) / 100 > _WIDEST_FRAME_M:
            raise ImageError("is a mosaic of many trees; give them with --trees")
        return [Subject(image, image.shot.lonlat if image.shot else None).measured()]
    boxes = crowns.boxes(image)
    middles = geometry.centres(boxes)
    on_image = np.flatnonzero(
        ((middles >= 0) & (middles < (image.width, image.height))).all(axis=1)
    )
    if not len(on_image):
        raise ImageError("none of the trees lies on it; check that both show the same ground")
    assert image.place and image.pixel_m
    lonlats = image.place.to_lonlat(middles).round(8).tolist()
    widths_m = (geometry.extents(boxes) * image.pixel_m).mean(axis=1).round(2).tolist()
    subjects = [
        Subject(image, tuple(lonlats[n]), n + 1, boxes[n], widths_m[n]) for n in on_image.tolist()
    ]
    with image.kept_open():
        for subject in sorted(subjects, key=lambda each: middles[(each.tree or 1) - 1, 1]):
            subject.measured()
    return subjects
