"""What every architecture has in common."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional

_IMAGENET_MEAN = (123.675, 116.28, 103.53)
_IMAGENET_DEVIATION = (58.395, 57.12, 57.375)


class Network(nn.Module):
    """Maps RGB images (N, 3, H, W, from 0 to 255) to logits (N, outputs, H, W)."""

    multiple = 16
    """The height and width of an input must be multiples of this."""

    mean: Tensor
    gain: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(_IMAGENET_MEAN).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("gain", 1 / torch.tensor(_IMAGENET_DEVIATION).view(1, 3, 1, 1), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.mean.device

    def normalised(self, images: Tensor) -> Tensor:
        return (images - self.mean) * self.gain

    def frozen_features(self, images: Tensor) -> Tensor | None:
        """The part of the work that training never changes. `forward` accepts it back, to skip that work."""
        return None

    def as_deployed(self) -> AbstractContextManager[None]:
        """Within this, the weights are those that a model file would hold."""
        return nullcontext()

    def trained_state(self) -> dict[str, Tensor]:
        """The tensors that a model file keeps: all but a frozen backbone's."""
        return {name: tensor for name, tensor in self.state_dict().items() if not name.startswith("frozen.")}

    def load_trained_state(self, state: dict[str, Tensor]) -> None:
        frozen = {name: tensor for name, tensor in self.state_dict().items() if name.startswith("frozen.")}
        self.load_state_dict(state | frozen)

    def start_from(self, other: "Network") -> None:
        """Take the weights of a network like this one. Outputs that it lacks stay untrained."""
        own = self.state_dict()
        for name, tensor in other.trained_state().items():
            own[name][tuple(map(slice, tensor.shape))] = tensor


def convolution_block(
    channels_in: int, channels_out: int, activation: type[nn.Module] = nn.ReLU, kernel: int = 3
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels_in, channels_out, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(channels_out),
        activation(),
    )


def logit_layer(channels_in: int, channels_out: int, bias: float = -4.0) -> nn.Conv2d:
    """A final projection that starts by saying that cracks are rare."""
    layer = nn.Conv2d(channels_in, channels_out, 1)
    assert layer.bias is not None
    nn.init.normal_(layer.weight, std=0.01)
    nn.init.constant_(layer.bias, bias)
    return layer


def resized(features: Tensor, shape: Sequence[int]) -> Tensor:
    return functional.interpolate(features, size=tuple(shape[-2:]), mode="bilinear")


def mixed_precision(device: torch.device) -> torch.autocast:
    """float16 on CUDA, and bfloat16 on a CPU that has instructions for it."""
    return torch.autocast(device.type, enabled=device.type == "cuda" or torch.cpu._is_avx512_bf16_supported())
