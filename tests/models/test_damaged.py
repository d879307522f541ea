"""What `scripts/fuzz.py` found in the readers of a model's card and head."""

import base64
import io
import json

import numpy as np
import pytest
from every_job import kept

from croplens.core.errors import ModelError
from croplens.models.card import Card
from croplens.models.head import HEAD_KEY, Head


@pytest.mark.parametrize(
    "change",
    [
        {"ground_cm": "12"}, {"ground_cm": 1e308}, {"scale": 1e-320}, {"frame_px": 99.5},
        {"architecture": 1}, {"preprocessing": None}, {"classes": "ab"}, {"classes": ["\ud800"]},
        {"validation": []}, {"training_sets": [{"name": 1}]},
        {"validation": {"threshold_ul_cm2": "0.1"}},
        {"architecture": "thermal-logistic", "validation": {"accuracy": 0.5}},
        {"architecture": "thermal-logistic", "validation": {"p_value": float("nan")}},
    ],
)  # fmt: skip
def test_a_card_with_an_impossible_field_is_refused(change):
    with pytest.raises(ModelError, match="card is damaged"):
        Card.from_json(json.dumps(json.loads(kept("mask").card.to_json()) | change))


@pytest.mark.parametrize(
    ("change", "save"),
    [
        ({"owners": ["a", "b", "c"]}, np.savez),
        ({"owners": [0.5, 1, 0]}, np.savez),
        ({"owners": [0, 1, -2]}, np.savez),
        ({"offsets": "a"}, np.savez),
        ({"temperature": [1, 2]}, np.savez),
        ({"spread": [0, 0, 0]}, np.savez),
        ({}, np.savez_compressed),
    ],
)
def test_a_head_with_an_impossible_array_is_refused(change, save):
    stored = base64.b64decode(kept("prototypes").engine.metadata(HEAD_KEY))
    save(buffer := io.BytesIO(), **dict(np.load(io.BytesIO(stored))) | change)
    with pytest.raises(ModelError, match="head is damaged"):
        Head.decode(base64.b64encode(buffer.getvalue()).decode())
