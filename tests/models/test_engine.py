import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import croplens
from croplens.models.engine import Engine


def test_the_first_run_is_alone_and_later_ones_are_not(monkeypatch):
    """Two first runs at once can deadlock OpenVINO's bindings."""
    events, infer = [], Engine._infer

    def noting(self, rgb):
        events.append("start")
        time.sleep(0.2)
        outputs = infer(self, rgb)
        events.append("end")
        return outputs

    monkeypatch.setattr(Engine, "_infer", noting)
    engine = Engine(croplens.load_model().onnx)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(engine.run, [np.zeros((32, 32, 3), np.uint8)] * 3))
    assert events == ["start", "end", "start", "start", "end", "end"]
