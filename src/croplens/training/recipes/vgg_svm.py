"""Chen et al.'s namer of crops from the air: VGG-16 with a penalty on fc7, and a linear SVM.

The layers up to fc6 stay as ImageNet left them. So their features are worked out once and stored,
and a step, or the sweep over C, costs little.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from croplens.core.errors import OptionError
from croplens.imagery.image import open_image
from croplens.labels.photos import Photo
from croplens.models import framing
from croplens.models.model import Model
from croplens.training import backbones, bins, naming
from croplens.training.album import open_album
from croplens.training.budget import Budget
from croplens.training.device import best_device, fast_precision
from croplens.training.features import evenly
from croplens.training.loop import Batches, Loss, fit, share_right
from croplens.training.plan import Plan
from croplens.training.recipes import stock
from croplens.training.regime import Regime, tenths_at

log = logging.getLogger(__name__)

BACKBONE = "vgg16.tv_in1k"
FC7_PENALTY = 0.04
SWEEP = tuple(n / 10 for n in range(1, 10))
RATE_ON_TILES, RATE_ON_WHOLE_PHOTOS, BATCH = 0.001, 0.01, 200
REGIME = Regime("sgd", 0, tenths_at(0.8), 10_000)
HELD_OUT_ONE_IN = 9  # 8 to 1; the other 1 is the test photos
WHOLE_PHOTO_PX = 320
"""fc6 slides over the enlarged photo and is averaged, as VGG's own authors evaluate it."""
_VGG_PARTS = ("features", "pre_logits.fc1", "pre_logits.fc2")
_SWEEP_STEPS = 200
_MOST_VIEWS = 100_000  # 1.6 GB
_LOOKING_SHARE = 0.7  # of the time


def _linear(layer: nn.Module) -> nn.Linear:
    """timm keeps VGG's fully connected layers as convolutions, which are slower."""
    weight, bias = layer.state_dict().values()
    linear = nn.Linear(weight[0].numel(), len(weight), device="meta")
    linear.load_state_dict({"weight": weight.flatten(1), "bias": bias}, assign=True)
    return linear


class Top(nn.Module):
    """What is trained. A backbone that is no VGG has no fc7."""

    def __init__(self, fc7: nn.Module, width: int, outputs: int, batch: int) -> None:
        super().__init__()
        self.fc7, self.last, self._batch = fc7, nn.Linear(width, outputs), batch
        nn.init.zeros_(self.last.weight)

    def decay(self, name: str) -> float:
        """An SVM minimises half its weights' squares plus C times the sum of a batch's hinges."""
        return FC7_PENALTY if name.startswith("fc7") else 1 / self._batch

    def forward(self, features: Tensor) -> Tensor:
        return self.last(self.fc7(features))


class Network(nn.Module):
    def __init__(self, name: str, course: naming.Course, grey: bool) -> None:
        super().__init__()
        self.body, self.fc7 = backbones.headless(name, course.plan.start), nn.Sequential()
        self.normalise, self._grey = backbones.Normalise(name, self.body), grey
        if hasattr(self.body, "pre_logits") and name.startswith("vgg"):
            features, fc6, fc7 = map(self.body.get_submodule, _VGG_PARTS)
            is_whole = course.card.preprocessing != framing.TILES
            enlarge = nn.Upsample(WHOLE_PHOTO_PX, mode="bicubic") if is_whole else nn.Identity()
            mean = nn.AdaptiveAvgPool2d(1), nn.Flatten()
            self.body = nn.Sequential(enlarge, features, fc6, nn.ReLU(), *mean)
            self.fc7 = nn.Sequential(nn.Dropout(), _linear(fc7), nn.ReLU(), nn.Dropout())
        bins.make_exportable(self.body)
        side = course.card.frame_px or 0
        self.width = stock.width_of(nn.Sequential(self.body, self.fc7), name, side)
        self.last: nn.Module = nn.Identity()

    def features(self, rgb: Tensor) -> Tensor:
        """Each picture is whitened by its own mean and spread."""
        if self._grey:
            rgb = (0.299 * rgb[:, :1] + 0.587 * rgb[:, 1:2] + 0.114 * rgb[:, 2:]).repeat(1, 3, 1, 1)
        centred = (rgb - rgb.mean(dim=(1, 2, 3), keepdim=True)) / 255
        spread = (centred.square().mean(dim=(1, 2, 3), keepdim=True) + 1e-5).sqrt()
        whitened = centred / spread * (58 / self.normalise.std)
        return self.body(whitened.contiguous(memory_format=torch.channels_last)).flatten(1)

    def forward(self, rgb: Tensor) -> Tensor:
        return self.last(self.fc7(self.features(rgb)))[..., None, None]


