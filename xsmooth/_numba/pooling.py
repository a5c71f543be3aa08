"""The total weight, mean and variance of the samples that share each day of the year."""

import numpy as np

from .panels import new_panel
from .simd import LANES, compiled, load, splat, store, where
from .views import View, gather, scatter

# Groups of lanes, and rows, in the panels that are summed at a time: about what the caches hold.
_GROUPS, _ROWS = 32, 64
#: A few rounds of panels make a batch.
BATCH_SERIES = 4 * _GROUPS * LANES


def pool_days(
    values: np.ndarray, weights: np.ndarray | None, days: np.ndarray, count: int, spread: bool
) -> list[np.ndarray]:
    """The total weight, the mean and, with `spread`, the variance of each day's valid samples.

    days : (samples,); each one's day, below `count`, or -1 to leave it out.
    """
    data, rows = View.of(values), np.flatnonzero(days >= 0)
    mass = None if weights is None else View.of(np.broadcast_to(weights, values.shape))
    if data.along_rows and mass is None:
        joined = (np.diff(data.rows[rows]) == 1) & (np.diff(days[rows]) == 1)
        runs = np.flatnonzero(np.r_[True, ~joined, True][: len(rows) + 1])
        out = np.zeros((2 + spread, len(data.series), count))
        for power in range(1, len(out)):
            out[0] = 0
            _add_runs(
                data.pick(rows=rows), days[rows], runs, power == 2, out[1], out[power], out[0]
            )
        return list(out.reshape(-1, *values.shape[:-1], count))
    if not data.along_rows:
        rows = rows[np.argsort(days[rows].astype(np.int16), kind="stable")]
    groups = min(1 if data.along_rows else _GROUPS, -(-len(data.series) // LANES))
    panels = new_panel(groups, _ROWS), new_panel(groups, _ROWS if mass else 0)
    sums = [new_panel(groups, count) for _ in range(2 + spread)]
    out = np.moveaxis(np.empty((len(sums), count, *values.shape[:-1])), 1, -1)
    results = [View.of(one, writeable=True) for one in out]
    for first in range(0, len(data.series), groups * LANES):
        series = slice(first, first + groups * LANES)
        used = -(-len(data.series[series]) // LANES)
        sources = data.pick(series, rows), (mass or data).pick(series, rows)
        for power in range(1, len(sums)):
            spaces = (panel[:used] for panel in (*panels, sums[1], sums[power], sums[0]))
            _add_days(*sources, mass is not None, power == 2, days[rows], *spaces)
        for total, result in zip(sums, results, strict=True):
            scatter(total[:used], result.pick(series))
    return list(out)


@compiled
def _add_runs(
    data: View,
    days: np.ndarray,
    runs: np.ndarray,
    squared: bool,
    centres: np.ndarray,
    means: np.ndarray,
    totals: np.ndarray,
) -> None:
    """For series that lie along memory: add each run of consecutive days as vectors.

    days : (rows,); the day of each of the view's rows.
    runs : (runs + 1,); the rows at which a run of consecutive days and addresses starts.
    centres : (series, days); if `squared`, the means are of squared distances from these.
    means, totals : (series, days); outputs, zero on entry.
    """
    for s in range(len(means)):
        for run in range(len(runs) - 1):
            first = runs[run]
            source = data.flat[data.series[s] + data.rows[first] :]
            sums, counts = means[s, days[first] :], totals[s, days[first] :]
            about = centres[s, days[first] :]
            for i in range(runs[run + 1] - first):
                value = np.float64(load(source, i))
                valid = abs(value) < np.inf
                if squared:
                    value = (value - load(about, i)) ** 2
                store(sums, i, load(sums, i) + (value if valid else 0.0))
                store(counts, i, load(counts, i) + valid)
        for day in range(means.shape[1]):
            means[s, day] /= totals[s, day]


@compiled
def _add_days(
    data: View,
    mass: View,
    weighted: bool,
    squared: bool,
    days: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    means: np.ndarray,
    totals: np.ndarray,
) -> None:
    """For series that lie side by side: one series to a lane.

    mass : the weights, read only if `weighted`.
    days : (rows,); the day of each of the views' rows.
    values, weights : panels (groups, _ROWS or more, LANES) to work in.
    centres : like the means; if `squared`, those are of squared distances from these.
    means, totals : panels (groups, days or more, LANES); outputs.
    """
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
                if squared:
                    value -= load(centres, group * height + load(days, i))
                    value *= value
                product += where(valid, weight * value, 0.0)
                total += where(valid, weight, 0.0)
                if i == last or load(days, i + 1) != load(days, i):
                    at = group * height + load(days, i)
                    store(means, at, load(means, at) + product)
                    store(totals, at, load(totals, at) + total)
                    product = total = splat(values, 0.0)
    for at in range(len(means) * height):
        store(means, at, load(means, at) / load(totals, at))
