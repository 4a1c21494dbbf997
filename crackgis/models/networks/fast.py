"""The default network: MobileNetV4 down to stride 16, decoded at stride 4.

Nothing pools globally, so neighbouring tiles agree at their seam, and only the first convolution works
above stride 4, which is where a CPU's time would go.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn
from torch.nn import functional

from crackgis.models.networks.backbones import backbone
from crackgis.models.networks.base import Network, convolution_block, logit_layer
from crackgis.models.networks.rounding import rounded_kernels
from crackgis.models.spec import CRACK_OUTPUTS

_ENCODER = "mobilenetv4_conv_small.e2400_r224_in1k"


class Fast(Network):
    cell = 4
    """The decoder's stride. Each of its positions predicts a square of this many pixels a side."""

    context_channels = 48

    def __init__(self, outputs: Sequence[str] = CRACK_OUTPUTS, pretrained: bool = False) -> None:
        super().__init__()
        encoder = backbone(_ENCODER, pretrained)
        for layer in (encoder.blocks[2][0].dw_start, encoder.blocks[2][0].dw_mid):
            layer.conv = _TrimmedDepthwise(layer.conv)
        self.to_stride_4 = nn.Sequential(encoder.conv_stem, encoder.bn1, encoder.blocks[0])
        self.to_stride_8 = encoder.blocks[1]
        self.to_stride_16 = encoder.blocks[2]
        self.lateral_16 = nn.Conv2d(96, self.context_channels, 1)
        self.lateral_8 = nn.Conv2d(64, self.context_channels, 1)
        self.decode_8 = convolution_block(self.context_channels, 32)
        self.lateral_4 = nn.Conv2d(32, 32, 1)
        self.decode_4 = convolution_block(32, 32)
        self.heads = logit_layer(32, len(outputs) * self.cell**2)

    def as_deployed(self) -> AbstractContextManager[None]:
        return rounded_kernels(self)

    def cells(self, images: Tensor, context: Tensor | None = None) -> Tensor:
        """The logits, with each square's pixels still along the channels. `context` is at stride 8."""
        at_4 = self.to_stride_4(self.normalised(images))
        at_8 = self.to_stride_8(at_4)
        merged = self.lateral_8(at_8) + _doubled(self.lateral_16(self.to_stride_16(at_8)))
        if context is not None:
            merged = merged + context
        merged = self.lateral_4(at_4) + _doubled(self.decode_8(merged.relu()))
        return self.heads(self.decode_4(merged.relu()))

    def logits(self, images: Tensor, context: Tensor | None = None) -> Tensor:
        return functional.pixel_shuffle(self.cells(images, context).contiguous(), self.cell)

    def forward(self, images: Tensor, frozen_features: None = None) -> Tensor:
        return self.logits(images)


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


class _TrimmedDepthwise(nn.Conv2d):
    """The middle 3 x 3 of a 5 x 5 depthwise convolution, kept out of bfloat16.

    On a CPU, the bfloat16 gradients of these two layers took as long as those of all the others.
    """

    def __init__(self, whole: nn.Conv2d) -> None:
        channels = whole.groups
        super().__init__(channels, channels, 3, whole.stride[0], padding=1, groups=channels, bias=False)
        self.weight.data.copy_(whole.weight.detach()[..., 1:4, 1:4])

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).to(features.dtype)
