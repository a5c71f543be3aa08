"""One straight line for each series of a block, and how sure its slope is."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from .._model.axis import AxisGeometry, SharedAxis
from .._model.cycles import sample_times
from .._model.inference_options import FLAGS, OF_TREND, Band
from .._model.options import result_dtype
from .._numba.batching import Batch, as_floats, for_each_batch, take_batch
from .._numba.bins import sum_bins
from .._numba.slow_noise import correlated_squares, cosines_needed
from .._numba.views import View
from .._numba.whole_series import Design, Solution, solve_series
from . import bands
from .seasonal_cycle import cycle_level, form_design
from .slow_noise import cosine_sums, count_stretches, is_capped, judge_colour, variance_by_stretch

# Samples in a batch, and the fewest series: those that share the cache lines of a cube's rows.
_BATCH_SAMPLES, _FEWEST_SERIES = 1 << 19, 16
# A line takes out the two slowest cosines. Those that are read need only so many bins.
_SLOW, _BINS = 2, 128
# Directions among the columns with less than this share of their squares are rounding.
_COLLINEAR = 1e-13


def fit_lines(
    values: np.ndarray,
    weights: np.ndarray | None,
    axis: AxisGeometry,
    band: Band,
    terms: Sequence[np.ndarray],
    threads: int,
) -> dict[str, np.ndarray]:
    """The arrays named in `OF_TREND` and `FLAGS`."""
    series, length = values.shape[:-1], values.shape[-1]
    out = {name: np.full(series, np.nan, result_dtype(values.dtype)) for name in OF_TREND}
    out |= {name: np.zeros(series, bool) for name in FLAGS}
    is_shared = isinstance(axis, SharedAxis) and all(term.size == length for term in terms)
    kept: list[_Lines] = []

    def work(
        batch: Batch, values: np.ndarray, weights: np.ndarray | None, axis: AxisGeometry
    ) -> None:
        def rows(array: np.ndarray) -> np.ndarray:
            shape = (*(values.shape[:-1] if array.size > array.shape[-1] else ()), array.shape[-1])
            array = np.broadcast_to(array, shape) if shape[1:] else array
            return array.reshape(-1, array.shape[-1])

        def samples(array: np.ndarray) -> np.ndarray:
            return np.broadcast_to(rows(array).astype(float), (len(rows(array)), length))

        with np.errstate(all="ignore"):  # Empty and noiseless series divide by zero.
            if not (lines := kept[0] if kept else None):
                times = sample_times(axis.map_series(rows), length)
                lines = _Lines(times, band, [samples(take_batch(term, batch)) for term in terms])
                kept.extend([lines] * is_shared)
            weights = None if weights is None else samples(weights)
            # Copying the batch in its own layout first halves the time to transpose a cube.
            found = lines.fit(View.of(as_floats(values.copy(order="K"))).read(), weights)
        for name, one in found.items():
            out[name][batch] = one.reshape(values.shape[:-1])

    most = max(_BATCH_SAMPLES // max(length, 1), _FEWEST_SERIES if length < _BATCH_SAMPLES else 1)
    for_each_batch(work, values, weights, axis, most, threads)
    return out


class _Lines:
    """The design for some times and terms, each with one row or one for each series."""

    def __init__(self, times: np.ndarray, band: Band, terms: Sequence[np.ndarray]) -> None:
        self.band, self.bins = band, min(times.shape[1], _BINS)
        self.design, self.half = form_design(times, band.cycles.waves(times), 1, terms)
        self.gains = _gains(self.design, self.bins)

    def fit(self, values: np.ndarray, weights: np.ndarray | None) -> dict[str, np.ndarray]:
        solution = solve_series(values, weights, self.design)
        extreme = ~(np.abs(np.log10(solution.squares)) < 200) & (np.diff(solution.bounds) > 0)
        if extreme.any():  # This refuses values whose squares leave the range of floats.
            given = None if weights is None else np.broadcast_to(weights, values.shape)[extreme]
            usable = np.isfinite(values[extreme]) & (True if given is None else given > 0)
            bands.rounding_level(np.where(usable, values[extreme], np.nan), given)
        count, slope = np.diff(solution.bounds), solution.coefficients[:, -1] / self.half
        left = count - bands.count_valid(solution.coefficients)
        variance, freedom, at_limit = self._noise(solution, left)
        variance = np.maximum(variance, bands.ROUNDING**2 * solution.squares / count)
        stderr = np.sqrt(variance) * solution.spread / self.half
        stderr[np.isnan(slope) | (left < 1)] = np.nan
        half = stderr * bands.pointwise_quantile(self.band.level, freedom)
        level = cycle_level(self.design.is_wave, solution.coefficients, solution.means)
        mean = solution.coefficients[:, 0] + level
        fewest = 1 if self.band.noise == "white" else bands.FEWEST_RESIDUALS
        return {
            "slope": slope,
            "stderr": stderr,
            "lower": slope - half,
            "upper": slope + half,
            "pvalue": 2 * special.stdtr(freedom, -np.abs(slope) / np.maximum(stderr, 1e-300)),
            "mean": np.where(np.isnan(slope), np.nan, mean),
            "at_limit": at_limit,
            "too_short": (count > 0) & (left < fewest),
        }

    def _noise(self, solution: Solution, left: np.ndarray) -> tuple[np.ndarray, ...]:
        """The variance of white noise that would shake the slope as much; its freedom; the flag."""
        residuals, bounds, count = solution.residuals, solution.bounds, np.diff(solution.bounds)
        if self.band.noise == "white":
            squares = sum_bins(residuals, bounds, 1, True)[:, 0]
            return squares / left, left, np.zeros(len(left), bool)
        first, removed = np.full(len(left), _SLOW), (count - left).astype(float)
        colour = judge_colour(residuals, bounds, removed, first, self.gains, self.bins)
        noisy = colour.variance * left > bands.ROUNDING**2 * solution.squares
        lag, at_limit = np.where(noisy, colour.lag, 0), is_capped(colour.lag, count) & noisy
        variance = np.where(noisy, colour.variance, 0) * correlated_squares(
            solution.shares, bounds, lag
        )
        freedom = bands.ar1_freedom(left, lag)
        if self.band.noise == "ar1":
            return variance, freedom, at_limit
        freedom = np.minimum(colour.freedom, freedom)
        if (stretches := count_stretches(self.design.times.shape[1])) > 1:
            profile = variance_by_stretch(residuals, bounds, stretches)
            variance *= (profile * sum_bins(solution.shares, bounds, stretches, True)).sum(axis=1)
            freedom = np.maximum(freedom / (profile**2).mean(axis=1), np.minimum(freedom, 2))
        return variance * np.where(noisy, colour.excess, 1), freedom, at_limit


def _gains(design: Design, bins: int) -> np.ndarray:
    """The share of white noise in each cosine that the columns leave, in a series with no gaps."""
    gains = np.ones((len(design.times), min(int(cosines_needed(_SLOW)), bins)))
    orders = np.broadcast_to(design.order, design.times.shape)
    for own, columns, times, order in zip(gains, design.columns, design.times, orders, strict=True):
        columns = columns.take(order[np.isfinite(times[order])], axis=1)
        if not (count := columns.shape[1]):
            continue
        for j in np.flatnonzero(~design.is_wave)[1:]:  # Or products would lose a term's digits.
            columns[j] -= columns[j].mean()
            columns[j] /= np.abs(columns[j]).max() or 1
        sums = cosine_sums(columns.reshape(-1), np.arange(len(columns) + 1) * count, bins)
        sums = sums[:, : len(own)]
        inverse = np.linalg.pinv(columns @ columns.T, _COLLINEAR, hermitian=True)
        own -= (inverse @ sums * sums).sum(axis=0) * 2 / count
    gains[:, 0] = 0
    return gains.clip(0)
