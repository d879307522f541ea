import numpy as np
import pytest
import shapely

from croplens.imagery.image import open_image
from croplens.labels.example import Mark, Sheet, assemble
from croplens.models.mask_scores import agreement, ssim, summarise

CLASSES = ["background", "head"]


def test_figures_match_a_sum_done_on_paper():
    marks = [
        Mark("head", shapely.box(0, 0, 40, 50), ""),
        Mark("ignore", shapely.box(90, 0, 100, 50), ""),
    ]
    example = assemble([Sheet(open_image(np.zeros((50, 100), np.uint8)), marks)])
    said = np.zeros((50, 100), np.uint8)
    said[:, 10:60] = said[:, 90:] = 1
    scores = summarise([agreement(said, example, CLASSES)], CLASSES)
    expected = {"precision": 3 / 5, "recall": 3 / 4, "f1": 6 / 9, "iou": 3 / 6}
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert 0.4 < scores["ssim"] < 2 / 3  # a third of the labelled pixels differ


def test_ssim_is_one_for_equal_masks_and_near_zero_for_opposite_ones():
    mask = np.indices((60, 60)).sum(axis=0) > 50
    assert ssim(mask, mask).min() == pytest.approx(1, abs=1e-3)
    assert abs(ssim(mask, ~mask).mean()) < 0.06
