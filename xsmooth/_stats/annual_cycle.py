"""Climatologies: fits along the time of year, where all years share a few positions."""

import itertools
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from .._model.axis import AxisGeometry, SharedAxis, nearest
from .._model.options import ROUNDING, Fit
from .._model.turns import whole_turns
from .._numba.axis.window_batches import new_outputs
from .._numba.batching import Batch, as_floats, for_each_batch, series_per_thread
from .._numba.pooling import BATCH_SERIES, pool_days
from .._numba.quantile.running import quantiles
from .smoothing import blank_invalid, smooth

# Samples in a batch that is copied.
_COPIED_SAMPLES = 1 << 21
# A quantile that keeps its lowest or highest value for this share of the year is at a limit.
_LASTING = 1 / 12


class DayTable(NamedTuple):
    """All that a mean and a standard deviation need of the samples: arrays of (*series, days)."""

    #: The total weight of each day's valid samples, and their mean: NaN if there are none.
    mass: np.ndarray
    mean: np.ndarray
    #: Their mean square about that mean, if it was asked for.
    variance: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        weights: np.ndarray | None,
        days: np.ndarray,
        count: int,
        spread: bool,
    ) -> Self:
        """Pool any stretch of real series. `days` has each sample's, below `count`, or else -1."""
        weights = None if weights is None else as_floats(weights)
        return cls(*pool_days(as_floats(values), weights, days, count, spread))


def _sample_days(line: SharedAxis, length: int) -> np.ndarray:
    """For each of `length` samples, the place in the result of its day; -1 if it has no date."""
    days = np.full(length, -1)
    own = line.originals
    days[line.rows[own]] = line.outputs[nearest(line.targets, line.positions[own])]
    return days


def _line_of_days(line: SharedAxis, days: np.ndarray) -> SharedAxis:
    """The line whose samples are the rows of a `DayTable`, given `_sample_days`."""
    firsts = np.flatnonzero(np.diff(line.positions, prepend=-np.inf))
    return replace(
        line,
        position_list=line.positions[firsts],
        row_list=days[line.rows[firsts]],
        originals=slice(*np.searchsorted(firsts, [line.originals.start, line.originals.stop])),
        ordered=False,
    )


def _needs_samples(dtype: np.dtype, line: SharedAxis, fit: Fit) -> bool:
    """Whether the moments need more than a `DayTable`."""
    return bool(not fit.local or fit.circular or dtype.kind == "c" or np.any(line.needed > 1))


def _table_moments(table: DayTable, line: SharedAxis, fit: Fit) -> list[np.ndarray]:
    """The smooth mean and, if the table has variances, standard deviation; on `_line_of_days`."""
    mass = _shared_if_alike(table.mass)
    mean = _fit_mean(table.mean, mass, line, fit)
    if table.variance is None:
        return [mean]
    return [mean, _fit_spread(table.variance + (table.mean - mean) ** 2, mass, line, fit, mean)]


def _shared_if_alike(mass: np.ndarray) -> np.ndarray:
    """One row of weights is quicker, and serves all series that differ only in their empty days."""
    most = mass.max(axis=tuple(range(mass.ndim - 1)), keepdims=True)
    return most if ((mass == most) | (mass == 0)).all() else mass


def seasonal_moments(
    values: np.ndarray,
    weights: np.ndarray | None,
    line: AxisGeometry,
    fit: Fit,
    threads: int,
    spread: bool = False,
) -> list[np.ndarray]:
    """The smooth mean and, with `spread`, the smooth standard deviation about it."""
    assert isinstance(line, SharedAxis)

    def blank() -> list[np.ndarray]:
        return [new_outputs(one, 1, line.size)[0] for one in (values, values.real)[: 1 + spread]]

    if not values.size or not len(line.rows):
        return blank()
    days = _sample_days(line, values.shape[-1])
    pooled = _line_of_days(line, days)
    pools = len(pooled.rows) < len(line.rows) and not _needs_samples(values.dtype, line, fit)
    if not (pools or spread or _needs_blanking(values, weights, days)):
        return [_fit_mean(values, None, line, fit, threads)]
    out = blank()

    def work(
        batch: Batch, values: np.ndarray, weights: np.ndarray | None, line: SharedAxis
    ) -> None:
        if pools:
            found = _table_moments(DayTable.of(values, weights, days, line.size, spread), line, fit)
        else:
            found = _sample_moments(values, weights, line, fit, days, spread)
        for result, one in zip(out, found, strict=True):
            result[batch] = one

    most = BATCH_SERIES if pools else _COPIED_SAMPLES // values.shape[-1]
    most = min(series_per_thread(values, line, threads), most)
    for_each_batch(work, values, weights, pooled if pools else line, most, threads)
    return out


def _needs_blanking(values: np.ndarray, weights: np.ndarray | None, days: np.ndarray) -> bool:
    return weights is not None or values.dtype.kind != "f" or bool((days < 0).any())


