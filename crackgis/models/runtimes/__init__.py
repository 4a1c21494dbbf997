"""Starting a model on a device. Each runtime is imported only when it is tried."""

import logging
from contextlib import ExitStack, suppress

from crackgis.errors import CrackgisError
from crackgis.files import StrPath
from crackgis.models.model import GRAPH_KEY, PROBE_KEY, QUANTISED_GRAPH_KEY, Model, load_model, unusable
from crackgis.models.prediction import Predictor
from crackgis.models.probe import check_answer
from crackgis.models.runtimes.devices import is_surely_cpu, require_torch, resolve_device, suits_openvino

logger = logging.getLogger(__name__)

_LABELS = {"openvino": "OpenVINO", "onnx-cpu": "ONNX Runtime", "torch-cpu": "PyTorch on the CPU"}


def start_predictor(model: Model, device: str = "auto") -> Predictor:
    """The quickest runtime for `auto`, `cpu`, `cuda` or `cuda:N` that gets the probe tile right.

    `onnx-cpu` is the CPU without 8-bit arithmetic, and `torch-cpu` is CUDA's code on the CPU.
    """
    *quicker, last = runtimes = _runtimes(model, device)
    for runtime, fallback in zip(quicker, runtimes[1:], strict=True):
        try:
            return _checked(model, runtime)
        except CrackgisError as error:
            logger.warning("%s Using %s.", error, _LABELS[fallback])
    return _checked(model, last)


def warm_up(name_or_path: StrPath, device: str) -> None:
    """Start `fast` compiling on another core, for a caller that still has its libraries to import."""
    with suppress(Exception):  # The caller's own use of the model will say it, in its turn.
        model = load_model(name_or_path)
        if is_surely_cpu(device) and "openvino" in _runtimes(model, device):
            _started(model, "openvino")


def _runtimes(model: Model, device: str) -> list[str]:
    resolved = resolve_device(device)
    on_cpu = ["onnx-cpu" if model.spec.arch == "fast" else "torch-cpu"]
    if resolved == "onnx-cpu":
        return on_cpu
    if model.graph(QUANTISED_GRAPH_KEY) and suits_openvino():
        on_cpu.insert(0, "openvino")
    return on_cpu if resolved == "cpu" else [resolved, *on_cpu] if device == "auto" else [resolved]


def _checked(model: Model, runtime: str) -> Predictor:
    try:
        with ExitStack() as on_failure:
            predictor = _started(model, runtime)
            on_failure.callback(predictor.close)
            check_answer(predictor, model.tensors().get(PROBE_KEY))
            on_failure.pop_all()
    except CrackgisError:
        raise
    except Exception as error:  # The runtimes' exceptions have no base of their own.
        if runtime.endswith("cpu") and not isinstance(error, ImportError | OSError):
            # Once loaded, these run on any processor, so the fault is the file's.
            raise unusable(model.path, error) from error
        cause = str(error).strip().rpartition("\n")[2].rstrip(".")
        raise CrackgisError(f"{_LABELS.get(runtime, 'The GPU')} does not work here ({cause}).") from error
    return predictor


def _started(model: Model, runtime: str) -> Predictor:
    if runtime == "openvino":
        from crackgis.models.runtimes.openvino import OpenVinoPredictor

        return OpenVinoPredictor(model.graph(QUANTISED_GRAPH_KEY), model.spec)
    if runtime == "onnx-cpu":
        from crackgis.models.runtimes.onnx import OnnxPredictor

        return OnnxPredictor(model.graph(GRAPH_KEY), model.spec)

    require_torch(f"The {model.spec.arch} model on {runtime}")
    from crackgis.models.networks import load_network
    from crackgis.models.runtimes.torch import BatchingPredictor, torch_devices

    devices = torch_devices(runtime)
    return BatchingPredictor(load_network(model), model.spec, devices)
