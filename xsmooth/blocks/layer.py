"""One Dask layer that maps a function over blocks with halos along any axes."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dask.array as dsa
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef

from .halos import Halos, Run


def map_halos(
    function: Callable[..., np.ndarray],
    arrays: Sequence[dsa.Array | None],
    halos: Mapping[int, Halos],
    *,
    name: str,
    dtype: np.dtype,
    leading: tuple[int, ...] = (),
) -> dsa.Array:
    """Call `function(*blocks, *payloads)` for each output block.

    Each of `arrays` is None, or has the first one's axes: with the same chunks off the halo axes,
    or with length 1 to broadcast. The result may have new `leading` axes, each one chunk.
    """
    first = arrays[0]
    assert first is not None
    token = tokenize(function, arrays, [vars(halo) for halo in halos.values()], list(halos))
    output = f"{name}-{token}"
    chunks = [halos[axis].chunks if axis in halos else c for axis, c in enumerate(first.chunks)]
    graph: dict[Any, Any] = {}
    payloads = {}
    for axis, halo in halos.items():
        for index, payload in enumerate(halo.payloads):
            key = (f"{name}-positions-{token}", axis, index)
            payloads[axis, index] = DataNode(key, payload)
    sources = [
        None if array is None else _Source(array, first, halos, f"{name}-halo-{token}", number)
        for number, array in enumerate(arrays)
    ]
    for index in itertools.product(*(range(len(sizes)) for sizes in chunks)):
        key = (output, *(0 for _ in leading), *index)
        blocks = [None if source is None else source.block(index, graph) for source in sources]
        extras = [payloads[axis, index[axis]] for axis in halos]
        graph[key] = Task(key, function, *blocks, *extras)
    used = [array for array in arrays if array is not None]
    layers = HighLevelGraph.from_collections(output, graph, dependencies=used)
    chunks = [*((size,) for size in leading), *chunks]
    return dsa.Array(layers, output, chunks, meta=np.empty((0,) * len(chunks), dtype))


class _Source:
    """Builds the tasks that hand one array's blocks, with their halos, to the function."""

    def __init__(
        self, array: dsa.Array, like: dsa.Array, halos: Mapping[int, Halos], name: str, number: int
    ) -> None:
        self.source, self.chunks, self.name, self.number = array.name, array.chunks, name, number
        self.runs: list[list[list[Run]]] = []
        for axis, sizes in enumerate(array.chunks):
            if array.shape[axis] == 1 and (axis in halos or like.shape[axis] != 1):
                count = len(halos[axis].chunks) if axis in halos else like.numblocks[axis]
                if like.shape[axis] != 1:
                    self.runs.append([[(sizes.index(1), 0, 1)]] * count)
                    continue
            if axis in halos:
                self.runs.append(halos[axis].runs(sizes))
            else:
                self.runs.append([[(chunk, 0, size)] for chunk, size in enumerate(sizes)])

    def block(self, index: tuple[int, ...], graph: dict[Any, Any]) -> Any:
        runs = [along[i] for along, i in zip(self.runs, index, strict=True)]
        pieces = [self._piece(piece, graph) for piece in itertools.product(*runs)]
        if len(pieces) == 1:
            return pieces[0]
        return Task(None, _join, List(*pieces), tuple(len(along) for along in runs))

    def _piece(self, runs: tuple[Run, ...], graph: dict[Any, Any]) -> TaskRef:
        """A whole chunk, or a task that copies part of one, so that only the part travels."""
        chunk = TaskRef((self.source, *(run[0] for run in runs)))
        pairs = zip(runs, self.chunks, strict=True)
        if all(stop - start == sizes[i] for (i, start, stop), sizes in pairs):
            return chunk
        key = (self.name, self.number, *itertools.chain(*runs))
        if key not in graph:
            graph[key] = Task(key, _copy_part, chunk, tuple(slice(*run[1:]) for run in runs))
        return TaskRef(key)


def _copy_part(block: np.ndarray, part: tuple[slice, ...]) -> np.ndarray:
    return block[part].copy(order="K")  # A view would keep the whole chunk alive.


def _join(pieces: list[np.ndarray], counts: tuple[int, ...]) -> np.ndarray:
    for axis, count in reversed(list(enumerate(counts))):
        if count > 1:
            groups = range(0, len(pieces), count)
            pieces = [np.concatenate(pieces[i : i + count], axis) for i in groups]
    return pieces[0]
