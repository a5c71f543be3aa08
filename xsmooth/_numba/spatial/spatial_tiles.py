"""The windows across several dimensions as `Tiles`."""

from collections.abc import Callable

import numpy as np

from ..._model.kernels import KERNELS
from ..._model.options import Fit
from ..._model.space import SpatialGeometry, refuse_if_large
from ..batching import run_jobs
from ..sharing import indices_by_key
from ..simd import LANES, VECTOR_BYTES
from ..tiles import Tiles
from .lattice import find_lattice, scattered
from .shifted_tiles import shift_along_rows
from .target_windows import query_windows

# Terms and targets listed at a time, so that their weights stay in cache for all the series.
_TERMS, _TARGETS = 1 << 14, 1 << 10
# With more than this share of the targets marked, listing whole rows of a grid is cheaper.
_DENSE = 0.05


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
    kernel = fit.window.kernel
    valid = values == values
    radii = np.broadcast_to(space.radius, (len(values), *space.target_shape))
    keys = (
        (
            radii[series].tobytes() if radii.strides[0] else b"",
            np.packbits(valid[series]).tobytes() if fit.window.adaptive else b"",
        )
        for series in range(len(values))
    )

    def list_shared(series: np.ndarray) -> None:
        radius, wanted = radii[series[0]].reshape(-1), marks[series].any(axis=0)
        lattice = scattered(space)
        if not fit.window.adaptive and (radius == radius[0]).all() and radius[0] > 0:
            if wanted.mean() > _DENSE:  # A kernel that is no product keeps each window whole.
                lattice = find_lattice(space, KERNELS["uniform"], radius[0] * kernel.support)
        radius = np.where(wanted, radius, np.nan) if lattice.columns is None else radius[:1]
        query, targets = query_windows(lattice, valid[series].any(axis=0), radius, fit, threads)
        if query is None:
            return
        widest = int(query.counts.max())
        refuse_if_large(
            (3 if lattice.columns is None else 8 * LANES) * widest * VECTOR_BYTES,
            f"a window of about {widest:,} samples",
        )
        starts = series * values.shape[1], series * marks.shape[1]

        def list_block(part: slice) -> None:
            pairs = query.pairs(part, with_offsets=False)
            if lattice.columns is None:
                terms = pairs.starts, pairs.samples, pairs.weights, pairs.starts
                work(Tiles(*starts, targets[part], *terms))
                return
            for tile, rows in enumerate(
                np.split(targets[part], range(LANES, len(targets[part]), LANES))
            ):
                own = slice(pairs.starts[tile], pairs.starts[tile + 1])
                for listed in shift_along_rows(
                    lattice, rows, pairs.samples[own], pairs.weights[own]
                ):
                    work(Tiles(*starts, *listed))

        run_jobs(
            list_block,
            query.blocks(_TERMS, _TARGETS if lattice.columns is None else 8 * LANES),
            threads,
        )

    for series in indices_by_key(keys):
        list_shared(series)
