"""Moving weights between torch and model files."""

import io
import warnings
from pathlib import Path

import onnx
import timm
import torch
from torch import Tensor, nn

from croplens.core.errors import ModelError, TrainingError
from croplens.models.card import METADATA_KEY, Card
from croplens.models.model import Model


def export(network: nn.Module, card: Card) -> Model:
    """Keep every named tensor, batch norms included, so that training can go on from the file."""
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the newer exporter folds batch norms away
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, 3, 64, 64),),
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            do_constant_folding=False,
            training=torch.onnx.TrainingMode.PRESERVE,
            opset_version=17,
            input_names=["rgb"],
            output_names=["maps"],
            dynamic_axes={"rgb": {2: "height", 3: "width"}, "maps": {2: "rows", 3: "columns"}},
        )
    return with_card(buffer.getvalue(), card)


def with_card(network: bytes, card: Card) -> Model:
    proto = onnx.load_from_string(network)
    onnx.helper.set_model_props(proto, {METADATA_KEY: card.to_json()})
    return Model.from_bytes(proto.SerializeToString())


def stored_weights(model: Model, network: nn.Module) -> dict[str, Tensor]:
    """The model file's tensors under the names that `network` uses."""
    graph = onnx.load_from_string(model.onnx).graph
    if any(map(onnx.external_data_helper.uses_external_data, graph.initializer)):
        raise ModelError("the model keeps its weights in another file")
    stored = {t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in graph.initializer}
    for node in graph.node:  # the exporter stores equal tensors once
        if node.op_type == "Identity" and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
    own = network.state_dict()
    if missing := [n for n in own if n not in stored and not n.endswith("num_batches_tracked")]:
        raise ModelError(f"the model lacks the weights {missing[0]}, so training cannot go on")
    return {name: stored.get(name, tensor) for name, tensor in own.items()}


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
