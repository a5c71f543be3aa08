"""Where a variable's values can lie, and where its density is wanted. NumPy only."""

from dataclasses import dataclass

import numpy as np

from .kernels import GAUSSIAN, SQUARED, Kernel

#: Points that one cell's grid may have, images included.
MOST_POINTS = 1 << 26


@dataclass(frozen=True)
class Support:
    """An interval whose finite ends reflect or, if it `wraps`, are one and the same."""

    low: float = -np.inf
    high: float = np.inf
    wraps: bool = False

    @property
    def width(self) -> float:
        return self.high - self.low

    def fold(self, values: np.ndarray) -> np.ndarray:
        """Bring values that lie outside back in."""
        if self.low == -np.inf and self.high == np.inf:
            return values
        outside = (values < self.low) | (values > self.high)
        if not outside.any():
            return values
        with np.errstate(invalid="ignore"):
            if self.wraps:
                folded = self.low + (values - self.low) % self.width
            elif self.width < np.inf:
                folded = self.high - np.abs((values - self.low) % (2 * self.width) - self.width)
            else:
                folded = 2 * (self.low if self.high == np.inf else self.high) - values
        return np.where(outside, folded, values)

    def images(self, at: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """The ascending images of the targets within `reach` of the interval, and their targets.

        The density at a target is the sum of the unbounded one over its images.
        """
        owners = np.flatnonzero(self.wraps | ((at >= self.low) & (at <= self.high)))
        points = self.fold(at[owners])[None]
        mirrors = [end for end in (self.low, self.high) if np.isfinite(end) and not self.wraps]
        if mirrors:
            points = np.concatenate([points, 2 * mirrors[0] - points])
        if self.width < np.inf:
            period = self.width * len(points)
            cycles = int(reach / period) + 1
            points = points + period * np.arange(-cycles, cycles + 1)[:, None, None]
        owners, points = np.broadcast_to(owners, points.shape).ravel(), points.ravel()
        near = np.flatnonzero(
            (points > self.low - 1.01 * reach) & (points < self.high + 1.01 * reach)
        )
        near = near[np.argsort(points[near])]
        return points[near], owners[near]


def area_and_spread(kernel: Kernel) -> tuple[float, float]:
    """The kernel's integral and standard deviation at a bandwidth of 1."""
    panels = 2048
    nodes, shares = np.polynomial.legendre.leggauss(3)
    distance = (np.arange(panels)[:, None] + (nodes + 1) / 2) / panels
    mass = kernel(distance) * shares / panels
    spread = kernel.support * np.sqrt((mass * distance**2).sum() / mass.sum())
    if kernel.code & ~SQUARED == GAUSSIAN:
        spread = 1.0  # Its bandwidth is its sigma before the cut.
    return float(mass.sum() * kernel.support), float(spread)


def merge_moments(parts: np.ndarray, axis: tuple[int, ...], keepdims: bool = True) -> np.ndarray:
    """Pool moments: sum(w), sum(w^2) / sum(w), then means and squared departures (last axis)."""
    weight, means = parts[..., :1], parts[..., 2::2]
    # Departures from one of the means keep a constant's variance exactly zero.
    pivot = np.fmax.reduce(np.where(weight > 0, means, np.nan), axis, keepdims=True)
    merged = parts.sum(axis, keepdims=True)
    with np.errstate(invalid="ignore", over="ignore"):
        offsets = np.where(weight > 0, means - pivot, 0)
        shares = np.where(weight > 0, weight / merged[..., :1], 0)
        shift = (shares * offsets).sum(axis, keepdims=True)
        merged[..., 1:2] = (shares * parts[..., 1:2]).sum(axis, keepdims=True)
        merged[..., 2::2] = pivot + shift
        merged[..., 3::2] += (weight * (offsets - shift) ** 2).sum(axis, keepdims=True)
    return merged if keepdims else merged.squeeze(axis)


def rule_of_thumb(
    moments: np.ndarray, supports: tuple[Support, ...], rules: tuple[str, ...]
) -> np.ndarray:
    """The kernel's standard deviation for each variable (last axis); NaN for a constant."""
    count, spreads = len(supports), []
    squares = iter(np.moveaxis(moments[..., 3::2], -1, 0))
    with np.errstate(invalid="ignore", divide="ignore"):
        total, effective = moments[..., 0], moments[..., 0] / moments[..., 1]
        for support, rule in zip(supports, rules, strict=True):
            variance = next(squares) / total
            if support.wraps:  # The circular variance, up to that of a uniform distribution.
                variance = -np.log1p(-np.minimum(variance + next(squares) / total, 1))
                variance = np.minimum(variance / (2 * np.pi) ** 2, 1 / 12) * support.width**2
            size = effective * ((count + 2) / 4 if rule == "silverman" else 1)
            spreads.append(np.sqrt(variance / (1 - 1 / effective)) * size ** (-1 / (count + 4)))
    stacked = np.stack(spreads, axis=-1)
    return np.where((stacked > 0) & (stacked < np.inf), stacked, np.nan)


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
