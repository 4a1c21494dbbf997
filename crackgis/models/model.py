"""A model is one safetensors file: its spec, its trained tensors and, for `fast`, its ONNX graphs."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from crackgis.errors import CrackgisError
from crackgis.files import StrPath
from crackgis.models.spec import ModelSpec

SHIPPED = ("fast", "geofm")
SPEC_KEY = "crackgis"
GRAPH_KEY = "onnx_graph"
QUANTISED_GRAPH_KEY = "onnx_graph_8_bit"
PROBE_KEY = "probe_maps"


@dataclass(frozen=True)
class Model:
    name: str
    path: Path
    sha256: str
    spec: ModelSpec

    def tensors(self) -> dict[str, np.ndarray]:
        """The file's tensors, so long as it is still the file that `sha256` names."""
        try:
            content = self.path.read_bytes()
            if hashlib.sha256(content).hexdigest() != self.sha256:
                raise CrackgisError(f"{self.path} changed while it was in use. Run the command again.")
            return safetensors.numpy.load(content)
        except (OSError, safetensors.SafetensorError, KeyError) as error:
            raise unusable(self.path, error) from error

    def graph(self, key: str) -> bytes:
        graph = self.tensors().get(key, np.empty(0)).tobytes()
        # An ONNX tensor kept outside the graph names its file under this key, and a runtime would read it.
        # The first byte is ONNX's own, which keeps OpenVINO from trying its other formats.
        if b"location" in graph or graph[:1] not in (b"", b"\x08"):
            raise unusable(self.path, "its graph is not ONNX, or refers to other files")
        return graph


def load_model(name_or_path: StrPath) -> Model:
    """A shipped model by its name, or a file made by `train` or `adapt`. No code in the file is run."""
    if name_or_path in SHIPPED:
        name, path = str(name_or_path), Path(__file__).parent / "weights" / f"{name_or_path}.safetensors"
    else:
        path = Path(name_or_path).resolve()
        name = path.name
    if not path.is_file():
        raise CrackgisError(
            f"There is no model {name_or_path}.",
            f"Give {', '.join(SHIPPED)} or a model file.",
            option="model",
        )
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
        if SPEC_KEY not in metadata:
            raise ValueError("it has no description")
        spec = ModelSpec.from_json(metadata[SPEC_KEY])
        with path.open("rb") as content:
            return Model(name, path, hashlib.file_digest(content, "sha256").hexdigest(), spec)
    except (OSError, safetensors.SafetensorError, TypeError, ValueError) as error:
        raise unusable(path, error) from error


def unusable(path: Path, cause: object) -> CrackgisError:
    reason = str(cause).partition("\n")[0].rstrip(":. ")
    return CrackgisError(
        f"{path} is not a usable crackgis model ({reason}). Give a file made by crackgis train or adapt."
    )
