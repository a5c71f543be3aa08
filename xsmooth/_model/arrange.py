"""From a coordinate's numbers, in any order, to a `SharedAxis`."""

from dataclasses import replace

import numpy as np

from .axis import PerSeriesAxis, SharedAxis, as_array, count_cycles, merge_ties, rounding, take
from .options import Fit
from .sampling import find_holes, find_holes_so_far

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


def demand_complete_windows(line: SharedAxis) -> SharedAxis:
    """Ask each box window for every sample it should have, those with no row in the data too."""
    if line.even and line.at is None:
        reach = line.bandwidth + (-line.tolerance if line.side else line.tolerance)
        return replace(line, needed=max((1 if line.side else 2) * float(reach // 1) + 1, 1))
    positions = line.positions
    if not len(positions):
        return line
    stamps = positions[np.r_[True, np.diff(positions) > 0]]
    if line.even or len(stamps) < 2:  # A lone sample fills one step.
        steps, holes = np.ones(1), np.zeros(0, int)
    else:
        find, forward = find_holes_so_far if line.side else find_holes, -line.side or 1
        steps, is_hole = (found[::forward] for found in find(np.diff(stamps)[::forward]))
        holes = np.flatnonzero(is_hole)
    edges = np.sort([stamps[holes] + steps[holes], stamps[holes + 1] - steps[holes]], axis=0)
    absent_from = np.r_[-np.inf, edges[0], stamps[-1] + steps[-1]]
    absent_to = np.r_[stamps[0] - steps[0], edges[1], np.inf]
    low, high, present = _boxes(line)
    incomplete = absent_from[np.searchsorted(absent_to, low)] <= high
    # A window that reaches an absent sample should have at least one more than is present.
    return replace(line, needed=np.maximum(present + incomplete, 1.0))


def _boxes(line: SharedAxis) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The edges of each target's box window, and the number of rows in it."""
    positions, targets = line.positions, line.targets
    # The far edge of a one-sided window is open.
    reach = line.bandwidth + (-line.tolerance if line.side else line.tolerance)
    low = targets - (line.tolerance if line.side > 0 else reach)
    high = targets + (line.tolerance if line.side < 0 else reach)
    present = np.searchsorted(positions, high, "right") - np.searchsorted(positions, low, "left")
    return low, high, present


def mostly_lacks_rows(line: SharedAxis) -> bool:
    """Whether most box windows that lie within the axis have fewer rows than they need."""
    if line.even or line.at is not None or not np.ndim(line.needed):
        return False
    low, high, present = _boxes(line)
    within = (low >= line.positions[0]) & (high <= line.positions[-1])
    return bool(2 * (present < line.needed)[within].sum() > within.sum())


def returns_its_samples(line: SharedAxis, fit: Fit) -> bool:
    """Whether no window holds enough samples to smooth, or to give the derivative."""
    targets, kernel = line.target_list, fit.window.kernel
    too_few = fit.deriv or (1 if fit.fill else fit.degree + 1)
    if line.at is not None or len(targets) < 2 or fit.window.span > too_few:
        return False
    if fit.window.adaptive:
        k = (
            max(int(fit.window.fraction * len(targets) + 1e-7), 2)
            if fit.window.fraction
            else fit.window.neighbors
        )
        # The k-th neighbour is on the edge, and one more may tie with it.
        if k > 1 and (kernel.support > 1 or k + (1 if kernel.closed else -1) > too_few):
            return False
    reach = line.reach(fit) + (line.tolerance if kernel.closed else -line.tolerance)
    below, above = (max(reach * (line.side != away), 0) for away in (1, -1))
    for chosen in (targets[len(targets) // 2 :][:1], targets):  # One target usually settles it.
        some = as_array(chosen, float)
        if (line.search(some + above, "right") - line.search(some - below, "left")).max() > too_few:
            return False
    return bool(np.diff(line.positions).all())
