"""A block's series in groups that share their windows, for estimators other than the polynomial."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._model.axis import AxisGeometry, PerSeriesAxis, SharedAxis
from ..._model.options import Fit, result_dtype
from ..batching import Batch, cut_series, run_jobs, take_batch
from ..simd import LANES, compiled, element, load, load_tile, splat, store, store_run, where
from ..views import View
from .axis_smoother import cut_layout
from .proxies import ProxyTree
from .ragged import lay_out
from .terms import Terms, list_terms
from .windows import Rules, Windows, noise_allowed, shared_windows

_RAGGED_SAMPLES = 1 << 16
_THREADED_SAMPLES = 1 << 17


@dataclass(frozen=True)
class WindowBatch:
    """Series with one set of windows. Those with their own are laid end to end, as one series."""

    positions: np.ndarray
    windows: Windows
    rules: Rules
    slab: Batch
    shape: tuple[int, ...]
    #: Places along the axis or, with `series`, in flat arrays of shape (series, axis).
    sources: np.ndarray
    outputs: np.ndarray
    series: np.ndarray | None = None

    def samples(self, array: np.ndarray) -> View:
        """The group's samples, in an array of floats that broadcasts against the block."""
        return self._pick(_view(array, self.slab, self.shape), self.sources)

    def targets(self, array: np.ndarray) -> View:
        """The group's targets, in an array shaped like the result."""
        view = View.of(take_batch(array, self.slab), writeable=array.flags.writeable)
        return self._pick(view, self.outputs)

    def _pick(self, view: View, places: np.ndarray) -> View:
        if self.series is None:
            return view.pick(rows=places)
        series, rows = np.divmod(places, len(view.rows))
        offsets = view.series[self.series[series]] + view.rows[rows]
        return View(view.flat, np.zeros(1, np.int64), offsets)


def _view(array: np.ndarray, slab: Batch, shape: tuple[int, ...]) -> View:
    return View.of(np.broadcast_to(take_batch(array, slab), shape))


