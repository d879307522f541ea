import json
from dataclasses import asdict
from pathlib import Path

import onnx
import pytest

import croplens
from croplens.core.errors import ModelError
from croplens.models.card import METADATA_KEY


def with_metadata(**metadata):
    proto = onnx.load_from_string(croplens.load_model().onnx)
    onnx.helper.set_model_props(proto, metadata)
    return proto.SerializeToString()


def with_card(**changes):
    card = {**asdict(croplens.load_model().card), **changes}
    return with_metadata(**{METADATA_KEY: json.dumps(card)})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "not a model file"),
        (lambda: b"\x80\x04cos\nsystem\n.", "not a model file"),
        (lambda: croplens.load_model().onnx[:100_000], "cut short"),
        (with_metadata, "has no CropLens card"),
        (lambda: with_card(format_version=2), "later version of CropLens"),
        (lambda: with_card(threshold=7), "card is damaged"),
        (lambda: with_card(classes=["a", "b"]), "does not fit its card"),
    ],
)
def test_a_cut_or_foreign_file_is_refused(tmp_path, scene, content, message):
    (tmp_path / "a.onnx").write_bytes(content())
    with pytest.raises(ModelError, match=message):
        croplens.predict(tmp_path / "a.onnx", scene.rgb)


def test_the_bundled_card_gives_each_set_its_licence():
    card = croplens.load_model().card
    licences = {each.name: each.licence for each in card.training_sets}
    assert licences["citrus_colombia"] == "none stated"
    assert licences["oil_palm_drone"] == "CC BY 4.0"
    assert card.validation["labelled"] > 1000


def test_bundled_weights_stay_under_70_mb():
    weights = Path(croplens.__file__).parent / "models/weights"
    assert 0 < sum(path.stat().st_size for path in weights.glob("*.onnx")) < 70e6
