"""Sums of scattered samples for a patch of a grid, in tiles of 8 by 8 targets.

On a grid, the squared distance to a sample is `row square + row factor * column square`, on the
sphere (as a chord) as on the plane. So those parts are tabulated once for each row and column.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._model.kernels import GAUSSIAN
from ..kernel_weights import shape
from ..simd import (
    LANES,
    bits,
    compiled,
    element,
    inline,
    inner,
    load,
    smallest,
    splat,
    sqrt,
    store,
    store_run,
    where,
)
from .convex_hull import ROUNDING
from .pairs import squared_arc

#: A position along one axis. On the plane: itself, in reaches. On the sphere: the sine and cosine
#: of half of it, and the cosine of the latitude.
POSITION, HALF_COSINE, RING, FEATURES = range(4)
#: The parts in a table. FACTOR: on the plane, the Gaussian's. SKEW: a row's share of the column's
#: square in the offset to the north.
SQUARE, OFFSET, FACTOR, SKEW, PARTS = range(5)
#: Samples whose weights for a tile are held at a time; the first-level cache has room for them.
CHUNK = 32
_ALL_LANES = (1 << LANES) - 1


class Metric(NamedTuple):
    """The window. Squares are of chords on the sphere, and of reaches on the plane."""

    sphere: bool
    #: The kernel is a product of one for each coordinate, so the window is a box.
    factorised: bool
    code: int
    #: The largest square in the window; that from which the kernel has its edge value; the reach's.
    limit: float
    edge: float
    end: float
    #: The factor from distances to reaches, and the distance within which positions are equal.
    inverse: float
    tolerance: float
    #: A polynomial or a hull needs the samples' offsets.
    has_offsets: bool
    #: On the sphere: the Gaussian's 8th root as a polynomial in the square, highest power first.
    series: tuple[float, ...]


class AxisTable(NamedTuple):
    """What each sample is to each vector of rows, or of columns."""

    #: (vectors, samples, PARTS) as vectors.
    parts: np.ndarray
    #: (vectors, samples): the least square of each, and for rows the least factor.
    squares: np.ndarray
    factors: np.ndarray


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


@compiled
def tabulate_axis(
    metric: Metric, is_rows: bool, samples: np.ndarray, targets: np.ndarray, table: AxisTable
) -> None:
    """Fill the `table`.

    samples : (samples, FEATURES).
    targets : (vectors, FEATURES) as vectors.
    """
    for v in range(len(table.squares)):
        position = load(targets, v * FEATURES + POSITION)
        cosine, ring = load(targets, v * FEATURES + HALF_COSINE), load(targets, v * FEATURES + RING)
        for i in range(len(samples)):
            to, least = (v * len(samples) + i) * PARTS, 1.0
            if metric.sphere:
                sine = samples[i, POSITION] * cosine - samples[i, HALF_COSINE] * position
                offset = samples[i, HALF_COSINE] * cosine + samples[i, POSITION] * position
                square, offset = 4.0 * sine * sine, 2.0 * sine * offset
                if is_rows:
                    least = smallest(ring) * samples[i, RING]
                    store(table.parts, to + FACTOR, ring * samples[i, RING])
                    store(table.parts, to + SKEW, position * cosine * samples[i, RING])
                else:
                    offset *= samples[i, RING]
            else:
                offset = samples[i, POSITION] - position
                square = offset * offset
            nearest = smallest(square)
            table.squares[v, i], table.factors[v, i] = nearest, least
            if nearest > metric.limit and not metric.sphere:
                continue
            if metric.factorised:
                weight = shape(GAUSSIAN, where(square < metric.edge, abs(offset), 1.0))
                store(table.parts, to + FACTOR, where(square <= metric.limit, weight, 0.0))
                table.squares[v, i] = 0.0
            else:
                store(table.parts, to + SQUARE, square)
            if metric.has_offsets:
                store(table.parts, to + OFFSET, offset)


@inline
def _locate(
    metric: Metric, rows: np.ndarray, row: int, columns: np.ndarray, column: int
) -> tuple[Any, Any, Any]:
    """A sample's squares from a vector of targets, and its offsets along and across the rows.

    On the sphere, the offsets have the length of the arc's sine.

    rows, row : the parts of the rows, and the flat index of the first part for this one.
    columns, column : the parts of the columns, and the first vector for these.
    """
    along, across = load(columns, column + OFFSET), splat(columns, 0.0)
    if metric.has_offsets:
        across += element(rows, row + OFFSET * LANES)
    if metric.factorised:  # Only whether it is in the window counts.
        weight = load(columns, column + FACTOR) * element(rows, row + FACTOR * LANES)
        return where(weight > 0.0, 0.0, np.inf), along, across
    square = load(columns, column + SQUARE)
    if metric.sphere:
        across += square * element(rows, row + SKEW * LANES)
        square *= element(rows, row + FACTOR * LANES)
    return square + element(rows, row + SQUARE * LANES), along, across


class Tile(NamedTuple):
    """Where a tile is in the tables and in the results."""

    #: The first vector of its parts in each table.
    row_parts: int
    column_parts: int
    #: The vector of targets that is its first row, and the step to the next.
    first: int
    stride: int


@inline
def _is_surrounded(
    rows: np.ndarray, columns: np.ndarray, tile: Tile, near: np.ndarray, valid: np.ndarray
) -> bool:
    """The quick test for boxes: beyond each corner of the tile is a sample in all its windows."""
    corners = 0
    for k in range(len(near)):
        i = load(near, k)
        row, column = tile.row_parts + i * PARTS, tile.column_parts + i * PARTS
        inside = bits((load(rows, row + FACTOR) > 0.0) & (load(columns, column + FACTOR) > 0.0))
        above, right = (
            bits(load(rows, row + OFFSET) > 0.0),
            bits(load(columns, column + OFFSET) > 0.0),
        )
        is_beyond = (above % _ALL_LANES == 0) & (right % _ALL_LANES == 0)
        counts = valid[i] & (inside == _ALL_LANES) & is_beyond
        corners |= int(counts) << (2 * (above & 1) + (right & 1))
        if corners == 15:
            return True
    return False


@inner
def _cover(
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
            at = (tile.row_parts + i * PARTS) * LANES + row
            square, along, across = _locate(
                metric, rows, at, columns, tile.column_parts + i * PARTS
            )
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


@inline
def _gaussian_of_chord(metric: Metric, square: Any) -> Any:
    """The kernel's weight with no arc, root or exponential, which would take most of the time."""
    square, inside = where(square < metric.edge, square, metric.end), square <= metric.limit
    root = square * metric.series[0] + metric.series[1]
    for k in range(2, len(metric.series)):
        root = root * square + metric.series[k]
    root *= root
    root *= root
    return where(inside, root * root, 0.0)


