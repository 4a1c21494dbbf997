"""Which cracks are wider than they were, by more than the widths' own errors."""

import numpy as np

from crackgis.change.cycle import Cycle
from crackgis.change.pieces import Indices, Mask

_LEAST_SHARE = 0.5


def widened(earlier: Cycle, later: Cycle, partner: Indices, matched: Mask) -> Mask:
    """For each later piece. `partner` is the earlier piece that it lies on, where it is `matched`.

    A width is the mean of a branch, and a new junction cuts a branch into a wide part and a narrow one. So
    the gain must hold over the whole of the later branch and over the whole of the earlier one.
    """
    if not matched.any():
        return matched
    gain = later.along("width_mean_mm") - earlier.along("width_mean_mm")[partner]
    error = np.hypot(later.along("width_error_mm"), earlier.along("width_error_mm")[partner])
    # Whatever the errors claim, a gain within one pixel may come from how the imagery was resampled.
    error = np.maximum(error, max(earlier.survey.run.gsd_mm, later.survey.run.gsd_mm))
    measured = matched & np.isfinite(gain + error)
    length = later.pieces.length * measured
    excess = length * np.where(measured, gain - error, 0)

    wider = measured & (later.along("width_resolved") == 1) & (gain > 0)
    for branch, whole in (
        (later.pieces.line, later.along("length_m")),
        (earlier.pieces.line[partner], earlier.along("length_m")[partner]),
    ):
        wider &= np.bincount(branch, excess)[branch] > 0
        wider &= np.bincount(branch, length)[branch] >= _LEAST_SHARE * whole
    return wider
