"""The crop mapper's network: the early layers of the classifier's, and the colour, for each cell.

Those layers describe texture. The later ones, which describe objects, told crops apart no better,
and cost as much again.
"""

from functools import cache

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from croplens.models.ground import CELL_PX
from croplens.models.model import load_model

_FIRST_STAGE = "/stages.0/blocks/blocks.2/Add_output_0"
_BRIGHTNESS_AND_HUE = [[0, 1, 0], [1, -1, 0], [0, -1, 1]]


def _steps(second_stage: str) -> list[onnx.NodeProto]:
    def pooled(name: str, side: int) -> onnx.NodeProto:
        shape = {"kernel_shape": [side] * 2, "strides": [side] * 2}
        return helper.make_node("AveragePool", [name], [f"{name} by cell"], **shape)

    parts = [_FIRST_STAGE, "first size", "colour", "colour square"]
    return [
        helper.make_node("Add", ["rgb", "dark"], ["lifted"]),
        helper.make_node("Log", ["lifted"], ["logs"]),
        helper.make_node("Conv", ["logs", "mix", "middle"], ["colour"]),
        helper.make_node("Mul", ["colour", "colour"], ["colour square"]),
        helper.make_node("Abs", [_FIRST_STAGE], ["first size"]),
        helper.make_node("Abs", [second_stage], ["second size"]),
        *map(pooled, parts, (2, 2, CELL_PX, CELL_PX)),
        helper.make_node(
            "Concat",
            [*(f"{p} by cell" for p in parts), second_stage, "second size"],
            ["cells"],
            axis=1,
        ),
    ]


@cache
def network() -> bytes:
    """Cut from the bundled leaf model, whose backbone is ImageNet's, unchanged."""
    whole = onnx.load_from_string(load_model("leaves").onnx)
    needed, nodes = {"cells"}, []
    for node in reversed([*whole.graph.node, *_steps(whole.graph.output[0].name)]):
        if needed.intersection(node.output):
            nodes.append(node)
            needed.update(node.input)
    constants = {
        "dark": 8,
        "mix": np.reshape(_BRIGHTNESS_AND_HUE, (3, 3, 1, 1)),
        "middle": [-4.7, 0, 0],
    }
    graph = helper.make_graph(
        nodes[::-1],
        "ground",
        [helper.make_tensor_value_info("rgb", TensorProto.FLOAT, [1, 3, "height", "width"])],
        [
            helper.make_tensor_value_info(
                "cells", TensorProto.FLOAT, [1, "features", "down", "across"]
            )
        ],
        [
            *(tensor for tensor in whole.graph.initializer if tensor.name in needed),
            *(numpy_helper.from_array(np.array(v, np.float32), n) for n, v in constants.items()),
        ],
    )
    model = helper.make_model(graph, opset_imports=whole.opset_import, ir_version=whole.ir_version)
    return model.SerializeToString()
