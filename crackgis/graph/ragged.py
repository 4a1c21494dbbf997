"""Many paths of different lengths, held in one array so that none needs a Python loop."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Ragged:
    """Row i is `values[offsets[i]:offsets[i + 1]]`. No row is empty."""

    values: NDArray[np.intp]
    offsets: NDArray[np.intp]

    @classmethod
    def of_sizes(cls, values: NDArray[np.intp], sizes: NDArray[np.intp]) -> Self:
        return cls(values, np.concatenate([[0], np.cumsum(sizes)]).astype(np.intp))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.diff(self.offsets)

    @cached_property
    def first(self) -> NDArray[np.intp]:
        return self.values[self.offsets[:-1]]

    @cached_property
    def last(self) -> NDArray[np.intp]:
        return self.values[self.offsets[1:] - 1]

    def rows(self) -> NDArray[np.intp]:
        """The row of each value."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def reduce(self, operation: np.ufunc, per_value: NDArray) -> NDArray:
        return operation.reduceat(per_value, self.offsets[:-1])

    def lengths(self, points: NDArray[np.complex128]) -> NDArray[np.float64]:
        """The length of each row, taken as a path through these points."""
        steps = np.abs(np.diff(points[self.values], prepend=0))
        steps[self.offsets[:-1]] = 0
        return self.reduce(np.add, steps)

    def select(self, wanted: NDArray[np.bool_]) -> Self:
        return self.of_sizes(self.values[np.repeat(wanted, self.sizes)], self.sizes[wanted])

    def __add__(self, other: Self) -> Self:
        return self.of_sizes(np.append(self.values, other.values), np.append(self.sizes, other.sizes))


def runs(starts: NDArray[np.intp], sizes: NDArray[np.intp], steps: NDArray[np.intp]) -> NDArray[np.intp]:
    """The concatenation of `start, start + step, ...`, each run as long as its size."""
    begins = np.cumsum(sizes) - sizes
    return np.repeat(starts - begins * steps, sizes) + np.arange(sizes.sum()) * np.repeat(steps, sizes)
