"""The order of the samples along an axis, in which their noise is correlated."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._model.arrange import arrange
from .._model.axis import AxisGeometry, PerSeriesAxis, SharedAxis
from .._model.kernels import KERNELS
from .._model.options import Fit, Window
from .._numba.ar1_sums import measure_steps
from .._numba.axis.ragged import Ragged, lay_out_series
from . import bands
from .samples import Samples

_ANY_FIT = Fit(Window(KERNELS["uniform"]))


class TimeOrder(NamedTuple):
    """The valid samples of some series, each in the order of its axis, laid end to end."""

    #: Where each sample is in a flat array of shape (series, axis).
    places: np.ndarray
    bounds: np.ndarray
    #: The distance from the sample before, in typical steps. Ties count as one step apart.
    steps: np.ndarray
    #: Each series' median step.
    typical: np.ndarray

    def owners(self) -> np.ndarray:
        """The series of each sample."""
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    def ranks(self, size: int) -> np.ndarray:
        """The inverse of `places`, for a flat array of this size; undefined at invalid samples."""
        ranks = np.empty(size, np.int64)
        ranks[self.places] = np.arange(len(self.places))
        return ranks


def without_period(axis: AxisGeometry) -> AxisGeometry:
    """The axis itself if it has no period. To the noise, pooled cycles are far apart."""
    if isinstance(axis, SharedAxis) and axis.unwrapped is not None:
        return arrange(replace(axis.unwrapped, period=0.0), _ANY_FIT).forwards()
    return replace(axis, period=0.0) if isinstance(axis, PerSeriesAxis) and axis.period else axis


def time_order(samples: Samples[AxisGeometry], ragged: Ragged | None = None) -> TimeOrder:
    """`ragged` saves work if the samples have been laid out along an axis with no period."""
    if ragged is None:
        axis = replace(without_period(samples.geometry).at_samples(samples.shape), bandwidth=0.0)
        ragged = lay_out_series(samples.values, samples.weights, axis, _ANY_FIT)
    bounds = np.r_[0, bands.count_valid(samples.values).cumsum()]
    return TimeOrder(ragged.sources, bounds, *measure_steps(ragged.positions, bounds))


def median_steps(axis: AxisGeometry) -> np.ndarray:
    """The median step of the axis itself, gaps in the values aside."""
    assert isinstance(axis, SharedAxis | PerSeriesAxis)
    positions = np.sort(np.atleast_2d(axis.positions))
    placed = np.isfinite(positions)
    return measure_steps(positions[placed], np.r_[0, placed.sum(axis=-1).cumsum()])[1]
