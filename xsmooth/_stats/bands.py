"""From residuals and summaries of L to standard errors, bands and p-values, in any geometry.

Arrays have the shape (series, samples) or (series, targets), with NaN where there is nothing.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from .pvalues import two_sided_pvalue

#: With fewer residual degrees of freedom, a series says too little of its noise.
FEWEST_RESIDUALS = 10
#: Noise below this share of the values is rounding, and makes nothing significant.
ROUNDING = 1e-11
# Sums of squares beyond this, or its reciprocal, leave too little of float64's range.
_LARGEST_SQUARES = 1e280


class Noise(NamedTuple):
    """What the residuals say of each series."""

    sigma: np.ndarray
    phi: np.ndarray
    #: The trace of L.
    dof: np.ndarray
    #: The degrees of freedom of the t distribution.
    freedom: np.ndarray
    #: Phi is at its cap.
    at_limit: np.ndarray
    too_short: np.ndarray


def total(array: np.ndarray) -> np.ndarray:
    """Each series' sum, for arrays that are non-negative or NaN."""
    return np.fmax(array, 0).sum(axis=-1)


def count_valid(array: np.ndarray) -> np.ndarray:
    return np.count_nonzero(array == array, axis=-1)


def sum_of_squares(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return total(values * values if weights is None else values * values * weights)


def rounding_level(
    values: np.ndarray, weights: np.ndarray | None, robustness: np.ndarray | None = None
) -> np.ndarray:
    """The sum of squared residuals that a series may owe to rounding alone, outliers aside."""
    kept = values if robustness is None else values * robustness
    squares = sum_of_squares(kept, weights)
    if (squares > _LARGEST_SQUARES).any() or (abs(kept[squares < 1 / _LARGEST_SQUARES]) > 0).any():
        raise ValueError(
            "a series is too large or too small for its noise to be judged: its weighted sum of "
            f"squares is outside {1 / _LARGEST_SQUARES:g} to {_LARGEST_SQUARES:g}. Mask any fill "
            "values, and rescale the data or the weights"
        )
    return ROUNDING**2 * squares


def pseudo_residuals(residuals: np.ndarray, robustness: np.ndarray) -> np.ndarray:
    """Residuals whose plain fit is as noisy as the robust fit, as in R's `loess`."""
    root = np.sqrt(robustness)
    slope = np.nansum(root * (5 * root - 4), axis=-1) / count_valid(robustness)
    return residuals * robustness / slope[:, None]


def white_noise(
    residuals: np.ndarray, weights: np.ndarray | None, leverage: np.ndarray, squares: np.ndarray
) -> Noise:
    """Independent noise. `squares` is the sum of L^2 at each sample."""
    count, dof = count_valid(residuals), total(leverage)
    short = count - dof < 1 - 1e-9
    variance = sum_of_squares(residuals, weights) / (count - 2 * dof + total(squares))
    sigma = np.where(short, np.nan, np.sqrt(variance))
    return Noise(sigma, np.zeros_like(dof), dof, count - dof, np.zeros_like(short), short)


def ar1_freedom(residual_freedom: np.ndarray, phi: np.ndarray) -> np.ndarray:
    """The degrees of freedom of a slow variance that rests on an estimate of phi."""
    return np.maximum(2, residual_freedom * (1 - phi) / (3 + phi))


def pointwise_quantile(level: float, freedom: np.ndarray) -> np.ndarray:
    return -special.stdtrit(freedom, (1 - level) / 2)


def bonferroni_quantile(level: float, freedom: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Covers `count` estimates at once, however they are related."""
    return -special.stdtrit(freedom, (1 - level) / (2 * np.maximum(count, 1)))


def tube_quantile(level: float, freedom: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    """Covers a curve at once, by Hotelling's tube formula.

    correlations : of each estimate with the next, for the estimates that have one.
    """
    length = total(np.arccos(correlations.clip(-1, 1)))
    low = pointwise_quantile(level, freedom)
    high = bonferroni_quantile(level, freedom, count_valid(correlations) + 1)
    for _ in range(40):
        middle = np.sqrt(low * high)
        crossings = length / np.pi * (1 + middle**2 / freedom) ** (-freedom / 2)
        narrow = 2 * special.stdtr(freedom, -middle) + crossings > 1 - level
        low, high = np.where(narrow, middle, low), np.where(narrow, high, middle)
    return high


def report(
    estimate: np.ndarray,
    variance: np.ndarray,
    noise: Noise,
    quantile: np.ndarray,
    rounding: np.ndarray,
    residuals: np.ndarray,
) -> dict[str, np.ndarray]:
    """The band, and what is said of each series.

    variance : of each estimate under noise of unit sigma.
    rounding : from `rounding_level`.
    """
    count = count_valid(residuals)
    stderr = np.sqrt(variance) * np.maximum(noise.sigma, np.sqrt(rounding / count))[:, None]
    stderr[np.isnan(estimate)] = np.nan
    half = stderr * quantile[:, None]
    pvalue = two_sided_pvalue(estimate / np.maximum(stderr, 1e-300), noise.freedom)
    found = {"stderr": stderr, "lower": estimate - half, "upper": estimate + half, "pvalue": pvalue}
    for name in ("sigma", "phi", "dof"):
        found[name] = np.where(count, getattr(noise, name), np.nan)
    for name in ("at_limit", "too_short"):
        found[name] = np.where(count, getattr(noise, name), 0) > 0
    return found
