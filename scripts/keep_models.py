"""Make one tiny model file of each kind that users can store, for `tests/test_kept.py`.

    python scripts/keep_models.py tests/kept/version-1

The networks are set by hand and go by colour alone. Run this once for each new format version,
into a new folder: the files of an earlier version stand for users' own, and are never made again.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import croplens
from croplens.models import classifier, framing, ground, patches
from croplens.models.card import Card, TrainingSet
from croplens.models.head import DECLINE, HEAD_KEY, NO_FAMILY, Head, Space
from croplens.models.model import Model
from croplens.training.packing import packed

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import simulated

GREEN, BROWN, BLUE = (60, 130, 50), (150, 110, 80), (40, 70, 160)
GREENNESS = np.array([-0.1, 0.1, 0])  # 7 on green, and -4 on brown
ABOUT = {
    "validation": {"f1": 0.9, "beats_baseline": True},
    "training_sets": (TrainingSet("果园", "CC BY 4.0", "drawn"),),
}


def network(steps: list[tuple[str, list, dict]]) -> bytes:
    """A chain of operators, each with its constant inputs and its attributes."""
    nodes, constants = [], []
    for n, (operator, arrays, attributes) in enumerate(steps):
        own = [numpy_helper.from_array(array, f"w{n}.{i}") for i, array in enumerate(arrays)]
        inputs = [f"x{n}", *(each.name for each in own)]
        nodes.append(helper.make_node(operator, inputs, [f"x{n + 1}"], **attributes))
        constants += own
    picture = helper.make_tensor_value_info("x0", TensorProto.FLOAT, [1, 3, "height", "width"])
    answer = helper.make_tensor_value_info(f"x{len(steps)}", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "kept", [picture], [answer], constants)
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, ir_version=8, opset_imports=opsets).SerializeToString()


def by_colour(stride: int, weights: list, biases: list) -> list:
    """For each cell, weighted sums of the mean colour in it."""
    pooling = {"kernel_shape": [stride] * 2, "strides": [stride] * 2}
    mixing = [np.float32(weights)[..., None, None], np.float32(biases)]
    return [("AveragePool", [], pooling), ("Conv", mixing, {})]


def head(*colours: tuple) -> dict[str, str]:
    """A prototype for each of two classes, and one to decline."""
    space = Space(*map(np.float32, ([100] * 3, [40] * 3, [[0.577] * 3], [0.5])))
    prototypes = space.whiten(np.float32(colours))
    offsets, owners = -np.square(prototypes).sum(axis=1) / 2, np.array([0, 1, DECLINE])
    experts = np.column_stack([space.squeeze(prototypes) / 40, offsets])
    experts[:, -1] -= experts[:, :-1] @ space.centre
    families, least = np.array([0, 0, NO_FAMILY]), np.float32([[0.5, -1]] * 3)
    made = Head(space, prototypes, offsets, owners, families, experts, least, np.float32(1))
    return {HEAD_KEY: made.encode()}


def detectors() -> dict[str, Model]:
    # A crown is a green disc of 24 pixels in a ring that is not green.
    apart = np.hypot(*np.indices((9, 9)) - 4)
    disc, ring = apart < 2.5, (apart > 3) & (apart < 4.5)
    weights = np.zeros((7, 1, 9, 9), np.float32)
    weights[0], weights[6] = disc / disc.sum() - ring / ring.sum(), disc / disc.sum()
    crowns = ("Conv", [weights, np.float32([-7, 0, 0, 0, 0, 0, 0])], {"pads": [4] * 4})
    maps = [*by_colour(4, [GREENNESS], [0]), crowns]
    rows = np.float32([[[60, 70, 84, 94, 0.8, 1], [90, 60, 99, 99, 0.2, 0]]])
    listing = [
        ("ReduceMean", [], {"axes": [1, 2, 3], "keepdims": 0}),
        ("Mul", [np.float32(0)], {}),
        ("Add", [rows], {}),
    ]
    card = {"classes": ("weed", "橄榄"), "object_px": 24, "ground_cm": 12.5, **ABOUT}
    return {
        "centre-point": packed(network(maps), Card("detect", "centre-point", **card)),
        "anchors": packed(network(listing), Card("detect", "faster-rcnn", frame_px=640, **card)),
    }


def segmenters() -> dict[str, Model]:
    two = network(by_colour(2, [[0, 0, 0], GREENNESS], [0, 0]))
    three = network(by_colour(2, [[0, 0, 0.1], [0, 0.1, 0], [0.1, 0, 0]], [0, 0, 0]))
    side, count = patches.PATCH_PX, patches.AT_ONCE
    middles = np.zeros((2, 3, side, side), np.float32)
    middles[1, :, side // 2 - 1, side // 2 - 1] = GREENNESS
    by_patch = [
        ("Conv", [middles], {"strides": [side, side]}),
        ("Reshape", [np.int64([1, 2, count])], {}),
        ("Transpose", [], {"perm": [0, 2, 1]}),
    ]
    heads, leaves = ("background", "head"), ("background", "leaf", "lesion")
    every = f"{patches.PREPROCESSING}1"
    return {
        "mask": packed(two, Card("segment", "mask", heads, ground_cm=12.5, scale=1, **ABOUT)),
        "close-up": packed(three, Card("segment", "mask", leaves, frame_px=128, **ABOUT)),
        "patches": packed(
            network(by_patch), Card("segment", "se-resnet-20", heads, preprocessing=every, **ABOUT)
        ),
    }


def classifiers() -> dict[str, Model]:
    colours, crops = network(by_colour(8, np.eye(3), [0, 0, 0])), ("maize", "soil")

    def made(name: str, extras: dict[str, str] | None = None, **card: object) -> Model:
        card = {"classes": crops, **card, **ABOUT}
        return packed(
            colours, Card("classify", name, **card), head(GREEN, BROWN, BLUE) | (extras or {})
        )

    grades = {classifier.SEVERITIES_KEY: json.dumps(["general", "serious", None])}
    warm_and_cold = head((150, 137, 131), (100, 118, 125), BLUE)
    return {
        "prototypes": made(classifier.ARCHITECTURE, frame_px=224),
        "severities": made("googlenet", grades, frame_px=224, preprocessing=framing.CENTRE),
        "tiles": made("vgg16-svm", frame_px=32, preprocessing=framing.TILES),
        "ground": made(ground.ARCHITECTURE, object_px=32, scale=1, ground_cm=12.5),
        "thermal-picture": made(
            "spp-inception-v4",
            warm_and_cold,
            classes=("missed", "sprayed"),
            object_px=128,
            preprocessing=framing.CELSIUS,
        ),
    }


def thermal() -> Model:
    with tempfile.TemporaryDirectory() as folder:
        flight = simulated.flight(Path(folder), 24)
        rows = [(p.name, 0.2 if wet else 0.03) for p, wet in zip(*flight, strict=True)]
        cards = simulated.write_table(Path(folder, "cards.csv"), "image,deposit_ul_cm2", rows)
        return croplens.check_spray(folder, cards=cards, rate=15).model


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir(parents=True)
    models = detectors() | segmenters() | classifiers() | {"thermal-logistic": thermal()}
    for name, model in models.items():
        model.save(target / f"{name}.onnx")
