"""Read an array again for each pass over it, since Dask would hold it from one to the next."""

import itertools
from collections.abc import Sequence
from typing import Any

import dask.array as dsa
import numpy as np
from dask._task_spec import convert_legacy_task
from dask.base import tokenize
from dask.task_spec import Alias, Task, TaskRef

from .arrays import as_dask_array, is_lazy
from .barriers import barrier
from .rechunking import cells_in_a_chunk, column_cells
from .transpose import ON_DISK

_GATE = "first-pass"
# Tasks that are not repeated: they end a pass, or Dask finds them by their names.
_KEPT = (ON_DISK, _GATE, "rechunk-p2p", "shuffle-p2p")


def second_pass(arrays: Sequence[Any], axes: Sequence[int], tables: bool = False) -> list[Any]:
    """If some arrays are summaries of the first along `axes`, read the others again after them.

    With `tables`, all after the first two are summaries, even if they are as long as the data.
    """
    first = arrays[0]
    if not is_lazy(first):
        return list(arrays)
    cut = {axis for axis in axes if first.numblocks[axis] > 1}
    is_summary = [
        is_lazy(one)
        and first.name in one.dask.layers
        and ((tables and place > 1) or not cut.isdisjoint(_shortened(one, first)))
        for place, one in enumerate(arrays)
    ]
    summaries = [one for one, found in zip(arrays, is_summary, strict=True) if found]
    # A summary of all series together would keep every chunk, and one of each series its column.
    spanned = [*cut, *(axis for one in summaries for axis in _shortened(one, first))]
    if not summaries or column_cells(first.chunks, spanned) <= cells_in_a_chunk(first.dtype):
        return list(arrays)
    return [
        read_again(one, "second pass", summaries) if is_lazy(one) and not found else one
        for one, found in zip(arrays, is_summary, strict=True)
    ]


def _shortened(summary: dsa.Array, array: dsa.Array) -> list[int]:
    sizes = zip(summary.shape[-array.ndim :], array.shape, strict=True)
    return [axis for axis, (own, full) in enumerate(sizes) if own != full]


def read_again(array: dsa.Array, purpose: str, after: Sequence[dsa.Array] = ()) -> dsa.Array:
    """The array from tasks of its own. A chunk starts once `after` is known where it lies.

    Dask's `bind` would make each chunk wait for all of `after`, so that a slice cost the whole.
    """
    token = tokenize(array, purpose, after)
    source, graph, copies = dict(array.dask), dict[Any, Any](), dict[Any, Any]()

    def renamed(key: Any) -> Any:
        if isinstance(key, tuple):
            return (f"{key[0]}-{token}", *key[1:])
        return f"{key}-{token}"

    def copy(last: Any, gate: Any) -> None:
        stack: list[tuple[Any, Any]] = [(last, None)]
        while stack:
            key, task = stack.pop()
            if task is not None:
                upstream = {one: copies[one] for one in task.dependencies if copies[one] != one}
                new = copies[key] = renamed(key)
                if isinstance(task, Alias):
                    task = Alias(new, copies[task.target])
                else:
                    task = task.substitute(upstream, key=new)
                if gate and not upstream and isinstance(task, Task):
                    task = Task(new, _second, TaskRef(gate), task, _data_producer=True)
                graph[new] = task
            elif key not in copies:
                copies[key] = key
                task = convert_legacy_task(key, source[key], source) if key in source else None
                label = str(key[0] if isinstance(key, tuple) else key)
                # A persisted chunk stands for itself.
                is_work = isinstance(task, Task | Alias) and key not in task.dependencies
                if task is not None and is_work and not label.startswith(_KEPT):
                    stack += [(key, task), *((one, None) for one in task.dependencies)]

    name, gates = renamed(array.name), _Gates(array, after, f"{_GATE}-{token}", graph)
    for index in np.ndindex(array.numblocks):
        key = (array.name, *index)
        copy(key, gates.of(index))
        if copies[key] == key:
            graph[name, *index] = Alias((name, *index), key)
    return as_dask_array(graph, name, array.chunks, array.dtype, [array, *after])


def _second(_: Any, block: Any) -> Any:
    return block


class _Gates:
    """Barriers on the chunks of `after` that each chunk of an array overlaps."""

    def __init__(
        self, array: dsa.Array, after: Sequence[dsa.Array], name: str, graph: dict[Any, Any]
    ) -> None:
        self.after, self.name, self.graph = after, name, graph
        self.overlaps = [
            list(map(_overlaps, array.chunks, one.chunks[-array.ndim :])) for one in after
        ]
        self.keys: dict[Any, Any] = {}

    def of(self, index: tuple[int, ...]) -> Any:
        needed = tuple(tuple(map(list.__getitem__, one, index)) for one in self.overlaps)
        if needed and needed not in self.keys:
            key = self.keys[needed] = (self.name, len(self.keys))
            before = [
                (one.name, *at)
                for one, spans in zip(self.after, needed, strict=True)
                for at in itertools.product(*map(range, one.numblocks[: -len(spans)]), *spans)
            ]
            self.graph[key] = barrier(key, before)
        return self.keys.get(needed)


def _overlaps(own: tuple[int, ...], other: tuple[int, ...]) -> list[range]:
    """For each chunk, the other's that it meets; all of them if the other is a summary."""
    if sum(own) != sum(other):
        return [range(len(other))] * len(own)
    edges, ends = np.cumsum((0, *own)), np.cumsum(other)
    firsts, lasts = np.searchsorted(ends, edges[:-1], "right"), np.searchsorted(ends, edges[1:])
    return list(map(range, firsts, lasts + 1))
