"""Architectures of other kinds than the zoo's, which keep the optimisations general. Needs torch, torchvision, timm."""

import timm
import torch
import torchvision
from models import Call, Model, images
from torch import Tensor, nn
from torch.nn.functional import interpolate, scaled_dot_product_attention, silu


class NormedBlock(nn.Module):
    def __init__(self, channels_in: int, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.GroupNorm(32, channels_in), nn.SiLU(), nn.Conv2d(channels_in, channels, 3, padding=1)),
            *(nn.GroupNorm(32, channels), nn.SiLU(), nn.Conv2d(channels, channels, 3, padding=1)),
        )
        self.skip = nn.Identity() if channels_in == channels else nn.Conv2d(channels_in, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x) + self.skip(x)


class UNet(nn.Module):
    """The convolutional skeleton of a latent diffusion model, with group norms."""

    def __init__(self, widths: tuple[int, ...] = (128, 256, 512)) -> None:
        super().__init__()
        self.enter = nn.Conv2d(4, widths[0], 3, padding=1)
        self.down = nn.ModuleList(NormedBlock(a, b) for a, b in zip((widths[0], *widths), widths, strict=False))
        self.shrink = nn.ModuleList(nn.Conv2d(width, width, 3, 2, 1) for width in widths)
        self.middle = NormedBlock(widths[-1], widths[-1])
        below = (*widths[1:], widths[-1])
        self.up = nn.ModuleList(NormedBlock(a + b, b) for a, b in zip(below[::-1], widths[::-1], strict=True))
        self.leave = nn.Sequential(nn.GroupNorm(32, widths[0]), nn.SiLU(), nn.Conv2d(widths[0], 4, 3, padding=1))

    def forward(self, x: Tensor) -> Tensor:
        x, skips = self.enter(x), []
        for block, shrink in zip(self.down, self.shrink, strict=True):
            skips.append(block(x))
            x = shrink(skips[-1])
        x = self.middle(x)
        for block in self.up:
            x = block(torch.cat([interpolate(x, scale_factor=2.0), skips.pop()], 1))
        return self.leave(x)


class RmsNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        wide = x.float()
        return self.weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


class DecoderLayer(nn.Module):
    """Rotary positions, 16 query heads on 4 key heads, and a gated MLP."""

    WIDTH, HEAD, GROUP = 1024, 64, 4

    def __init__(self) -> None:
        super().__init__()
        width, narrow = self.WIDTH, self.WIDTH // self.GROUP
        self.q, self.k, self.v, self.o = (nn.Linear(width, n, bias=False) for n in (width, narrow, narrow, width))
        self.gate, self.up = (nn.Linear(width, 2816, bias=False) for _ in range(2))
        self.down = nn.Linear(2816, width, bias=False)
        self.first_norm, self.second_norm = RmsNorm(width), RmsNorm(width)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor, past: Tensor | None) -> Tensor:
        def rotate(t: Tensor) -> Tensor:
            first, second = t.chunk(2, -1)
            return t * cos + torch.cat([-second, first], -1) * sin

        normed = self.first_norm(x)
        q, k, v = (f(normed).unflatten(-1, (-1, self.HEAD)).transpose(1, 2) for f in (self.q, self.k, self.v))
        q, k = rotate(q), rotate(k)
        if past is not None:
            k, v = torch.cat([past[:, 0], k], 2), torch.cat([past[:, 1], v], 2)
        k, v = (t[:, :, None].expand(-1, -1, self.GROUP, -1, -1).flatten(1, 2) for t in (k, v))
        x = x + self.o(scaled_dot_product_attention(q, k, v, is_causal=past is None).transpose(1, 2).flatten(2))
        normed = self.second_norm(x)
        return x + self.down(silu(self.gate(normed)) * self.up(normed))


class Decoder(nn.Module):
    LAYERS = 8

    def __init__(self, positions: range) -> None:
        super().__init__()
        self.embed = nn.Embedding(30000, DecoderLayer.WIDTH)
        self.layers = nn.ModuleList(DecoderLayer() for _ in range(self.LAYERS))
        self.norm = RmsNorm(DecoderLayer.WIDTH)
        angles = torch.outer(torch.tensor(positions), 1e4 ** -torch.arange(0, 1, 2 / DecoderLayer.HEAD)).repeat(1, 2)
        self.register_buffer("cos", angles.cos())
        self.register_buffer("sin", angles.sin())

    def forward(self, ids: Tensor, past: Tensor | None = None) -> Tensor:
        x = self.embed(ids)
        for number, layer in enumerate(self.layers):
            x = layer(x, self.cos, self.sin, None if past is None else past[:, 2 * number : 2 * number + 2])
        return self.norm(x)


def ids(batch: int, length: int) -> dict[str, Tensor]:
    return {"input_ids": torch.randint(5, 30000, (batch, length))}


def deeplab() -> nn.Module:
    net = torchvision.models.segmentation.deeplabv3_resnet50(weights_backbone=None)
    return Call(net, lambda model, x: model(x)["out"])


def long_encoder() -> nn.Module:
    return timm.create_model("vit_small_patch16_224", img_size=1024)


WIDER_MODELS = {
    "swin_t": Model(lambda: timm.create_model("swin_tiny_patch4_window7_224"), images(224), ["logits"], (1, 64)),
    "convnext_t": Model(
        lambda: timm.create_model("convnext_tiny", ls_init_value=0.3), images(224), ["logits"], (1, 64)
    ),
    "resnext50": Model(torchvision.models.resnext50_32x4d, images(224), ["logits"], (1, 64)),
    "deeplabv3_r50": Model(deeplab, images(256), ["logits"], (1, 16)),
    "unet_gn": Model(UNet, lambda batch: {"latents": torch.randn(batch, 4, 64, 64)}, ["noise"], (1, 16)),
    "r3d_18": Model(
        torchvision.models.video.r3d_18, lambda n: {"clips": torch.randn(n, 3, 16, 112, 112)}, ["logits"], (1, 16)
    ),
    "vit_s_4k": Model(long_encoder, images(1024), ["logits"], (1, 4)),
    "decoder_prefill": Model(lambda: Decoder(range(512)), lambda batch: ids(batch, 512), ["hidden"], (1, 16)),
    "decoder_step": Model(
        lambda: Decoder(range(511, 512)),
        lambda batch: ids(batch, 1) | {"past": torch.randn(batch, 2 * Decoder.LAYERS, 4, 511, 64)},
        ["hidden"],
        (1, 16),
    ),
}
