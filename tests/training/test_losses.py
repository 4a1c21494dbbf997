"""Each loss against a value worked out by hand."""

from math import exp, log

import pytest

torch = pytest.importorskip("torch")

from crackgis.training import losses  # noqa: E402

PREDICTED = torch.tensor([0.8, 0.4, 0.1])
TRUE = torch.tensor([1.0, 0.0, 0.0])
ALL = torch.ones(3)


def test_dice():
    assert losses.dice_loss(PREDICTED, TRUE, ALL) == pytest.approx(1 - 1.6 / 2.3, abs=1e-5)


def test_cross_entropy_is_pytorchs_even_for_extreme_logits():
    logits, target = torch.tensor([-200.0, -3, 0, 5, 70, 200]), torch.tensor([1, 0.3, 1, 0, 0, 1])
    expected = torch.nn.functional.binary_cross_entropy_with_logits(logits, target)
    assert losses.cross_entropy(logits, target, torch.ones(6)) == pytest.approx(expected.item())


def test_uncertainty_attenuates_cross_entropy_as_in_equation_20():
    expected = (-log(0.8) - exp(-1) * log(0.6) + 1 - exp(2) * log(0.9) - 2) / 2 / 3
    loss = losses.attenuated_cross_entropy(PREDICTED.logit(), torch.tensor([0.0, 1, -2]), TRUE, ALL)
    assert loss == pytest.approx(expected, abs=1e-5)
    assert losses.bounded(torch.tensor([-1e9, 1e9])).tolist() == list(losses.LOG_VARIANCE_RANGE)


def test_focal():
    expected = -(0.2**0.25 * log(0.8) + 0.4**0.25 * log(0.6) + 0.1**0.25 * log(0.9)) / 3
    assert losses.focal_loss(PREDICTED.logit(), TRUE, ALL) == pytest.approx(expected, abs=1e-5)


def test_consistency_is_equation_23():
    skeleton = torch.tensor([0.9, 0.2, 0.6])
    expected = 1 - 2 * (0.72 + 0.08 + 0.06) / (1.7 + 0.8 + 0.1)
    assert losses.consistency_loss(PREDICTED, skeleton, ALL) == pytest.approx(expected, abs=1e-5)


def test_cl_dice_forgives_width_and_not_a_break():
    line, broad, broken = torch.zeros(3, 1, 9, 20)
    line[:, 4], broad[:, 3:6], broken[:, 4, :10] = 1, 1, 1
    assert torch.equal(losses.soft_skeleton(broad), line)
    assert losses.cl_dice_loss(broad, line, torch.ones_like(line)) == pytest.approx(0, abs=1e-5)
    # Precision 1 and recall a half.
    assert losses.cl_dice_loss(broken, line, torch.ones_like(line)) == pytest.approx(1 / 3, abs=1e-5)


def test_ridge_dice_is_least_at_the_graded_target():
    ridge = torch.tensor([0.4, 1, 0.4])
    assert losses.ridge_dice_loss(ridge, ridge, ALL) == pytest.approx(0, abs=1e-6)
    assert losses.ridge_dice_loss(ALL, ridge, ALL) == pytest.approx(1 - 3.6 / 4.32, abs=1e-5)


@pytest.mark.parametrize("mask", ["bce", "attenuated", "focal"])
def test_unlabelled_pixels_teach_nothing(mask):
    torch.manual_seed(0)
    logits, targets = torch.randn(2, 4, 8, 24, requires_grad=True), torch.rand(2, 4, 2, 8, 24)
    targets[:, :, 1] = torch.arange(24) < 12
    losses.Objective(mask, consistency_weight=1, outputs=("mask", "skeleton", "uncertainty", "patch"))(
        logits, targets
    ).backward()
    assert logits.grad[..., 12:].abs().max() == 0
    assert logits.grad[..., :12].abs().min() > 0


@pytest.mark.parametrize("without", [None, "skeleton", "uncertainty", "consistency"])
def test_geofms_objective_with_each_part_switched_off(without):
    from crackgis.models import ModelSpec
    from crackgis.training.regimes import regime_for

    # Every pixel is crack. The mask says 0.75 and the skeleton 0.5, and the log variance is 0.
    logits, targets = torch.zeros(1, 3, 8, 8), torch.ones(1, 3, 2, 8, 8)
    logits[:, 0] = log(3)
    entropy = log(4 / 3)
    mask = 1 - 1.5 / 1.75 + (2 * entropy if without == "uncertainty" else entropy / 2 + log(2))
    skeleton = 0 if without == "skeleton" else 1 - 1 / 1.25 + 2 * log(2)
    consistency = 0 if without in ("skeleton", "consistency") else 0.05 * (1 - 2 * 0.375 / 0.5)
    objective = regime_for(ModelSpec("geofm", options={without: False} if without else {})).objective
    assert objective(logits, targets) == pytest.approx(mask + skeleton + consistency, abs=1e-4)


def test_muon_steps_as_timms_does():
    from timm.optim import Muon as Reference

    from crackgis.training.muon import Muon

    torch.manual_seed(0)
    start = [torch.randn(shape) for shape in [(8, 4, 3, 3), (16, 4, 1, 1), (8, 1, 3, 3), (8,)]]
    ours, theirs = ([each.clone().requires_grad_() for each in start] for _ in range(2))
    optimisers = (
        Muon(ours, 0.1, weight_decay=0.02),
        Reference(theirs[:2], 0.1, weight_decay=0.02, nesterov=True, ns_coefficients="original"),
        torch.optim.AdamW(theirs[2:], 0.1, betas=(0.9, 0.95), weight_decay=0.02),
    )
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    for first, one, other in zip(start, ours, theirs, strict=True):
        assert (one - other).norm() < 0.05 * (other - first).norm()  # timm's runs in bfloat16.
