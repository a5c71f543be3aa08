"""Which samples each target uses, and whether it gets a value at all."""

from typing import Any, NamedTuple

import numpy as np

from ..._model.axis import AxisGeometry
from ..._model.options import NOISE_LIMIT, Fit
from ..simd import bits, compiled, inline, load, where


class Windows(NamedTuple):
    """Arrays of shape (targets,). Ranges count the samples that `find_windows` kept."""

    #: The target's position.
    target: np.ndarray
    #: One over the reach; 0 where all samples weigh the same.
    inverse: np.ndarray
    #: Samples this many reaches away, or more, are on the edge.
    edge: np.ndarray
    #: The fewest valid samples that give a value, at least 1.
    needed: np.ndarray
    #: 1, or 0 if the target lies in a gap that is not to be filled or has no bandwidth. As uint8,
    #: since booleans cannot be loaded into vectors.
    wanted: np.ndarray
    #: For a derivative, samples that spread less than this count as tied; else 0.
    resolution: np.ndarray
    #: The samples in the window.
    start: np.ndarray
    stop: np.ndarray
    #: The samples at the target's own position.
    own_start: np.ndarray
    own_stop: np.ndarray
    #: The window, and the ends of the gap that the target fills, which `neighbors` may not reach.
    outer_start: np.ndarray
    outer_stop: np.ndarray

    def pick(self, targets: np.ndarray | slice) -> "Windows":
        return Windows(*(field[targets] for field in self))

    def cut(self, first: int, last: int) -> "Windows":
        return self.pick(slice(first, last))

    def padded_rows(self, length: int, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each target's samples, out of `count`; which are in its window; which are not padding.

        All have the shape (targets, length).
        """
        rows = self.outer_start[:, None] + np.arange(length)
        inside = (self.start[:, None] <= rows) & (rows < self.stop[:, None])
        return np.minimum(rows, count - 1), inside, rows < self.outer_stop[:, None]

    def localised(self) -> tuple["Windows", slice]:
        """The samples that these windows use, and the windows counted from the first of them."""
        low = int(self.outer_start.min())
        shifted = (field - low for field in self[6:])
        return Windows(*self[:6], *shifted), slice(low, max(int(self.outer_stop.max()), low))

    def coarsest(self) -> float:
        """The largest `resolution`, in reaches."""
        return float((self.resolution * self.inverse).max(initial=0))

    def widest(self) -> int:
        return _longest(self.outer_start, self.outer_stop)


@compiled
def _longest(start: np.ndarray, stop: np.ndarray) -> int:
    """The greatest length of the ranges in two contiguous 1-D arrays, or 0."""
    most = 0
    for j in range(len(start)):
        most = max(most, load(stop, j) - load(start, j))
    return int(most)


class Rules(NamedTuple):
    """What the compiled code needs to know of a `Fit`."""

    degree: int
    deriv: int
    unit: float
    fill: bool
    enclose: bool
    #: Above this sum of squared weights, a filled value is blended with an interpolant.
    noise_limit: float

    @classmethod
    def of(cls, fit: Fit, geometry: AxisGeometry | None = None) -> "Rules":
        limit = NOISE_LIMIT if fit.guard and not fit.deriv else np.finfo(float).max
        # An adaptive window's enclosure is the series', which `find_windows` has settled.
        enclose = fit.enclose and not fit.window.adaptive
        unit = 1.0 if geometry is None else float(geometry.unit)
        return cls(fit.degree, fit.deriv, unit, fit.fill, enclose, float(limit))


@inline
def noise_allowed(wanted: Any, own: Any, below: Any, total: Any, needed: Any, rules: Rules) -> Any:
    """The largest sum of squared weights that an estimate may have, for scalars or vectors.

    It is unbounded at a valid sample and `rules.noise_limit` in a gap that is filled. Elsewhere it
    is 0: no sample may have weight, so there is no estimate.

    wanted : whether the target may have a value at all.
    own, below, total : the valid samples at the target, below it, and in its whole window.
    """
    enclosed = ((below > 0.0) & (total > below)) | (not rules.enclose)
    filled = where(enclosed & rules.fill, rules.noise_limit, 0.0)
    return where((total >= needed) & wanted, where(own > 0.0, np.inf, filled), 0.0)


@inline
def leverage_limit(allowed: Any, heaviest: Any, peak: float) -> Any:
    """The (M^-1)_00 up to which the sum of squared weights is surely `allowed`.

    That sum is at most (M^-1)_00 times the `heaviest` weight of a sample and the kernel's `peak`.
    """
    return allowed * (1.0 / ((heaviest + 1e-300) * peak))


@inline
def rests_on_counts(allowed: Any, needed: Any) -> int:
    """A bit for each lane whose `noise_allowed` could change if fewer of its samples counted."""
    return bits((allowed < np.inf) | (needed > 1))
