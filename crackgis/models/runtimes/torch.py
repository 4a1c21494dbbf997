"""Running any architecture with PyTorch, in batches."""

import copy
import queue
import threading
from collections import defaultdict
from concurrent.futures import Future
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from crackgis.errors import CrackgisError
from crackgis.models.networks.base import Network
from crackgis.models.prediction import Maps, named_maps, padded
from crackgis.models.spec import ModelSpec

_LARGEST_BATCH = 8

_Request = tuple[np.ndarray, Future[np.ndarray]]


def torch_devices(device: str) -> list[torch.device]:
    """The devices behind a resolved name. Plain `cuda` is every GPU."""
    if not device.startswith("cuda"):
        return [torch.device("cpu")]
    gpus = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    chosen = [gpu for gpu in gpus if device in ("cuda", str(gpu))]
    if not chosen:
        raise CrackgisError(
            f"PyTorch sees {len(gpus)} CUDA devices, so not {device}.", "Pass --device cpu.", option="device"
        )
    return chosen


def as_input(images: Tensor, device: torch.device) -> Tensor:
    """8-bit images (N, H, W, 3) as a network takes them, with the channels still last in memory."""
    return images.to(device).permute(0, 3, 1, 2).float()


def as_bytes(logits: Tensor) -> Tensor:
    # Truncation after this factor gives 256 equal bins, in one operation fewer than rounding.
    return (logits.sigmoid() * 255.999).to(torch.uint8)


@torch.no_grad()
def predict_logits(network: Network, images: np.ndarray) -> Tensor:
    """Half precision on CUDA, unless it overflows, and full on the CPU."""
    for is_half in (True, False) if network.device.type == "cuda" else (False,):
        with torch.autocast(network.device.type, enabled=is_half):
            logits = network(as_input(torch.from_numpy(images), network.device)).float()
        if logits.isfinite().all():
            return logits
    raise CrackgisError(f"The model's output on {network.device} is not a number. Try another --device.")


def predict_batch(network: Network, spec: ModelSpec, images: np.ndarray) -> np.ndarray:
    logits = predict_logits(network, images)
    scale, offset = spec.error_calibration
    logits[:, spec.outputs.index("uncertainty")].mul_(scale).add_(offset)
    return as_bytes(logits).cpu().numpy()


class BatchingPredictor:
    """One thread for each device takes whatever calls are waiting, and runs them as one batch."""

    runtime = "torch"

    def __init__(self, network: Network, spec: ModelSpec, devices: list[torch.device]) -> None:
        self.device = ",".join(map(str, devices))
        self._spec, self._multiple = spec, network.multiple
        self._requests: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()
        self._closing = threading.Lock()
        self._closed = False
        copies = [network, *(copy.deepcopy(network) for _ in devices[1:])]
        self._threads = [
            threading.Thread(target=self._serve, args=[each.to(device).eval()], daemon=True)
            for each, device in zip(copies, devices, strict=True)
        ]
        for thread in self._threads:
            thread.start()

    def __call__(self, image: np.ndarray) -> Maps:
        answer: Future[np.ndarray] = Future()
        request = padded(image, self._multiple), answer
        with self._closing:
            if self._closed:
                raise RuntimeError("The predictor is closed.")
            self._requests.put(request)
        return named_maps(answer.result(), self._spec.outputs, image)

    def close(self) -> None:
        """Finish the calls that are waiting, and stop."""
        with self._closing:
            self._closed = True
            self._requests.put(None)
        for thread in self._threads:
            thread.join()

    def _serve(self, network: Network) -> None:
        while (first := self._requests.get()) is not None:
            by_shape = defaultdict(list)
            for request in [first, *self._waiting()]:
                by_shape[request[0].shape].append(request)
            for requests in by_shape.values():
                self._answer(network, requests)
        self._requests.put(None)  # For the other devices' threads.

    def _waiting(self) -> list[_Request]:
        requests: list[_Request] = []
        with suppress(queue.Empty):
            while len(requests) < _LARGEST_BATCH - 1:
                if (request := self._requests.get_nowait()) is None:
                    self._requests.put(None)
                    break
                requests.append(request)
        return requests

    def _answer(self, network: Network, requests: list[_Request]) -> None:
        images, answers = zip(*requests, strict=True)
        try:
            batch = predict_batch(network, self._spec, np.stack(images))
        except Exception as error:  # Raised in the callers, who would otherwise wait for ever.
            if isinstance(error, torch.OutOfMemoryError):
                error = CrackgisError(
                    "The GPU is out of memory.", "Pass fewer --workers, or --device cpu.", option="device"
                )
            for answer in answers:
                answer.set_exception(error)
        else:
            for answer, maps in zip(answers, batch, strict=True):
                answer.set_result(maps)
