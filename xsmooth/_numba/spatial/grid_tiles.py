"""Sums of scattered samples for a patch of a grid, in tiles of 8 by 8 targets."""

from typing import Any

import numpy as np

from ..._model.kernels import GAUSSIAN
from ..kernel_weights import shape
from ..simd import (
    HAS_WIDE_REGISTERS,
    LANES,
    compiled,
    element,
    inline,
    inner,
    load,
    splat,
    sqrt,
    store,
    where,
)
from .grid_coverage import Coverage, cover_tile, is_surrounded
from .grid_tables import FACTOR, AxisTable, Metric, Tile, locate, part, row_part
from .pairs import squared_arc

#: Samples whose weights for a tile are held at a time; the first-level cache has room for them.
CHUNK = 32
_HALF = LANES // 2
# The fields, and the rows of a tile, whose sums of products the registers hold at once.
_FIELDS, _ROWS = (2, LANES) if HAS_WIDE_REGISTERS else (1, _HALF)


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
        first = (tile.row_entry + load(near, k)) * LANES
        column = tile.column_entry + load(near, k)
        if metric.sphere and metric.code == GAUSSIAN and len(steps) == 1:
            for row in range(LANES):
                square = locate(metric, rows, first + row, columns, column)[0]
                store(weights, k * LANES + row, _gaussian_of_chord(metric, square))
            continue
        for row in range(LANES):
            square, along, across = locate(metric, rows, first + row, columns, column)
            if metric.factorised:
                weight = part(columns, FACTOR, column) * row_part(rows, FACTOR, first + row)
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
def _add_to_rows(totals: tuple[Any, ...], value: Any, rows: np.ndarray, at: int) -> Any:
    """Add to each of four totals a vector times its own factor, from flat `at` on in `rows`."""
    a, b, c, d = totals
    a, b = a + value * element(rows, at), b + value * element(rows, at + 1)
    return a, b, c + value * element(rows, at + 2), d + value * element(rows, at + 3)


@inline
def _sum_factorised(
    rows: np.ndarray,
    columns: np.ndarray,
    tile: Tile,
    fields: np.ndarray,
    near: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A tile's `sums` of the `fields`, where each weight is a product of the tables' factors."""
    zero, lower = splat(columns, 0.0), _HALF * tile.stride
    for first in range(0, len(fields), _FIELDS):
        second = min(first + 1, len(fields) - 1)
        for row in range(0, LANES, _ROWS):
            a = b = c = d = zero, zero, zero, zero
            for k in range(len(near)):
                i = load(near, k)
                factor = part(columns, FACTOR, tile.column_entry + i)
                at = (FACTOR * rows.shape[1] + tile.row_entry + i) * LANES + row
                value = factor * element(fields, first * fields.shape[1] + i)
                a = _add_to_rows(a, value, rows, at)
                if HAS_WIDE_REGISTERS:
                    b = _add_to_rows(b, value, rows, at + _HALF)
                    value = factor * element(fields, second * fields.shape[1] + i)
                    c, d = (
                        _add_to_rows(c, value, rows, at),
                        _add_to_rows(d, value, rows, at + _HALF),
                    )
            to = first * sums.shape[1] + tile.first + row * tile.stride
            _store_tile(a, False, sums, to, tile.stride)
            if HAS_WIDE_REGISTERS:
                _store_tile(b, False, sums, to + lower, tile.stride)
                _store_tile(c + d, False, sums, second * sums.shape[1] + tile.first, tile.stride)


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
            tile = Tile(r * samples, v * samples, r * LANES * stride + v, stride)
            for index in range(0 if coverage.by_weight else len(coverage.valid)):
                valid = coverage.valid[index]
                if has_quick_test and is_surrounded(
                    rows.parts, columns.parts, tile, near[:count], valid
                ):
                    for at in range(tile.first, tile.first + LANES * stride, stride):
                        store(coverage.limits, index * sums.shape[1] + at, coverage.allowed[index])
                else:
                    cover_tile(
                        metric, rows.parts, columns.parts, tile, near, count, coverage, index, work
                    )
            if is_product:
                _sum_factorised(rows.parts, columns.parts, tile, fields, near[:count], sums)
            for first in range(0, 0 if is_product else max(count, 1), CHUNK):
                some = near[first : min(first + CHUNK, count)]
                _weigh(metric, rows.parts, columns.parts, tile, some, steps, weights, work)
                for field in range(len(fields)):
                    for monomial in range(starts[field + 1] - starts[field]):
                        totals = _sum_weighted(
                            weights, monomial * CHUNK * LANES, fields[field], some
                        )
                        to = (starts[field] + monomial) * sums.shape[1] + tile.first
                        _store_tile(totals, first > 0, sums, to, stride)
            for index in range(len(coverage.valid) if coverage.by_weight else 0):
                for at in range(tile.first, tile.first + LANES * stride, stride):
                    weighted = load(sums, starts[index] * sums.shape[1] + at) > 0.0
                    limit = where(weighted, coverage.allowed[index], 0.0)
                    store(coverage.limits, index * sums.shape[1] + at, limit)
