"""The step of rounded readings."""

import numpy as np

from ..simd import compiled, load, store

# Steps that agree this closely, beside their rounding, are the same step.
_SAME_STEP = 1e-3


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
