"""Cut an array into batches of whole series, and work through them on the available cores."""

import functools
import itertools
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from .._model.geometry import Geometry
from .._model.progress import tracked

Job = TypeVar("Job")
AnyGeometry = TypeVar("AnyGeometry", bound=Geometry)
#: A slice of each of the axes that count the series.
Batch = tuple[slice, ...]
#: Series in a batch: fewer would waste the lanes of a panel.
FEWEST_SERIES = 16
# In the threads of `run_jobs`, `abandoned` is an event: nobody waits for their results any more.
_worker = threading.local()
# glibc gives freed memory back to the system until it has once freed a block of half that size, and
# each batch or pass would then fault its pages in anew: up to 40% of the time. This touches none.
np.empty(1 << 24, np.uint8)


def for_each_batch(
    work: Callable[[Batch, np.ndarray, np.ndarray | None, AnyGeometry], None],
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: AnyGeometry,
    most: int,
    threads: int,
) -> None:
    """Call `work(batch, values, weights, geometry)` on batches of about `most` series at most.

    Each call gets its own part of the values, weights and geometry, with no copy. Nothing is
    called if there are no values.
    """

    def job(batch: Batch) -> None:
        def take(array: np.ndarray) -> np.ndarray:
            return take_batch(array[(None,) * (values.ndim - array.ndim)], batch)

        given = None if weights is None else take(weights)
        work(batch, values[batch], given, geometry.map_series(take))

    if values.size:
        run_jobs(job, cut_series(values, most, geometry.ndim), threads)


def series_per_thread(values: np.ndarray, geometry: Geometry, threads: int) -> int:
    """The size of batch that gives each thread one."""
    return -(-math.prod(values.shape[: -geometry.ndim]) // threads)


def share_memory(most: int, threads: int) -> int:
    """The size of batch with which all the threads hold what two would with `most` series each."""
    return max(2 * most // max(threads, 2), min(most, FEWEST_SERIES))


def cut_series(array: np.ndarray, most: int, ndim: int = 1) -> list[Batch]:
    """Batches of at most `most` series that lie close together; a series has `ndim` axes."""
    shape = array.shape[:-ndim]
    steps = [1] * len(shape)
    for axis in sorted(range(len(shape)), key=lambda axis: abs(array.strides[axis])):
        pieces = math.ceil(shape[axis] / max(most, 1))
        steps[axis] = math.ceil(shape[axis] / pieces)
        if pieces > 1 and steps[axis] > 16:
            steps[axis] = -(-steps[axis] // 16) * 16  # Whole vectors.
        most //= steps[axis]
    cuts = (
        [slice(start, start + step) for start in range(0, size, step)]
        for size, step in zip(shape, steps, strict=True)
    )
    return list(itertools.product(*cuts))


def take_batch(array: np.ndarray, batch: Batch) -> np.ndarray:
    """The part of an array that broadcasts against the batch."""
    return array[
        tuple(
            cut if size > 1 else slice(None) for cut, size in zip(batch, array.shape, strict=False)
        )
    ]


def run_jobs(work: Callable[[Job], None], jobs: Sequence[Job], threads: int) -> None:
    work = tracked(work, len(jobs))
    if threads == 1 or len(jobs) == 1:
        for job in jobs:
            work(job)
        return
    abandoned = getattr(_worker, "abandoned", None) or threading.Event()
    start = functools.partial(setattr, _worker, "abandoned", abandoned)
    with ThreadPoolExecutor(min(threads, len(jobs)), initializer=start) as pool:
        try:
            list(pool.map(work, jobs))
        except KeyboardInterrupt:
            abandoned.set()
            raise


def stop_if_interrupted() -> None:
    """Pass Ctrl-C, which only the main thread gets, on to a long job of `run_jobs`."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise KeyboardInterrupt


def as_floats(array: np.ndarray) -> np.ndarray:
    """The array itself if the compiled code can read it, else a float64 copy."""
    readable = array.dtype in (np.float32, np.float64) and array.flags.aligned
    return array if readable else array.astype(float)