def for_each_window_batch(
    work: Callable[[WindowBatch], None],
    values: np.ndarray,
    weights: np.ndarray | None,
    layout: AxisGeometry,
    fit: Fit,
    threads: int,
) -> None:
    """Call `work` on groups that cover every target which may have a value."""
    if not values.size or not layout.size:
        return

    def work_on_slab(slab: Batch) -> None:
        part, shape = cut_layout(layout, slab), values[slab].shape
        if isinstance(part, SharedAxis) and not (len(part.positions) and len(part.targets)):
            return
        varies = isinstance(part.bandwidth, np.ndarray) and part.bandwidth[..., 0].size > 1
        if isinstance(part, SharedAxis) and not (
            fit.window.adaptive or varies or part.max_gap < np.inf
        ):
            windows, rules = shared_windows(part, fit), Rules.of(fit, part)
            work(WindowBatch(part.positions, windows, rules, slab, shape, part.rows, part.outputs))
            return
        bandwidth = positions = None
        if isinstance(part.bandwidth, np.ndarray):
            bandwidth = _view(part.bandwidth, (), (*shape[:-1], part.size))
        if isinstance(part, PerSeriesAxis):
            positions = _view(part.positions, (), shape)
            part = replace(
                part, tolerance=np.broadcast_to(part.tolerance, (*shape[:-1], 1)).ravel()
            )
        data = _view(values, slab, shape)
        mass = None if weights is None else _view(weights, slab, shape)
        step = max(_RAGGED_SAMPLES // max(shape[-1], part.size), 1)
        for first in range(0, len(data.series), step):
            series = np.arange(first, min(first + step, len(data.series)))
            laid = lay_out(data, mass, bandwidth, positions, series, part, fit)
            if len(laid.sources) and len(laid.outputs):
                places = laid.sources, laid.outputs, series
                work(WindowBatch(laid.positions, laid.windows, laid.rules, slab, shape, *places))

    threads = threads if values.size >= _THREADED_SAMPLES else 1
    slabs = cut_series(values, -(-values.size // values.shape[-1] // threads))
    run_jobs(work_on_slab, slabs, threads)


def new_outputs(values: np.ndarray, count: int, size: int) -> np.ndarray:
    """A stack of results full of NaN, each laid out in memory as the values are."""
    shape = (*values.shape[:-1], size)
    order = np.argsort([-abs(stride) for stride in values.strides], kind="stable")
    out = np.full((count, *(shape[axis] for axis in order)), np.nan, result_dtype(values.dtype))
    return out.transpose(0, *(np.argsort(order) + 1))


def read_valid(values: View, weights: View | None) -> tuple[np.ndarray, np.ndarray]:
    """Values and weights, of shape (series, samples). Invalid samples are inf and weigh 0."""
    data = values.read()
    mass = np.ones_like(data) if weights is None else weights.read()
    clear_invalid(data, mass)
    return data, mass


@compiled
def clear_invalid(values: np.ndarray, weights: np.ndarray) -> None:
    """For contiguous arrays."""
    for i in range(values.size):
        valid = (abs(element(values, i)) < np.inf) & (element(weights, i) > 0)
        store_run(values, i, element(values, i) if valid else np.inf)
        store_run(weights, i, element(weights, i) if valid else 0.0)


def allowances(
    weights: np.ndarray, windows: Windows, rules: Rules, tree: ProxyTree, terms: Terms | None
) -> np.ndarray:
    """`noise_allowed` for each series and target; one row for all if no sample is invalid."""
    weights = weights[:1] if weights.min() > 0 else weights
    if terms is not None and terms.peak < 0:
        out = np.empty((len(weights), len(windows.start) + LANES))
        _allow_by_kernel(weights, windows, rules, tree, terms, out)
        return out[:, : len(windows.start)]
    out = np.empty((len(weights), len(windows.start)))
    _allow(weights, windows, rules, np.zeros(weights.shape[1] + 1, np.int64), out)
    return out


@compiled
def _allow(
    weights: np.ndarray, windows: Windows, rules: Rules, before: np.ndarray, out: np.ndarray
) -> None:
    for s in range(len(weights)):
        row, to, count = weights[s], out[s], 0
        for i in range(len(row)):
            count += load(row, i) > 0
            store(before, i + 1, count)
        for j in range(len(to)):
            start, own = load(before, load(windows.start, j)), load(windows.own_start, j)
            total = load(before, load(windows.stop, j)) - start
            present = load(before, load(windows.own_stop, j)) - load(before, own)
            below = load(before, own) - start
            store(to, j, noise_allowed(present, below, total, load(windows.needed, j), rules))


@compiled
def _allow_by_kernel(
    weights: np.ndarray,
    windows: Windows,
    rules: Rules,
    tree: ProxyTree,
    terms: Terms,
    out: np.ndarray,
) -> None:
    """For a user's kernel with zeros inside the window, where samples do not count."""
    for tile in range(-(-len(windows.start) // LANES)):
        count = list_terms(windows, tile, tree, tile < 0, terms)
        own_start = load_tile(windows.own_start, tile, terms.lanes)
        own_stop = load_tile(windows.own_stop, tile, terms.lanes)
        needed = load_tile(windows.needed, tile, terms.lanes)
        for s in range(len(weights)):
            present = below = total = splat(terms.lanes, 0.0)
            for term in range(count):
                row = load(terms.rows, term)
                if weights[s, row] > 0:
                    counts = where(load(terms.weights, term) > 0.0, 1.0, 0.0)
                    present += where((own_start <= float(row)) & (own_stop > float(row)), 1.0, 0.0)
                    below += where(own_start > float(row), counts, 0.0)
                    total += counts
            store_run(out[s], tile * LANES, noise_allowed(present, below, total, needed, rules))
