"""One polynomial for each whole series, fitted beside seasonal waves and further terms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._model.axis import AxisGeometry
from .._model.cycles import Cycles, Waves, sample_times
from .._model.options import Fit
from .._numba.axis.ragged import lay_out_series
from .._numba.bins import sum_bins
from .._numba.whole_series import Design, Solution, solve_series
from .robustness import robustness_weights
from .samples import Samples
from .time_order import without_period

# Where a wave's mean over the samples passes this, they miss a part of the cycle.
_LOPSIDED = 0.15
# A window smooths a cycle away if it spends at most so many degrees of freedom on each turn. By
# default that is from a bandwidth of half the period on, where it keeps under a third of the cycle.
_DOF_PER_CYCLE = 1.55
#: Of the polynomial that stands for a local fit while the cycle is found.
DEGREE_BESIDE_CYCLE = 2


def form_design(
    times: np.ndarray, waves: Waves, degree: int, terms: Sequence[np.ndarray] = ()
) -> tuple[Design, np.ndarray]:
    """The columns 1, terms, waves, u, ..., u ** degree, where u runs from -1 to 1 along the axis.

    Each array has one row for each series, or one for all. Half the axis' length is returned too.
    """
    low, high = np.fmin.reduce(times, axis=1)[:, None], np.fmax.reduce(times, axis=1)[:, None]
    half = (high - low) / 2
    u = np.nan_to_num((times - low) / half - 1)
    columns = [np.ones_like(u), *terms, *np.moveaxis(waves.columns, 1, 0)]
    columns += [u**power for power in range(1, degree + 1)]
    stack = np.stack(np.broadcast_arrays(*columns), axis=1)
    known = np.isfinite(stack).all(axis=1)
    is_wave, spans = (
        np.zeros(len(columns), bool),
        np.zeros((len(np.atleast_2d(waves.spans)), len(columns))),
    )
    is_wave[1 + len(terms) : len(columns) - degree] = True
    spans[:, is_wave] = waves.spans
    order = np.argsort(times, kind="stable")
    np.moveaxis(stack, 1, 2)[~known] = 0
    return Design(stack, np.where(known, times, np.nan), order, is_wave, spans), half[:, 0]


def solve_robustly(
    values: np.ndarray, weights: np.ndarray | None, design: Design, iterations: int
) -> Solution:
    """`solve_series`, under the weights of so many robust passes."""

    def solve(robustness: np.ndarray | None) -> Solution:
        if robustness is None:
            return solve_series(values, weights, design)
        return solve_series(values, robustness if weights is None else robustness * weights, design)

    if not iterations:
        return solve(None)
    return solve(robustness_weights(values, lambda last: combine(design, solve(last)), iterations))


def combine(design: Design, solution: Solution, used: np.ndarray | bool = True) -> np.ndarray:
    """The fitted values of the `used` columns, of shape (series, samples)."""
    coefficients = np.nan_to_num(solution.coefficients) * used
    return np.einsum("...c,...cn->...n", coefficients, design.columns)


def cycle_level(is_wave: np.ndarray, coefficients: np.ndarray, means: np.ndarray) -> np.ndarray:
    """What the waves owe to the level of each series.

    That is nothing if the samples go round the cycle. If they do not, as with summers alone, the
    mean of the whole year is unknown, and the level is that of the seasons that were sampled.
    """
    amplitudes = coefficients[:, is_wave]
    means = np.where(np.isnan(amplitudes), 0, means[:, is_wave])
    lopsided = (np.abs(means) > _LOPSIDED).any(axis=1)
    return np.where(lopsided, np.nansum(means * amplitudes, axis=1), 0)


def remove_cycle(samples: Samples[AxisGeometry], fit: Fit, cycles: Cycles) -> Samples[AxisGeometry]:
    """The samples less one cycle for each series, which is fitted beside a parabola and the terms.

    Unless the harmonics were fixed, a cycle that the window would follow is left in.
    """
    if not cycles.year or cycles.pairs == 0:
        return samples
    values, weights = samples.values, samples.weights
    times = sample_times(samples.geometry, values.shape[1])
    longest = _longest_cycles(samples, fit)[:, None]
    longest = np.full((1, 1), np.inf) if cycles.pairs else longest
    if not (
        cycles.pairs
        or any(
            np.any(shown & (period <= longest.T)) for period, shown in cycles.shown(times).items()
        )
    ):
        return samples
    waves = cycles.waves(times)
    spans = np.where(waves.periods <= longest, waves.spans, np.inf)
    if np.isinf(spans).all():
        return samples
    waves = waves._replace(spans=spans[:1] if (spans == spans[:1]).all() else spans)
    design = form_design(
        times, waves, DEGREE_BESIDE_CYCLE, [_shared(term) for term in samples.terms]
    )[0]
    weights = None if weights is None else _shared(weights)
    solution = solve_robustly(values, weights, design, fit.iterations)
    level = cycle_level(design.is_wave, solution.coefficients, solution.means)
    cycle = combine(design, solution, design.is_wave) - level[:, None]
    return replace(samples, values=values - cycle)


def without_leak(
    samples: Samples[AxisGeometry], residuals: np.ndarray, fit: Fit, cycles: Cycles
) -> np.ndarray:
    """The residuals less what they hold of a cycle that the window follows: bias, and not noise."""
    if not cycles.year or cycles.pairs is not None:
        return residuals
    times = sample_times(samples.geometry, residuals.shape[1])
    waves = cycles.waves(times)
    followed = waves.periods > _longest_cycles(samples, fit)[:, None]
    if not followed.any():
        return residuals
    design = form_design(times, waves._replace(spans=np.where(followed, waves.spans, np.inf)), 0)[0]
    weights = None if samples.weights is None else _shared(samples.weights)
    amplitudes = np.nan_to_num(solve_series(residuals, weights, design).coefficients)
    return residuals - ((amplitudes * design.is_wave)[:, None] @ design.columns)[:, 0]


def overall_sigma(samples: Samples[AxisGeometry], cycles: Cycles) -> np.ndarray:
    """Each series' standard deviation, at weight 1, about its cycle and a parabola."""
    times = sample_times(without_period(samples.geometry), samples.values.shape[1])
    design = form_design(times, cycles.waves(times), DEGREE_BESIDE_CYCLE)[0]
    found = solve_series(samples.values, samples.weights, design)
    squares = sum_bins(found.residuals, found.bounds, 1, True)[:, 0]
    return np.sqrt(squares / (np.diff(found.bounds) - np.isfinite(found.coefficients).sum(axis=1)))


