"""How each architecture is trained."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch

from crackgis.models import ModelSpec
from crackgis.training.losses import Objective
from crackgis.training.muon import Muon

_ADAMW = partial(torch.optim.AdamW, fused=True)
"""For large layers, on which Muon doubles the time of a CPU's step."""


@dataclass(frozen=True)
class Regime:
    objective: Objective
    crop_px: int
    batch_size: int
    learning_rate: float
    optimiser: Callable[..., torch.optim.Optimizer] = Muon
    reuse: int = 1
    """How many steps each pass of a frozen backbone serves, on a CPU."""
    keeps_statistics: bool = False
    """Leave the batch-norm statistics as they are: a few images would skew them."""
    keeps_scale: bool = False
    """Crop at the images' own scale: one site's pictures and labels share it."""

    def for_few_images(self) -> "Regime":
        return replace(self, learning_rate=5e-4, keeps_statistics=True, keeps_scale=True)


def regime_for(spec: ModelSpec) -> Regime:
    if spec.arch == "fast":
        return Regime(Objective(outputs=spec.outputs), crop_px=192, batch_size=12, learning_rate=3e-3)
    if spec.arch == "pctc":
        return Regime(
            Objective(mask="focal", outputs=spec.outputs),
            crop_px=256,
            batch_size=3,
            learning_rate=1e-3,
            optimiser=_ADAMW,
        )
    with_skeleton, with_uncertainty, with_consistency = (
        spec.options.get(part, True) for part in ("skeleton", "uncertainty", "consistency")
    )
    objective = Objective(
        mask="attenuated" if with_uncertainty else "bce",
        skeleton_overlap="cldice",
        skeleton_weight=1.0 if with_skeleton else 0.0,
        consistency_weight=0.05 if with_skeleton and with_consistency else 0.0,
        error_weight=1.0 if with_uncertainty else 0.0,
        outputs=spec.outputs,
    )
    return Regime(objective, crop_px=224, batch_size=8, learning_rate=1.5e-3, reuse=3)
