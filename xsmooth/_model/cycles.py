"""Which seasonal waves the samples can support: the rule behind `harmonics="auto"`."""

import itertools
from collections.abc import Iterator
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
_PENTADS = 73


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

    def shown(self, times: np.ndarray, steps: np.ndarray | None = None) -> dict[float, np.ndarray]:
        """For the year and the day, whether each row of `times` is long and dense enough for it."""
        steps = _median_steps(times) if steps is None else steps
        span = np.fmax.reduce(times, axis=1) - np.fmin.reduce(times, axis=1)
        return {
            period: (period >= _FEWEST_SAMPLES * steps) & (span >= _FEWEST_CYCLES * period)
            for period in (self.year, self.day)
        }

    def waves(self, times: np.ndarray, longest: float = np.inf) -> Waves:
        """The sines and cosines to fit at `times`, of shape (1 or series, samples).

        Unless the harmonics were fixed, cycles above the `longest` period are left out.
        """
        # For each cycle, (pairs, rows): whether the row resolves that pair.
        resolved = {self.year: np.ones((self.pairs or 0, 1), bool)}
        if self.year and self.pairs is None:
            steps = _median_steps(times)
            shown = self.shown(times, steps)
            for period, pairs in (self.year, _ANNUAL_PAIRS), (self.day, _DAILY_PAIRS):
                dense = period / np.arange(1, pairs + 1)[:, None] >= _FEWEST_SAMPLES * steps
                resolved[period] = dense[(dense & shown[period]).any(axis=1) & (period <= longest)]
        periods = np.repeat(list(resolved), [2 * len(pairs) for pairs in resolved.values()])
        columns, column = np.empty((len(times), len(periods), times.shape[1])), itertools.count()
        for period, dense in resolved.items():
            waves = harmonics(times, period, len(dense))
            for wave, rows in zip(waves, dense.repeat(2, axis=0), strict=True):
                np.multiply(wave, rows[:, None], out=columns[:, next(column)])
        return Waves(columns, periods, periods * (_FEWEST_CYCLES if self.pairs is None else 0))


def harmonics(times: np.ndarray, period: float, pairs: int) -> Iterator[np.ndarray]:
    """The sine and the cosine of each of the first harmonics, with phase 0 at time 0."""
    if pairs:
        turns = times / period
        first = wave = np.exp(2j * np.pi * (turns - np.floor(turns)))
        yield from (wave.imag, wave.real)
        for _ in range(1, pairs):  # A product is ten times quicker than another exponential.
            wave = wave * first
            yield from (wave.imag, wave.real)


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
    steps = np.diff(times, append=np.nan)
    if not (steps[:, :-1] >= 0).all():
        steps = np.diff(np.sort(times), append=np.nan)
    steps = np.sort(np.where(steps > 0, steps, np.inf))
    return steps[np.arange(len(steps)), np.isfinite(steps).sum(axis=1) // 2]


def in_unseen_season(
    valid: np.ndarray, phases: np.ndarray, targets: np.ndarray, pairs: int
) -> np.ndarray:
    """Whether a target lies in a stretch of the year that has no valid sample in any year, and
    that is over half the period of the shortest of `pairs` harmonics.

    The samples' `phases` and the `targets` are radians, with the axes of `valid` or length 1.
    """
    seen = np.zeros((*valid.shape[:-1], _PENTADS + 1), bool)  # The last is for invalid samples.
    np.put_along_axis(seen, np.where(valid, _pentads(phases), _PENTADS), True, axis=-1)
    years, places = np.tile(seen[..., :-1], 3), np.arange(3 * _PENTADS)
    last = np.maximum.accumulate(np.where(years, places, 0), axis=-1)
    following = np.minimum.accumulate(np.where(years, places, places[-1])[..., ::-1], axis=-1)
    empty = following[..., ::-1] - last - 1
    return np.take_along_axis(2 * pairs * empty > _PENTADS, _PENTADS + _pentads(targets), axis=-1)


def _pentads(phases: np.ndarray) -> np.ndarray:
    return np.floor(np.nan_to_num(phases) / (2 * np.pi) * _PENTADS).astype(np.int16) % _PENTADS
