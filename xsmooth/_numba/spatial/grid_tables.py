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
    load,
    smallest,
    splat,
    store,
    where,
)

#: A position along one axis. On the plane: itself, in reaches. On the sphere: the sine and cosine
#: of half of it, and the cosine of the latitude.
POSITION, HALF_COSINE, RING, FEATURES = range(4)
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

    #: (vectors, samples, PARTS) as vectors.
    parts: np.ndarray
    #: (vectors, samples): the least square of each, and for rows the least factor.
    squares: np.ndarray
    factors: np.ndarray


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
def locate(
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
