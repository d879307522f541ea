"""Where to train, and in which number format."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _slow_in_bfloat16(layer: nn.Module) -> bool:
    """On a CPU, the gradients of strided or wide depthwise filters take up to 50 times as long."""
    if not isinstance(layer, nn.Conv2d) or layer.groups == 1:
        return False
    return layer.stride[0] > 1 or layer.kernel_size[0] > 3


def _in_float32(layer: nn.Module, values: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        return type(layer).forward(layer, values.float()).to(values.dtype)


@contextmanager
def fast_precision(network: nn.Module, device: torch.device) -> Iterator[None]:
    """Compute in bfloat16 wherever that is faster."""
    half = _has_bfloat16(device)
    exempt = list(filter(_slow_in_bfloat16, network.modules())) if device.type == "cpu" else []
    for layer in exempt:
        vars(layer)["forward"] = partial(_in_float32, layer)
    try:
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            yield
    finally:
        for layer in exempt:
            del layer.forward
