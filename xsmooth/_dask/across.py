"""Map a function of whole windows over the last axes of Dask arrays, with halos along each."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import dask.array as dsa
import numpy as np

from .._model.axis import SharedAxis
from .._model.options import Fit
from .along import plan_halos
from .halos import Halos, merge_chunks
from .overlap import map_halos
from .rechunking import cells_in_a_chunk, leading_chunks, rechunk


def map_regions(
    function: Callable[..., np.ndarray],
    arrays: Sequence[Any],
    lines: Sequence[SharedAxis | None],
    sizes: Sequence[int],
    fit: Fit,
    *,
    name: str,
    dtype: np.dtype,
    leading: tuple[int, ...] = (),
    together: int = 1,
) -> dsa.Array:
    """Call `function(*blocks, *parts_of_lines)`; an axis with no line stays whole, with no part.

    The result has `sizes` along the last axes. Up to `together` series are brought into one block,
    where finding the windows costs more than using them.
    """
    chunks, shape = list(leading_chunks(arrays)), arrays[0].shape
    first = len(shape) - len(lines)
    if 0 in (*shape, *sizes):
        return dsa.full((*leading, *shape[:first], *sizes), np.nan, dtype=dtype)
    halos, lengths = {}, {}
    for axis, (line, size) in enumerate(zip(lines, sizes, strict=True), first):
        halos[axis] = Halos((size,), [0], [shape[axis]], [None])
        if line is not None and len((cut := plan_halos(line, fit, chunks[axis])).chunks) > 1:
            # Parts that each read nearly all of the axis would only repeat work.
            mean = np.subtract(cut.stops, cut.starts).mean()
            if cut.longest <= shape[axis] and mean < 0.9 * shape[axis]:
                parts = zip(cut.payloads, cut.starts, strict=True)
                rows = [replace(part, rows=part.rows + start) for part, start in parts]
                halos[axis] = replace(cut, payloads=rows)
        lengths[axis] = halos[axis].longest
        chunks[axis] = chunks[axis] if size == shape[axis] else (size,)
    if together > 1 and first and isinstance(arrays[0], dsa.Array):
        room = cells_in_a_chunk(arrays[0].dtype)
        wanted = min(room // (2 * math.prod(lengths.values())), together)
        axis = int(np.argmax(shape[:first]))
        others = math.prod(max(chunks[other]) for other in range(first) if other != axis)
        merged = {axis: merge_chunks(chunks[axis], wanted // others)}
        arrays = [rechunk(arrays[0], merged, locally=True), *arrays[1:]]
    return map_halos(function, arrays, halos, chunks, name=name, dtype=dtype, leading=leading)
