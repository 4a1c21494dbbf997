"""`process` and `vectorize`: a raster in, a survey's GeoPackage out."""

import datetime
import json
import logging
import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import shapely

from crackgis import __version__
from crackgis.condition.assessment import assess
from crackgis.errors import CrackgisError
from crackgis.files import StrPath, check_output, replacing, vector_path
from crackgis.geometry import transformed
from crackgis.models import load_model
from crackgis.pipeline.assembly import assemble, evidence_tiles, map_tiles
from crackgis.pipeline.blocks import ImageJob, Job, MaskJob
from crackgis.pipeline.checkpoint import Checkpoint, checkpoint_for
from crackgis.pipeline.dates import flight_date
from crackgis.pipeline.maps import remove_sidecars, write_maps
from crackgis.pipeline.workers import default_workers, on_cluster, on_threads
from crackgis.progress import Progress, silent
from crackgis.raster import open_imagery, open_mask
from crackgis.raster.address import local_path
from crackgis.store import Run, Survey, write_survey
from crackgis.store.locations import located
from crackgis.store.run import as_date
from crackgis.zones.layout import Layout, LayoutOptions

logger = logging.getLogger(__name__)


class SurveyOptions(LayoutOptions, total=False):
    """What `process` and `vectorize` both take. Each is the command's option of the same name."""

    date: datetime.date | str | None
    aoi: StrPath | None
    bounds: Sequence[float] | None
    crs: str | None
    gsd: float | None
    workers: int | None
    scheduler: str | None
    overwrite: bool
    progress: Progress | None


def process(
    ortho: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    model: StrPath = "fast",
    device: str = "auto",
    bidx: int | Sequence[int] | None = None,
    maps: StrPath | None = None,
    **options: Unpack[SurveyOptions],
) -> Survey:
    """Find and measure the cracks in an orthomosaic. Several files are one mosaic."""
    paths = _paths(ortho)
    _check_request([*paths, model], [out, maps] if maps else [out], options)
    loaded = load_model(model)
    bands = None if bidx is None else np.ravel(bidx).tolist() or None
    with open_imagery(paths, bidx=bands, **_placement(options)) as mosaic:
        job = ImageJob(mosaic, mosaic.grid(loaded.spec.gsd_range_mm), loaded, device, keep_maps=bool(maps))
        with closing(job):
            settings: dict[str, Any] = {"bidx": bands, "device": device}
            if not options.get("scheduler"):
                settings |= {"device": job.predictor().device, "runtime": job.predictor().runtime}
            run = _run(job, out, options, loaded.name, loaded.sha256, settings)
            return _survey(job, run, Path(out), maps, options)


def vectorize(
    mask: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    bidx: int | None = None,
    threshold: float | None = None,
    invert: bool = False,
    **options: Unpack[SurveyOptions],
) -> Survey:
    """Build the same graph from any crack mask, of labels or of probabilities.

    Values of band `bidx` that reach `threshold` are crack; with `invert`, those that do not.
    """
    paths = _paths(mask)
    _check_request(paths, [out], options)
    reading: dict[str, Any] = {
        "bidx": None if bidx is None else int(bidx),
        "threshold": None if threshold is None else float(threshold),
        "invert": bool(invert),
    }
    with open_mask(paths, **reading, **_placement(options)) as mosaic:
        job = MaskJob(mosaic, mosaic.grid(None))
        return _survey(job, _run(job, out, options, None, None, {"mask": reading}), Path(out), None, options)


def _paths(rasters: StrPath | Sequence[StrPath]) -> list[StrPath]:
    return [local_path(name) for name in ([rasters] if isinstance(rasters, str | os.PathLike) else rasters)]


def _placement(options: SurveyOptions) -> dict[str, Any]:
    """The options that place a raster on the ground, as plain values that JSON can hold."""
    aoi, bounds, crs, gsd = options.get("aoi"), options.get("bounds"), options.get("crs"), options.get("gsd")
    return {
        "aoi": aoi,
        "bounds": None if bounds is None else [float(edge) for edge in bounds],
        "crs": None if crs is None else str(crs),
        "gsd_mm": None if gsd is None else float(gsd),
    }


