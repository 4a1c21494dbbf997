"""Starting a model on a device. Each runtime is imported only when it is chosen."""

from contextlib import suppress

from crackgis.errors import CrackgisError
from crackgis.models.model import GRAPH_KEY, QUANTISED_GRAPH_KEY, Model, load_model
from crackgis.models.prediction import Predictor
from crackgis.models.runtimes.devices import is_surely_cpu, require_torch, resolve_device, suits_openvino
from crackgis.outputs import StrPath


def start_predictor(model: Model, device: str = "auto") -> Predictor:
    """Start the model on `auto`, `cpu`, `cuda` or `cuda:N`.

    `onnx-cpu` is the CPU without 8-bit arithmetic, and `torch-cpu` is CUDA's code on the CPU.
    """
    device = resolve_device(device)
    if device in ("cpu", "onnx-cpu") and model.spec.arch == "fast":
        from crackgis.models.runtimes.onnx import OnnxPredictor
        from crackgis.models.runtimes.openvino import OpenVinoPredictor

        if device == "cpu" and suits_openvino() and (graph := model.graph(QUANTISED_GRAPH_KEY)):
            return OpenVinoPredictor(graph, model.spec, model.path)
        return OnnxPredictor(model.graph(GRAPH_KEY), model.spec, model.path)

    require_torch(f"The {model.spec.arch} model on {device}")
    from crackgis.models.networks import load_network
    from crackgis.models.runtimes.torch import BatchingPredictor, torch_devices

    devices = torch_devices(device)
    return BatchingPredictor(load_network(model), model.spec, devices)


def warm_up(name_or_path: StrPath, device: str) -> None:
    """Start `fast` compiling on another core, for a caller that still has its libraries to import."""
    with suppress(CrackgisError):  # The caller's own use of the model will say it, in its turn.
        model = load_model(name_or_path)
        if model.spec.arch == "fast" and is_surely_cpu(device):
            start_predictor(model, device).close()
