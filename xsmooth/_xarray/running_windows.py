"""The box of a running mean, which is given by its full width, in steps or as a length."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._model.axis import AxisGeometry, PerSeriesAxis, SharedAxis
from .._model.even_grids import nearest_grid, nearest_grid_so_far
from .._model.window_counts import demand_complete_windows
from .durations import as_duration
from .keywords import Options


def counts_steps(window: Any) -> bool:
    """Whether a running mean's window is a number of steps, not a duration or a length."""
    return not isinstance(window, str) and as_duration(window) is None


def suits_even_steps(width: float, step: float) -> bool:
    """Whether an even axis can stay as it is: not if the width just misses whole steps."""
    return bool(step) and not 1e-9 < abs(width / step - round(width / step)) < 0.2


def even_out(
    axis: PerSeriesAxis, window: Any, width: float, options: Options
) -> tuple[PerSeriesAxis, float]:
    """Positions on which a box holds a steady number of samples, and its width among them."""
    if not counts_steps(window):
        return _without_jitter(axis, width)
    axis, step = _in_steps(axis, options)
    return axis, window * step


def _in_steps(axis: PerSeriesAxis, options: Options) -> tuple[PerSeriesAxis, float]:
    """Positions that are evenly spaced, by ranking them if need be, and their step."""
    positions = axis.positions
    if positions.ndim == 1 and len(positions) > 1:
        steps = np.diff(np.sort(positions))
        if np.ptp(steps) <= 2 * axis.tolerance[0] and steps.min() > 0:
            return axis, float(np.ptp(positions)) / len(steps)
    needs_length = options.at is not None or options.max_gap is not None or options.period
    if needs_length and positions.shape != (1,):
        raise ValueError(
            "a window in steps has no length on an uneven coordinate, so at, max_gap and period "
            "cannot go with it; give window as a duration, or pass use_coordinate=False"
        )
    order = np.argsort(positions % axis.period if axis.period else positions, kind="stable")
    ranks = np.where(np.isfinite(positions), np.argsort(order), np.nan)
    period = float(np.isfinite(ranks).sum(axis=-1).max(initial=0)) if axis.period else 0.0
    tolerance = np.full_like(axis.tolerance, 1e-6)
    return replace(axis, positions=ranks, period=period, tolerance=tolerance), 1.0


def _without_jitter(axis: PerSeriesAxis, width: float) -> tuple[PerSeriesAxis, float]:
    """Nearly regular times, and a width of nearly whole steps, made exactly so.

    Else a clock change or a logger's jitter would move samples across the edge of the box.
    """
    times = np.unique(axis.positions[np.isfinite(axis.positions)])
    if axis.positions.ndim > 1 or len(times) < 3 or axis.period:
        return axis, width
    found = nearest_grid_so_far(times, width) if axis.side else nearest_grid(times)
    if found is None:
        return axis, width
    shifts, step = found[0] - times, found[1]
    positions = axis.positions + np.interp(axis.positions, times, shifts)
    at = None if axis.at is None else axis.at + np.interp(axis.at, times, shifts)
    steps = round(width / step)
    width = steps * step if steps and abs(width / step - steps) < 0.1 else width
    return replace(axis, positions=positions, at=at, tolerance=np.array([1e-6 * step])), width


def demand_complete(axis: AxisGeometry, window: Any) -> AxisGeometry:
    if isinstance(axis, SharedAxis):
        return demand_complete_windows(axis)
    if not counts_steps(window):
        raise ValueError(
            f"with positions that differ per series, window={window!r} has no fixed number of "
            "samples; say with min_periods how many make it complete"
        )
    return replace(axis, needed=float(window if axis.side else window | 1))
