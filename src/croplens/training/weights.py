"""Moving weights between torch and model files."""

import io
import warnings
from pathlib import Path

import timm
import torch
from torch import Tensor, nn

from croplens.core.errors import ModelError, TrainingError
from croplens.models.card import Card
from croplens.models.model import Model
from croplens.training.packing import INT8_WEIGHTS, packed, tensors, to_int8


def export(network: nn.Module, card: Card) -> Model:
    """Keep every named tensor, batch norms included, so that training can go on from the file.

    A classifier takes one size of picture; other networks take any.
    """
    buffer, side = io.BytesIO(), card.frame_px if card.task == "classify" else None
    with warnings.catch_warnings(action="ignore"):  # the newer exporter folds batch norms away
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, 3, side or 64, side or 64),),
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            do_constant_folding=False,
            training=torch.onnx.TrainingMode.PRESERVE,
            opset_version=20,
            input_names=["rgb"],
            dynamic_axes=None if side else {"rgb": {2: "height", 3: "width"}},
        )
    onnx = buffer.getvalue()
    return packed(to_int8(onnx) if card.precision == INT8_WEIGHTS else onnx, card)


def stored_weights(model: Model, network: nn.Module) -> dict[str, Tensor]:
    """The model file's tensors under the names that `network` uses."""
    stored, own = tensors(model), network.state_dict()
    if missing := [n for n in own if n not in stored and not n.endswith("num_batches_tracked")]:
        raise ModelError(f"the model lacks the weights {missing[0]}, so training cannot go on")
    return {name: torch.tensor(stored[name]) if name in stored else own[name] for name in own}


def load_backbone(network: nn.Module, name: str, folder: Path | None) -> None:
    """Fill the layers that `network` took from a timm model, from Hugging Face or from a folder."""
    local = {"file": str(folder / "model.safetensors")} if folder else None
    try:
        backbone = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=local)
    except Exception as error:  # the hub's client has no common base for its errors
        raise TrainingError(
            f"cannot get the ImageNet weights timm/{name} ({error}). Without a network, put that "
            "model's model.safetensors in a folder and give the folder to --from"
        ) from error
    network.load_state_dict(backbone.state_dict(), strict=False)
