"""Running a job over many tiles, on threads or on a Dask cluster."""

import functools
import os
import pickle
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice

import cv2
from threadpoolctl import threadpool_limits

from crackgis.errors import CrackgisError
from crackgis.pipeline.jobs import Job, TileResult
from crackgis.raster import Tile

_QUEUED_PER_WORKER = 3
_CONNECT_SECONDS = 10


def default_workers() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_threads(job: Job, tiles: list[Tile], workers: int) -> Generator[tuple[Tile, TileResult]]:
    """Threads suffice: decoding, the network and the image work all release the interpreter lock."""
    with _one_thread_each():
        pool = ThreadPoolExecutor(workers)
        try:
            yield from _completed(lambda tile: pool.submit(job, tile), tiles, lambda: workers)
        finally:
            pool.shutdown(cancel_futures=True)


def on_cluster(job: Job, tiles: list[Tile], address: str) -> Generator[tuple[Tile, TileResult]]:
    """Dask runs a tile again elsewhere if its worker dies."""
    try:
        from distributed import Client
    except ImportError as error:
        raise CrackgisError("--scheduler needs Dask. Install crackgis with its `dask` extra.") from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CrackgisError(f"No Dask scheduler answers at {address}. Check the address.") from error
    with client:
        # A task rather than scattered data, so that the scheduler can make it again when workers are lost.
        pickled_job = client.submit(bytes, pickle.dumps(job))
        submit = functools.partial(client.get_executor(pure=False).submit, _run_pickled, pickled_job)
        yield from _completed(submit, tiles, lambda: sum(client.nthreads().values()) or 1)


def _completed(
    submit: Callable[[Tile], Future[TileResult]], tiles: Iterable[Tile], workers: Callable[[], int]
) -> Iterator[tuple[Tile, TileResult]]:
    """Results as they finish. Few tiles are ever waiting, so memory does not grow with the raster."""
    waiting = iter(tiles)
    running: dict[Future[TileResult], Tile] = {}
    while True:
        room = max(workers() * _QUEUED_PER_WORKER - len(running), 0)
        running |= {submit(tile): tile for tile in islice(waiting, room)}
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


def _run_pickled(pickled_job: bytes, tile: Tile) -> TileResult:
    return _job_on_this_worker(pickled_job)(tile)


@functools.lru_cache(maxsize=2)
def _job_on_this_worker(pickled_job: bytes) -> Job:
    """Unpickled once, so that its files stay open and its network stays loaded."""
    cv2.setNumThreads(1)
    return pickle.loads(pickled_job)


@contextmanager
def _one_thread_each() -> Iterator[None]:
    """The libraries' own thread pools would only fight the workers for the same cores."""
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        cv2.setNumThreads(opencv_threads)
