"""What the paths with one reach for all targets share: groups of series, and their equations."""

from typing import NamedTuple

import numpy as np

from ..._model.options import Fit
from ..._model.space import SpatialGeometry
from ..allowance import Rules
from ..simd import LANES
from .polynomial import Derivative, Polynomial


class SeriesGroup(NamedTuple):
    """Series that are fitted together, in sets that have the same weights and gaps."""

    series: np.ndarray
    #: (series,): the set of each. (sets,): a series of each.
    sets: np.ndarray
    leaders: np.ndarray

    def spread(self, array: np.ndarray) -> np.ndarray:
        """An array with an item for each set, as one that broadcasts against the series."""
        return array if len(array) in (1, len(self.sets)) else array[self.sets]


def group_series(alike: list[np.ndarray], most: int) -> list[SeriesGroup]:
    """Groups of equal size, in which the series and their sets number about `most` at most."""
    series = np.concatenate(alike)
    sets = np.repeat(np.arange(len(alike)), [len(some) for some in alike])
    count = min(-(-(len(series) + len(alike)) // max(most, 1)), len(series))
    groups = []
    for part in np.array_split(np.arange(len(series)), count):
        _, firsts, numbers = np.unique(sets[part], return_index=True, return_inverse=True)
        groups.append(SeriesGroup(series[part], numbers, series[part][firsts]))
    return groups


class MomentSolver:
    """The normal equations of up to `targets` windows that have the same reach."""

    def __init__(self, space: SpatialGeometry, reach: float, fit: Fit, targets: int) -> None:
        self.rules, self.count = Rules.of(fit), -(-targets // LANES)
        self.polynomial = Polynomial.of(2 * bool(fit.degree), fit.degree)
        self.derivative = Derivative.of(space, fit, np.array([1 / reach]), 2 * bool(fit.degree))
        self.equations = self.derivative.equations(self.polynomial, self.count)

    def limit_when_filled(self, heaviest: float) -> float:
        """`Equations.limit` in a gap, if no kernel weight times sample weight is above this."""
        guarded = self.rules.degree and self.rules.noise_limit < 1e300
        return self.rules.noise_limit / (heaviest + 1e-300) if guarded else np.inf

    def solve(self, count: int) -> np.ndarray:
        """As `Equations.solve`. Derivatives are per reach."""
        self.derivative.pose(self.polynomial, self.equations.right[:, :count])
        return self.equations.solve(count)
