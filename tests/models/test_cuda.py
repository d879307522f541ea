"""The GPU's path, with ONNX Runtime's CPU standing in for the GPU."""

import time

import numpy as np
import pytest
from helpers import run, share_within

import croplens
from croplens.core.threads import on_device, ordered_map
from croplens.models import cuda


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setattr(cuda, "PROVIDER", "CPUExecutionProvider")
    yield
    cuda.require_gpu.cache_clear()


@pytest.mark.parametrize(
    ("device", "cause"), [("cuda", "needs an NVIDIA GPU"), ("tpu", "cpu or cuda")]
)
def test_a_device_that_is_not_there_is_a_clear_error(ortho, capsys, monkeypatch, device, cause):
    monkeypatch.setattr(cuda, "PROVIDER", "AbsentExecutionProvider")
    assert run("trees", ortho, "--device", device) == 2
    assert cause in capsys.readouterr().err


def test_trees_are_the_same_in_half_precision(stand_in, ortho, counted):
    model = croplens.load_model()
    alone = type(model).from_bytes(model.onnx)
    result = croplens.count_trees(ortho, model=alone, scale=1, device="cuda")
    assert share_within(result.table, counted.table, 0.3) > 0.98
    assert len(result.table) == pytest.approx(len(counted.table), abs=2)
    (runner,) = alone.engine._runners.values()
    assert (runner.halved, runner.batch) == (True, 8)


def test_waiting_pictures_share_a_batch_and_each_gets_its_own_answer(stand_in, scene):
    runner = cuda.CudaRunner(croplens.load_model("lesions").onnx)
    pictures = [scene.rgb[n * 20 : n * 20 + 64, : 64 + 32 * (n % 2)].copy() for n in range(20)]
    alone, sizes, run_batch = [runner(rgb)[0] for rgb in pictures], [], runner._run

    def slowly(taken):
        sizes.append(len(taken))
        time.sleep(0.05)
        run_batch(taken)

    runner._run = slowly
    with on_device("cuda"):
        together = [outputs[0] for outputs in ordered_map(runner, pictures)]
    assert max(sizes) > 3
    assert all(np.allclose(a, b, atol=0.05) for a, b in zip(alone, together, strict=True))
