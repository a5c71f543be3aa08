"""Filter the series of a block: bridge their gaps, sum, and see to their ends."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._model.axis import SharedAxis
from ..._model.filters import Filter
from ..batching import Batch, as_floats, for_each_batch, series_per_thread
from ..folding import fold
from ..panels import PanelBuffer
from ..simd import VECTOR_BYTES
from ..views import View, gather, scatter
from .ends import EndFit, list_ends, place
from .gaps import Gaps, blank, bridge, bridge_seasons
from .sums import BLOCKS, Convolution, plan_convolution

# A panel of this size stays in cache from gathering to scattering. Series that lie side by side
# come in more batches than may fit, to use more of each row of memory.
_PANEL_BYTES, _BATCHES_ACROSS = 1 << 20, 8
# The axis is taken in pieces, each many halos long since it reads two, and never very short.
_HALOS_PER_PIECE, _SHORTEST_PIECE = 24, 4096
# Targets in a fold: no power of two, whose strides would share cache sets.
_FOLD = 2000
# Below this many samples, starting threads costs more than they save.
_THREADED_SAMPLES = 1 << 18


def filter_series(
    values: np.ndarray, line: SharedAxis, design: Filter, threads: int, out: np.ndarray
) -> None:
    """Filter real values along their last axis into `out`. The line's positions are whole steps."""
    if folded := fold(line, values.shape, design.halo, _FOLD):
        for folds in folded:
            _filter_line(folds.samples(values), folds.line, design, threads, folds.results(out))
    else:
        _filter_line(values, line, design, threads, out)


def _filter_line(
    values: np.ndarray, line: SharedAxis, design: Filter, threads: int, out: np.ndarray
) -> None:
    if len(line.targets) < line.size:
        out[...] = np.nan
    # An axis that descends was turned round, which reverses the taps once more.
    taps = design.taps if line.unit < 0 else design.taps[::-1]
    convolution = plan_convolution(taps, design.identity, out.dtype)
    steps = line.positions.astype(np.int64)
    steps -= steps[0]
    rows, outputs = (
        _as_slice(one) if line.ordered and line.copies == 1 else one
        for one in (line.rows, line.outputs)
    )

    def work(batch: Batch, values: np.ndarray, *_: object) -> None:
        samples = View.of(as_floats(values)).pick(rows=rows)
        results = View.of(out[batch], writeable=True).pick(rows=outputs)
        _Worker(design, convolution, out.dtype).run(samples, steps, line.originals, results)

    threads = threads if values.size >= _THREADED_SAMPLES else 1
    for_each_batch(work, values, None, line, series_per_thread(values, line, threads), threads)


def _as_slice(ascending: np.ndarray) -> np.ndarray | slice:
    """Distinct indices as a slice if they are consecutive, which spares a copy."""
    first, last = ascending[0], ascending[-1] + 1
    return slice(first, last) if last - first == len(ascending) else ascending


