"""The command line that the two tree models' scripts share."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

from tree_data import ORCHARDS, TreeData, read_all

from croplens.models.model import Model

WEIGHTS = Path(__file__).parents[1] / "src/croplens/models/weights"


def train_and_store(name: str, train: Callable[[TreeData, Path, int], Model], usage: str) -> None:
    parser = argparse.ArgumentParser(description=usage)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--leave-out", choices=ORCHARDS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.work.mkdir(exist_ok=True)
    data = read_all(options.data, options.work, options.seed).without([options.leave_out])
    suffix = f"-without-{options.leave_out}" if options.leave_out else ""
    output = options.work / f"{name}{suffix}.onnx"
    model = train(data, output, options.seed)
    model.save(output)
    if not options.leave_out:
        model.save(WEIGHTS / output.name)
    print(f"{output}: threshold {model.card.threshold}", json.dumps(model.card.validation))
