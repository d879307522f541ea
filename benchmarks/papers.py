"""The five published methods, their ablations and baselines, and their speed beside the defaults.

    python benchmarks/papers.py DATA WORK [RUN...]     train what WORK lacks, and print the scores
    python benchmarks/papers.py DATA WORK --timing     time the stored models only

Each run trains on a set's `train/` and is scored on its `test/`.
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from harness import print_table

import croplens
from croplens.imagery.image import IMAGE_SUFFIXES
from croplens.models.model import Model

THERMAL, CITRUS_LEAVES = "thermal/plants_water_stress", "leaves/citrus_leaves"
VILLAGE, FLOWERS = "leaves/plantvillage", "crops/flowers"
TREES, BROCCOLI = "trees/citrus_colombia", "heads/broccoli_uav"
QUICK_VGG = "vgg16-svm:framing=tiles"
TASKS = {TREES: "detect", BROCCOLI: "segment"}


class Run(NamedTuple):
    data: str
    recipe: str
    steps: int | None = None
    minutes: float | None = None


RUNS = {
    "kmeans": Run(TREES, "dense-faster-rcnn", 2000),
    "stock": Run(TREES, "dense-faster-rcnn:anchors=stock", 2000),
    "se": Run(BROCCOLI, "se-resnet-20", 1500),
    "no-se": Run(BROCCOLI, "resnet-20", 1500),
    "vgg": Run(FLOWERS, "vgg16-svm", 380),
    "svm": Run(FLOWERS, f"{QUICK_VGG},colour=rgb", 25),
    "softmax": Run(FLOWERS, f"{QUICK_VGG},colour=rgb,head=softmax", 25),
    "grey": Run(FLOWERS, f"{QUICK_VGG},colour=grey", 25),
    "pyramid": Run(CITRUS_LEAVES, "spp-inception-v4", 60),
    "plain": Run(CITRUS_LEAVES, "spp-inception-v4:pooling=plain", 60),
    "thermal-pyramid": Run(THERMAL, "spp-inception-v4", 60),
    "thermal-plain": Run(THERMAL, "spp-inception-v4:pooling=plain", 60),
    "googlenet": Run(VILLAGE, "googlenet:from=scratch", 340),
    "faster-rcnn": Run(TREES, "faster-rcnn:backbone=resnet18.tv_in1k", minutes=1.25),
    "ssd": Run(TREES, "ssd:backbone=resnet18.tv_in1k", minutes=1.25),
}


def trained(name: str, data: Path, work: Path) -> dict[str, Any]:
    run, model, record = RUNS[name], work / f"{name}.onnx", work / f"{name}.json"
    if not record.exists():
        began = time.process_time()
        card = croplens.train(
            TASKS.get(run.data, "classify"), data / run.data / "train", model,
            recipe=run.recipe, steps=run.steps, minutes=run.minutes,
        ).card  # fmt: skip
        seconds = time.process_time() - began
        test = croplens.evaluate(model, data / run.data / "test").summary
        scores = {key: value for key, value in test.items() if isinstance(value, float)}
        figures = {"seconds": seconds, "mb": model.stat().st_size / 1e6, "test": scores}
        record.write_text(json.dumps({**figures, "validation": card.validation}))
    return json.loads(record.read_text())


def _sample(data: Path, count: int) -> list[Path]:
    folder = data / "test/images" if (data / "test/images").exists() else data / "test"
    paths = sorted(p for p in folder.rglob("*") if p.suffix.lower() in IMAGE_SUFFIXES)
    return paths[:: max(len(paths) // count, 1)][:count]


def _thermal_pair(data: Path, work: Path) -> list[Model]:
    """The well-watered plant stands in for a sprayed one, as in `thermal_accuracy.py`."""
    paths = sorted((data / "train").absolute().rglob("*.tif*"))
    labels = ["sprayed" if "well_watered" in path.parts else "missed" for path in paths]
    pd.DataFrame({"image": paths, "label": labels}).to_csv(work / "cards.csv", index=False)
    own = croplens.load_model(work / "thermal-pyramid.onnx")
    renamed = replace(own, card=replace(own.card, classes=("missed", "sprayed")))
    return [renamed, croplens.check_spray(paths, cards=work / "cards.csv").model]


def _ms(job: Callable, model: Model, paths: list[Path]) -> float:
    """For each image of a folder, through the whole job, once the network is compiled."""
    job(paths[:1], model=model)
    began = time.perf_counter()
    job(paths, model=model)
    return 1000 * (time.perf_counter() - began) / len(paths)


def print_speeds(data: Path, work: Path) -> None:
    """Each default classifier has the network of `leaves`, and a segmenter's speed is the same
    however long it was trained."""
    if not (work / "heads.onnx").exists():
        croplens.train("segment", data / BROCCOLI / "train", work / "heads.onnx", steps=150)

    def pair(run: str, default: str | Path) -> list[Model]:
        return [croplens.load_model(each) for each in (work / f"{run}.onnx", default)]

    def predict(paths: list[Path], model: Model) -> None:
        croplens.predict(model, paths)

    jobs = [
        (
            "thermal-pyramid",
            croplens.check_spray,
            lambda _: _thermal_pair(data / THERMAL, work),
            60,
        ),
        ("pyramid", predict, partial(pair, default="leaves"), 40),
        ("googlenet", predict, partial(pair, default="leaves"), 60),
        ("kmeans", croplens.count_trees, partial(pair, default="trees"), 2),
        ("se", croplens.measure_heads, partial(pair, default=work / "heads.onnx"), 2),
        ("vgg", predict, partial(pair, default="leaves"), 20),
    ]
    rows = []
    for name, job, models, count in jobs:
        run = RUNS[name]
        own, default = (_ms(job, model, _sample(data / run.data, count)) for model in models(name))
        rows.append([run.recipe, run.data, own, default, own / default])
    print_table(["Recipe", "Data", "ms an image", "The default's", "Ratio"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("runs", nargs="*", help=f"of {', '.join(RUNS)}; all if none is named")
    parser.add_argument("--timing", action="store_true")
    asked = parser.parse_args()
    asked.work.mkdir(parents=True, exist_ok=True)
    if asked.timing:
        print_speeds(asked.data, asked.work)
        return
    rows = []
    for name in asked.runs or RUNS:
        run, found = RUNS[name], trained(name, asked.data, asked.work)
        key = "f1" if run.data in TASKS else "accuracy"
        steps = found["validation"]["steps"]
        scores = (found[part][key] for part in ("validation", "test"))
        rows.append([name, run.data, run.recipe, steps, found["seconds"], found["mb"], *scores])
    print_table(["Run", "Data", "Recipe", "Steps", "Seconds", "MB", "Validation", "Test"], rows)


if __name__ == "__main__":
    main()
