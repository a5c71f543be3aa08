"""Rounded and stuck readings, in which a change of one unit is no outlier."""

import numpy as np

from .._numba.spread.rounding import find_steps

# Changes that a series' step is judged by. With fewer than the second, chance could fake one.
_CHANGES, _FEWEST_CHANGES = 256, 60


def spare_rounding(
    values: np.ndarray,
    median: np.ndarray,
    departure: np.ndarray,
    stuck: np.ndarray,
    cutoff: float,
    epsilon: float,
    trailing: bool,
    found: np.ndarray,
) -> None:
    """Clear in `found` the departures that rounding explains. Arrays are (series, samples).

    stuck : whether the window's median absolute deviation is 0.
    cutoff : the limit of a departure, in those deviations.
    epsilon : the relative rounding of the values' own type.
    """
    fewest_steps = max(cutoff / 2, 1.5)  # Rounding hides a deviation of up to half a step.
    if not trailing:
        found &= departure > fewest_steps * _coarse_steps(values)[:, None]
    series, places = np.divmod(np.flatnonzero(found & stuck), values.shape[1])
    if len(series):
        steps = _grid_steps(values, series, places, trailing, epsilon)
        digits = _last_digits(values[series, places], median[series, places], epsilon)
        least = np.where(steps > 0, steps, digits) * fewest_steps
        found[series, places] = departure[series, places] > least


def _coarse_steps(values: np.ndarray) -> np.ndarray:
    """Each series' step if it is rounded, but with finer corrections on top; else 0.

    Most changes from one reading to the next are then a step or more, and the others far less.
    """
    every = max(values.shape[1] // _CHANGES, 1)
    changes = np.sort(np.abs(values[:, 1::every] - values[:, :-1:every]))
    counts = np.count_nonzero(changes == changes, axis=1)
    if counts.max() < _FEWEST_CHANGES:
        return np.zeros(len(values))
    step = np.take_along_axis(changes, counts[:, None] // 2, 1)
    between = np.count_nonzero((changes > step / 5) & (changes < step / 1.5), axis=1)
    return np.where((counts >= _FEWEST_CHANGES) & (between <= counts / 100), step[:, 0], 0)


def _grid_steps(
    values: np.ndarray, series: np.ndarray, places: np.ndarray, trailing: bool, epsilon: float
) -> np.ndarray:
    """The step of some samples' series; for a `trailing` window, as far as it shows there."""
    rows, series = np.unique(series, return_inverse=True)
    steps = np.empty((len(rows), values.shape[1]))
    find_steps(np.ascontiguousarray(values[rows]), epsilon, steps)
    return steps[series, places if trailing else -1]


def _last_digits(first: np.ndarray, second: np.ndarray, epsilon: float) -> np.ndarray:
    """The unit of the last decimal digit that each pair of readings needs, at most 1."""
    pairs, units = np.stack([first, second]), np.ones(len(first))
    left = np.arange(len(first))
    while len(left):
        scaled = pairs[:, left] / units[left]
        left = left[(np.abs(scaled - scaled.round()) > 8 * epsilon * np.abs(scaled)).any(axis=0)]
        units[left] /= 10
    return units
