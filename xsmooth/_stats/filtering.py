"""A filter's result for one block: real, complex or angles."""

from dataclasses import replace

import numpy as np

from .._model.axis import SharedAxis
from .._model.filters import Filter
from .._model.options import Fit, result_dtype
from .._numba.convolution.filtering import filter_series
from .smoothing import as_angles, as_phasors, real_parts, sample_parts


def apply_filter(
    values: np.ndarray, line: SharedAxis, design: Filter, fit: Fit, threads: int
) -> np.ndarray:
    """The result at each of the line's targets. Angles are filtered as unit vectors."""
    shape = (*values.shape[:-1], line.size)
    out = np.empty_like(values, result_dtype(values.dtype), shape=shape, subok=False)
    found = out
    if fit.circular:
        values, found = as_phasors(values, fit), np.empty_like(out, complex)
    run = filter_series if line.even or np.diff(line.positions).all() else _filter_repeats
    for part, result in zip(sample_parts(values), real_parts(found), strict=True):
        run(part, line, design, threads, result)
    if fit.circular:
        out[...] = as_angles(found, fit)
    return out


@np.errstate(invalid="ignore")
def _filter_repeats(
    values: np.ndarray, line: SharedAxis, design: Filter, threads: int, out: np.ndarray
) -> None:
    """`filter_series`, with the mean of the valid samples that share a step."""
    steps, firsts, step_of = np.unique(line.positions, return_index=True, return_inverse=True)
    samples = values[..., line.rows].astype(out.dtype, copy=False)
    valid = np.isfinite(samples)
    means = np.add.reduceat(np.where(valid, samples, 0), firsts, axis=-1)
    means /= np.add.reduceat(valid, firsts, axis=-1, dtype=out.dtype)
    own = step_of[line.originals]
    rows, originals = np.arange(len(steps)), slice(own[0], own[-1] + 1)
    distinct = replace(
        line.at_samples(steps.shape), position_list=steps, row_list=rows, originals=originals
    )
    found = np.empty_like(means)
    filter_series(means, distinct, design, threads, found)
    # Each sample keeps its own share of the identity, so that low-pass and high-pass add up.
    departures = samples[..., line.originals] - means[..., own]
    found = found[..., own] + design.identity * departures
    out[...] = np.nan
    out[..., line.outputs] = np.where(valid[..., line.originals], found, np.nan)
