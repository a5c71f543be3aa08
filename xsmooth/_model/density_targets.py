"""The values that a density is estimated at, unless the user gives them."""

import numpy as np

from .support import Support


def cover_cells(
    values: np.ndarray,
    valid: np.ndarray,
    bandwidths: np.ndarray,
    support: Support,
    reach: float,
    step: float,
    fewest: int,
    most: int,
) -> np.ndarray:
    """One grid for all cells (leading axes); `reach` and `step` are in bandwidths."""

    def grid(cells: np.ndarray, most: int) -> np.ndarray:
        chosen = values[valid & cells.reshape(cells.shape + (1,) * (valid.ndim - cells.ndim))]
        widths = bandwidths[cells] if cells.any() else np.ones(1)
        chosen = chosen.astype(float) if chosen.size else np.zeros(1)
        return _cover(chosen, support, reach * widths.max(), step * widths.min(), fewest, most)

    known = np.asarray(bandwidths > 0)
    targets, widths = grid(known, most), bandwidths[known]
    if (
        not widths.size
        or len(targets) < 2
        or np.median(np.diff(targets)) <= 4 * step * widths.min()
    ):
        return targets
    # Cells differ too much in scale, as ozone does with height: give each scale its own points.
    logs, span = np.log(bandwidths) - np.log(widths.min()), np.log(widths.max() / widths.min())
    scales = logs // max(np.log(4), 1.001 * span / (most // fewest))
    present = np.unique(scales[known])
    return np.unique(np.concatenate([grid(scales == one, most // len(present)) for one in present]))


def _cover(
    values: np.ndarray, support: Support, reach: float, step: float, fewest: int, most: int
) -> np.ndarray:
    """Targets about `step` apart wherever the density of finite values is positive.

    They are evenly spaced, unless that would take more than `most` and there are gaps to skip.
    """
    values, reach = support.fold(values), 1.01 * reach
    starts, stops = np.array([values.min()]), np.array([values.max()])
    if support.wraps:
        starts, stops = np.array([support.low]), np.array([support.high])
    elif min(stops[0] - starts[0] + 2 * reach, support.width) > most * step:
        values = np.sort(values)
        gaps = np.flatnonzero(np.diff(values) > 2 * reach)
        starts, stops = values[np.r_[0, gaps + 1]], values[np.r_[gaps, -1]]
        # Where floats are coarser than the step, no grid can draw the kernel.
        drawable = np.spacing(np.minimum(np.abs(starts), np.abs(stops))) < step / 16
        starts, stops = (ends[drawable | ~drawable.any()] for ends in (starts, stops))
    starts, stops = np.maximum(starts - reach, support.low), np.minimum(stops + reach, support.high)
    if 4 * len(starts) > most:
        starts, stops = starts[:1], stops[-1:]
    lengths = stops - starts
    total = np.clip(lengths.sum() / step, fewest, most)
    counts = np.maximum((total * lengths / (lengths.sum() or 1)).round().astype(int), 2)
    return np.unique(np.concatenate(list(map(np.linspace, starts, stops, counts))))
