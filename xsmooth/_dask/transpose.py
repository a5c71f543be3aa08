"""Rechunk through disk: from maps to whole series, and back."""

import itertools
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import dask.array as dsa
import numpy as np
from dask.base import get_scheduler, tokenize
from dask.task_spec import Task, TaskRef

from .arrays import Chunks, as_dask_array
from .barriers import OPENING, Passed, barrier
from .scratch import ScratchFile

#: The name of the tasks that hold a finished column of chunks on disk.
ON_DISK = "transpose-done"
Box = tuple[slice, ...]
#: For each axis, the edges of the chunks of one column, from 0.
Edges = tuple[np.ndarray, ...]


def transpose(array: dsa.Array, chunks: Chunks) -> dsa.Array:
    """The array in other chunks, none of them empty, without holding many at once."""
    if array.chunks == chunks:
        return array
    # A cluster's machines may share no disk, so there Dask's peer-to-peer rechunking does it.
    if hasattr(getattr(get_scheduler(), "__self__", None), "scheduler_info"):
        return array.rechunk(chunks, method="p2p")
    token = tokenize(array, chunks)
    name, graph = f"transpose-read-{token}", dict[Any, Any]()
    for number, column in enumerate(itertools.product(*map(_columns, array.chunks, chunks))):
        sources, targets, old, new = zip(*column, strict=True)
        opened, done = (f"{OPENING}-{token}", number), (f"{ON_DISK}-{token}", number)
        graph[opened] = Task(opened, ScratchFile.create)
        write, read = partial(_write, old, new, array.dtype), partial(_read, old, new, array.dtype)
        written = []
        for place, index in enumerate(itertools.product(*sources)):
            key = (f"transpose-write-{token}", *index)
            graph[key] = Task(key, write, place, TaskRef(opened), TaskRef((array.name, *index)))
            written.append(key)
        graph[done] = barrier(done, written)
        for place, index in enumerate(itertools.product(*targets)):
            graph[name, *index] = Task((name, *index), read, place, TaskRef(done))
    return as_dask_array(graph, name, chunks, array.dtype, [array])


def _columns(old: tuple[int, ...], new: tuple[int, ...]) -> list[tuple[Any, ...]]:
    """Along one axis, the runs of old and new chunks that start and end together; their edges."""
    before, after = np.cumsum((0, *old)), np.cumsum((0, *new))
    starts, *places = np.intersect1d(before, after, return_indices=True)
    return [
        (range(a, b), range(c, d), before[a : b + 1] - start, after[c : d + 1] - start)
        for start, (a, b), (c, d) in zip(starts, *map(itertools.pairwise, places), strict=False)
    ]


def _chunk(edges: Edges, place: int) -> Box:
    index = np.unravel_index(place, [len(along) - 1 for along in edges])
    return tuple(slice(int(e[i]), int(e[i + 1])) for e, i in zip(edges, index, strict=True))


def _pieces(box: Box, edges: Edges) -> Iterator[tuple[int, Box, Box]]:
    """Where a box meets each chunk: its place, the chunk, and their overlap."""
    along: list[list[Any]] = []
    for axis, (span, cuts) in enumerate(zip(box, edges, strict=True)):
        stride = math.prod(len(later) - 1 for later in edges[axis + 1 :])
        along.append(
            [
                (i * stride, slice(a, b), slice(max(a, span.start), min(b, span.stop)))
                for i, (a, b) in enumerate(itertools.pairwise(cuts.tolist()))
                if max(a, span.start) < min(b, span.stop)
            ]
        )
    for piece in itertools.product(*along):
        places, chunk, overlap = zip(*piece, strict=True)
        yield sum(places), chunk, overlap


def _within(inner: Box, outer: Box) -> Box:
    pairs = zip(inner, outer, strict=True)
    return tuple(slice(one.start - origin.start, one.stop - origin.start) for one, origin in pairs)


def _offset(inner: Box, outer: Box) -> int:
    """The cells before a box, when the boxes that tile `outer` are stored one after another."""
    offset, across = 0, 1
    for one, span in zip(inner, outer, strict=True):
        offset = offset * (span.stop - span.start) + across * (one.start - span.start)
        across *= one.stop - one.start
    return offset


def _whole(edges: Edges) -> Box:
    return tuple(slice(0, int(along[-1])) for along in edges)


def _write(
    old: Edges, new: Edges, dtype: np.dtype, place: int, scratch: ScratchFile, block: Any
) -> ScratchFile:
    """Store a chunk as its pieces of the new chunks. To do so twice does no harm."""
    box, block = _chunk(old, place), np.asarray(block, dtype)
    with scratch.open() as file:
        file.seek(_offset(box, _whole(old)) * dtype.itemsize)
        for _, _, overlap in _pieces(box, new):
            file.write(np.ascontiguousarray(block[_within(overlap, box)]).view(np.uint8).data)
    return scratch


def _read(old: Edges, new: Edges, dtype: np.dtype, place: int, written: Passed) -> np.ndarray:
    box, whole = _chunk(new, place), _whole(old)
    out = np.empty([span.stop - span.start for span in box], dtype)
    for scratch, pieces in itertools.groupby(_pieces(box, old), lambda one: written.files[one[0]]):
        with scratch.open() as file:
            for _, chunk, overlap in pieces:
                file.seek((_offset(chunk, whole) + _offset(overlap, chunk)) * dtype.itemsize)
                part = out[_within(overlap, box)]
                part[...] = np.frombuffer(file.read(part.nbytes), dtype).reshape(part.shape)
    return out
