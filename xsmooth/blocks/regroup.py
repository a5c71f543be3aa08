"""Bring arrays into blocks that suit a window, of bounded size, and back."""

from collections.abc import Mapping, Sequence
from typing import Any

import dask
import dask.array as dsa
from dask.utils import parse_bytes

from .halos import split_chunks

Chunks = tuple[tuple[int, ...], ...]


def leading_chunks(arrays: Sequence[Any]) -> Chunks:
    """The chunks of the first array or, if it is in memory, those that the lazy ones suggest."""
    lazy = [array for array in arrays if isinstance(array, dsa.Array)]
    return tuple(
        next((array.chunks[axis] for array in lazy if array.shape[axis] == size), (size,))
        for axis, size in enumerate(arrays[0].shape)
    )


def regroup(
    arrays: Sequence[Any], lengths: Mapping[int, int], whole: bool = False
) -> list[dsa.Array | None]:
    """Chunk the arrays alike, so that blocks of `lengths` along some axes fit `array.chunk-size`.

    Chunks are split along the other axes only as far as that needs, and no smaller than they came.
    With `whole`, the given axes become single chunks; otherwise they are left to the halos.
    """
    first, chunks = arrays[0], leading_chunks(arrays)
    cells = parse_bytes(dask.config.get("array.chunk-size")) // first.dtype.itemsize
    given = 1
    for sizes in chunks:
        given *= max(sizes)
    cells = max(cells, given if whole else 2 * given)
    for length in lengths.values():
        cells //= max(length, 1)
    others = [axis for axis in range(first.ndim) if axis not in lengths]
    wanted: dict[int, Any] = dict(enumerate(chunks)) | split_chunks(chunks, others, cells)
    regrouped: list[dsa.Array | None] = []
    for array in arrays:
        if array is None:
            regrouped.append(None)
            continue
        own = {
            axis: -1 if size != first.shape[axis] or (whole and axis in lengths) else wanted[axis]
            for axis, size in enumerate(array.shape)
        }
        if isinstance(array, dsa.Array):
            regrouped.append(rechunk(array, own, locally=not whole))
        else:
            regrouped.append(dsa.from_array(array, tuple(own.values())))
    return regrouped


def rechunk(array: dsa.Array, chunks: Any, locally: bool) -> dsa.Array:
    """Rechunk; `locally` in one step of plain tasks, which stream and which slicing can cull."""
    return (
        array.rechunk(chunks, method="tasks", threshold=1 << 40)
        if locally
        else array.rechunk(chunks)
    )
