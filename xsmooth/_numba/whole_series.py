"""One weighted least-squares fit to each whole series, by modified Gram-Schmidt."""

from typing import NamedTuple

import numpy as np

from .simd import allocating, reassociating

# A column is left out once earlier ones explain all but this share of its squares.
_COLLINEAR = 1e-20
# So is a wave whose mean square falls below this: the samples see too few of its phases.
FAINTEST_WAVE = 1e-4
# Waves are fitted only while each column has this many samples.
SAMPLES_PER_COLUMN = 3


class Design(NamedTuple):
    """Arrays have one row for each series, or one for all."""

    #: (rows, columns, samples). The first column is 1.
    columns: np.ndarray
    #: (rows, samples), NaN where a sample has no position or lacks a term.
    times: np.ndarray
    #: (rows, samples), the order that sorts `times`.
    order: np.ndarray
    #: (columns,), which of them are waves.
    is_wave: np.ndarray
    #: (rows, columns), the span of valid samples that a wave needs.
    spans: np.ndarray


class Solution(NamedTuple):
    #: (series, columns), NaN for those that were left out.
    coefficients: np.ndarray
    #: (series, columns), each column's weighted mean over the valid samples.
    means: np.ndarray
    #: (series + 1,), where each series' valid samples start in the next two.
    bounds: np.ndarray
    #: The residuals, in order of time, each times the root of its weight.
    residuals: np.ndarray
    #: Their shares in the last coefficient, scaled to unit length.
    shares: np.ndarray
    #: (series,), the last coefficient's standard error under white noise of unit sigma.
    spread: np.ndarray
    #: (series,), the weighted sum of the squared values.
    squares: np.ndarray


def solve_series(values: np.ndarray, weights: np.ndarray | None, design: Design) -> Solution:
    """`values` is float64, of shape (series, samples); `weights` may have one row for all."""
    weights = np.ones((1, values.shape[1])) if weights is None else weights
    per_column, per_series = np.full((2, len(values), len(design.is_wave)), np.nan), len(values)
    out = Solution(
        per_column[0], per_column[1], np.zeros(per_series + 1, np.int64),
        np.empty(values.size), np.empty(values.size), np.zeros(per_series), np.zeros(per_series),
    )  # fmt: skip
    design = Design._make(np.require(array, requirements=["C", "W"]) for array in design)
    _solve(values, np.require(weights, float, ["C", "W"]), design, out)
    return out


@reassociating
def dot(a: np.ndarray, b: np.ndarray) -> float:
    """Of two contiguous vectors."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@reassociating
def _project_out(unit: np.ndarray, column: np.ndarray) -> float:
    """Take from `column` its part along `unit`, whose length is returned."""
    along = dot(unit, column)
    for i in range(len(column)):
        column[i] -= along * unit[i]
    return along


@allocating
def _solve(values: np.ndarray, weights: np.ndarray, design: Design, out: Solution) -> None:
    """A series with the last one's valid samples, weights and columns reuses its factors."""
    size, length = design.columns.shape[1:]
    basis, triangle, sides = np.empty((size, length)), np.zeros((size, size)), np.zeros(size)
    rows, roots, count = np.zeros(length + 1, np.uint32), np.empty(length), 0
    shared = max(len(weights), len(design.columns), len(design.times), len(design.spans)) == 1
    usable = -1
    for s in range(len(values)):
        y, w = values[s], weights[s % len(weights)]
        times, order = design.times[s % len(design.times)], design.order[s % len(design.order)]
        start = out.bounds[s]
        # The last series' samples are all of this one's if they are finite here, and as many.
        finite = 0
        for i in range(length):
            finite += abs(y[i]) < np.inf
        same = shared and finite == usable
        if same:
            r = out.residuals[start : start + count]
            for i in range(count):
                r[i] = y[rows[i]] * roots[i]
            same = np.isfinite(dot(r, r))
        if not same and finite:
            count = 0
            for i in range(length):
                row = np.uint32(order[i])
                rows[count] = row
                count += (abs(y[row]) < np.inf) & (w[row] > 0) & (times[row] == times[row])
            usable, r = finite if count == finite else -1, out.residuals[start : start + count]
            for i in range(count):
                roots[i] = np.sqrt(w[rows[i]])
                r[i] = y[rows[i]] * roots[i]
            span = times[rows[count - 1]] - times[rows[0]] if count else 0.0
            columns = design.columns[s % len(design.columns)]
            for j in range(size):
                column, source = basis[j, :count], columns[j]
                for i in range(count):
                    column[i] = source[rows[i]] * roots[i]
                least = _COLLINEAR * dot(column, column)
                for k in range(j):
                    triangle[k, j] = _project_out(basis[k, :count], column) if triangle[k, k] else 0
                if design.is_wave[j]:
                    enough = count >= SAMPLES_PER_COLUMN * (j + 1) or not design.spans[0, j]
                    fits = enough and span >= design.spans[s % len(design.spans), j]
                    least = FAINTEST_WAVE * triangle[0, 0] ** 2 if fits else np.inf
                left = dot(column, column)
                triangle[j, j] = np.sqrt(left) if left > least else 0.0
                factor = 1 / triangle[j, j] if left > least else 0.0
                for i in range(count):
                    column[i] *= factor
        out.bounds[s + 1] = start + (count if finite else 0)
        if not (finite and count):
            continue
        r, shares = out.residuals[start : start + count], out.shares[start : start + count]
        out.squares[s], out.spread[s] = dot(r, r), 1 / triangle[-1, -1]
        for j in range(size):
            sides[j] = _project_out(basis[j, :count], r)
        last = basis[size - 1]
        for i in range(count):
            shares[i] = last[i]
        for j in range(size - 1, -1, -1):
            out.means[s, j] = triangle[0, j] / triangle[0, 0]
            if triangle[j, j]:
                out.coefficients[s, j] = sides[j] / triangle[j, j]
                for k in range(j):
                    sides[k] -= triangle[k, j] * out.coefficients[s, j]
