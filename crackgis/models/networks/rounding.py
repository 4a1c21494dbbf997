"""Kernels on the grid that the 8-bit runtime stores them on, so that every runtime has the same ones."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

_LEVELS = 64
"""To each side of zero: 7 bits, as in `crackgis.models.quantising`."""


@contextmanager
def rounded_kernels(network: nn.Module) -> Iterator[None]:
    """Round every kernel for the time being. Gradients found meanwhile still move the exact ones."""
    exact = {layer.weight: layer.weight.data for layer in network.modules() if isinstance(layer, nn.Conv2d)}
    for kernel, values in exact.items():
        step = values.abs().amax((1, 2, 3), keepdim=True).clamp_min(1e-12) / _LEVELS
        kernel.data = (values / step).round() * step
    try:
        yield
    finally:
        for kernel, values in exact.items():
            kernel.data = values
