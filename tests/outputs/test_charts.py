import numpy as np
import pytest

from croplens.outputs import charts


@pytest.mark.parametrize(
    ("values", "first"), [([1, 9, 20], 0), ([27.1, 28, 29.3], 27.1), ([-4, 0, 3], -4)]
)
def test_a_histogram_starts_near_its_values_and_holds_them_all(values, first):
    bars = charts.bars("", np.array(values, float))["bars"]
    assert bars[0]["low"] == pytest.approx(first, abs=0.11)
    assert sum(bar["count"] for bar in bars) == 3
