"""Running a network on the CPU, with OpenVINO."""

import sys
from functools import cached_property
from queue import Empty, SimpleQueue
from threading import Lock
from typing import Any

import numpy as np

from croplens.core.errors import ModelError
from croplens.core.threads import worker_count

_TELEMETRY = "openvino_telemetry"
# OpenVINO's bindings set themselves up on first use, and deadlock if two threads do that at once.
_first_run = Lock()


def _import_openvino() -> Any:
    """OpenVINO reports each import to Intel, unless its telemetry module cannot be imported.

    Hiding that module for this one import changes no setting of the user's.
    """
    modules: dict[str, Any] = sys.modules
    hidden = {name: modules.pop(name) for name in list(modules) if name.startswith(_TELEMETRY)}
    modules[_TELEMETRY] = None
    try:
        import openvino
    finally:
        del modules[_TELEMETRY]
        modules.update(hidden)
    return openvino


ov = _import_openvino()


class Engine:
    """An ONNX network that takes one 8-bit RGB picture, or numbers. Each thread uses one core."""

    def __init__(self, onnx: bytes) -> None:
        self._core = ov.Core()
        try:
            self._network = self._core.read_model(onnx)
        except RuntimeError as error:
            raise ModelError("is not a model file, or is cut short") from error
        self._idle: SimpleQueue[Any] = SimpleQueue()
        self._has_run = False

    def metadata(self, key: str) -> str | None:
        path = ["framework", key]
        found = self._network.has_rt_info(path)
        return self._network.get_rt_info(path).astype(str) if found else None

    @cached_property
    def _compiled(self) -> Any:
        steps = ov.preprocess.PrePostProcessor(self._network.clone())
        steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
        steps.input().model().set_layout(ov.Layout("NCHW"))
        cores = worker_count()
        settings = {
            "NUM_STREAMS": cores,
            "INFERENCE_NUM_THREADS": cores,
            "ENABLE_CPU_PINNING": False,
            "ENABLE_HYPER_THREADING": True,
        }
        return self._core.compile_model(steps.build(), "CPU", settings)

    def run(self, rgb: np.ndarray) -> list[np.ndarray]:
        """Each of the network's outputs, with channels first."""
        if not self._has_run:
            with _first_run:
                if not self._has_run:
                    outputs = self._infer(rgb)
                    self._has_run = True
                    return outputs
        return self._infer(rgb)

    def calculate(self, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """The outputs of a small network that takes rows of numbers, in full precision."""
        # In bfloat16, temperatures would be rounded to quarter degrees.
        settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
        try:
            with _first_run:
                compiled = self._core.compile_model(self._network, "CPU", settings)
                return compiled(rows.astype(np.float32)).to_tuple()
        except RuntimeError as error:
            raise ModelError("the model's network does not fit its card") from error

    def _infer(self, rgb: np.ndarray) -> list[np.ndarray]:
        try:
            request = self._idle.get_nowait()
        except Empty:
            request = self._compiled.create_infer_request()
        outputs = request.infer(rgb[np.newaxis], share_inputs=True).to_tuple()
        self._idle.put(request)
        return [output[0] for output in outputs]
