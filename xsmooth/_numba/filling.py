"""The rule for a filled value whose fit is too noisy: blend the fit with an interpolant.

With L the weights of the fit and C those of the interpolant, the value has the weights
s L + (1 - s) C. Both reproduce planes, and s is continuous, so the blend does and is too.
"""

import numpy as np

from .simd import compiled, element, inline, inner, keep_small, reassociating, store_run, where

# Newton's method takes about six steps, and forty for a target on the edge of the samples' hull.
_MOST_STEPS, _MOST_HALVINGS = 60, 40
# Offsets, in units of the largest, that are only rounding.
_ROUNDING = 1e-13
# Times the gradient, this is added to the Hessian, which is singular for samples in a plane.
_RIDGE = 1e-3


@inner
def share_of_fit(noise: float, limit: float) -> float:
    """s, from the sum of the squared weights in L, or above degree 1 from `noise_by_kernel`."""
    return 1.0 if noise <= limit else limit / noise if noise < np.inf else 0.0


@inline
def noise_by_kernel(row: np.ndarray, kernel: np.ndarray, first: int, last: int) -> float:
    """The noise of a row of L above degree 1: each squared weight, over its relative kernel weight.

    A fit passes through the last sample that it needs, however light. With plain squares, s would
    jump as that sample enters the window. This sum is still within `leverage_limit`'s bound.

    row, kernel : contiguous; the window has the elements from `first` to `last`.
    """
    total = peak = 0.0
    for i in range(first, last):
        weight = element(kernel, i)
        total += where(weight > 0, element(row, i) ** 2 / weight, 0.0)
        peak = where(weight > peak, weight, peak)
    return total * peak


@compiled
def shares_by_kernel(
    rows: np.ndarray, kernel: np.ndarray, starts: np.ndarray, limit: float, out: np.ndarray
) -> None:
    """s from `noise_by_kernel`. All are 1-D; window `k` begins at `starts[k]`."""
    for k in range(len(out)):
        out[k] = share_of_fit(noise_by_kernel(rows, kernel, starts[k], starts[k + 1]), limit)


@inline
def blend(row: np.ndarray, interpolant: np.ndarray, count: int, share: float) -> None:
    """Replace the first `count` weights of the contiguous `row` of L by their blend with C's."""
    for i in range(count):
        fitted = where(share > 0, share * element(row, i), 0.0)
        store_run(row, i, fitted + (1 - share) * element(interpolant, i))


@inline
def interpolate_on_line(
    offsets: np.ndarray, weights: np.ndarray, count: int, out: np.ndarray
) -> None:
    """C for the straight line between the nearest samples on each side, or one side's nearest.

    offsets, weights : contiguous, `count` or more. Tied samples share their part by weight.
    out : likewise; receives C. It may be `offsets`.
    """
    below, above, lower, upper = -np.inf, np.inf, 0.0, 0.0
    for i in range(count):
        offset, counts = element(offsets, i), element(weights, i) > 0
        below = where(counts & (below < offset) & (offset < 0), offset, below)
        above = where(counts & (offset >= 0) & (offset < above), offset, above)
    for i in range(count):
        lower += element(weights, i) * (element(offsets, i) == below)
        upper += element(weights, i) * (element(offsets, i) == above)
    parts = (
        where(upper > 0, above / (above - below), 1.0),
        where(lower > 0, below / (below - above), 1.0),
    )
    for i in range(count):
        offset, weight = element(offsets, i), element(weights, i)
        part = where(offset == above, weight / upper * parts[1], 0.0)
        store_run(out, i, where(offset == below, weight / lower * parts[0], part))


@compiled
def interpolate_on_lines(offsets: np.ndarray, weights: np.ndarray) -> None:
    """`interpolate_on_line` in place, for contiguous arrays of shape (windows, samples)."""
    for k in range(len(offsets)):
        interpolate_on_line(offsets[k], weights[k], offsets.shape[1], offsets[k])


@inline
def project_on_line(offsets: np.ndarray, count: int, error: float, out: np.ndarray) -> bool:
    """Whether the samples lie on one line through the target, to within `error`.

    offsets : (at least `count`, variables).
    out : (at least `count`,), receives their offsets along that line.
    """
    farthest, reach = 0, 0.0
    for i in range(count):
        square = 0.0
        for axis in range(offsets.shape[1]):
            square += offsets[i, axis] * offsets[i, axis]
        if square > reach:
            farthest, reach = i, square
    for i in range(count):
        out[i] = 0.0
        for axis in range(offsets.shape[1]):
            out[i] += offsets[i, axis] * offsets[farthest, axis] / reach
        for axis in range(offsets.shape[1]):
            if abs(offsets[i, axis] - out[i] * offsets[farthest, axis]) > error:
                return False
    return True


@reassociating
def interpolate_by_entropy(
    offsets: np.ndarray, prior: np.ndarray, count: int, out: np.ndarray, work: np.ndarray
) -> None:
    """C in several dimensions: maximum-entropy coordinates (Hormann and Sukumar 2008).

    They are the positive weights nearest to prior / distance^2 that reproduce planes. Unlike a
    triangulation of the window, they do not jump as samples enter it.

    offsets : (at least `count`, variables), contiguous.
    prior : (at least `count`,), kernel times weight; overwritten.
    out : likewise; receives C.
    work : (variables + 1, variables + 1) or larger, scratch: Newton's equations, then their step.
    """
    keep_small()
    size, step, reach = offsets.shape[1], work[offsets.shape[1]], 0.0
    for i in range(count):
        square = 0.0
        for axis in range(size):
            square += element(offsets, i * size + axis) * element(offsets, i * size + axis)
        out[i], reach = prior[i] / square, max(reach, square)
    reach = np.sqrt(reach)
    for _ in range(_MOST_STEPS):
        total = slope = 0.0
        for i in range(count):
            total += out[i]
        for i in range(count):
            out[i] *= 1 / total
        for j in range(size):
            mean = 0.0
            for i in range(count):
                mean += out[i] * element(offsets, i * size + j)
            work[j, size], slope = mean, max(slope, abs(mean))
        if slope <= _ROUNDING * reach:
            return
        for j in range(size):
            for k in range(j + 1):
                moment = 0.0
                for i in range(count):
                    pair = element(offsets, i * size + j) * element(offsets, i * size + k)
                    moment += out[i] * pair
                work[j, k] = work[k, j] = moment - work[j, size] * work[k, size]
            work[j, j] += _RIDGE * slope * reach
        _solve_small(work, size, step)
        # Halve the step until the sum of the weights, which is convex in it, does not grow.
        for _ in range(_MOST_HALVINGS):
            total = 0.0
            for i in range(count):
                tilt = 0.0
                for axis in range(size):
                    tilt -= step[axis] * element(offsets, i * size + axis)
                prior[i] = out[i] * np.exp(tilt) if out[i] else 0.0
                total += prior[i]
            if 1e-100 < total <= 1 + _ROUNDING:
                break
            for axis in range(size):
                step[axis] /= 2
        else:
            return
        for i in range(count):
            out[i] = prior[i] / total


@inline
def _solve_small(system: np.ndarray, size: int, out: np.ndarray) -> None:
    """Solve a positive definite `system` of shape (size, size + 1) into the 1-D `out`."""
    for j in range(size):
        for k in range(size):
            factor = system[k, j] / system[j, j] if k != j else 0.0
            for column in range(j, size + 1):
                system[k, column] -= factor * system[j, column]
    for j in range(size):
        out[j] = system[j, size] / system[j, j]
