"""One polynomial for each whole series, fitted beside seasonal waves and further terms."""

from collections.abc import Sequence

import numpy as np

from .._model.cycles import Waves
from .._numba.whole_series import Design, Solution

# Where a wave's mean over the samples passes this, they miss a part of the cycle.
_LOPSIDED = 0.15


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
    is_wave, spans = np.zeros(len(columns), bool), np.zeros((1, len(columns)))
    is_wave[1 + len(terms) : len(columns) - degree] = True
    spans[:, is_wave] = waves.spans
    order = np.argsort(times, kind="stable")
    stack = np.where(known[:, None], stack, 0)
    return Design(stack, np.where(known, times, np.nan), order, is_wave, spans), half[:, 0]


def cycle_level(design: Design, solution: Solution) -> np.ndarray:
    """What the waves owe to the level of each series.

    That is nothing if the samples go round the cycle. If they do not, as with summers alone, the
    mean of the whole year is unknown, and the level is that of the seasons that were sampled.
    """
    amplitudes = solution.coefficients[:, design.is_wave]
    means = np.where(np.isnan(amplitudes), 0, solution.means[:, design.is_wave])
    lopsided = (np.abs(means) > _LOPSIDED).any(axis=1)
    return np.where(lopsided, np.nansum(means * amplitudes, axis=1), 0)
