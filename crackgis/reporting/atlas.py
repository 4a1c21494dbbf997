"""A site's maps: one if it is small, or else a key map and sheets of its most cracked parts."""

from collections.abc import Sequence
from itertools import pairwise
from string import ascii_uppercase
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from matplotlib.ticker import MaxNLocator

from crackgis.reporting.figures import INK, PAGE_PX, Label, MapFigure, MapLayer, draw
from crackgis.reporting.imagery import Imagery
from crackgis.reporting.views import View, split_into_sheets
from crackgis.store.units import Unit, Units

_GROUND, _EDGE = "#eef0f2", "#8792a0"
_SHADES = ("#f3e3b5", "#eebb62", "#dd7f35", "#b83c2b", "#6d1130")

_SHEETS_HEIGHT = 2.6  # of all the sheets together, in page widths
_MOST_SHEETS = 12
_MOST_LABELS = 30
_LABELS_ACROSS = 42
_MOST_BACKDROP_MEGAPIXELS = 400
_THINNEST_PT = 4.0


class Shading(NamedTuple):
    """Sections coloured by a figure, in classes from the best to the worst."""

    title: str
    class_names: Sequence[str]
    classes: np.ndarray
    """For each section; negative for one without the figure."""

    @property
    def legend(self) -> list[tuple[str, str]]:
        return list(zip(self.class_names, _SHADES, strict=False))


class Site(NamedTuple):
    """What is to be mapped, in metres."""

    observed: shapely.Geometry
    layers: Sequence[MapLayer]
    sections: np.ndarray
    section_ids: Sequence[str]
    shading: Shading | None
    lines: np.ndarray
    weights: np.ndarray
    """For each of `lines`. The sheets with the greatest total are the ones drawn."""


class Atlas(NamedTuple):
    sheets: list[MapFigure]
    key_map: MapFigure | None = None
    shading: Shading | None = None
    sheets_in_all: int = 1


def atlas(site: Site, units: Units, imagery: Imagery | None = None, pins: Sequence[Label] = ()) -> Atlas:
    parts = list(split_into_sheets(site.observed))
    chosen = _chosen(parts, site)
    if imagery and imagery.megapixels(sum(part.area for part in chosen)) > _MOST_BACKDROP_MEGAPIXELS:
        imagery = None
    views = [View.around(part) for part in chosen]
    if len(parts) <= 1:
        return Atlas([_sheet(site, view, units, imagery, pins) for view in views])
    lettered = dict(zip(ascii_uppercase, views, strict=False))
    sheets = [_sheet(site, view, units, imagery, pins, letter) for letter, view in lettered.items()]
    return Atlas(sheets, _key_map(site, lettered, units, pins), site.shading, len(parts))


def equal_classes(title: str, values: np.ndarray, unit: Unit) -> Shading | None:
    """Shading in round steps from zero, for a figure of which more is worse."""
    values = unit.of(values)
    if not (values > 0).any():
        return None
    edges = np.asarray(MaxNLocator(len(_SHADES), steps=[1, 2, 5, 10]).tick_values(0, np.nanmax(values)))
    edges = edges[: len(_SHADES) + 1]
    names = [f"{low:,g} to {high:,g}" for low, high in pairwise(edges)]
    return Shading(unit.label(title), names, np.where(np.isnan(values), -1, np.digitize(values, edges[1:-1])))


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
) -> MapFigure:
    outline = view.outline
    ground = MapLayer([site.observed & outline.buffer(1)], _EDGE, 0.4, fill="none" if imagery else _GROUND)
    sections = MapLayer(site.sections, INK, 0.4, dashes="dashed")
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
    return draw(view, [ground, sections, *site.layers], units, backdrop=backdrop, labels=labels)


def _key_map(site: Site, sheets: dict[str, View], units: Units, pins: Sequence[Label]) -> MapFigure:
    view = View.around(site.observed)
    # A road narrower than this on the page is drawn as wide, so that its colours can still be read.
    too_thin = 2 * site.observed.area / site.observed.length < view.width / 100
    width_pt = _THINNEST_PT if too_thin else 0.3
    layers = [MapLayer([site.observed], "#cfd4da", width_pt + 0.5, fill=_GROUND)]
    if site.shading:
        for number, (_, shade) in enumerate(site.shading.legend):
            shaded = site.sections[site.shading.classes == number]
            layers.append(MapLayer(shaded, shade if too_thin else "white", width_pt, fill=shade))
    else:
        layers += site.layers
    outlines = [sheet.outline for sheet in sheets.values()]
    labels = [Label(shapely.Point(sheet.centre), letter, "sheet") for letter, sheet in sheets.items()]
    labels += [pin for pin in pins if not shapely.contains(outlines, pin.at).any()]
    callouts = _set_apart(labels, view, site.observed if too_thin else shapely.Point())
    leaders = [shapely.LineString([old.at, new.at]) for old, new in zip(labels, callouts, strict=True)]
    return draw(
        view, [*layers, MapLayer(outlines, INK, 0.6), MapLayer(leaders, INK, 0.4)], units, labels=callouts
    )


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
