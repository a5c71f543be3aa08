"""Sparse matrices, stored in tiles of eight rows, times panels of series."""

from typing import Any, NamedTuple

import numpy as np

from ..simd import (
    HAS_WIDE_REGISTERS,
    LANES,
    compiled,
    element,
    inline,
    keep_rolled,
    lanes_of,
    load,
    load_run,
    splat,
    store,
    store_run,
    vectors,
)
from ..views import View, missing_where
from .strips import STRIP, weighted_terms

# Rows of the result that are summed together: a whole tile, if its sums fit the registers.
_HEIGHT = LANES if HAS_WIDE_REGISTERS else STRIP
# Terms that are summed before they join the total, which keeps long float32 sums within 3e-6.
_RUN = 128
# Rows that the batches of a block read for one tile, so that they stay in the nearest cache.
_CACHED_ROWS = 384
# Series that `apply_across` takes at a time, so that a window's rows stay in cache.
_ACROSS = 2048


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


@inline
def _terms_of(operator: Operator, tile: int, shift: int) -> tuple[int, int]:
    first, last = operator.starts[tile], operator.starts[tile + 1]
    return (
        (first, last) if _HEIGHT == LANES else weighted_terms(operator.weights, first, last, shift)
    )


@inline
def _add_terms(sums: Any, rows: Any, weights: np.ndarray, at: int) -> Any:
    """The first `_HEIGHT` of eight sums, each plus its row times its weight from flat `at` on."""
    return (
        sums[0] + rows[0] * element(weights, at),
        sums[1] + rows[1] * element(weights, at + 1),
        sums[2] + rows[2] * element(weights, at + 2),
        sums[3] + rows[3] * element(weights, at + 3),
        sums[4] + rows[4] * element(weights, at + 4 % _HEIGHT),
        sums[5] + rows[5] * element(weights, at + 5 % _HEIGHT),
        sums[6] + rows[6] * element(weights, at + 6 % _HEIGHT),
        sums[7] + rows[7] * element(weights, at + 7 % _HEIGHT),
    )


@inline
def _eight(x: Any) -> Any:
    return x, x, x, x, x, x, x, x


def apply(operator: Operator, panel: np.ndarray, out: np.ndarray) -> None:
    """Multiply a panel. `out` may be the panel itself: later tiles see the rows of earlier ones."""
    apply_repeatedly(operator, 1, 0, panel, 0, out, 0, False)


