"""The settings of a training run."""

import math
from dataclasses import dataclass

from crackgis.errors import CrackgisError


@dataclass(frozen=True)
class TrainingSettings:
    minutes: float = 30.0
    """The time budget. The learning rate reaches zero as it runs out."""
    steps: int | None = None
    """A budget of steps in place of the time budget, so that a seed repeats a run exactly."""
    seed: int = 0
    batch_size: int | None = None
    """Left out, this and the learning rate are the architecture's own."""
    learning_rate: float | None = None
    temperature: float = 2.0
    """Sets are drawn in proportion to their size to the power of one over this."""
    drawing: float = 1.0
    """Scales how often synthetic cracks, distractors and shadows are drawn on a crop. 0 draws none."""
    checks: int = 10
    """How many times the run is scored on the validation images."""
    patience: int = 5
    """Stop after this many checks in a row that do not beat the best."""
    device: str = "auto"

    def __post_init__(self) -> None:
        for name in ("minutes", "steps", "batch_size", "learning_rate", "temperature", "checks", "patience"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise CrackgisError(f"The setting {name} is {value}. Give a number above 0.")
        for name in ("seed", "drawing"):
            if not getattr(self, name) >= 0:
                raise CrackgisError(f"The setting {name} is {getattr(self, name)}. Give 0 or more.")

    def share_spent(self, steps: int, seconds: float) -> float:
        return steps / self.steps if self.steps else seconds / (60 * self.minutes)


ADAPTATION = TrainingSettings(minutes=2.0, drawing=0.5, checks=5)
