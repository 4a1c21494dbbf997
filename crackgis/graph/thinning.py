"""Guo-Hall thinning that visits crack pixels only, so that clean pavement costs nothing."""

import numpy as np
from numpy.typing import NDArray

# (row, column) steps to the eight neighbours, anticlockwise from east. Bit k of a code is neighbour k.
_NEIGHBOURS = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))


def _removable(second_pass: bool) -> NDArray[np.bool_]:
    """Guo and Hall's (1989) conditions, for each of the 256 neighbourhoods."""
    x = (np.arange(256) >> (np.arange(9) % 8)[:, None]) & 1
    pieces = sum((1 - x[k]) & (x[k + 1] | x[k + 2]) for k in (0, 2, 4, 6))
    sides = np.minimum(
        sum(x[k] | x[k + 1] for k in (0, 2, 4, 6)), sum(x[k + 1] | x[k + 2] for k in (0, 2, 4, 6))
    )
    k = 4 if second_pass else 0
    shielded = (x[k + 1] | x[k + 2] | (1 - x[(k + 7) % 8])) & x[k]
    return (pieces == 1) & (sides >= 2) & (sides <= 3) & (shielded == 0)


_PASSES = (_removable(False), _removable(True))


def thin(band: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The one-pixel-wide, 8-connected middle of `band`, with the same topology."""
    padded = np.pad(band, 1)
    cells = padded.reshape(-1).view(np.uint8)
    width = padded.shape[1]
    # Positions are those of each pixel's upper left neighbour, so every look-up is a forward slice.
    neighbours = [cells[(row + 1) * width + column + 1 :] for row, column in _NEIGHBOURS]
    centre = cells[width + 1 :]
    alive = np.flatnonzero(padded) - (width + 1)
    before = -1
    while before != len(alive):
        before = len(alive)
        for removable in _PASSES:
            code = np.zeros(len(alive), np.uint8)
            for bit, neighbour in enumerate(neighbours):
                code += neighbour.take(alive) * np.uint8(1 << bit)
            removed = removable.take(code)
            centre[alive[removed]] = 0
            alive = alive[~removed]
    return padded[1:-1, 1:-1]