class _Stored(NamedTuple):
    features: Tensor
    numbers: Tensor


def _views(
    course: naming.Course, photos: Sequence[Photo], most: int, flip: bool, until: float
) -> Iterator[tuple[np.ndarray, Photo]]:
    """Up to `most` of each photo's tiles and their mirror images, while more seconds are left."""
    rng, least = np.random.default_rng(course.plan.seed), 2 * len(course.outputs)
    for count, (_, photo) in enumerate(evenly(photos)):
        if count >= least and course.plan.budget.seconds_left() < until:
            log.warning("The time was enough for %d of the %d photos", count, len(photos))
            return
        course.plan.progress("Looking at photos", count / len(photos))
        tiles = [
            rgb for row in framing.pictures(course.card, open_image(photo.path)) for rgb in row
        ]
        views = [tiles[index] for index in rng.permutation(len(tiles))]
        views += [rgb[:, ::-1] for rgb in views] * flip
        views += [rgb[::-1] for rgb in views] * (flip and len(tiles) > 1)
        yield from ((rgb, photo) for rgb in views[:most])


def _store(
    network: Network, course: naming.Course, views: Iterator[tuple[np.ndarray, Photo]]
) -> _Stored:
    device, features, numbers = best_device(), [], []
    network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
    while some := list(islice(views, 16)):
        pictures, photos = zip(*some, strict=True)
        with torch.no_grad(), fast_precision(network, device):
            features.append(network.features(naming.as_batch(pictures).to(device).float()).cpu())
        numbers.append(course.numbers(photos))
    network.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    return _Stored(torch.cat(features).float(), torch.cat(numbers))


def hinge(c: Tensor, output: Tensor, wanted: Sequence[Tensor]) -> Tensor:
    """Each class against the rest, for one SVM beside the other, each with its own `c`."""
    margins = output.reshape(len(output), len(c), -1)
    signs = 2 * functional.one_hot(wanted[0], margins.shape[2])[:, None] - 1
    return (1 - signs * margins).clamp(min=0).sum(dim=2).mean(dim=0) @ c.to(output)


def _fit(top: Top, stored: _Stored, loss: Loss, course: naming.Course, **options: object) -> int:
    plan, is_tiled = course.plan, course.card.preprocessing == framing.TILES

    def batches_from(step: int) -> Batches:
        rng, count = np.random.default_rng([plan.seed, step]), len(stored.numbers)
        size = plan.settings["batch"] or BATCH

        def draw() -> list[Tensor]:
            chosen = rng.choice(count, min(size, count), replace=False)
            return [part[chosen] for part in stored]

        return draw

    return fit(
        top, batches_from, loss, plan,
        learning_rate=RATE_ON_TILES if is_tiled else RATE_ON_WHOLE_PHOTOS,
        fingerprint=course.fingerprint, regime=REGIME, **options,  # type: ignore[arg-type]
    )  # fmt: skip


def _sweep(network: Network, learnt: _Stored, held: _Stored, course: naming.Course) -> Tensor:
    """The held-out margins by view, C and class, of SVMs on fc7 as it is before training."""
    with torch.no_grad():
        inputs, asked = (network.fc7.eval()(each.features) for each in (learnt, held))
    batch, count = course.plan.settings["batch"] or BATCH, len(course.outputs)
    svms = Top(nn.Identity(), network.width, len(SWEEP) * count, batch)
    quick = replace(course.plan, budget=Budget(steps=_SWEEP_STEPS), checkpoint=None, history=[])
    loss = partial(hinge, torch.tensor(SWEEP))
    _fit(
        svms, learnt._replace(features=inputs), loss, replace(course, plan=quick), reserve_seconds=0
    )
    return svms(asked).detach().reshape(len(asked), len(SWEEP), count)


