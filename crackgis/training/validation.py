"""What is chosen on the validation images: the best step, the thresholds and the calibration."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from crackgis.models import Maps, ModelSpec
from crackgis.models.networks.base import Network
from crackgis.models.prediction import named_maps, padded
from crackgis.models.runtimes.torch import predict_batch
from crackgis.training.metrics import HALF, CentrelineMatch, defined_mean, match_centrelines, overlap_scores
from crackgis.training.samples import Dataset, Sample
from crackgis.training.targets import thinned
from crackgis.training.whole_images import centreline_of, predict_whole

_MEGAPIXELS_A_SET = 3.0
_THRESHOLDS = [(low, round(high, 2)) for low in (0.2, 0.3, 0.4, 0.5, 0.6) for high in (low + 0.15, low + 0.3)]
_COST_OF_LENGTH_ERROR = 0.1


class Validation:
    """An even selection from each set, small enough to score again and again."""

    def __init__(self, network: Network, datasets: Sequence[Dataset]) -> None:
        self._network = network
        self.samples = [sample for dataset in datasets for sample in _selection(dataset)]
        self._true_lines = [thinned(sample.crack) for sample in self.samples]

    def score(self, spec: ModelSpec) -> float:
        """The mean of Dice and centreline F1."""
        predictions = self._predictions(spec)
        dice = defined_mean(
            overlap_scores(maps["mask"][sample.labelled] >= HALF, sample.crack[sample.labelled])["dice"]
            for sample, maps in zip(self.samples, predictions, strict=True)
        )
        return float(np.nan_to_num([dice, self._match(predictions, spec).f1]).mean())

    def tuned(self, spec: ModelSpec) -> ModelSpec:
        """The spec with its uncertainty calibrated, and the thresholds that best match the centrelines."""
        predictions = self._predictions(replace(spec, error_calibration=(1.0, 0.0)))
        spec = replace(spec, error_calibration=error_calibration(self.samples, predictions))

        def merit(candidate: ModelSpec) -> float:
            match = self._match(predictions, candidate)
            return float(np.nan_to_num(match.f1 - _COST_OF_LENGTH_ERROR * abs(match.length_error)))

        candidates = [replace(spec, skeleton_low=low, skeleton_high=high) for low, high in _THRESHOLDS]
        return max([spec, *candidates], key=merit)

    def _predictions(self, spec: ModelSpec) -> list[Maps]:
        def predict(image: np.ndarray) -> Maps:
            batch = padded(image, self._network.multiple)[None]
            return named_maps(predict_batch(self._network, spec, batch)[0], spec.outputs, image)

        self._network.eval()
        with self._network.as_deployed():
            return [predict_whole(predict, spec, sample.image) for sample in self.samples]

    def _match(self, predictions: list[Maps], spec: ModelSpec) -> CentrelineMatch:
        matches = (
            match_centrelines(centreline_of(sample, maps, spec), true, sample.labelled)
            for sample, maps, true in zip(self.samples, predictions, self._true_lines, strict=True)
        )
        return sum(matches, CentrelineMatch())


def error_calibration(samples: Sequence[Sample], predictions: Sequence[Maps]) -> tuple[float, float]:
    """Platt scaling: the logistic regression of the mask's errors on the uncertainty head's logit."""
    pixels, errors = np.zeros((2, 256))
    for sample, maps in zip(samples, predictions, strict=True):
        wrong = ((maps["mask"] >= HALF) != sample.crack) & sample.labelled
        pixels += np.bincount(maps["uncertainty"][sample.labelled], minlength=256)
        errors += np.bincount(maps["uncertainty"][wrong], minlength=256)
    # The end bins hold logits of any size, so they say nothing of the slope.
    logits, pixels, errors = logit((np.arange(1, 255) + 0.5) / 256), pixels[1:-1], errors[1:-1]

    def cost(calibration: np.ndarray) -> float:
        scaled = calibration[0] * logits + calibration[1]
        pull_to_identity = np.sum((calibration - [1, 0]) ** 2)  # Decides only when there are few errors.
        return (np.sum(pixels * np.logaddexp(0, scaled) - errors * scaled) + pull_to_identity) / (
            pixels.sum() + 1
        )

    scale, offset = minimize(cost, [1.0, 0.0], bounds=[(0.1, 10), (-10, 10)]).x
    return round(float(scale), 3), round(float(offset), 3)


def _selection(dataset: Dataset) -> list[Sample]:
    megapixels = np.mean([sample.labels.size for sample in dataset.samples]) / 1e6
    count = min(len(dataset.samples), int(np.ceil(_MEGAPIXELS_A_SET * dataset.weight / megapixels)))
    cracked_first = sorted(dataset.samples, key=lambda sample: not sample.crack.any())
    return [cracked_first[index * len(cracked_first) // count] for index in range(count)]
