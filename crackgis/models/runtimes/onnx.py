"""Running `fast` in full precision on any CPU with ONNX Runtime."""

import os

import numpy as np

from crackgis.models.prediction import Maps, named_maps, padded
from crackgis.models.spec import ModelSpec

_MULTIPLE = 16


class OnnxPredictor:
    """Each call works on its caller's thread alone: the pipeline's workers already fill the cores."""

    device = "cpu"
    runtime = "onnxruntime"

    def __init__(self, graph: bytes, spec: ModelSpec) -> None:
        self._outputs = spec.outputs
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when the library loads.
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.load_model_format", "ONNX")
        options.log_severity_level = 4  # Its errors are raised as well as logged.
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def __call__(self, image: np.ndarray) -> Maps:
        (maps,) = self._session.run(None, {"images": padded(image, _MULTIPLE)[None]})
        return named_maps(maps[0], self._outputs, image)

    def close(self) -> None:
        self._session = None
