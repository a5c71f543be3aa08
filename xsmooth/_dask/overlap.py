"""One Dask layer that maps a function over blocks with halos along any axes."""

import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import dask.array as dsa
import numpy as np
from dask.base import tokenize
from dask.task_spec import DataNode, Task, TaskRef

from .arrays import Chunks, as_dask_array, leading_chunks
from .halos import Halos
from .order import RANKING, InOrder, after, ranks
from .rechunking import is_bulky, regroup

# Bytes in an array so small that to send its chunks whole is cheaper than a task for each halo.
_TINY = 1 << 15


def map_halos(
    function: Callable[..., Any],
    arrays: Sequence[Any],
    halos: Mapping[int, Halos],
    name: str,
    dtype: np.dtype,
) -> dsa.Array:
    """Call `function(parts, *blocks)` on blocks of bounded size, with a part for each halo axis.

    Each of `arrays` is None, or has the first one's axes, of length 1 where it broadcasts.
    """
    given = leading_chunks(arrays)
    arrays = regroup(arrays, {axis: halo.longest for axis, halo in halos.items()})
    first = arrays[0]
    # As one object, the halos are pickled, which is quicker than Dask's walk through their fields.
    token = tokenize(function, SimpleNamespace(halos=halos), arrays)
    output, ranking = f"{name}-{token}", f"{name}{RANKING}{token}"
    blocks = [halos[axis].chunks if axis in halos else c for axis, c in enumerate(first.chunks)]
    graph: dict[Any, Any] = {}
    sources = [
        None if array is None else _Source(array, first, halos, (f"{name}-halo-{token}", number))
        for number, array in enumerate(arrays)
    ]
    indices = _streaming_order(blocks, given, list(halos))
    call = partial(after, function)
    order = ranks(len(indices), is_bulky(first), ranking, graph)
    keys = [(output, *index) for index in indices]
    place = operator.itemgetter(*halos)
    parts: dict[Any, DataNode] = {}
    for key, index, rank in zip(keys, indices, order, strict=True):
        inputs = [source and source.block(index, graph) for source in sources]
        if (at := place(index)) not in parts:
            parts[at] = DataNode(None, [one.parts[index[axis]] for axis, one in halos.items()])
        graph[key] = Task(key, call, len(rank), *rank, parts[at], *inputs)
    used = [array for array in arrays if array is not None]
    # Blocks that were split from the same chunks must run together, which chains would prevent.
    is_split = any(first.chunks[axis] != given[axis] for axis in set(range(first.ndim)) - {*halos})
    is_chained = is_bulky(first) and not is_split
    layer = InOrder(graph, keys, ranking) if is_chained else graph
    return as_dask_array(layer, output, tuple(blocks), dtype, used)


def _streaming_order(
    blocks: Sequence[tuple[int, ...]], given: Chunks, along: list[int]
) -> list[tuple[int, ...]]:
    """Along the halo axes through one column of the given chunks, then through the next."""
    index = np.indices([len(sizes) for sizes in blocks]).reshape(len(blocks), -1)
    columns = [
        np.searchsorted(np.cumsum(given[axis]), np.cumsum(sizes))[index[axis]]
        for axis, sizes in enumerate(blocks)
        if axis not in along
    ]
    order = np.lexsort([*columns, *index[along]][::-1])
    return list(map(tuple, index.T[order].tolist()))


class _Run(NamedTuple):
    chunk: int
    #: What to copy of it; None for all.
    part: tuple[int, int] | None


class _Source:
    """Builds the tasks that hand one array's blocks, with their halos, to the function."""

    def __init__(
        self, array: dsa.Array, like: dsa.Array, halos: Mapping[int, Halos], name: tuple[str, int]
    ) -> None:
        self.source, self.name, self.is_tiny = array.name, name, array.nbytes <= _TINY
        #: A number for each way of cutting a chunk, to name its copy by.
        self.cuts: dict[Any, int] = {}
        self.runs: list[list[list[_Run]]] = []
        for axis, sizes in enumerate(array.chunks):
            count = len(halos[axis].chunks) if axis in halos else like.numblocks[axis]
            if array.shape[axis] == 1 != like.shape[axis]:
                self.runs.append([[_Run(sizes.index(1), None)]] * count)
            elif axis in halos:
                self.runs.append(
                    [
                        [
                            _Run(i, None if stop - start == sizes[i] else (start, stop))
                            for i, start, stop in runs
                        ]
                        for runs in halos[axis].runs(sizes)
                    ]
                )
            else:
                self.runs.append([[_Run(chunk, None)] for chunk in range(count)])

    def block(self, index: tuple[int, ...], graph: dict[Any, Any]) -> Any:
        runs = list(map(list.__getitem__, self.runs, index))
        pieces = [self._piece(piece, graph) for piece in itertools.product(*runs)]
        return pieces[0] if len(pieces) == 1 else Task(None, _join, tuple(map(len, runs)), *pieces)

    def _piece(self, runs: tuple[_Run, ...], graph: dict[Any, Any]) -> Task | TaskRef:
        """A whole chunk, or a task that copies part of one, so that only the part travels."""
        place, parts = zip(*runs, strict=True)
        chunk = TaskRef((self.source, *place))
        if not any(parts):
            return chunk
        if self.is_tiny:
            return Task(None, _copy_part, chunk, parts)
        key: Any = (*self.name, *place, self.cuts.setdefault(parts, len(self.cuts)))
        graph[key] = Task(key, _copy_part, chunk, parts)
        return TaskRef(key)


def _copy_part(block: np.ndarray, parts: tuple[tuple[int, int] | None, ...]) -> np.ndarray:
    # A view would keep the whole chunk alive.
    return block[tuple(slice(*part or (None,)) for part in parts)].copy(order="K")


def _join(counts: tuple[int, ...], *blocks: np.ndarray) -> np.ndarray:
    pieces = list(blocks)
    for axis, count in reversed(list(enumerate(counts))):
        if count > 1:
            groups = range(0, len(pieces), count)
            pieces = [np.concatenate(pieces[i : i + count], axis) for i in groups]
    return pieces[0]
