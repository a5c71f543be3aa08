"""The rule for windows that the robust passes mostly rejected: they give their median.

Cleveland's scale is one number a series, so the passes reject every sample of a sharp feature.
"""

from typing import NamedTuple

import numpy as np

#: Samples of the windows that are sorted at a time, which bounds the memory.
SORTED_SAMPLES = 1 << 18
# Sums of weights that differ by less than this share are equal.
_TIE = 1e-9


class Medians(NamedTuple):
    """Arrays with an item for each window. Its median is the mean of two samples, or one twice."""

    window: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def find_medians(
    samples: np.ndarray, values: np.ndarray, weights: np.ndarray, rejected: np.ndarray
) -> Medians:
    """The weighted medians of those windows in which rejected samples hold most of the weight.

    All have the shape (windows, width), with weight 0 as padding. `samples` names the samples.
    """
    half = weights.sum(axis=1, keepdims=True) / 2
    window = np.flatnonzero((weights * rejected).sum(axis=1) > half[:, 0] * (1 + _TIE))
    order = window[:, None], values[window].argsort(axis=1, kind="stable")
    below, ranked, each = weights[order].cumsum(axis=1), samples[order], np.arange(len(window))
    lower, upper = ((below > half[window] * (1 + tie)).argmax(axis=1) for tie in (-_TIE, _TIE))
    return Medians(window, ranked[each, lower], ranked[each, upper])


def write_medians(
    values: np.ndarray, medians: Medians, deriv: int, out: np.ndarray, places: np.ndarray
) -> None:
    """Replace the estimates at the `places` of flat `out`. A median has no derivative."""
    found = np.nan if deriv else values[medians.lower] / 2 + values[medians.upper] / 2
    out[places] = np.where(np.isnan(out[places]), np.nan, found)


def write_median_rows(
    lower: np.ndarray, upper: np.ndarray, deriv: int, rows: np.ndarray, targets: np.ndarray
) -> None:
    """Replace these `targets` among the `rows` of L, of shape (targets, samples)."""
    rows[targets] = np.nan if deriv else 0
    rows[targets, lower] += 0.5
    rows[targets, upper] += 0.5
