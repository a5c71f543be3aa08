"""Moments under the uniform kernel, at a cost that does not depend on the window's width.

As in van Herk's running maximum, a window is a run of samples before a pivot and a run from it on.
Each run is summed outward from the pivot, as offsets from its first valid sample. So nothing is
ever subtracted from a sum, no sample affects a window that it is not in, and a constant gives 0.
"""

from typing import Any

import numpy as np

from ..axis.windows import Windows
from ..simd import compiled, inline, load, splat, store, vectors, where
from .products import Request, finish, valid_weight

# The sums of a run: see `_add`.
_SUMS = 10


class SlidingSums:
    """Called with panels of the values, then any second variable, then any weights."""

    def __init__(self, windows: Windows, request: Request) -> None:
        self.windows, self.request = windows, request
        self.runs = vectors(_SUMS * (windows.widest() + 1))

    def __call__(self, panels: list[np.ndarray], out: np.ndarray) -> None:
        # A tuple's length is a constant, so the sums that are not needed compile to nothing.
        variables = (*panels[: 1 + self.request.paired],)
        weights = (panels[-1],) * (1 + self.request.weighted)
        _slide(self.windows, variables, weights, self.request, self.runs, out)


@inline
def _weight(variables: Any, weights: Any, at: int) -> Any:
    given = load(weights[0], at) if len(weights) > 1 else splat(weights[0], 1.0)
    return valid_weight(load(variables[0], at), load(variables[-1], at), given)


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
    request: Request,
    runs: np.ndarray,
    out: np.ndarray,
) -> None:
    """The moment at each target.

    variables : one or two panels, (vectors, rows, LANES).
    weights : the panel of weights twice or, since no tuple may be empty, any panel once.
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
            xx = (xx - sum_x * sum_x * inverse) * inverse
            if len(variables) > 1:
                dy = where(both, y0 - _recall(runs, at, 6, variables, weights), 0.0)
                moved_y = y + later * dy
                yy += dy * (y + moved_y) + _recall(runs, at, 8, variables, weights)
                xy += dy * x + dx * moved_y + _recall(runs, at, 9, variables, weights)
                sum_y = moved_y + _recall(runs, at, 7, variables, weights)
                xy = (xy - sum_x * sum_y * inverse) * inverse
                yy = (yy - sum_y * sum_y * inverse) * inverse
            if len(weights) > 1:
                count += _recall(runs, at, 4, variables, weights)
                squares += _recall(runs, at, 5, variables, weights)
            else:
                count = squares = total
            found = finish(xx, yy, xy, squares * inverse * inverse, request)
            valid = _weight(variables, weights, base + own) > 0.0
            valid = valid & (count >= load(windows.needed, j))
            store(out, vector * out.shape[1] + j, where(valid, found, np.nan))
