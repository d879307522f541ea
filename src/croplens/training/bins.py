"""Adaptive pooling that survives export.

One of torch's exporters refuses it, and the other is silently wrong at other sizes of picture. So
for export the bins are cut out one by one, by the rule that torch itself follows.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional


def _binned(maps: Tensor, bins: tuple[int, int], reduce: Callable[..., Tensor]) -> Tensor:
    for axis, count in enumerate(bins, 2):
        length = maps.shape[axis]  # when traced, this stays a variable
        bounds = [
            (n * length // count, ((n + 1) * length + count - 1) // count) for n in range(count)
        ]
        parts = (maps.narrow(axis, start, end - start) for start, end in bounds)
        maps = torch.cat([reduce(part, dim=axis, keepdim=True) for part in parts], dim=axis)
    return maps


def maxima(maps: Tensor, count: int) -> Tensor:
    """In `count` by `count` bins."""
    if torch.jit.is_tracing():
        return _binned(maps, (count, count), torch.amax)
    return functional.adaptive_max_pool2d(maps, count)


class _Means(nn.AdaptiveAvgPool2d):
    def forward(self, maps: Tensor) -> Tensor:
        if torch.jit.is_tracing():
            return _binned(maps, self.output_size, torch.mean)  # type: ignore[arg-type]
        return super().forward(maps)


def make_exportable(network: nn.Module) -> None:
    """For those, such as torchvision's AlexNet, that pool to more than one cell."""
    for name, part in list(network.named_modules()):
        if isinstance(part, nn.AdaptiveAvgPool2d) and part.output_size not in (1, (1, 1)):
            network.set_submodule(name, _Means(part.output_size))
