"""Moments under the uniform kernel, at a cost that does not depend on the window's width.

As in van Herk's running maximum, a window is a run of samples before a pivot and a run from it on.
Each run is summed outward from the pivot, as offsets from its first valid sample. So nothing is
ever subtracted from a sum, no sample affects a window that it is not in, and a constant gives 0.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._model.axis import AxisGeometry
from ..._model.options import Fit, Moment
from ..axis.terms import batches
from ..axis.window_batches import WindowBatch, for_each_window_batch
from ..axis.windows import Windows
from ..batching import as_floats
from ..linalg.sparse import new_panel
from ..simd import LANES, compiled, inline, load, splat, sqrt, store, vectors, where
from ..views import View, gather, scatter

# Targets at a time, and rows in all the vectors of a panel: enough to read memory in long runs,
# and few enough to stay in cache.
_TARGETS, _PANEL_ROWS = 1024, 1 << 16
# The sums of a run: see `_add`.
_SUMS = 10


class _Request(NamedTuple):
    weighted: bool
    #: There is a second variable; the result is a correlation; it is a standard deviation.
    paired: bool
    normalised: bool
    root: bool
    ddof: float


def sliding_moments(
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: AxisGeometry,
    fit: Fit,
    threads: int,
    other: np.ndarray | None,
    moment: Moment,
    out: np.ndarray,
) -> None:
    """Fill `out` at the samples. Weights are at most 1; with no `other`, the values pair up."""
    arrays = [as_floats(array) for array in (values, other, weights) if array is not None]
    flags = weights is not None, other is not None, moment.name == "corr", moment.name == "std"
    request = _Request(*flags, float(moment.ddof))

    def work(batch: WindowBatch) -> None:
        views, results = [batch.samples(array) for array in arrays], batch.targets(out)
        size = max(_TARGETS, 4 * batch.windows.widest())
        for first, run in batches(batch.windows, fit.window.kernel, size):
            windows, rows = run.localised()
            targets = results.pick(rows=slice(first, first + len(windows.start)))
            _fill([view.pick(rows=rows) for view in views], windows, request, targets)

    for_each_window_batch(
        work, arrays[0], weights if weights is None else arrays[-1], geometry, fit, threads
    )


def _fill(views: list[View], windows: Windows, request: _Request, out: View) -> None:
    """views : the values, then any second variable, then any weights."""
    count, rows = len(out.series), len(views[0].rows)
    if not rows:
        out.fill(np.nan)
        return
    step = min(max(_PANEL_ROWS // (rows * len(views)), 1), -(-count // LANES))
    panels, result = [new_panel(step, rows) for _ in views], new_panel(step, len(out.rows))
    runs = vectors(_SUMS * (windows.widest() + 1))
    for first in range(0, count, step * LANES):
        series = slice(first, first + step * LANES)
        used = [panel[: -(-len(out.series[series]) // LANES)] for panel in (*panels, result)]
        for view, panel in zip(views, used, strict=False):
            gather(view.pick(series), panel)
        # A tuple's length is a constant, so the sums that are not needed compile to nothing.
        arrays = (*used[: 1 + request.paired],), (*used[-2:-1],) * request.weighted + (used[0],)
        _slide(windows, *arrays, request, runs, used[-1])
        scatter(used[-1], out.pick(series))


@inline
def _weight(variables: Any, weights: Any, at: int) -> Any:
    """The weight of a sample in each lane; 0 where it is not valid."""
    x, y = load(variables[0], at), load(variables[-1], at)
    given = load(weights[0], at) if len(weights) > 1 else splat(weights[0], 1.0)
    return where((abs(x) < np.inf) & (abs(y) < np.inf) & (given > 0.0), given, 0.0)


@inline
def _add(sums: Any, variables: Any, weights: Any, at: int) -> Any:
    """A run's sums with one more sample.

    sums : the weight, then the pivot value and the sums of offsets and of their squares for the
        first variable; the count and the squared weight; the same three for the second variable,
        and the sum of the offsets' products.
    """
    total, x0, x, xx, count, squares, y0, y, yy, xy = sums[:10]
    weight = _weight(variables, weights, at)
    x0 = where(total > 0.0, x0, load(variables[0], at))
    dx = where(weight > 0.0, load(variables[0], at) - x0, 0.0)
    wx = weight * dx if len(weights) > 1 else dx
    if len(weights) > 1:
        count, squares = count + where(weight > 0.0, 1.0, 0.0), squares + weight * weight
    if len(variables) > 1:
        y0 = where(total > 0.0, y0, load(variables[-1], at))
        dy = where(weight > 0.0, load(variables[-1], at) - y0, 0.0)
        wy = weight * dy if len(weights) > 1 else dy
        y, yy, xy = y + wy, yy + wy * dy, xy + wx * dy
    return total + weight, x0, x + wx, xx + wx * dx, count, squares, y0, y, yy, xy


@inline
def _kept(k: int, variables: Any, weights: Any) -> bool:
    """Whether the k-th of a run's sums is in use."""
    return k < 4 or (len(weights) > 1 if k < 6 else len(variables) > 1)


