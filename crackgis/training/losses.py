"""The losses of CrackGeoFM (equations 20 to 24) and PCTC-Net (equations 9 and 11).

Every loss takes `labelled`, which is 1 where a pixel counts and 0 where it does not. Sums run over the
whole batch, because many crops hold no crack and their own Dice would say nothing.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from crackgis.models.spec import CRACK_OUTPUTS

_EPSILON = 1e-6
_AREA_WEIGHT = 0.3
LOG_VARIANCE_RANGE = (-2.0, 2.0)


@dataclass(frozen=True)
class Objective:
    mask: Literal["bce", "attenuated", "focal"] = "bce"
    """`attenuated` trains the uncertainty head as a log variance."""
    skeleton_overlap: Literal["dice", "cldice"] = "dice"
    skeleton_weight: float = 1.0
    consistency_weight: float = 0.0
    error_weight: float = 1.0
    """Teaches the uncertainty head where the mask is wrong."""
    outputs: tuple[str, ...] = CRACK_OUTPUTS

    def __call__(self, logits: Tensor, targets: Tensor) -> Tensor:
        """`logits` is N, outputs, H, W, and `targets` is as in a `Batch`."""
        predicted = dict(zip(self.outputs, logits.float().unbind(1), strict=True))
        true = {name: pair.unbind(1) for name, pair in zip(self.outputs, targets.unbind(1), strict=True)}
        loss = self._crack_loss(predicted, true)
        for name in self.outputs[len(CRACK_OUTPUTS) :]:
            loss = loss + _AREA_WEIGHT * area_loss(predicted[name], *true[name])
        return loss

    def _crack_loss(self, predicted: dict[str, Tensor], true: dict[str, tuple[Tensor, ...]]) -> Tensor:
        mask_logits, skeleton_logits, uncertainty = (predicted[name] for name in CRACK_OUTPUTS)
        (true_mask, labelled), (true_skeleton, _) = true["mask"], true["skeleton"]
        mask, skeleton = mask_logits.sigmoid(), skeleton_logits.sigmoid()

        overlap = dice_loss(mask, true_mask, labelled)
        if self.mask == "focal":
            loss = 0.5 * overlap + 0.5 * focal_loss(mask_logits, true_mask, labelled)
        elif self.mask == "attenuated":
            loss = overlap + attenuated_cross_entropy(mask_logits, bounded(uncertainty), true_mask, labelled)
        else:
            loss = overlap + 2 * cross_entropy(mask_logits, true_mask, labelled)
        if self.error_weight:
            wrong = ((mask_logits > 0).float() - true_mask).abs()
            loss = loss + self.error_weight * cross_entropy(uncertainty, wrong, labelled)
        if self.skeleton_weight:
            overlap = ridge_dice_loss(skeleton, true_skeleton, labelled)
            if self.skeleton_overlap == "cldice":
                overlap = overlap + 0.25 * cl_dice_loss(skeleton, true_skeleton, labelled)
            entropy = cross_entropy(skeleton_logits, true_skeleton, labelled)
            loss = loss + self.skeleton_weight * (overlap + 2 * entropy)
        if self.consistency_weight:
            loss = loss + self.consistency_weight * consistency_loss(mask, skeleton, labelled)
        return loss


def area_loss(logits: Tensor, target: Tensor, labelled: Tensor) -> Tensor:
    """Most batches hold none of a rare class, and Dice would then only push its map down."""
    overlap = dice_loss(logits.sigmoid(), target, labelled) * (target * labelled).any()
    return overlap + 4 * cross_entropy(logits, target, labelled)


def cross_entropy(logits: Tensor, target: Tensor, labelled: Tensor) -> Tensor:
    return _mean(_pixel_entropy(logits, target), labelled)


def bounded(uncertainty: Tensor) -> Tensor:
    """The log variance. Left free, it runs to minus infinity on easy background."""
    low, high = LOG_VARIANCE_RANGE
    return low + (high - low) * uncertainty.sigmoid()


def attenuated_cross_entropy(
    logits: Tensor, log_variance: Tensor, target: Tensor, labelled: Tensor
) -> Tensor:
    """The first term of equation 20."""
    return _mean(
        0.5 * torch.exp(-log_variance) * _pixel_entropy(logits, target) + 0.5 * log_variance, labelled
    )


def focal_loss(logits: Tensor, target: Tensor, labelled: Tensor, focus: float = 0.25) -> Tensor:
    entropy = _pixel_entropy(logits, target)
    return _mean((1 - torch.exp(-entropy)).clamp_min(_EPSILON) ** focus * entropy, labelled)


def dice_loss(predicted: Tensor, target: Tensor, labelled: Tensor) -> Tensor:
    """Equation 21."""
    predicted = predicted * labelled
    return 1 - _ratio(2 * (predicted * target).sum(), predicted.sum() + (target * labelled).sum())


def ridge_dice_loss(predicted: Tensor, target: Tensor, labelled: Tensor) -> Tensor:
    """Dice with squares below the line. It is least at the graded target, so the ridge keeps a crest."""
    counted = predicted * labelled
    return 1 - _ratio(
        2 * (counted * target).sum(), (counted * predicted).sum() + (target**2 * labelled).sum()
    )


def cl_dice_loss(predicted: Tensor, target: Tensor, labelled: Tensor) -> Tensor:
    """One minus the soft clDice of Shit et al. (2021)."""
    predicted_line, true_line = soft_skeleton(predicted) * labelled, soft_skeleton(target) * labelled
    precision = _ratio((predicted_line * target).sum(), predicted_line.sum())
    recall = _ratio((true_line * predicted).sum(), true_line.sum())
    return 1 - 2 * precision * recall / (precision + recall)


def consistency_loss(mask: Tensor, skeleton: Tensor, labelled: Tensor) -> Tensor:
    """Equation 23."""
    mask = mask * labelled
    return 1 - _ratio(
        2 * (mask * skeleton).sum(), (skeleton * labelled).sum() + (mask * (skeleton > 0.5)).sum()
    )


def soft_skeleton(maps: Tensor, erosions: int = 2) -> Tensor:
    """What a grey opening removes, gathered over successive erosions. Two suffice for a ridge 3 px wide."""
    skeleton = torch.zeros_like(maps)
    for _ in range(erosions):
        eroded = -_dilated(-maps)
        crest = (maps - _dilated(eroded)).relu()
        skeleton = skeleton + crest * (1 - skeleton)
        maps = eroded
    return skeleton


def _dilated(maps: Tensor) -> Tensor:
    # With the batch as channels, last in memory, the CPU's pooling is vectorised.
    as_channels = maps[None].contiguous(memory_format=torch.channels_last)
    return functional.max_pool2d(as_channels, 3, stride=1, padding=1)[0]


def _pixel_entropy(logits: Tensor, target: Tensor) -> Tensor:
    # PyTorch's own goes through log1p, which took a seventh of a CPU training step.
    logits = logits.clamp_max(80)
    return (1 + logits.exp()).log() - logits * target


def _mean(values: Tensor, labelled: Tensor) -> Tensor:
    return (values * labelled).sum() / labelled.sum().clamp_min(1)


def _ratio(above: Tensor, below: Tensor) -> Tensor:
    return (above + _EPSILON) / (below + _EPSILON)
