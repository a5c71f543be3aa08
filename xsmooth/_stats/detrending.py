"""Data less its polynomial trend, which is fitted beside the seasonal waves.

`sum_products` and `solve_sums` give the fit of `solve_series` from sums that add up over pieces of
the axis. They are normal equations, so they suit only a low degree.
"""

import math
from collections.abc import Sequence

import numpy as np

from .._model.axis import AxisGeometry
from .._model.cycles import Cycles, sample_times
from .._model.options import Fit, result_dtype
from .._numba.batching import Batch, cut_series, run_jobs, take_batch
from .._numba.whole_series import FAINTEST_WAVE, SAMPLES_PER_COLUMN
from .samples import Samples, fill_by_batch
from .seasonal_cycle import combine, cycle_level, form_design, remove_cycle, solve_robustly

# A column is left out once earlier ones explain all but this share of its squares.
_COLLINEAR = 1e-13
# Batches, and the stretches of the axis that they are summed in, fit a cache.
_BATCH_SAMPLES, _STRETCH = 1 << 17, 1 << 10


def detrend_series(
    values: np.ndarray,
    weights: np.ndarray | None,
    axis: AxisGeometry,
    fit: Fit,
    threads: int,
    cycles: Cycles,
    is_local: bool,
) -> np.ndarray:
    """For a block of whole series, in any layout of positions and with any robust passes."""

    def find(samples: Samples[AxisGeometry]) -> dict[str, np.ndarray]:
        if is_local:
            return {"rest": samples.values - remove_cycle(samples, fit, cycles).smooth(fit)}
        return {"rest": samples.values - _polynomial(samples, fit, cycles)}

    out = {"rest": np.full(values.shape, np.nan, result_dtype(values.dtype))}
    fill_by_batch(find, out, values, weights, axis, threads)
    return out["rest"]


def _polynomial(samples: Samples[AxisGeometry], fit: Fit, cycles: Cycles) -> np.ndarray:
    times = sample_times(samples.geometry, samples.values.shape[1])
    design, _ = form_design(times, cycles.waves(times), fit.degree)
    found = solve_robustly(samples.values, samples.weights, design, fit.iterations)
    level = cycle_level(design.is_wave, found.coefficients, found.means)
    return combine(design, found, ~design.is_wave) + level[:, None]


