import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from drawn import class_folders, leaf, pattern, save
from helpers import run

import croplens
from croplens.imagery.image import open_image, resize
from croplens.labels.photos import Photo
from croplens.models.classifier import evidence, pool
from croplens.training.fine_tuning import starting_network
from croplens.training.folds import assign_folds, thumbnail

KINDS = ["checks", "dots", "stripes"]

WITHOUT_TORCH = """
import sys
sys.modules["torch"] = sys.modules["timm"] = None
from croplens.cli import main
main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patterns")
    class_folders(folder / "train", KINDS, range(5))
    class_folders(folder / "test", KINDS, range(10, 15))
    return folder


@pytest.fixture(scope="module")
def taught(folder):
    command = [sys.executable, "-c", WITHOUT_TORCH, "train", "classify", folder]
    subprocess.run([*command, "-o", folder / "model.onnx"], check=True)
    return croplens.load_model(folder / "model.onnx")


def test_a_handful_of_photos_teach_it_without_torch(folder, taught):
    assert list(taught.card.classes) == KINDS
    assert taught.card.validation["photos"] == 15
    table = croplens.predict(taught, folder / "test").table
    assert table.label.tolist() == [Path(image).parent.name for image in table.image]
    assert table.confidence.between(0.6, 1).all()


def test_something_else_entirely_is_unknown(taught):
    noise = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    assert set(croplens.predict(taught, [leaf()[0], noise]).table.label) == {"unknown"}


def test_eval_shows_the_mistakes(folder, taught, tmp_path, capsys):
    class_folders(tmp_path / "data", KINDS, range(20, 23))
    save(tmp_path / "data/dots/wrong.png", pattern("stripes", 99))
    outputs = ["-o", tmp_path / "a.html", "-o", tmp_path / "a.png", "-o", tmp_path / "a.xlsx"]
    assert run("eval", folder / "model.onnx", tmp_path / "data", "--json", *outputs) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["accuracy"] == 0.9
    assert summary["confusion"]["dots"] == {"checks": 0, "dots": 3, "stripes": 1}
    assert (
        summary["classes"]["dots"]["recall"] == summary["classes"]["stripes"]["precision"] == 0.75
    )
    report = (tmp_path / "a.html").read_text("utf-8")
    assert report.count("<figure>") == 1
    assert "wrong.png" in report


def test_the_heat_map_points_at_what_decided(taught):
    rgb = np.full((320, 320, 3), 200, np.uint8)
    rgb[:160, 160:] = pattern("dots", 50)
    heat = evidence(taught, open_image(rgb), "dots")
    assert heat[:14, 14:].sum() > 0.6 * heat.sum()


def test_a_class_is_added_without_the_old_photos(tmp_path):
    class_folders(tmp_path, ["rings"], range(6))
    model = croplens.train("classify", tmp_path / "rings", start="leaves")
    assert model.card.classes == (*croplens.load_model("leaves").card.classes, "rings")
    new = croplens.diagnose_leaves([pattern("rings", 9), pattern("rings", 10)], model=model)
    assert set(new.table.label) == {"rings"}
    old = [leaf(seed, spots=seed)[0] for seed in range(3)]
    before, after = (croplens.predict(each, old).table for each in ("leaves", model))
    assert after.best_guess.tolist() == before.best_guess.tolist()
    assert after.confidence.tolist() == pytest.approx(before.confidence.tolist(), abs=0.01)


def test_what_was_declined_can_be_taught_later(folder, tmp_path):
    for seed in range(5):
        save(tmp_path / f"first/unknown/{seed}.png", pattern("rings", seed))
    first = croplens.train("classify", [folder / "train/dots", tmp_path / "first"])
    class_folders(tmp_path / "later", ["rings"], range(5, 10))
    later = croplens.train("classify", tmp_path / "later", start=first)
    new = [pattern("rings", seed) for seed in range(20, 26)]
    assert set(croplens.predict(first, new).table.label) == {"unknown"}
    assert set(croplens.predict(later, new).table.label) == {"rings"}


def test_near_duplicates_and_groups_share_a_fold():
    originals = [pattern("rings", seed) for seed in range(8)]
    copies = [np.rot90(originals[0]), originals[1][:, ::-1] // 2, resize(originals[2], 90, 90)]
    pictures = [resize(np.ascontiguousarray(rgb), 224, 224) for rgb in originals + copies]
    photos = [Photo(Path(f"{n}.jpg"), "a", group="tree 1" * (n in (3, 4))) for n in range(11)]
    engine = croplens.load_model("leaves").engine
    features = np.array([pool(engine.run(picture)) for picture in pictures])
    for seed in range(3):
        folds = assign_folds(photos, np.array(list(map(thumbnail, pictures))), features, seed)
        assert folds[[0, 1, 2, 3]].tolist() == folds[[8, 9, 10, 4]].tolist()
        assert len(set(folds)) == 5


def test_a_broken_photo_is_named_and_the_rest_are_learnt(tmp_path, capsys):
    class_folders(tmp_path / "data", KINDS[:2], range(2))
    (tmp_path / "data/dots/cut.jpg").write_bytes(b"\xff\xd8\xff")
    assert run("train", "classify", tmp_path / "data", "-o", tmp_path / "a.onnx") == 1
    assert "cut.jpg: damaged" in capsys.readouterr().err
    assert croplens.load_model(tmp_path / "a.onnx").card.classes == ("checks", "dots")


def test_one_class_is_too_few(folder):
    with pytest.raises(croplens.CropLensError, match="two or more"):
        croplens.train("classify", folder / "train/dots")


def test_fine_tuning_changes_every_stage_and_exports_faithfully(folder, taught):
    model = croplens.train("classify", folder, recipe="fine-tune", steps=3)
    assert croplens.evaluate(model, folder).summary["accuracy"] == 1
    before, network = starting_network(taught).state_dict(), starting_network(model).eval()
    moved = {
        name for name, tensor in network.state_dict().items() if (tensor != before[name]).any()
    }
    assert {"stem.0.weight", "stages.3.blocks.2.conv_dw.weight"} <= moved
    rgb = resize(leaf()[0], 224, 224)
    with torch.no_grad():
        expected = pool(
            [m[0].numpy() for m in network(torch.tensor(rgb).permute(2, 0, 1)[None].float())]
        )
    assert np.corrcoef(pool(model.engine.run(rgb))[-768:], expected[-768:])[0, 1] > 0.99
