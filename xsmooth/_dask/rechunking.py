"""Bring arrays into blocks that suit a window, of bounded size, and back."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import dask
import dask.array as dsa
import numpy as np
from dask.utils import parse_bytes

from .arrays import Chunks, leading_chunks
from .halos import merge_chunks, split_chunks


def regroup(
    arrays: Sequence[Any], lengths: Mapping[int, int], whole: bool = False, growth: float = 1.0
) -> list[Any]:
    """Chunk the arrays alike, so that blocks of `lengths` along some axes fit `array.chunk-size`.

    Chunks are split along the other axes only as far as that needs, and no smaller than they came.
    With `whole`, the given axes become single chunks; otherwise they are left to the halos.
    Blocks whose results are `growth` times their size are that much smaller.
    """
    first, chunks = arrays[0], leading_chunks(arrays)
    given = math.prod(map(max, chunks))
    cells = max(cells_in_a_chunk(first.dtype), given if whole else 2 * given)
    cells = int(cells / max(growth, 1))
    for length in lengths.values():
        cells //= max(length, 1)
    others = [axis for axis in range(first.ndim) if axis not in lengths]
    wanted: dict[int, Any] = dict(enumerate(chunks)) | split_chunks(chunks, others, cells)
    regrouped: list[Any] = []
    for array in arrays:
        if array is None:
            regrouped.append(None)
            continue
        own = {
            axis: -1 if size != first.shape[axis] or (whole and axis in lengths) else wanted[axis]
            for axis, size in enumerate(array.shape)
        }
        if not isinstance(array, dsa.Array):
            regrouped.append(dsa.from_array(array, tuple(own.values())))
            continue
        if not whole and any(wanted[axis] != chunks[axis] for axis in others):
            # Splitting joined chunks takes far fewer tasks than splitting each short one.
            array = _joined(array, array.chunks, lengths)
            own |= {axis: array.chunks[axis] for axis in lengths}
        regrouped.append(rechunk(array, own, locally=not whole))
    return regrouped


def cells_in_a_chunk(dtype: np.dtype) -> int:
    return parse_bytes(dask.config.get("array.chunk-size")) // dtype.itemsize


def small_block(dtype: np.dtype) -> int:
    """The cells in a block whose size is free to choose. Each thread holds several at once."""
    return max(cells_in_a_chunk(dtype) // 8, 1)


def column_cells(chunks: Chunks, axes: Sequence[int]) -> int:
    """The cells in the chunks that one line along `axes` runs through."""
    return math.prod((sum if axis in axes else max)(sizes) for axis, sizes in enumerate(chunks))


def is_bulky(array: Any) -> bool:
    return bool(array.size > 2 * cells_in_a_chunk(array.dtype))


def join_short(chunks: Chunks, lengths: Mapping[int, int], cells: int) -> Chunks:
    """Join chunks along some axes, up to half of `lengths` and to half of `cells`."""
    joined = list(chunks)
    for axis, length in lengths.items():
        across = math.prod(map(max, joined)) // max(*joined[axis], 1)
        shortest = min(cells // (2 * max(across, 1)), length // 2)
        joined[axis] = merge_chunks(joined[axis], shortest) or joined[axis]
    return tuple(joined)


def _joined(array: dsa.Array, chunks: Chunks, lengths: Mapping[int, int]) -> dsa.Array:
    return rechunk(array, join_short(chunks, lengths, cells_in_a_chunk(array.dtype)), locally=True)


def restore(array: dsa.Array, chunks: Chunks) -> dsa.Array:
    """Rechunk what `regroup` and halos have made, by way of joined chunks if that saves tasks."""
    pairs = list(enumerate(zip(array.chunks, chunks, strict=True)))
    if any(len(now) > len(wanted) for _, (now, wanted) in pairs):
        lengths = {axis: max(now) for axis, (now, wanted) in pairs if len(now) < len(wanted)}
        array = _joined(array, chunks, lengths)
    return rechunk(array, chunks, locally=True)


def rechunk(array: dsa.Array, chunks: Any, locally: bool) -> dsa.Array:
    """Rechunk; `locally` in one step of plain tasks, which stream and which slicing can cull."""
    options: dict[str, Any] = {"method": "tasks", "threshold": 1 << 40} if locally else {}
    return array.rechunk(chunks, **options)
