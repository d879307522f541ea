"""The crop mapper's network: the early layers of the classifier's, and the colour, for each cell.

Those layers describe texture. The later ones, which describe objects, told crops apart no better,
and cost as much again. They are laid out anew, as convolutions only: as ConvNeXt is exported, a
third of its time goes into moving the channels to the back and to the front again.
"""

from functools import cache
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from croplens.models.ground import CELL_PX
from croplens.models.model import load_model
from croplens.training.packing import tensors

_BLOCKS = 3  # in each of the two stages
_BRIGHTNESS_AND_HUE = np.array([[0, 1, 0], [1, -1, 0], [0, -1, 1]])
_DARK, _MID_GREY = 8, 110


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self._weights = weights
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def step(self, kind: str, *inputs: str | np.ndarray | float, **settings: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"step {len(self.nodes)}"], **settings))
        return self.nodes[-1].output[0]

    def _constant(self, values: np.ndarray | float) -> str:
        name = f"constant {len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(values, np.float32), name))
        return name

    def _layer(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def mix(self, values: str, matrix: np.ndarray, bias: np.ndarray) -> str:
        return self.step("Conv", values, matrix[..., None, None], bias)

    def standard(self, values: str, width: int) -> str:
        """Layer normalisation, but for its own weights and bias."""
        mean = (np.full((1, width), 1 / width), np.zeros(1))
        centred = self.step("Sub", values, self.mix(values, *mean))
        variance = self.mix(self.step("Mul", centred, centred), mean[0], np.array([1e-6]))
        return self.step("Mul", centred, self.step("Pow", variance, -0.5))

    def normalised(self, values: str, name: str) -> str:
        gain, shift = (each[:, None, None] for each in self._layer(name))
        return self.step("Add", self.step("Mul", self.standard(values, len(gain)), gain), shift)

    def reduced(self, values: str, name: str) -> str:
        kernel, bias = self._layer(name)
        return self.step("Conv", values, kernel, bias, strides=kernel.shape[2:])

    def stage(self, values: str, number: int) -> str:
        for name in (f"stages.{number}.blocks.{block}" for block in range(_BLOCKS)):
            parts = ("conv_dw", "norm", "mlp.fc1", "mlp.fc2")
            spatial, (gain, shift), wide, narrow = (self._layer(f"{name}.{p}") for p in parts)
            change = self.step("Conv", values, *spatial, group=len(gain), pads=[3] * 4)
            change = self.standard(change, len(gain))
            change = self.step("Gelu", self.mix(change, wide[0] * gain, wide[0] @ shift + wide[1]))
            gamma = self._weights[f"{name}.gamma"]
            change = self.mix(change, narrow[0] * gamma[:, None], narrow[1] * gamma)
            values = self.step("Add", values, change)
        return values

    def pooled(self, values: str, side: int) -> str:
        return self.step("AveragePool", values, kernel_shape=[side] * 2, strides=[side] * 2)


@cache
def network() -> bytes:
    """From the bundled leaf model, whose backbone is ImageNet's, unchanged."""
    weights = tensors(load_model("leaves"))
    graph = _Graph(weights)
    rgb = graph.step("Div", graph.step("Sub", "rgb", weights["mean"]), weights["spread"])
    first = graph.stage(graph.normalised(graph.reduced(rgb, "stem.0"), "stem.1"), 0)
    second = graph.normalised(first, "stages.1.downsample.0")
    second = graph.stage(graph.reduced(second, "stages.1.downsample.1"), 1)
    logs = graph.step("Log", graph.step("Div", graph.step("Add", "rgb", _DARK), _MID_GREY))
    colour = graph.mix(logs, _BRIGHTNESS_AND_HUE, np.zeros(3))
    features = [
        *(graph.pooled(each, 2) for each in (first, graph.step("Abs", first))),
        *(graph.pooled(each, CELL_PX) for each in (colour, graph.step("Mul", colour, colour))),
        second,
        graph.step("Abs", second),
    ]
    cells = graph.step("Concat", *features, axis=1)
    takes, gives = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, depth, None, None])]
        for name, depth in (("rgb", 3), (cells, None))
    )
    whole = helper.make_graph(graph.nodes, "ground", takes, gives, graph.constants)
    model = helper.make_model(whole, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    return model.SerializeToString()