@compiled
def apply_repeatedly(
    operator: Operator,
    repeats: int,
    step: int,
    panel: np.ndarray,
    first: int,
    out: np.ndarray,
    to: int,
    adds: bool,
) -> None:
    """Apply an operator from the panel's row `first` on, and again each `step` rows further on.

    panel, out : (batches, rows, lanes). The results are written, or added, one repeat after
        another from row `to` on; `out` has room for a tile's overhang.
    """
    starts, outputs, rows, weights = operator
    tiles, zero = len(starts) - 1, splat(panel, 0.0)
    together = max(_CACHED_ROWS * tiles // max(starts[tiles], 1), 1)
    for block in range(0, len(panel), together):
        for repeat in range(repeats):
            for tile in range(tiles):
                for shift in range(0, outputs[tile + 1] - outputs[tile], _HEIGHT):
                    low, high = _terms_of(operator, tile, shift)
                    output = to + repeat * outputs[tiles] + outputs[tile] + shift
                    for batch in range(block, min(block + together, len(panel))):
                        base, at = batch * panel.shape[1] + first, batch * out.shape[1] + output
                        for run in range(low, max(high, low + 1), _RUN):
                            sums = _eight(zero)
                            for term in range(run, min(run + _RUN, high)):
                                keep_rolled()
                                row = load(panel, base + repeat * step + load(rows, term))
                                sums = _add_terms(sums, _eight(row), weights, term * LANES + shift)
                            for k in range(_HEIGHT):
                                earlier = load(out, at + k) if adds or run > low else zero
                                store(out, at + k, earlier + sums[k])


def apply_across(
    operator: Operator, values: View, out: View, empty: np.ndarray, averages: bool
) -> None:
    """`apply` with no panels, to short rows and series that lie side by side and fill a vector.

    The operator's rows are offsets into the values. Series marked `empty` come out NaN.

    averages : whether the weights of each row are not negative and sum to 1. It is then summed as
        differences from its heaviest sample, so that rounding cannot take it out of their range.
    """
    heaviest = np.empty((1, LANES), np.int64) if averages else None
    like = vectors(0, values.flat.dtype)
    _apply_across(operator, values, missing_where(empty), out, heaviest, like)


@inline
def _find_heaviest(operator: Operator, tile: int, heaviest: np.ndarray) -> None:
    """For each row of a tile, put the offset of its heaviest sample in `heaviest`, (1, LANES)."""
    for lane in range(LANES):
        best = operator.starts[tile]
        for term in range(best, operator.starts[tile + 1]):
            keep_rolled()
            best = term if operator.weights[term, lane] > operator.weights[best, lane] else best
        heaviest[0, lane] = operator.rows[best]


@compiled
def _apply_across(
    operator: Operator,
    values: View,
    addends: np.ndarray,
    out: View,
    heaviest: np.ndarray | None,
    like: np.ndarray,
) -> None:
    """The loops of `apply_across`.

    addends : (series,), added to each series.
    heaviest : (1, LANES), scratch; None unless the rows are averages.
    like : any array of vectors of the values' type.
    """
    starts, outputs, rows, weights = operator
    zero, lanes, count, flat = splat(like, 0.0), lanes_of(like), len(values.series), values.flat
    for block in range(0, count, _ACROSS):
        for tile in range(len(starts) - 1):
            if heaviest is not None:
                _find_heaviest(operator, tile, heaviest)
            for output in range(outputs[tile], outputs[tile + 1], _HEIGHT):
                shift = output - outputs[tile]
                first, last = _terms_of(operator, tile, shift)
                for series in range(block, min(block + _ACROSS, count), lanes):
                    s = min(series, count - lanes)
                    base, addend = load(values.series, 0) + s, load_run(addends, s, zero)
                    sums = c = _eight(zero)
                    if heaviest is not None:
                        c = _load_rows(flat, base, heaviest, shift, zero)
                    for term in range(first, last):
                        keep_rolled()
                        x = load_run(flat, base + load(rows, term), zero)
                        terms = _eight(x) if heaviest is None else _less(x, c)
                        sums = _add_terms(sums, terms, weights, term * LANES + shift)
                    for k in range(_HEIGHT):
                        if output + k < len(out.rows):
                            to = load(out.series, 0) + s + load(out.rows, output + k)
                            store_run(out.flat, to, sums[k] + c[k] + addend)


@inline
def _less(x: Any, c: Any) -> Any:
    return x - c[0], x - c[1], x - c[2], x - c[3], x - c[4], x - c[5], x - c[6], x - c[7]


@inline
def _load_rows(flat: np.ndarray, base: int, offsets: np.ndarray, first: int, like: Any) -> Any:
    """The vectors at `base` plus each of the `_HEIGHT` offsets from `first` on, in a tuple of 8."""
    return (
        load_run(flat, base + element(offsets, first), like),
        load_run(flat, base + element(offsets, first + 1), like),
        load_run(flat, base + element(offsets, first + 2), like),
        load_run(flat, base + element(offsets, first + 3), like),
        load_run(flat, base + element(offsets, first + 4 % _HEIGHT), like),
        load_run(flat, base + element(offsets, first + 5 % _HEIGHT), like),
        load_run(flat, base + element(offsets, first + 6 % _HEIGHT), like),
        load_run(flat, base + element(offsets, first + 7 % _HEIGHT), like),
    )
