"""The slow tree detector: a small centre-point head on the first blocks of a frozen DINOv2."""

import timm
import torch
from timm.layers import resample_patch_embed
from torch import Tensor, nn
from torch.nn import functional

from croplens.models.centre_points import CLASS_CHANNELS
from croplens.training.recipes.pyramid import SUBCELLS, convolution

BACKBONE = "vit_small_patch14_reg4_dinov2.lvd142m"
PATCH_PX = 16  # in place of 14, so that a patch is a cell of the fast network, enlarged twice
TAPS = (3, 6, 9)
"""The head reads the tokens after this many blocks."""
_WIDTH = 96


class Features(nn.Module):
    """Takes RGB from 0 to 255, of any size that `PATCH_PX` divides."""

    def __init__(self) -> None:
        super().__init__()
        whole = timm.create_model(BACKBONE, pretrained=True)
        first, width = whole.patch_embed.proj, whole.embed_dim
        self.embed = nn.Conv2d(3, width, PATCH_PX, PATCH_PX)
        self.embed.weight.data = resample_patch_embed(first.weight.data, [PATCH_PX] * 2)
        self.embed.bias = first.bias
        self.blocks = whole.blocks[: TAPS[-1]]
        grid = whole.pos_embed.data.mT.unflatten(2, whole.patch_embed.grid_size)
        self.register_buffer("places", grid[0].contiguous())
        self.register_buffer("registers", torch.cat([whole.cls_token, whole.reg_token], 1).data)
        for name in ("mean", "std"):
            self.register_buffer(name, 255 * torch.tensor(whole.pretrained_cfg[name]).view(3, 1, 1))

    def forward(self, rgb: Tensor) -> Tensor:
        cells = self.embed((rgb - self.mean) / self.std)
        shape = cells.shape[2:]
        cells = cells + functional.interpolate(self.places[None], shape, mode="bilinear")
        tokens, tapped = torch.cat([self.registers, cells.flatten(2).transpose(1, 2)], 1), []
        for number, block in enumerate(self.blocks, 1):
            tokens = block(tokens)
            if number in TAPS:
                patches = tokens[:, self.registers.shape[1] :]
                tapped.append(functional.layer_norm(patches, [self.embed.out_channels]))
        return torch.cat(tapped, 2).transpose(1, 2).reshape(1, -1, *shape)


class Head(nn.Module):
    """Its output is described in `models.centre_points`."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.Dropout2d(0.1), convolution(inputs, _WIDTH, 1))
        self.blocks = nn.ModuleList(convolution(_WIDTH, _WIDTH, 3) for _ in range(3))
        self.answer = nn.Conv2d(_WIDTH, (CLASS_CHANNELS.start + 1) * SUBCELLS, 1)
        nn.init.normal_(self.answer.weight, std=0.01)
        self.answer.state_dict()["bias"].zero_()[:SUBCELLS] = -2.5  # most cells are background

    def forward(self, features: Tensor) -> Tensor:
        values = self.narrow(features)
        for block in self.blocks:
            values = values + block(values)
        return functional.pixel_shuffle(self.answer(values), 2)
