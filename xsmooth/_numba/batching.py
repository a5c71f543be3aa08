"""Cut an array into slabs of whole series, and work through them on the available cores."""

import itertools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

Job = TypeVar("Job")
Batch = tuple[slice, ...]


def cut_series(array: np.ndarray, most: int) -> list[Batch]:
    """Slices of all axes but the last, each with at most `most` series that lie close together."""
    shape = array.shape[:-1]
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


def take_batch(array: np.ndarray, slab: Batch) -> np.ndarray:
    """The part of an array that broadcasts against the slab."""
    return array[
        tuple(
            cut if size > 1 else slice(None) for cut, size in zip(slab, array.shape, strict=False)
        )
    ]


def run_jobs(work: Callable[[Job], None], jobs: Sequence[Job], threads: int) -> None:
    if threads == 1 or len(jobs) == 1:
        for job in jobs:
            work(job)
        return
    with ThreadPoolExecutor(min(threads, len(jobs))) as pool:
        list(pool.map(work, jobs))
