"""One run from a starting network to a model file, as `train` and `adapt` both make it."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from crackgis.models import Model, ModelSpec, start_predictor
from crackgis.models.networks import build_network, load_network
from crackgis.models.networks.base import Network
from crackgis.models.networks.geofm import GeoFM
from crackgis.models.prediction import padded
from crackgis.models.runtimes.devices import resolve_device
from crackgis.models.runtimes.torch import torch_devices
from crackgis.models.saving import save_model
from crackgis.progress import Progress
from crackgis.training.checkpoint import RunState
from crackgis.training.loop import copied_weights, fit
from crackgis.training.regimes import regime_for
from crackgis.training.samples import Dataset
from crackgis.training.settings import TrainingSettings
from crackgis.training.validation import Validation
from crackgis.training.whole_images import predict_whole

_CALIBRATION_IMAGES = 48
_CALIBRATION_PX = 256


def run_training(
    spec: ModelSpec,
    start: Model | None,
    training: Sequence[Dataset],
    held_out: Sequence[Dataset],
    settings: TrainingSettings,
    *,
    out: Path,
    state: RunState,
    checkpoint: Path | None = None,
    teacher: Model | None = None,
    few_shot: bool = False,
    progress: Progress,
) -> ModelSpec:
    """Train, tune on the held-out sets, and write the model to `out`."""
    device = torch_devices(resolve_device(settings.device))[0]
    torch.manual_seed(settings.seed)
    network = _starting_network(spec, start).to(device)
    if state.weights:
        network.load_trained_state(state.weights)
    if teacher:
        training = _with_teacher_maps(training, teacher, settings.device, progress)
    regime = regime_for(spec).for_few_images() if few_shot else regime_for(spec)
    if few_shot and isinstance(network, GeoFM) and network.cues:
        network.cues.requires_grad_(False)  # As in the paper.

    validation = Validation(network, held_out) if held_out else None
    if validation and few_shot:  # So that adaptation is kept only if it beats the model it began with.
        state.scores, state.best_weights = [validation.score(spec)], copied_weights(network)
    score = (lambda: validation.score(spec)) if validation else None
    fit(
        network,
        regime,
        training,
        settings,
        score=score,
        state=state,
        checkpoint=checkpoint,
        progress=progress,
    )

    sets = [dataset.name for dataset in training]
    record = asdict(settings) | {
        "steps": state.steps,
        "minutes": round(state.seconds / 60, 1),
        "device": device.type,
        "sets": {dataset.name: dataset.weight for dataset in training},
        "teacher": teacher.sha256 if teacher else None,
        "validation_scores": [round(score, 4) for score in state.scores],
        "stopped_early": settings.share_spent(state.steps, state.seconds) < 1,
    }
    # What a teacher has seen, its student has too.
    seen = dict.fromkeys([*spec.training_sets, *sets, *(teacher.spec.training_sets if teacher else ())])
    trained = replace(spec, training_sets=tuple(seen), history=(*spec.history, record))
    if validation and not few_shot:
        progress("Choosing thresholds", 0, 1)
        trained = validation.tuned(trained)
    save_model(network, trained, out, calibration_images(training))
    return trained


def calibration_images(datasets: Sequence[Dataset]) -> list[np.ndarray]:
    """The middles of some images from each set, to fix the ranges of an 8-bit network."""
    weight, images = sum(dataset.weight for dataset in datasets), []
    for dataset in datasets:
        count = int(np.ceil(_CALIBRATION_IMAGES * dataset.weight / weight))
        for index in np.unique(np.linspace(0, len(dataset.samples) - 1, count).astype(int)):
            image = dataset.samples[index].image
            top, left = (max(side - _CALIBRATION_PX, 0) // 2 for side in image.shape[:2])
            images.append(padded(image[top : top + _CALIBRATION_PX, left : left + _CALIBRATION_PX], 16))
    return images


def _starting_network(spec: ModelSpec, start: Model | None) -> Network:
    network = build_network(spec, pretrained=start is None)
    if start:
        detail_path = network.detail if isinstance(network, GeoFM) and start.spec.arch == "fast" else None
        (detail_path or network).start_from(load_network(start))
    return network


def _with_teacher_maps(
    datasets: Sequence[Dataset], teacher: Model, device: str, progress: Progress
) -> list[Dataset]:
    """Add the teacher's maps to each image with a crack. On the others, the labels cannot be bettered."""
    taught = []
    with closing(start_predictor(teacher, device)) as predictor:
        for dataset in datasets:
            samples = list(dataset.samples)
            for index, sample in enumerate(samples):
                if dataset.is_taught and sample.crack.any():
                    samples[index] = replace(
                        sample, teacher_maps=predict_whole(predictor, teacher.spec, sample.image)
                    )
                progress(f"Teaching {dataset.name}", index + 1, len(samples))
            taught.append(replace(dataset, samples=samples))
    return taught
