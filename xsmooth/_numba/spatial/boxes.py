"""Nested boxes round runs of nearby points, which eight targets search at once.

SciPy's radius query returns lists of Python integers, which cost more than the sums over them.
"""

from typing import NamedTuple

import numpy as np

from ..simd import LANES, bits, compiled, element, keep_small, load, splat, store, where

# The points in a smallest box. A window gets all of them or none.
_RUN = 8


class Boxes(NamedTuple):
    """Box 1 holds all points, and box `i` holds boxes `2 * i` and `2 * i + 1`."""

    #: (2 * smallest boxes, width): their corners. An empty box has them the wrong way round.
    low: np.ndarray
    high: np.ndarray
    #: (smallest boxes that are not empty, `_RUN`): their points; the last may repeat.
    runs: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, order: np.ndarray) -> "Boxes":
        """order : indices of the `points`, in which successive ones lie close together."""
        runs = np.pad(order, (0, -len(order) % _RUN), "edge").reshape(-1, _RUN)
        size = 1 << (len(runs) - 1).bit_length()
        low, high = (np.full((2 * size, points.shape[1]), end) for end in (np.inf, -np.inf))
        members = points.take(runs.T, axis=0)
        low[size:][: len(runs)], high[size:][: len(runs)] = members.min(0), members.max(0)
        while size > 1:
            for corners, pick in (low, np.minimum), (high, np.maximum):
                halves = corners[size : 2 * size]
                corners[size // 2 : size] = pick(halves[::2], halves[1::2])
            size //= 2
        return cls(low, high, runs)

    def candidates(
        self, targets: np.ndarray, reach: np.ndarray, is_round: bool, guess: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Points that include those within `reach` of each tile, and where each tile's start.

        targets, reach : (tiles * LANES, width) and (tiles * LANES,).
        guess : about how many points that makes in all.
        """
        tiles = np.column_stack([reach**2, targets]).reshape(-1, LANES, targets.shape[1] + 1)
        tiles, starts = tiles.transpose(0, 2, 1).copy(), np.zeros(len(tiles) + 1, np.int64)
        found = np.empty(guess // _RUN + len(targets), np.int64)
        _search(self.low, self.high, tiles, is_round, starts, found)
        if starts[-1] > len(found):
            found = np.empty(starts[-1], np.int64)
            _search(self.low, self.high, tiles, is_round, starts, found)
        return self.runs.take(found[: starts[-1]], axis=0).reshape(-1), starts * _RUN


@compiled
def _search(
    low: np.ndarray,
    high: np.ndarray,
    tiles: np.ndarray,
    is_round: bool,
    starts: np.ndarray,
    found: np.ndarray,
) -> None:
    """Find the smallest boxes that some target of each tile reaches.

    low, high : those of `Boxes`.
    tiles : (tiles, 1 + width, LANES), the targets' squared reach and their coordinates.
    is_round : whether windows are balls, and not cubes.
    starts : (tiles + 1,), receives where each tile's boxes start in `found`.
    found : 1-D, receives as many of them as it has room for.
    """
    keep_small()
    width, smallest, count = low.shape[1], len(low) // 2, 0
    for tile in range(len(tiles)):
        base, box = tile * (width + 1), 1
        while True:
            total = splat(tiles, 0.0)
            for axis in range(width):
                target = load(tiles, base + 1 + axis)
                below = element(low, box * width + axis) - target
                above = target - element(high, box * width + axis)
                gap = where(below > 0.0, below, where(above > 0.0, above, 0.0))
                square = gap * gap
                total = total + square if is_round else where(square > total, square, total)
            if bits(total <= load(tiles, base)) and low[box, 0] <= high[box, 0]:
                if box < smallest:
                    box *= 2
                    continue
                if count < len(found):
                    store(found, count, box - smallest)
                count += 1
            while box & 1:
                box >>= 1
            if not box:
                break
            box += 1
        starts[tile + 1] = count
