"""The noise that residuals show, and the variance that it gives the estimates."""

from typing import NamedTuple

import numpy as np

from .._model.axis import AxisGeometry
from .._model.inference_options import Band
from .._model.options import Fit
from .._numba.axis.ragged import lay_out_series
from .._numba.axis.rows import Rows
from .bands import FEWEST_RESIDUALS, Noise, ar1_freedom, count_valid, white_noise
from .knots import estimate_variances
from .samples import Samples
from .slow_noise import highest_phi
from .time_order import median_steps, time_order, without_period

# The search for phi: its precision as a share of 1 - phi, and its passes.
_TOLERANCE, _MOST_PASSES = 1e-3, 30
# Series are taken a few at a time, so that their rows can be kept between the passes for phi.
_ROW_SAMPLES = 1 << 15


class Uncertainty(NamedTuple):
    noise: Noise
    #: Of shape (series, samples).
    leverage: np.ndarray
    #: Of each estimate under noise of unit sigma, of shape (series, targets).
    variance: np.ndarray
    #: Of each estimate with the next along the axis, if that was needed.
    correlations: np.ndarray | None = None


def needs_rows(samples: Samples, fit: Fit, band: Band) -> bool:
    """Whether the sums of L^2 are not enough, so that `from_rows` must serve."""
    axis = samples.geometry
    return isinstance(axis, AxisGeometry) and (
        band.correlated or band.simultaneous or axis.repeats_samples(fit)
    )


def from_influence(
    samples: Samples, fit: Fit, residuals: np.ndarray, at_samples: bool
) -> Uncertainty:
    """White noise, in any geometry. `at_samples` says that the estimates are the fitted values."""
    few, kinds = samples.distinct()
    own = few.at_samples.smoother(fit.at_samples())
    squares, leverage = own.squares()[kinds], own.leverage()[kinds]
    variance = (own if at_samples else few.smoother(fit)).variance()[kinds]
    return Uncertainty(
        white_noise(residuals, samples.weights, leverage, squares), leverage, variance
    )


