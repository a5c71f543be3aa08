"""Where a variable's values can lie."""

from dataclasses import dataclass

import numpy as np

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
