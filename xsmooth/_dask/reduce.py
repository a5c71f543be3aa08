"""Reduce the last axes of arrays, in memory or by a tree of Dask tasks."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask.array as dsa
import numpy as np

from .driver import available_threads
from .halos import split_chunks
from .rechunking import cells_in_a_chunk, is_lazy, leading_chunks, rechunk


def reduce_cells(
    function: Callable[..., np.ndarray],
    merge: Callable[..., np.ndarray],
    arrays: Sequence[Any],
    per_cell: Any,
    reduced: int,
    size: int,
    name: str,
) -> Any:
    """Replace the last `reduced` axes by one of `size` floats.

    `function(blocks, per_cell, threads)` gets blocks with those axes flattened into one, and
    `merge(results, axis, keepdims)` pools its results. Each of `arrays` is None or broadcasts
    against the first. `per_cell` is None, or has the other axes and then one of its own.
    """
    if not is_lazy(*arrays, per_cell):
        return _run(function, reduced, available_threads(), per_cell, *arrays).reshape(
            *arrays[0].shape[:-reduced], size
        )
    shape, chunks = arrays[0].shape, dict(enumerate(leading_chunks(arrays)))
    axes = list(chunks)
    cells = axes[:-reduced]
    # A map of short series can give far more than it takes.
    most = cells_in_a_chunk(np.dtype(float)) // size
    chunks |= split_chunks(list(chunks.values()), cells, max(most, 1))

    def paired(array: Any, index: list[int]) -> tuple[Any, list[int] | None]:
        if array is None:
            return None, None
        own = tuple(
            chunks[axis] if axis in chunks and length == shape[axis] else -1
            for axis, length in zip(index, array.shape, strict=True)
        )
        return rechunk(array, own, True) if is_lazy(array) else dsa.from_array(array, own), index

    pairs = [paired(per_cell, [*cells, -2]), *(paired(array, axes) for array in arrays)]
    parts = dsa.blockwise(
        partial(_run, function, reduced, 1), [*axes, -1], *itertools.chain(*pairs),
        token=name, align_arrays=False, concatenate=True, new_axes={-1: size},
        adjust_chunks=dict.fromkeys(axes[-reduced:], 1), meta=np.empty((0,) * (len(axes) + 1)),
    )  # fmt: skip
    return dsa.reduction(
        parts, _unchanged, merge, tuple(axes[-reduced:]), dtype=float, name=f"{name}-merge",
        meta=np.empty((0,) * (len(cells) + 1)),
    )  # fmt: skip


def _unchanged(block: np.ndarray, axis: Any, keepdims: bool) -> np.ndarray:
    return block


def _run(
    function: Callable[..., np.ndarray], reduced: int, threads: int, per_cell: Any, *arrays: Any
) -> np.ndarray:
    shape = arrays[0].shape
    flat = (*shape[:-reduced], math.prod(shape[-reduced:]))
    blocks = [None if one is None else np.broadcast_to(one, shape).reshape(flat) for one in arrays]
    return np.expand_dims(function(blocks, per_cell, threads), tuple(range(-1 - reduced, -1)))
