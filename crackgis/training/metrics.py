"""How well predicted maps match labels. Equation numbers are CrackGeoFM's. Unlabelled pixels never count."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from crackgis.models import Maps
from crackgis.training.samples import UNLABELLED, Sample
from crackgis.training.targets import distance_to, pruned, thinned
from crackgis.training.topology import GraphMatch, match_graphs

TOLERANCE_PX = 4.0
HALF = 128
"""The lowest 8-bit value that means a probability of a half."""
CALIBRATION_BINS = 16


@dataclass(frozen=True)
class CentrelineMatch:
    """Counts of centreline pixels. Add them up to pool several images. A ratio of nothing is NaN."""

    predicted: int = 0
    correct: int = 0
    labelled: int = 0
    found: int = 0

    def __add__(self, other: "CentrelineMatch") -> "CentrelineMatch":
        return CentrelineMatch(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def precision(self) -> float:
        return _ratio(self.correct, self.predicted)

    @property
    def recall(self) -> float:
        return _ratio(self.found, self.labelled)

    @property
    def f1(self) -> float:
        return _harmonic_mean(self.precision, self.recall)

    @property
    def length_error(self) -> float:
        """0.1 means that the predicted centreline is a tenth longer than the labelled one."""
        return _ratio(self.predicted, self.labelled) - 1


def match_centrelines(
    predicted: np.ndarray,
    true: np.ndarray,
    labelled: np.ndarray | None = None,
    tolerance_px: float = TOLERANCE_PX,
) -> CentrelineMatch:
    """Count the pixels of each one-pixel-wide line that lie within the tolerance of the other."""
    if labelled is not None:
        predicted, true = predicted & labelled, true & labelled
    to_true, to_predicted = distance_to(true)[predicted], distance_to(predicted)[true]
    return CentrelineMatch(
        predicted=len(to_true),
        correct=int(np.sum(to_true <= tolerance_px)),
        labelled=len(to_predicted),
        found=int(np.sum(to_predicted <= tolerance_px)),
    )


def overlap_scores(predicted: np.ndarray, true: np.ndarray) -> dict[str, float]:
    """Equations 26 to 32."""
    hit, false, missed = (
        float(np.count_nonzero(pixels)) for pixels in (predicted & true, predicted & ~true, ~predicted & true)
    )
    clear = true.size - hit - false - missed
    spread = math.sqrt((hit + false) * (hit + missed) * (clear + false) * (clear + missed))
    dice = _ratio(2 * hit, 2 * hit + false + missed)
    return {
        "dice": dice,
        "iou": _ratio(hit, hit + false + missed),
        "precision": _ratio(hit, hit + false),
        "recall": _ratio(hit, hit + missed),
        "mcc": (hit * clear - false * missed) / spread if spread else 0 * dice,
    }


def reliability(probabilities: np.ndarray, happened: np.ndarray) -> np.ndarray:
    """For each bin of 8-bit probabilities: its pixels, their summed probability, and how many came true."""
    counts, true = (np.bincount(values, minlength=256) for values in (probabilities, probabilities[happened]))
    return np.array([counts, counts * np.arange(256) / 255, true]).reshape(3, CALIBRATION_BINS, -1).sum(-1)


def calibration_error(bins: np.ndarray) -> float:
    """Equation 36, comparing each bin's mean probability with the share of it that came true."""
    counts, expected, true = bins
    return _ratio(np.abs(true - expected).sum(), counts.sum())


def correlation(values: np.ndarray, happened: np.ndarray) -> float:
    """Equation 37: Pearson's r."""
    if not values.size or np.ptp(values) == 0 or happened.all() or not happened.any():
        return math.nan
    return float(np.corrcoef(values, happened)[0, 1])


@dataclass(frozen=True)
class ImageScores:
    figures: dict[str, float]
    centreline: CentrelineMatch
    reliability: np.ndarray
    graph: GraphMatch
    class_dice: dict[str, float]


