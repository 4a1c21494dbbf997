"""From the results of all blocks to a survey's layers."""

import hashlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine
from threadpoolctl import threadpool_limits

from crackgis.errors import CrackgisError
from crackgis.extract.branches import level, measure_branches, traced_network
from crackgis.extract.centreline import Centreline
from crackgis.extract.uncertainty import Doubt, doubtful_places, review_queue
from crackgis.geometry import transformed
from crackgis.graph import graph_tables
from crackgis.graph.cleaning import clean
from crackgis.graph.smoothing import smooth_lines
from crackgis.pipeline.blocks import BlockResult, Job
from crackgis.raster import Grid, Tile, join_footprint
from crackgis.store import Run, SurveyLayers
from crackgis.store.evidence import EvidenceTile


def assemble(job: Job, run: Run, results: Iterable[tuple[Tile, bytes]]) -> SurveyLayers:
    grid, projection, crs = job.grid, job.mosaic.projection, job.mosaic.crs
    centreline, doubt, footprint = _gather(job, results)
    observed_m2 = float(projection.areas_m2(np.array([footprint]))[0])

    # BLAS rounds differently on more threads, and widths must not depend on the machine's cores.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as beside:
        network = traced_network(centreline)
        doubtful = beside.submit(doubtful_places, doubt, observed_m2 / (grid.gsd_mm / 1000) ** 2)
        network = clean(network, grid.gsd_mm, level(job.high))
        measures = beside.submit(measure_branches, network, centreline, job.width_rule, run.gsd_mm)
        queued = beside.submit(review_queue, doubtful.result(), network)
        lines = smooth_lines(network, grid.transform @ Affine.translation(0.5, 0.5))
        branches = gpd.GeoDataFrame(measures.result(), geometry=lines, crs=crs)
        graph, queue = graph_tables(branches, footprint, projection, grid.gsd_mm), queued.result()
    places = transformed(queue.pop("geometry").to_numpy(object), grid.transform)
    ranks = np.arange(len(queue)) + 1
    queue = queue.assign(
        review_id=ranks, priority=ranks, area_m2=projection.areas_m2(places), status="open", note=""
    )
    return SurveyLayers(_identified(run, np.append(lines, footprint)), graph._asdict()).with_frames(
        review=gpd.GeoDataFrame(queue, geometry=places, crs=crs),
        footprint=gpd.GeoDataFrame({"area_m2": [observed_m2]}, geometry=[footprint], crs=crs),
    )


def evidence_tiles(grid: Grid, results: Iterable[tuple[Tile, bytes]]) -> Iterator[EvidenceTile]:
    for block, packed in results:
        result = BlockResult.unpack(packed)
        transform = grid.transform @ Affine.translation(block.col, block.row)
        yield EvidenceTile.of_block(
            transform, block.width, block.height, result.faint, result.appearance or None
        )


def map_tiles(results: Iterable[tuple[Tile, bytes]]) -> Iterator[tuple[Tile, bytes, bytes]]:
    for block, packed in results:
        result = BlockResult.unpack(packed)
        yield block, result.maps, result.maps_mask


def _gather(
    job: Job, results: Iterable[tuple[Tile, bytes]]
) -> tuple[Centreline, Doubt, shapely.MultiPolygon]:
    centrelines, doubts, pieces = [], [], []
    for _, side_by_side in groupby(results, lambda result: result[0].row):
        row = [BlockResult.unpack(packed) for _, packed in side_by_side]
        centrelines.append(Centreline.merged([result.centreline for result in row]))
        doubts.append(Doubt.merged([result.doubt for result in row]))
        pieces += [shapely.from_wkb(result.footprint) for result in row]
    if not pieces:
        raise CrackgisError(
            f"{job.mosaic.paths[0]} holds nothing but nodata in the area asked for.",
            "Check the file, and any --aoi or --bounds.",
            option="bounds",
        )
    return Centreline.joined(centrelines), Doubt.joined(doubts), join_footprint(pieces, job.grid)


def _identified(run: Run, found: np.ndarray) -> Run:
    """Give the survey the id that a database knows it by, however it is later renamed, moved or updated."""
    digest = hashlib.sha256(f"{run.date} {run.model_sha256}".encode())
    digest.update(shapely.get_coordinates(found).tobytes())
    return replace(run, settings=run.settings | {"survey_id": digest.hexdigest()[:16]})
