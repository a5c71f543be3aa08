"""The even grid that some stamps lie on. Methods differ in what they can forgive.

A filter needs every stamp near a step: `EvenGrid`. A decomposition averages the samples of a step,
so most will do: `majority_grid`. A running mean takes any stamps, and only loses the jitter of
those that are nearly even: `nearest_grid`.
"""

import math
from dataclasses import dataclass

import numpy as np

from .sampling import BESIDE, FIRST_STAMPS, JITTER

# A grid has this share of the stamps within this many steps of their own.
_ON_GRID, _NEAR = 0.8, 0.25
#: A stamp may lie this many steps off the grid.
_MOST_OFF_GRID = 0.2
#: Stamps more than this many steps apart need not be on one grid, as when a logger restarts.
_RESTART = 10
#: Stamps that are this share of the usual distance apart, or less, are repeats of one.
_TIED = 1e-3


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
        if spread.max() > 2 * _MOST_OFF_GRID:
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


def nearest_grid(times: np.ndarray) -> tuple[np.ndarray, float] | None:
    """The places of distinct, ascending times on an even grid that they just miss, and its step.

    They may all jitter a little, and a few single ones by up to half a step.
    """
    gaps = np.diff(times)
    multiples = gaps / np.median(gaps[gaps < 1.5 * np.quantile(gaps, 0.1, method="higher")])
    whole = multiples.round()
    errors = np.abs(multiples - whole)
    stray = errors > 0.1
    allowed = max(len(gaps) // 10, 2) if len(gaps) >= 8 else 0
    if errors.max() <= 1e-9 or not whole.all() or stray.sum() > allowed:
        return None
    if (stray[:-4] & stray[1:-3] & stray[2:-2] & stray[3:-1] & stray[4:]).any():
        return None  # That is another rate.
    step = float(gaps[~stray].sum() / whole[~stray].sum())
    return times[0] + step * np.r_[0, whole.cumsum()], step


def nearest_grid_so_far(times: np.ndarray, width: float) -> tuple[np.ndarray, float] | None:
    """`nearest_grid`, with each time placed only by the first stamps and those before it.

    So few stamps give the step too roughly, so it is taken to divide the window's `width`.
    """
    gaps = np.diff(times)
    first = gaps[: FIRST_STAMPS - 1]
    whole = np.round(first / np.median(first[first < 1.5 * first.min()]))
    rough = first.sum() / whole.sum()
    jitter, steps = np.abs(first / rough - whole).max(), round(width / rough)
    doubt = 0.1 + steps * jitter / whole.sum()
    if jitter > JITTER or not (steps and abs(width / rough - steps) < doubt < 0.5):
        return None
    step = width / steps
    whole = np.round(gaps / step)
    errors = gaps / step - whole
    strays = np.convolve(np.abs(errors) > JITTER, np.ones(BESIDE))[: len(gaps)]
    # One stray stamp spoils two gaps. More are another rate, and keep their lengths.
    errors[(strays > 2) | (whole == 0)] = 0
    return (
        None if np.abs(errors).max() <= 1e-9 else (times - step * np.r_[0, errors.cumsum()], step)
    )


def majority_grid(stamps: np.ndarray) -> tuple[float, float] | None:
    """A position on the grid that most of the ascending stamps lie near, and its step."""
    gaps = np.diff(stamps)
    # Where many stamps are absent, the median gap is several steps.
    for gap in np.quantile(gaps, [0.5, 0.05], method="lower"):
        counts = np.rint(gaps / gap).sum()
        # The mean step is better if the stamps jitter, and the usual one if some lie between.
        for step in (stamps[-1] - stamps[0]) / counts, gap:
            phases = np.exp(2j * np.pi * ((stamps - stamps[0]) / step))
            mean = phases.mean()
            if np.mean(np.abs(np.angle(phases / (mean or 1))) < 2 * np.pi * _NEAR) >= _ON_GRID:
                return stamps[0] + step * np.angle(mean) / (2 * np.pi), step
    return None
