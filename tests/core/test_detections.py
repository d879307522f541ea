import numpy as np
import pytest

from croplens.core.detections import Detections


def kept(*rows):
    table = np.array(rows, float)
    found = Detections(table[:, :4], table[:, 4], np.zeros(len(rows), int))
    return found.without_duplicates().scores.tolist()


def test_the_better_of_two_boxes_on_one_object_is_kept():
    assert kept([0, 0, 20, 20, 0.6], [1, 1, 21, 21, 0.9]) == [0.9]


def test_touching_crowns_and_a_sapling_under_a_big_tree_all_stay():
    assert kept([0, 0, 20, 20, 0.9], [12, 0, 32, 20, 0.8], [2, 2, 8, 8, 0.7]) == [0.9, 0.8, 0.7]


def test_a_dropped_box_drops_no_other():
    assert kept([0, 0, 20, 20, 0.9], [6, 0, 26, 20, 0.8], [12, 0, 32, 20, 0.7]) == [0.9, 0.7]


def test_empty_is_a_proper_value_and_shapes_must_agree():
    assert len(Detections.joined([]).without_duplicates()) == 0
    with pytest.raises(ValueError, match="do not fit"):
        Detections(np.zeros((2, 4)), np.zeros(1), np.zeros(1, int))
