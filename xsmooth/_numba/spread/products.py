"""From values to the products that are averaged, and from those means to a moment.

A variance is the mean square less the squared mean, of offsets from a typical value. Where that
cancels, the window is *doubtful*, and `central` sums it again about its own mean.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._model.options import Moment
from ..simd import (
    LANES,
    bits,
    compiled,
    inline,
    load_lanes,
    sqrt,
    store,
    store_run,
    where,
)

# A variance below this share of the mean square has lost that many digits of its 15.
_LEAST_SHARE = 1e-5
# Offsets are capped, so that their squares stay finite; a window that holds one is doubtful.
_LARGEST_OFFSET, _SUSPECT_SQUARE = 1e150, 1e200
#: The products after so many hold the second variable alone.
WITH_FIRST = 3


class Request(NamedTuple):
    """What the compiled code needs to know of a `Moment`."""

    weighted: bool
    #: There is a second variable; the result is a correlation; it is a standard deviation.
    paired: bool
    normalised: bool
    root: bool
    ddof: float
    #: How many products there are: x, xx; or x, xy, xx, y, yy.
    products: int

    @classmethod
    def of(cls, moment: Moment, weighted: bool) -> "Request":
        paired = moment.name in ("cov", "corr")
        flags = paired, moment.name == "corr", moment.name == "std"
        return cls(weighted, *flags, float(moment.ddof), 5 if paired else 2)


@inline
def valid_weight(x: Any, y: Any, weight: Any) -> Any:
    """The weight of a pair of values in each lane; 0 where it is not valid."""
    return where((abs(x) < np.inf) & (abs(y) < np.inf) & (weight > 0.0), weight, 0.0)


@inline
def finish(xx: Any, yy: Any, xy: Any, squares: Any, request: Request) -> Any:
    """The moment, from a window's variances, covariance and sum of squared weights of total 1."""
    xx = where(xx < 0.0, 0.0, xx)
    if request.normalised:
        scale = sqrt(xx) * sqrt(yy)
        found = where(scale > 0.0, xy / scale, np.nan)
        return where(found > 1.0, 1.0, where(found < -1.0, -1.0, found))
    found = xy if request.paired else xx
    if request.ddof:
        spare = 1.0 - request.ddof * squares
        found = where(spare > 1e-12, found / spare, np.nan)
    return sqrt(found) if request.root else found


@inline
def store_products(
    x: Any, y: Any, weight: Any, request: Request, out: np.ndarray, at: int, stride: int
) -> None:
    """Put the weighted products of two offsets in `out`, `stride` elements apart from `at` on."""
    wx, wy = weight * x, weight * y
    store_run(out, at, wx)
    store_run(out, at + stride, wx * y)
    if request.paired:
        store_run(out, at + 2 * stride, wx * x)
        store_run(out, at + 3 * stride, wy)
        store_run(out, at + 4 * stride, wy * y)


@inline
def _variance(mean: Any, square: Any) -> tuple[Any, Any]:
    """From the mean and the mean square; and whether enough of its digits are left."""
    variance = square - mean * mean
    return variance, (variance >= _LEAST_SHARE * square) & (square < _SUSPECT_SQUARE)


@inline
def from_sums(
    sums: np.ndarray, at: int, stride: int, inverse: Any, squares: Any, request: Request
) -> tuple[Any, int]:
    """The moment, from sums of what `store_products` stored; and a bit for each doubtful lane.

    inverse : one over the sum of the weights, NaN where the window gets no value.
    squares : as in `finish`.
    """
    x, xy = load_lanes(sums, at) * inverse, load_lanes(sums, at + stride) * inverse
    xx, sure = _variance(x, load_lanes(sums, at + stride * (1 + request.paired)) * inverse)
    yy = xx
    if request.paired:
        y = load_lanes(sums, at + 3 * stride) * inverse
        yy, also_sure = _variance(y, load_lanes(sums, at + 4 * stride) * inverse)
        xy, sure = xy - x * y, sure & also_sure
    return finish(xx, yy, xy, squares, request), bits(inverse == inverse) & ~bits(sure)


@inline
def _capped(offset: Any) -> Any:
    limit = where(offset > 0.0, _LARGEST_OFFSET, -_LARGEST_OFFSET)
    return where(abs(offset) > _LARGEST_OFFSET, limit, offset)


@compiled
def form_products(request: Request, out: np.ndarray) -> None:
    """Turn offsets into their products, which are NaN where either offset is.

    out : (products, LANES samples or more); the offsets are in the first row, or two.
    """
    size = out.shape[1]
    second, last = size * request.paired, size - LANES
    # The last vector may overlap the one before, so it is read before that is written.
    ends = load_lanes(out, last), load_lanes(out, last + second)
    for first in range(0, size, LANES):
        at = min(first, last)
        x, y = ends if at == last else (load_lanes(out, at), load_lanes(out, at + second))
        x, y = _capped(x), _capped(y)
        store_products(x, y, (x + y) * 0.0 + 1.0, request, out, at, size)


@compiled
def from_means(
    means: np.ndarray, squares: np.ndarray, request: Request, doubts: np.ndarray, out: np.ndarray
) -> None:
    """`from_sums` for the means of the products.

    means : (products, targets), contiguous, NaN where there is no value; LANES targets or more.
    squares, out : (targets,); the former is read only for `ddof`.
    doubts : (targets,), all 0; receives 1 at the doubtful ones.
    """
    stride, size = means.shape[1], len(out)
    for first in range(0, size, LANES):
        at = min(first, size - LANES)
        x = load_lanes(means, at)
        inverse = where(x == x, 1.0, np.nan)
        found, doubtful = from_sums(means, at, stride, inverse, load_lanes(squares, at), request)
        store_run(out, at, found)
        for lane in range(LANES if doubtful else 0):
            store(doubts, at + lane, doubtful >> lane & 1)
