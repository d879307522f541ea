"""Running a network's convolutions in 8 bits, from the ranges that their inputs were seen to have.

The file keeps its weights as floats, so training and other engines are not affected.
"""

import platform
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from croplens.models.runtime import ov

RANGES_KEY = "croplens.ranges"
_KEPT_PERCENT = 99.99


def _normed_convolutions(network: Any) -> dict[str, tuple[Any, Any]]:
    """By name, each plain convolution that a batch norm follows, with that norm."""
    norms = (op for op in network.get_ordered_ops() if op.get_type_name() == "BatchNormInference")
    pairs = ((norm.input_value(0).get_node(), norm) for norm in norms)
    return {
        layer.get_friendly_name(): (layer, norm)
        for layer, norm in pairs
        if layer.get_type_name() == "Convolution"
    }


def _constant(node: Any, port: int) -> np.ndarray:
    return node.input_value(port).get_node().get_data()


def input_ranges(core: Any, network: Any, pictures: Iterable[np.ndarray]) -> dict[str, list[float]]:
    """Of each convolution that can run in 8 bits, over RGB pictures like those that it will see."""
    layers = _normed_convolutions(network := network.clone())
    probe = ov.Model(
        [layer.input_value(0) for layer, _ in layers.values()], network.get_parameters()
    )
    compiled = core.compile_model(probe, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    ends = (100 - _KEPT_PERCENT, _KEPT_PERCENT)
    # White is among them, so that the first layer keeps every level of its input.
    pictures = [*pictures, np.full((32, 32, 3), 255, np.uint8)]
    inputs = (compiled(rgb.transpose(2, 0, 1)[None]).to_tuple() for rgb in pictures)
    seen = np.array([[np.percentile(values, ends) for values in each] for each in inputs])
    lows, highs = seen[..., 0].min(axis=0), seen[..., 1].max(axis=0)
    reach = np.maximum(-lows, highs).clip(1e-3)
    ranges = zip((-reach * 128 / 127 * (lows < 0)).tolist(), reach.tolist(), strict=True)
    return {name: list(each) for name, each in zip(layers, ranges, strict=True)}


def _stepped(values: Any, low: Any, high: Any, levels: int) -> Any:
    low, high = (ov.opset13.constant(np.float32(each)) for each in (low, high))
    return ov.opset13.fake_quantize(values, low, high, low, high, levels).output(0)


def in_eight_bits(core: Any, network: Any, ranges: Mapping[str, list[float]]) -> None:
    """Changes the network. Batch norms are folded first: OpenVINO can miscompute them otherwise."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return  # elsewhere OpenVINO only simulates it
    # Older CPUs add pairs of products in 16 bits, which full 8-bit weights would overflow.
    steps = 127 if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") else 63
    stepped: dict[Any, Any] = {}
    for name, (layer, norm) in _normed_convolutions(network).items():
        if name not in ranges:
            continue
        gamma, beta, mean, variance = (_constant(norm, port) for port in range(1, 5))
        gain = gamma / np.sqrt(variance + norm.get_attributes()["epsilon"])
        weights = (_constant(layer, 1) * gain[:, None, None, None]).astype(np.float32)
        reach = np.abs(weights).max(axis=(1, 2, 3), keepdims=True).clip(1e-9) * 127 / steps
        source = layer.input_value(0)
        key = source.get_node().get_name(), source.get_index()
        stepped[key] = stepped.get(key) or _stepped(source, ranges[name][0], ranges[name][1], 256)
        layer.input(0).replace_source_output(stepped[key])
        layer.input(1).replace_source_output(
            _stepped(ov.opset13.constant(weights), -reach, reach, 255)
        )
        bias = (beta - mean * gain).astype(np.float32)[None, :, None, None]
        norm.output(0).replace(ov.opset13.add(layer, bias).output(0))
