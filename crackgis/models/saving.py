"""Writing a trained network as a model file."""

import copy
import io
import warnings
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor, nn
from torch.nn import functional

from crackgis.models.model import GRAPH_KEY, SPEC_KEY
from crackgis.models.networks.base import UNCERTAINTY, Network
from crackgis.models.networks.fast import Fast
from crackgis.models.spec import ModelSpec
from crackgis.models.torch_runtime import as_bytes, as_input


def save_model(network: Network, spec: ModelSpec, path: Path) -> None:
    # Kernels are nearly all of the size. Batch-norm statistics could overflow half precision.
    state = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
        for name, tensor in network.trained_state().items()
    }
    tensors = {name: tensor.numpy() for name, tensor in state.items()}
    if isinstance(network, Fast):
        rounded = copy.deepcopy(network).cpu()
        rounded.load_trained_state(state)
        tensors[GRAPH_KEY] = np.frombuffer(_onnx_graph(rounded, spec), np.uint8)
    path.write_bytes(safetensors.numpy.save(tensors, {SPEC_KEY: spec.to_json()}))


class _BytesToBytes(nn.Module):
    """`fast` with its calibration folded into the last layer, shuffling bytes rather than floats."""

    def __init__(self, network: Fast, spec: ModelSpec) -> None:
        super().__init__()
        self.network = network
        scale, offset = spec.error_calibration
        assert network.heads.bias is not None
        network.heads.weight.data.chunk(3)[UNCERTAINTY].mul_(scale)
        network.heads.bias.data.chunk(3)[UNCERTAINTY].mul_(scale).add_(offset)

    def forward(self, images: Tensor) -> Tensor:
        cells = self.network.cells(as_input(images, images.device))
        return functional.pixel_shuffle(as_bytes(cells), self.network.cell)


def _onnx_graph(network: Fast, spec: ModelSpec) -> bytes:
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _BytesToBytes(network, spec).eval(),
            (torch.zeros(1, 64, 64, 3, dtype=torch.uint8),),
            graph,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=["maps"],
            dynamic_axes={"images": {1: "height", 2: "width"}, "maps": {2: "height", 3: "width"}},
            opset_version=17,
            dynamo=False,  # The newer exporter writes the source's paths into the graph.
        )
    return graph.getvalue()