def sum_products(
    values: np.ndarray, weights: np.ndarray | None, table: np.ndarray, threads: int
) -> dict[str, np.ndarray]:
    """What a stretch of each series adds to its fit; each array has the series' axes last.

    "ends" holds the first valid time and minus the last.

    table : (1 + columns, samples); the times, NaN where there is none, and then the columns.
    """
    series, size = values.shape[:-1], len(table) - 1
    rows, others = np.tril_indices(size)
    # The products of pairs of columns, those with the values, and the number of valid samples.
    sums, ends = np.zeros((len(rows) + size + 1, *series)), np.full((2, *series), np.inf)
    step = max(_STRETCH, _BATCH_SAMPLES // max(math.prod(series), size))
    stretches = [slice(start, start + step) for start in range(0, values.shape[-1], step)]
    given = None if weights is None else np.broadcast_to(weights, values.shape)

    def work(batch: Batch) -> None:
        own, limits = sums[(slice(None), *batch)], ends[(slice(None), *batch)]
        for stretch in stretches:
            times, columns = table[0, stretch], table[1:, stretch]
            y = _steps_first(values[batch][..., stretch])
            valid = np.isfinite(y) & (times == times)[:, None]
            found, span = np.empty((len(own), y.shape[1])), np.empty((2, y.shape[1]))
            if given is None and valid.all():
                found[: len(rows)], found[-1] = (columns @ columns.T)[rows, others, None], len(y)
                span[0], span[1] = times.min(), -times.max()
            else:
                w = 1.0 if given is None else _steps_first(given[batch][..., stretch])
                valid &= w > 0
                w = np.where(valid, w, 0)
                y = np.where(valid, y, 0) * w
                found[: len(rows)], found[-1] = _sum_pairs(columns, w), valid.sum(axis=0)
                order = times.argsort()
                for end, (sign, steps) in enumerate([(1, order), (-1, order[::-1])]):
                    span[end] = sign * times[steps[valid[steps].argmax(axis=0)]]
                span[:, found[-1] == 0] = np.inf
            found[len(rows) : -1] = columns @ y
            own += found.reshape(own.shape)
            np.minimum(limits, span.reshape(limits.shape), out=limits)

    if values.size:
        run_jobs(
            work, cut_series(values, _BATCH_SAMPLES // min(values.shape[-1], _STRETCH)), threads
        )
    return {"sums": sums, "ends": ends}


def _sum_pairs(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted products of the pairs of columns, (pairs, series), by the smaller table."""
    rows, others = np.tril_indices(len(columns))
    if 2 * weights.shape[1] > len(columns):
        return (columns[rows] * columns[others]) @ weights
    return ((weights.T[:, None] * columns) @ columns.T)[:, rows, others].T


def _steps_first(array: np.ndarray) -> np.ndarray:
    return np.moveaxis(array, -1, 0).astype(float).reshape(array.shape[-1], -1)


@np.errstate(all="ignore")
def solve_sums(
    is_wave: np.ndarray, spans: np.ndarray, is_local: bool, sums: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """The coefficients of the polynomial or, for a local fit, of the cycle; they come last.

    So do the items of `sums` and `ends`. `spans` holds the span of samples that each wave needs.
    """
    size, series = len(is_wave), sums.shape[:-1]
    flat, span = sums.reshape(-1, sums.shape[-1]).T, -ends.reshape(-1, 2).sum(axis=1)
    # Cholesky's factor, with the values as one more row. A column that is left out stays zero.
    lower, count = np.zeros((size + 1, size, flat.shape[1])), flat[-1]
    lower[np.tril_indices(size)], lower[size] = flat[: -size - 1], flat[-size - 1 : -1]
    means, mass = lower[:size, 0] / lower[0, 0], lower[0, 0].copy()
    for j in range(size):
        least = _COLLINEAR * lower[j, j]
        if is_wave[j]:
            fits = (span >= spans[j]) & ((count >= SAMPLES_PER_COLUMN * (j + 1)) | (not spans[j]))
            least = np.where(fits, FAINTEST_WAVE * mass, np.inf)
        left = lower[j:, j] - np.einsum("iks,ks->is", lower[j:, :j], lower[j, :j])
        lower[j:, j] = np.where(left[0] > least, left / np.sqrt(left[0]), 0)
    found = np.zeros((size, flat.shape[1]))
    for j in range(size - 1, -1, -1):
        side = lower[size, j] - np.einsum("ks,ks->s", lower[j:size, j], found[j:])
        found[j] = np.where(lower[j, j] > 0, side / lower[j, j], 0)
    level = cycle_level(is_wave, np.where(found == 0, np.nan, found).T, means.T)
    found[is_wave != is_local] = 0
    found[0] += -level if is_local else level
    return found.T.reshape(*series, size)


def subtract_terms(
    values: np.ndarray,
    weights: np.ndarray | None,
    coefficients: Sequence[np.ndarray],
    columns: Sequence[np.ndarray],
    threads: int,
) -> np.ndarray:
    """The valid values less each series' `coefficients` times the `columns`, which all share."""
    out = np.empty_like(values, result_dtype(values.dtype), subok=False)
    table = np.stack([np.broadcast_to(one.reshape(-1), values.shape[-1]) for one in columns])
    factors = np.concatenate(coefficients, axis=-1)

    def work(job: tuple[Batch, slice]) -> None:
        batch, stretch = job
        y, own = values[batch][..., stretch], factors[batch]
        fitted = table[:, stretch].T @ own.reshape(-1, len(table)).T
        rest = np.moveaxis(fitted.reshape(-1, *own.shape[:-1]), 0, -1)
        np.subtract(y, rest, out=rest)
        invalid = np.isinf(rest)
        if weights is not None:
            invalid |= ~(np.broadcast_to(take_batch(weights, batch), out[batch].shape) > 0)[
                ..., stretch
            ]
        rest[invalid] = np.nan
        out[batch][..., stretch] = rest

    if values.size:
        batches = cut_series(values, _BATCH_SAMPLES // min(values.shape[-1], _STRETCH))
        step = max(_STRETCH, _BATCH_SAMPLES // (values.size // values.shape[-1]))
        stretches = [slice(start, start + step) for start in range(0, values.shape[-1], step)]
        run_jobs(work, [(batch, stretch) for batch in batches for stretch in stretches], threads)
    return out
