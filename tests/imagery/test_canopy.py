import numpy as np
import pytest

import croplens
from croplens.imagery.thermal.canopy import find_canopy

Y, X = np.indices((120, 160))
CROWN = np.hypot(X - 80, Y - 60) < 45
ROWS = X % 80 > 50


def canopy_of(mask, leaf_c, ground_c, box=None):
    noise = np.random.default_rng(0).normal(0, 0.3, mask.shape)
    return find_canopy(croplens.read_thermal(np.where(mask, leaf_c, ground_c) + noise), box)


@pytest.mark.parametrize(
    ("mask", "leaf_c", "ground_c"),
    [(CROWN, 28, 40), (ROWS, 28, 40), (CROWN, 28, 29.2), (CROWN, 12, 6)],
)
def test_canopy_is_parted_from_warmer_or_cooler_ground(mask, leaf_c, ground_c):
    canopy = canopy_of(mask, leaf_c, ground_c)
    assert (canopy.level, canopy.ground) == pytest.approx((leaf_c, ground_c), abs=0.1)
    assert canopy.mask.mean() == pytest.approx(mask.mean(), abs=0.04)


def test_a_close_up_is_all_canopy():
    canopy = canopy_of(CROWN, 28, 28)
    assert canopy.mask.all()
    assert canopy.ground is None


def test_a_crowns_box_may_be_loose_or_on_nodata():
    box = np.array([25.0, 0, 125, 105])
    assert canopy_of(CROWN, 28, 40, box).level == pytest.approx(28, abs=0.05)
    assert canopy_of(CROWN, np.nan, 40, box) is None
