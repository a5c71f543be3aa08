"""Student's t for many estimates that share their degrees of freedom, to 1e-9 of the p-value.

The tail is (1 + t^2 / n)^(-n / 2) times a factor that changes slowly. SciPy gives that factor at a
few nodes for each series, and a polynomial the rest, which is several times quicker.
"""

import itertools

import numpy as np
from scipy import special

_NODES = np.polynomial.chebyshev.chebpts1(14)
_TO_POWERS = np.linalg.inv(np.vander(_NODES))
# The factor falls like 1 / (x + this), so in that variable it is nearly a straight line.
_SHIFT = 4.0
# Minus the logarithm of the smallest tail that is told apart from 0.
_LARGEST_EXPONENT = 690.0
# Estimates at a time, so that the many passes over them stay in cache.
_CACHED = 1 << 14


@np.errstate(all="ignore")
def two_sided_pvalue(t: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """`t` has the shape (series, targets), and `freedom` one value for each series."""
    n = freedom[:, None]
    if t.shape[1] <= 2 * len(_NODES):
        return 2 * special.stdtr(n, -np.abs(t))
    # x = t / sqrt(1 + t^2 / n) is bounded, and 1 / (x + shift) is mapped onto -1 to 1.
    lowest = 1 / (np.sqrt(-n * np.expm1(-2 * _LARGEST_EXPONENT / n)) + _SHIFT)
    middle, half = (1 / _SHIFT + lowest) / 2, (1 / _SHIFT - lowest) / 2
    nodes = middle + half * _NODES
    x = 1 / nodes - _SHIFT
    ratio = x * x / (n - x * x)
    factors = 2 * special.stdtr(n, -np.sqrt(n * ratio)) * np.exp(n / 2 * np.log1p(ratio)) / nodes
    coefficients = factors @ _TO_POWERS.T

    out, step = np.empty(t.shape), max(_CACHED // t.shape[1], 1)
    for first, start in itertools.product(range(0, len(t), step), range(0, t.shape[1], _CACHED)):
        rows, columns = slice(first, first + step), slice(start, start + _CACHED)
        ratio = np.square(t[rows, columns]) / n[rows]
        place = 1 / (np.sqrt(n[rows] / (1 + 1 / ratio)) + _SHIFT)
        u = (np.maximum(place, lowest[rows]) - middle[rows]) / half[rows]
        pvalue = np.zeros(u.shape)
        for column in coefficients[rows].T:
            pvalue *= u
            pvalue += column[:, None]
        pvalue *= place * np.exp(-n[rows] / 2 * np.log1p(ratio))
        out[rows, columns] = np.where(ratio == 0, 1.0, np.minimum(pvalue, 1))
    return out
