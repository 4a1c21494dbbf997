"""Crack widths from intensity profiles.

Profiles are averaged in bins along each branch, and a model is fitted to each bin by empirical Bayes.
A crack is modelled as a dark slot of some width and depth, seen through a Gaussian blur. A wide one shows all
three. A thin one shows little more than width times depth, so the depth and blur usual in this survey are
learnt from all of its cracks together, and what stays unknown about them goes into each width's error.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, softmax

from crackgis.extract.profiles import DISTANCES, PROFILE_FIELDS
from crackgis.geometry import weighted_means

# Lengths are in pixels. Widths and depths share a ratio, so the grid favours no split of their product.
_RATIO = 1.07
_WIDTHS = 0.15 * _RATIO ** np.arange(90)
_DEPTHS = _RATIO ** np.arange(-26.0, 1)
_BLURS = np.geomspace(0.5, 2.6, 18)
_SPANS = np.gradient(DISTANCES)  # the ground that each sample of a profile stands for

_BIN_PROFILES = 8  # profiles averaged before a fit
_MISFIT = 0.015  # how far, as a share of its peak, a noiseless profile may depart from the model
_SURVEY_BINS = 1024
_STRATA = 16
_MOST_EVIDENCE = 40  # bins share the model's faults, so more than this many teach no more
_PALE_BELOW = 0.22
_INVISIBLE_BELOW = 0.03
_RESOLVED_FROM = 1.2
_WIDEST = 54.0
_BATCH = 1024


class Widths(NamedTuple):
    """One value a branch, NaN where there is no measure. `error_mm` bounds the mean at about 95%."""

    mean_mm: np.ndarray
    max_mm: np.ndarray
    error_mm: np.ndarray
    resolved: np.ndarray


class _Normal(NamedTuple):
    mean: float
    spread: float


# Before any crack is seen. Blur is the logarithm of a standard deviation that includes the pixel's own.
_USUAL_DEPTH = _Normal(0.63, 0.16)
_USUAL_BLUR = _Normal(0.0, 0.3)
_DEPTH_SPREADS = (0.04, 0.08, 0.16)  # from crack to crack within a survey
_BLUR_SPREAD = 0.08


class _Bins(NamedTuple):
    """Short lengths of branch, each with the mean of its profiles and that mean's noise."""

    branch: np.ndarray
    size: np.ndarray
    darkness: np.ndarray
    noise: np.ndarray
    roughness: np.ndarray
    unevenness: np.ndarray


def branch_widths(profiles: np.ndarray, branch: np.ndarray, count: int, gsd_mm: float) -> Widths:
    """The widths of `count` branches, from a whole survey's profiles, sorted by `branch` and along each."""
    bins = _binned(profiles, np.asarray(branch, np.intp))
    width, deviation = _fit(bins, *_survey_priors(bins))

    def branch_mean(values: np.ndarray) -> np.ndarray:
        return weighted_means(values, bins.size, bins.branch, count)

    mean = branch_mean(width)
    widest = mean.copy()
    np.maximum.at(widest, bins.branch, width)
    error = np.sqrt(branch_mean(_error(bins, width, deviation)) ** 2 + 0.2**2 + (0.08 * mean) ** 2)
    clarity = branch_mean(bins.darkness[:, 0]) / branch_mean(bins.roughness + _INVISIBLE_BELOW / 3)
    resolved = (clarity > 2) & (mean >= _RESOLVED_FROM) & (mean <= _WIDEST) & (error < mean)
    # Bare texture shows this much wherever one looks, as does the floor of a crack too wide to see across.
    to_mm = np.where(clarity > 1.2, gsd_mm, np.nan)
    return Widths(mean * to_mm, widest * to_mm, error * to_mm, resolved)


def mask_widths(strokes: np.ndarray, branch: np.ndarray, count: int, gsd_mm: float) -> Widths:
    """Widths where there is only a mask. It cannot show anything narrower than one pixel."""
    by_branch = pd.Series(strokes[:, 0], dtype=float).groupby(branch)
    mean = by_branch.mean().reindex(range(count)).to_numpy()
    widest = np.fmax(by_branch.quantile(0.95).reindex(range(count)).to_numpy(), mean)
    return Widths(mean * gsd_mm, widest * gsd_mm, np.where(np.isnan(mean), np.nan, gsd_mm / 2), mean >= 1.5)


