"""Writing a trained network as a model file."""

import copy
import io
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor, nn
from torch.nn import functional

from crackgis.models.model import GRAPH_KEY, PROBE_KEY, QUANTISED_GRAPH_KEY, SPEC_KEY
from crackgis.models.networks.base import Network
from crackgis.models.networks.fast import Fast
from crackgis.models.prediction import Predictor, padded
from crackgis.models.probe import probe_tile
from crackgis.models.quantising import GAIN, GREY, quantised
from crackgis.models.runtimes.devices import suits_openvino
from crackgis.models.runtimes.onnx import OnnxPredictor
from crackgis.models.runtimes.openvino import OpenVinoPredictor
from crackgis.models.runtimes.torch import as_bytes, as_input, predict_batch
from crackgis.models.spec import ModelSpec

logger = logging.getLogger(__name__)

_LEAST_OVERLAP = 0.85


def save_model(network: Network, spec: ModelSpec, path: Path, examples: Sequence[np.ndarray] = ()) -> None:
    """Given example images to calibrate on, `fast` is also stored in 8 bits."""
    # Kernels are nearly all of the size. Batch-norm statistics could overflow half precision.
    with network.as_deployed():
        state = {
            name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
            for name, tensor in network.trained_state().items()
        }
    tensors = {name: tensor.numpy() for name, tensor in state.items()}
    rounded = copy.deepcopy(network).cpu().eval()
    rounded.load_trained_state(state)
    tensors[PROBE_KEY] = predict_batch(rounded, spec, padded(probe_tile(), network.multiple)[None])[0]
    if isinstance(rounded, Fast):
        graphs = _graphs(rounded, spec, examples)
        tensors |= {key: np.frombuffer(graph, np.uint8) for key, graph in graphs.items()}
    path.write_bytes(safetensors.numpy.save(tensors, {SPEC_KEY: spec.to_json()}))


def _graphs(network: Fast, spec: ModelSpec, examples: Sequence[np.ndarray]) -> dict[str, bytes]:
    scale, offset = spec.error_calibration
    assert network.heads.bias is not None
    count, uncertainty = len(spec.outputs), spec.outputs.index("uncertainty")
    network.heads.weight.data.chunk(count)[uncertainty].mul_(scale)
    network.heads.bias.data.chunk(count)[uncertainty].mul_(scale).add_(offset)
    pixels = torch.zeros(1, 64, 64, 3, dtype=torch.uint8)
    full = _export(_BytesToBytes(network), pixels, {"images": [1, 2], "maps": [2, 3]})
    if not examples:
        return {GRAPH_KEY: full}
    planes = torch.zeros(1, 3, 64, 64)
    small = quantised(_export(_ToQuantise(network), planes, {"x": [2, 3], "probabilities": [2, 3]}), examples)
    if suits_openvino() and not _agree(
        OnnxPredictor(full, spec), OpenVinoPredictor(small, spec), examples, spec
    ):
        logger.warning(
            "In 8 bits this model would draw other cracks, so it will run in full precision: slower."
        )
        return {GRAPH_KEY: full}
    return {GRAPH_KEY: full, QUANTISED_GRAPH_KEY: small}


def _agree(first: Predictor, second: Predictor, examples: Sequence[np.ndarray], spec: ModelSpec) -> bool:
    """Whether 8 bits draw nearly the same skeleton. A model for which they do not runs in full precision."""
    both, either = np.zeros(2, np.intp)
    for image in examples:
        one, other = (predict(image)["skeleton"] >= spec.skeleton_low * 255 for predict in (first, second))
        both, either = both + np.count_nonzero(one & other), either + np.count_nonzero(one | other)
    return bool(both > _LEAST_OVERLAP * either)


class _BytesToBytes(nn.Module):
    """Shuffles bytes rather than floats."""

    def __init__(self, network: Fast) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        cells = self.network.cells(as_input(images, images.device))
        return functional.pixel_shuffle(as_bytes(cells), self.network.cell)


class _ToQuantise(nn.Module):
    """Takes `(pixels - GREY) / GAIN`: the rest of the normalisation is folded into the first layer."""

    def __init__(self, network: Fast) -> None:
        super().__init__()
        self.network = network
        convolution, norm = network.to_stride_4[0], network.to_stride_4[1]
        kernel = convolution.get_parameter("weight").data.mul_(network.gain)
        norm.get_buffer("running_mean").sub_((kernel * (GREY - network.mean)).sum((1, 2, 3)))
        kernel.mul_(GAIN)
        network.normalised = lambda images: images  # type: ignore[method-assign]

    def forward(self, x: Tensor) -> Tensor:
        return self.network.cells(x).sigmoid()


def _export(module: nn.Module, example: Tensor, free_axes: dict[str, list[int]]) -> bytes:
    graph = io.BytesIO()
    input_name, output_name = free_axes
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            (example,),
            graph,  # type: ignore[arg-type]
            input_names=[input_name],
            output_names=[output_name],
            dynamic_axes=free_axes,
            opset_version=17,
            dynamo=False,  # The newer exporter writes the source's paths into the graph.
        )
    return graph.getvalue()
