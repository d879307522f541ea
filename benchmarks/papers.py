"""The five published methods, their ablations and baselines, and their speed beside the defaults.

    python benchmarks/papers.py DATA WORK [RUN...]     train what WORK lacks, and print the scores
    python benchmarks/papers.py DATA WORK --timing     time the stored models only

Each run trains on a set's `train/` and is scored on its `test/`.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any, NamedTuple

from harness import print_table

import croplens

THERMAL, CITRUS_LEAVES = "thermal/plants_water_stress", "leaves/citrus_leaves"
VILLAGE, FLOWERS = "leaves/plantvillage", "crops/flowers"
TREES, BROCCOLI = "trees/citrus_colombia", "heads/broccoli_uav"
QUICK_VGG = "vgg16-svm:framing=tiles,batch=50"
TASKS = {TREES: "detect", BROCCOLI: "segment"}


class Run(NamedTuple):
    data: str
    recipe: str
    steps: int | None


RUNS = {
    "kmeans": Run(TREES, "dense-faster-rcnn", 2000),
    "stock": Run(TREES, "dense-faster-rcnn:anchors=stock", 2000),
    "se": Run(BROCCOLI, "se-resnet-20", 1500),
    "no-se": Run(BROCCOLI, "resnet-20", 1500),
    "vgg": Run(FLOWERS, "vgg16-svm:batch=50", 380),
    "svm": Run(FLOWERS, f"{QUICK_VGG},colour=rgb", 25),
    "softmax": Run(FLOWERS, f"{QUICK_VGG},colour=rgb,head=softmax", 25),
    "grey": Run(FLOWERS, f"{QUICK_VGG},colour=grey", 25),
    "pyramid": Run(CITRUS_LEAVES, "spp-inception-v4", 60),
    "plain": Run(CITRUS_LEAVES, "spp-inception-v4:pooling=plain", 60),
    "thermal-pyramid": Run(THERMAL, "spp-inception-v4", 60),
    "thermal-plain": Run(THERMAL, "spp-inception-v4:pooling=plain", 60),
    "googlenet": Run(VILLAGE, "googlenet:from=scratch", 340),
    "faster-rcnn": Run(TREES, "faster-rcnn:backbone=resnet18.tv_in1k", 400),
    "ssd": Run(TREES, "ssd:backbone=resnet18.tv_in1k", 400),
}


def trained(name: str, data: Path, work: Path) -> dict[str, Any]:
    run, model, record = RUNS[name], work / f"{name}.onnx", work / f"{name}.json"
    if not record.exists():
        began = time.process_time()
        card = croplens.train(
            TASKS.get(run.data, "classify"), data / run.data / "train", model,
            recipe=run.recipe, steps=run.steps,
        ).card  # fmt: skip
        seconds = time.process_time() - began
        test = croplens.evaluate(model, data / run.data / "test").summary
        scores = {key: value for key, value in test.items() if isinstance(value, float)}
        figures = {"seconds": seconds, "mb": model.stat().st_size / 1e6, "test": scores}
        record.write_text(json.dumps({**figures, "validation": card.validation}))
    return json.loads(record.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("runs", nargs="*", help=f"of {', '.join(RUNS)}; all if none is named")
    parser.add_argument("--timing", action="store_true")
    asked = parser.parse_args()
    asked.work.mkdir(parents=True, exist_ok=True)
    rows = []
    for name in asked.runs or RUNS:
        run, found = RUNS[name], trained(name, asked.data, asked.work)
        key = "f1" if run.data in TASKS else "accuracy"
        scores = (found[part][key] for part in ("validation", "test"))
        rows.append([name, run.data, run.recipe, run.steps, found["seconds"], found["mb"], *scores])
    print_table(["Run", "Data", "Recipe", "Steps", "Seconds", "MB", "Validation", "Test"], rows)


if __name__ == "__main__":
    main()
