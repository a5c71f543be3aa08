"""Moving series between arrays of any layout and panels."""

from typing import Any, NamedTuple

import numpy as np

from .simd import (
    LANES,
    compiled,
    element,
    inline,
    load,
    load_eight,
    load_run,
    splat,
    store,
    store_run,
    transpose,
)

# Rows copied at a time from a layout whose series are adjacent, so that their cache lines are
# used up before they are evicted: one value at a time, and one vector at a time.
_SCALAR_ROWS, _VECTOR_ROWS = 16, 4
# Batches of series copied together: each needs a bit of one integer.
_BATCHES = 32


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
        if array.flags.c_contiguous and array.size:
            flat = array.reshape(-1)
            flat.flags.writeable = writeable
            return cls(flat, np.arange(0, array.size, array.shape[-1]), np.arange(array.shape[-1]))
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

    @property
    def side_by_side(self) -> bool:
        """Whether each row is one run of memory."""
        return bool((np.diff(self.series) == 1).all())

    def read(self) -> np.ndarray:
        """A float64 copy, of shape (series, rows)."""
        out = np.empty((len(self.series), len(self.rows)))
        _read(self, self.along_rows, out)
        return out

    def write(self, values: np.ndarray) -> None:
        """Assign an array of shape (series, rows)."""
        _write(values, self.along_rows, self)

    def offsets(self, series: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Where these samples are in `flat`."""
        return self.series[series] + self.rows[rows]

    @property
    def _as_run(self) -> np.ndarray | None:
        """The memory itself, flat, if it holds one series after another in float64."""
        series, rows = self.series, self.rows
        if self.flat.dtype != float or not len(rows) or not _is_run(series, rows):
            return None
        return self.flat[series[0] + rows[0] :][: len(series) * len(rows)]

    def take(self, indices: np.ndarray) -> np.ndarray:
        """`read().take(indices)`, with no copy where the layout allows."""
        run = self._as_run
        return (self.read() if run is None else run).take(indices, mode="clip")

    def put(self, indices: np.ndarray, values: np.ndarray) -> None:
        """Assign the values at these indices into a flat (series, rows), and NaN elsewhere."""
        run = self._as_run
        target = np.empty(len(self.series) * len(self.rows)) if run is None else run
        target.fill(np.nan)
        _put(values, indices, target)
        if run is None:
            self.write(target.reshape(len(self.series), -1))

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
def _is_run(series: np.ndarray, rows: np.ndarray) -> bool:
    """Whether the offsets of a view leave no holes, and go through one series after another."""
    gaps = 0
    for s in range(len(series)):
        gaps |= load(series, s) - load(series, 0) - s * len(rows)
    return gaps == 0 and _side_by_side(rows, 0, len(rows))


@compiled
def _put(values: np.ndarray, indices: np.ndarray, out: np.ndarray) -> None:
    """`out[indices] = values`, unchecked; all are 1-D."""
    for k in range(len(indices)):
        store(out, load(indices, k), load(values, k))


@compiled
def _read(view: View, along_rows: bool, out: np.ndarray) -> None:
    """Copy the view into `out`, of shape (series, rows)."""
    flat, series, rows = view
    block = max(len(rows), 1) if along_rows else _SCALAR_ROWS
    for first in range(0, len(rows), block):
        for s in range(len(series)):
            for i in range(first, min(first + block, len(rows))):
                store_run(out, s * len(rows) + i, load(flat, load(series, s) + load(rows, i)))


@compiled
def _write(values: np.ndarray, along_rows: bool, view: View) -> None:
    """Copy `values`, contiguous and of shape (series, rows), into the view."""
    flat, series, rows = view
    block = max(len(rows), 1) if along_rows else _SCALAR_ROWS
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
    """Count the finite values among `flat[outer[i] + inner[k]]`, for each i and each k.

    outer, inner : 1-D offsets into `flat`.
    runs : (runs + 1,), where each run of consecutive offsets begins in `inner`.
    outer_counts, inner_counts : shaped like the offsets; the latter starts at zero.
    """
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


@inline
def _side_by_side(offsets: np.ndarray, first: int, count: int) -> bool:
    """Whether `count` offsets from `first` on exist and are consecutive."""
    if first + count > len(offsets):
        return False
    gaps = 0
    for k in range(count):
        gaps |= load(offsets, first + k) - load(offsets, first) - k
    return gaps == 0


@inline
def _mark_adjacent(series: np.ndarray, first: int, last: int, lanes: int) -> int:
    """A bit for each batch from `first` to `last` whose `series` offsets are consecutive."""
    marks = 0
    for batch in range(first, last):
        marks |= _side_by_side(series, batch * lanes, lanes) << (batch - first)
    return marks


@inline
def _columns(array: np.ndarray, shift: int, starts: Any, first: int) -> Any:
    """The transpose of the eight runs of eight elements at `shift + starts[first:]`."""
    return transpose((
        load_eight(array, shift + starts[first]), load_eight(array, shift + starts[first + 1]),
        load_eight(array, shift + starts[first + 2]), load_eight(array, shift + starts[first + 3]),
        load_eight(array, shift + starts[first + 4]), load_eight(array, shift + starts[first + 5]),
        load_eight(array, shift + starts[first + 6]), load_eight(array, shift + starts[first + 7]),
    ))  # fmt: skip


@compiled
def gather(view: View, panel: np.ndarray) -> None:
    """Copy the view into the first rows of a panel; spare lanes repeat the last series.

    panel : (batches, rows or more, lanes), with one series in each lane of each batch.
    """
    flat, series, rows = view
    batches, height, lanes = panel.shape
    like = splat(panel, 0.0)
    for low in range(0, batches, _BATCHES):
        high = min(low + _BATCHES, batches)
        adjacent = _mark_adjacent(series, low, high, lanes)
        for first in range(0, len(rows) if adjacent else 0, _VECTOR_ROWS):
            for batch in range(low, high):
                if adjacent >> (batch - low) & 1:
                    start, to = load(series, batch * lanes), batch * height
                    for i in range(first, min(first + _VECTOR_ROWS, len(rows))):
                        store(panel, to + i, load_run(flat, start + load(rows, i), like))
        for batch in range(low, high):
            for first in range(0, 0 if adjacent >> (batch - low) & 1 else len(rows), LANES):
                to = (batch * height + first) * lanes
                if (batch + 1) * lanes <= len(series) and _side_by_side(rows, first, LANES):
                    for lane in range(0, lanes, LANES):
                        s, shift = batch * lanes + lane, load(rows, first)
                        columns = _columns(flat, shift, series, s)
                        for i in range(LANES):
                            store_run(panel, to + i * lanes + lane, columns[i])
                    continue
                for lane in range(lanes):
                    start = load(series, min(batch * lanes + lane, len(series) - 1))
                    for i in range(min(LANES, len(rows) - first)):
                        value = load(flat, start + load(rows, first + i))
                        store_run(panel, to + i * lanes + lane, value)


def missing_where(empty: np.ndarray) -> np.ndarray:
    """What to add to each series so that the `empty` ones become NaN, with no branch."""
    return np.where(empty, np.nan, 0.0)


def scatter(panel: np.ndarray, view: View, empty: np.ndarray | None = None) -> None:
    """Copy the first rows of a panel into the view. Series marked `empty` get NaN instead."""
    _scatter(panel, np.zeros(len(view.series)) if empty is None else missing_where(empty), view)


@compiled
def _scatter(panel: np.ndarray, addends: np.ndarray, view: View) -> None:
    """The loops of `scatter`.

    panel : (batches, rows or more, lanes), with one series in each lane of each batch.
    addends : (series,), added to each series.
    """
    flat, series, rows = view
    batches, height, lanes = panel.shape
    like = splat(panel, 0.0)
    steps = (0, lanes, 2 * lanes, 3 * lanes, 4 * lanes, 5 * lanes, 6 * lanes, 7 * lanes)
    for low in range(0, batches, _BATCHES):
        high = min(low + _BATCHES, batches)
        adjacent = _mark_adjacent(series, low, high, lanes)
        for first in range(0, len(rows) if adjacent else 0, _VECTOR_ROWS):
            for batch in range(low, high):
                if adjacent >> (batch - low) & 1:
                    start, at = load(series, batch * lanes), batch * height
                    addend = load_run(addends, batch * lanes, like)
                    for i in range(first, min(first + _VECTOR_ROWS, len(rows))):
                        store_run(flat, start + load(rows, i), load(panel, at + i) + addend)
        for batch in range(low, high):
            for half in range(batch * lanes, min((batch + 1) * lanes, len(series)), LANES):
                for first in range(0, 0 if adjacent >> (batch - low) & 1 else len(rows), LANES):
                    at = (batch * (height - 1) + first) * lanes
                    if half + LANES <= len(series) and _side_by_side(rows, first, LANES):
                        columns = _columns(panel, at + half, steps, 0)
                        for k in range(LANES):
                            to = load(series, half + k) + load(rows, first)
                            store_run(flat, to, columns[k] + load(addends, half + k))
                        continue
                    for s in range(half, min(half + LANES, len(series))):
                        for i in range(min(LANES, len(rows) - first)):
                            value = element(panel, at + i * lanes + s) + load(addends, s)
                            store(flat, load(series, s) + load(rows, first + i), value)
