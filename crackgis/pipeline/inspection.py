"""`info`: what a file holds, and for a raster, whether it suits and how long it will take."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crackgis.errors import CrackgisError
from crackgis.files import StrPath
from crackgis.models import load_model
from crackgis.pipeline.dates import flight_date
from crackgis.pipeline.jobs import ImageJob
from crackgis.pipeline.workers import default_workers, on_threads
from crackgis.raster import open_imagery
from crackgis.raster.address import local_path
from crackgis.store.run import finest_crack_mm, is_coarse
from crackgis.summaries import Result, TextTable

_TIMED_TILES_PER_WORKER = 4
# Joining the tiles and writing the file, as a share of the time on the tiles, and starting up.
_GRAPH_SHARE = 0.3
_START_SECONDS = 2.0


@dataclass(frozen=True)
class RasterInfo(Result):
    kind = "raster"

    path: str
    width: int
    height: int
    crs: str
    gsd_mm: float
    working_gsd_mm: float
    finest_crack_mm: float
    suits: bool
    date: str | None
    model: str
    device: str
    estimated_seconds: float

    def text_tables(self) -> list[TextTable]:
        finest = f"cracks from about {self.finest_crack_mm:.1f} mm wide"
        minutes = self.estimated_seconds / 60
        duration = f"{minutes:.0f} min" if minutes >= 2 else f"{self.estimated_seconds:.0f} s"
        rows = {
            "Size": f"{self.width:,} x {self.height:,} pixels of {self.gsd_mm:.1f} mm",
            "CRS": self.crs,
            "Date": self.date or "not recorded; give it with --date",
            "Suits": f"yes: it shows {finest}" if self.suits else f"poorly: it shows only {finest}",
            "Time": f"about {duration} with {self.model} on {self.device}",
        }
        return [TextTable(self.path, rows)]


def inspect_raster(
    path: StrPath, model: StrPath, device: str, bidx: Sequence[int] | None, crs: str | None, gsd: float | None
) -> RasterInfo:
    loaded = load_model(model)
    with open_imagery(local_path(path), bidx=bidx or None, crs=crs, gsd_mm=gsd) as mosaic:
        job = ImageJob(mosaic, loaded, device)
        with closing(job):
            return RasterInfo(
                str(Path(path)),
                mosaic.width,
                mosaic.height,
                mosaic.crs.name,
                mosaic.gsd_mm,
                job.grid.gsd_mm,
                finest_crack_mm(mosaic.gsd_mm),
                not is_coarse(mosaic.gsd_mm),
                date.isoformat() if (date := flight_date(mosaic)) else None,
                loaded.name,
                job.predictor().device,
                _estimated_seconds(job),
            )


def _estimated_seconds(job: ImageJob) -> float:
    """Time a few tiles drawn from all over the raster."""
    tiles, workers = job.mosaic.tiles(job.grid, job.tile_px), default_workers()
    drawn = np.random.default_rng(0).permutation(len(tiles))[: workers * _TIMED_TILES_PER_WORKER]
    started_at = time.perf_counter()
    timed = dict(on_threads(job, [tiles[index] for index in sorted(drawn)], workers))
    seconds_per_tile = (time.perf_counter() - started_at) / max(len(timed), 1)
    if not any(timed.values()) and not any(job.mosaic.read(job.grid, tile, 0) for tile in tiles):
        raise CrackgisError(
            f"{job.mosaic.paths[0]} shows no pavement, only nodata or pure black or white. "
            "If it is a crack mask, give it to `crackgis vectorize`."
        )
    return _START_SECONDS + seconds_per_tile * len(tiles) * (1 + _GRAPH_SHARE)