def _sample_moments(
    values: np.ndarray,
    weights: np.ndarray | None,
    line: SharedAxis,
    fit: Fit,
    days: np.ndarray,
    spread: bool,
) -> list[np.ndarray]:
    """`_table_moments`, for the fits that need each sample."""
    if spread or _needs_blanking(values, weights, days):
        values = blank_invalid(values, weights, line)
    mean = _fit_mean(values, weights, line, fit)
    if not spread:
        return [mean]
    departures = values - mean.take(days, axis=-1)
    if fit.circular:  # The shorter way round.
        departures -= whole_turns(departures, fit.circular)
    return [mean, _fit_spread(np.abs(departures) ** 2, weights, line, fit, mean)]


def _fit_mean(
    values: np.ndarray, weights: np.ndarray | None, line: SharedAxis, fit: Fit, threads: int = 1
) -> np.ndarray:
    """A line stays within the range of the values, which are NaN where invalid."""
    mean = smooth(values, weights, line, fit, threads)
    if fit.degree == 1 and not fit.circular and values.dtype.kind != "c":
        ends = _extremes(values)
        if np.isinf(ends).any():
            ends = _extremes(np.where(np.isinf(values), np.nan, values))
        np.minimum(np.maximum(mean, ends[0], out=mean), ends[1], out=mean)  # Quicker than clip.
    return mean


def _extremes(values: np.ndarray) -> list[np.ndarray]:
    return [extreme.reduce(values, axis=-1, keepdims=True) for extreme in (np.fmin, np.fmax)]


def _fit_spread(
    squares: np.ndarray, weights: np.ndarray | None, line: SharedAxis, fit: Fit, mean: np.ndarray
) -> np.ndarray:
    """The root of their kernel average; a line through squares could reach 0 where they do not."""
    spread = np.sqrt(
        smooth(squares, weights, line, replace(fit, degree=0, iterations=0, circular=0))
    )
    spread[spread <= ROUNDING * (fit.circular or np.abs(mean))] = 0
    return spread


def seasonal_quantiles(
    values: np.ndarray,
    weights: np.ndarray | None,
    line: AxisGeometry,
    fit: Fit,
    threads: int,
    q: tuple[float, ...],
) -> np.ndarray:
    """Pool once, then again about that quantile's own curve, so that the slope cannot widen it."""
    assert isinstance(line, SharedAxis)
    out = new_outputs(values, len(q), line.size)
    if not values.size or not len(line.rows):
        return out
    days = _sample_days(line, values.shape[-1])

    def work(
        batch: Batch, values: np.ndarray, weights: np.ndarray | None, line: SharedAxis
    ) -> None:
        unlimited = replace(line, needed=1.0)
        values = np.ascontiguousarray(values)  # Each pass reads it series by series.
        curves = quantiles(values, weights, unlimited, fit, q=q)
        if not fit.window.adaptive:  # Else the windows count samples, which the curves have not.
            curves = _smooth_curves(curves, values, weights, days, unlimited, fit)
        for level, curve, result in zip(q, curves, out, strict=True):
            about = curve.take(days, axis=-1), curve
            result[batch] = quantiles(values, weights, line, fit, q=(level,), about=about)[0]

    most = min(series_per_thread(values, line, threads), _COPIED_SAMPLES // values.shape[-1])
    for_each_batch(work, values, weights, line, most, threads)
    order = np.argsort(q)  # About different curves, quantiles of a few samples may cross.
    for lower, upper in itertools.combinations(order, 2):
        crossed = out[lower] > out[upper]
        out[lower][crossed], out[upper][crossed] = out[upper][crossed], out[lower][crossed]
    return out


def _smooth_curves(
    curves: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray | None,
    days: np.ndarray,
    line: SharedAxis,
    fit: Fit,
) -> np.ndarray:
    """Take the sampling noise out of pooled quantiles, of shape (levels, *series, days).

    Where they rest on a limit, such as no rain or full ice cover, they stay exactly there.
    """
    mass = DayTable.of(values, weights, days, line.size, False).mass
    given = np.where(mass > 0, curves.astype(float), np.nan)
    line, fit = _line_of_days(line, days), replace(fit, iterations=0)
    mass = _shared_if_alike(mass)[None]
    smoothed = smooth(given, mass, line, fit)
    if fit.degree == 1:
        # Where samples lie unevenly, pooling shifted the curves about as an average does again.
        shift = smoothed - smooth(given, mass, line, replace(fit, degree=0))
        smoothed = smooth(given + shift, mass, line, fit)
    moves = np.abs(smoothed - curves) > ROUNDING * np.abs(curves)
    for own, limit in zip(_extremes(curves), _extremes(values), strict=True):
        held = curves == own
        moves &= ~(held & (held.mean(axis=-1, keepdims=True) > _LASTING))
        moves &= (curves != limit) | (np.count_nonzero(values == limit, -1, keepdims=True) < 2)
    np.copyto(curves, smoothed, where=moves)
    return curves
