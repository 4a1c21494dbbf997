"""Choosing a device, without importing torch unless it is needed."""

import logging
import platform
import re
import shutil
from importlib.util import find_spec

from crackgis.errors import CrackgisError, Message

logger = logging.getLogger(__name__)

_INSTALL_TORCH = "Install crackgis with its torch extra"


def resolve_device(device: str) -> str:
    """Check a device's name, and settle `auto` as `cpu` or `cuda`."""
    if not re.fullmatch(r"auto|cpu|onnx-cpu|torch-cpu|cuda(:[0-9]+)?", device):
        raise CrackgisError(f"There is no device {device!r}. Give auto, cpu, cuda or cuda:N.")
    if device != "auto":
        return device
    if is_surely_cpu(device):
        return "cpu"
    if not find_spec("torch"):
        fix = f"{_INSTALL_TORCH} to use the NVIDIA GPU."
        logger.warning(Message("Running on the CPU.", fix, code="needs_torch"))
        return "cpu"
    import torch

    if not torch.cuda.is_available():
        logger.warning("Running on the CPU: this build of PyTorch cannot use the NVIDIA GPU.")
        return "cpu"
    return "cuda"


def is_surely_cpu(device: str) -> bool:
    """Whether this is the CPU, as far as can be told without asking torch."""
    return device == "cpu" or (device == "auto" and not shutil.which("nvidia-smi"))


def suits_openvino() -> bool:
    return platform.machine() in ("x86_64", "AMD64") and bool(find_spec("openvino"))


def require_torch(purpose: str) -> None:
    if not all(find_spec(package) for package in ("torch", "timm", "onnx")):
        raise CrackgisError(f"{purpose} needs PyTorch.", f"{_INSTALL_TORCH}.", code="needs_torch")
