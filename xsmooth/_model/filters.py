"""Filters on an even grid: their taps, and the grid. Lengths are in steps."""

import math
from dataclasses import dataclass

import numpy as np

#: A stamp may lie this many steps off the grid.
_JITTER = 0.2
#: Stamps more than this many steps apart need not be on one grid, as when a logger restarts.
_RESTART = 10
#: Stamps that are this share of the usual distance apart, or less, are repeats of one.
_TIED = 1e-3
#: The gain in a band of width w (in frequency) gets to 1 if the window reaches this over w each
#: way (Duchon 1979).
_REACH_TIMES_BAND = 1.3


@dataclass(frozen=True)
class Filter:
    """A convolution with `taps`, plus `identity` times the data.

    The identity is kept apart since a spike among smooth taps would hide that they are smooth.
    """

    #: An odd number, in the order of `numpy.convolve`.
    taps: np.ndarray
    identity: float
    #: Gaps whose valid ends are at most this far apart are bridged; longer ones are ends.
    longest_gap: int
    #: Whether targets within `half` of an end get a value.
    reflect: bool
    #: The length of a year, if long gaps are to be bridged from year to year; else 0.
    year: float = 0.0

    @property
    def half(self) -> int:
        return len(self.taps) // 2

    @property
    def years(self) -> int:
        """How many years a bridge from year to year may reach each way."""
        return int(self.longest_gap / self.year) + 2 if self.year else 0

    @property
    def halo(self) -> int:
        """How far from a target samples can matter: a gap on the window's edge has a far end."""
        return self.half + max(self.longest_gap, math.ceil(self.years * self.year))


def lanczos_taps(cutoff: float, half: int) -> np.ndarray:
    """The low-pass filter whose gain is one half at the period `cutoff`."""
    lags = np.arange(-half, half + 1)
    taps = np.sinc(2 * lags / cutoff) * np.sinc(lags / half)
    return np.asarray(taps / taps.sum())


def lanczos_reach(periods: list[float]) -> int:
    """The default half-width for one cutoff, or for the shortest and longest period of a band."""
    reach = periods[-1]
    if len(periods) > 1:
        reach = max(reach, _REACH_TIMES_BAND / (1 / periods[0] - 1 / periods[1]))
    return math.floor(reach + 0.5)


@dataclass(frozen=True)
class EvenGrid:
    """The grid that some positions lie on, give or take jitter. A step may have none, or many."""

    step: float
    #: The positions that are finite, from the lowest to the highest.
    order: np.ndarray | slice
    #: The whole steps from each of those to the next; on a periodic axis, also back to the first.
    strides: np.ndarray
    usual_stride: float = 1.0
    is_periodic: bool = False

    @classmethod
    @np.errstate(invalid="ignore")
    def find(cls, positions: np.ndarray, period: float) -> "EvenGrid | None":
        """The grid of two or more finite positions, if they have one."""
        distances = np.diff(positions)
        if not period and np.ptp(distances) < 1e-6 * abs(distances[0]):  # Spares many passes.
            return cls.complete(float(distances.mean()), len(positions))
        return cls._fit(positions, period)

    @classmethod
    def complete(cls, step: float, count: int) -> "EvenGrid":
        """The grid of `count` positions, each a signed `step` on from the last."""
        order = slice(None, None, 1 if step > 0 else -1)
        return cls(abs(step), order, np.broadcast_to(1.0, count - 1))

    @property
    def is_complete(self) -> bool:
        return isinstance(self.order, slice)

    @classmethod
    def _fit(cls, positions: np.ndarray, period: float) -> "EvenGrid | None":
        wrapped = positions % period if period else positions
        order = np.argsort(wrapped, kind="stable")[: np.count_nonzero(np.isfinite(wrapped))]
        ascending = wrapped[order]
        distances = np.diff(np.r_[ascending, ascending[0] + period] if period else ascending)
        is_apart = distances > _TIED * min(distances.mean(), np.quantile(distances, 0.75))
        if not is_apart.any():
            return None
        if period and is_apart.all():  # Day 366 is a step, though the year has only a part of it.
            shortest, second = np.argsort(distances)[:2]
            if np.ptp(np.delete(distances, shortest)) < 1e-6 * distances[second]:
                distances[shortest] = distances[second]
        apart = distances[is_apart]
        usual = apart[apart < 1.5 * apart.min()].mean()
        usual = apart[apart < 1.5 * usual].mean()
        strides = np.round(distances / usual)
        # Any stamps lie on some grid, if it is fine enough. A sparse one must show a steady rate.
        median = np.median(strides[is_apart])
        if median > _RESTART or (median > 2 and np.mean(strides[is_apart] == median) < 0.5):
            return None
        joined = strides <= _RESTART
        step = float(distances[joined].sum() / strides[joined].sum())
        drift = np.r_[0, np.where(joined, distances / step - strides, 0).cumsum()]
        runs = np.r_[0, np.flatnonzero(~joined) + 1]
        spread = np.maximum.reduceat(drift, runs) - np.minimum.reduceat(drift, runs)
        if spread.max() > 2 * _JITTER:
            return None
        return cls(step, order, np.round(distances / step), float(median), bool(period))

    @property
    def length(self) -> int:
        """The steps along the axis, absent ones included."""
        steps = len(self.strides) if self.is_complete else int(self.strides.sum())
        return steps + (not self.is_periodic)

    def longest_stretch(self, longest_gap: int) -> float:
        """The most steps between two ends: those of the axis, or gaps too long to bridge."""
        if self.is_complete:
            return self.length
        ends = np.flatnonzero(self.strides > longest_gap)
        if not len(ends):
            return math.inf if self.is_periodic else self.length
        strides = np.roll(self.strides, -ends[0]) if self.is_periodic else self.strides
        is_end = strides > longest_gap
        return float(np.bincount(is_end.cumsum(), strides * ~is_end).max()) + 1

    def numbered(self, size: int, longest_gap: int) -> tuple[np.ndarray, float]:
        """The step of each of `size` positions (NaN if it has none), and the period or 0.

        A gap that is too long to bridge is an end however long it is, so it is shortened.
        """
        ends, steps = np.zeros(len(self.strides) + 1), np.full(size, np.nan)
        np.minimum(self.strides, longest_gap + 1, out=ends[1:]).cumsum(out=ends[1:])
        steps[self.order] = ends[:-1] % ends[-1] if self.is_periodic else ends
        return steps, float(ends[-1] * self.is_periodic)
