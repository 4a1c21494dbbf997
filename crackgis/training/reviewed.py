"""An inspector's review as labelled samples. Ground that nobody judged stays unlabelled."""

import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize
from skimage.graph import route_through_array

from crackgis.errors import CrackgisError
from crackgis.files import StrPath
from crackgis.geometry import Shapes
from crackgis.raster import Grid, Mosaic, Tile
from crackgis.store import Survey
from crackgis.store.geopackage import connect
from crackgis.store.imagery import mosaic_of
from crackgis.training.samples import BACKGROUND, CRACK, UNLABELLED, Dataset, Sample
from crackgis.updating.labels import inspector_labels
from crackgis.updating.update import update

FEWEST_CRACKS = 4
_HOLD_OUT_ONE_IN = 4
_TILE_PX, _CONTEXT_PX = 192, 64
_FLANK_PX = 12
"""How far to each side of a judged line the ground counts as seen."""
_HAND_PX = 6
"""How far a drawn line may stray from its crack."""
_APART_PX = 8
_NARROWEST_PX = 3


@dataclass(frozen=True)
class ReviewArea:
    """Ground that one decision speaks for, in the grid's pixels."""

    ground: shapely.Geometry
    has_crack: bool


@dataclass(frozen=True)
class Review:
    training: Dataset
    held_out: Dataset
    training_places: int
    held_out_places: int
    files: list[Path]


class _Branches:
    """A survey's lines, in the grid's pixels."""

    def __init__(self, survey: Survey, grid: Grid) -> None:
        table = survey.branches
        self.lines = _in_pixels(table.geometry.to_numpy(), grid)
        self.radii = np.fmax(table["width_mean_mm"].to_numpy(float) / grid.gsd_mm, _NARROWEST_PX) / 2
        self.tree = shapely.STRtree(self.lines)


def read_review(path: StrPath, gsd_range_mm: tuple[float, float], ortho: Sequence[StrPath] = ()) -> Review:
    """The decisions in a survey, with one place in four of each kind kept back for scoring."""
    with _up_to_date(Survey(path)) as survey, mosaic_of(Survey(path), ortho) as mosaic:
        if mosaic is None or mosaic.crs != survey.footprint.crs:
            raise CrackgisError(
                f"The orthomosaic of {path} cannot be found.",
                "Name it with --ortho.",
                code="no_imagery",
                option="ortho",
            )
        grid = mosaic.grid(gsd_range_mm)
        branches = _Branches(survey, grid)
        confirmed, dismissed = (_in_pixels(shapes, grid) for shapes in inspector_labels(survey))
        cracks, blanks = _with_cracks(confirmed, branches), _without_cracks(dismissed)
        if len(cracks) < FEWEST_CRACKS:
            raise CrackgisError(
                f"{path} has too little review to learn from: {len(cracks)} cracks are accepted or drawn. "
                f"Accept or draw at least {FEWEST_CRACKS}, and better fifty."
            )
        held_out = cracks[1::_HOLD_OUT_ONE_IN] + blanks[1::_HOLD_OUT_ONE_IN]
        training = _apart_from(held_out, cracks + blanks)
        drawn = shapely.STRtree(_lines_among(confirmed))
        trained_on, scored_on = (
            Dataset(Path(path).stem, list(_samples(places, mosaic, grid, branches, drawn)))
            for places in (training, held_out)
        )
        if not all(any(one.crack.any() for one in each.samples) for each in (trained_on, scored_on)):
            raise CrackgisError(f"The reviewed cracks of {path} are all in one spot. Review some elsewhere.")
        return Review(trained_on, scored_on, len(training), len(held_out), mosaic.files)


