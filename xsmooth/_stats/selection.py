"""The scores of candidate bandwidths along one axis, for a block of whole series."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._model.axis import AxisGeometry
from .._model.inference_options import Search
from .._model.options import Fit
from .._numba.axis.influence import find_leverage
from .._numba.batching import Batch
from .._numba.simd import allocating
from . import bands, criteria
from .bundle import Bundle, Sequence, for_each_bundle

# Correlation times, in typical steps, between which the likelihood is interpolated.
_TIMES = np.exp(np.arange(-5.6, 9.3, 0.1))
# Steps that agree in their first six bits share their sums.
_DROPPED_BITS = 47


def score_candidates(
    values: np.ndarray,
    weights: np.ndarray | None,
    layout: AxisGeometry,
    fit: Fit,
    search: Search,
    threads: int = 1,
    progress: Callable[[int], object] = int,
) -> np.ndarray:
    """Along the last axis, each series' scores and then its number of valid samples.

    `progress` is told the number of series each time that a candidate is done with some.
    """
    out = np.full((*values.shape[:-1], len(search.shares) + 1), np.nan)
    out[..., -1] = 0

    def work(slab: Batch, bundle: Bundle) -> None:
        found = _score_bundle(bundle, fit.at_samples(), search, progress)
        out[slab] = found.reshape(out[slab].shape)

    for_each_bundle(work, values, weights, layout, threads)
    return out


def _score_bundle(
    bundle: Bundle, fit: Fit, search: Search, progress: Callable[[int], object]
) -> np.ndarray:
    count, (firsts, kinds) = bands.count_valid(bundle.values), bundle.distinct()
    few = bundle.pick(firsts)
    likelihood = _Likelihood(bundle.sequence(), bundle.weights) if search.correlated else None

    robustness = None

    def diagnose(bandwidth: float, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
        """The residuals of every series, and the leverage of the few."""
        nonlocal robustness
        layout = replace(bundle.own_layout, bandwidth=bandwidth)
        residuals = bundle.less(bundle.smooth(layout, fit), fit)
        if fit.iterations:
            robustness = bundle.robustness(layout, fit)
            residuals = bands.pseudo_residuals(residuals, robustness)
        return residuals, find_leverage(few, replace(few.own_layout, bandwidth=bandwidth), fit)

    scores = np.empty((len(count), len(search.shares)))
    for column, share in enumerate(search.shares):
        if share in search.shares[column + 1 :]:  # Only the last of a repeated candidate counts.
            scores[:, column] = np.inf
            continue
        bandwidth = share * float(np.max(bundle.layout.bandwidth))
        residuals, leverage = diagnose(bandwidth, fit)
        if likelihood is not None:
            innovation = likelihood.innovation(residuals)
            scores[:, column] = criteria.ar1_score(innovation, bands.total(leverage)[kinds], count)
        else:
            leverage = leverage[kinds]
            for degree in range(fit.degree - 1, -1, -1) if search.criterion == "loo" else ():
                # Without its own sample, a thin window falls back on a lower degree.
                if (thin := leverage > criteria.FULL_LEVERAGE).any():
                    lower = diagnose(bandwidth, replace(fit, degree=degree))
                    residuals[thin], leverage[thin] = lower[0][thin], lower[1][kinds][thin]
            scores[:, column] = criteria.white_score(
                search.criterion, residuals, bundle.weights, leverage
            )
        progress(len(count))
    # What even the widest window fits to rounding has no noise to choose by.
    rounding = bands.rounding_level(bundle.values, bundle.weights, robustness)
    scores[bands.sum_of_squares(residuals, bundle.weights) <= rounding] = np.nan
    return np.column_stack([scores, count])


class _Likelihood:
    """The Gaussian AR(1) likelihood of residuals, from sums over the steps of each length."""

    def __init__(self, sequence: Sequence, weights: np.ndarray | None) -> None:
        self._places, self._bounds = sequence.places, sequence.bounds
        self._root = np.ones(len(self._places))
        if weights is not None:
            self._root = np.sqrt(weights.take(self._places))
        codes = (sequence.steps.view(np.int64) >> (_DROPPED_BITS - 1)) + 1 >> 1
        used = np.bincount(codes - codes.min()) > 0
        self._kinds = (used.cumsum() - 1)[codes - codes.min()]
        steps = ((np.flatnonzero(used) + codes.min()) << _DROPPED_BITS).view(float)
        decay = steps[:, None] / _TIMES
        link, fresh = np.exp(-decay), -np.expm1(-2 * decay)
        self._table = np.stack([1 / fresh, -2 * link / fresh, link**2 / fresh, np.log(fresh)], 1)

    def innovation(self, residuals: np.ndarray) -> np.ndarray:
        """The variance that the best correlation time leaves, with the cost of that time."""
        arrays = self._places, self._bounds, self._root, self._kinds, self._table
        squares, logs = _sum_innovations(residuals.reshape(-1), *arrays)
        count = np.diff(self._bounds)[:, None]
        profile = np.log(squares / count) + (logs + criteria.CORRELATION_COST * _TIMES) / count
        best = profile.argmin(axis=-1).clip(1, len(_TIMES) - 2)
        left, middle, right = np.take_along_axis(profile, best[:, None] + [-1, 0, 1], -1).T
        bend = left - 2 * middle + right
        dips = (middle < left) & (middle < right)
        least = np.where(dips, middle - (right - left) ** 2 / (8 * bend), profile.min(axis=-1))
        return np.exp(least)


@allocating
def _sum_innovations(
    residuals: np.ndarray,
    places: np.ndarray,
    bounds: np.ndarray,
    root: np.ndarray,
    kinds: np.ndarray,
    table: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """S and the sum of log(1 - a^2), for each series and correlation time."""
    squares, logs = np.zeros((2, len(bounds) - 1, table.shape[2]))
    sums = np.zeros((len(table), 4))
    for series in range(len(bounds) - 1):
        last = 0.0
        for i in range(bounds[series], bounds[series + 1]):
            r, kind = residuals[places[i]] * root[i], kinds[i]
            if i == bounds[series]:
                squares[series] = r * r
            else:
                sums[kind, 0] += r * r
                sums[kind, 1] += r * last
                sums[kind, 2] += last * last
                sums[kind, 3] += 1
            last = r
        for kind in range(len(table)):
            now, both, before, count = sums[kind]
            for t in range(table.shape[2] if count else 0):
                one = table[kind]
                squares[series, t] += now * one[0, t] + both * one[1, t] + before * one[2, t]
                logs[series, t] += count * one[3, t]
            sums[kind] = 0
    return squares, logs
