"""Where a trained model may be written."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from crackgis.errors import CrackgisError
from crackgis.files import StrPath, replacing
from crackgis.models.model import SHIPPED


def replacing_model(
    out: StrPath, *, overwrite: bool, inputs: Iterable[StrPath]
) -> AbstractContextManager[Path]:
    if (name := Path(out).name) in SHIPPED:
        raise CrackgisError(f"--model {name} would run the shipped model, not yours. Use {name}.safetensors.")
    return replacing(out, overwrite=overwrite, inputs=inputs)
