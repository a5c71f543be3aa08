"""The loops behind AR(1) noise, over series whose valid samples are laid end to end."""

import numpy as np

from .simd import allocating


@allocating
def measure_steps(positions: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's distance from the one before, in median steps; and each series' median step.

    positions : (samples,); ascending within each series. Ties count as one step apart.
    bounds : (series + 1,); where each series starts.
    """
    steps, typical = np.ones(len(positions)), np.ones(len(bounds) - 1)
    for series in range(len(typical)):
        low, high = bounds[series], bounds[series + 1]
        gaps = positions[low + 1 : high] - positions[low : max(high - 1, low)]
        if len(gaps) and gaps.max() > 0:
            # On a grid the least step is mostly the median too, which saves the partition.
            least = gaps.min()
            common = least > 0 and 2 * np.count_nonzero(gaps == least) > len(gaps)
            typical[series] = least if common else np.median(gaps[gaps > 0])
        for i in range(len(gaps)):
            steps[low + 1 + i] = gaps[i] / typical[series] if gaps[i] > 0 else 1.0
    return steps, typical


@allocating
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
