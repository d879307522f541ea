"""Proposals from five examples: python benchmarks/label_accuracy.py DATA [--split train]"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_table

import croplens
from croplens.core.detections import Detections
from croplens.labels.dataset import read_set
from croplens.labels.example import Example
from croplens.models.pairing import partners
from croplens.outputs.findings import BOX

SETS = ("citrus_colombia", "olive_puglia", "oil_palm_drone", "trees_argentina", "neon")
EXAMPLES, LEAST_TREES, MOST_IMAGES = 5, 15, 8


def images_of(folder: Path) -> list[Example]:
    return [each for each in read_set(folder) if each.count >= LEAST_TREES][:MOST_IMAGES]


def counts(truth: Example, folder: Path, rounds: int) -> tuple[int, int, int]:
    """Hits, proposals and trees. The examples, drawn at random, are in none of them."""
    chosen = np.random.default_rng(0).choice(len(truth.boxes), EXAMPLES, replace=False)
    marks = pd.DataFrame(truth.boxes[chosen], columns=list(BOX)).assign(image_path=truth.path.name)
    marks.to_csv(folder / "marks.csv", index=False)
    result = croplens.propose_labels(truth.path, examples=folder / "marks.csv", rounds=rounds)
    table = result.table[~result.table.example]
    found = Detections(
        table[list(BOX)].to_numpy(), table.score.to_numpy(), np.zeros(len(table), int)
    )
    others = np.delete(truth.boxes, chosen, axis=0)
    hits = partners(found, others, np.zeros(len(others), bool)) >= 0
    return int(hits.sum()), len(found), len(others)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--rounds", type=int, nargs="+", default=[1, 3, 10])
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for name in SETS:
            images = images_of(options.data / "trees" / name / options.split)
            for rounds in options.rounds:
                each = [counts(image, Path(folder), rounds) for image in images]
                hits, found, trees = np.sum(each, axis=0).tolist()
                scores = (hits / max(found, 1), hits / trees, 2 * hits / (found + trees))
                rows.append([name, len(images), trees, rounds, *scores])
    print_table(["Set", "Images", "Trees", "Rounds", "Precision", "Recall", "F1"], rows)


if __name__ == "__main__":
    main()
