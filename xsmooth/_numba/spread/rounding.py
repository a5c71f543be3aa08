"""The step of rounded readings."""

import numpy as np

from ..simd import compiled, load, store

# Steps that agree this closely, beside their rounding, are the same step.
_SAME_STEP = 1e-3
# A step from zero, no larger than this and seen so often, is a gauge's tipping bucket.
_LARGEST_TIP, _FEWEST_CHANGES = 1.0, 16


@compiled
def find_steps(values: np.ndarray, epsilon: float, out: np.ndarray) -> None:
    """The step of the grid that the readings so far lie on, or 0 while none shows.

    It is the least change from one reading to the next, once that has been seen at two levels. One
    level is no proof: a stuck sensor's spike would pass for it.
    A tipping bucket has only one, and shows its step by repeating it.

    values, out : (series, samples); the values are NaN where invalid.
    epsilon : the relative rounding of the values.
    """
    for series in range(len(values)):
        row, last, least, level, known = values[series], np.nan, np.inf, np.nan, 0.0
        seen = 0
        for i in range(len(row)):
            value = load(row, i)
            step, slack = abs(value - last), 2 * epsilon * abs(value)
            if step > 2 * slack:
                if step < least * (1 - _SAME_STEP) - slack:
                    least, level, known, seen = step, min(value, last), 0.0, 1
                elif step < least * (1 + _SAME_STEP) + slack:
                    seen += 1
                    tips = level == 0 and least <= _LARGEST_TIP and seen >= _FEWEST_CHANGES
                    known = least if tips or abs(min(value, last) - level) > least / 2 else known
            last = value if value == value else last
            store(out[series], i, known)
