"""Bands, scores and rows of L in several dimensions, for a block of whole maps and white noise."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._model.inference_options import Band, record
from .._model.options import Fit
from .._model.space import SpatialGeometry
from .._numba.spatial.multivariate_qr import LEVERAGE, ROWS, SQUARES
from .._numba.spatial.spatial_smoother import apply, blank_invalid, smooth, weigh_robustly
from . import bands, criteria


@dataclass(frozen=True)
class _Maps:
    """Float64 values, NaN where invalid. Methods return arrays of shape (series, cells)."""

    values: np.ndarray
    weights: np.ndarray | None
    space: SpatialGeometry
    threads: int

    @classmethod
    def of(
        cls, values: np.ndarray, weights: np.ndarray | None, space: SpatialGeometry, threads: int
    ) -> "_Maps":
        weights = None if weights is None else weights.astype(float)
        return cls(blank_invalid(values, weights, space), weights, space, threads)

    @property
    def series(self) -> tuple[int, ...]:
        return self.values.shape[: -len(self.space.own)]

    def flat(self, array: np.ndarray) -> np.ndarray:
        return array.reshape(math.prod(self.series), math.prod(array.shape[len(self.series) :]))

    @property
    def flat_weights(self) -> np.ndarray | None:
        if self.weights is None:
            return None
        return self.flat(np.broadcast_to(self.weights, self.values.shape))

    def smooth(self, space: SpatialGeometry, fit: Fit) -> np.ndarray:
        return self.flat(smooth(self.values, self.weights, space, fit, self.threads))

    def measure(
        self, values: np.ndarray, space: SpatialGeometry, fit: Fit, measure: int
    ) -> np.ndarray:
        """A linear pass with the data's gaps and weights."""
        values = np.where(np.isnan(self.values), np.nan, values)
        return self.flat(apply(values, self.weights, None, space, fit, self.threads, measure))

    def robustness(self, fit: Fit) -> np.ndarray | None:
        values = np.exp(2j * np.pi / fit.circular * self.values) if fit.circular else self.values
        return weigh_robustly(values, self.weights, self.space, fit, self.threads)[1]

    def diagnose(self, fit: Fit) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """What is found at each sample, and the residuals that judge the noise."""
        space, fit = self.space.at_samples(), fit.at_samples()
        residuals = self.flat(self.values) - self.smooth(space, fit)
        if fit.circular:
            residuals -= fit.circular * np.round(residuals / fit.circular)
        found = {"residual": residuals, "leverage": self.measure(self.values, space, fit, LEVERAGE)}
        if fit.iterations:
            last = self.robustness(fit)
            robustness = 0 * residuals + (1 if last is None else self.flat(last))
            found["robustness_weight"] = robustness
            residuals = bands.pseudo_residuals(residuals, robustness)
        return found, residuals


@np.errstate(all="ignore")  # Empty and noiseless maps divide by zero.
def judge(
    values: np.ndarray,
    weights: np.ndarray | None,
    space: SpatialGeometry,
    fit: Fit,
    band: Band,
    threads: int,
) -> np.ndarray:
    """One `record` for each map, in an array whose last axes have length 1."""
    maps, one = _Maps.of(values, weights, space, threads), np.ones(())
    found, residuals = maps.diagnose(fit)
    found["estimate"] = estimate = maps.smooth(space, fit)
    # Smoothing the fitted surface again shifts it as smoothing the true surface would.
    shaped = residuals.reshape(values.shape)
    found["bias"] = -maps.flat(apply(shaped, maps.weights, None, space, fit, threads))
    squares = variance = maps.measure(one, space.at_samples(), fit.at_samples(), SQUARES)
    if maps.weights is not None or fit != fit.at_samples():
        variance = maps.measure(
            one if maps.weights is None else 1 / maps.weights, space, fit, SQUARES
        )
    noise = bands.white_noise(residuals, maps.flat_weights, found["leverage"], squares)
    covered = bands.count_valid(estimate) if band.simultaneous else np.ones(1)
    quantile = bands.bonferroni_quantile(band.level, noise.freedom, covered)
    rounding = bands.rounding_level(maps.flat(maps.values), maps.flat_weights)
    turns = 0.0  # An angle just short of a whole turn is close to zero.
    if fit.circular and not fit.deriv:
        turns = fit.circular * np.round(estimate / fit.circular)
    found |= bands.report(estimate - turns, variance, noise, quantile, rounding, residuals)
    found["lower"] += turns
    found["upper"] += turns
    out = np.zeros(len(estimate), record(fit, values.dtype, estimate.shape[1], residuals.shape[1]))
    for name, array in found.items():
        out[name] = array
    return out.reshape(*maps.series, *[1] * len(space.own))


@np.errstate(all="ignore")
def score(
    criterion: str,
    values: np.ndarray,
    weights: np.ndarray | None,
    space: SpatialGeometry,
    fit: Fit,
    threads: int,
) -> np.ndarray:
    """Along the last axis, each map's score and its number of valid samples."""
    maps = _Maps.of(values, weights, space, threads)
    found, residuals = maps.diagnose(fit)
    leverage, flat_weights = found["leverage"], maps.flat_weights
    for degree in range(fit.degree - 1, -1, -1) if criterion == "loo" else ():
        # Without its own sample, a thin window falls back on a lower degree.
        if (thin := leverage > criteria.FULL_LEVERAGE).any():
            found, lower = maps.diagnose(replace(fit, degree=degree))
            residuals[thin], leverage[thin] = lower[thin], found["leverage"][thin]
    scores = criteria.white_score(criterion, residuals, flat_weights, leverage)
    rounding = bands.rounding_level(maps.flat(maps.values), flat_weights)
    scores[(bands.sum_of_squares(residuals, flat_weights) <= rounding) & (scores < np.inf)] = np.nan
    both = np.column_stack([scores, bands.count_valid(residuals)])
    return both.reshape(*maps.series, *[1] * (len(space.own) - 1), 2)


def dense_rows(
    values: np.ndarray, weights: np.ndarray | None, space: SpatialGeometry, fit: Fit, threads: int
) -> np.ndarray:
    """The rows of L, one target after another along a new first axis."""
    maps = _Maps.of(values, weights, space, threads)
    robustness = maps.robustness(fit) if fit.iterations else None
    rows = apply(maps.values, maps.weights, robustness, space, fit, threads, ROWS)
    shape = (*maps.series, math.prod(space.target_shape), *space.shape)
    return np.moveaxis(rows.reshape(shape), len(maps.series), 0)
