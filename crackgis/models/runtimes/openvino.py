"""Running the 8-bit form of `fast` on an x86 CPU with OpenVINO."""

import functools
import io
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np

from crackgis.models.prediction import Maps, named_maps
from crackgis.models.spec import ModelSpec

_MULTIPLE = 16
_SETTINGS = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}


class OpenVinoPredictor:
    """The network is compiled once, in the background. Each calling thread runs a copy of its own.

    Make the first call alone: OpenVINO's bindings set themselves up then, and deadlock on two threads.
    """

    device = "cpu"
    runtime = "openvino"

    def __init__(self, graph: bytes, spec: ModelSpec) -> None:
        self._graph, self._outputs = graph, spec.outputs
        self._side = spec.tile + 2 * spec.halo
        self._local = threading.local()
        _compiling(graph, self._side, self._side)

    def close(self) -> None:
        self._local = threading.local()

    def __call__(self, image: np.ndarray) -> Maps:
        # Compiling for another size takes ten times as long as running a whole tile.
        height, width = (max(side + -side % _MULTIPLE, self._side) for side in image.shape[:2])
        below, right = height - image.shape[0], width - image.shape[1]
        whole = (
            cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REFLECT_101) if below or right else image
        )
        cells = self._request(height, width).infer([whole[None]], share_inputs=True, share_outputs=True)[0]
        # A cell holds 4 x 4 pixels of each map. Moving its rows as 32-bit words is the quickest shuffle.
        words = cells.view(np.uint32).reshape(height // 4, width // 4, -1, 4).transpose(2, 0, 3, 1)
        return named_maps(words.copy().view(np.uint8).reshape(-1, height, width), self._outputs, image)

    def _request(self, height: int, width: int) -> Any:
        if getattr(self._local, "size", None) != (height, width):
            compiled = io.BytesIO(_compiling(self._graph, height, width).result())
            self._local.request = _core().import_model(compiled, "CPU", _SETTINGS).create_infer_request()
            self._local.size = (height, width)
        return self._local.request


@functools.lru_cache(maxsize=8)
def _compiling(graph: bytes, height: int, width: int) -> Future[bytes]:
    core = _core()

    def compile_graph() -> bytes:
        network = core.read_model(graph)
        network.reshape([1, height, width, 3])
        compiled = io.BytesIO()
        core.compile_model(network, "CPU", _SETTINGS).export_model(compiled)
        return compiled.getvalue()

    background = ThreadPoolExecutor(1)
    future = background.submit(compile_graph)
    background.shutdown(wait=False)
    return future


@functools.cache
def _core() -> Any:
    return _import_openvino().Core()


def _import_openvino() -> Any:
    """Import the runtime without its model converter, which sends telemetry as soon as it is imported."""
    converter = "openvino.tools.ovc"
    if "openvino" not in sys.modules:
        sys.modules[converter] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        if sys.modules.get(converter, True) is None:
            del sys.modules[converter]
    return openvino
