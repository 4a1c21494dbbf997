"""A rigid fit for each cell of a survey, by region growing from one seed that is found from afar."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crackgis.change.registration.rigid import MARGIN_M, Fit, Rigid, correlate, fit_rigid
from crackgis.change.segments import CrackSet, Floats, Segments, grid_cells
from crackgis.geometry import as_xy
from crackgis.geometry.neighbours import kd_tree

MAX_SHIFT_M = 5.0
_MAX_ROTATION = np.radians(3)
_MAX_END_SHIFT_M = 30.0  # A rotation moves the ends of a long road further than its middle.

_CELL_M = 6.0
_WINDOW_RADIUS_M, _WIDE_RADIUS_M = 4.5, 18.0
_FITTED_SEGMENTS = 400
_SEEDS, _FAR_SEEDS, _WIDE_SEEDS = 8, 3, 2
_LEAST_MATCHED_M, _LEAST_IN_PLACE_M = 0.25, 1.0
_LEAST_SHARE = 0.3
_SAME_M, _IN_PLACE_M = 0.05, 0.03
# A cell may lie a seam's width from where the last well constrained one puts it, plus drift on the way.
_SEAM_M, _DRIFT_PER_M = 0.5, 0.01


class _Window(NamedTuple):
    centre: complex
    radius_m: float
    segments: Segments


class WindowSearch:
    """The moving survey's cracks in grid cells. Each cell is fitted on a round window about its centre."""

    def __init__(self, moving: CrackSet, fixed: CrackSet) -> None:
        self._moving, self._fixed = moving, fixed
        self.cell, self.centres = grid_cells(moving.segments.middle, _CELL_M)

    def fits(self) -> dict[int, Fit]:
        """The fit of each cell that has one. Empty if the cracks match nowhere."""
        fits = self._seeds()
        if not fits:
            return {}
        has_constrained_seed = any(fit.is_constrained for fit in fits.values())
        seeds = np.array(list(fits))
        gap, nearest = kd_tree(self.centres[seeds]).query(as_xy(self.centres))
        parent, waiting = seeds[nearest], ~np.isin(np.arange(len(gap)), seeds)
        unconstrained_m = dict.fromkeys(fits, 0.0)
        while waiting.any():
            cell = int(np.where(waiting, gap, np.inf).argmin())
            waiting[cell] = False
            travelled_m = unconstrained_m[parent[cell]] + gap[cell]
            if fit := self._from_neighbour(cell, fits[parent[cell]].transform, travelled_m):
                # From an uncertain seed, a match nearby may be one of many along a row of like cracks.
                fits[cell] = replace(fit, is_constrained=fit.is_constrained and has_constrained_seed)
                unconstrained_m[cell] = 0.0 if fit.is_constrained else travelled_m
                distance = np.abs(self.centres - self.centres[cell])
                parent[distance < gap] = cell
                gap = np.minimum(gap, distance)
        return fits

    def _seeds(self) -> dict[int, Fit]:
        """The first well constrained fit among the likeliest cells, or else the one that matches most."""
        span = float(np.abs(self.centres - self.centres.mean()).max()) * 2
        far = min(MAX_SHIFT_M + span * _MAX_ROTATION, _MAX_END_SHIFT_M)
        sliding: dict[int, Fit] = {}
        for reach, count in ((MAX_SHIFT_M, _SEEDS), (far, _FAR_SEEDS * (far > 1.2 * MAX_SHIFT_M))):
            for cell in self._seed_cells(reach, count):
                if fit := self._from_afar(self._window(cell), reach):
                    if fit.is_constrained:
                        return {cell: fit}
                    sliding.setdefault(cell, fit)
        longest = sorted(sliding, key=lambda cell: -sliding[cell].matched_m)
        # Straight cracks that are metres apart can fix together what none fixes alone.
        for cell in longest[:_WIDE_SEEDS]:
            window = self._window(cell, _WIDE_RADIUS_M)
            fit = self._from_afar(window, MAX_SHIFT_M)
            if fit and (seed := fit if fit.is_constrained else self._in_place(window, fit)):
                inside = np.flatnonzero(np.abs(self.centres - window.centre) <= window.radius_m)
                return dict.fromkeys(inside.tolist(), seed)
        return {cell: sliding[cell] for cell in longest[:1]}

    def _seed_cells(self, reach_m: float, count: int) -> list[int]:
        """Cells with cracks in several directions in both surveys: central ones, and not side by side."""
        if not count:
            return []
        moving, fixed = self._moving.segments, self._fixed.segments
        doubled = moving.heading**2 * moving.length
        length, *resultant = (np.bincount(self.cell, each) for each in (moving.length, *as_xy(doubled).T))
        near, in_reach = (
            fixed.tree.query_ball_point(as_xy(self.centres), _WINDOW_RADIUS_M + extra, return_length=True)
            for extra in (0, reach_m)
        )
        fixed_m = (near + 0.01 * in_reach) * fixed.length.mean()
        score: Floats = np.minimum(length - 0.9 * np.hypot(*resultant), fixed_m).clip(max=10)
        if not score.any():
            return []
        score /= 1 + np.abs(self.centres - np.average(self.centres, weights=score)) / 50
        chosen: list[int] = []
        while len(chosen) < count and score.any():
            chosen.append(int(score.argmax()))
            apart = np.abs(self.centres - self.centres[chosen[-1]])
            score *= apart / (apart + 2 * _CELL_M)
        return chosen

    def _window(self, cell: int, radius_m: float = _WINDOW_RADIUS_M) -> _Window:
        centre = self.centres[cell]
        return _Window(centre, radius_m, self._moving.segments.around(centre, radius_m))

    def _from_afar(self, window: _Window, reach_m: float) -> Fit | None:
        starts = correlate(window.segments, self._fixed.segments, Rigid(), reach_m, _MAX_ROTATION, 6)
        return self._best(window, starts, Rigid())

    def _in_place(self, window: _Window, sliding: Fit) -> Fit | None:
        """Cracks that could slide still prove the georeferencing, if they match best where it puts them."""
        sample = window.segments.sample(_FITTED_SEGMENTS)
        fit = fit_rigid(sample, self._fixed.segments, Rigid())
        is_best = fit.matched_m >= max(_LEAST_IN_PLACE_M, sliding.matched_m - MARGIN_M / 2)
        has_stayed = np.abs(fit.transform(sample.middle) - sample.middle).max() <= _IN_PLACE_M
        return replace(fit, is_constrained=True) if is_best and has_stayed else None

    def _from_neighbour(self, cell: int, guess: Rigid, travelled_m: float) -> Fit | None:
        """`travelled_m` is how far the guess has been carried since it was last well constrained."""
        window = self._window(cell)
        if not self._fixed.covers(guess(window.segments.middle[::8])).any():
            return None
        if travelled_m <= 2 * _CELL_M and (fit := self._best(window, [guess], guess)) and fit.is_constrained:
            return fit
        reach = min(_SEAM_M + _DRIFT_PER_M * travelled_m, MAX_SHIFT_M)
        starts = correlate(window.segments, self._fixed.segments, guess, reach, 0, 3)
        return self._best(window, [guess, *starts], guess)

    def _best(self, window: _Window, starts: list[Rigid], guess: Rigid) -> Fit | None:
        """Fit from each start. The best is well constrained only if it clearly beats those elsewhere."""
        sample = window.segments.sample(_FITTED_SEGMENTS)
        fits = [fit_rigid(sample, self._fixed.segments, start) for start in starts]
        best = max(fits, key=lambda fit: fit.matched_m, default=None)
        if best is None or best.matched_m < _LEAST_MATCHED_M:
            return None
        possible_m = self._possible_m(window, sample, best.transform)
        if best.matched_m < _LEAST_SHARE * possible_m:
            return None

        def apart_m(fit: Fit, transform: Rigid) -> float:
            return abs(fit.transform(window.centre) - transform(window.centre))

        rival_m = max((fit.matched_m for fit in fits if apart_m(fit, best.transform) > _SAME_M), default=0)
        # The more that is left unmatched, the more of the match may be luck.
        unmatched_m = possible_m - best.matched_m
        margin_m = max(MARGIN_M, min(best.matched_m, unmatched_m) / 2)
        if best.is_constrained and best.matched_m - rival_m >= margin_m:
            return best
        if unmatched_m > best.matched_m:
            return None
        # Cracks that repeat, as joints do, are trusted only if they lie just where they were expected.
        equals = [fit for fit in fits if fit.matched_m >= 0.8 * best.matched_m]
        nearest = min(equals, key=lambda fit: apart_m(fit, guess))
        return replace(nearest, is_constrained=nearest.is_constrained and apart_m(nearest, guess) <= _SAME_M)

    def _possible_m(self, window: _Window, sample: Segments, transform: Rigid) -> float:
        """The most that could match: the lesser of the two surveys' lengths where they overlap."""
        fixed = self._fixed.segments.around(transform(window.centre), window.radius_m).sample(
            _FITTED_SEGMENTS
        )
        return min(
            sample.length[self._fixed.covers(transform(sample.middle))].sum(),
            fixed.length[self._moving.covers(transform.inverse(fixed.middle))].sum(),
        )
