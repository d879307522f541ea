"""Editing model files. This needs no torch."""

import numpy as np
import onnx
from onnx import numpy_helper

from croplens.core.errors import ModelError
from croplens.models.card import METADATA_KEY, Card
from croplens.models.eight_bit import RANGES_KEY
from croplens.models.model import Model

INT8_WEIGHTS = "int8 weights"
_WORTH_SHRINKING = 30_000  # values in a tensor


def packed(network: bytes, card: Card, extras: dict[str, str] | None = None) -> Model:
    """The network with this card, and any other metadata, in place of what it had.

    Its ranges for 8 bits stay, as they belong to its weights.
    """
    proto = onnx.load_from_string(network)
    ranges = {each.key: each.value for each in proto.metadata_props if each.key == RANGES_KEY}
    onnx.helper.set_model_props(proto, {METADATA_KEY: card.to_json(), **ranges, **(extras or {})})
    return Model.from_bytes(proto.SerializeToString())


def calibrated(model: Model, pictures: list[np.ndarray]) -> Model:
    """The same model, able to run in 8 bits on pictures like these."""
    return packed(model.onnx, model.card, {RANGES_KEY: model.engine.input_ranges(pictures)})


def to_int8(network: bytes) -> bytes:
    """Store each large tensor in 8 bits, with a scale for each output channel."""
    proto = onnx.load_from_string(network)
    graph = proto.graph
    # On several streams, OpenVINO 2026.5 miscomputes a batch norm after an 8-bit convolution.
    normed = {node.input[0] for node in graph.node if node.op_type == "BatchNormalization"}
    exempt = {name for node in graph.node if node.output[0] in normed for name in node.input}
    for tensor in list(graph.initializer):
        values, name = numpy_helper.to_array(tensor), tensor.name
        if values.size >= _WORTH_SHRINKING and name not in exempt:
            scales = np.abs(values).reshape(len(values), -1).max(axis=1).clip(1e-12) / 127
            steps = (values.T / scales).T.round().astype(np.int8)
            parts = [f"{name}.int8", f"{name}.scale"]
            tensor.CopyFrom(numpy_helper.from_array(steps, parts[0]))
            graph.initializer.append(numpy_helper.from_array(scales, parts[1]))
            graph.node.insert(0, onnx.helper.make_node("DequantizeLinear", parts, [name], axis=0))
    return proto.SerializeToString()


def tensors(model: Model) -> dict[str, np.ndarray]:
    """The weights by name, as floats."""
    graph = onnx.load_from_string(model.onnx).graph
    if any(map(onnx.external_data_helper.uses_external_data, graph.initializer)):
        raise ModelError("the model keeps its weights in another file")
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in (node for node in graph.node if node.input and node.input[0] in stored):
        if node.op_type == "Identity":  # the exporter stores equal tensors once
            stored[node.output[0]] = stored[node.input[0]]
        elif node.op_type == "DequantizeLinear":
            stored[node.output[0]] = (stored[node.input[0]].T * stored[node.input[1]]).T
    return stored
