"""The windows across several dimensions as `Tiles`."""

from collections.abc import Callable

import numpy as np

from ..._model.options import Fit
from ..._model.space import SpatialGeometry, refuse_if_large
from ..batching import run_jobs
from ..simd import VECTOR_BYTES
from ..tiles import Tiles
from .lattice import scattered
from .traversal import _indices_by_key, _query_windows

# Terms and targets listed at a time, so that their weights stay in cache for all the series.
_TERMS, _TARGETS = 1 << 14, 1 << 10


def list_spatial_tiles(
    work: Callable[[Tiles], None],
    values: np.ndarray,
    space: SpatialGeometry,
    fit: Fit,
    marks: np.ndarray,
    threads: int,
) -> None:
    """Call `work` on tiles that cover the marked targets.

    values, marks : (series, samples) and (series, targets); the values are NaN where invalid.
    """
    valid, lattice = values == values, scattered(space)
    radii = np.broadcast_to(space.radius, (len(values), *space.target_shape))
    keys = (
        (
            radii[series].tobytes() if radii.strides[0] else b"",
            np.packbits(valid[series]).tobytes() if fit.window.adaptive else b"",
        )
        for series in range(len(values))
    )

    def list_shared(series: np.ndarray) -> None:
        radius = np.where(marks[series].any(axis=0), radii[series[0]].reshape(-1), np.nan)
        query, targets = _query_windows(lattice, valid[series].any(axis=0), radius, fit, threads)
        if query is None:
            return
        widest = int(query.counts.max())
        refuse_if_large(3 * widest * VECTOR_BYTES, f"a window of about {widest:,} samples")
        starts = series * values.shape[1], series * marks.shape[1]

        def list_block(part: slice) -> None:
            pairs = query.pairs(part, with_offsets=False)
            work(Tiles(*starts, targets[part], pairs.starts, pairs.samples, pairs.weights))

        run_jobs(list_block, query.blocks(_TERMS, _TARGETS), threads)

    for series in _indices_by_key(keys):
        list_shared(series)
