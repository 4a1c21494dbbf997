"""Pretrained timm backbones: read from a folder, or downloaded once from the Hugging Face hub."""

import os
from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors
import timm

from crackgis.errors import CrackgisError

FOLDER_VARIABLE = "CRACKGIS_BACKBONES"
_FILE = "model.safetensors"


def backbone(name: str, pretrained: bool, **options: Any) -> Any:
    if not pretrained:
        return timm.create_model(name, **options)
    path = _weights(name)
    try:
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay={"file": path}, **options)
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise CrackgisError(f"{path} does not hold the weights of {name}. Download it again.") from error


def _weights(name: str) -> str:
    by_hand = f"{_FILE} from huggingface.co/timm/{name}"
    if folder := os.environ.get(FOLDER_VARIABLE):
        path = Path(folder) / f"{name}.safetensors"
        if not path.is_file():
            raise CrackgisError(f"{FOLDER_VARIABLE} is set, but {path} is missing. Save {by_hand} there.")
        return str(path)
    if isinstance(cached := huggingface_hub.try_to_load_from_cache(f"timm/{name}", _FILE), str):
        return cached
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        return huggingface_hub.hf_hub_download(f"timm/{name}", _FILE)
    except Exception as error:  # Which exceptions depends on the hub's HTTP library.
        raise CrackgisError(
            f"Cannot download the backbone {name}. Connect to the internet, or save {by_hand} as "
            f"{name}.safetensors in a folder and name that folder in {FOLDER_VARIABLE}."
        ) from error
