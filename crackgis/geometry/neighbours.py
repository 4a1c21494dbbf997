"""Nearest neighbours among points. Kept out of the package's exports, since SciPy is slow to import."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree

from crackgis.geometry.points import Points, as_xy


def kd_tree(points: Points) -> KDTree:
    """A tree that is quick to build, because most are queried only once."""
    return KDTree(as_xy(points), 32, compact_nodes=False, balanced_tree=False)


def cell_keys(points: Points, size: float) -> NDArray[np.int64]:
    """A number for the cell of a square grid that each point is in."""
    return (np.floor(points.real / size).astype(np.int64) << 32) + np.floor(points.imag / size).astype(
        np.int64
    )


def gaussian_weights(points: Points, sigma: float) -> sparse.coo_array:
    """The matrix that sums a value at each point over its neighbours, with Gaussian weights."""
    tree = kd_tree(points)
    pairs = tree.sparse_distance_matrix(tree, 2.5 * sigma, output_type="ndarray")
    weights = np.exp(-0.5 * (pairs["v"] / sigma) ** 2)
    return sparse.coo_array((weights, (pairs["i"], pairs["j"])), shape=(len(points), len(points)))
