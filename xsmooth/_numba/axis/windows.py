"""The samples that each target along an axis uses, as `window_search` finds them."""

from typing import NamedTuple

import numpy as np

from ..simd import compiled, load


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
