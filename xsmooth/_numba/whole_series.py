"""One weighted least-squares fit to each whole series, by modified Gram-Schmidt."""

from typing import NamedTuple

import numpy as np

from .simd import compiled, inner, reassociating

# A column is left out once earlier ones explain all but this share of its squares.
_COLLINEAR = 1e-20
# So is a wave whose mean square falls below this: the samples see too few of its phases.
FAINTEST_WAVE = 1e-4
# Waves are fitted only while each column has this many samples.
SAMPLES_PER_COLUMN = 3
# Gaps are taken out of the shared factors only while each column keeps this share of its squares.
_SMALLEST_PIVOT = 0.1
# The rows of a basis that one pass over the samples takes. A basis is padded with rows of zeros.
_ROWS = 4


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


class _Factors(NamedTuple):
    """The QR factors of one design. Arrays are filled as far as it has valid samples."""

    #: (samples + 1,), those samples in order of time, and (samples,), the roots of their weights.
    rows: np.ndarray
    roots: np.ndarray
    #: (padded columns, samples), orthonormal; zero for a column that was left out.
    basis: np.ndarray
    #: (columns, columns).
    triangle: np.ndarray


class _Workspace(NamedTuple):
    #: The factors of a complete series, and of the series in hand.
    whole: _Factors
    own: _Factors
    #: (samples + 1,), the ranks of that series' gaps; and (samples,), a series with none.
    gaps: np.ndarray
    zeros: np.ndarray
    #: (padded columns, padded columns), see `_downdate`; and two right-hand sides for it.
    upper: np.ndarray
    sides: np.ndarray
    last: np.ndarray

    @classmethod
    def of(cls, design: Design) -> "_Workspace":
        size, length = design.columns.shape[1:]
        padded = -(-size // _ROWS) * _ROWS
        rows, bases = np.zeros((3, length + 1), np.uint32), np.zeros((2, padded, length))
        whole, own = map(_Factors, rows, np.empty((2, length)), bases, np.zeros((2, size, size)))
        upper, (sides, last) = np.zeros((padded, padded)), np.zeros((2, padded))
        return cls(whole, own, rows[2], np.zeros(length), upper, sides, last)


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
    shared = max(map(len, (weights, design.columns, design.times, design.spans))) == 1
    weights = np.require(weights, float, ["C", "W"])
    _solve(values, weights, design, shared, _Workspace.of(design), out)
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


@reassociating
def _dots(basis: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    """`out = basis @ y`, four rows at a time. The rows may be longer than `y`."""
    for j in range(0, len(basis), _ROWS):
        q0, q1, q2, q3 = basis[j], basis[j + 1], basis[j + 2], basis[j + 3]
        t0, t1, t2, t3 = 0.0, 0.0, 0.0, 0.0
        for i in range(len(y)):
            t0, t1, t2, t3 = (
                t0 + q0[i] * y[i],
                t1 + q1[i] * y[i],
                t2 + q2[i] * y[i],
                t3 + q3[i] * y[i],
            )
        out[j], out[j + 1], out[j + 2], out[j + 3] = t0, t1, t2, t3


@reassociating
def _subtract(factors: np.ndarray, basis: np.ndarray, y: np.ndarray) -> None:
    """`y -= factors @ basis`, likewise."""
    for j in range(0, len(basis), _ROWS):
        q0, q1, q2, q3 = basis[j], basis[j + 1], basis[j + 2], basis[j + 3]
        f0, f1, f2, f3 = factors[j], factors[j + 1], factors[j + 2], factors[j + 3]
        for i in range(len(y)):
            y[i] -= f0 * q0[i] + f1 * q1[i] + f2 * q2[i] + f3 * q3[i]


@inner
def _back_substitute(triangle: np.ndarray, sides: np.ndarray) -> None:
    """Solve the upper `triangle` in place. A column that was left out gets 0."""
    for j in range(len(triangle) - 1, -1, -1):
        sides[j] = sides[j] / triangle[j, j] if triangle[j, j] else 0.0
        for k in range(j):
            sides[k] -= triangle[k, j] * sides[j]


@inner
def _factor(y: np.ndarray, w: np.ndarray, design: Design, s: int, into: _Factors) -> int:
    """Factor the columns of series `s` over the samples that are valid in `y`; their count."""
    rows, roots, basis, triangle = into
    times, order = design.times[s % len(design.times)], design.order[s % len(design.order)]
    columns, spans = design.columns[s % len(design.columns)], design.spans[s % len(design.spans)]
    count = 0
    for i in range(len(y)):
        row = np.uint32(order[i])
        rows[count] = row
        count += (abs(y[row]) < np.inf) & (w[row] > 0) & (times[row] == times[row])
    for i in range(count):
        roots[i] = np.sqrt(w[rows[i]])
    for j in range(len(triangle) if count else 0):
        column, source = basis[j, :count], columns[j]
        for i in range(count):
            column[i] = source[rows[i]] * roots[i]
        least = _COLLINEAR * dot(column, column)
        for k in range(j):
            triangle[k, j] = _project_out(basis[k, :count], column)
        if design.is_wave[j]:
            fits = _has_room(times[rows[count - 1]] - times[rows[0]], count, spans, j)
            least = FAINTEST_WAVE * triangle[0, 0] ** 2 if fits else np.inf
        left = dot(column, column)
        triangle[j, j] = np.sqrt(left) if left > least else 0.0
        factor = 1 / triangle[j, j] if left > least else 0.0
        for i in range(count):
            column[i] *= factor
    return count


@inner
def _has_room(span: float, count: int, spans: np.ndarray, j: int) -> bool:
    """Whether the samples can take column `j`. One that asks for no span is always fitted."""
    return not spans[j] or (span >= spans[j] and count >= SAMPLES_PER_COLUMN * (j + 1))


@inner
def _downdate(basis: np.ndarray, gaps: np.ndarray, space: np.ndarray, upper: np.ndarray) -> bool:
    """Put in `upper` the Cholesky factor of the orthonormal `basis` less its samples in `gaps`.

    space : of the shape of `basis`. False if the gaps take too much for this to be accurate.
    """
    for j in range(len(basis)):
        source, taken = basis[j], space[j]
        for i in range(len(gaps)):
            taken[i] = source[gaps[i]]
    for j in range(len(basis)):
        first = j - j % _ROWS
        _dots(space[first:], space[j, : len(gaps)], upper[j, first:])
        for column in range(j, len(basis)):
            entry = (column == j) - upper[j, column]
            for k in range(j):
                entry -= upper[k, j] * upper[k, column]
            if column == j and not entry > _SMALLEST_PIVOT:
                return False
            upper[j, column] = np.sqrt(entry) if column == j else entry / upper[j, j]
    return True


@compiled
def _solve(
    values: np.ndarray,
    weights: np.ndarray,
    design: Design,
    shared: bool,
    work: _Workspace,
    out: Solution,
) -> None:
    """If the weights and the design are `shared`, they are factored once, for a complete series.

    A series' gaps are then taken out of those factors, which is several times quicker.
    """
    whole, own, gaps, zeros, upper, sides, last = work
    size, length, padded = len(whole.triangle), len(zeros), len(upper)
    complete = _factor(zeros, weights[0], design, 0, whole) if shared else 0
    in_order = True
    for i in range(complete):
        in_order &= whole.rows[i] == i
    for s in range(len(values)):
        y, start = values[s], out.bounds[s]
        r, shares = out.residuals[start : start + length], out.shares[start : start + length]
        factors, count, missing = whole, complete, 0
        for i in range(count if in_order else 0):
            r[i] = y[i] * whole.roots[i]
        for i in range(0 if in_order else count):
            r[i] = y[whole.rows[i]] * whole.roots[i]
        squares = dot(r[:count], r[:count])
        if not np.isfinite(squares):
            for i in range(count):
                gaps[missing] = i
                missing += not abs(r[i]) < np.inf
        gaps[missing] = count
        usable = shared and 2 * missing < count
        if usable and missing:
            low, high = 0, 1
            while gaps[low] == low:
                low += 1
            while high <= missing and gaps[missing - high] == count - high:
                high += 1
            span = design.times[0, whole.rows[count - high]] - design.times[0, whole.rows[low]]
            for j in range(size):
                usable &= not whole.triangle[j, j] or _has_room(
                    span, count - missing, design.spans[0], j
                )
        if not (
            usable and (not missing or _downdate(whole.basis, gaps[:missing], own.basis, upper))
        ):
            empty = shared and missing == count
            count = 0 if empty else _factor(y, weights[s % len(weights)], design, s, own)
            factors, missing, squares = own, 0, np.nan
            for i in range(count):
                r[i] = y[own.rows[i]] * own.roots[i]
        out.bounds[s + 1] = start + count - missing
        if not count:
            continue

        r, shares, basis, triangle = r[:count], shares[:count], factors.basis, factors.triangle
        for i in range(missing):
            r[gaps[i]] = 0.0
        out.squares[s] = squares if np.isfinite(squares) else dot(r, r)
        out.spread[s] = 1 / triangle[-1, -1]
        _dots(basis, r, sides)
        for j in range(size):
            out.means[s, j] = triangle[0, j] / triangle[0, 0]
        if missing:
            out.spread[s] /= upper[size - 1, size - 1]
            for j in range(padded):
                for k in range(j):
                    sides[j] -= upper[k, j] * sides[k]
                sides[j] /= upper[j, j]
                last[j] = -1.0 if j == size - 1 else 0.0
            for j in range(size):
                for k in range(1, j + 1):
                    out.means[s, j] += upper[0, k] / upper[0, 0] * triangle[k, j] / triangle[0, 0]
            _back_substitute(upper, sides)
            _back_substitute(upper, last)
        _subtract(sides, basis, r)
        source = basis[size - 1]
        for i in range(count):
            shares[i] = 0.0 if missing else source[i]
        if missing:
            _subtract(last, basis, shares)
            for i in range(missing):
                r[gaps[i]] = np.nan
            kept = np.uint32(0)
            for i in range(count):
                residual = r[i]
                r[kept], shares[kept] = residual, shares[i]
                kept = np.uint32(kept + (residual == residual))
        _back_substitute(triangle, sides)
        for j in range(size):
            out.coefficients[s, j] = sides[j] if triangle[j, j] else np.nan