def _shared(array: np.ndarray) -> np.ndarray:
    return array if array.strides[0] else array[:1]


def _longest_cycles(samples: Samples[AxisGeometry], fit: Fit) -> np.ndarray:
    """For each series, or one for all, the longest period that the fit smooths away."""
    axis = samples.geometry
    reach = np.array([axis.reach(fit)])
    if fit.window.adaptive or np.ndim(axis.bandwidth):
        own = samples.at_samples
        ragged = lay_out_series(own.values, own.weights, own.geometry, fit.at_samples())
        owner, size = ragged.outputs // own.geometry.size, len(own.values)
        inverse = np.bincount(owner, ragged.windows.inverse, size)
        reach = np.bincount(owner, minlength=size) / inverse
    return longest_cycle(reach, axis, fit)


def longest_cycle(reach: np.ndarray | float, axis: AxisGeometry, fit: Fit) -> np.ndarray:
    """The longest period that a window of this reach smooths away."""
    # Away from the ends, this is the central weight of the equivalent kernel.
    u = np.linspace(-1, 1, 201)[:-1] + 1 / 200
    powers = np.polynomial.legendre.legvander(u, fit.degree)
    gram = powers.T * fit.window.kernel(np.abs(u)) @ powers / 100
    (centre,) = np.polynomial.legendre.legvander([0.0], fit.degree)
    peak = centre @ np.linalg.pinv(gram) @ centre
    return _DOF_PER_CYCLE * reach * abs(axis.unit) / peak
