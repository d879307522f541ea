import numpy as np
import pytest
import shapely

from croplens.core.detections import Detections
from croplens.imagery.image import open_image
from croplens.labels.example import Mark, Sheet, assemble
from croplens.models.scores import best_threshold, figures, match, summarise


def matched(marks, rows):
    image = open_image(np.zeros((100, 200, 3), np.uint8))
    example = assemble([Sheet(image, [Mark(label, shape, "") for label, shape in marks])])
    table = np.array(rows, float).reshape(-1, 6)
    return [
        match(Detections(table[:, :4], table[:, 4], table[:, 5].astype(int)), ("a", "b"), example)
    ]


THREE = [("a", shapely.box(x, 0, x + 20, 20)) for x in (0, 40, 80)]
HIT_DOUBLE_HIT_LOOSE = [
    [0, 0, 20, 20, 0.9, 0],
    [1, 0, 21, 20, 0.8, 0],
    [40, 0, 60, 20, 0.7, 1],
    [90, 0, 110, 20, 0.6, 0],
]


def test_figures_match_a_sum_done_on_paper():
    assert figures(matched(THREE, HIT_DOUBLE_HIT_LOOSE), 0.5) == pytest.approx(
        {
            "labelled": 3,
            "count": 4,
            "count_error_percent": 100 / 3,
            "precision": 2 / 4,
            "recall": 2 / 3,
            "f1": 4 / 7,
            "ap": (1 + 2 / 3) / 3,
        },
        abs=1e-4,
    )


def test_the_threshold_lies_where_f1_is_best():
    assert 0.6 < best_threshold(matched(THREE, HIT_DOUBLE_HIT_LOOSE)) <= 0.7


def test_a_wrong_name_counts_against_the_class_only():
    summary = summarise(matched(THREE, HIT_DOUBLE_HIT_LOOSE), 0.5, ("a", "b"))
    assert summary["label_accuracy"] == 0.5
    assert summary["classes"]["a"]["recall"] == pytest.approx(1 / 3, abs=1e-4)
    assert summary["classes"]["b"]["precision"] == 0


def test_a_point_is_hit_by_the_box_around_it():
    points = [("a", shapely.Point(10, 10)), ("a", shapely.Point(150, 50))]
    scores = figures(matched(points, [[0, 0, 90, 90, 0.9, 0], [155, 45, 170, 60, 0.9, 0]]), 0.5)
    assert (scores["precision"], scores["recall"]) == (0.5, 0.5)


def test_ignored_ground_is_not_scored():
    marks = [*THREE, ("ignore", shapely.box(70, 0, 200, 100))]
    scores = figures(matched(marks, HIT_DOUBLE_HIT_LOOSE), 0.5)
    assert (scores["labelled"], scores["count"], scores["recall"]) == (2, 3, 1)


def test_nothing_on_nothing_has_no_scores():
    scores = figures(matched([], []), 0.5)
    assert (scores["count"], scores["f1"], scores["ap"]) == (0, None, None)
