"""What classification adds to `process`, and how long `update` takes, on a large synthetic crack graph.

python benchmarks/condition.py [--branches N]
"""

import sqlite3
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import click
import geopandas as gpd
import numpy as np
import pyogrio
import shapely
from scipy.spatial import Voronoi
from shapely.affinity import rotate

import crackgis
from crackgis.condition.assessment import assess
from crackgis.geometry import LocalProjection
from crackgis.graph import graph_tables
from crackgis.store import Run, SurveyLayers, write_survey
from crackgis.zones.layout import Layout

CRS, ORIGIN = "EPSG:32633", (680_000, 5_000_000)
WIDTH_M, BRANCHES_PER_M2 = 15, 55


def synthetic_survey(count: int, degrees: float) -> SurveyLayers:
    """A road that is crazed all over, with a fifth of its pieces' sides missing."""
    random = np.random.default_rng(0)
    size = (count / BRANCHES_PER_M2 / WIDTH_M, WIDTH_M)
    cells = Voronoi(random.uniform(0, size, (int(count / 2.35), 2)))
    sides = np.array(cells.ridge_vertices)
    ends = cells.vertices[sides[(sides >= 0).all(axis=1) & (random.random(len(sides)) < 0.8)]]
    ends = ends[((ends > 0) & (ends < size)).all(axis=(1, 2))]
    vertices = np.linspace(ends[:, 0], ends[:, 1], 8, axis=1)
    vertices[:, 1:-1] += random.normal(0, 0.001, vertices[:, 1:-1].shape)

    def placed(shape: shapely.Geometry) -> shapely.Geometry:
        return shapely.transform(rotate(shape, degrees, origin=(0, 0)), lambda xy: xy + ORIGIN)

    lines = shapely.get_parts(placed(shapely.multilinestrings(shapely.linestrings(vertices))))
    road = placed(shapely.box(0, 0, *size))
    footprint = gpd.GeoDataFrame({"area_m2": [road.area]}, geometry=[road], crs=CRS)
    width = random.uniform(3, 15, len(lines))
    measures = {"width_mean_mm": width, "width_max_mm": width, "width_error_mm": 2.0, "width_resolved": True}
    branches = gpd.GeoDataFrame(measures | {"confidence": 0.9}, geometry=lines, crs=CRS)
    places = shapely.buffer(shapely.centroid(random.choice(lines, 1000)), 0.15, quad_segs=1)
    review = gpd.GeoDataFrame({"review_id": range(1000), "status": "rejected"}, geometry=places, crs=CRS)
    run = Run(None, 3.0, "synthetic", None, None, {"working_gsd_mm": 3.0})
    graph = graph_tables(branches, road, LocalProjection.around(footprint), 3.0)
    return SurveyLayers(run, graph._asdict()).with_frames(review=review, footprint=footprint)


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    started = time.process_time()
    return work(*arguments), time.process_time() - started


def inspect(path: Path, layers: SurveyLayers) -> None:
    """Delete a thousand branches, and draw a thousand across the others."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM branches WHERE fid IN (SELECT fid FROM branches LIMIT 1000)")
    starts = shapely.get_coordinates(layers["nodes"].geometry.sample(1000, random_state=0)) + 0.01
    drawn = shapely.linestrings(np.stack([starts, starts + 0.3], axis=1))
    pyogrio.write_dataframe(gpd.GeoDataFrame(geometry=drawn, crs=CRS), path, layer="branches", append=True)


@click.command(help=__doc__)
@click.option("--branches", default=100_000, show_default=True)
def main(branches: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for degrees in (45, 0):
            path = Path(folder) / f"{degrees}.gpkg"
            layers, classifying = timed(assess, synthetic_survey(branches, degrees), Layout())
            _, writing = timed(write_survey, path, layers)
            click.echo(
                f"{len(layers['branches']):,} branches, road at {degrees}°: classifying takes "
                f"{classifying:.2f} s of CPU, {classifying / writing:.2f} times as long as writing the file"
            )
        inspect(path, layers)
        _, updating = timed(crackgis.update, path)
        click.echo(
            f"update after 3,000 edits: {updating:.1f} s of CPU, {updating / writing:.1f} times as long"
        )


if __name__ == "__main__":
    main()
