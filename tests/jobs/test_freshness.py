import cv2
import numpy as np
import pytest
from drawn import broccoli, yellowed
from hypothesis import given
from hypothesis import strategies as st

from croplens.imagery.thresholds import otsu, swarm
from croplens.jobs.heads import freshness

RGB, MASK = broccoli([(80, 80, 40)], 160, 160)
HEAD = MASK > 0


@pytest.mark.parametrize(
    "light", [(1, 1, 1), (1.25, 1.25, 1.2), (0.42, 0.5, 0.58), (1.22, 1, 0.72)]
)
@pytest.mark.parametrize("percent", [0, 2, 10, 50, 90, 98, 100])
def test_the_yellow_share_does_not_depend_on_the_light(light, percent):
    patch = HEAD & (HEAD.cumsum().reshape(HEAD.shape) <= percent / 100 * HEAD.sum())
    rgb = cv2.transform(yellowed(RGB, patch), np.diag(light).astype(float))
    share = 100 * freshness.yellow_pixels(rgb, HEAD).sum() / HEAD.sum()
    assert share == pytest.approx(percent, abs=1 if percent else 0)


def test_a_shadow_across_a_green_head_and_soil_in_its_outline_are_not_yellow():
    rgb = np.where(np.arange(160)[:, None] < 80, RGB * (1.1, 1, 0.9), RGB * (0.42, 0.5, 0.58))
    rgb[70:80, 70:90] = (110, 80, 70)
    assert not freshness.yellow_pixels(rgb.clip(0, 255).astype(np.uint8), HEAD).any()


@given(st.integers(0, 10**6))
def test_the_swarm_finds_otsus_threshold(seed):
    rng = np.random.default_rng(seed)
    sides = [
        rng.normal(rng.uniform(40, 200), rng.uniform(4, 25), rng.integers(50, 3000)) for _ in "ab"
    ]
    values = np.concatenate(sides).clip(0, 255).astype(np.uint8)
    counts = np.bincount(values, minlength=256)
    reference = cv2.threshold(values, 0, 1, cv2.THRESH_OTSU)[0]
    assert (values >= otsu(counts)).sum() == (values > reference).sum()
    assert (values >= swarm(counts)).mean() == pytest.approx((values > reference).mean(), abs=0.005)


@pytest.mark.parametrize(
    ("percent", "buds", "grade"),
    [(0, None, 0), (0, 0, 0), (0.1, 3, 1), (0.1, 4, 3), (0.1, None, 3), (4.99, None, 3),
     (5, None, 5), (50, 900, 5), (50.1, None, 7), (75, None, 7), (75.1, None, 9)],
)  # fmt: skip
def test_grades(percent, buds, grade):
    assert freshness.grade(percent, buds) == grade


def test_a_share_on_a_trade_bound_has_the_better_grade():
    bounds = freshness.parse_bounds("0, 5,10,30")
    assert [freshness.trade_grade(p, bounds) for p in (0, 0.1, 5, 10, 30, 31)] == [1, 2, 2, 3, 4, 5]
