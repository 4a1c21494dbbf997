"""A site's maps: one if that shows its cracks, or else a key map and sheets of the parts that matter most."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_uppercase

import cv2
import numpy as np
import shapely
from matplotlib.ticker import MaxNLocator

from crackgis.reporting.imagery import Imagery
from crackgis.reporting.plates import PAGE_PX, Areas, Label, Lines, Plate, draw
from crackgis.reporting.views import View, pieces
from crackgis.store.units import Units

INK = "#1b2733"
_GROUND, _EDGE = "#eef0f2", "#8792a0"
_SHADES = ("#f3e3b5", "#eebb62", "#dd7f35", "#b83c2b", "#6d1130")

_SHEETS_HEIGHT = 2.6  # of all the sheets together, in page widths
_MOST_SHEETS = 12
_MOST_LABELS = 30
_LABELS_ACROSS = 42
_MOST_BACKDROP_MEGAPIXELS = 400
_THINNEST_PT = 4.0


@dataclass(frozen=True)
class Shading:
    """Sections coloured by a figure, in classes from the best to the worst."""

    title: str
    class_names: Sequence[str]
    classes: np.ndarray
    """For each section; negative for one without the figure."""

    @property
    def legend(self) -> list[tuple[str, str]]:
        return list(zip(self.class_names, _SHADES, strict=False))


@dataclass(frozen=True)
class Site:
    """What is to be mapped, in metres."""

    observed: shapely.Geometry
    marks: Sequence[Lines | Areas]
    sections: np.ndarray
    section_ids: Sequence[str]
    shading: Shading | None
    lines: np.ndarray
    weights: np.ndarray
    """How much each of `lines` speaks for showing the sheet that it lies on."""


@dataclass(frozen=True)
class Atlas:
    sheets: list[Plate]
    key_map: Plate | None = None
    shading: Shading | None = None
    sheets_in_all: int = 1


def atlas(site: Site, units: Units, imagery: Imagery | None = None, pins: Sequence[Label] = ()) -> Atlas:
    parts = list(pieces(site.observed))
    chosen = _chosen(parts, site)
    if imagery and imagery.megapixels(sum(part.area for part in chosen)) > _MOST_BACKDROP_MEGAPIXELS:
        imagery = None
    views = [View.around(part) for part in chosen]
    if len(parts) <= 1:
        return Atlas([_sheet(site, view, units, imagery, pins) for view in views])
    sheets = [
        _sheet(site, view, units, imagery, pins, letter)
        for view, letter in zip(views, ascii_uppercase, strict=False)
    ]
    return Atlas(sheets, _key_map(site, views, units, pins), site.shading, len(parts))


def equal_classes(title: str, values: np.ndarray, units: Units, unit: str) -> Shading | None:
    """Shading in round steps from zero, for a figure of which more is worse."""
    values = values * units[unit].per_metric
    if not (values > 0).any():
        return None
    edges = np.asarray(MaxNLocator(len(_SHADES), steps=[1, 2, 5, 10]).tick_values(0, np.nanmax(values)))
    edges = edges[: len(_SHADES) + 1]
    names = [f"{low:,g} to {high:,g}" for low, high in pairwise(edges)]
    return Shading(title, names, np.where(np.isnan(values), -1, np.digitize(values, edges[1:-1])))


def _chosen(parts: list[shapely.Geometry], site: Site) -> list[shapely.Geometry]:
    """The heaviest parts that fit the report, in their order on the ground."""
    part_of, line = shapely.STRtree(shapely.centroid(site.lines)).query(np.array(parts, object), "intersects")
    weights = np.bincount(part_of, site.weights[line], len(parts))
    heaviest = np.argsort(-weights, kind="stable")[:_MOST_SHEETS]
    if len(parts) > len(heaviest):
        heaviest = heaviest[: max(1, np.count_nonzero(weights))]
    views = [View.around(parts[index]) for index in heaviest]
    heights = np.cumsum([view.height / view.width for view in views])
    return [parts[index] for index in sorted(heaviest[heights <= _SHEETS_HEIGHT])]


def _sheet(
    site: Site, view: View, units: Units, imagery: Imagery | None, pins: Sequence[Label], letter: str = ""
) -> Plate:
    outline = view.outline
    ground = Areas(np.array([site.observed & outline.buffer(1)]), "none" if imagery else _GROUND, _EDGE, 0.4)
    sections = Areas(site.sections, "none", INK, 0.4, "dashed")
    labels = [pin for pin in pins if outline.contains(pin.at)]
    if letter:
        labels.append(Label(shapely.Point(view.to_ground @ (0, 0)), letter, "sheet corner"))
    seen = np.flatnonzero(shapely.intersects(site.sections, outline))
    if len(seen) <= _MOST_LABELS:
        for index in seen.tolist():
            shown = shapely.make_valid(site.sections[index]) & outline
            if shown.area > outline.area / _MOST_LABELS:
                labels.append(Label(_near_top(shown, view), site.section_ids[index], "section"))
    backdrop = _faded(imagery.under(view, PAGE_PX)) if imagery else None
    return draw(view, [ground, sections, *site.marks], units, backdrop=backdrop, labels=labels)


def _key_map(site: Site, views: list[View], units: Units, pins: Sequence[Label]) -> Plate:
    view = View.around(site.observed)
    # A road narrower than this on the page is drawn as wide, so that its colours can still be read.
    too_thin = 2 * site.observed.area / site.observed.length < view.width / 100
    points = _THINNEST_PT if too_thin else 0.3
    marks: list[Lines | Areas] = [Areas(np.array([site.observed]), _GROUND, "#cfd4da", points + 0.5)]
    if site.shading:
        for number, (_, shade) in enumerate(site.shading.legend):
            shaded = site.sections[site.shading.classes == number]
            marks.append(Areas(shaded, shade, shade if too_thin else "white", points))
    else:
        marks += site.marks
    marks.append(Areas(np.array([sheet.outline for sheet in views]), "none", INK, 0.6))
    labels = [
        Label(shapely.Point(sheet.centre), letter, "sheet")
        for sheet, letter in zip(views, ascii_uppercase, strict=False)
    ]
    labels += [pin for pin in pins if not any(sheet.outline.contains(pin.at) for sheet in views)]
    callouts = _set_apart(labels, view, site.observed if too_thin else shapely.Point())
    leaders = [shapely.LineString([old.at, new.at]) for old, new in zip(labels, callouts, strict=True)]
    return draw(view, [*marks, Lines(np.array(leaders), INK, 0.4)], units, labels=callouts)


def _set_apart(labels: list[Label], view: View, avoided: shapely.Geometry) -> list[Label]:
    """Each label moved to the nearest free cell of a lattice, so that none hides another or the road."""
    across = (np.arange(_LABELS_ACROSS) + 0.5) / _LABELS_ACROSS
    rows = int(_LABELS_ACROSS * view.height / view.width)
    cells = shapely.points([view.to_ground @ (x, (row + 0.5) / rows) for x in across for row in range(rows)])
    shapely.prepare(avoided)
    penalty = np.where(shapely.dwithin(avoided, cells, 0.7 * view.width / _LABELS_ACROSS), view.width, 0.0)
    moved = []
    for label in labels:
        cell = np.argmin(shapely.distance(label.at, cells) + penalty)
        penalty[cell] = np.inf
        moved.append(Label(cells[cell], label.text, f"{label.style} callout"))
    return moved


def _near_top(shape: shapely.Geometry, view: View) -> shapely.Point:
    """A place for a name that covers few cracks: the middle of the shape's upper edge."""
    top = view.to_ground @ ((~view.to_ground @ shape.centroid.coords[0])[0], 0.04)
    return shapely.get_point(shapely.shortest_line(shape, shapely.Point(top)), 0)


def _faded(picture: np.ndarray) -> np.ndarray:
    """Pale and grey, so that only the findings have colour."""
    picture[..., :3] = 145 + cv2.cvtColor(picture, cv2.COLOR_RGBA2GRAY)[..., None] * (110 / 255)
    return picture
