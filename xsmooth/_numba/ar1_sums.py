"""The loops behind AR(1) noise, over series whose valid samples are laid end to end."""

import numpy as np

from .quickselect import median_in_place
from .simd import compiled


def measure_steps(positions: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's distance from the one before, in median steps; and each series' median step.

    positions : (samples,); ascending within each series. Ties count as one step apart.
    bounds : (series + 1,); where each series starts.
    """
    steps, typical = np.ones(len(positions)), np.ones(len(bounds) - 1)
    space = np.empty(np.diff(bounds).max(initial=0))
    _measure_steps(np.require(positions, float, ["C", "W"]), bounds, space, steps, typical)
    return steps, typical


@compiled
def _measure_steps(
    positions: np.ndarray,
    bounds: np.ndarray,
    space: np.ndarray,
    steps: np.ndarray,
    typical: np.ndarray,
) -> None:
    """Write the results of `measure_steps` over their ones. `space` has room for any series."""
    for series in range(len(typical)):
        own, out = positions[bounds[series] : bounds[series + 1]], steps[bounds[series] :]
        count, least, as_small = 0, np.inf, 0
        for i in range(len(own) - 1):
            gap = own[i + 1] - own[i]
            if gap > 0:
                space[count], count = gap, count + 1
                if gap < least:
                    least, as_small = gap, 0
                as_small += gap == least
        if not count:
            continue
        # On a grid the least step is mostly the median too, which saves the selection.
        median = typical[series] = least if 2 * as_small > count else median_in_place(space[:count])
        for i in range(len(own) - 1):
            gap = own[i + 1] - own[i]
            out[i + 1] = gap / median if gap > 0 else 1.0


def sum_innovations(
    residuals: np.ndarray,
    places: np.ndarray,
    bounds: np.ndarray,
    root: np.ndarray,
    kinds: np.ndarray,
    table: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The sums of squared innovations and of log(1 - a^2), each of shape (series, times).

    residuals : flat; `places` (samples,) picks the valid ones in order.
    bounds : (series + 1,); where each series starts among `places`.
    root : (samples,); the square root of each weight.
    kinds : (samples,); the row of `table` for the step from the sample before.
    table : (kinds, 4, times); the factors of r^2, of r times the last r and of the last r^2, then
        log(1 - a^2), where a is the correlation across the step at each correlation time.
    """
    squares, logs = np.zeros((2, len(bounds) - 1, table.shape[2]))
    sums = np.zeros((len(table), 4))
    _sum_innovations(residuals, places, bounds, root, kinds, table, sums, squares, logs)
    return squares, logs


@compiled
def _sum_innovations(
    residuals: np.ndarray,
    places: np.ndarray,
    bounds: np.ndarray,
    root: np.ndarray,
    kinds: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
    logs: np.ndarray,
) -> None:
    """The loops of `sum_innovations`. `sums` is (kinds, 4); it and the results start as zeros."""
    for series in range(len(bounds) - 1):
        last = 0.0
        for i in range(bounds[series], bounds[series + 1]):
            r, kind = residuals[places[i]] * root[i], kinds[i]
            if i == bounds[series]:
                for t in range(table.shape[2]):
                    squares[series, t] = r * r
            else:
                sums[kind, 0] += r * r
                sums[kind, 1] += r * last
                sums[kind, 2] += last * last
                sums[kind, 3] += 1
            last = r
        for kind in range(len(table)):
            now, both, before, count = sums[kind, 0], sums[kind, 1], sums[kind, 2], sums[kind, 3]
            for t in range(table.shape[2] if count else 0):
                one = table[kind]
                squares[series, t] += now * one[0, t] + both * one[1, t] + before * one[2, t]
                logs[series, t] += count * one[3, t]
            sums[kind, 0] = sums[kind, 1] = sums[kind, 2] = sums[kind, 3] = 0.0
