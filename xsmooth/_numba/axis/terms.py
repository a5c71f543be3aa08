"""The terms of a tile: what eight neighbouring targets sum over, one target to a lane."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._model.kernels import CUSTOM, UNIFORM, Kernel
from ..kernel_weights import shape
from ..simd import (
    LANES,
    bits,
    compiled,
    inline,
    largest,
    load,
    load_tile,
    smallest,
    store,
    vectors,
    where,
)
from .proxies import ProxyTree
from .windows import Windows

# A user's kernel is tabulated for this many terms at a time.
_TABLE_TERMS = 1 << 17


#: For `list_terms`.
WITH_PROXIES, SAMPLES_ONLY = True, False


class Terms(NamedTuple):
    """The workspace that `list_terms` fills, and the kernel that it uses."""

    #: (terms,), the row of each sample or proxy point; see `ProxyTree`.
    rows: np.ndarray
    #: (terms, LANES), the distance from each target, signed, in reaches.
    offsets: np.ndarray
    #: (terms, LANES), the kernel weight for each target; for a proxy point, times its block's size.
    weights: np.ndarray
    #: (terms,), for a proxy point, its block's size.
    sizes: np.ndarray
    #: (1, LANES), space for `load_tile`.
    lanes: np.ndarray
    #: Which kernel.
    code: int
    #: (terms of all tiles, LANES), a user's kernel, evaluated beforehand.
    table: np.ndarray
    #: (tiles,), where each tile's terms begin in `table`.
    table_starts: np.ndarray
    #: No kernel weight is larger.
    peak: float = 1.0
    #: Some sample in a window has no kernel weight, so counting a window's range gives too many.
    has_zeros: bool = False


def most_terms(windows: Windows) -> np.ndarray:
    """For each tile, a bound on its number of terms."""
    tiles = np.arange(0, len(windows.start), LANES)
    start, stop = windows.outer_start, windows.outer_stop
    union = np.maximum.reduceat(stop, tiles) - np.minimum.reduceat(start, tiles)
    return np.minimum(union, np.add.reduceat(stop - start, tiles)) + 1


def batches(windows: Windows, kernel: Kernel, size: int) -> Iterator[tuple[int, Windows]]:
    """Cut the targets into runs of at most `size`; yield each one's first index and windows."""
    count = len(windows.start)
    if kernel.code == CUSTOM:
        size = min(size, LANES * _TABLE_TERMS // (windows.widest() + LANES))
    size = -(-count // -(-count // max(size, 1))) if count else 1
    size = -(-size // LANES) * LANES
    for first in range(0, count, size):
        yield first, windows if size >= count else windows.cut(first, first + size)


def new_terms(windows: Windows, tree: ProxyTree, kernel: Kernel) -> Terms:
    room = min(LANES * windows.widest(), len(tree.positions)) + 1
    rows, space = np.empty(room, np.int64), vectors(2 * room + 1)
    offsets, weights, lanes = space[:room], space[room:-1], space[-1:]
    terms = Terms(rows, offsets, weights, np.empty(room), lanes, kernel.code, space[:0], rows[:0])
    if kernel.code != CUSTOM:
        return terms
    most = most_terms(windows)
    starts, table, members = np.empty_like(most), vectors(most.sum()), vectors(most.sum())
    used = _tabulate_distances(windows, tree, terms._replace(code=UNIFORM), starts, table, members)
    table, inside = table[:used], members[:used] > 0
    table[inside] = weights = kernel(table[inside])
    peak = max(float(weights.max(initial=0)), 1.0)
    return terms._replace(table=table, table_starts=starts, peak=peak, has_zeros=not weights.all())


@compiled
def _tabulate_distances(
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    starts: np.ndarray,
    distances: np.ndarray,
    members: np.ndarray,
) -> int:
    """List the terms of every tile, given `terms` with the uniform kernel; return their number.

    A tile that repeats the one before, as most do on an even axis, shares its terms.

    starts : (tiles,), receives where each tile's terms are.
    distances : (terms, LANES), receives the distance from each target, in reaches from 0 to 1.
    members : (terms, LANES), receives 1 where the sample is in the target's window, else 0.
    """
    last = used = 0
    for tile in range(len(starts)):
        count = list_terms(windows, tile, tree, SAMPLES_ONLY, terms)
        repeats = count == used - last
        for term in range(count):
            distance = abs(load(terms.offsets, term))
            distance = where(distance < load_tile(windows.edge, tile, terms.lanes), distance, 1.0)
            member = load(terms.weights, term)
            store(distances, used + term, distance)
            store(members, used + term, member)
            if repeats:
                change = abs(distance - load(distances, last + term))
                repeats = largest(change + abs(member - load(members, last + term))) == 0.0
        if not repeats:
            last, used = used, used + count
        starts[tile] = last
    return used


@inline
def place_sample(position: float, member: Any, targets: Any, inverses: Any, edges: Any) -> Any:
    """A sample's offset from each target, 0 unless it is a `member`; and its distance, up to 1."""
    offset = where(member, (position - targets) * inverses, 0.0)
    return offset, where(abs(offset) < edges, abs(offset), 1.0)


@inline
def open_tile(windows: Windows, tile: int, x: np.ndarray, space: np.ndarray) -> Any:
    """The windows of the targets from `tile * LANES` on, as vectors, and the rows that they span.

    Returns the targets, edges and inverse reaches; the middle of each window's rows, and half their
    number; each outer start and stop; and four rows: where the union of the windows starts, where
    its core starts and stops, and where it stops. The core is inside every window and on the edge
    of none, and may be empty. Empty windows are ignored.

    x : (samples,), the positions.
    space : (1, LANES), for `load_tile`.
    """
    targets, edges = load_tile(windows.target, tile, space), load_tile(windows.edge, tile, space)
    starts, stops = load_tile(windows.start, tile, space), load_tile(windows.stop, tile, space)
    used = starts < stops
    inverses = where(used, load_tile(windows.inverse, tile, space), 0.0)
    firsts = where(used, load_tile(windows.outer_start, tile, space), len(x))
    lasts = where(used, load_tile(windows.outer_stop, tile, space), 0.0)
    low, high = int(largest(where(used, starts, 0.0))), int(smallest(where(used, stops, len(x))))
    while low < high and bits((targets - load(x, low)) * inverses >= edges):
        low += 1
    while low < high and bits((load(x, high - 1) - targets) * inverses >= edges):
        high -= 1
    middles, halves = (starts + stops - 1.0) * 0.5, (stops - starts) * 0.5
    ranges = int(smallest(firsts)), low, high, int(largest(lasts))
    return targets, edges, inverses, middles, halves, firsts, lasts, ranges


@inline
def next_run(firsts: Any, lasts: Any, row: int, high: int) -> tuple[int, int]:
    """The next rows from `row` on that some window covers, stepping over what lies between."""
    row = max(row, int(smallest(where(lasts > float(row), firsts, high))))
    return row, int(largest(where(firsts <= float(row), lasts, 0.0)))


@inline
def next_block(
    tree: ProxyTree, levels: int, row: int, high: int, targets: Any, inverses: Any
) -> tuple[bool, int, int]:
    """The largest block from `row` on that proxy points can stand for, in a core up to `high`.

    Returns whether there is one, the row of its first point, and where it stops. If there is none,
    it stops where the next may start. Only so many `levels` of the tree are used.
    """
    x, level, size = tree.positions, 0, 1 << tree.shift
    while level < levels and not row & (size - 1) and row + size <= high:
        left, right = load(x, row), load(x, row + size - 1)
        spans_target = tree.kinked and left < largest(targets) and right > smallest(targets)
        if spans_target or bits((right - left) * inverses > tree.smooth_width):
            break
        level, size = level + 1, size * 2
    if not level:
        return False, 0, min((row | (size - 1)) + 1, high) if levels else high
    before = (row >> (tree.shift + level - 1)) * len(tree.points)
    return True, load(tree.levels, level - 1) + before, row + size // 2


@inline
def list_terms(
    windows: Windows, tile: int, tree: ProxyTree, use_proxies: bool, terms: Terms
) -> int:
    """Fill `terms` for one tile and return how many there are, at least one.

    They ascend through the union of its windows. Near the edges each is a sample, with weight 0 for
    the targets that do not reach it. In the core, the largest block that fits gives proxy points.
    """
    x, code = tree.positions, terms.code
    rows, offsets, weights = terms.rows, terms.offsets, terms.weights
    targets, edges, inverses, middles, halves, firsts, lasts, ranges = open_tile(
        windows, tile, x, terms.lanes
    )
    i, core_low, core_high, high = ranges
    disjoint = core_low > core_high
    if code == CUSTOM:
        core_high = core_low
    levels = len(tree.levels) - 1 if use_proxies else 0
    count, rank = 0, len(tree.points)
    while i < high:
        if not core_low <= i < core_high:
            stop = core_low if i < core_low < core_high else high
            if disjoint:
                i, stop = next_run(firsts, lasts, i, high)
            for row in range(i, stop):
                member = abs(float(row) - middles) < halves
                offset, distance = place_sample(load(x, row), member, targets, inverses, edges)
                store(rows, count + row - i, row)
                store(offsets, count + row - i, offset)
                store(weights, count + row - i, distance)
            for row in range(i, stop):  # Turn those distances into weights.
                term = count + row - i
                if code == CUSTOM:
                    weight = load(terms.table, terms.table_starts[tile] + term)
                else:
                    weight = shape(code, load(weights, term))
                store(weights, term, where(abs(float(row) - middles) < halves, weight, 0.0))
            count, i = count + stop - i, stop
            continue
        is_block, first, stop = next_block(tree, levels, i, core_high, targets, inverses)
        if is_block:
            anchor, width = load(x, i) - targets, load(x, stop - 1) - load(x, i)
            for point in range(rank):
                offset = (anchor + width * load(tree.points, point)) * inverses
                store(rows, count + point, first + point)
                store(terms.sizes, count + point, stop - i)
                store(offsets, count + point, offset)
                store(weights, count + point, shape(code, abs(offset)) * (stop - i))
        else:
            for row in range(i, stop):
                offset = (load(x, row) - targets) * inverses
                store(rows, count + row - i, row)
                store(offsets, count + row - i, offset)
                store(weights, count + row - i, shape(code, abs(offset)))
        count, i = count + (rank if is_block else stop - i), stop
    if not count:  # So that a sum can still be made NaN.
        store(rows, 0, 0)
        store(offsets, 0, 0.0)
        store(weights, 0, 0.0)
    return max(count, 1)
