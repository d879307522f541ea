"""Model files of format version 1 must always open, and answer as they did. Never make them anew."""
# ruff: noqa: E501

import numpy as np
import pytest
import simulated
from every_job import BLUE, CROWNS, FIELDS, GROVE, KEPT, LEAF, kept
from helpers import BOX, write_raster

import croplens
from croplens.models.card import TrainingSet

CARDS = {
    "anchors": ("detect", "faster-rcnn", ("weed", "橄榄"), "rgb-0-255", 24, 12.5, 640, None),
    "centre-point": ("detect", "centre-point", ("weed", "橄榄"), "rgb-0-255", 24, 12.5, None, None),
    "mask": ("segment", "mask", ("background", "head"), "rgb-0-255", 26, 12.5, None, 1),
    "close-up": ("segment", "mask", ("background", "leaf", "lesion"), "rgb-0-255", 26, None, 128, None),
    "patches": ("segment", "se-resnet-20", ("background", "head"), "patches-every-1", 26, None, None, None),
    "prototypes": ("classify", "convnext-prototypes", ("maize", "soil"), "rgb-0-255", 26, None, 224, None),
    "severities": ("classify", "googlenet", ("maize", "soil"), "rgb-centre", 26, None, 224, None),
    "tiles": ("classify", "vgg16-svm", ("maize", "soil"), "rgb-tiles", 26, None, 32, None),
    "ground": ("classify", "convnext-ground", ("maize", "soil"), "rgb-0-255", 32, 12.5, None, 1),
    "thermal-picture": ("classify", "spp-inception-v4", ("missed", "sprayed"), "thermal-celsius", 128, None, None, None),
    "thermal-logistic": ("classify", "thermal-logistic", ("missed", "sprayed"), "canopy-celsius", 26, None, None, None),
}  # fmt: skip


@pytest.mark.parametrize("name", sorted(CARDS.keys() | {path.stem for path in KEPT.glob("*.onnx")}))
def test_the_card_is_read(name):
    card = kept(name).card
    sizes = (card.object_px, card.ground_cm, card.frame_px, card.scale)
    assert (card.task, card.architecture, card.classes, card.preprocessing, *sizes) == CARDS[name]
    assert card.validation["beats_baseline"] is True
    if name != "thermal-logistic":
        assert (card.threshold, card.validation["f1"]) == (0.5, 0.9)
        assert card.training_sets == (TrainingSet("果园", "CC BY 4.0", "drawn"),)


def test_the_detectors_find_their_boxes():
    table = croplens.predict(kept("centre-point"), GROVE, gsd=12.5).table
    assert set(table.label) == {"橄榄"}
    assert np.array(sorted(table[BOX].to_numpy().round().tolist())) == pytest.approx(
        np.array(sorted(CROWNS.tolist())), abs=1
    )
    (row,) = croplens.predict(kept("anchors"), GROVE, scale=1).table.itertuples()
    assert (row.label, row.xmax - row.xmin, row.ymax - row.ymin) == ("橄榄", 24, 24)
    assert row.score == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(
    ("name", "rgb", "percent"),
    [
        ("mask", FIELDS, {"head": 37.5}),
        ("patches", FIELDS, {"head": 37.5}),
        ("close-up", LEAF, {"leaf": 46.0, "lesion": 5.75}),
    ],
)
def test_the_segmenters_give_the_areas_that_were_drawn(name, rgb, percent):
    table = croplens.predict(kept(name), rgb).table
    assert dict(zip(table.label, table.percent, strict=True)) == pytest.approx(percent, abs=1)


@pytest.mark.parametrize("name", ["prototypes", "severities", "tiles", "ground"])
def test_the_classifiers_name_and_decline(name):
    photos = [FIELDS[:96, :96], FIELDS[:96, -96:], np.full((96, 96, 3), BLUE, np.uint8)]
    table = croplens.predict(kept(name), photos).table
    assert table.label.tolist() == ["maize", "soil", "unknown"]
    assert table.confidence[:2].tolist() == pytest.approx([0.891, 0.894], abs=0.01)
    if name == "severities":
        assert table.named_severity[:2].tolist() == ["general", "serious"]


def test_the_crop_model_maps_its_hectares():
    classes = croplens.map_crops(FIELDS, model=kept("ground"), gsd=12.5).summary["classes"]
    hectares = [classes[name]["area_ha"] for name in ("maize", "soil")]
    assert hectares == pytest.approx([0.0288, 0.048], rel=0.1)


def test_the_thermal_models_judge(tmp_path):
    flight = simulated.flight(tmp_path, 3, seed=5)
    table = croplens.check_spray(flight.paths, model=kept("thermal-logistic")).table
    assert table.label.tolist() == ["missed", "sprayed", "sprayed"]
    warm = np.where(np.indices((64, 64))[1] < 28, 32, 30).astype(np.float32)
    paths = [write_raster(tmp_path / f"{n}.tif", each) for n, each in enumerate((warm, 60 - warm))]
    assert croplens.predict(kept("thermal-picture"), paths).table.label.tolist() == [
        "missed",
        "sprayed",
    ]
