"""What one tile found, as columns that join those of other tiles."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Columns:
    """Every field is an array. Those of one length are the columns of one table."""

    def sort_keys(self) -> list[NDArray[np.integer]]:
        """For each table, what puts its entries in reading order when their tiles are."""
        raise NotImplementedError

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(piece, f.name) for piece in pieces]) for f in fields(cls)))

    @classmethod
    def merged(cls, pieces: Sequence[Self]) -> Self:
        """The entries of tiles that lie side by side, in reading order."""
        whole = cls.joined(pieces)
        orders = {len(key): np.argsort(key, kind="stable") for key in whole.sort_keys()}
        columns = vars(whole).values()
        return cls(*(column.take(orders[len(column)], 0) if len(column) else column for column in columns))