@dataclass
class _Worker:
    """One thread's panels."""

    design: Filter
    convolution: Convolution
    dtype: np.dtype
    buffers: list[PanelBuffer] = field(default_factory=lambda: [PanelBuffer() for _ in range(6)])

    @property
    def lanes(self) -> int:
        return VECTOR_BYTES // self.dtype.itemsize

    @cached_property
    def end_fit(self) -> EndFit:
        return EndFit(self.design)

    def run(self, samples: View, steps: np.ndarray, own: slice, out: View) -> None:
        """Filter `samples` that lie at ascending `steps`; `out` has a row for the `own` ones."""
        halo, targets = self.design.halo, steps[own]
        length = max(_HALOS_PER_PIECE * halo, _SHORTEST_PIECE)
        if 2 * len(samples.series) <= self.lanes and steps[-1] > length:
            self._run_folded(samples, steps, targets, out)
            return
        cuts = np.unique(np.searchsorted(targets, np.arange(targets[0], targets[-1] + 1, length)))
        for first, last in zip(cuts, [*cuts[1:], len(targets)], strict=True):
            near = slice(*np.searchsorted(steps, targets[[first, last - 1]] + [-halo, halo + 1]))
            wanted, origin = slice(first, last), steps[near.start]
            self._run_piece(
                samples.pick(rows=near), steps[near] - origin, targets[wanted] - origin,
                out.pick(rows=wanted),
            )  # fmt: skip

    def _run_folded(self, samples: View, steps: np.ndarray, targets: np.ndarray, out: View) -> None:
        """A few long series would leave lanes empty, so stretches of each become series."""
        halo, count = self.design.halo, len(samples.series)
        folds = self.lanes * -(-steps[-1] // (self.lanes * max(8 * halo, _SHORTEST_PIECE)))
        length = steps[-1] // folds + 1
        padded = np.full((count, folds * length + 2 * halo), np.nan, self.dtype)
        padded[:, halo:][:, _as_slice(steps)] = samples.read()
        stretches = sliding_window_view(padded, length + 2 * halo, axis=1)[:, ::length]
        found, rows = np.empty((count, folds, length), self.dtype), np.arange(length + 2 * halo)
        self._run_piece(View.of(stretches), rows, rows[halo:-halo], View.of(found, writeable=True))
        out.write(np.ascontiguousarray(found.reshape(count, -1)[:, _as_slice(targets)]))

    def _run_piece(self, samples: View, steps: np.ndarray, targets: np.ndarray, out: View) -> None:
        """The `steps` count from 0, and the `targets` are a run of them."""
        length, first, last = int(steps[-1]) + 1, int(targets[0]), int(targets[-1]) + 1
        absent = np.ones(length, bool)
        absent[steps] = False
        samples = samples.pick(rows=np.cumsum(~absent) - 1)
        wanted = _as_slice(targets)
        fitting = _PANEL_BYTES // (VECTOR_BYTES * length)
        size = self.lanes * max(fitting, 1 if samples.along_rows else _BATCHES_ACROSS)
        for start in range(0, len(samples.series), size):
            series = slice(start, start + size)
            count = len(samples.series[series])
            panel = self._panel(0, count, length)
            gather(samples.pick(series), panel)
            panel[:, absent.nonzero()[0]] = np.nan
            found = self._filter(panel, count, length, first, last)
            if first or isinstance(wanted, np.ndarray):
                found = np.ascontiguousarray(found[:, wanted])
            scatter(found, out.pick(series))

    def _panel(self, which: int, series: int, length: int) -> np.ndarray:
        """One of the buffers, with zeros for the sums to overhang into."""
        panel = self.buffers[which].panel(-(-series // self.lanes), length + BLOCKS[-1], self.dtype)
        panel[:, length:] = 0
        return panel

    def _filter(
        self, panel: np.ndarray, series: int, length: int, first: int, last: int
    ) -> np.ndarray:
        """A panel like the given one, whose rows from `first` to `last` are the results."""
        half, found = self.design.half, self._panel(1, series, length)
        states = self._panel(2, series, length)
        gaps = Gaps(length, np.empty(len(panel), bool), np.empty(len(panel)), states)
        bridge(panel, self.design.longest_gap, gaps)
        if self.design.year and gaps.longest.any():
            bridge_seasons(panel, gaps, self.design.year, self.design.years)
        low, high = max(first, half), min(last, length - half)
        if low < high:
            self.convolution(panel, low - half, high - low, found, low, self.buffers[3])
            blank(gaps, half, low, high, found)
        found[:, first:low] = found[:, max(high, first) : last] = np.nan
        if self.design.reflect and half:
            ends = list_ends(gaps, series, half, first, last)
            size = self.lanes * len(panel)
            for some in np.split(ends, range(size, len(ends), size)) if len(ends) else ():
                extended, sums = (
                    self._panel(4, len(some), 3 * half),
                    self._panel(5, len(some), half),
                )
                extended[-1] = 0  # Its last lanes may be spare.
                self.end_fit.extend(panel, some, extended)
                self.convolution(extended, 0, half, sums, 0, self.buffers[3])
                place(sums, some, half, gaps, found)
        return found
