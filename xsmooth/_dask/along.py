"""Map a function of whole windows along one axis of arrays in memory or on Dask."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array as dsa
import numpy as np
from dask.system import cpu_count

from .._model.axis import SharedAxis
from .._model.options import Fit
from .halos import Halos, merge_chunks
from .overlap import map_halos
from .rechunking import cells_in_a_chunk, is_bulky, leading_chunks, rechunk, regroup


def is_lazy(*arrays: Any) -> bool:
    return any(isinstance(array, dsa.Array) for array in arrays)


def available_threads() -> int:
    """Threads for in-memory work: Dask's `num_workers`, or the cores that the process may use."""
    return int(dask.config.get("num_workers", None) or cpu_count())


def map_series(
    function: Callable[..., np.ndarray],
    arrays: Sequence[Any],
    axis: int,
    size: int,
    payload: Any,
    *,
    name: str,
    dtype: np.dtype,
    leading: tuple[int, ...] = (),
) -> dsa.Array:
    """Call `function(*blocks, payload)` on whole series; the result has `size` along the axis."""
    length, chunks = arrays[0].shape[axis], list(leading_chunks(arrays))
    gathered = regroup(arrays, {axis: max(length, size)}, whole=True)
    axes = list(range(len(chunks)))
    new = list(range(len(chunks), len(chunks) + len(leading)))
    pairs = [item for array in gathered for item in (array, None if array is None else axes)]
    result = dsa.blockwise(
        function, new + axes, *pairs, dask.delayed(payload, pure=True, traverse=False), None,
        token=name, align_arrays=False, adjust_chunks={axis: size},
        new_axes=dict(zip(new, leading, strict=True)),
        meta=np.empty((0,) * len(new + axes), dtype),
    )  # fmt: skip
    if size != length:
        cells = np.prod([max(sizes) for sizes in chunks]) / max(*chunks[axis], 1)
        chunks[axis] = max(*chunks[axis], int((1 << 22) // max(cells, 1)), 1)  # type: ignore[call-overload]
    return rechunk(result, (*leading, *chunks), locally=False)


def map_windows(
    function: Callable[..., np.ndarray],
    arrays: Sequence[Any],
    axis: int,
    line: SharedAxis,
    fit: Fit,
    *,
    name: str,
    dtype: np.dtype,
    leading: tuple[int, ...] = (),
) -> dsa.Array:
    """Call `function(*blocks, part_of_line)` on blocks with halos, for an ordered line."""
    chunks = list(leading_chunks(arrays))
    wanted = chunks[axis] if line.at is None else _target_chunks(line, chunks[axis])
    across = math.prod(max(sizes) for other, sizes in enumerate(chunks) if other != axis)
    # Longer blocks redo less of their halos, but make a slice read more.
    cheap = cells_in_a_chunk(arrays[0].dtype) // (4 * across) if is_bulky(arrays[0]) else 0
    halos = {axis: plan_halos(line, fit, wanted, cheap)}
    if line.at is not None:
        chunks[axis] = dsa.core.normalize_chunks(max(wanted), (line.size,))[0]  # Zarr needs even.
    result = map_halos(function, arrays, halos, chunks, name=name, dtype=dtype, leading=leading)
    if line.at is not None and (np.diff(line.outputs) < 0).any():
        unsorted = dsa.take(result, np.argsort(line.outputs), axis=axis + len(leading))
        return rechunk(unsorted, result.chunks, locally=True)
    return result


def plan_halos(line: SharedAxis, fit: Fit, wanted: tuple[int, ...], cheap: int = 0) -> Halos:
    """The sources and the part of the line for chunks of targets, merged where they are short.

    Merged chunks of up to `cheap` steps are small enough to be made longer than they must be.
    """
    cuts = np.cumsum((0, *filter(None, wanted)))
    starts, stops = line.sources(fit, cuts)
    # Chunks much shorter than their halos would each redo the same work.
    halo = int(np.median(stops - starts - np.diff(cuts))) if line.at is None else 0
    roomy = max(halo, min(3 * halo, cheap))
    merged = merge_chunks(wanted, roomy if 2 * max(wanted) < halo else halo // 4)
    cuts = np.cumsum((0, *merged))
    starts, stops = line.sources(fit, cuts)
    parts = [
        line.part(slice(*targets), slice(*sources))
        for targets, sources in zip(
            zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True),
            zip(starts.tolist(), stops.tolist(), strict=True),
            strict=True,
        )
    ]
    return Halos(merged, starts - line.originals.start, stops - line.originals.start, parts)


def _target_chunks(line: SharedAxis, chunks: tuple[int, ...]) -> tuple[int, ...]:
    """Group the targets by the source chunk that they lie in, in chunks not much longer."""
    edges = np.cumsum([size for size in chunks if size])[:-1]
    cuts = np.searchsorted(line.targets, line.positions[line.originals][edges])
    longest = max(4 * max(chunks), 256)
    sizes: list[int] = []
    for size in np.diff(cuts, prepend=0, append=line.size).tolist():
        sizes += [longest] * (size // longest) + [size % longest]
    return tuple(filter(None, sizes))
