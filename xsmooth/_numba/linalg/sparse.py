"""Sparse matrices, stored in tiles of eight rows, times panels of series.

A panel is an array of shape (batches, rows, lanes): each row of a batch is one vector, with a
series in each lane.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..simd import (
    LANES,
    bits,
    compiled,
    element,
    inline,
    keep_rolled,
    lanes_of,
    load,
    load_eight,
    load_run,
    splat,
    store,
    store_run,
    vectors,
)
from ..views import View, missing_where

#: Rows of the result that are summed together in registers.
STRIP = 4
# Series that `apply_across` takes at a time, so that a window's rows stay in cache.
_ACROSS = 2048
# Batches that `apply` takes at a time, so that their rows stay in the nearest cache.
_BATCHES = 8


class Operator(NamedTuple):
    """Tile `i` sums `weights[term, r] * panel[rows[term]]`, over the terms from `starts[i]` to
    `starts[i + 1]`, into row `outputs[i] + r` for each `r` below `outputs[i + 1] - outputs[i]`.
    """

    #: (tiles + 1,) each.
    starts: np.ndarray
    outputs: np.ndarray
    #: (terms,)
    rows: np.ndarray
    #: (terms, LANES)
    weights: np.ndarray


class PanelBuffer:
    """Memory for one panel after another: fresh pages would cost as much as the work on them."""

    def __init__(self) -> None:
        self._space = vectors(0)

    def panel(self, batches: int, rows: int, dtype: DTypeLike = np.float64) -> np.ndarray:
        """Space for `rows` rows and a tile's overhang, odd so batches use different cache sets."""
        rows = (rows + LANES) | 1
        if len(self._space) < batches * rows:
            self._space = vectors(batches * rows * 9 // 8)
        return self._space[: batches * rows].view(dtype).reshape(batches, rows, -1)


def new_panel(batches: int, rows: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    return PanelBuffer().panel(batches, rows, dtype)


@inline
def weighted_terms(weights: np.ndarray, first: int, last: int, shift: int) -> tuple[int, int]:
    """A tile's terms, less those at either end that have no weight in the strip at `shift`.

    weights : (terms, LANES), of which the tile has those from `first` to `last`.
    """
    strip = ((1 << STRIP) - 1) << shift
    while first < last and not strip & ~bits(load_eight(weights, first * LANES) == 0.0):
        first += 1
    while first < last and not strip & ~bits(load_eight(weights, (last - 1) * LANES) == 0.0):
        last -= 1
    return first, last


@inline
def _strip_sums(
    source: np.ndarray,
    base: int,
    step: int,
    rows: np.ndarray,
    first: int,
    last: int,
    weights: np.ndarray,
    shift: int,
    zero: Any,
) -> Any:
    """The innermost loop: four weighted sums of the vectors at flat `base + step * rows`.

    source : contiguous, of any shape; `zero` is a vector of the type to sum in.
    rows, weights : (terms,) and (terms, LANES); the sums use the four lanes from `shift` on.
    """
    a = b = c = d = zero
    for term in range(first, last):
        keep_rolled()
        row: Any = load_run(source, base + step * load(rows, term), zero)
        at = term * LANES + shift
        a += row * element(weights, at)
        b += row * element(weights, at + 1)
        c += row * element(weights, at + 2)
        d += row * element(weights, at + 3)
    return a, b, c, d


@inline
def sum_strip(
    panel: np.ndarray,
    base: int,
    rows: np.ndarray,
    first: int,
    last: int,
    weights: np.ndarray,
    shift: int,
    out: np.ndarray,
    to: int,
) -> None:
    """Four weighted sums of the same rows of one batch, as `_strip_sums` forms them.

    panel, out : panels; the batch begins at vector `base`, and the sums go to vector `to` on.
    """
    zero, lanes = splat(panel, 0.0), lanes_of(panel)
    sums = _strip_sums(panel, base * lanes, lanes, rows, first, last, weights, shift, zero)
    for k in range(STRIP):
        store(out, to + k, sums[k])


@inline
def sum_two_strips(
    panel: np.ndarray,
    bases: tuple[int, int],
    rows: np.ndarray,
    first: int,
    last: int,
    weights: np.ndarray,
    shift: int,
    out: np.ndarray,
    tos: tuple[int, int],
) -> None:
    """`sum_strip` for two batches at once.

    Where a vector is one register, four sums leave half the multipliers waiting for their results.
    """
    a = b = c = d = e = f = g = h = splat(panel, 0.0)
    for term in range(first, last):
        keep_rolled()
        row, at = load(rows, term), term * LANES + shift
        one, other = load(panel, bases[0] + row), load(panel, bases[1] + row)
        a, e = a + one * element(weights, at), e + other * element(weights, at)
        b, f = b + one * element(weights, at + 1), f + other * element(weights, at + 1)
        c, g = c + one * element(weights, at + 2), g + other * element(weights, at + 2)
        d, h = d + one * element(weights, at + 3), h + other * element(weights, at + 3)
    for k in range(STRIP):
        store(out, tos[0] + k, (a, b, c, d)[k])
        store(out, tos[1] + k, (e, f, g, h)[k])


@compiled
def apply(operator: Operator, panel: np.ndarray, out: np.ndarray) -> None:
    """Multiply a panel. `out` may be the panel itself: later tiles see the rows of earlier ones.

    panel, out : (batches, rows, lanes); `out` has room for a tile's overhang.
    """
    starts, outputs, rows, weights = operator
    for block in range(0, len(panel), _BATCHES):
        for tile in range(len(starts) - 1):
            output = outputs[tile]
            for shift in range(0, outputs[tile + 1] - output, STRIP):
                first, last = weighted_terms(weights, starts[tile], starts[tile + 1], shift)
                for batch in range(block, min(block + _BATCHES, len(panel))):
                    base, to = batch * panel.shape[1], batch * out.shape[1] + output + shift
                    sum_strip(panel, base, rows, first, last, weights, shift, out, to)


def apply_across(operator: Operator, values: View, out: View, empty: np.ndarray) -> None:
    """`apply` with no panels, to series that lie side by side and fill at least one vector.

    The operator's rows are offsets into the values. Series marked `empty` come out NaN.
    """
    _apply_across(operator, values, missing_where(empty), out, vectors(0, values.flat.dtype))


@compiled
def _apply_across(
    operator: Operator, values: View, addends: np.ndarray, out: View, like: np.ndarray
) -> None:
    """The loops of `apply_across`.

    addends : (series,), added to each series.
    like : any array of vectors of the values' type.
    """
    starts, outputs, rows, weights = operator
    zero, lanes, count = splat(like, 0.0), lanes_of(like), len(values.series)
    for block in range(0, count, _ACROSS):
        for tile in range(len(starts) - 1):
            for output in range(outputs[tile], outputs[tile + 1], STRIP):
                shift = output - outputs[tile]
                first, last = weighted_terms(weights, starts[tile], starts[tile + 1], shift)
                for series in range(block, min(block + _ACROSS, count), lanes):
                    s = min(series, count - lanes)
                    base, addend = load(values.series, 0) + s, load_run(addends, s, zero)
                    sums = _strip_sums(
                        values.flat, base, 1, rows, first, last, weights, shift, zero
                    )
                    for k in range(STRIP):
                        if output + k < len(out.rows):
                            to = load(out.series, 0) + s + load(out.rows, output + k)
                            store_run(out.flat, to, sums[k] + addend)


@compiled
def apply_to_series(operator: Operator, series: np.ndarray) -> None:
    """`apply` in place to one 1-D float64 series, which has room for a tile's overhang."""
    starts, outputs, rows, weights = operator
    for tile in range(len(starts) - 1):
        total = splat(weights, 0.0)
        for term in range(starts[tile], starts[tile + 1]):
            total += load(weights, term) * load(series, load(rows, term))
        store_run(series, outputs[tile], total)
