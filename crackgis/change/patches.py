"""Finding where a survey lies: first one patch of it, from afar, and then each next patch from the last."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import shapely

from crackgis.change.pieces import Floats, Mask, Pieces, Places, cells_of, tree_of, within
from crackgis.change.poses import FIRM_M, Fit, Pose, fit, search
from crackgis.geometry import as_xy

SHIFT_REACH_M = 5.0
TURN_REACH = np.radians(3)
FURTHEST_REACH_M = 30.0

_PATCH_M = 6.0
_WINDOW_RADIUS_M = 4.5
_WIDE_RADIUS_M = 18.0
_FITTED_PIECES = 400
_SEEDS, _FAR_SEEDS, _WIDE_SEEDS = 8, 3, 2
_LEAST_MATCHED_M, _LEAST_IN_PLACE_M = 0.25, 1.0
_LEAST_SHARE = 0.3
_SAME_M, _IN_PLACE_M = 0.05, 0.03
# How far a patch may lie from where the last firm one puts it: a seam, and a share of the way between.
_SEAM_M, _STRAY = 0.5, 0.01


@dataclass(frozen=True)
class Pattern:
    """Cracks, and the ground on which they were looked for."""

    pieces: Pieces
    footprint: shapely.Geometry

    def covers(self, places: Places) -> Mask:
        return within(self.footprint, places)


class _Window(NamedTuple):
    centre: complex
    radius_m: float
    pieces: Pieces


class Patches:
    """The moving survey's cracks in squares, each of which gets a pose of its own."""

    def __init__(self, moving: Pattern, fixed: Pattern) -> None:
        self._moving, self._fixed = moving, fixed
        self.of_piece, self.centres = cells_of(moving.pieces.middle, _PATCH_M)

    def fits(self) -> dict[int, Fit]:
        """The fit of each patch that has one. Empty if the patterns match nowhere."""
        fits = self._seeds()
        if not fits:
            return {}
        is_firm, seeds = any(found.firm for found in fits.values()), np.array(list(fits))
        gap, nearest = tree_of(self.centres[seeds]).query(as_xy(self.centres))
        parent, waiting = seeds[nearest], ~np.isin(np.arange(len(gap)), seeds)
        adrift = dict.fromkeys(fits, 0.0)
        while waiting.any():
            patch = int(np.where(waiting, gap, np.inf).argmin())
            waiting[patch] = False
            since_firm = adrift[parent[patch]] + gap[patch]
            found = self._follow(patch, fits[parent[patch]].pose, since_firm)
            if found:
                # Without a firm start, a match nearby may be one of many along a row of like cracks.
                fits[patch] = replace(found, firm=found.firm and is_firm)
                adrift[patch] = 0.0 if found.firm else since_firm
                distance = np.abs(self.centres - self.centres[patch])
                parent[distance < gap] = patch
                gap = np.minimum(gap, distance)
        return fits

    def _seeds(self) -> dict[int, Fit]:
        """The first firm fit among the most promising patches, or failing that the longest loose one."""
        span = float(np.abs(self.centres - self.centres.mean()).max()) * 2
        far = min(SHIFT_REACH_M + span * TURN_REACH, FURTHEST_REACH_M)
        loose: dict[int, Fit] = {}
        for reach, count in ((SHIFT_REACH_M, _SEEDS), (far, _FAR_SEEDS * (far > 1.2 * SHIFT_REACH_M))):
            for patch in self._promising(reach, count):
                if found := self._from_afar(self._window(self.centres[patch]), reach):
                    if found.firm:
                        return {patch: found}
                    loose.setdefault(patch, found)
        longest = sorted(loose, key=lambda patch: -loose[patch].matched_m)
        # Straight cracks that are metres apart can fix together what none fixes alone.
        for patch in longest[:_WIDE_SEEDS]:
            window = self._window(self.centres[patch], _WIDE_RADIUS_M)
            found = self._from_afar(window, SHIFT_REACH_M)
            if found and (firm := found if found.firm else self._in_place(window, found)):
                inside = np.flatnonzero(np.abs(self.centres - window.centre) <= window.radius_m)
                return dict.fromkeys(inside.tolist(), firm)
        return {patch: loose[patch] for patch in longest[:1]}

    def _from_afar(self, window: _Window, reach_m: float) -> Fit | None:
        poses = search(window.pieces, self._fixed.pieces, Pose(), reach_m, TURN_REACH, 6)
        return self._best(window, poses, Pose())

    def _in_place(self, window: _Window, loose: Fit) -> Fit | None:
        """Cracks that could slide still prove the georeferencing, if they match best where it puts them."""
        sample = window.pieces.thinned(_FITTED_PIECES)
        found = fit(sample, self._fixed.pieces, Pose())
        is_best = found.matched_m >= max(_LEAST_IN_PLACE_M, loose.matched_m - FIRM_M / 2)
        has_stayed = np.abs(found.pose(sample.middle) - sample.middle).max() <= _IN_PLACE_M
        return replace(found, firm=True) if is_best and has_stayed else None

    def _promising(self, reach_m: float, count: int) -> list[int]:
        """Patches with cracks in several directions in both surveys: central ones, and not side by side."""
        if not count:
            return []
        pieces, fixed = self._moving.pieces, self._fixed.pieces
        length = np.bincount(self.of_piece, pieces.length)
        doubled = pieces.heading**2 * pieces.length
        aligned = np.hypot(*(np.bincount(self.of_piece, part) for part in (doubled.real, doubled.imag)))
        opposite = fixed.tree.query_ball_point(
            as_xy(self.centres), reach_m + _WINDOW_RADIUS_M, return_length=True
        )
        near = fixed.tree.query_ball_point(as_xy(self.centres), _WINDOW_RADIUS_M, return_length=True)
        promise: Floats = np.minimum(length - 0.9 * aligned, (near + 0.01 * opposite) * fixed.length.mean())
        promise = np.minimum(promise, 10)
        if not promise.any():
            return []
        promise /= 1 + np.abs(self.centres - np.average(self.centres, weights=promise)) / 50
        chosen: list[int] = []
        while len(chosen) < count and promise.any():
            chosen.append(int(promise.argmax()))
            apart = np.abs(self.centres - self.centres[chosen[-1]])
            promise *= apart / (apart + 2 * _PATCH_M)
        return chosen

    def _follow(self, patch: int, guess: Pose, since_firm_m: float) -> Fit | None:
        window = self._window(self.centres[patch])
        if not self._fixed.covers(guess(window.pieces.middle[::8])).any():
            return None
        if since_firm_m <= 2 * _PATCH_M:
            found = self._best(window, [guess], guess)
            if found and found.firm:
                return found
        reach = min(_SEAM_M + _STRAY * since_firm_m, SHIFT_REACH_M)
        return self._best(
            window, [guess, *search(window.pieces, self._fixed.pieces, guess, reach, 0, 3)], guess
        )

    def _window(self, centre: complex, radius_m: float = _WINDOW_RADIUS_M) -> _Window:
        return _Window(centre, radius_m, self._moving.pieces.around(centre, radius_m))

    def _best(self, window: _Window, poses: list[Pose], guess: Pose) -> Fit | None:
        """Fit from each pose. The best is firm only if it stands well clear of those that lie elsewhere."""
        centre, sample = window.centre, window.pieces.thinned(_FITTED_PIECES)
        fits = [fit(sample, self._fixed.pieces, pose) for pose in poses]
        best = max(fits, key=lambda found: found.matched_m, default=None)
        if best is None or best.matched_m < _LEAST_MATCHED_M:
            return None
        possible = self._possible_m(window, sample, best.pose)
        if best.matched_m < _LEAST_SHARE * possible:
            return None

        def apart_m(found: Fit, pose: Pose) -> float:
            return abs(found.pose.at(centre) - pose.at(centre))

        rival_m = max((found.matched_m for found in fits if apart_m(found, best.pose) > _SAME_M), default=0)
        # The more that is left unmatched, the more of the match may be luck.
        unmatched_m = possible - best.matched_m
        if best.firm and best.matched_m - rival_m >= max(FIRM_M, min(best.matched_m, unmatched_m) / 2):
            return best
        if unmatched_m > best.matched_m:
            return None
        # A pattern that repeats, as joints do, is settled only by lying just where it was expected.
        equals = [found for found in fits if found.matched_m >= 0.8 * best.matched_m]
        nearest = min(equals, key=lambda found: apart_m(found, guess))
        return replace(nearest, firm=nearest.firm and apart_m(nearest, guess) <= _SAME_M)

    def _possible_m(self, window: _Window, sample: Pieces, pose: Pose) -> float:
        """The most that could match: the lesser of the two surveys' lengths on the ground that both saw."""
        opposite = self._fixed.pieces.around(pose.at(window.centre), window.radius_m).thinned(_FITTED_PIECES)
        return min(
            sample.length[self._fixed.covers(pose(sample.middle))].sum(),
            opposite.length[self._moving.covers(pose.undo(opposite.middle))].sum(),
        )
