"""Dask arrays: which are lazy, their chunks, and new ones from tasks."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dask.array as dsa
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from .._model.estimator import Output

Chunks = tuple[tuple[int, ...], ...]


def leading_chunks(arrays: Sequence[Any]) -> Chunks:
    """The chunks of the first array or, if it is in memory, those that the lazy ones suggest."""
    lazy = [array for array in arrays if isinstance(array, dsa.Array)]
    return tuple(
        next((array.chunks[axis] for array in lazy if array.shape[axis] == size), (size,))
        for axis, size in enumerate(arrays[0].shape, -arrays[0].ndim)
    )


def is_lazy(*arrays: Any) -> bool:
    return any(isinstance(array, dsa.Array) for array in arrays)


def as_dask_array(
    graph: Mapping[Any, Any], name: str, chunks: Chunks, dtype: Any, inputs: Sequence[Any]
) -> dsa.Array:
    """The array whose chunks are the tasks `(name, *index)`, which may use those of `inputs`."""
    layers = HighLevelGraph.from_collections(name, graph, dependencies=inputs)
    return dsa.Array(layers, name, chunks, meta=np.empty((0,) * len(chunks), dtype))


def pick_output(
    blocks: dsa.Array,
    name: str,
    output: Output,
    prefix: str,
    sizes: Mapping[int, int] | None = None,
    pick: Callable[[Any, str], np.ndarray] = operator.getitem,
) -> dsa.Array:
    """One output, from blocks that each hold all of them by name; it may have other `sizes`."""
    axes = list(range(blocks.ndim))
    new = dict(enumerate(output.leading.values(), blocks.ndim))
    return dsa.blockwise(
        pick, [*new, *axes], blocks, axes, name, None,
        token=f"{prefix}-{name}", adjust_chunks=sizes, new_axes=new,
        meta=np.empty((0,) * (len(new) + len(axes)), output.dtype),
    )  # fmt: skip
