"""Estimators that need no window: sums over the axis, and results sample by sample."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import dask.array as dsa
import numpy as np
from dask.base import tokenize
from dask.task_spec import Alias, Task, TaskRef

from .._model.estimator import Estimator
from .arrays import Chunks, as_dask_array, is_lazy, leading_chunks, pick_output
from .execution import PieceTask
from .halos import split_chunks
from .passes import read_again
from .rechunking import cells_in_a_chunk, column_cells, join_short, rechunk, small_block

# Short chunks are joined until they are this many times the size of their sums; at most this many.
_STEPS_PER_SUM, _MOST_JOINED = 8, 16


def map_pieces(task: PieceTask, rows: np.ndarray | None, arrays: Sequence[Any]) -> dict[str, Any]:
    """The lazy outputs of an estimator of "sums" or "samples"."""
    estimator, axes = task.estimator, task.axes
    given, chunks = arrays[0].shape, leading_chunks(arrays)
    is_sum = estimator.streaming == "sums"
    if is_sum:
        arrays, chunks = _for_sums(estimator, arrays, chunks, axes)
    tables = range(2, len(arrays)) if rows is not None else ()
    sources = [
        None if one is None else _Source(one, given, chunks, axes[0] if place in tables else None)
        for place, one in enumerate(arrays)
    ]
    used = [source.array for source in sources if source]
    token, graph = tokenize(task, rows, used, [not one for one in sources]), dict[Any, Any]()
    name = f"{estimator.name}-{token}"
    needs = _rows_by_chunk(rows, chunks[axes[0]])
    for index in np.ndindex(*map(len, chunks)):
        needed, local = needs[index[axes[0]]]
        inputs = [source and source.block(index, needed) for source in sources]
        graph[name, *index] = Task((name, *index), task.run, local, *inputs)
    if is_sum:
        name = _merge(estimator, graph, name, chunks, axes, f"{estimator.name}-merge-{token}")
        chunks = tuple((1,) if axis in axes else sizes for axis, sizes in enumerate(chunks))
    blocks = as_dask_array(graph, name, chunks, object, used)
    return {
        field: pick_output(blocks, field, output, estimator.name, pick=task.pick)
        for field, output in estimator.outputs.items()
    }


def _for_sums(
    estimator: Estimator, arrays: Sequence[Any], chunks: Chunks, axes: Sequence[int]
) -> tuple[list[Any], Chunks]:
    """Blocks long enough to give less than they take, and narrow enough for their sums to fit."""
    values, outputs = arrays[0], estimator.outputs.values()
    size = sum(math.prod(one.leading.values()) * one.dtype.itemsize for one in outputs)
    if column_cells(chunks, axes) > cells_in_a_chunk(values.dtype):
        # What is later computed from these sums and the data must not find the data held.
        arrays = [
            read_again(one, estimator.name) if is_lazy(one) and one.shape == values.shape else one
            for one in arrays
        ]
    steps = min(_STEPS_PER_SUM * size // values.dtype.itemsize, _MOST_JOINED * max(chunks[axes[0]]))
    chunks = join_short(chunks, {axes[0]: 2 * steps}, small_block(values.dtype))
    cells = [axis for axis in range(values.ndim) if axis not in axes]
    split = split_chunks(chunks, cells, max(small_block(np.dtype("u1")) // size, 1))
    return list(arrays), tuple(split.get(axis, sizes) for axis, sizes in enumerate(chunks))


def _merge(
    estimator: Estimator,
    graph: dict[Any, Any],
    parts: str,
    chunks: Chunks,
    axes: Sequence[int],
    name: str,
) -> str:
    """Add a binary tree over each column of parts, which keeps the fewest of them alive."""
    along = [range(len(sizes)) for sizes in chunks]
    for cell in itertools.product(*([0] if a in axes else one for a, one in enumerate(along))):
        column = (one if a in axes else [cell[a]] for a, one in enumerate(along))
        keys: list[Any] = [(parts, *index) for index in itertools.product(*column)]
        while len(keys) > 1:
            merged: list[Any] = []
            for pair in zip(keys[::2], keys[1::2], strict=False):
                merged.append(key := (name, *cell, len(keys), len(merged)))
                graph[key] = Task(key, estimator.merge, *map(TaskRef, pair))
            keys = merged + keys[2 * len(merged) :]
        graph[name, *cell] = Alias((name, *cell), keys[0])
    return name


def _rows_by_chunk(rows: np.ndarray | None, sizes: tuple[int, ...]) -> list[tuple[Any, Any]]:
    """For each chunk: the rows of the tables that it needs, and each sample's place among them."""
    if rows is None:
        return [(None, None)] * len(sizes)
    needs = []
    for own in np.split(rows, np.cumsum(sizes)[:-1]):
        needed = np.unique(own[own >= 0] if (own >= 0).any() else 0)
        needs.append((tuple(needed.tolist()), np.where(own < 0, -1, np.searchsorted(needed, own))))
    return needs


class _Source:
    """Hands one array's chunks to the tasks; of a table along `axis`, only some rows."""

    def __init__(self, array: Any, shape: tuple[int, ...], chunks: Chunks, axis: int | None):
        extra = array.ndim - len(shape)
        self.is_cut = [size == full for size, full in zip(array.shape[extra:], shape, strict=True)]
        wanted = [sizes if cut else -1 for sizes, cut in zip(chunks, self.is_cut, strict=True)]
        if axis is not None:
            wanted[axis] = array.chunks[extra + axis] if is_lazy(array) else max(*chunks[axis], 1)
        own = (*(-1,) * extra, *wanted)
        self.array = rechunk(array, own, True) if is_lazy(array) else dsa.from_array(array, own)
        self.first, self.axis = (self.array.name, *(0,) * extra), axis
        self.takes: dict[tuple[int, ...], list[tuple[int, np.ndarray]]] = {}

    def block(self, index: tuple[int, ...], rows: tuple[int, ...]) -> Any:
        place = list(map(operator.mul, index, self.is_cut))
        if self.axis is None:
            return TaskRef((*self.first, *place))
        axis, pieces = self.axis - len(index), []
        if rows not in self.takes:
            edges = np.cumsum((0, *self.array.chunks[axis]))
            found = np.searchsorted(edges, rows, "right") - 1
            within = rows - edges[found]
            self.takes[rows] = [(int(i), within[found == i]) for i in np.unique(found)]
        for place[axis], within in self.takes[rows]:
            pieces += [within, TaskRef((*self.first, *place))]
        return Task(None, _take_rows, axis, *pieces)


def _take_rows(axis: int, *pieces: np.ndarray) -> np.ndarray:
    taken = [one.take(rows, axis) for rows, one in zip(pieces[::2], pieces[1::2], strict=True)]
    return taken[0] if len(taken) == 1 else np.concatenate(taken, axis)
