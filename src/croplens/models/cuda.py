"""Running a network on an NVIDIA GPU with ONNX Runtime: in batches, and in half precision."""

import os
import tempfile
from collections import defaultdict
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from croplens.core.errors import OptionError
from croplens.core.threads import GPU_BATCH

PROVIDER = "CUDAExecutionProvider"
_MOST_PIXELS = 8 * 1280**2  # in a batch
_TOLERANCE = 0.03  # of an output's spread


def runtime() -> Any:
    """ONNX Runtime, if it can use a GPU. It is told not to report to its maker."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for this process alone
    try:
        import onnxruntime
    except ImportError as error:
        raise OptionError(
            "--device cuda needs an NVIDIA GPU and the extra: pip install '.[gpu]'"
        ) from error
    if PROVIDER not in onnxruntime.get_available_providers():
        raise OptionError(
            "--device cuda needs an NVIDIA GPU, and the installed onnxruntime cannot use one; "
            "uninstall it, and then: pip install '.[gpu]'"
        )
    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(4)
    if PROVIDER.startswith("CUDA"):
        onnxruntime.preload_dlls()
    return onnxruntime


def _session(network: onnx.ModelProto) -> Any:
    try:
        session = runtime().InferenceSession(
            network.SerializeToString(), providers=[PROVIDER], enable_fallback=False
        )
    except RuntimeError as error:
        raise OptionError(f"--device cuda: no NVIDIA GPU can be used ({error})") from error
    if PROVIDER not in session.get_providers():  # it would go on, slowly, on the CPU
        raise OptionError("--device cuda: no NVIDIA GPU was found, or its driver is too old")
    return session


@cache
def require_gpu() -> None:
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [1])] for name in "ab"]
    graph = helper.make_graph([helper.make_node("Relu", ["a"], ["b"])], "trial", ends[0], ends[1])
    _session(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)]))


def _folded(model: bytes) -> onnx.ModelProto:
    """With batch norms and 8-bit weights worked into plain weights, in full precision."""
    ort = runtime()
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    with tempfile.TemporaryDirectory() as scratch:
        options.optimized_model_filepath = str(Path(scratch, "folded.onnx"))
        ort.InferenceSession(model, options, ["CPUExecutionProvider"])
        return onnx.load(options.optimized_model_filepath)


def _taking_bytes(network: onnx.ModelProto) -> onnx.ModelProto:
    """A copy that takes any number of 8-bit pictures, which are a quarter as much to send."""
    network = onnx.load_from_string(network.SerializeToString())
    graph, name = network.graph, network.graph.input[0].name
    graph.input[0].CopyFrom(
        helper.make_tensor_value_info("pictures", TensorProto.UINT8, [None] * 4)
    )
    graph.node.insert(0, helper.make_node("Cast", ["pictures"], ["floats"], to=TensorProto.FLOAT))
    graph.node.insert(1, helper.make_node("Transpose", ["floats"], [name], perm=[0, 3, 1, 2]))
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    return network


def _in_half_precision(network: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    halved = OnnxModel(convert_float_to_float16(network, keep_io_types=True))
    halved.topological_sort()
    return halved.model


def _agrees(session: Any, pictures: np.ndarray, expected: list[list[np.ndarray]]) -> bool:
    try:
        outputs = session.run(None, {"pictures": pictures})
    except Exception:  # the runtime's errors share no base
        return False
    return all(
        got.shape == want.shape and np.abs(got - want).mean() <= _TOLERANCE * want.std() + 1e-6
        for got, each in zip(outputs, zip(*expected, strict=True), strict=True)
        for want in [np.concatenate(each)]
    )


class CudaRunner:
    """Threads hand in one picture each. Whichever gets the GPU takes along those that wait."""

    def __init__(self, model: bytes) -> None:
        self._network = _folded(model)
        self._session: Any = None
        self.batch, self.halved = 1, False
        self._waiting: dict[tuple[int, ...], list[tuple[np.ndarray, Future]]] = defaultdict(list)
        self._queue, self._gpu = Lock(), Lock()

    def _prepare(self, rgb: np.ndarray) -> None:
        """A network that overflows in half precision, or takes no batch, shows it here."""
        full = _session(_taking_bytes(self._network))
        pair = np.stack([rgb, 255 - rgb[::-1]])
        expected = [full.run(None, {"pictures": each[None]}) for each in pair]
        half = _session(_taking_bytes(_in_half_precision(self._network)))
        self.halved = all(_agrees(half, pair[n : n + 1], expected[n : n + 1]) for n in (0, 1))
        self._session = half if self.halved else full
        self.batch = GPU_BATCH if _agrees(self._session, pair, expected) else 1

    def _run(self, taken: list[tuple[np.ndarray, Future]]) -> None:
        try:
            outputs = self._session.run(None, {"pictures": np.stack([rgb for rgb, _ in taken])})
        except Exception as error:  # every thread that waits must hear of it
            for _, answer in taken:
                answer.set_exception(RuntimeError(f"on the GPU: {error}"))
        else:
            for number, (_, answer) in enumerate(taken):
                answer.set_result([output[number] for output in outputs])

    def __call__(self, rgb: np.ndarray) -> list[np.ndarray]:
        answer: Future[list[np.ndarray]] = Future()
        with self._queue:
            self._waiting[rgb.shape].append((rgb, answer))
        with self._gpu:
            if not self._session:
                self._prepare(rgb)
            most = min(self.batch, max(1, 3 * _MOST_PIXELS // rgb.size))
            while not answer.done():
                with self._queue:
                    waiting = self._waiting[rgb.shape]
                    taken, waiting[:] = waiting[:most], waiting[most:]
                self._run(taken)
        return answer.result()
