"""From a dict of tasks to a Dask array."""

from collections.abc import Mapping, Sequence
from typing import Any

import dask.array as dsa
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from .rechunking import Chunks


def as_dask_array(
    graph: Mapping[Any, Any], name: str, chunks: Chunks, dtype: Any, inputs: Sequence[Any]
) -> dsa.Array:
    """The array whose chunks are the tasks `(name, *index)`, which may use those of `inputs`."""
    layers = HighLevelGraph.from_collections(name, graph, dependencies=inputs)
    return dsa.Array(layers, name, chunks, meta=np.empty((0,) * len(chunks), dtype))
