"""One map or photograph, drawn as an image. Its lettering is left to the browser, which has the fonts."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely
from affine import Affine
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D
from shapely.plotting import patch_from_polygon

from crackgis.reporting.views import View
from crackgis.store.units import Units

PAGE_PX = 1900
_DPI = 270  # PAGE_PX across an A4 page's text, so that widths in points print as such
_LONGEST_SCALE_BAR = 0.25


@dataclass(frozen=True)
class Lines:
    geometries: np.ndarray
    colour: str
    points: float


@dataclass(frozen=True)
class Areas:
    geometries: np.ndarray
    fill: str
    edge: str
    points: float
    dashes: str = "solid"


@dataclass(frozen=True)
class Label:
    at: shapely.Point
    text: str
    style: str


@dataclass(frozen=True)
class Plate:
    image: str
    scale_percent: float
    scale_text: str
    north_deg: float
    """Clockwise from the top."""
    labels: list[tuple[tuple[float, float], Label]] = field(default_factory=list)
    """Each with its place, in percent across and down."""


def draw(
    view: View,
    marks: Sequence[Lines | Areas],
    units: Units,
    *,
    backdrop: np.ndarray | None = None,
    labels: Sequence[Label] = (),
    width: int = PAGE_PX,
) -> Plate:
    """The marks in order, over an RGBA backdrop that fills the view."""
    figure = Figure((width / _DPI, round(width * view.height / view.width) / _DPI), _DPI, facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(1, 0), autoscale_on=False)
    axes.set_axis_off()
    if backdrop is not None:
        axes.imshow(backdrop, extent=(0, 1, 1, 0), aspect="auto", interpolation="nearest")
    to_view = ~view.to_ground
    transform = Affine2D(np.reshape(to_view, (3, 3))) + axes.transData
    outline = view.outline
    shapely.prepare(outline)
    for order, mark in enumerate(marks, 1):
        parts = shapely.get_parts(mark.geometries[shapely.intersects(outline, mark.geometries)])
        collection = _lines(parts, mark) if isinstance(mark, Lines) else _areas(parts, mark)
        collection.set(transform=transform, zorder=order, linewidth=mark.points, joinstyle="round")
        axes.add_collection(collection, autolim=False)

    image = io.BytesIO()
    figure.savefig(image, format="jpeg", dpi=_DPI, pil_kwargs={"quality": 85, "subsampling": 0})
    to_percent = Affine.scale(100) @ to_view
    places = [(to_percent @ (label.at.x, label.at.y), label) for label in labels]
    return Plate(data_uri(image, "image/jpeg"), *_scale_bar(view, units), round(view.angle, 1), places)


def data_uri(content: io.BytesIO, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content.getvalue()).decode()}"


def _lines(parts: np.ndarray, mark: Lines) -> LineCollection:
    ends = np.cumsum(shapely.get_num_coordinates(parts))
    return LineCollection(
        np.split(shapely.get_coordinates(parts), ends)[:-1], colors=mark.colour, capstyle="round"
    )


def _areas(parts: np.ndarray, mark: Areas) -> PatchCollection:
    # A hole is left unfilled only if it winds the other way.
    polygons = shapely.orient_polygons(parts[shapely.area(parts) > 0])
    patches = [patch_from_polygon(polygon) for polygon in polygons]
    return PatchCollection(patches, facecolor=mark.fill, edgecolor=mark.edge, linestyle=mark.dashes)


def _scale_bar(view: View, units: Units) -> tuple[float, str]:
    across = view.width * units["m"].per_metric
    longest = across * _LONGEST_SCALE_BAR
    power = 10.0 ** math.floor(math.log10(longest))
    length = max(step * power for step in (1, 2, 5) if step * power <= longest)
    return round(100 * length / across, 2), f"{length:,g} {units['m'].symbol}"
