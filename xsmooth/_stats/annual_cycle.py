"""Climatologies: fits along the time of year, where all years share a few positions."""

from dataclasses import replace

import numpy as np

from .._model.axis import AxisGeometry, SharedAxis, nearest
from .._model.options import Fit
from .._numba.axis.window_batches import new_outputs
from .._numba.batching import Batch, as_floats, for_each_batch, series_per_thread
from .._numba.pooling import BATCH_SERIES, pool_days
from .._numba.quantile.running import quantiles
from .smoothing import smooth

# Samples in a batch of quantiles, which holds the mean at each of them.
_QUANTILE_SAMPLES = 1 << 21


def seasonal_mean(
    values: np.ndarray, weights: np.ndarray | None, line: AxisGeometry, fit: Fit, threads: int
) -> np.ndarray:
    """`smooth`. A kernel average needs only each day's mean and weight, so it pools those first."""
    assert isinstance(line, SharedAxis)
    needs_samples = fit.degree or not fit.local or fit.circular or np.any(line.needed > 1)
    if (
        needs_samples
        or values.dtype.kind == "c"
        or not values.size
        or len(line.rows) < 2 * line.size
    ):
        return smooth(values, weights, line, fit, threads)
    rows, own = line.rows[line.originals], line.positions[line.originals]
    days = np.zeros(values.shape[-1], np.int64)
    days[rows] = np.cumsum(np.diff(own, prepend=own[0]) > 0)
    firsts = np.flatnonzero(np.diff(line.positions, prepend=-np.inf))
    pooled = replace(
        line,
        positions=line.positions[firsts],
        rows=days[line.rows[firsts]],
        originals=slice(*np.searchsorted(firsts, [line.originals.start, line.originals.stop])),
    )
    (out,) = new_outputs(values, 1, line.size)

    def work(
        batch: Batch, values: np.ndarray, weights: np.ndarray | None, pooled: SharedAxis
    ) -> None:
        weights = None if weights is None else as_floats(weights)
        means, mass = pool_days(as_floats(values), weights, rows, days)
        most = mass.max(axis=tuple(range(mass.ndim - 1)), keepdims=True)
        shared = ((mass == most) | (mass == 0)).all()
        out[batch] = smooth(means, most if shared else mass, pooled, fit)

    most = min(series_per_thread(values, line, threads), BATCH_SERIES)
    for_each_batch(work, values, weights, pooled, most, threads)
    return out


def seasonal_quantiles(
    values: np.ndarray,
    weights: np.ndarray | None,
    line: AxisGeometry,
    fit: Fit,
    threads: int,
    q: tuple[float, ...],
) -> np.ndarray:
    """Quantiles about the smooth mean. Every sample lies at one of the line's targets."""
    assert isinstance(line, SharedAxis)
    out = new_outputs(values, len(q), line.size)
    if not values.size or not len(line.rows):
        return out
    days = np.zeros(values.shape[-1], np.int64)
    days[line.rows[line.originals]] = line.outputs[
        nearest(line.targets, line.positions[line.originals])
    ]

    def work(
        batch: Batch, values: np.ndarray, weights: np.ndarray | None, line: SharedAxis
    ) -> None:
        mean = seasonal_mean(values, weights, replace(line, needed=1.0), fit, 1)
        about = mean.take(days, axis=-1), mean
        out[:, *batch] = quantiles(values, weights, line, fit, q=q, about=about)

    most = min(series_per_thread(values, line, threads), _QUANTILE_SAMPLES // values.shape[-1])
    for_each_batch(work, values, weights, line, most, threads)
    return out
