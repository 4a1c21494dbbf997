"""What a model file says about itself."""

import json
import math
import re
from dataclasses import asdict, dataclass, field
from typing import Any

FORMAT_VERSION = 2

CRACK_OUTPUTS = ("mask", "skeleton", "uncertainty")
"""The crack's area, its centreline, and the probability that the mask is wrong. Every model has these."""

_SWITCH = (True, False)
ARCHITECTURES: dict[str, dict[str, tuple[Any, ...]]] = {
    "fast": {},
    "geofm": {"backbone": ("small", "base", "large")}
    | dict.fromkeys(("cfam", "fcem", "skeleton", "uncertainty", "consistency", "detail"), _SWITCH),
    "pctc": {"layers": (4, 8, 12), "pre_conv": _SWITCH},
}
"""Each architecture's options, and the values that they may take. The first is the default."""

_LARGEST_TILE_PX = 4096
_MOST_OUTPUTS = 32
_OUTPUT_NAME = re.compile("[a-z][a-z0-9_]*")


@dataclass(frozen=True)
class ModelSpec:
    arch: str
    outputs: tuple[str, ...] = CRACK_OUTPUTS
    """The names of the model's maps, in order. Each further one is the area of the class of that name."""
    gsd_range_mm: tuple[float, float] = (1.0, 10.0)
    """The pixel sizes the model works at. Other imagery is resampled into this range."""
    tile: int = 1024
    """The side of a tile, in pixels."""
    halo: int = 32
    """The context read around a tile, in pixels."""
    skeleton_low: float = 0.3
    """A centreline follows the skeleton map where it is above this..."""
    skeleton_high: float = 0.6
    """...and is kept if it reaches this somewhere."""
    error_calibration: tuple[float, float] = (1.0, 0.0)
    """The scale and offset that turn the third head's output into the logit of an error."""
    options: dict[str, Any] = field(default_factory=dict, hash=False)
    """The architecture's own settings."""
    training_sets: tuple[str, ...] = ()
    history: tuple[dict[str, Any], ...] = field(default=(), hash=False)
    """One record for each run that made these weights, oldest first."""

    def __post_init__(self) -> None:
        finest, coarsest = self.gsd_range_mm
        if self.arch not in ARCHITECTURES:
            raise ValueError(f"unknown architecture {self.arch!r}")
        if self.outputs[: len(CRACK_OUTPUTS)] != CRACK_OUTPUTS or len(set(self.outputs)) < len(self.outputs):
            raise ValueError(f"its outputs must start with {', '.join(CRACK_OUTPUTS)}, and none may repeat")
        if len(self.outputs) > _MOST_OUTPUTS or not all(map(_OUTPUT_NAME.fullmatch, self.outputs)):
            raise ValueError(f"it may have {_MOST_OUTPUTS} outputs, each named by a word in lower case")
        for name, value in dict(self.options).items():
            if value not in ARCHITECTURES[self.arch].get(name, ()):
                raise ValueError(f"{self.arch} has no option {name}={value}")
        if not all(map(math.isfinite, self.error_calibration)) or len(self.error_calibration) != 2:
            raise ValueError("its calibration is not two numbers")
        if not 0 < finest <= coarsest:
            raise ValueError("its range of pixel sizes is empty")
        if not 0 < self.skeleton_low <= self.skeleton_high < 1:
            raise ValueError("its thresholds are out of order")
        side = self.tile + 2 * self.halo
        in_range = isinstance(side, int) and 0 < self.tile <= side <= _LARGEST_TILE_PX
        if not in_range or self.tile % 16 or side % 16:
            raise ValueError(f"its tiles must be multiples of 16 px, up to {_LARGEST_TILE_PX}")

    @property
    def area_outputs(self) -> tuple[str, ...]:
        return self.outputs[len(CRACK_OUTPUTS) :]

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION} | asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "ModelSpec":
        fields = dict(json.loads(text))
        # Format 1 declares no outputs, and has the default ones.
        if (version := fields.pop("format_version", None)) not in range(1, FORMAT_VERSION + 1):
            raise ValueError(f"it is in format {version}, and this crackgis reads up to {FORMAT_VERSION}")
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()
        }
        return cls(**values)
