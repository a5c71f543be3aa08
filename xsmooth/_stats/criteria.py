"""Scores of a bandwidth from residuals and leverage, and the choice among them, in any geometry.

A score is infinite where the fit leaves too little to judge it by, and NaN for a series that has
no noise or no samples. `pool` and `choose` take NumPy or Dask arrays, candidates last.
"""

from typing import Any

import numpy as np

from .bands import count_valid, sum_of_squares, total

#: A choice that rests on fewer valid samples is flagged.
FEWEST_SAMPLES = 10
#: Above this leverage, the other samples do not determine the fit at a sample.
FULL_LEVERAGE = 1 - 1e-8
# Correlated noise imitates signal, so a degree of freedom costs more than in GCV. And a short
# series' signal imitates noise that is correlated for much of its length, so that costs too.
# Both are tuned on simulations like those of benchmarks/simulations.py.
_DOF_COST, CORRELATION_COST = 1.8, 1.5
# Under AR(1) noise, plain GCV is never much below half the innovations' variance. Where it is far
# below, the residuals are too smooth for noise, as in a profile. So this multiple of it caps the
# score, if the fit leaves `FEWEST_SAMPLES` degrees of freedom to judge by.
_MOST_OVER_WHITE = 4


def white_score(
    criterion: str, residuals: np.ndarray, weights: np.ndarray | None, leverage: np.ndarray
) -> np.ndarray:
    """The textbook criteria, from arrays of shape (series, samples)."""
    count, dof = count_valid(residuals), total(leverage)
    if criterion == "loo":
        mass = count if weights is None else total(weights * (residuals == residuals))
        error = sum_of_squares(residuals / (1 - leverage), weights) / mass
        return np.where((leverage > FULL_LEVERAGE).any(axis=-1), np.inf, error)
    variance = sum_of_squares(residuals, weights) / count
    if criterion == "gcv":
        return np.where(count - dof > 0.01 * count, variance / (1 - dof / count) ** 2, np.inf)
    spare = count - dof - 2
    return np.where(spare > 0, np.log(variance) + 1 + 2 * (dof + 1) / spare, np.inf)


def ar1_score(
    innovation: np.ndarray, squares: np.ndarray, dof: np.ndarray, count: np.ndarray
) -> np.ndarray:
    """GCV for correlated noise, from the variance that the best AR(1) model leaves."""
    spare, left = 1 - _DOF_COST * dof / count, count - dof
    cap = np.where(left >= FEWEST_SAMPLES, _MOST_OVER_WHITE * squares * count / left**2, np.inf)
    return np.minimum(np.where(spare > 0.01, innovation / spare**2, np.inf), cap)


def pool(scores: Any, counts: Any, criterion: str) -> Any:
    """One score for each candidate; series count by their valid samples.

    GCV is averaged in logarithms, so that the noisiest series do not decide alone.
    """
    axes, finite = tuple(range(scores.ndim - 1)), np.isfinite(scores)
    # A sparse series does not veto a candidate that it cannot judge: it gives its worst score.
    worst = np.max(np.where(finite, scores, -np.inf), axis=-1, keepdims=True)
    scored = np.isfinite(worst)
    scores = np.where(scored, np.where(finite, scores, worst), 1.0)
    shares = np.where(scored, counts[..., None], 0)
    scores = np.log(scores) if criterion == "gcv" else scores
    mean = np.sum(scores * shares, axis=axes) / np.maximum(np.sum(shares, axis=axes), 1)
    mean = np.exp(mean) if criterion == "gcv" else mean
    return np.where(np.any(finite, axis=axes), mean, np.inf)


def choose(scores: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best candidate, or the last if none can be judged, and whether it is at a limit.

    A limit is an end of the candidates that can be judged, or a series that is too short.
    """
    finite, last = np.isfinite(scores), scores.shape[-1] - 1
    best = last - np.argmin(np.where(finite, scores, np.inf)[..., ::-1], axis=-1)
    at_limit = (best == last) | (best <= np.argmax(finite, axis=-1)) | (counts < FEWEST_SAMPLES)
    return best, at_limit & (counts > 0)
