"""Sparse matrices, stored in tiles of eight rows, times panels of series.

A panel is an array of shape (groups, rows, lanes): one vector of series for each row of each group.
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
from ..views import View

#: Rows of the result that are summed together in registers.
STRIP = 4
# Series that `apply_across` takes at a time, so that a window's rows stay in cache.
_ACROSS = 2048


class Operator(NamedTuple):
    """Tile `i` sums `weights[term, r] * panel[rows[term]]`, over the terms from `starts[i]` to
    `starts[i + 1]`, into row `outputs[i] + r` for each `r` below `outputs[i + 1] - outputs[i]`.
    """

    starts: np.ndarray
    outputs: np.ndarray
    rows: np.ndarray
    weights: np.ndarray


class PanelBuffer:
    """Memory for one panel after another: fresh pages would cost as much as the work on them."""

    def __init__(self) -> None:
        self._space = vectors(0)

    def panel(self, groups: int, rows: int, dtype: DTypeLike = np.float64) -> np.ndarray:
        """Space for `rows` rows and a tile's overhang, odd so groups use different cache sets."""
        rows = (rows + LANES) | 1
        if len(self._space) < groups * rows:
            self._space = vectors(groups * rows * 9 // 8)
        return self._space[: groups * rows].view(dtype).reshape(groups, rows, -1)


def new_panel(groups: int, rows: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    return PanelBuffer().panel(groups, rows, dtype)


@inline
def weighted_terms(weights: np.ndarray, first: int, last: int, shift: int) -> tuple[int, int]:
    """A tile's terms, less those at either end that have no weight in the strip at `shift`."""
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
    """The innermost loop: four weighted sums of the vectors at flat `base + step * rows`."""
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
    """Four weighted sums of the same rows of one group, into `out[to:]`."""
    zero, lanes = splat(panel, 0.0), lanes_of(panel)
    sums = _strip_sums(panel, base * lanes, lanes, rows, first, last, weights, shift, zero)
    for k in range(STRIP):
        store(out, to + k, sums[k])


@compiled
def apply(operator: Operator, panel: np.ndarray, out: np.ndarray) -> None:
    """Multiply a panel. `out` may be the panel itself: later tiles see the rows of earlier ones."""
    starts, outputs, rows, weights = operator
    for block in range(0, len(panel), 8):  # Eight groups' rows stay in the nearest cache.
        for tile in range(len(starts) - 1):
            output = outputs[tile]
            for shift in range(0, outputs[tile + 1] - output, STRIP):
                first, last = weighted_terms(weights, starts[tile], starts[tile + 1], shift)
                for group in range(block, min(block + 8, len(panel))):
                    base, to = group * panel.shape[1], group * out.shape[1] + output + shift
                    sum_strip(panel, base, rows, first, last, weights, shift, out, to)


@compiled
def apply_across(
    operator: Operator, values: View, blanks: np.ndarray, out: View, like: np.ndarray
) -> None:
    """`apply` with no panels, to series that lie side by side and fill at least one vector.

    The operator's rows are offsets into the values. `like` is any array of vectors of their type.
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
                    base, blank = load(values.series, 0) + s, load_run(blanks, s, zero)
                    sums = _strip_sums(
                        values.flat, base, 1, rows, first, last, weights, shift, zero
                    )
                    for k in range(STRIP):
                        if output + k < len(out.rows):
                            to = load(out.series, 0) + s + load(out.rows, output + k)
                            store_run(out.flat, to, sums[k] + blank)


@compiled
def apply_to_series(operator: Operator, series: np.ndarray) -> None:
    """`apply` in place to one float64 series, which has room for a tile's overhang."""
    starts, outputs, rows, weights = operator
    for tile in range(len(starts) - 1):
        total = splat(weights, 0.0)
        for term in range(starts[tile], starts[tile + 1]):
            total += load(weights, term) * load(series, load(rows, term))
        store_run(series, outputs[tile], total)