def _error(bins: _Bins, width: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """Each bin's 95% bound. Its causes persist along a branch, so they do not average away."""
    # A pale line may be a hairline, or a far wider crack that is full of dust or lit to its floor.
    paleness = np.clip(1 - bins.darkness[:, 0] / _PALE_BELOW, 0, 1)
    # The edge of a shadow or of paint can hide part of a crack, or pass for part of one.
    edge = np.maximum(bins.unevenness - bins.roughness, 0)
    return np.sqrt((2 * deviation) ** 2 + (paleness * (2.5 + width)) ** 2 + (2 * edge) ** 2)


def _binned(profiles: np.ndarray, branch: np.ndarray) -> _Bins:
    """Cut each branch evenly into bins, leaving out junctions and other blots."""
    rows = np.flatnonzero(np.isfinite(profiles[:, 0]))
    owners, first, sizes = np.unique(branch[rows], return_index=True, return_counts=True)
    pieces = -(-sizes // _BIN_PROFILES)
    owner = np.repeat(np.arange(len(owners)), pieces)
    piece = np.arange(len(owner)) - (np.cumsum(pieces) - pieces)[owner]
    start = first[owner] + piece * sizes[owner] // pieces[owner]
    size = first[owner] + (piece + 1) * sizes[owner] // pieces[owner] - start

    means = np.empty((len(owner), PROFILE_FIELDS), np.float32)
    kept = np.empty(len(owner), np.float32)
    place = np.arange(_BIN_PROFILES)
    for at in range(0, len(owner), _BATCH):
        batch = slice(at, at + _BATCH)
        present = place < size[batch, None]
        members = profiles.take(rows[start[batch, None] + place * present], axis=0).astype(np.float32)
        keep = _typical(members[..., :-2] @ _SPANS, present).astype(np.float32)
        kept[batch] = keep.sum(axis=1)
        means[batch] = (keep[:, None] @ members)[:, 0] / kept[batch, None]
    darkness, roughness, unevenness = means[:, :-2], means[:, -2], means[:, -1]
    # The less a profile looks like any slot, the less its shape is trusted.
    variance = 0.6 * roughness**2 / kept + 0.3 * _residual(darkness) + (_MISFIT * darkness[:, 0]) ** 2
    noise = np.sqrt(variance + 0.002**2)
    visible = darkness[:, 0] > _INVISIBLE_BELOW
    columns = (owners[owner], size, darkness, noise, roughness, unevenness)
    return _Bins(*(column[visible] for column in columns))


def _residual(darkness: np.ndarray) -> np.ndarray:
    """The sum of squares that no slot explains."""
    slots = _slots(_BLURS[::4])[:, ::2].reshape(-1, len(DISTANCES))
    slots /= np.linalg.norm(slots, axis=1, keepdims=True)
    batches = np.array_split(darkness, len(darkness) // _BATCH + 1)
    explained = np.concatenate([(slots @ batch.T).max(axis=0) for batch in batches])
    return np.maximum((darkness**2).sum(axis=1) - explained**2, 0)


def _typical(area: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Which of each row's present values lie near the row's median."""

    def median(values: np.ndarray) -> np.ndarray:
        ranked = np.sort(np.where(present, values, np.inf), axis=1)
        return np.take_along_axis(ranked, (present.sum(axis=1, keepdims=True) - 1) // 2, axis=1)

    middle = median(area)
    departure = np.abs(area - middle)
    return present & (departure <= 4 * median(departure) + 0.3 * np.abs(middle))


def _slots(blurs: np.ndarray) -> np.ndarray:
    """The profile of a black slot, by blur, width and distance."""
    half, blur = _WIDTHS[:, None] / 2, blurs[:, None, None]
    # Sparse samples stand for the ground around them, which smooths the steps from one width to the next.
    blur = np.hypot(blur, (_SPANS - 1) / 3)
    return (ndtr((DISTANCES + half) / blur) - ndtr((DISTANCES - half) / blur)).astype(np.float32)


def _normal_weights(values: np.ndarray, mean: np.ndarray | float, spread: float) -> np.ndarray:
    """Normal weights along the last axis."""
    return softmax(-0.5 * ((values - mean) / spread) ** 2, axis=-1)


def _fitted_normal(values: np.ndarray, weights: np.ndarray) -> _Normal:
    mean = np.average(values, weights=weights)
    return _Normal(float(mean), float(np.sqrt(np.average((values - mean) ** 2, weights=weights))))


def _even_sample(darkness: np.ndarray) -> np.ndarray:
    """Bins of every breadth and darkness, or a sample's luck would move every width."""
    peak = darkness[:, 0]
    breadth = darkness @ _SPANS / peak
    stratum = np.searchsorted(np.quantile(breadth, np.arange(1, _STRATA) / _STRATA), breadth)
    count = min(len(peak), _SURVEY_BINS)
    return np.lexsort((peak, stratum))[((np.arange(count) + 0.5) * len(peak) / count).astype(int)]


def _survey_priors(bins: _Bins) -> tuple[_Normal, _Normal]:
    """The depth and blur to expect of a crack in this survey (empirical Bayes, on an even sample)."""
    if not len(bins.size):
        return _USUAL_DEPTH, _USUAL_BLUR
    sample = _even_sample(bins.darkness)
    slots, depths = _slots(_BLURS), _DEPTHS.astype(np.float32)[:, None, None]
    energy = depths**2 * (slots**2).sum(axis=-1) / 2
    likelihood = np.stack(
        [
            _odds((depths * (slots @ darkness) - energy) / noise**2, axis=None).sum(axis=-1)
            for darkness, noise in zip(bins.darkness[sample], bins.noise[sample], strict=True)
        ]
    )  # bin, depth, blur
    likelihood /= likelihood.sum(axis=(1, 2), keepdims=True)

    log_blurs = np.log(_BLURS)
    blurs_given = _normal_weights(log_blurs, log_blurs[:, None], _BLUR_SPREAD)
    centres = np.linspace(0.2, 0.95, 31)
    depths_given = np.concatenate(
        [_normal_weights(_DEPTHS, centres[:, None], s) * _DEPTHS for s in _DEPTH_SPREADS]
    )
    depths_given /= depths_given.sum(axis=1, keepdims=True)
    # The floor keeps a bin that is no crack from deciding anything.
    evidence = np.log(depths_given @ likelihood @ blurs_given.T + 0.02 / likelihood[0].size).sum(axis=0)
    posterior = softmax(evidence * min(1, _MOST_EVIDENCE / len(sample)))
    posterior *= np.tile(_normal_weights(centres, *_USUAL_DEPTH), len(_DEPTH_SPREADS))[:, None]
    posterior *= _normal_weights(log_blurs, *_USUAL_BLUR)
    return (
        _fitted_normal(_DEPTHS, posterior.sum(axis=1) @ depths_given),
        _fitted_normal(log_blurs, posterior.sum(axis=0) @ blurs_given),
    )


def _odds(log_odds: np.ndarray, axis: int | None) -> np.ndarray:
    """Odds against the likeliest, kept clear of float32's slow denormal range."""
    return np.exp(np.maximum(log_odds - log_odds.max(axis=axis, keepdims=True), -40))


def _fit(bins: _Bins, depth: _Normal, blur: _Normal) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's width and its standard deviation, over every depth and blur it might have."""
    nodes = np.array([-np.sqrt(3), 0, np.sqrt(3)])  # three-point Gauss-Hermite
    slots = _slots(np.exp(blur.mean + blur.spread * nodes)).reshape(-1, len(DISTANCES))
    prior = np.repeat([1, 4, 1], len(_WIDTHS)).astype(np.float32)
    powers = (np.tile(_WIDTHS, len(nodes))[:, None] ** np.arange(3) * prior[:, None]).astype(np.float32)
    energy = (slots**2).sum(axis=1)
    moments = np.empty((len(bins.size), 3))
    for at in range(0, len(moments), _BATCH):
        batch = slice(at, at + _BATCH)
        weight = bins.noise[batch, None] ** -2
        # Depth enters linearly, so it integrates out exactly.
        precision = weight * energy + depth.spread**-2
        pull = (bins.darkness[batch] * weight) @ slots.T + depth.mean / depth.spread**2
        moments[batch] = (_odds(pull**2 / (2 * precision), axis=1) / np.sqrt(precision)) @ powers
    mean, square = (moments[:, 1:] / moments[:, :1]).T
    return mean, np.sqrt(np.maximum(square - mean**2, 0))
