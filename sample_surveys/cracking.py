"""The true cracks of the synthetic road, and how they spread.

Positions are complex numbers in metres: real along the road, imaginary to the left of its centreline.
Time is in years since the first survey.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np
import shapely
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import Voronoi

STEP_M = 0.002
REPAIR = shapely.box(0.9, -2.72, 3.3, -1.42)
REPAIR_TIME = 1.5
_SHORTEST_M = 0.08


@dataclass(frozen=True)
class Line:
    """An unbranched part of a crack at one time."""

    crack_id: int
    line_id: int
    kind: str
    points: np.ndarray
    widths_mm: np.ndarray


@dataclass(frozen=True)
class Course:
    """The whole way that a line will ever run, and when it reaches each point."""

    points: np.ndarray
    reached: np.ndarray
    widths_mm: np.ndarray  # at the first survey
    widening_a_year: float  # as a share of those widths


@dataclass(frozen=True)
class Crack:
    kind: str
    courses: list[Course]


def lines_at(cracks: list[Crack], time: float) -> Iterator[Line]:
    """What is open at `time`. A line keeps its ids as it grows."""
    courses = [(number, crack.kind, each) for number, crack in enumerate(cracks, 1) for each in crack.courses]
    for line_id, (crack_id, kind, course) in enumerate(courses, 1):
        cracked = course.reached <= time
        if time > REPAIR_TIME:
            cracked &= ~shapely.contains_xy(REPAIR, course.points.real, course.points.imag)
        if cracked.all() or cracked.sum() * STEP_M >= _SHORTEST_M:
            maturity = np.clip((time - course.reached[cracked]) / 0.4, 0, 1)
            widths = course.widths_mm[cracked] * (1 + course.widening_a_year * time) * (0.8 + 0.2 * maturity)
            yield Line(crack_id, line_id, kind, course.points[cracked], widths)


def plan_cracks(rng: np.random.Generator) -> list[Crack]:
    """Every crack that the road will have. None touches another."""
    return [
        _alligator(rng, centre=-2.9 + 1.85j, radii=(2.0, 0.72), piece_m=0.24, times=(-2.0, 2.0)),
        _alligator(rng, centre=2.1 - 2.07j, radii=(0.95, 0.45), piece_m=0.2, times=(-3.0, -0.5)),
        _alligator(rng, centre=3.1 + 0.95j, radii=(0.95, 0.5), piece_m=0.22, times=(0.2, 2.0)),
        _linear(rng, 0.05 - 2.85j, 0.4 + 2.85j, times=(-6, -3), width_mm=8, widening=0.5, spurs=4),
        _linear(rng, -5.0 - 0.5j, -0.7 - 0.38j, times=(-3, 2), width_mm=7.5, widening=0.06, spurs=3),
        _linear(rng, -5.0 - 2.3j, -1.0 - 2.15j, times=(-5, -1), width_mm=13, widening=0.35, spurs=3),
        _linear(rng, 1.1 + 2.4j, 4.5 + 2.3j, times=(-1.5, 2), width_mm=7.5, spurs=2),
        _linear(rng, 4.1 - 2.85j, 4.25 - 0.25j, times=(-2, 1), width_mm=8, spurs=1),
        _linear(rng, 0.95 - 0.5j, 3.5 - 0.75j, times=(-2, 1), width_mm=7, spurs=1),
        _linear(rng, -4.9 + 0.4j, -3.3 + 0.5j, times=(-3, -1), width_mm=6.5),
        _linear(rng, -2.6 + 0.6j, -0.6 + 0.35j, times=(0.2, 2), width_mm=7),
        _linear(rng, -4.6 - 1.4j, -3.2 - 1.3j, times=(0.2, 0.9), width_mm=7),
        _linear(rng, -2.4 - 1.25j, -0.8 - 1.4j, times=(1.2, 1.9), width_mm=7),
        _linear(rng, 1.25 + 0.3j, 1.4 + 1.6j, times=(-3, -1), width_mm=7),
        _linear(rng, 5.1 + 0.6j, 5.2 + 2.4j, times=(-1, 1), width_mm=7),
        _linear(rng, 5.2 - 2.5j, 5.1 - 1.3j, times=(1.2, 1.9), width_mm=7),
    ]


def _wobble(rng: np.random.Generator, count: int, scale_m: float) -> np.ndarray:
    """Smooth noise of unit deviation, one value a step."""
    sigma = scale_m / STEP_M
    margin = int(4 * sigma)
    smooth = gaussian_filter1d(rng.normal(size=count + 2 * margin), sigma)[margin:-margin]
    return smooth * np.sqrt(2 * np.sqrt(np.pi) * sigma)


def _course(
    rng: np.random.Generator,
    start: complex,
    end: complex,
    times: tuple[float, float],
    width_mm: float,
    widening: float = 0.0,
) -> Course:
    """A tortuous way from `start` to `end`, cracking from one to the other between `times`."""
    length = abs(end - start)
    count = int(length / STEP_M) + 2
    share = np.linspace(0, 1, count)
    # Cracks step round stones at one scale and wander at another.
    aside = sum(slope * scale * _wobble(rng, count, scale) for scale, slope in ((0.009, 0.38), (0.04, 0.34)))
    aside += 0.03 * _wobble(rng, count, 0.2)
    aside -= aside[0] + (aside[-1] - aside[0]) * share
    widths = width_mm * np.exp(0.24 * _wobble(rng, count, 0.008) + 0.12 * _wobble(rng, count, 0.08))
    points = start + (end - start) * (share + 1j * aside / length)
    return Course(points, np.linspace(*times, count), widths, widening)


def _tapered(course: Course, *tips: int) -> Course:
    """Narrowed towards the points at the indices `tips`."""
    to_tip = np.abs(course.points[:, None] - course.points[list(tips)]).min(axis=1)
    hairline = np.minimum(course.widths_mm, 4 / (1 + course.widening_a_year))
    widths = hairline + (course.widths_mm - hairline) * np.minimum(to_tip / 0.25, 1)
    return replace(course, widths_mm=widths)


def _linear(
    rng: np.random.Generator,
    start: complex,
    end: complex,
    *,
    times: tuple[float, float],
    width_mm: float,
    widening: float = 0.0,
    spurs: int = 0,
) -> Crack:
    main = _tapered(_course(rng, start, end, times, width_mm, widening), 0, -1)
    heading = (end - start) / abs(end - start)
    courses = [main]
    for spur in range(spurs):
        root = int((spur + rng.uniform(0.3, 0.7)) / spurs * len(main.points))
        reach = heading * rng.uniform(0.25, 0.42) * np.exp(1j * rng.choice([-1, 1]) * rng.uniform(0.8, 1.4))
        begins = max(main.reached[root], rng.uniform(-2, 1))
        fork = main.points[root]
        courses.append(_tapered(_course(rng, fork, fork + reach, (begins, begins + 0.7), 6.5), -1))
    return Crack("transverse" if abs(heading.imag) > abs(heading.real) else "longitudinal", courses)


def _alligator(
    rng: np.random.Generator,
    *,
    centre: complex,
    radii: tuple[float, float],
    piece_m: float,
    times: tuple[float, float],
) -> Crack:
    """A mesh of Voronoi cells that cracks outwards from its middle between `times`."""
    columns, rows = (np.arange(-radius - 2 * piece_m, radius + 2 * piece_m, piece_m) for radius in radii)
    seeds = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2)
    cells = Voronoi(seeds + rng.normal(0, 0.3 * piece_m, seeds.shape))
    corners = cells.vertices @ [1, 1j]
    remoteness = np.hypot(*(cells.vertices / radii).T)
    mesh = nx.Graph()
    for a, b in cells.ridge_vertices:
        if min(a, b) >= 0 and max(remoteness[a], remoteness[b]) < 1:
            mesh.add_edge(a, b, weight=abs(corners[a] - corners[b]) * rng.uniform(0.5, 2))
    delay = nx.single_source_dijkstra_path_length(mesh, int(remoteness.argmin()))
    pace = (times[1] - times[0]) / max(delay.values())
    courses = []
    for a, b, weight in mesh.subgraph(delay).edges(data="weight"):
        first, last = sorted((a, b), key=delay.get)
        begins = times[0] + delay[first] * pace
        width_mm = rng.uniform(4.5, 7) + 2 * (1 - remoteness[first])
        ends = centre + corners[[first, last]]
        courses.append(_course(rng, ends[0], ends[1], (begins, begins + weight * pace), width_mm))
    return Crack("alligator", courses)