@contextmanager
def _up_to_date(survey: Survey) -> Iterator[Survey]:
    """A copy with every edit applied, so that the user's own file is only read."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / survey.path.name
        with connect(survey.path) as source, closing(sqlite3.connect(path)) as copy:
            source.backup(copy)
        yield update(path)


def _with_cracks(confirmed: Shapes, branches: _Branches) -> list[ReviewArea]:
    """Only the ground beside a line: an accepted place may hold more crack than was traced."""
    grounds = list(_beside(_lines_among(confirmed)))
    for outline in _areas_among(confirmed):
        inside = shapely.intersection(branches.lines[branches.tree.query(outline)], outline)
        grounds.append(shapely.union_all(_beside(_lines_among(inside))))
    return [ReviewArea(ground, has_crack=True) for ground in grounds if not ground.is_empty]


def _without_cracks(dismissed: Shapes) -> list[ReviewArea]:
    grounds = [*_areas_among(dismissed), *_beside(_lines_among(dismissed))]
    return [ReviewArea(ground, has_crack=False) for ground in grounds]


def _apart_from(held_out: list[ReviewArea], places: list[ReviewArea]) -> list[ReviewArea]:
    """The places, less all ground on or near those that are held out."""
    reserved = shapely.union_all([place.ground for place in held_out]).buffer(_APART_PX)
    trimmed = (ReviewArea(place.ground - reserved, place.has_crack) for place in places)
    return [place for place in trimmed if not place.ground.is_empty]


def _samples(
    places: list[ReviewArea], mosaic: Mosaic, grid: Grid, branches: _Branches, drawn: shapely.STRtree
) -> Iterator[Sample]:
    """One for each tile that holds reviewed ground. Its margin is context, so no pixel is labelled twice."""
    tree = shapely.STRtree([place.ground for place in places])
    positions = {
        position
        for left, top, right, bottom in (shapely.bounds(tree.geometries) // _TILE_PX).astype(int).tolist()
        for position in product(range(top, bottom + 1), range(left, right + 1))
    }
    for row, column in sorted(positions):
        tile = Tile(row * _TILE_PX, column * _TILE_PX, _TILE_PX, _TILE_PX)
        core = shapely.box(tile.col, tile.row, tile.col + _TILE_PX, tile.row + _TILE_PX)
        here = [places[index] for index in tree.query(core, predicate="intersects")]
        if not here or not (image := mosaic.read(grid, tile, _CONTEXT_PX)):
            continue
        window = _Window(tile)
        crack = window.cracks(branches, drawn, image.pixels)
        accepted = window.mask([place.ground & core for place in here if place.has_crack])
        rejected = window.mask([place.ground & core for place in here if not place.has_crack])
        labels = np.full(crack.shape, UNLABELLED, np.uint8)
        # A line that was kept may run through a corner of rejected ground.
        labels[(accepted | rejected) & ~crack] = BACKGROUND
        labels[accepted & crack] = CRACK
        labels[~image.valid] = UNLABELLED
        if (labels != UNLABELLED).any():
            yield Sample(f"{tile.row}_{tile.col}", np.array(image.pixels), labels, grid.gsd_mm)


class _Window:
    """A tile with its context, on which shapes in the grid's pixels are drawn."""

    def __init__(self, tile: Tile) -> None:
        self._side = _TILE_PX + 2 * _CONTEXT_PX
        self._corner = np.array([tile.col, tile.row]) - _CONTEXT_PX
        self._box = shapely.box(*self._corner + 0.5, *self._corner + self._side - 0.5)

    def mask(self, shapes: Sequence[shapely.Geometry] | Shapes) -> np.ndarray:
        areas = [shape for shape in shapes if shape.area > 0]
        if not areas:
            return np.zeros((self._side, self._side), bool)
        return rasterize(areas, (self._side, self._side), transform=Affine.translation(*self._corner)) > 0

    def cracks(self, branches: _Branches, drawn: shapely.STRtree, image: np.ndarray) -> np.ndarray:
        by_hand = _lines_among(shapely.intersection(drawn.geometries[drawn.query(self._box)], self._box))
        near = branches.tree.query(self._box)
        detected = shapely.difference(branches.lines[near], shapely.multilinestrings(by_hand).buffer(0.5))
        grey = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(float), (0, 0), 1)
        followed = [self._darkest_path(line, grey).buffer(_NARROWEST_PX / 2) for line in by_hand]
        return self.mask([*shapely.buffer(detected, branches.radii[near]), *followed])

    def _darkest_path(self, line: shapely.LineString, grey: np.ndarray) -> shapely.Geometry:
        """A few clicks cut a crack's corners, and would teach that the pavement beside it is the crack."""
        corridor = self.mask([line.buffer(_HAND_PX)])
        start, end = (shapely.get_coordinates(line)[[0, -1]] - self._corner).astype(int)[:, ::-1]
        lightness = (grey - grey[corridor].min()) / (np.ptp(grey[corridor]) or 1)
        path, _ = route_through_array(np.where(corridor, 0.05 + lightness**2, np.inf), start, end)
        # A loop's ends are close together, and the path between them would be a short cut.
        if len(path) < max(2, line.length / 2):
            return line
        return shapely.LineString(np.array(path)[:, ::-1] + self._corner + 0.5)


def _in_pixels(shapes: Shapes, grid: Grid) -> Shapes:
    return shapely.transform(shapes, lambda xy: np.column_stack(~grid.transform @ (xy[:, 0], xy[:, 1])))


def _areas_among(shapes: Shapes) -> Shapes:
    return shapes[shapely.area(shapes) > 0]


def _lines_among(shapes: Shapes) -> Shapes:
    """Joined end to end, so that a line cut at its crossings is one again."""
    parts = shapely.get_parts(shapes)
    lines = parts[(shapely.get_type_id(parts) == shapely.GeometryType.LINESTRING) & ~shapely.is_empty(parts)]
    return shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines))) if len(lines) else lines


def _beside(lines: Shapes) -> Shapes:
    """Cut square at the ends, beyond which the crack may go on."""
    return shapely.buffer(lines, _FLANK_PX, cap_style="flat")
