import numpy as np
import pytest
from drawn import broccoli
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.features import rasterize

from croplens.models.instances import separate


def found(mask, rows=10**6, **options):
    strips = [mask[top : top + rows] for top in range(0, len(mask), rows)]
    return sorted(
        (one for some in separate(strips, **options) for one in some), key=lambda o: o.window
    )


def discs(*circles):
    return broccoli(circles)[1]


@pytest.mark.parametrize(
    "circles",
    [
        [(100, 100, 40), (172, 100, 40)],
        [(100, 100, 40), (160, 100, 40)],
        [(100, 100, 50), (165, 120, 24)],
        [(60, 100, 30), (115, 100, 30), (170, 105, 30), (225, 100, 30)],
        [(100, 100, 36), (166, 100, 36), (133, 157, 36)],
        [(100, 100, 30), (166, 100, 30)],
    ],
    ids=["touching", "overlapping", "unequal", "row", "triangle", "close"],
)
def test_neighbours_are_told_apart(circles):
    diameters = [one.diameter for one in found(discs(*circles))]
    assert diameters == pytest.approx([2 * radius for _, _, radius in sorted(circles)], rel=0.06)


@pytest.mark.parametrize(
    "leaves",
    [
        [np.s_[:, 94:106]],
        [np.s_[:, 115:127]],
        [np.s_[:, 96:104], np.s_[96:104]],
        [np.s_[:95, 92:108]],
    ],
    ids=["middle", "side", "crossed", "notch"],
)
def test_the_pieces_of_a_cut_head_count_once(leaves):
    mask = discs((100, 100, 45))
    for leaf in leaves:
        mask[leaf] = 0
    assert [one.area for one in found(mask)] == [mask.sum()]


def test_numbers_part_what_shape_cannot_and_soft_edges_do_not():
    mask = discs((100, 100, 40)) + 2 * (discs((150, 100, 40)) > discs((100, 100, 40)))
    assert found(mask.astype("u1"), numbered=True)[0].area == (mask == 1).sum()
    soft = discs((100, 100, 40)) * 100 + discs((100, 100, 39)) * 155
    assert len(found(soft, numbered=True)) == 1


@settings(max_examples=20)
@given(st.integers(7, 300))
def test_where_the_strips_end_changes_nothing(rows):
    mask = discs((60, 60, 40), (130, 70, 36), (250, 150, 70), (60, 280, 30), (380, 10, 25))
    mask[140:155, 170:] = 0
    assert [(o.window, o.area) for o in found(mask, rows)] == [
        (o.window, o.area) for o in found(mask)
    ]


def test_the_outline_holds_exactly_the_pixels():
    mask = discs((100, 100, 45))
    mask[:, 96:104] = mask[80:86, 70:76] = 0
    (head,) = found(mask)
    assert head.outline().is_valid
    assert (rasterize([head.outline()], mask.shape) == mask).all()