def from_rows(
    samples: Samples[AxisGeometry],
    fit: Fit,
    band: Band,
    residuals: np.ndarray,
    rounding: np.ndarray,
    wanted: np.ndarray,
) -> Uncertainty:
    """White or AR(1) noise along an axis. `wanted` marks the targets that have an estimate."""
    noise = Noise(*np.full((len(Noise._fields), len(residuals)), np.nan))
    leverage = np.full(residuals.shape, np.nan)
    variance, correlations = np.full((2, *wanted.shape), np.nan)
    present = np.flatnonzero(count_valid(samples.values))
    step = max(_ROW_SAMPLES // max(residuals.shape[1], wanted.shape[1]), 1)
    for series in np.split(present, range(step, len(present), step)):
        model = RowModel(samples.pick(series), fit)
        part, leverage[series] = (
            model.ar1(residuals[series], rounding[series])
            if band.correlated
            else model.white(residuals[series])
        )
        for field, values in zip(noise, part, strict=True):
            field[series] = values
        if wanted[series].any():
            variance[series], correlations[series] = model.variances(fit, wanted[series])
    return Uncertainty(noise, leverage, variance, correlations)


class RowModel:
    """The rows of L for a few series, over their samples in the order of the noise."""

    def __init__(self, samples: Samples[AxisGeometry], fit: Fit) -> None:
        self.samples, self.fit = samples, fit.at_samples()
        self.ragged = lay_out_series(
            samples.values, samples.weights, samples.at_samples.geometry, self.fit
        )
        self.timeline = without_period(samples.geometry)
        plain = self.timeline is samples.geometry
        self.order = time_order(samples, self.ragged if plain else None)
        places = self.order.places
        self.owner, self.own = self.order.owners(), np.arange(len(places))
        self.ranks = self.order.ranks(samples.values.size)
        targets = self.own if plain else np.argsort(self.ranks[self.ragged.outputs])
        self.rows = Rows(self.ragged, targets, self.ranks[self.ragged.sources])
        weights = np.ones(len(places)) if samples.weights is None else samples.weights.take(places)
        self.root, self.scale = np.sqrt(weights), weights**-0.5
        self.decay: np.ndarray | None = None

    def _sum(self, terms: np.ndarray) -> np.ndarray:
        bounds = self.order.bounds
        return np.add.reduceat(np.append(terms, 0), bounds[:-1]) * (np.diff(bounds) > 0)

    def _spread(self, by_rank: np.ndarray) -> np.ndarray:
        spread = np.full(self.samples.values.shape, np.nan)
        spread.reshape(-1)[self.order.places] = by_rank
        return spread

    def white(self, residuals: np.ndarray) -> tuple[Noise, np.ndarray]:
        """Independent noise, and the leverage."""
        forms = self.rows.forms(np.ones(len(self.own)), own=self.own)
        leverage = self._spread(forms.diagonal)
        squares = self._spread(forms.square) - 1 + 2 * leverage
        return white_noise(residuals, self.samples.weights, leverage, squares), leverage

    def ar1(self, residuals: np.ndarray, rounding: np.ndarray) -> tuple[Noise, np.ndarray]:
        """The noise whose residuals would be as rough as these, and the leverage."""
        r = residuals.take(self.order.places) * self.root
        known = r == r
        paired = np.append((np.diff(self.owner) == 0) & known[1:] & known[:-1], False)
        r[~known] = 0
        count, squares = self._sum(known), self._sum(r * r)
        roughness = self._sum(np.diff(r, append=0) ** 2 * paired) / squares
        # Each row's square enters the differences once for each neighbour that it has.
        weights = self.root**2 * known
        neighbours = weights * (paired * 1.0 + np.roll(paired, 1))
        pairs = 2 * self.root * np.roll(self.root, -1) * paired

        cap = highest_phi(count)
        active = squares > rounding
        search = _Search(np.where(active, 1 - roughness / 2, 0).clip(0, cap), cap, active)
        for _ in range(_MOST_PASSES):
            phi = search.phi
            self.decay = -np.log(np.maximum(phi, 1e-300))[self.owner] * self.order.steps
            forms = self.rows.forms(self.scale, self.decay, self.own)
            square = np.where(known, forms.square, 0)
            trace = self._sum(square * weights)
            expected = self._sum(square * neighbours - np.where(paired, forms.cross, 0) * pairs)
            if not search.advance(expected / trace - roughness):
                break

        dof = self._sum(np.where(known, forms.diagonal, 0))
        sigma = np.where(count - dof < 1 - 1e-9, np.nan, np.sqrt(squares / trace))
        freedom = ar1_freedom(count - dof, phi)
        per_step = phi ** (median_steps(self.timeline) / self.order.typical)
        short = count - dof < FEWEST_RESIDUALS
        noise = Noise(sigma, per_step, dof, freedom, phi >= cap, short)
        return noise, self._spread(forms.diagonal)

    def variances(self, fit: Fit, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At unit sigma, each `wanted` estimate's variance and its correlation with the next."""
        same = fit == self.fit and self.timeline is self.samples.geometry
        rows = self.rows if same and np.count_nonzero(wanted) == len(self.own) else None
        noise = self.ranks, self.scale, self.decay
        return estimate_variances(self.samples, fit, wanted, *noise, rows=rows)


class _Search:
    """Secant steps, kept within a bracket, to the root of a falling function for each series."""

    def __init__(self, phi: np.ndarray, cap: np.ndarray, active: np.ndarray) -> None:
        self.phi, self._cap, self._active = phi, cap, active
        self._low, self._high = np.full_like(phi, -1), np.full_like(phi, 2)
        self._last: tuple[np.ndarray, np.ndarray] | None = None

    def advance(self, excess: np.ndarray) -> bool:
        """Move on from `phi`, where the function is `excess`; False once no series moves."""
        phi = self.phi
        slope = -2.0 if self._last is None else (excess - self._last[1]) / (phi - self._last[0])
        self._low = np.where(excess > 0, phi, self._low)
        self._high = np.where(excess < 0, phi, self._high)
        new = (phi - excess / np.fmin(slope, -1e-3)).clip(0, self._cap)
        inside = (self._low < new) & (new < self._high)
        new = np.where(inside, new, (self._low.clip(0) + np.minimum(self._high, self._cap)) / 2)
        self._active &= np.isfinite(excess) & (np.abs(new - phi) > _TOLERANCE * (1 - phi))
        self._last, self.phi = (phi, excess), np.where(self._active, new, phi)
        return bool(self._active.any())
