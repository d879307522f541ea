"""The one training loop: schedule, time budget, progress, checkpoints and the device."""

import logging
import math
import pickle
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from croplens.core.errors import TrainingError
from croplens.core.files import replacing
from croplens.training.device import best_device, fast_precision
from croplens.training.plan import Plan

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 20.0
_WARM_UP = 0.04

Batches = Callable[[], Sequence[Tensor]]
"""Gives a new batch on each call: the pictures, then whatever the loss needs."""
Loss = Callable[[Tensor, Sequence[Tensor]], Tensor]


@dataclass(frozen=True)
class Checkpoint:
    """Where an unfinished run is kept. Only a run with the same fingerprint goes on from it."""

    path: Path
    fingerprint: str


@dataclass
class Run:
    network: nn.Module
    optimiser: torch.optim.Optimizer
    share_done: float = 0.0
    steps: int = 0

    def save(self, checkpoint: Checkpoint) -> None:
        state = {
            "fingerprint": checkpoint.fingerprint,
            "network": self.network.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "position": (self.share_done, self.steps),
        }
        with replacing(checkpoint.path) as draft, draft.open("wb") as file:
            torch.save(state, file)

    def resume(self, checkpoint: Checkpoint) -> None:
        if not checkpoint.path.exists():
            return
        try:
            state = torch.load(checkpoint.path, map_location="cpu", weights_only=True)
            same_run = state["fingerprint"] == checkpoint.fingerprint
        except (RuntimeError, OSError, EOFError, KeyError, pickle.UnpicklingError) as error:
            raise TrainingError(f"{checkpoint.path}: is damaged; delete it") from error
        if not same_run:
            raise TrainingError(
                f"{checkpoint.path}: holds an unfinished run with other data or options; "
                "delete it, or choose another output file"
            )
        self.network.load_state_dict(state["network"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.share_done, self.steps = state["position"]
        log.warning("Resuming at %.0f %% from %s", 100 * self.share_done, checkpoint.path)


def _optimiser(network: nn.Module) -> torch.optim.Optimizer:
    """A network with a `pace` method says by it how fast each named parameter should learn."""
    pace, groups = getattr(network, "pace", lambda name: 1.0), defaultdict(list)
    for name, parameter in network.named_parameters():
        groups[pace(name), 0.05 * (parameter.ndim > 1)].append(parameter)
    settings = [
        {"params": parameters, "pace": speed, "weight_decay": decay}
        for (speed, decay), parameters in groups.items()
    ]
    return torch.optim.AdamW(settings, fused=True)


def _schedule(share: float) -> float:
    return min(1.0, 0.05 + share / _WARM_UP) * (0.505 + 0.495 * math.cos(math.pi * share))


def fit(
    network: nn.Module,
    batches_from: Callable[[int], Batches],
    loss: Loss,
    plan: Plan,
    *,
    learning_rate: float,
    reserve_seconds: float,
    fingerprint: str,
) -> int:
    """Train in place, leave the network on the CPU, and return the number of steps taken.

    `batches_from` is told the step at which this run starts, so that a resumed run does not see
    the same batches again. `reserve_seconds` of the budget are left for the work that follows.
    """
    device, budget, progress = best_device(), plan.budget, plan.progress
    checkpoint = Checkpoint(plan.checkpoint, fingerprint) if plan.checkpoint else None
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    run = Run(network, _optimiser(network))
    if checkpoint:
        run.resume(checkpoint)
    next_batch = batches_from(run.steps)
    began = saved = time.monotonic()
    share_before, seconds = run.share_done, max(budget.seconds_left() - reserve_seconds, 1e-3)
    try:
        while run.share_done < 1:
            for group in run.optimiser.param_groups:
                group["lr"] = learning_rate * group["pace"] * _schedule(run.share_done)
            pictures, *wanted = (part.to(device) for part in next_batch())
            with fast_precision(network, device):
                output = network(pictures.float())
            error = loss(output.float(), wanted)
            if not error.isfinite():
                raise TrainingError(f"training diverged at step {run.steps}; try another --seed")
            run.optimiser.zero_grad()
            error.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 5.0, foreach=True)
            run.optimiser.step()
            run.steps, now = run.steps + 1, time.monotonic()
            by_time = share_before + (now - began) / seconds
            run.share_done = run.steps / budget.steps if budget.steps else by_time
            progress(f"Training: step {run.steps}, loss {error.item():.2f}", min(run.share_done, 1))
            if checkpoint and now - saved > CHECKPOINT_SECONDS:
                run.save(checkpoint)
                saved = now
    finally:
        if checkpoint and run.steps:
            run.save(checkpoint)
    network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    return run.steps
