import json
import os
import subprocess
import sys

import pandas as pd
import pytest
from helpers import run, write_boxes, write_raster


def test_without_an_output_a_table_is_printed_and_nothing_written(
    ortho, counted, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert run("trees", ortho) == 0
    assert f"Count: {len(counted.table)}\n" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def test_json_stands_alone_and_a_failure_gives_exit_1(ortho, counted, tmp_path, capsys):
    (tmp_path / "bad.jpg").write_text("no picture")
    assert run("trees", ortho, tmp_path / "bad.jpg", "--json", "-o", tmp_path / "a.csv") == 1
    out, err = capsys.readouterr()
    assert json.loads(out)["count"] == len(pd.read_csv(tmp_path / "a.csv")) == len(counted.table)
    assert "bad.jpg: damaged" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("trees gone.tif", "gone.tif: no such file"),
        ("trees gone.tif -o a.docx", "must end in one of"),
        ("trees gone.tif --model gone.onnx", "gone.onnx: no such file"),
        ("trees gone.tif --gsd -3", "gsd must be a number above 0"),
        ("eval trees .", "holds no labels"),
        ("eval trees . -o a.gpkg", "must end in one of .csv"),
        ("train detect . -o a.onnx --minutes 1 --steps 1", "not both"),
        ("train detect . -o a.pt", "must end in .onnx"),
        ("train dance . -o a.onnx", "there is no task 'dance'"),
    ],
)
def test_a_mistake_gives_exit_2_and_its_cause(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    assert run(*arguments.split()) == 2
    assert cause in capsys.readouterr().err


def test_one_output_that_fails_does_not_stop_the_others(scene, tmp_path):
    plain = write_raster(tmp_path / "a.tif", scene.rgb, None, None)
    assert run("trees", plain, "-o", tmp_path / "a.kml", "-o", tmp_path / "a.csv") == 1
    assert len(pd.read_csv(tmp_path / "a.csv")) > 100


def test_the_demo_counts_what_it_planted(tmp_path, capsys):
    assert run("demo", tmp_path / "demo", "--json") == 0
    summary = json.loads(capsys.readouterr().out)
    planted = int(summary["notes"][0].split()[-2])
    assert summary["count"] == pytest.approx(planted, rel=0.01)
    assert "synthetic" in (tmp_path / "demo/report.html").read_text("utf-8")


def test_train_eval_predict_and_info(scene, tmp_path, capsys):
    write_raster(tmp_path / "a.tif", scene.rgb)
    write_boxes(tmp_path / "a.csv", [["a.tif", *box, "apple"] for box in scene.boxes])
    model = tmp_path / "apple.onnx"
    assert run("train", "detect", tmp_path, "-o", model, "--steps", 3) == 0
    assert "F1: " in capsys.readouterr().out
    assert run("eval", model, tmp_path, "--json", "-o", tmp_path / "scores.html") == 0
    assert json.loads(capsys.readouterr().out)["f1"] > 0.9
    assert run("eval", model, tmp_path, "-o", tmp_path / "a.csv") == 2  # its own labels
    capsys.readouterr()
    assert run("predict", model, tmp_path / "a.tif", "--json") == 0
    assert json.loads(capsys.readouterr().out)["classes"]["apple"]["count"] > 100
    assert run("info", model) == 0
    assert json.loads(capsys.readouterr().out)["classes"] == ["apple"]


PLAIN_SCRIPT = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "os.fork"):
        print("attempted", event, flush=True)
        raise RuntimeError(event)

sys.addaudithook(refuse)
import croplens
assert "numpy" not in sys.modules
result = croplens.count_trees(sys.argv[1])
result.save("trees.gpkg")
result.save("report.html")
print(sorted(m for m in sys.modules if m.startswith(("torch", "openvino_telemetry"))))
"""


def test_a_plain_script_needs_no_guard_no_torch_and_no_network(ortho, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    (tmp_path / "count.py").write_text(PLAIN_SCRIPT)
    # OpenVINO's telemetry keeps quiet in CI, which would hide a fault here.
    environment = {**os.environ, "HOME": str(home), "LOCALAPPDATA": str(home), "CI": ""}
    command = [sys.executable, "count.py", ortho]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "[]\n", "")
    assert not list(home.iterdir())


def test_every_job_and_the_web_app_load_without_the_extras():
    code = """
import sys
sys.modules.update(dict.fromkeys(["torch", "timm", "torchvision", "distributed", "onnxruntime"]))
import croplens.cli, croplens.web.server
from croplens import *
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