@inner
def _weigh(
    metric: Metric,
    rows: np.ndarray,
    columns: np.ndarray,
    tile: Tile,
    near: np.ndarray,
    steps: np.ndarray,
    weights: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Fill `weights`, (monomials, CHUNK, rows of the tile) as vectors, for the samples `near`."""
    for k in range(len(near)):
        first = (tile.row_parts + load(near, k) * PARTS) * LANES
        column = tile.column_parts + load(near, k) * PARTS
        if metric.sphere and metric.code == GAUSSIAN and len(steps) == 1:
            for row in range(LANES):
                square = _locate(metric, rows, first + row, columns, column)[0]
                store(weights, k * LANES + row, _gaussian_of_chord(metric, square))
            continue
        for row in range(LANES):
            square, along, across = _locate(metric, rows, first + row, columns, column)
            if metric.factorised:
                weight = load(columns, column + FACTOR) * element(
                    rows, first + row + FACTOR * LANES
                )
            else:
                distance = square
                if metric.sphere:
                    distance, ratio = squared_arc(square, spare)
                    distance *= metric.inverse * metric.inverse
                    along, across = along * ratio * metric.inverse, across * ratio * metric.inverse
                weight = shape(metric.code, where(square < metric.edge, sqrt(distance), 1.0))
                weight = where(square <= metric.limit, weight, 0.0)
            at = k * LANES + row
            store(weights, at, weight)
            for monomial in range(1, len(steps)):
                parent = load(weights, steps[monomial, 0] * CHUNK * LANES + at)
                offset = across if steps[monomial, 1] else along
                store(weights, monomial * CHUNK * LANES + at, parent * offset)


@inline
def _store_tile(
    totals: tuple[Any, ...], adds: bool, sums: np.ndarray, to: int, stride: int
) -> None:
    for row, total in enumerate(totals):
        at = to + row * stride
        store(sums, at, total + load(sums, at) if adds else total)


@inline
def _sum_weighted(weights: np.ndarray, at: int, field: np.ndarray, near: np.ndarray) -> Any:
    """For each row of a tile, the 1-D `field` summed with the `weights` from vector `at` on."""
    a = b = c = d = e = f = g = h = splat(weights, 0.0)
    for k in range(len(near)):
        value, row = load(field, load(near, k)), at + k * LANES
        a, b = a + value * load(weights, row), b + value * load(weights, row + 1)
        c, d = c + value * load(weights, row + 2), d + value * load(weights, row + 3)
        e, f = e + value * load(weights, row + 4), f + value * load(weights, row + 5)
        g, h = g + value * load(weights, row + 6), h + value * load(weights, row + 7)
    return a, b, c, d, e, f, g, h


@inline
def _sum_factorised(
    rows: np.ndarray, columns: np.ndarray, tile: Tile, field: np.ndarray, near: np.ndarray
) -> Any:
    """As `_sum_weighted`, where the weights are the products of the tables' factors."""
    a = b = c = d = e = f = g = h = splat(columns, 0.0)
    for k in range(len(near)):
        i = load(near, k)
        value = load(field, i) * load(columns, tile.column_parts + i * PARTS + FACTOR)
        row = (tile.row_parts + i * PARTS + FACTOR) * LANES
        a, b = a + value * element(rows, row), b + value * element(rows, row + 1)
        c, d = c + value * element(rows, row + 2), d + value * element(rows, row + 3)
        e, f = e + value * element(rows, row + 4), f + value * element(rows, row + 5)
        g, h = g + value * element(rows, row + 6), h + value * element(rows, row + 7)
    return a, b, c, d, e, f, g, h


@compiled
def sum_tiles(
    metric: Metric,
    rows: AxisTable,
    columns: AxisTable,
    fields: np.ndarray,
    starts: np.ndarray,
    steps: np.ndarray,
    coverage: Coverage,
    lists: np.ndarray,
    work: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Sum each field times the kernel and some monomials, and fill the `coverage`.

    fields : (fields, samples); the first are the weights of each set.
    starts : (fields + 1,); a field has these rows of `sums`, for as many leading monomials.
    steps : (monomials, 2): the monomial that each is an offset times; 1 if that is across the rows.
    lists : (2, samples + 1) int, scratch.
    work : (2 + monomials * CHUNK * LANES, LANES), scratch.
    sums : (sums, vectors of targets, LANES), receives them; targets are in row-major order.
    """
    samples, stride = fields.shape[1], len(columns.squares)
    band, near, weights = lists[0], lists[1], work[2:]
    is_product = metric.factorised and len(steps) == 1
    has_quick_test = metric.factorised and coverage.enclose and coverage.needed <= 4
    has_quick_test &= not coverage.references.size
    for r in range(len(rows.squares)):
        in_band = 0
        for i in range(samples):
            store(band, in_band, i)
            in_band += element(rows.squares, r * samples + i) <= metric.limit
        for v in range(stride):
            count = 0
            for k in range(in_band):
                i = load(band, k)
                square = element(columns.squares, v * samples + i)
                square *= element(rows.factors, r * samples + i)
                store(near, count, i)
                count += square + element(rows.squares, r * samples + i) <= metric.limit
            tile = Tile(r * samples * PARTS, v * samples * PARTS, r * LANES * stride + v, stride)
            for index in range(0 if coverage.by_weight else len(coverage.valid)):
                valid = coverage.valid[index]
                if has_quick_test and _is_surrounded(
                    rows.parts, columns.parts, tile, near[:count], valid
                ):
                    for at in range(tile.first, tile.first + LANES * stride, stride):
                        store(coverage.limits, index * sums.shape[1] + at, coverage.allowed[index])
                else:
                    _cover(
                        metric, rows.parts, columns.parts, tile, near, count, coverage, index, work
                    )
            size = max(count, 1) if is_product else CHUNK
            for first in range(0, max(count, 1), size):
                some = near[first : min(first + size, count)]
                if not is_product:
                    _weigh(metric, rows.parts, columns.parts, tile, some, steps, weights, work)
                for field in range(len(fields)):
                    for monomial in range(starts[field + 1] - starts[field]):
                        if is_product:
                            totals = _sum_factorised(
                                rows.parts, columns.parts, tile, fields[field], some
                            )
                        else:
                            at = monomial * CHUNK * LANES
                            totals = _sum_weighted(weights, at, fields[field], some)
                        to = (starts[field] + monomial) * sums.shape[1] + tile.first
                        _store_tile(totals, first > 0, sums, to, stride)
            for index in range(len(coverage.valid) if coverage.by_weight else 0):
                for at in range(tile.first, tile.first + LANES * stride, stride):
                    weighted = load(sums, starts[index] * sums.shape[1] + at) > 0.0
                    limit = where(weighted, coverage.allowed[index], 0.0)
                    store(coverage.limits, index * sums.shape[1] + at, limit)