@inline
def _recall(runs: np.ndarray, at: int, k: int, variables: Any, weights: Any) -> Any:
    return load(runs, at * _SUMS + k) if _kept(k, variables, weights) else splat(runs, 0.0)


@compiled
def _slide(
    windows: Windows,
    variables: tuple[np.ndarray, ...],
    weights: tuple[np.ndarray, ...],
    request: _Request,
    runs: np.ndarray,
    out: np.ndarray,
) -> None:
    """The moment at each target.

    variables : one or two panels, (vectors, rows, LANES).
    weights : a panel of weights if there are any, and then any panel, since no tuple may be empty.
    runs : ((widest window + 1) * _SUMS, LANES), space for the sums from each sample to the pivot.
    out : (vectors, targets or more, LANES).
    """
    zero = splat(runs, 0.0)
    nothing = (zero, zero, zero, zero, zero, zero, zero, zero, zero, zero)
    for vector in range(len(out)):
        base, after = vector * variables[0].shape[1], nothing
        first = pivot = reached = 0
        for j in range(len(windows.start)):
            start, stop = load(windows.start, j), load(windows.stop, j)
            own = load(windows.own_start, j)
            if start == stop or own == load(windows.own_stop, j) or not load(windows.wanted, j):
                store(out, vector * out.shape[1] + j, np.nan)
                continue
            if not first <= start < pivot or stop < reached:
                first, pivot, reached, after, before = start, stop, stop, nothing, nothing
                for i in range(stop - 1, start - 1, -1):
                    before = _add(before, variables, weights, base + i)
                    for k in range(_SUMS):
                        if _kept(k, variables, weights):
                            store(runs, (i - first) * _SUMS + k, before[k])
            while reached < stop:
                after, reached = _add(after, variables, weights, base + reached), reached + 1

            at, (later, x0, x, xx, count, squares, y0, y, yy, xy) = start - first, after
            earlier = _recall(runs, at, 0, variables, weights)
            total, both = earlier + later, (earlier > 0.0) & (later > 0.0)
            inverse = 1.0 / total
            # Move the later run's sums to the earlier one's pivot value.
            dx = where(both, x0 - _recall(runs, at, 1, variables, weights), 0.0)
            moved_x = x + later * dx
            xx += dx * (x + moved_x) + _recall(runs, at, 3, variables, weights)
            sum_x = moved_x + _recall(runs, at, 2, variables, weights)
            found = xx - sum_x * sum_x * inverse
            found = where(found < 0.0, 0.0, found)
            if len(variables) > 1:
                dy = where(both, y0 - _recall(runs, at, 6, variables, weights), 0.0)
                moved_y = y + later * dy
                yy += dy * (y + moved_y) + _recall(runs, at, 8, variables, weights)
                xy += dy * x + dx * moved_y + _recall(runs, at, 9, variables, weights)
                sum_y = moved_y + _recall(runs, at, 7, variables, weights)
                product = xy - sum_x * sum_y * inverse
                if request.normalised:
                    scale = sqrt(found * (yy - sum_y * sum_y * inverse))
                    product = where(scale > 0.0, product / scale, np.nan)
                    product = where(product > 1.0, 1.0, where(product < -1.0, -1.0, product))
                found = product
            if len(weights) > 1:
                count += _recall(runs, at, 4, variables, weights)
                squares += _recall(runs, at, 5, variables, weights)
            else:
                count = squares = total
            if request.ddof:
                spare = total - request.ddof * squares * inverse
                found = where(spare > total * 1e-12, found / spare, np.nan)
            elif not request.normalised:
                found *= inverse
            found = sqrt(found) if request.root else found
            valid = _weight(variables, weights, base + own) > 0.0
            valid = valid & (count >= load(windows.needed, j))
            store(out, vector * out.shape[1] + j, where(valid, found, np.nan))
