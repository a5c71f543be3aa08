"""The comparisons of Hampel's test, and the last digit of rounded readings."""

import numpy as np

from ..simd import compiled, element, load, splat, store, where
from ..tiles import Tiles, any_marked, kernel_of, read_targets, write_targets

# Steps that agree this closely, beside their rounding, are the same step.
_SAME_STEP = 1e-3


@compiled
def compare_deviations(
    tiles: Tiles,
    values: np.ndarray,
    medians: np.ndarray,
    limits: np.ndarray,
    marks: np.ndarray,
    spare: np.ndarray,
    below: np.ndarray,
    stuck: np.ndarray,
) -> None:
    """Whether each marked window's median absolute deviation is below its limit, or is 0.

    Counting the deviations under the limit settles that with no sorting.

    values : (series, samples), contiguous, NaN where invalid.
    medians, limits, marks : (series, targets), contiguous.
    spare : (1, LANES), workspace.
    below, stuck : (series, targets), which receive 1 or 0 throughout a tile that has a mark.
    """
    zero = splat(spare, 0.0)
    for series in range(len(tiles.sources)):
        base = load(tiles.sources, series)
        for tile in range(len(tiles.starts) - 1):
            if not any_marked(tiles, tile, series, marks):
                continue
            median = read_targets(tiles, tile, series, medians, spare)
            limit = read_targets(tiles, tile, series, limits, spare)
            # Each sample counts 1 for the statement or against it.
            under = equal = largest_under = zero
            smallest_over = zero + np.inf
            for term in range(tiles.starts[tile], tiles.starts[tile + 1]):
                deviation = abs(element(values, base + load(tiles.samples, term)) - median)
                counts = kernel_of(tiles, tile, term) > 0.0
                low, high = counts & (deviation < limit), counts & (deviation >= limit)
                vote = where(low | high, 1.0, 0.0)
                under += where(low, vote, zero - vote)
                equal += where(deviation == 0.0, vote, zero - vote)
                largest_under = where(low & (deviation > largest_under), deviation, largest_under)
                smallest_over = where(high & (deviation < smallest_over), deviation, smallest_over)
            halfway = (under == 0.0) & (largest_under + smallest_over < 2.0 * limit)
            write_targets(
                tiles, tile, series, where((under > 0.0) | halfway, 1.0, 0.0), below, spare
            )
            write_targets(tiles, tile, series, where(equal > 0.0, 1.0, 0.0), stuck, spare)


@compiled
def find_steps(values: np.ndarray, epsilon: float, out: np.ndarray) -> None:
    """The step of the grid that the readings so far lie on, or 0 while none shows.

    It is the least change from one reading to the next, once that has been seen at two levels. One
    level is no proof: a stuck sensor's spike would pass for it.

    values, out : (series, samples); the values are NaN where invalid.
    epsilon : the relative rounding of the values.
    """
    for series in range(len(values)):
        row, last, least, level, known = values[series], np.nan, np.inf, np.nan, 0.0
        for i in range(len(row)):
            value = load(row, i)
            step, slack = abs(value - last), 2 * epsilon * abs(value)
            if step > 2 * slack:
                if step < least * (1 - _SAME_STEP) - slack:
                    least, level, known = step, min(value, last), 0.0
                elif step < least * (1 + _SAME_STEP) + slack:
                    known = least if abs(min(value, last) - level) > least / 2 else known
            last = value if value == value else last
            store(out[series], i, known)
