"""Which targets of a grid get a value from scattered samples, a tile of 8 by 8 at a time."""

from typing import NamedTuple

import numpy as np

from ..simd import (
    LANES,
    bits,
    element,
    inline,
    inner,
    load,
    splat,
    store,
    store_run,
    where,
)
from .convex_hull import ROUNDING
from .grid_tables import FACTOR, OFFSET, Metric, Tile, locate, part

_ALL_LANES = (1 << LANES) - 1


class Coverage(NamedTuple):
    """Which targets get a value, for each set of alike series."""

    #: (sets, samples) bool.
    valid: np.ndarray
    #: The valid samples that a window needs, and whether they must enclose its target.
    needed: float
    enclose: bool
    #: Any weight in a window is enough, so its sum decides and no sample need be looked at.
    by_weight: bool
    #: (sets,), `Equations.limit` for the targets that may get a value.
    allowed: np.ndarray
    #: (sets, vectors of targets) as vectors: that limit, or 0.
    limits: np.ndarray
    #: (sets, vectors of targets) uint8, a bit for each lane that lies so near the edge of its
    #: samples' hull that a closer look must decide. It is given as all 0.
    doubtful: np.ndarray
    #: (sets, targets) int, a valid sample of each window; or empty.
    references: np.ndarray


@inline
def is_surrounded(
    rows: np.ndarray, columns: np.ndarray, tile: Tile, near: np.ndarray, valid: np.ndarray
) -> bool:
    """The quick test for boxes: beyond each corner of the tile is a sample in all its windows."""
    corners = 0
    for k in range(len(near)):
        i = load(near, k)
        row, column = tile.row_entry + i, tile.column_entry + i
        inside = bits((part(rows, FACTOR, row) > 0.0) & (part(columns, FACTOR, column) > 0.0))
        above, right = (
            bits(part(rows, OFFSET, row) > 0.0),
            bits(part(columns, OFFSET, column) > 0.0),
        )
        is_beyond = (above % _ALL_LANES == 0) & (right % _ALL_LANES == 0)
        counts = valid[i] & (inside == _ALL_LANES) & is_beyond
        corners |= int(counts) << (2 * (above & 1) + (right & 1))
        if corners == 15:
            return True
    return False


@inner
def cover_tile(
    metric: Metric,
    rows: np.ndarray,
    columns: np.ndarray,
    tile: Tile,
    near: np.ndarray,
    count: int,
    coverage: Coverage,
    index: int,
    spare: np.ndarray,
) -> None:
    """Fill the `coverage` of a tile for the set `index`, from the first `count` samples `near` it.

    A target is enclosed if the directions of the samples on one side of its row overlap those
    opposite to the samples on the other. A direction is measured by along / (|along| + |across|).
    """
    for row in range(LANES):
        found = reference = splat(spare, 0.0)
        low = other_low = closest = splat(spare, 9.0)
        high = other_high = splat(spare, -9.0)
        enclosed = 0 if coverage.enclose else _ALL_LANES
        for k in range(count):
            i = load(near, k)
            if not coverage.valid[index, i]:
                continue
            at = (tile.row_entry + i) * LANES + row
            square, along, across = locate(metric, rows, at, columns, tile.column_entry + i)
            inside = square <= metric.limit
            found, reference = found + where(inside, 1.0, 0.0), where(inside, float(i), reference)
            if enclosed != _ALL_LANES:
                length = abs(along) + abs(across)
                direction = along / length
                closest = where(inside & (length < closest), length, closest)
                upper, lower = inside & (across >= 0.0), inside & (across < 0.0)
                low = where(upper & (direction < low), direction, low)
                high = where(upper & (direction > high), direction, high)
                direction = 0.0 - direction
                other_low = where(lower & (direction < other_low), direction, other_low)
                other_high = where(lower & (direction > other_high), direction, other_high)
                enclosed = bits((low <= other_high) & (other_low <= high))
            if enclosed & bits(found >= coverage.needed) == _ALL_LANES:
                break
        doubtful, covered = 0, found >= coverage.needed
        if enclosed != _ALL_LANES:
            # By this much the widest gap between directions exceeds half a turn.
            gap = where(low - other_high > other_low - high, low - other_high, other_low - high)
            gap = where(other_low > 2.0, 2.0 - (high - low), gap)
            gap = where(low > 2.0, 2.0 - (other_high - other_low), gap)
            near_hull = gap * closest <= 8 * (metric.tolerance + ROUNDING)
            covered = covered & near_hull
            doubtful = bits(covered) & ~enclosed
        vector = tile.first + row * tile.stride
        limit = where(covered, coverage.allowed[index], 0.0)
        store(coverage.limits, index * coverage.doubtful.shape[1] + vector, limit)
        coverage.doubtful[index, vector] = doubtful
        store(spare, 0, reference)
        for lane in range(LANES if coverage.references.size else 0):
            to = index * coverage.references.shape[1] + vector * LANES + lane
            store_run(coverage.references, to, int(element(spare, lane)))
