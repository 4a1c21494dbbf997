"""Guo-Hall thinning, as `skimage.morphology.thin` does it, but visiting crack pixels only."""

import itertools

import numpy as np
from numpy.typing import NDArray

# (row, column) steps to the eight neighbours, anticlockwise from east. Bit k of a code is neighbour k.
_NEIGHBOURS = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))


def _removable(second_pass: bool) -> NDArray[np.bool_]:
    """Guo and Hall's (1989) conditions, for each of the 256 neighbourhoods."""
    x = (np.arange(256) >> (np.arange(9) % 8)[:, None]) & 1
    regions = sum((1 - x[k]) & (x[k + 1] | x[k + 2]) for k in (0, 2, 4, 6))
    sides = np.minimum(
        sum(x[k] | x[k + 1] for k in (0, 2, 4, 6)), sum(x[k + 1] | x[k + 2] for k in (0, 2, 4, 6))
    )
    k = 4 if second_pass else 0
    shielded = (x[k + 1] | x[k + 2] | (1 - x[(k + 7) % 8])) & x[k]
    return (regions == 1) & (sides >= 2) & (sides <= 3) & (shielded == 0)


_PASSES = (_removable(False), _removable(True))


def thin(band: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The one-pixel-wide, 8-connected middle of `band`, with the same topology."""
    padded = np.pad(band, 1)
    cells = padded.reshape(-1).view(np.uint8)
    width = padded.shape[1]
    # Positions are those of each pixel's upper left neighbour, so every look-up is a forward slice.
    neighbours = [cells[(row + 1) * width + column + 1 :] for row, column in _NEIGHBOURS]
    centre = cells[width + 1 :]
    steps = np.array([row * width + column for row, column in _NEIGHBOURS])
    unsettled = np.flatnonzero(padded) - (width + 1)
    is_everything, removed_before = True, unsettled
    for removable in itertools.cycle(_PASSES):
        code = np.zeros(len(unsettled), np.uint8)
        for neighbour in reversed(neighbours):
            code += code
            code += neighbour.take(unsettled)
        goes = removable.take(code)
        removed = unsettled.compress(goes)
        centre[removed] = 0
        # Only a pixel beside one that went in the last two passes can go in the next.
        changed = np.append(removed, removed_before)
        if not len(changed):
            break
        if is_everything and len(changed) * 2 * len(steps) > len(unsettled):
            unsettled = unsettled.compress(~goes)
        else:
            beside = (changed[:, None] + steps).ravel()
            beside = np.sort(beside.compress(cells.take(beside + (width + 1))))
            is_everything, unsettled = False, beside.compress(np.diff(beside, prepend=-1))
        removed_before = removed
    return padded[1:-1, 1:-1]
