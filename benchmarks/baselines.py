"""The networks that crackgis is timed against. Their weights are random: only the arithmetic matters."""

import io
import warnings

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

SIDE_PX = 512


def convolution(inputs: int, outputs: int, size: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


class UNet(nn.Module):
    """A ResNet-50 encoder with the usual decoder of 256, 128, 64, 32 and 16 channels."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = timm.create_model("resnet50", features_only=True)
        stages = zip((2048 + 1024, 256 + 512, 128 + 256, 64 + 64, 32), (256, 128, 64, 32, 16), strict=True)
        self.decoder = nn.ModuleList(
            nn.Sequential(convolution(inputs, outputs), convolution(outputs, outputs))
            for inputs, outputs in stages
        )
        self.head = nn.Conv2d(16, 1, 3, padding=1)

    def forward(self, images: Tensor) -> Tensor:
        *skips, features = self.encoder(images)
        for stage in self.decoder:
            features = functional.interpolate(features, scale_factor=2.0)
            features = stage(torch.cat([features, skips.pop()], 1) if skips else features)
        return self.head(features)


class PSPNet(nn.Module):
    """The light form in common use: ResNet-50 down to stride 8, then pyramid pooling."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = timm.create_model("resnet50", features_only=True, out_indices=(2,))
        self.pyramid = nn.ModuleList(
            nn.Sequential(nn.AvgPool2d(SIDE_PX // 8 // bins), convolution(512, 128, 1))
            for bins in (1, 2, 3, 6)
        )
        self.head = nn.Sequential(convolution(1024, 512, 1), nn.Conv2d(512, 1, 3, padding=1))

    def forward(self, images: Tensor) -> Tensor:
        (features,) = self.encoder(images)
        pooled = [
            functional.interpolate(level(features), SIDE_PX // 8, mode="bilinear") for level in self.pyramid
        ]
        return functional.interpolate(self.head(torch.cat([features, *pooled], 1)), SIDE_PX, mode="bilinear")


def as_onnx(network: nn.Module) -> bytes:
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        example = (torch.zeros(1, 3, SIDE_PX, SIDE_PX),)
        torch.onnx.export(network.eval(), example, graph, input_names=["images"], dynamo=False)
    return graph.getvalue()
