"""Climatologies: fits along the time of year, where all years share a few positions."""

from dataclasses import replace

import numpy as np

from .._model.axis import AxisGeometry, SharedAxis, nearest
from .._model.options import Fit
from .._numba.axis.axis_smoother import as_floats, cut_layout, smooth
from .._numba.axis.window_batches import new_outputs
from .._numba.batching import Batch, cut_series, run_jobs, take_batch
from .._numba.linalg.sparse import new_panel
from .._numba.quantile.running import quantiles
from .._numba.simd import LANES, compiled, load, splat, store, where
from .._numba.views import View, gather, scatter

_GROUPS = 32
_ROWS = 64
_SAMPLES = 1 << 21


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

    def work(slab: Batch) -> None:
        part = as_floats(values[slab])
        given = None if weights is None else as_floats(take_batch(weights, slab))
        means, mass = _pool(part, given, rows, days)
        most = mass.max(axis=tuple(range(mass.ndim - 1)), keepdims=True)
        shared = ((mass == most) | (mass == 0)).all()
        out[slab] = smooth(means, most if shared else mass, cut_layout(pooled, slab), fit)

    most = min(-(-values.size // values.shape[-1] // threads), 4 * _GROUPS * LANES)
    run_jobs(work, cut_series(values, most), threads)
    return out


def _pool(
    values: np.ndarray, weights: np.ndarray | None, rows: np.ndarray, days: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the total weight of each day's valid samples; `rows` are in order of day."""
    data, count = View.of(values), int(days.max()) + 1
    mass = None if weights is None else View.of(np.broadcast_to(weights, values.shape))
    if data.along_rows and mass is None:
        rows = np.sort(rows)
        joined = (np.diff(data.rows[rows]) == 1) & (np.diff(days[rows]) == 1)
        runs = np.flatnonzero(np.r_[True, ~joined, True])
        means, totals = np.zeros((2, len(data.series), count))
        _add_runs(data.pick(rows=rows), days[rows], runs, means, totals)
        return means.reshape(*values.shape[:-1], count), totals.reshape(*values.shape[:-1], count)
    rows, groups = (np.sort(rows), 1) if data.along_rows else (rows, _GROUPS)
    groups = min(groups, -(-len(data.series) // LANES))
    panels = new_panel(groups, _ROWS), new_panel(groups, _ROWS if mass else 0)
    sums = new_panel(groups, count), new_panel(groups, count)
    out = np.moveaxis(np.empty((2, count, *values.shape[:-1])), 1, -1)
    results, blanks = [View.of(one, writeable=True) for one in out], np.zeros(groups * LANES)
    for first in range(0, len(data.series), groups * LANES):
        series = slice(first, first + groups * LANES)
        used = -(-len(data.series[series]) // LANES)
        sources = data.pick(series, rows), (mass or data).pick(series, rows)
        spaces = (panel[:used] for panel in (*panels, *sums))
        _add_days(*sources, mass is not None, days[rows], *spaces)
        for total, result in zip(sums, results, strict=True):
            scatter(total[:used], blanks, result.pick(series))
    return out[0], out[1]


@compiled
def _add_runs(
    data: View, days: np.ndarray, runs: np.ndarray, means: np.ndarray, totals: np.ndarray
) -> None:
    """For series that lie along memory: add each run of consecutive days as vectors."""
    for s in range(len(means)):
        for run in range(len(runs) - 1):
            first = runs[run]
            source = data.flat[data.series[s] + data.rows[first] :]
            sums, counts = means[s, days[first] :], totals[s, days[first] :]
            for i in range(runs[run + 1] - first):
                value = load(source, i)
                valid = abs(value) < np.inf
                store(sums, i, load(sums, i) + (value if valid else 0.0))
                store(counts, i, load(counts, i) + valid)
        for day in range(means.shape[1]):
            means[s, day] /= totals[s, day]


@compiled
def _add_days(
    data: View,
    mass: View,
    weighted: bool,
    days: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    totals: np.ndarray,
) -> None:
    height = means.shape[1]
    for at in range(len(means) * height):
        store(means, at, 0.0)
        store(totals, at, 0.0)
    for first in range(0, len(days), _ROWS):
        gather(View(data.flat, data.series, data.rows[first : first + _ROWS]), values)
        if weighted:
            gather(View(mass.flat, mass.series, mass.rows[first : first + _ROWS]), weights)
        for group in range(len(values)):
            product = total = splat(values, 0.0)
            last = min(first + _ROWS, len(days)) - 1
            for i in range(first, last + 1):
                row = group * values.shape[1] + i - first
                value = load(values, row)
                weight = load(weights, row) if weighted else splat(values, 1.0)
                valid = (abs(value) < np.inf) & (weight > 0.0)
                product += where(valid, weight * value, 0.0)
                total += where(valid, weight, 0.0)
                if i == last or load(days, i + 1) != load(days, i):
                    at = group * height + load(days, i)
                    store(means, at, load(means, at) + product)
                    store(totals, at, load(totals, at) + total)
                    product = total = splat(values, 0.0)
    for at in range(len(means) * height):
        store(means, at, load(means, at) / load(totals, at))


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

    def work(slab: Batch) -> None:
        part, given = cut_layout(line, slab), None if weights is None else take_batch(weights, slab)
        mean = seasonal_mean(values[slab], given, replace(part, needed=1.0), fit, 1)
        about = mean.take(days, axis=-1), mean
        out[:, *slab] = quantiles(values[slab], given, part, fit, q=q, about=about)

    most = min(-(-values.size // threads), _SAMPLES) // values.shape[-1]
    run_jobs(work, cut_series(values, most), threads)
    return out
