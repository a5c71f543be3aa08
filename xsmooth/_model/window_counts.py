"""How many samples the windows hold, and how many they should."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .axis import SharedAxis
from .options import Fit
from .sampling import find_holes, find_holes_so_far
from .space import Coordinate, SpatialGeometry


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
    middle, positions = targets[len(targets) // 2], line.position_list
    if bisect_right(positions, middle + above) - bisect_left(positions, middle - below) > too_few:
        return False  # One target usually settles it.
    every = line.targets
    if (line.search(every + above, "right") - line.search(every - below, "left")).max() > too_few:
        return False
    return bool(np.diff(line.positions).all())


def map_returns_its_samples(
    outline: SpatialGeometry, known: Sequence[Coordinate | None], fit: Fit
) -> bool:
    """Whether the coordinates that are `known` show that no window holds a second position."""
    window = fit.window
    if fit.fill or window.fraction:
        return False
    if not outline.radius:
        return window.enclosing or window.neighbors + window.kernel.closed <= 2
    if window.neighbors or len(lines := list(filter(None, known))) < len(known):
        return False
    for one in lines:
        gap = np.diff(np.sort(one.values, axis=None)).min(initial=np.inf)
        if outline.sphere and one is lines[0]:  # Meridians are closest in the row before a pole.
            heights = np.abs(lines[1].values)
            gap *= math.cos(math.radians(heights.max(initial=0, where=heights < 90)))
        slack = one.tolerance if window.kernel.closed else -one.tolerance
        if not gap > one.scale * window.kernel.support + slack:
            return False
    return any(one.values.size > 1 for one in lines)


def too_few_samples(where: str, fit: Fit) -> str:
    """The warning for either. where : such as "along 'time'"."""
    return (
        f"each window {where} holds so few samples that every fit will just "
        f"{'be NaN' if fit.deriv else 'return its own sample'}; widen the window (bandwidth is a "
        "half-width) or lower the degree"
    )
