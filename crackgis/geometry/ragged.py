"""Many paths of different lengths, held in one array so that none needs a Python loop."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Ragged:
    """Row i is `values[offsets[i]:offsets[i + 1]]`. No row is empty."""

    values: NDArray[np.integer]
    offsets: NDArray[np.intp]

    @classmethod
    def of_sizes(cls, values: NDArray[np.integer], sizes: NDArray[np.intp]) -> Self:
        return cls(values, np.concatenate([[0], np.cumsum(sizes)]).astype(np.intp))

    @classmethod
    def stacked(cls, parts: list[Self]) -> Self:
        values = np.concatenate([part.values for part in parts])
        return cls.of_sizes(values, np.concatenate([part.sizes for part in parts]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.diff(self.offsets)

    @cached_property
    def first(self) -> NDArray[np.intp]:
        return self.values[self.offsets[:-1]].astype(np.intp)

    @cached_property
    def last(self) -> NDArray[np.intp]:
        return self.values[self.offsets[1:] - 1].astype(np.intp)

    @cached_property
    def ends(self) -> NDArray[np.intp]:
        """The first and last value of each row in turn."""
        return np.column_stack([self.first, self.last]).ravel()

    def rows(self) -> NDArray[np.intp]:
        """The row of each value."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def reduce(self, operation: np.ufunc, per_value: NDArray) -> NDArray:
        return operation.reduceat(per_value, self.offsets[:-1])

    def lengths(self, points: NDArray[np.complex128]) -> NDArray[np.float64]:
        """The length of each row, taken as a path through these points."""
        along = points.take(self.values)
        steps = np.zeros(len(along))
        np.abs(along[1:] - along[:-1], out=steps[1:])
        steps[self.offsets[:-1]] = 0
        return self.reduce(np.add, steps)

    def select(self, wanted: NDArray[np.bool_]) -> Self:
        return self.of_sizes(self.values[np.repeat(wanted, self.sizes)], self.sizes[wanted])


def ranges(
    starts: NDArray[np.intp], sizes: NDArray[np.intp], steps: NDArray[np.intp] | int = 1
) -> NDArray[np.intp]:
    """The concatenation of `start, start + step, ...`, each range as long as its size."""
    starts, sizes, steps = starts[sizes > 0], sizes[sizes > 0], np.broadcast_to(steps, len(sizes))[sizes > 0]
    differences = np.repeat(steps, sizes)
    differences[np.cumsum(sizes) - sizes] = starts - np.append(0, starts + (sizes - 1) * steps)[:-1]
    return np.cumsum(differences, out=differences)
