"""How far a run has got, kept on disk so that a stopped run can resume."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from crackgis.errors import CrackgisError
from crackgis.files import replacing

Weights = dict[str, Tensor]


@dataclass
class RunState:
    """The optimiser's momentum is not kept: a short warm-up rebuilds it."""

    subject: dict[str, Any] = field(default_factory=dict)
    """What the run trains, and on what. Only the same run may resume it."""
    weights: Weights = field(default_factory=dict)
    best_weights: Weights = field(default_factory=dict)
    steps: int = 0
    seconds: float = 0.0
    scores: list[float] = field(default_factory=list)
    """The validation score at each check."""

    @property
    def checks_since_best(self) -> int:
        return len(self.scores) - 1 - self.scores.index(max(self.scores)) if self.scores else 0

    def save(self, path: Path) -> None:
        tensors = {f"now/{name}": tensor for name, tensor in self.weights.items()}
        tensors |= {f"best/{name}": tensor for name, tensor in self.best_weights.items()}
        counters = {
            "subject": self.subject,
            "steps": self.steps,
            "seconds": self.seconds,
            "scores": self.scores,
        }
        with replacing(path, overwrite=True) as draft:
            safetensors.torch.save_file(tensors, draft, {"crackgis_run": json.dumps(counters)})

    @classmethod
    def load(cls, path: Path, subject: dict[str, Any]) -> "RunState":
        try:
            with safetensors.safe_open(path, "pt") as file:
                state = cls(**json.loads((file.metadata() or {})["crackgis_run"]))
            # Not mapped into memory, which on Windows would stop the file from being replaced.
            for key, tensor in safetensors.torch.load(path.read_bytes()).items():
                kind, name = key.split("/")
                (state.weights if kind == "now" else state.best_weights)[name] = tensor
        except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise CrackgisError(
                f"Cannot resume: {path} is missing or damaged. Leave out --resume."
            ) from error
        for part, value in subject.items():
            if state.subject.get(part) != value:
                raise CrackgisError(f"The run in {path} differs in its {part}. Resume with the same options.")
        return state