def score_image(sample: Sample, maps: Maps, centreline: np.ndarray) -> ImageScores:
    counted, true, predicted = sample.labelled, sample.crack, maps["mask"] >= HALF
    true_line, thinned_mask = thinned(true), thinned(predicted)
    skeleton_target = pruned(true_line)[counted]
    bins = reliability(maps["mask"][counted], true[counted])
    figures = overlap_scores(predicted[counted], true[counted]) | {
        "skel_dice": overlap_scores(maps["skeleton"][counted] >= HALF, skeleton_target)[
            "dice"
        ],  # Equation 33.
        "skel_dice_branches": overlap_scores(centreline[counted], skeleton_target)["dice"],
        "skel_dice_thinned_mask": overlap_scores(pruned(thinned_mask)[counted], skeleton_target)["dice"],
        "cl_dice": _harmonic_mean(
            _share(thinned_mask & counted, inside=true), _share(true_line & counted, inside=predicted)
        ),
        "ece": calibration_error(bins),
        "uncertainty_correlation": correlation(maps["uncertainty"][counted], (predicted != true)[counted]),
    }
    class_dice = {
        name: overlap_scores(maps[name][labels != UNLABELLED] >= HALF, labels[labels != UNLABELLED] == 1)[
            "dice"
        ]
        for name, labels in sample.areas.items()
        if name in maps
    }
    graph = match_graphs(centreline, pruned(true_line), counted)
    return ImageScores(figures, match_centrelines(centreline, true_line, counted), bins, graph, class_dice)


@dataclass(frozen=True)
class Scores:
    """Means over the images where each is defined, then pooled centreline figures. None is undefined."""

    images: int
    dice: float | None
    iou: float | None
    precision: float | None
    recall: float | None
    mcc: float | None
    skel_dice: float | None
    skel_dice_branches: float | None
    skel_dice_thinned_mask: float | None
    cl_dice: float | None
    ece: float | None
    uncertainty_correlation: float | None
    centreline_precision: float | None
    centreline_recall: float | None
    centreline_f1: float | None
    length_error: float | None
    false_px_per_megapixel: float | None
    junction_f1: float | None
    branch_count_error: float | None
    loop_count_error: float | None
    class_dice: dict[str, float | None]
    """For each further class that the model maps and the set labels."""

    @classmethod
    def of(cls, images: Sequence[ImageScores]) -> "Scores":
        line = sum((image.centreline for image in images), CentrelineMatch())
        graph = GraphMatch(*np.sum([image.graph for image in images], axis=0))
        megapixels = sum(image.reliability[0].sum() for image in images) / 1e6
        figures = {name: defined_mean(image.figures[name] for image in images) for name in images[0].figures}
        figures |= {
            "centreline_precision": line.precision,
            "centreline_recall": line.recall,
            "centreline_f1": line.f1,
            "length_error": line.length_error,
            "false_px_per_megapixel": _ratio(line.predicted - line.correct, megapixels),
            "junction_f1": _ratio(2 * graph.matched_junctions, graph.junctions + graph.true_junctions),
            "branch_count_error": _ratio(graph.branches, graph.true_branches) - 1,
            "loop_count_error": _ratio(graph.loops, graph.true_loops) - 1,
        }
        class_dice = {
            name: _defined(defined_mean(image.class_dice.get(name, math.nan) for image in images))
            for name in sorted({name for image in images for name in image.class_dice})
        }
        return cls(
            len(images), class_dice=class_dice, **{name: _defined(value) for name, value in figures.items()}
        )


def defined_mean(values: Iterable[float]) -> float:
    defined = [value for value in values if not math.isnan(value)]
    return _ratio(sum(defined), len(defined))


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else value


def _share(pixels: np.ndarray, inside: np.ndarray) -> float:
    return _ratio((pixels & inside).sum(), pixels.sum())


def _ratio(above: float, below: float) -> float:
    return float(above / below) if below else math.nan


def _harmonic_mean(first: float, second: float) -> float:
    """Zero if either is, even where the other is undefined: finding nothing is a failure."""
    return 0.0 if 0 in (first, second) else 2 * first * second / (first + second)