def _temperature(margins: Tensor, numbers: Tensor) -> float:
    """Margins are no logits. With Platt's targets, a few faultless photos claim no certainty."""
    known, slip = numbers >= 0, 1 / (len(numbers) + 2)

    def surprise(temperature: float) -> float:
        logits = margins[known] / temperature
        return float(functional.cross_entropy(logits, numbers[known], label_smoothing=slip))

    return float(min(np.geomspace(0.02, 20, 40), key=surprise))


def _course(plan: Plan[Photo], name: str, side: int) -> tuple[naming.Course, bool]:
    """As the paper treats drone photos if these are as large, and otherwise as it does flowers."""
    album, settings = open_album(plan, HELD_OUT_ONE_IN), plan.settings
    is_large = min(album.size) >= framing.TILES_ACROSS * framing.SIDE_PX
    tiled = is_large if settings["framing"] == "auto" else settings["framing"] == "tiles"
    grey = tiled if settings["colour"] == "auto" else settings["colour"] == "grey"
    unusual = [name] * (name != BACKBONE) + ["grey"] * grey
    card = naming.card_for(plan, album, ", ".join(unusual), name, frame_px=side)
    card = replace(card, preprocessing=framing.TILES, object_px=side) if tiled else card
    return naming.Course(plan, album, card), grey


def _look(network: Network, course: naming.Course) -> tuple[_Stored, _Stored, float]:
    """The stored features to learn from, those held out, and the seconds to keep for the end."""
    album, budget, side = course.album, course.plan.budget, course.card.frame_px or 0
    a_view = backbones.running_seconds(network, torch.zeros(2, 3, side, side)) / 2
    tiles = framing.TILES_ACROSS**2 if course.card.preprocessing == framing.TILES else 1
    reserve, views, until = course.closing_seconds(network, a_view * tiles), _MOST_VIEWS, -math.inf
    if budget.minutes:
        until = reserve + (1 - _LOOKING_SHARE) * (budget.seconds_left() - reserve)
        views = min(views, int((budget.seconds_left() - until) / a_view))
    most = max(views // (len(album.training) + len(album.validation)), 1)
    held = _store(network, course, _views(course, album.validation, min(most, 10), False, until))
    learnt = _store(network, course, _views(course, album.training, most, True, until))
    return learnt, held, reserve


def train(plan: Plan[Photo]) -> Model:
    name, c, is_svm = plan.settings["backbone"], plan.settings["c"], plan.settings["head"] == "svm"
    if c and not is_svm:
        raise OptionError("c is the SVM's penalty; softmax has none")
    name = name or BACKBONE
    side = backbones.fixed_side(name) or framing.SIDE_PX
    course, grey = _course(plan, name, side)
    torch.manual_seed(plan.seed)
    network = Network(name, course, grey)
    top = Top(network.fc7, network.width, len(course.outputs), plan.settings["batch"] or BATCH)
    network.last = top.last
    course.go_on(network)
    learnt, held, reserve = _look(network, course)
    about: dict[str, object] = {}
    if is_svm and not c:
        guesses = _sweep(network, learnt, held, course).argmax(dim=2)
        right = (guesses == held.numbers[:, None]).double().mean(dim=0).numpy().round(4)
        best = np.flatnonzero(right == right.max())
        c = SWEEP[best[len(best) // 2]]
        about["accuracy_by_c"] = dict(zip(map(str, SWEEP), right.tolist(), strict=True))

    def cross_entropy(output: Tensor, wanted: Sequence[Tensor]) -> Tensor:
        return functional.cross_entropy(output, wanted[0])

    loss = partial(hinge, torch.tensor([c])) if is_svm else cross_entropy
    steps = _fit(
        top, learnt, loss, course, reserve_seconds=reserve, accuracy=share_right, held_out=[held]
    )
    temperature = _temperature(top(held.features).detach(), held.numbers) if is_svm else 1.0
    return naming.finished(network, course, {"steps": steps, "c": c, **about}, temperature)
