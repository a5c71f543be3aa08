"""The distances from scattered samples to a patch of a grid, as parts for its rows and columns.

The squared distance to a sample is `row square + row factor * column square`, on the sphere (as a
chord) as on the plane. So those parts are tabulated once for each row and column.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._model.kernels import GAUSSIAN, KERNELS
from ..._model.options import Fit
from ..._model.space import SpatialGeometry
from ..kernel_weights import shape
from ..simd import (
    LANES,
    compiled,
    element,
    inline,
    largest,
    load,
    smallest,
    splat,
    store,
    store_run,
    where,
)

#: A position on the sphere: the sine and cosine of half of it, and the cosine of the latitude.
HALF_SINE, HALF_COSINE, RING, FEATURES = range(4)
#: The parts in a table. FACTOR: on the plane, the Gaussian's. SKEW: a row's share of the column's
#: square in the offset to the north.
SQUARE, OFFSET, FACTOR, SKEW, PARTS = range(5)
#: Degrees of arc. Up to this reach, a series of so many terms gives the Gaussian to 1e-11.
WIDEST_ARC, _SERIES_TERMS = 60, 11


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


def find_metric(space: SpatialGeometry, reach: float, fit: Fit) -> Metric:
    kernel, slack = fit.window.kernel, space.tolerance / reach
    ends = np.array([1 + (slack if kernel.closed else -slack), 1 - slack, 1])
    inverse, series = 1.0, np.zeros(_SERIES_TERMS)
    if space.sphere:
        arc = math.radians(reach * space.coordinates[0].scale)
        ends, inverse, slack = 2 * np.sin(ends * arc / 2), 1 / arc, slack * arc
        shares = (1 + np.polynomial.chebyshev.chebpts1(_SERIES_TERMS)) / 2
        arcs = 2 * np.arcsin(np.sqrt(shares) * ends[2] / 2)
        series = np.linalg.solve(np.vander(shares), KERNELS["gaussian"](arcs / arc) ** 0.125)
        series /= ends[2] ** (2 * np.arange(_SERIES_TERMS)[::-1])
    limit, edge, end = (ends**2).tolist()
    return Metric(
        sphere=space.sphere,
        factorised=kernel.code == GAUSSIAN and not space.sphere,
        code=kernel.code,
        limit=limit,
        edge=edge,
        end=end,
        inverse=inverse,
        tolerance=slack,
        has_offsets=bool(fit.degree or fit.enclose),
        series=tuple(series.tolist()),
    )


class AxisTable(NamedTuple):
    """What each sample is to each vector of rows, or of columns."""

    #: (PARTS, vectors * samples, LANES). Parts that are not needed are never touched.
    parts: np.ndarray
    #: (vectors, samples): at most the least square of each, and for rows the least factor.
    squares: np.ndarray
    factors: np.ndarray


@compiled
def tabulate_plane(
    metric: Metric, samples: np.ndarray, targets: np.ndarray, near: np.ndarray, table: AxisTable
) -> None:
    """Fill the `table`, but for the parts of samples that are out of reach.

    samples, targets : (samples,) and (vectors, LANES), positions in reaches.
    near : (samples + 1,) int, scratch.
    """
    for v in range(len(targets)):
        position, first, count = load(targets, v), v * len(samples), 0
        low, high = smallest(position), largest(position)
        for i in range(len(samples)):  # No branch, since samples come in random order.
            below, above = low - load(samples, i), load(samples, i) - high
            gap = where(below > above, below, above)
            square = where(gap > 0, gap * gap, 0.0)
            is_near = square <= metric.limit
            store_run(table.squares, first + i, where(is_near & metric.factorised, 0.0, square))
            store_run(table.factors, first + i, 1.0)
            store(near, count, i)
            count += is_near
        for k in range(count):
            offset, to = load(samples, load(near, k)) - position, first + load(near, k)
            square = offset * offset
            if metric.factorised:
                weight = shape(GAUSSIAN, where(square < metric.edge, abs(offset), 1.0))
                store(
                    table.parts,
                    FACTOR * table.parts.shape[1] + to,
                    where(square <= metric.limit, weight, 0.0),
                )
            else:
                store(table.parts, SQUARE * table.parts.shape[1] + to, square)
            if metric.has_offsets:
                store(table.parts, OFFSET * table.parts.shape[1] + to, offset)


@compiled
def tabulate_sphere(
    metric: Metric, is_rows: bool, samples: np.ndarray, targets: np.ndarray, table: AxisTable
) -> None:
    """Fill the `table`.

    samples : (samples, FEATURES).
    targets : (vectors, FEATURES) as vectors.
    """
    for v in range(len(table.squares)):
        sine, cosine = (
            load(targets, v * FEATURES + HALF_SINE),
            load(targets, v * FEATURES + HALF_COSINE),
        )
        ring = load(targets, v * FEATURES + RING)
        for i in range(len(samples)):
            to, least = v * len(samples) + i, 1.0
            half = samples[i, HALF_SINE] * cosine - samples[i, HALF_COSINE] * sine
            offset = samples[i, HALF_COSINE] * cosine + samples[i, HALF_SINE] * sine
            square, offset = 4.0 * half * half, 2.0 * half * offset
            if is_rows:
                least = smallest(ring) * samples[i, RING]
                store(table.parts, FACTOR * table.parts.shape[1] + to, ring * samples[i, RING])
                store(
                    table.parts, SKEW * table.parts.shape[1] + to, sine * cosine * samples[i, RING]
                )
            else:
                offset *= samples[i, RING]
            table.squares[v, i], table.factors[v, i] = smallest(square), least
            store(table.parts, SQUARE * table.parts.shape[1] + to, square)
            if metric.has_offsets:
                store(table.parts, OFFSET * table.parts.shape[1] + to, offset)


@inline
def part(parts: np.ndarray, which: int, entry: int) -> Any:
    """One of an entry's `AxisTable.parts`, for all eight of its rows or columns."""
    return load(parts, which * parts.shape[1] + entry)


@inline
def row_part(parts: np.ndarray, which: int, row: int) -> float:
    """The same for one `row`, which is `entry * LANES + lane`."""
    return element(parts, which * parts.shape[1] * LANES + row)


@inline
def locate(
    metric: Metric, rows: np.ndarray, row: int, columns: np.ndarray, column: int
) -> tuple[Any, Any, Any]:
    """A sample's squares from a vector of targets, and its offsets along and across the rows.

    On the sphere, the offsets have the length of the arc's sine.

    rows, row : as for `row_part`.
    columns, column : as for `part`.
    """
    along = across = splat(columns, 0.0)
    if metric.has_offsets:
        along, across = part(columns, OFFSET, column), across + row_part(rows, OFFSET, row)
    if metric.factorised:  # Only whether it is in the window counts.
        weight = part(columns, FACTOR, column) * row_part(rows, FACTOR, row)
        return where(weight > 0.0, 0.0, np.inf), along, across
    square = part(columns, SQUARE, column)
    if metric.sphere:
        across += square * row_part(rows, SKEW, row)
        square *= row_part(rows, FACTOR, row)
    return square + row_part(rows, SQUARE, row), along, across


class Tile(NamedTuple):
    """Where a tile is in the tables and in the results."""

    #: The entry of its first sample in each table.
    row_entry: int
    column_entry: int
    #: The vector of targets that is its first row, and the step to the next.
    first: int
    stride: int
