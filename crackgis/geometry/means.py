"""Means along lines."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def weighted_means(
    values: ArrayLike, lengths: ArrayLike, group: ArrayLike, count: int = 0
) -> NDArray[np.float64]:
    """Each group's length-weighted mean. Groups count from 0. NaN is skipped. An empty group has NaN."""
    values, group = np.asarray(values, float), np.asarray(group, np.intp)
    weights = np.where(np.isnan(values), 0, np.asarray(lengths, float))
    total = np.bincount(group, weights, count)
    return np.bincount(group, weights * np.nan_to_num(values), count) / np.where(total, total, np.nan)
