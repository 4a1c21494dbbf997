"""`process` and `vectorize`: a raster in, a survey's GeoPackage out."""

import datetime
import hashlib
import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import shapely
from affine import Affine
from threadpoolctl import threadpool_limits

from crackgis import __version__
from crackgis.errors import CrackgisError
from crackgis.extract.extractor import Extraction
from crackgis.files import StrPath, check_output, replacing, vector_path
from crackgis.geometry import transformed
from crackgis.models import load_model
from crackgis.pipeline.checkpoint import Checkpoint, checkpoint_for
from crackgis.pipeline.dates import flight_date
from crackgis.pipeline.jobs import ImageJob, Job, MaskJob
from crackgis.pipeline.maps import remove_sidecars, write_maps
from crackgis.pipeline.workers import default_workers, on_cluster, on_threads
from crackgis.progress import Progress, silent
from crackgis.raster import open_imagery, open_mask
from crackgis.raster.address import local_path
from crackgis.store import Run, Survey, SurveyLayers, write_survey
from crackgis.store.evidence import EvidenceTile
from crackgis.store.locations import located
from crackgis.store.run import as_date
from crackgis.updating.deriving import derive_layers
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
    linear: bool | None = None,
    maps: StrPath | None = None,
    **options: Unpack[SurveyOptions],
) -> Survey:
    """Find and measure the cracks in an orthomosaic. Several files are one mosaic."""
    paths = _paths(ortho)
    _check_request([*paths, model], [out, maps] if maps else [out], options)
    loaded = load_model(model)
    bands = None if bidx is None else np.ravel(bidx).tolist() or None
    with open_imagery(paths, bidx=bands, linear=linear, **_placement(options)) as mosaic:
        job = ImageJob(mosaic, loaded, device, keep_maps=bool(maps))
        with closing(job):
            settings: dict[str, Any] = {"bidx": bands, "linear": linear, "device": device}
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
    paths = [path for path in job.mosaic.paths if isinstance(path, Path)]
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
    """Everything that a tile's result depends on."""
    runtime = [run.settings.get(name) for name in ("device", "runtime")]
    parts = [extractor.name for extractor in job.extractors] + ["maps"] * keep_maps
    return json.dumps([__version__, job.mosaic.fingerprint, run.model_sha256, runtime, job.tile_px, parts])


def _survey(job: Job, run: Run, out: Path, maps: StrPath | None, options: SurveyOptions) -> Survey:
    progress, overwrite = options.get("progress") or silent, options.get("overwrite", False)
    extent = transformed(shapely.box(0, 0, job.mosaic.width, job.mosaic.height), job.mosaic.transform)
    layout = Layout().with_options(options, job.mosaic.crs, extent)
    for output in filter(None, (out, maps)):  # Only now is it known what a VRT refers to.
        check_output(output, overwrite=overwrite, inputs=job.mosaic.files)
    with checkpoint_for(out, _work_key(job, run, bool(maps))) as checkpoint:
        _run_tiles(job, checkpoint, options)
        job.mosaic.close()  # Its decoded tiles make room for the graph.
        progress("Building the graph", 0, 2)
        layers = derive_layers(_detected(job, run, checkpoint), layout)
        progress("Building the graph", 1, 2)
        with replacing(out, overwrite=overwrite) as draft:
            write_survey(draft, layers, _evidence(job, checkpoint))
            if maps and isinstance(job, ImageJob):
                with replacing(maps, overwrite=overwrite) as maps_draft:
                    names, tiles = job.model.spec.outputs, checkpoint.results("maps")
                    write_maps(maps_draft, job.grid, job.mosaic.crs, names, job.tile_px, tiles)
                    remove_sidecars(Path(maps))
        progress("Building the graph", 2, 2)
    return Survey(out)


def _detected(job: Job, run: Run, checkpoint: Checkpoint) -> SurveyLayers:
    """The extractors' layers, from the results of all tiles."""
    if not any(checkpoint.results("evidence")):
        raise CrackgisError(
            f"{job.mosaic.paths[0]} holds nothing but nodata in the area asked for.",
            "Check the file, and any --aoi or --bounds.",
            option="bounds",
        )
    found = Extraction(job.grid, job.mosaic.projection, run.gsd_mm)
    # BLAS rounds differently on more threads, and widths must not depend on the machine's cores.
    with threadpool_limits(1, "blas"):
        for extractor in job.extractors:
            extractor.merge(checkpoint.results(extractor.name), found)
    # The id by which a database knows the survey, however it is later renamed, moved or updated.
    digest = hashlib.sha256(f"{run.date} {run.model_sha256}".encode())
    for name in ("branches", "footprint"):
        digest.update(shapely.get_coordinates(found.layers[name].geometry).tobytes())
    return SurveyLayers(
        replace(run, settings=run.settings | {"survey_id": digest.hexdigest()[:16]}), found.layers
    )


def _evidence(job: Job, checkpoint: Checkpoint) -> Iterator[EvidenceTile]:
    for tile, pngs in checkpoint.results("evidence"):
        transform = job.grid.transform @ Affine.translation(tile.col, tile.row)
        faint, appearance = pngs["faint"].tobytes(), pngs["appearance"].tobytes()
        yield EvidenceTile.of_tile(transform, tile.width, tile.height, faint, appearance or None)


def _run_tiles(job: Job, checkpoint: Checkpoint, options: SurveyOptions) -> None:
    tiles = job.mosaic.tiles(job.grid, job.tile_px)
    left = [tile for tile in tiles if tile not in checkpoint.resumed]
    if checkpoint.resumed:
        logger.warning(
            "Carrying on from an earlier run: %d of %d tiles are done.", len(tiles) - len(left), len(tiles)
        )
    if scheduler := options.get("scheduler"):
        results = on_cluster(job, left, scheduler)
    else:
        results = on_threads(job, left, options.get("workers") or default_workers())
    progress = options.get("progress") or silent
    progress("Finding cracks", len(tiles) - len(left), len(tiles))
    with closing(results):
        for done, (tile, result) in enumerate(results, len(tiles) - len(left) + 1):
            checkpoint.add(tile, result)
            progress("Finding cracks", done, len(tiles))
    checkpoint.commit()