def _check_request(sources: list[StrPath], outputs: list[StrPath], options: SurveyOptions) -> None:
    """Everything that can be refused before the long work."""
    if unknown := options.keys() - SurveyOptions.__annotations__.keys():
        raise TypeError(f"Unknown options: {', '.join(sorted(unknown))}")
    if (workers := options.get("workers")) is not None and workers < 1:
        raise CrackgisError("--workers must be 1 or more.")
    if len({Path(output).resolve() for output in outputs}) < len(outputs):
        raise CrackgisError("--out and --maps name the same file. Give each its own.")
    files = [options.get("aoi"), options.get("roads"), options.get("sections"), options.get("standard")]
    inputs = [*sources, *(path for path in files if path)]
    vector_path(outputs[0], writing=True)
    for output in outputs:
        check_output(output, overwrite=options.get("overwrite", False), inputs=inputs)


def _run(
    job: Job,
    out: StrPath,
    options: SurveyOptions,
    model: str | None,
    sha256: str | None,
    settings: dict[str, Any],
) -> Run:
    paths = [Path(path) for path in job.mosaic.paths]
    placement = _placement(options)
    settings = settings | {
        **located(paths, Path(out)),
        "aoi": placement["aoi"] and Path(placement["aoi"]).name,
        "bounds": placement["bounds"],
        "crs": placement["crs"],
        "gsd": placement["gsd_mm"],
        "working_gsd_mm": job.grid.gsd_mm,
    }
    source = paths[0].name + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
    date = as_date(options.get("date")) or flight_date(job.mosaic)
    return Run(date, job.mosaic.gsd_mm, source, model, sha256, settings)


def _work_key(job: Job, run: Run, keep_maps: bool) -> str:
    """Everything that a block's result depends on."""
    runtime = [run.settings.get(name) for name in ("device", "runtime")]
    return json.dumps(
        [__version__, job.mosaic.fingerprint, run.model_sha256, runtime, job.block_px, keep_maps]
    )


def _survey(job: Job, run: Run, out: Path, maps: StrPath | None, options: SurveyOptions) -> Survey:
    progress, overwrite = options.get("progress") or silent, options.get("overwrite", False)
    extent = transformed(shapely.box(0, 0, job.mosaic.width, job.mosaic.height), job.mosaic.transform)
    layout = Layout().with_options(options, job.mosaic.crs, extent)
    for output in filter(None, (out, maps)):  # Only now is it known what a VRT refers to.
        check_output(output, overwrite=overwrite, inputs=job.mosaic.files)
    with checkpoint_for(out, _work_key(job, run, bool(maps))) as checkpoint:
        _run_blocks(job, checkpoint, options)
        job.mosaic.close()  # Its decoded tiles make room for the graph.
        progress("Building the graph", 0, 2)
        layers = assess(assemble(job, run, checkpoint.results()), layout)
        progress("Building the graph", 1, 2)
        with replacing(out, overwrite=overwrite) as draft:
            write_survey(draft, layers, evidence_tiles(job.grid, checkpoint.results()))
            if maps:
                with replacing(maps, overwrite=overwrite) as maps_draft:
                    write_maps(
                        maps_draft, job.grid, job.mosaic.crs, job.block_px, map_tiles(checkpoint.results())
                    )
                    remove_sidecars(Path(maps))
        progress("Building the graph", 2, 2)
    return Survey(out)


def _run_blocks(job: Job, checkpoint: Checkpoint, options: SurveyOptions) -> None:
    blocks = job.mosaic.tiles(job.grid, job.block_px)
    left = [block for block in blocks if block not in checkpoint.resumed]
    if checkpoint.resumed:
        logger.warning(
            "Carrying on from an earlier run: %d of %d blocks are done.", len(blocks) - len(left), len(blocks)
        )
    if scheduler := options.get("scheduler"):
        results = on_cluster(job, left, scheduler)
    else:
        results = on_threads(job, left, options.get("workers") or default_workers())
    progress = options.get("progress") or silent
    progress("Finding cracks", len(blocks) - len(left), len(blocks))
    with closing(results):
        for done, (block, result) in enumerate(results, len(blocks) - len(left) + 1):
            checkpoint.add(block, result)
            progress("Finding cracks", done, len(blocks))
    checkpoint.commit()
