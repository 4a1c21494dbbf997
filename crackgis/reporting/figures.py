"""One map or photograph, drawn as an image. Its lettering is left to the browser, which has the fonts."""

import base64
import io
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from affine import Affine
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from shapely.plotting import patch_from_polygon

from crackgis.reporting.views import View
from crackgis.store.units import Units

INK = "#1b2733"
PAGE_PX = 1900
_DPI = 270  # PAGE_PX across an A4 page's text, so that widths in points print as such
_LONGEST_SCALE_BAR = 0.25
_MEDIA_TYPES = {"svg": "image/svg+xml", "jpeg": "image/jpeg"}


class MapLayer(NamedTuple):
    """Lines or polygons in one style."""

    geometries: Any
    colour: str
    width_pt: float
    fill: str = "none"
    dashes: str = "solid"


class Label(NamedTuple):
    at: shapely.Point
    text: str
    style: str


class MapFigure(NamedTuple):
    image: str
    scale_percent: float
    scale_text: str
    north_deg: float
    """Clockwise from the top."""
    labels: list[tuple[tuple[float, float], Label]]
    """Each with its place, in percent across and down."""


def draw(
    view: View,
    layers: Sequence[MapLayer],
    units: Units,
    *,
    backdrop: np.ndarray | None = None,
    labels: Sequence[Label] = (),
    width: int = PAGE_PX,
) -> MapFigure:
    """The layers in order, over an RGBA backdrop that fills the view."""
    figure = Figure((width / _DPI, round(width * view.height / view.width) / _DPI), _DPI, facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(1, 0), autoscale_on=False)
    axes.set_axis_off()
    if backdrop is not None:
        axes.imshow(backdrop, extent=(0, 1, 1, 0), aspect="auto", interpolation="nearest")
    to_view, outline = ~view.to_ground, view.outline
    transform = Affine2D(np.reshape(to_view, (3, 3))) + axes.transData
    shapely.prepare(outline)
    for shapes, colour, width_pt, fill, dashes in layers:
        parts = shapely.get_parts(np.asarray(shapes, object)[shapely.intersects(outline, shapes)])
        paths = PathCollection(_paths(parts), edgecolor=colour, facecolor=fill, linewidth=width_pt)
        ends = "round" if dashes == "solid" else "butt"  # Round ends would close the gaps.
        paths.set(transform=transform, linestyle=dashes, joinstyle="round", capstyle=ends)
        axes.add_collection(paths, autolim=False)
    image = data_uri(figure, "jpeg", dpi=_DPI, pil_kwargs={"quality": 85, "subsampling": 0})
    places = [(Affine.scale(100) @ to_view @ (label.at.x, label.at.y), label) for label in labels]
    return MapFigure(image, *_scale_bar(view, units), round(view.angle, 1), places)


def data_uri(figure: Figure, image_format: str, **options: Any) -> str:
    figure.savefig(image := io.BytesIO(), format=image_format, **options)
    return f"data:{_MEDIA_TYPES[image_format]};base64,{base64.b64encode(image.getvalue()).decode()}"


def _paths(parts: np.ndarray) -> list[Path]:
    # A hole is left unfilled only if it winds the other way.
    polygons = shapely.orient_polygons(parts[shapely.area(parts) > 0])
    lines = parts[shapely.get_dimensions(parts) == 1]
    vertices = np.split(shapely.get_coordinates(lines), np.cumsum(shapely.get_num_coordinates(lines)))[:-1]
    return [*map(Path, vertices), *(patch_from_polygon(polygon).get_path() for polygon in polygons)]


def _scale_bar(view: View, units: Units) -> tuple[float, str]:
    across = units["m"].of(view.width)
    longest = across * _LONGEST_SCALE_BAR
    power = 10.0 ** math.floor(math.log10(longest))
    length = max(step * power for step in (1, 2, 5) if step * power <= longest)
    return round(100 * length / across, 2), f"{length:,g} {units['m'].symbol}"
