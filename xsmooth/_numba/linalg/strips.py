"""Weighted sums of a panel's rows for four targets at a time, whose weights are used once."""

import numpy as np

from ..simd import (
    HAS_WIDE_REGISTERS,
    LANES,
    bits,
    element,
    inline,
    keep_rolled,
    load,
    load_eight,
    splat,
    store,
)

#: Rows of the result that are summed together in registers.
STRIP = 4
#: Batches that are summed together. Where a vector is one register, four sums would leave half the
#: multipliers waiting for their results; elsewhere eight would not fit the registers.
TOGETHER = 2 if HAS_WIDE_REGISTERS else 1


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
def sum_strips(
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
    """Four weighted sums of the same rows, in each of the first `TOGETHER` of two batches.

    panel, out : panels; the batches begin at the vectors `bases`, and their sums at `tos`.
    rows, weights : (terms,) and (terms, LANES); the sums use the four lanes from `shift` on.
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
        if TOGETHER == 2:
            store(out, tos[1] + k, (e, f, g, h)[k])
