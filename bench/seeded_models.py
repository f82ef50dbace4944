#!/usr/bin/env python3
"""Exports a Mask R-CNN and a diffusion UNet with seeded weights, for `hub_models.py check`.

    python seeded_models.py FOLDER [NAME ...]   needs torch, torchvision and onnx

The UNet has Stable Diffusion's blocks, but is narrower and has fewer of them.
"""

import argparse
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

GROUPS = 32
HEADS = 8
TIME_WIDTH = 256
TEXT_WIDTH = 96


class Residual(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.GroupNorm(GROUPS, before), nn.SiLU(), nn.Conv2d(before, after, 3, padding=1))
        self.time = nn.Sequential(nn.SiLU(), nn.Linear(TIME_WIDTH, after))
        self.second = nn.Sequential(nn.GroupNorm(GROUPS, after), nn.SiLU(), nn.Conv2d(after, after, 3, padding=1))
        self.shortcut = nn.Conv2d(before, after, 1) if before != after else nn.Identity()

    def forward(self, x: Any, time: Any) -> Any:
        return self.shortcut(x) + self.second(self.first(x) + self.time(time)[:, :, None, None])


class Attention(nn.Module):
    def __init__(self, width: int, source_width: int) -> None:
        super().__init__()
        self.q, self.k, self.v = (nn.Linear(each, width, bias=False) for each in (width, source_width, source_width))
        self.out = nn.Linear(width, width)
        self.head = width // HEADS

    def forward(self, x: Any, source: Any) -> Any:
        projections = self.q(x), self.k(source), self.v(source)
        q, k, v = (each.view(x.shape[0], -1, HEADS, self.head).transpose(1, 2) for each in projections)
        return self.out(functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))


class Transformer(nn.Module):
    """Self-attention over the pixels, attention to the text, and a GEGLU."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter = nn.Sequential(nn.GroupNorm(GROUPS, width, eps=1e-6), nn.Conv2d(width, width, 1))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.own, self.cross = Attention(width, width), Attention(width, TEXT_WIDTH)
        self.widen, self.narrow = nn.Linear(width, 8 * width), nn.Linear(4 * width, width)
        self.leave = nn.Conv2d(width, width, 1)

    def forward(self, image: Any, text: Any) -> Any:
        x = self.enter(image).flatten(2).transpose(1, 2)
        normal = self.norms[0](x)
        x = x + self.own(normal, normal)
        x = x + self.cross(self.norms[1](x), text)
        value, gate = self.widen(self.norms[2](x)).chunk(2, dim=-1)
        x = x + self.narrow(value * functional.gelu(gate))
        return image + self.leave(x.transpose(1, 2).reshape(image.shape))


class Block(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.residual, self.transformer = Residual(before, after), Transformer(after)

    def forward(self, x: Any, time: Any, text: Any) -> Any:
        return self.transformer(self.residual(x, time), text)


class UNet(nn.Module):
    def __init__(self, width: int = 64) -> None:
        super().__init__()
        wide = 2 * width
        self.register_buffer("frequencies", torch.exp(-math.log(10000) * torch.arange(width // 2) / (width // 2)))
        self.time = nn.Sequential(nn.Linear(width, TIME_WIDTH), nn.SiLU(), nn.Linear(TIME_WIDTH, TIME_WIDTH))
        self.enter = nn.Conv2d(4, width, 3, padding=1)
        self.down = nn.ModuleList([Block(width, width), Block(width, wide)])
        self.halve = nn.Conv2d(width, width, 3, stride=2, padding=1)
        self.middle = Residual(wide, wide)
        self.up = nn.ModuleList([Block(2 * wide, wide), Block(wide + width, width)])
        self.double_size = nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(wide, wide, 3, padding=1))
        self.leave = nn.Sequential(nn.GroupNorm(GROUPS, width), nn.SiLU(), nn.Conv2d(width, 4, 3, padding=1))

    def forward(self, sample: Any, timestep: Any, text: Any) -> Any:
        angles = timestep.expand(sample.shape[0])[:, None].float() * self.frequencies
        time = self.time(torch.cat([angles.cos(), angles.sin()], dim=-1))
        large = self.down[0](self.enter(sample), time, text)
        small = self.down[1](self.halve(large), time, text)
        x = self.up[0](torch.cat([self.middle(small, time), small], dim=1), time, text)
        return self.leave(self.up[1](torch.cat([self.double_size(x), large], dim=1), time, text))


def save(path: Path, model: Any, inputs: dict[str, Any], **options: Any) -> None:
    arguments = tuple(inputs.values())
    torch.onnx.export(model.eval(), arguments, path, input_names=list(inputs), dynamo=False, **options)
    np.savez(path.with_suffix(".npz"), **{name: tensor.numpy() for name, tensor in inputs.items()})


def export_unet(path: Path) -> None:
    inputs = {
        "sample": torch.randn(2, 4, 24, 32),
        "timestep": torch.tensor([481]),
        "text": torch.randn(2, 77, TEXT_WIDTH),
    }
    axes = {"sample": {0: "batch", 2: "height", 3: "width"}, "text": {0: "batch"}}
    save(path, UNet(), inputs, opset_version=17, dynamic_axes=axes)


def export_mask_rcnn(path: Path) -> None:
    from torchvision.models.detection import MaskRCNN
    from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

    backbone = resnet_fpn_backbone(backbone_name="resnet18", weights=None, norm_layer=nn.BatchNorm2d)
    limits = {"rpn_pre_nms_top_n_test": 100, "rpn_post_nms_top_n_test": 30, "box_detections_per_img": 10}
    model = MaskRCNN(backbone, num_classes=4, min_size=128, max_size=160, **limits)
    outputs = ["boxes", "labels", "scores", "masks"]
    save(path, model, {"images": torch.rand(1, 3, 120, 140)}, opset_version=17, output_names=outputs)


EXPORTS = {"unet": export_unet, "mask_rcnn": export_mask_rcnn}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=", ".join(EXPORTS))
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.names or EXPORTS:
        torch.manual_seed(0)
        EXPORTS[name](args.folder / f"{name}.onnx")


if __name__ == "__main__":
    main()
