"""Which seasonal waves a fit allows for: the rule behind `harmonics="auto"`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .axis import AxisGeometry, PerSeriesAxis, SharedAxis

# Pairs of waves. What higher ones hold is small, and too quick to leak far into a trend.
_ANNUAL_PAIRS, _DAILY_PAIRS = 3, 2
# A cycle is told from a trend only if it repeats. Two cycles of samples span a step less than two.
_FEWEST_CYCLES = 1.9
# A wave needs two samples a turn, give or take the uneven lengths of months.
_FEWEST_SAMPLES = 1.95


class Waves(NamedTuple):
    #: (1 or series, waves, samples). A wave that a series' axis cannot resolve is zero.
    columns: np.ndarray
    #: (waves,), the length of the cycle that each belongs to.
    periods: np.ndarray
    #: (waves,), the span that a series' valid samples need for the wave to be fitted.
    spans: np.ndarray


@dataclass(frozen=True)
class Cycles:
    """Lengths are in the unit of time that derivatives are given per. The default has no waves."""

    year: float = 0.0
    day: float = 0.0
    #: The number of annual pairs, if the user fixed it.
    pairs: int | None = None

    def shown(self, times: np.ndarray) -> dict[float, np.ndarray]:
        """For the year and the day, whether each row of `times` is long and dense enough for it."""
        steps = _median_steps(times)
        span = np.fmax.reduce(times, axis=1) - np.fmin.reduce(times, axis=1)
        return {
            period: (period >= _FEWEST_SAMPLES * steps) & (span >= _FEWEST_CYCLES * period)
            for period in (self.year, self.day)
        }

    def waves(self, times: np.ndarray) -> Waves:
        """The sines and cosines to fit at `times`, of shape (1 or series, samples)."""
        found = [(np.empty((len(times), 0, times.shape[1])), 0.0)]
        if self.year:
            fixed, steps, shown = self.pairs is not None, _median_steps(times), self.shown(times)
            automatic = [(self.year, _ANNUAL_PAIRS), (self.day, _DAILY_PAIRS)]
            for period, pairs in automatic if self.pairs is None else [(self.year, self.pairs)]:
                for k in range(1, pairs + 1):
                    resolved = (period / k >= _FEWEST_SAMPLES * steps) | fixed
                    if fixed or (resolved & shown[period]).any():
                        turn = np.exp(2j * np.pi * k * (times / period % 1)) * resolved[:, None]
                        found.append((np.stack([turn.imag, turn.real], axis=1), period))
        periods = np.array([period for pair, period in found for _ in range(pair.shape[1])])
        columns = np.concatenate([pair for pair, _ in found], axis=1)
        return Waves(columns, periods, periods * (_FEWEST_CYCLES if self.pairs is None else 0))


def sample_times(axis: AxisGeometry, length: int) -> np.ndarray:
    """Where the samples of an axis with no period are, in the data's order; NaN if nowhere.

    The shape is (1 or series, length), and the unit is the one that derivatives are given per.
    """
    if isinstance(axis, PerSeriesAxis):
        positions = axis.positions.reshape(-1, length)
        return np.where(np.isfinite(positions), positions * axis.unit, np.nan)
    assert isinstance(axis, SharedAxis)
    times = np.full((1, length), np.nan)
    times[0, axis.rows] = axis.positions * axis.unit
    return times


def _median_steps(times: np.ndarray) -> np.ndarray:
    """The median of each row's positive steps; infinite if it has none."""
    steps = np.diff(np.sort(times), append=np.nan)
    steps = np.sort(np.where(steps > 0, steps, np.inf))
    return steps[np.arange(len(steps)), np.isfinite(steps).sum(axis=1) // 2]
