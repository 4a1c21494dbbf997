"""CrackGeoFM: a frozen DINOv2 with frequency cues (FCEM), adapters (CFAM) and three heads (SMTD).

Equation numbers are the paper's. The adapters tap the backbone rather than feed its next block, so that
its features can be cached. Equation 13 cannot draw a line thinner than a patch, so by default a detail
path, which is the `fast` network, takes the fused features and adds to the heads' logits.
"""

from collections.abc import Sequence
from itertools import accumulate

import pywt
import torch
from torch import Tensor, nn
from torch.nn import functional

from crackgis.models.networks.backbones import backbone as timm_backbone
from crackgis.models.networks.base import Network, convolution_block, logit_layer, mixed_precision, resized
from crackgis.models.networks.fast import Fast
from crackgis.models.spec import CRACK_OUTPUTS

PATCH_PX = 14
_TAPS = 4
_WIDTHS = {"small": (16, 32, 64), "base": (32, 64, 128), "large": (64, 64, 256)}
"""The paper's D_m, D_r and D_fpn for each backbone."""


def haar_details(images: Tensor) -> Tensor:
    """Equations 2 and 3: each channel's horizontal, vertical and diagonal detail, at half size."""
    # A convolution layer correlates, so it takes the analysis filters reversed.
    low, high = images.new_tensor(pywt.Wavelet("haar").filter_bank[:2]).flip(1)
    filters = torch.stack([high.outer(low), low.outer(high), high.outer(high)])
    each_channel_alone = torch.eye(images.shape[1]).to(images)
    kernels = torch.einsum("oi,byx->obiyx", each_channel_alone, filters).flatten(0, 1)
    return functional.conv2d(images, kernels, stride=2)


class FrequencyCues(nn.Module):
    """FCEM, equations 2 to 5."""

    def __init__(self, hidden: int, bottleneck: int) -> None:
        super().__init__()
        self.compress = nn.Sequential(
            convolution_block(9, hidden, nn.GELU), convolution_block(hidden, bottleneck, nn.GELU)
        )

    def forward(self, images: Tensor) -> Tensor:
        pooled = functional.avg_pool2d(self.compress(haar_details(images)), PATCH_PX // 2)
        return pooled.permute(0, 2, 3, 1)


class Adapter(nn.Module):
    """CFAM, equations 6 to 9."""

    def __init__(self, width: int, bottleneck: int) -> None:
        super().__init__()
        self.down = nn.Linear(width, bottleneck)
        self.norm = nn.LayerNorm(bottleneck)
        self.up = nn.Linear(bottleneck, width)
        self.alpha = nn.Parameter(torch.tensor([0.1]))

    def forward(self, tokens: Tensor, cues: Tensor | float) -> Tensor:
        return tokens + self.alpha * self.up(functional.gelu(self.norm(self.down(tokens) + cues)))


class Pyramid(nn.Module):
    """Equations 10 to 12. Every level is on the patch grid, so equation 11's upsampling changes nothing."""

    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(
            convolution_block(width, channels, nn.Identity, 1) for _ in range(_TAPS)
        )
        self.smooth = convolution_block(channels, channels, nn.GELU)

    def forward(self, levels: list[Tensor]) -> Tensor:
        projected = [lateral(level) for lateral, level in zip(self.laterals, levels, strict=True)]
        return self.smooth(sum(accumulate(reversed(projected))) / _TAPS)


class GeoFM(Network):
    multiple = 112  # Of the patch, and of the detail path's stride.

    def __init__(
        self,
        outputs: Sequence[str] = CRACK_OUTPUTS,
        pretrained: bool = False,
        backbone: str = "small",
        cfam: bool = True,
        fcem: bool = True,
        skeleton: bool = True,
        uncertainty: bool = True,
        consistency: bool = True,  # A loss: it has no layers.
        detail: bool = True,
    ) -> None:
        super().__init__()
        hidden, bottleneck, channels = _WIDTHS[backbone]
        self.frozen = timm_backbone(f"vit_{backbone}_patch14_dinov2.lvd142m", True, dynamic_img_size=True)
        self.frozen.requires_grad_(False)
        width = self.frozen.embed_dim
        self.cues = FrequencyCues(hidden, bottleneck) if fcem and cfam else None
        self.adapters = nn.ModuleList(Adapter(width, bottleneck) for _ in range(_TAPS if cfam else 0))
        self.pyramid = Pyramid(width, channels)
        switches = {"skeleton": skeleton, "uncertainty": uncertainty}
        self._has_head = {name: switches.get(name, True) for name in outputs}
        self.heads = nn.ModuleList(
            nn.Sequential(
                convolution_block(channels, channels, nn.GELU),
                convolution_block(channels, channels, nn.GELU),
                logit_layer(channels, 1, bias=0 if detail else -4),
            )
            for _ in range(sum(self._has_head.values()))
        )
        self.detail = Fast(outputs, pretrained) if detail else None
        if detail:
            self.to_detail = logit_layer(channels, Fast.context_channels, bias=0)

    @torch.no_grad()
    def frozen_features(self, images: Tensor) -> Tensor:
        """The tokens after each quarter of the blocks: N, 4, rows, columns, width."""
        quarter = len(self.frozen.blocks) // _TAPS
        with mixed_precision(self.device):
            taps = self.frozen.forward_intermediates(
                self.normalised(images),
                indices=[quarter * tap - 1 for tap in range(1, _TAPS + 1)],
                norm=True,
                output_fmt="NLC",
                intermediates_only=True,
            )
        return torch.stack(taps, 1).unflatten(2, (images.shape[2] // PATCH_PX, -1)).half()

    def forward(self, images: Tensor, frozen_features: Tensor | None = None) -> Tensor:
        if frozen_features is None:
            frozen_features = self.frozen_features(images)
        levels = list(frozen_features.float().unbind(1))
        cues = self.cues(self.normalised(images)) if self.cues else 0.0
        for tap, adapter in enumerate(self.adapters):
            levels[tap] = adapter(levels[tap], cues)
        fused = self.pyramid([level.permute(0, 3, 1, 2) for level in levels])

        # Equation 13. Projection and bilinear upsampling commute, and this order is far cheaper.
        logits = resized(
            torch.cat([head(fused) for head in self.heads], 1).float().contiguous(), images.shape
        )
        if self.detail:
            context = resized(self.to_detail(fused), [side // 8 for side in images.shape])
            logits = logits + self.detail.logits(images, context)[:, list(self._has_head.values())]
        if all(self._has_head.values()):
            return logits
        found = dict(zip(filter(self._has_head.get, self._has_head), logits.unbind(1), strict=True))
        stand_ins = {"skeleton": found["mask"], "uncertainty": -found["mask"].abs()}
        return torch.stack([(stand_ins | found)[name] for name in self._has_head], 1)
