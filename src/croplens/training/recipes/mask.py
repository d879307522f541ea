"""The default segmenter: the shared pyramid with a mask head."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from croplens.labels.truth import UNLABELLED
from croplens.training.recipes.pyramid import SUBCELLS, WIDTH, PyramidNetwork, convolution, doubled

NAME = "mask"
CROP_PX = 256
BATCH = 6
_WIDTH = 32


class Network(PyramidNetwork):
    """Gives a logit for each class, at half the picture's size."""

    def __init__(self, classes: int) -> None:
        super().__init__(_WIDTH, 0, classes)
        self.narrow = convolution(WIDTH, _WIDTH, 1)
        self.detail = convolution(32, _WIDTH, 1)
        self.refine = convolution(_WIDTH, _WIDTH, 3)

    def forward(self, rgb: Tensor) -> Tensor:
        fine, coarse = self.features(rgb)
        return self.answer(self.refine(self.detail(fine) + doubled(self.narrow(coarse))))


class Newcomer(Network):
    """The same, for a subject that the starting weights have never seen."""

    @staticmethod
    def pace(name: str) -> float:
        return 3.0


def widen(network: Network, logit: float) -> None:
    """Add to every class's logit but the background's."""
    network.head.state_dict()["bias"][SUBCELLS:] += logit


def batch(pictures: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[Tensor]:
    """From pixels and their class indices."""
    rgb, indices = (torch.from_numpy(np.stack(each)) for each in zip(*pictures, strict=True))
    return [rgb.permute(0, 3, 1, 2), indices]


def loss(output: Tensor, wanted: Sequence[Tensor]) -> Tensor:
    """Cross-entropy, and a Dice loss for each picture, so that small patches count too."""
    (indices,) = wanted
    classes = torch.arange(output.shape[1], device=output.device)[:, None, None]
    true = functional.avg_pool2d((indices[:, None] == classes).float(), 2)
    known = functional.avg_pool2d((indices[:, None] != UNLABELLED).float(), 2)
    log_chances = output.contiguous().log_softmax(dim=1)
    said = log_chances.exp() * known
    shared, total = ((each.sum(dim=(2, 3))[:, 1:]) for each in (said * true, said + true))
    dice = 1 - ((2 * shared + 20) / (total + 20)).mean()
    return dice - 2 * (true * log_chances).sum() / known.sum().clamp(min=1)


def accuracy(output: Tensor, wanted: Sequence[Tensor]) -> Tensor:
    """Of the labelled pixels, on a coarse grid."""
    true = wanted[0][:, ::8, ::8]
    right = output[..., ::4, ::4].argmax(dim=1) == true
    return right.sum() / (true != UNLABELLED).sum().clamp(min=1)
