"""Moving series between arrays of any layout and panels."""

from typing import NamedTuple

import numpy as np

from .simd import compiled, element, load, load_run, splat, store, store_run

# Rows to transpose at a time, so that the part of the panel stays in the nearest cache.
_BLOCK = 128


class View(NamedTuple):
    """Sample `i` of series `s` is `flat[series[s] + rows[i]]`.

    Offsets cover any strides, broadcasting, sorting, wrapping and choice of series with no copy.
    """

    flat: np.ndarray
    series: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, array: np.ndarray, writeable: bool = False) -> "View":
        """View an aligned array whose last axis is smoothed."""
        offsets = [
            np.arange(size) * abs(stride // array.itemsize)
            for size, stride in zip(array.shape, array.strides, strict=True)
        ]
        extent = sum(int(along[-1]) for along in offsets) + 1
        steps = [slice(None, None, -1 if stride < 0 else 1) for stride in array.strides]
        flat = np.lib.stride_tricks.as_strided(
            array[tuple(steps)], (extent,), (array.itemsize,), writeable=writeable
        )
        series = np.zeros(1, np.int64)
        for along, step in zip(offsets[:-1], steps, strict=False):
            series = (series[:, None] + along[step]).ravel()
        return cls(flat, series, np.ascontiguousarray(offsets[-1][steps[-1]]))

    def pick(
        self, series: np.ndarray | slice = slice(None), rows: np.ndarray | slice = slice(None)
    ) -> "View":
        return View(self.flat, self.series[series], self.rows[rows])

    @property
    def along_rows(self) -> bool:
        """Whether a series' samples lie closer together in memory than the series do."""
        if len(self.series) < 2 or len(self.rows) < 2:
            return len(self.series) < 2
        return bool(abs(self.rows[1] - self.rows[0]) < abs(self.series[1] - self.series[0]))

    def read(self) -> np.ndarray:
        """A float64 copy, of shape (series, rows)."""
        out = np.empty((len(self.series), len(self.rows)))
        _read(self, self.along_rows, out)
        return out

    def write(self, values: np.ndarray) -> None:
        """Assign an array of shape (series, rows)."""
        _write(values, self.along_rows, self)

    def fill(self, value: float) -> None:
        self.flat[self.series[:, None] + self.rows] = value

    def count_finite(self) -> tuple[np.ndarray, np.ndarray]:
        """The number of finite samples in each series, and in each row."""
        along_rows = self.along_rows
        outer, inner = (self.series, self.rows) if along_rows else (self.rows, self.series)
        runs = np.flatnonzero(np.diff(inner, prepend=-2, append=-2) != 1)
        counts = np.zeros(len(outer), np.int32), np.zeros(len(inner), np.int32)
        _count_finite(self.flat, outer, inner, runs, *counts)
        return counts if along_rows else (counts[1], counts[0])


@compiled
def _read(view: View, along_rows: bool, out: np.ndarray) -> None:
    flat, series, rows = view
    block = max(len(rows), 1) if along_rows else 16
    for first in range(0, len(rows), block):
        for s in range(len(series)):
            for i in range(first, min(first + block, len(rows))):
                store_run(out, s * len(rows) + i, load(flat, load(series, s) + load(rows, i)))


@compiled
def _write(values: np.ndarray, along_rows: bool, view: View) -> None:
    flat, series, rows = view
    block = max(len(rows), 1) if along_rows else 16
    for first in range(0, len(rows), block):
        for s in range(len(series)):
            for i in range(first, min(first + block, len(rows))):
                store(flat, load(series, s) + load(rows, i), element(values, s * len(rows) + i))


@compiled
def _count_finite(
    flat: np.ndarray,
    outer: np.ndarray,
    inner: np.ndarray,
    runs: np.ndarray,
    outer_counts: np.ndarray,
    inner_counts: np.ndarray,
) -> None:
    for i in range(len(outer)):
        total = np.int32(0)
        for run in range(len(runs) - 1):
            shift = outer[i] + inner[runs[run]] - runs[run]
            for k in range(runs[run], runs[run + 1]):
                value = load(flat, shift + k)
                finite = np.int32(value - value == 0)
                store(inner_counts, k, load(inner_counts, k) + finite)
                total = np.int32(total + finite)
        outer_counts[i] = total


@compiled
def _mark_adjacent(series: np.ndarray, lanes: int) -> int:
    """A bit for each group, up to 63, whose series lie side by side in memory."""
    marks = 0
    for group in range(min(len(series) // lanes, 63)):
        adjacent = True
        for lane in range(1, lanes):
            adjacent &= series[group * lanes + lane] == series[group * lanes] + lane
        marks |= adjacent << group
    return marks


@compiled
def gather(view: View, panel: np.ndarray) -> None:
    """Copy the view into the first rows of a panel; spare lanes repeat the last series."""
    flat, series, rows = view
    groups, height, lanes = panel.shape
    adjacent, like = _mark_adjacent(series, lanes), splat(panel, 0.0)
    for first in range(0, len(rows), 4 if adjacent else len(rows) + 1):
        for group in range(groups):
            if adjacent >> group & 1:
                start = load(series, group * lanes)
                for i in range(first, min(first + 4, len(rows))):
                    store(panel, group * height + i, load_run(flat, start + load(rows, i), like))
    for first in range(0, len(rows), _BLOCK):
        for group in range(groups):
            if not adjacent >> group & 1:
                for lane in range(lanes):
                    start = load(series, min(group * lanes + lane, len(series) - 1))
                    to = group * height * lanes + lane
                    for i in range(first, min(first + _BLOCK, len(rows))):
                        store_run(panel, to + i * lanes, load(flat, start + load(rows, i)))


@compiled
def scatter(panel: np.ndarray, blanks: np.ndarray, view: View) -> None:
    """Copy the first rows of a panel into the view, adding each series' blank (0 or NaN)."""
    flat, series, rows = view
    groups, height, lanes = panel.shape
    adjacent, like = _mark_adjacent(series, lanes), splat(panel, 0.0)
    for first in range(0, len(rows), 4 if adjacent else len(rows) + 1):
        for group in range(groups):
            if adjacent >> group & 1:
                start, blank = load(series, group * lanes), load_run(blanks, group * lanes, like)
                for i in range(first, min(first + 4, len(rows))):
                    store_run(flat, start + load(rows, i), load(panel, group * height + i) + blank)
    for first in range(0, len(rows), _BLOCK):
        for group in range(groups):
            if not adjacent >> group & 1:
                for s in range(group * lanes, min((group + 1) * lanes, len(series))):
                    start, extra = load(series, s), load(blanks, s)
                    at = group * (height - 1) * lanes + s
                    for i in range(first, min(first + _BLOCK, len(rows))):
                        store(flat, start + load(rows, i), element(panel, at + i * lanes) + extra)
