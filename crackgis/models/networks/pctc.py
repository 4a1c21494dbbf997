"""PCTC-Net: a Pre-Conv transformer beside a ResNet-34, fused at every stage.

The paper predicts only a mask, and gives the purpose of its fusion and residual-path modules but not their
layers. Those, the transformer's width and the further heads are this project's choices.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from crackgis.models.networks.backbones import backbone
from crackgis.models.networks.base import Network, convolution_block, logit_layer, resized
from crackgis.models.spec import CRACK_OUTPUTS

_PATCH_PX = 16
_TOKENS_A_ROW = 16
"""At the paper's 256 px. Keeping it fixed gives a patch the same position in a tile of any size."""
_WIDTH = 256
_STEM_CHANNELS = 64
_STAGE_CHANNELS = (64, 128, 256, 512)


def position_encoding(positions: Tensor, width: int) -> Tensor:
    """Equations 1 and 2: sines in the even features, cosines in the odd."""
    angles = positions[:, None] / 10_000 ** (torch.arange(0, width, 2, device=positions.device) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class TransformerEncoder(nn.Module):
    def __init__(self, layers: int, pre_conv: bool) -> None:
        super().__init__()
        self.pre_conv = nn.Conv2d(3, 3, 1) if pre_conv else nn.Identity()
        self.embed = nn.Conv2d(3, _WIDTH, _PATCH_PX, stride=_PATCH_PX)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(_WIDTH, 8, 4 * _WIDTH, 0.0, "gelu", batch_first=True, norm_first=True)
            for _ in range(layers)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        """One map for each ResNet stage, from evenly spaced layers."""
        patches = self.embed(self.pre_conv(images))
        rows, columns = (torch.arange(side, device=images.device) for side in patches.shape[2:])
        positions = (rows[:, None] * _TOKENS_A_ROW + columns).flatten()
        tokens = patches.flatten(2).mT + position_encoding(positions, _WIDTH)
        maps = []
        for layer in self.layers:
            tokens = layer(tokens)
            maps.append(tokens.mT.reshape(patches.shape))
        step = len(maps) // len(_STAGE_CHANNELS)
        return maps[step - 1 :: step]


class Fusion(nn.Module):
    """FFM: a learnt gate weighs the two encoders at each pixel and channel."""

    def __init__(self, channels_in: int, channels: int) -> None:
        super().__init__()
        self.local = convolution_block(channels_in, channels, kernel=1)
        self.overall = convolution_block(_WIDTH, channels, kernel=1)
        self.gate = nn.Conv2d(2 * channels, channels, 1)

    def forward(self, convolved: Tensor, attended: Tensor) -> Tensor:
        local, overall = self.local(convolved), resized(self.overall(attended), convolved.shape)
        weight = self.gate(torch.cat([local, overall], 1)).sigmoid()
        return weight * local + (1 - weight) * overall


class ResidualPath(nn.Module):
    """RPM: residual convolutions along a skip connection, more of them on the shallower stages."""

    def __init__(self, channels_in: int, channels: int, length: int) -> None:
        super().__init__()
        self.enter = convolution_block(channels_in, channels, kernel=1)
        self.steps = nn.ModuleList(convolution_block(channels, channels) for _ in range(length))

    def forward(self, features: Tensor) -> Tensor:
        features = self.enter(features)
        for step in self.steps:
            features = features + step(features)
        return features


class Pctc(Network):
    multiple = 32

    def __init__(
        self,
        outputs: Sequence[str] = CRACK_OUTPUTS,
        pretrained: bool = False,
        layers: int = 4,
        pre_conv: bool = True,
    ) -> None:
        super().__init__()
        self.resnet = backbone("resnet34.a1_in1k", pretrained, features_only=True)
        self.transformer = TransformerEncoder(layers, pre_conv)
        self.fusions = nn.ModuleList(Fusion(channels, channels // 2) for channels in _STAGE_CHANNELS)
        skips = _STAGE_CHANNELS[:-1]
        self.paths = nn.ModuleList(
            ResidualPath(channels, channels // 2, length=len(skips) - stage)
            for stage, channels in enumerate(skips)
        )
        self.decoders = nn.ModuleList(convolution_block(2 * channels, channels // 2) for channels in skips)
        self.decode_stem = convolution_block(_STEM_CHANNELS + skips[0] // 2, 32)
        self.heads = logit_layer(32, len(outputs) * 2**2)

    def forward(self, images: Tensor, frozen_features: None = None) -> Tensor:
        images = self.normalised(images)
        stem, *stages = self.resnet(images)
        attended = self.transformer(images)
        fused = [fusion(*pair) for fusion, *pair in zip(self.fusions, stages, attended, strict=True)]
        decoded = fused[-1]
        for stage in reversed(range(len(self.decoders))):
            inputs = [resized(decoded, fused[stage].shape), fused[stage], self.paths[stage](stages[stage])]
            decoded = self.decoders[stage](torch.cat(inputs, 1))
        decoded = self.decode_stem(torch.cat([resized(decoded, stem.shape), stem], 1))
        return functional.pixel_shuffle(self.heads(decoded).contiguous(), 2)
