"""From a coordinate's numbers, in any order, to a `SharedAxis`."""

from dataclasses import replace

import numpy as np

from .axis import PerSeriesAxis, SharedAxis, count_cycles, merge_ties, rounding, take
from .options import Fit

# Values that `is_even` tests at a time, which stay in cache.
_BLOCK = 1 << 16


def arrange(axis: PerSeriesAxis, fit: Fit, count: int = 0) -> SharedAxis:
    """Sort, even out and wrap positions that all series share.

    count : if `axis` holds only the first and last of some even positions, how many there are.
    """
    positions, length = axis.positions, count or len(axis.positions)
    rows: np.ndarray | range = range(length)
    finite = np.isfinite(positions)
    if not finite.all():
        rows, positions = np.flatnonzero(finite), positions[finite]
    ordered = len(rows) == length > 0
    tolerance = float(axis.tolerance.max(initial=0))
    origin = positions[0] if len(rows) else 0.0
    slope = (positions[-1] - origin) / (len(rows) - 1) if len(rows) > 1 else 0.0
    even = bool(count) or is_even(positions, tolerance)
    # Turning the axis round, rather than the data, keeps descending chunks in order.
    direction = -1 if (slope if even else np.sign(np.diff(positions)).sum()) < 0 else 1
    step = abs(slope) if even else 1.0
    if even:
        tolerance = min(tolerance / step, 0.25)
    elif axis.period:
        positions = (positions - origin) * direction
    else:
        origin, positions = 0.0, positions * direction
    at = None if axis.at is None else (axis.at - origin) * (direction / step)
    period = axis.period / step
    if even and round(period) and abs(period - round(period)) <= tolerance:
        period = float(round(period))
    tolerance = max(tolerance, float(rounding(max(period, len(rows) * even))))

    if period and len(rows):
        positions = np.arange(len(rows), dtype=float) if even else positions
        if positions.min() < 0 or positions.max() > period + tolerance:
            positions, even = positions % period, False
    if not even and (np.diff(positions) < 0).any():
        order = np.argsort(positions, kind="stable")
        positions, rows, ordered = positions[order], take(rows, order), False
    at_rows = None
    if at is not None:
        at = at % period if period else at
        at_rows = np.argsort(at, kind="stable")[: np.count_nonzero(np.isfinite(at))]
        at = at[at_rows]
    line = SharedAxis(
        position_list=range(len(rows)) if even else positions,
        row_list=rows,
        originals=slice(0, len(rows)),
        at=at,
        output_list=at_rows,
        tolerance=tolerance,
        even=even,
        ordered=ordered,
        bandwidth=axis.bandwidth / step,
        max_gap=axis.max_gap / step,
        unit=axis.unit * step * direction,
        side=axis.side * direction,
        needed=axis.needed,
        size=axis.size,
    )
    if period and len(rows):
        line = replace(_with_images(line, period, fit), unwrapped=axis)
    return line if line.even else replace(line, position_list=merge_ties(line.positions, tolerance))


@np.errstate(invalid="ignore", over="ignore")
def is_even(values: np.ndarray, tolerance: float) -> bool:
    """Whether numbers (not uint64) lie within `tolerance` of the even grid through their ends."""
    if len(values) < 2:
        return False
    is_whole = values.dtype.kind in "iu"
    first, last = (int(end) if is_whole else float(end) for end in (values[0], values[-1]))
    step = (last - first) // (len(values) - 1) if is_whole else (last - first) / (len(values) - 1)
    if not 0 < abs(last - first) < (2**63 if is_whole else np.inf) or not step:
        return False
    limit = min(tolerance, abs(step) / 2)
    grid = np.arange(min(len(values), _BLOCK)) * step
    errors = np.empty_like(grid)
    for start in range(0, len(values), _BLOCK):
        block, expected = values[start : start + _BLOCK], first + start * step
        found = np.subtract(block, grid[: len(block)], out=errors[: len(block)])
        if not (expected - found.min().item() <= limit >= found.max().item() - expected):
            return False
    return True


def _with_images(line: SharedAxis, period: float, fit: Fit) -> SharedAxis:
    count = len(line.positions)
    reach = max(line.reach(fit), min(line.max_gap, period) if line.max_gap < np.inf else 0)
    cycles = count_cycles(reach + line.tolerance, period, count, fit)
    base = np.minimum(line.positions, period)
    positions = (base + period * np.arange(-cycles, cycles + 1)[:, None]).ravel()
    start, stop = 0, len(positions)
    if not fit.window.adaptive:
        spare = fit.window.span + 1
        margin = reach + line.tolerance
        start = max(int(np.searchsorted(positions, -margin)) - spare, 0)
        stop = min(int(np.searchsorted(positions, period + margin, "right")) + spare, stop)
    first = cycles * count - start
    return replace(
        line,
        position_list=np.maximum.accumulate(positions[start:stop]),
        row_list=line.rows[np.arange(start, stop) % count],
        originals=slice(first, first + count),
        copies=2 * cycles + 1,
        even=line.even and period == count,
        tolerance=max(line.tolerance, float(rounding(reach + period))),
    )
