"""Where the longitudes of a region begin and end, whatever their labels."""

from dataclasses import replace

import numpy as np

from .axis import PerSeriesAxis


def cut_open_if_regional(axis: PerSeriesAxis, least_gap: float) -> PerSeriesAxis:
    """Windows must not count, nor samples enclose, across a part of the globe that is absent."""
    around = np.sort(axis.positions[np.isfinite(axis.positions)] % axis.period)
    gaps = np.diff(around, append=around[:1] + axis.period)
    if len(gaps) < 2 or gaps.max() <= max(2 * np.sort(gaps)[-2], least_gap):
        return axis
    cut = around[gaps.argmax()] + gaps.max() / 2

    def unwrapped(longitudes: np.ndarray) -> np.ndarray:
        return longitudes - axis.period * np.ceil((longitudes - cut) / axis.period)

    at = None if axis.at is None else unwrapped(axis.at)
    return replace(axis, positions=unwrapped(axis.positions), at=at, period=0.0)


def across_the_seam(axis: PerSeriesAxis, turn: float) -> PerSeriesAxis:
    """The longitudes of a region, such as 350, 0, 10, as one stretch with no period."""
    known = axis.positions[np.isfinite(axis.positions)]
    if not len(known) or np.ptp(known) >= turn:  # They have been unwrapped already.
        return axis
    is_sorted = abs(np.sign(np.diff(known)).sum()) == len(known) - 1
    cut = cut_open_if_regional(replace(axis, period=turn), turn / 2 if is_sorted else 0)
    return replace(cut, period=0.0)
