"""Running variances, covariances and correlations, in any geometry."""

from dataclasses import replace

import numpy as np

from .._model.axis import AxisGeometry, SharedAxis
from .._model.geometry import Geometry
from .._model.kernels import UNIFORM
from .._model.options import Fit, Moment, result_dtype
from .._numba.batching import Batch, take_batch
from .._numba.simd import vectors
from .._numba.spread.central import central_products
from .._numba.spread.sliding import sliding_moments
from .._numba.tiles import Tiles
from .samples import Samples, for_each_samples
from .window_statistics import for_each_tiles, masses, plain_mean

# A variance below this share of the mean square has lost that many digits of its 15. It is then
# summed again, about its window's own mean.
_LEAST_SHARE = 1e-5
# Offsets are capped, so that their squares stay finite; a window that holds one is summed again.
_LARGEST_OFFSET, _SUSPECT_SQUARE = 1e150, 1e200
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
    if weights is not None:  # Their squares must stay in range.
        weights = weights / np.fmax.reduce(weights, axis=None, dtype=float, initial=1e-300)
    slides = (
        isinstance(geometry, AxisGeometry) and fit.window.kernel.code == UNIFORM and not fit.fill
    )
    is_shared = isinstance(geometry, SharedAxis) and len(geometry.targets) == geometry.size
    if not (slides and is_shared) or fit.window.adaptive or geometry.series_arrays():
        # Series that have their own windows find them from the values, and skip their gaps.
        out[...] = np.nan
        if other is not None:
            values = np.where(np.isfinite(other), values, np.nan)
    if slides:
        assert isinstance(geometry, AxisGeometry)
        sliding_moments(values, weights, geometry, fit, threads, other, moment, out)
        return out

    def work(batch: Batch, first: Samples) -> None:
        second = first
        if other is not None:
            paired = np.broadcast_to(take_batch(other, batch), values[batch].shape)
            paired = paired.astype(float, order="C").reshape(first.values.shape)
            second = replace(first, values=np.where(np.isnan(first.values), np.nan, paired))
        out[batch] = _from_means(first, second, plain_mean(fit), moment).reshape(out[batch].shape)

    for_each_samples(work, values, weights, geometry, threads)
    return out


class _Centred:
    """One variable less a typical value of each series, with its running mean and variance."""

    def __init__(self, samples: Samples, fit: Fit) -> None:
        self.offsets = samples.values - _typical(samples.values)[:, None]
        self.offsets.clip(-_LARGEST_OFFSET, _LARGEST_OFFSET, out=self.offsets)
        self.mean = replace(samples, values=self.offsets).smooth(fit)
        square = replace(samples, values=self.offsets**2).smooth(fit)
        self.variance = square - self.mean**2
        self.doubtful = (self.variance < _LEAST_SHARE * square) | (square > _SUSPECT_SQUARE)


def _typical(values: np.ndarray) -> np.ndarray:
    """A value of each series that is no outlier, or 0."""
    picks = np.sort(values[:, :: max(values.shape[1] // _PICKS, 1)])
    counts = np.count_nonzero(picks == picks, axis=1)
    typical = picks[np.arange(len(picks)), counts // 2]
    typical[counts == 0] = np.fmin.reduce(values[counts == 0], axis=1)
    return np.nan_to_num(typical)


def _from_means(first: Samples, second: Samples, fit: Fit, moment: Moment) -> np.ndarray:
    """By the smoother's own sums, and window by window only where those cancel."""
    x = _Centred(first, fit)
    found, doubtful = x.variance, x.doubtful
    redone = [(first, first, x.variance)]
    if second is not first:
        y = _Centred(second, fit)
        found = replace(first, values=x.offsets * y.offsets).smooth(fit) - x.mean * y.mean
        doubtful = doubtful | y.doubtful
        redone = [(first, second, found)]
        if moment.name == "corr":
            redone += [(first, first, x.variance), (second, second, y.variance)]
    if doubtful.any():
        missing, mass = np.isnan(x.mean), masses(first)

        def sum_again(tiles: Tiles) -> None:
            for one, another, out in redone:
                marks = doubtful.view(np.uint8)
                central_products(tiles, one.values, another.values, mass, marks, vectors(1), out)

        for_each_tiles(sum_again, first, fit, doubtful)
        found[missing] = np.nan
    if moment.name == "corr":
        scale = np.sqrt(x.variance) * np.sqrt(y.variance)
        return np.where(scale > 0, found / scale, np.nan).clip(-1, 1)
    if second is first:
        np.maximum(found, 0, out=found)
    if moment.ddof:
        few, kinds = first.distinct()
        spare = 1 - moment.ddof * few.smoother(fit).squares()
        found /= np.where(spare > 1e-12, spare, np.nan)[kinds]
    return np.sqrt(found) if moment.name == "std" else found
