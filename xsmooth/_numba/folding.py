"""Fold a few long series on an even axis into many short ones, with no copy."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .._model.axis import SharedAxis
from .._model.options import Fit

# This many series fill a vector of float32 as they are. Fewer folds than that gain nothing.
_FULL_VECTOR = 16
# A fold reads two halos besides itself, so it is many halos long: the first number if the series
# allows, and the second at least.
_HALOS_PER_FOLD, _FEWEST_HALOS = 8, 4


class Folds(NamedTuple):
    """Consecutive stretches of a line, which differ only by a shift."""

    #: The line of the first.
    line: SharedAxis
    #: Its rows in the data, which at an end of a periodic axis wrap round.
    rows: np.ndarray | range
    #: Where it begins in the result, and how many there are.
    target: int
    repeats: int

    def samples(self, array: np.ndarray) -> np.ndarray:
        """Of an array along the whole line: a view with an axis for the folds before the last."""
        if array.shape[-1] == 1:
            return array[..., None]
        if self.repeats == 1:
            return take_rows(array, self.rows)[..., None, :]
        return self._view(array[..., self.rows[0] :], len(self.rows))

    def results(self, out: np.ndarray) -> np.ndarray:
        return self._view(out[..., self.target :], self.line.size)

    def _view(self, array: np.ndarray, length: int) -> np.ndarray:
        *outer, step = array.strides
        shape = *array.shape[:-1], self.repeats, length
        return as_strided(array, shape, (*outer, step * self.line.size, step))


def common_halo(line: SharedAxis, fit: Fit) -> int | None:
    """The positions that matter on each side of a target, if all windows differ only by a shift."""
    same_windows = (
        line.even
        and line.ordered
        and line.at is None
        and fit.local
        and not isinstance(line.bandwidth, np.ndarray)
        and not isinstance(line.needed, np.ndarray)
        and line.max_gap == np.inf
    )
    return max(int(line.reach(fit)), fit.window.span) + 2 if same_windows else None


def fold(line: SharedAxis, shape: tuple[int, ...], halo: int, shortest: int) -> list[Folds]:
    """The head, the folds and the tail of values of this `shape`; nothing if that would not pay.

    halo : how many positions on each side of a target may matter.
    shortest : the fewest targets in a fold.
    """
    count, inner = len(line.position_list), line.size - 2 * halo
    length = max(shortest, _FEWEST_HALOS * halo, min(_HALOS_PER_FOLD * halo, inner // _FULL_VECTOR))
    repeats = inner // length
    is_plain = line.even and line.ordered and line.at is None and len(line.target_list) == line.size
    if not is_plain or repeats < _FULL_VECTOR or math.prod(shape[:-1]) >= _FULL_VECTOR:
        return []
    tail, first = halo + repeats * length, line.originals.start
    folds = []
    for start, stop, times in ((0, halo, 1), (halo, halo + length, repeats), (tail, line.size, 1)):
        sources = slice(max(first + start - halo, 0), min(first + stop + halo, count))
        part = line.part(slice(start, stop), sources)
        folds.append(Folds(part, line.row_list[sources], start, times))
    return folds


def take_rows(array: np.ndarray, rows: np.ndarray | range) -> np.ndarray:
    """A run of the last axis, unless that is broadcast: a view, or a copy if it wraps round."""
    if array.shape[-1] == 1:
        return array
    wraps = rows[-1] - rows[0] + 1 != len(rows)
    return array[..., rows] if wraps else array[..., rows[0] : rows[-1] + 1]
