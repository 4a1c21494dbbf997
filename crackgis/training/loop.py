"""The one optimisation loop, for every architecture and for adaptation."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from crackgis.errors import CrackgisError
from crackgis.models.networks.base import Network, mixed_precision
from crackgis.models.runtimes.torch import as_input
from crackgis.progress import Progress
from crackgis.training.batches import Batch, Crops, replayed
from crackgis.training.checkpoint import RunState, Weights
from crackgis.training.regimes import Regime
from crackgis.training.samples import Dataset
from crackgis.training.settings import TrainingSettings

logger = logging.getLogger(__name__)

_WARM_UP_STEPS = 40
_SHARE_AT_FULL_RATE = 0.2
_SECONDS_BETWEEN_CHECKPOINTS = 60
_CACHED_CROPS = 3000


def fit(
    network: Network,
    regime: Regime,
    datasets: Sequence[Dataset],
    settings: TrainingSettings,
    *,
    score: Callable[[], float] | None,
    state: RunState,
    checkpoint: Path | None,
    progress: Progress,
) -> None:
    """Train the parameters that require a gradient, and leave the network at its best `score`."""
    device = network.device
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    peak_rate = settings.learning_rate or regime.learning_rate
    optimiser = regime.optimiser(parameters, peak_rate, weight_decay=0.02)
    scaler = torch.amp.GradScaler(enabled=device.type == "cuda")
    batches = _batches(network, regime, datasets, settings, seed=settings.seed * 2**32 + state.steps)
    first_step, saved_at, started_at = state.steps, state.seconds, time.monotonic() - state.seconds

    _set_training(network, regime)
    spent = settings.share_spent(state.steps, state.seconds)
    while spent < 1 and state.checks_since_best < settings.patience:
        warm_up = (state.steps - first_step + 1) / _WARM_UP_STEPS
        for group in optimiser.param_groups:
            group["lr"] = peak_rate * min(warm_up, 1, (1 - spent) / (1 - _SHARE_AT_FULL_RATE))
        batch = next(batches)
        optimiser.zero_grad()
        with network.as_deployed():
            with mixed_precision(device):
                logits = network(as_input(batch.images, device), batch.frozen_features)
            loss = regime.objective(logits, batch.targets.to(device))
            scaler.scale(loss).backward()
        if not loss.isfinite():
            raise CrackgisError(f"Training diverged at step {state.steps}. Lower --learning-rate.")
        scaler.step(optimiser)
        scaler.update()

        state.steps, state.seconds = state.steps + 1, time.monotonic() - started_at
        spent_before, spent = spent, settings.share_spent(state.steps, state.seconds)
        progress("Training", min(spent, 1), 1)
        if score and int(spent * settings.checks) > int(spent_before * settings.checks):
            network.eval()
            state.scores.append(score())
            logger.info("Step %d, %.0f s: validation %.4f", state.steps, state.seconds, state.scores[-1])
            if not state.checks_since_best:
                state.best_weights = copied_weights(network)
            _set_training(network, regime)
            started_at = time.monotonic() - state.seconds  # Checks are not charged to the budget.
        if checkpoint and (spent >= 1 or state.seconds - saved_at > _SECONDS_BETWEEN_CHECKPOINTS):
            state.weights, saved_at = copied_weights(network), state.seconds
            state.save(checkpoint)

    if state.best_weights:
        network.load_trained_state(state.best_weights)
    network.eval()


def _batches(
    network: Network, regime: Regime, datasets: Sequence[Dataset], settings: TrainingSettings, seed: int
) -> Iterator[Batch]:
    device = network.device
    crops = Crops(datasets, regime, settings, seed)
    if device.type == "cuda":  # A GPU outruns one core's augmentation, and needs no cache.
        crops.prepare()
        workers = min(8, torch.get_num_threads())
        return iter(torch.utils.data.DataLoader(crops, batch_size=None, num_workers=workers, pin_memory=True))
    if regime.reuse == 1:
        return iter(crops)

    def features_of(images: Tensor) -> Tensor:
        features = network.frozen_features(as_input(images, device))
        assert features is not None
        return features

    return replayed(iter(crops), features_of, regime.reuse, _CACHED_CROPS, seed)


def _set_training(network: Network, regime: Regime) -> None:
    network.train()
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d) and regime.keeps_statistics:
            layer.eval()


def copied_weights(network: Network) -> Weights:
    return {
        name: tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in network.trained_state().items()
    }
