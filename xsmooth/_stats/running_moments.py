"""Running variances, covariances and correlations, in any geometry."""

from functools import partial

import numpy as np

from .._model.axis import AxisGeometry, SharedAxis
from .._model.geometry import Geometry
from .._model.options import Fit, Moment, result_dtype
from .._numba.axis.window_batches import shares_windows
from .._numba.batching import Batch, take_batch
from .._numba.simd import LANES, vectors
from .._numba.spread.along_axis import moments_in_panels, suits_panels
from .._numba.spread.central import sum_centrally
from .._numba.spread.products import Request, form_products, from_means
from .samples import Samples, for_each_samples
from .smoothing import smooth
from .window_statistics import for_each_tiles, masses, plain_mean

# Samples that a series' typical value is the median of.
_PICKS = 31


def running_moment(
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: Geometry,
    fit: Fit,
    threads: int,
    other: np.ndarray | None,
    moment: Moment,
) -> np.ndarray:
    """The moment at each target, over the samples that are valid in the values and in `other`."""
    shape = (*values.shape[: -geometry.ndim], *geometry.target_shape)
    out = np.empty_like(values, result_dtype(values.dtype), shape=shape, subok=False)
    fit, request = plain_mean(fit), Request.of(moment, weights is not None)
    if isinstance(geometry, AxisGeometry) and suits_panels(geometry, fit):
        is_whole = isinstance(geometry, SharedAxis) and len(geometry.target_list) == geometry.size
        if not (is_whole and values.size and shares_windows(geometry, fit)):
            # Series that have their own windows find them from the values, and skip their gaps.
            out[...] = np.nan
            values = values if other is None else np.where(np.isfinite(other), values, np.nan)
        arrays = [array for array in (values, other, weights) if array is not None]
        moments_in_panels(arrays, geometry, fit, threads, request, out)
        return out

    if weights is not None:  # Their products must stay in range.
        weights = weights / np.fmax.reduce(weights, axis=None, dtype=float, initial=1e-300)

    def work(batch: Batch, samples: Samples) -> None:
        variables = [samples.values]
        if other is not None:
            paired = np.broadcast_to(take_batch(other, batch), values[batch].shape)
            variables.append(paired.astype(float, order="C").reshape(samples.values.shape))
            np.putmask(samples.values, ~np.isfinite(variables[1]), np.nan)
        out[batch] = _by_smoother(samples, variables, fit, request).reshape(out[batch].shape)

    for_each_samples(work, values, weights, geometry, threads, copies=request.products)
    return out


def _typical(values: np.ndarray) -> np.ndarray:
    """A value of each series that is no outlier, or 0."""
    picks = np.sort(values[:, :: max(values.shape[1] // _PICKS, 1)])
    counts = np.count_nonzero(picks == picks, axis=1)
    typical = picks[np.arange(len(picks)), counts // 2]
    typical[counts == 0] = np.fmin.reduce(values[counts == 0], axis=1)
    return np.nan_to_num(typical, posinf=0, neginf=0)


def _by_smoother(
    samples: Samples, variables: list[np.ndarray], fit: Fit, request: Request
) -> np.ndarray:
    """From the smoother's means of the products, which it takes as further series."""
    count, size = len(samples.values), samples.values.size
    products = np.empty((request.products, max(size, LANES)))
    for one, row in zip(variables, products, strict=False):
        np.subtract(one, _typical(one)[:, None], out=row[:size].reshape(one.shape))
    form_products(request, products)
    means = smooth(
        products[:, :size].reshape(-1, count, *samples.shape),
        None if samples.weights is None else samples.shaped(samples.weights)[None],
        samples.geometry.map_series(lambda array: array[None]),
        fit,
        samples.threads,
    ).reshape(request.products, -1)
    del products

    size = means.shape[1]
    squares = means[0]
    if request.ddof:
        few, kinds = samples.distinct()
        squares = few.smoother(fit).squares()[kinds].ravel()
    if size < LANES:
        means, squares = np.pad(means, [(0, 0), (0, LANES)]), np.pad(squares, (0, LANES))
    doubts, out = np.zeros(len(squares), np.uint8), np.empty(len(squares))
    from_means(np.ascontiguousarray(means), squares, request, doubts, out)
    if doubts.any():
        arrays = (one.ravel() for one in (variables[0], variables[-1], masses(samples)))
        space = request._replace(weighted=True), doubts, vectors(1), out
        marks = doubts[:size].reshape(count, -1)
        for_each_tiles(partial(sum_centrally, *arrays, *space), samples, fit, marks)
    return out[:size]
