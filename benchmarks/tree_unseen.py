"""Orchards that the models never saw: python benchmarks/tree_unseen.py DATA WORK

For citrus, olive and oil palm in turn, both tree models are trained without that kind, unless the
folder WORK holds them already. That takes about 80 minutes on one core.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import HERE, measured, print_table
from tree_copies import copies

import croplens
from croplens.core import boxes as geometry
from croplens.labels.dataset import read_examples
from croplens.labels.example import Example
from croplens.models.model import Model
from croplens.outputs.findings import BOX

KINDS = ("citrus_colombia", "olive_puglia", "oil_palm_drone")
PATCHES, TREES_A_PATCH = 3, 13


def left_out(data: Path, work: Path, kind: str) -> tuple[Path, Path]:
    """The fast and the slow model."""
    paths = work / f"trees-without-{kind}.onnx", work / f"trees-slow-without-{kind}.onnx"
    for path, script in zip(paths, ("train_trees.py", "train_slow_trees.py"), strict=True):
        if not path.exists():
            command = [sys.executable, HERE.parent / "scripts" / script, data, work]
            subprocess.run([*command, "--leave-out", kind], check=True)
    return paths


def mark_patches(training: list[Example], path: Path, points: bool) -> Path:
    """Around a random tree in each of three random training images, mark the nearest trees."""
    rng, tables = np.random.default_rng(0), []
    for index in rng.permutation(len(training))[:PATCHES]:
        example = training[index]
        middles = geometry.centres(example.boxes)
        near = np.linalg.norm(middles - rng.choice(middles), axis=1).argsort()[:TREES_A_PATCH]
        marks, columns = (middles, ["x", "y"]) if points else (example.boxes, list(BOX))
        table = pd.DataFrame(marks[near], columns=columns)
        tables.append(table.assign(image_path=str(example.path.absolute()), label="tree"))
    pd.concat(tables).to_csv(path, index=False)
    return path


def lesson(fast: Path, train: Path, folder: Path, points: bool) -> tuple[Model, dict]:
    training = read_examples(train)
    marks = mark_patches(training, folder / "marks.csv", points)
    command = [sys.executable, "-m", "croplens", "trees", training[0].path.absolute(), "--json"]
    options = ["--model", fast.absolute(), "--examples", marks, "--images", train.absolute()]
    run = measured([*command, *options, "--save-model", "taught.onnx"], folder)
    return croplens.load_model(folder / "taught.onnx"), run


def counts(model: Model, test: Path, worse: bool) -> pd.DataFrame:
    """One row an image. With `worse`, each also gives worse copies: two, if the set is large."""
    examples, rows = read_examples(test), []
    for number, example in enumerate(examples):
        for which, copy in enumerate(copies(example)):
            if not which or (worse and (len(examples) < 8 or (number + which) % 2)):
                summary = croplens.count_trees(copy.rgb, model=model, gsd=copy.gsd_cm).summary
                rows.append({**summary["images"][0], "true": example.count, "copy": copy.name})
    return pd.DataFrame(rows)


def honesty(title: str, runs: pd.DataFrame) -> list[object]:
    far_off = (runs["count"] - runs.true).abs() > 0.2 * runs.true
    reach = np.maximum(runs.count_high - runs["count"], runs["count"] - runs.count_low)
    return [
        title,
        len(runs),
        100 * float(runs.true.between(runs.count_low, runs.count_high).mean()),
        100 * float((reach / runs["count"].clip(1)).median()),
        int(runs.slow_model.sum()),
        int((~runs.reliable).sum()),
        int(far_off.sum()),
        int((far_off & runs.reliable).sum()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    options = parser.parse_args()
    scores, runs = [], {"Left out": [], "After a lesson": [], "Bundled": []}
    for kind in KINDS:
        train, test = (options.data / "trees" / kind / split for split in ("train", "test"))
        fast, slow = left_out(options.data, options.work, kind)
        alone = croplens.load_model(fast)
        checked = alone.checked_by(partial(croplens.load_model, croplens.load_model(slow)))
        with tempfile.TemporaryDirectory() as scratch:
            taught = [lesson(fast, train, Path(scratch), points) for points in (False, True)]
        models = [alone, checked, *(model for model, _ in taught)]
        scores.append([kind, *(croplens.evaluate(model, test).summary["f1"] for model in models)])
        scores[-1] += [taught[0][1]["held_out_f1"], max(r["process_seconds"] for _, r in taught)]
        runs["Left out"].append(counts(checked, test, worse=True))
        runs["After a lesson"].append(counts(taught[0][0], test, worse=True))
        runs["Bundled"].append(counts(croplens.load_model(), test, worse=False))
    header = ["Left out", "Fast model alone", "Default", "Lesson: boxes", "Lesson: points"]
    print_table([*header, "Lesson's own held-out F1", "Seconds"], scores)
    rows = [honesty(title, pd.concat(parts)) for title, parts in runs.items()]
    for kind, each in zip(KINDS, runs["Bundled"], strict=True):
        total = each[["count", "count_low", "count_high", "true"]].sum().to_dict()
        print(f"Bundled, all of {kind}: {total}")
    header = ["Models", "Images", "In range (%)", "Median range (± %)", "By the slow model"]
    print_table([*header, "Flagged", "Over 20 % off", "Of those, not flagged"], rows)


if __name__ == "__main__":
    main()
