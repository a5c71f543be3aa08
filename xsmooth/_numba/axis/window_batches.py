"""Batches of series that share their windows, for estimators other than the polynomial."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..._model.axis import AxisGeometry, SharedAxis
from ..._model.options import Fit, result_dtype
from ..allowance import Rules, noise_allowed
from ..batching import Batch, for_each_batch, series_per_thread, take_batch
from ..folding import Folds, common_halo, fold
from ..simd import LANES, compiled, element, load, load_tile, splat, store, store_run, where
from ..views import View
from .proxies import ProxyTree
from .ragged import BatchViews
from .terms import SAMPLES_ONLY, Terms, list_terms
from .window_search import shared_windows
from .windows import Windows

# Below this many samples, starting threads costs more than they save.
_THREADED_SAMPLES = 1 << 17
# Targets in a fold of a long, even axis: no power of two, whose strides would share cache sets.
_FOLD = 2000


@dataclass(frozen=True)
class WindowBatch:
    """Series with one set of windows. Those with their own are laid end to end, as one series."""

    positions: np.ndarray
    windows: Windows
    rules: Rules
    #: The part of the block that holds these series, and its shape.
    batch: Batch
    shape: tuple[int, ...]
    #: Places along the axis or, with `series`, in flat arrays of shape (series, axis).
    sources: np.ndarray
    outputs: np.ndarray
    series: np.ndarray | None = None
    #: Stretches of each series that count as series of their own; the places are then the first's.
    folds: Folds | None = None

    def samples(self, array: np.ndarray) -> View:
        """The batch's samples, in an array of floats that broadcasts against the block."""
        array = np.broadcast_to(take_batch(array, self.batch), self.shape)
        return self._pick(View.of(self.folds.samples(array) if self.folds else array), self.sources)

    def targets(self, array: np.ndarray) -> View:
        """The batch's targets, in an array shaped like the result."""
        part = take_batch(array, self.batch)
        view = View.of(self.folds.results(part) if self.folds else part, array.flags.writeable)
        return self._pick(view, self.outputs)

    def _pick(self, view: View, places: np.ndarray) -> View:
        if self.series is None:
            return view.pick(rows=places)
        series, rows = np.divmod(places, len(view.rows))
        offsets = view.series[self.series[series]] + view.rows[rows]
        return View(view.flat, np.zeros(1, np.int64), offsets)


def shares_windows(geometry: AxisGeometry, fit: Fit) -> bool:
    """Whether all series have the same windows, whatever their gaps."""
    if not isinstance(geometry, SharedAxis) or fit.window.adaptive or geometry.max_gap < np.inf:
        return False
    return not (isinstance(geometry.bandwidth, np.ndarray) and geometry.bandwidth[..., 0].size > 1)


def for_each_window_batch(
    work: Callable[[WindowBatch], None],
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: AxisGeometry,
    fit: Fit,
    threads: int,
    folding: bool = True,
) -> None:
    """Call `work` on batches that cover every target which may have a value.

    folding : a few long series may come as many short ones, with the positions of the first.
    """
    if not values.size or not geometry.size:
        return

    def split(batch: Batch, data: np.ndarray, mass: np.ndarray | None, part: AxisGeometry) -> None:
        if isinstance(part, SharedAxis) and not (len(part.position_list) and len(part.target_list)):
            return
        if shares_windows(part, fit):
            assert isinstance(part, SharedAxis)
            halo = common_halo(part, fit) if folding else None
            folded: Sequence[Folds | None] = fold(part, data.shape, halo, _FOLD) if halo else []
            for one in folded or [None]:
                line = one.line if one else part
                shared = line.positions, shared_windows(line, fit), Rules.of(fit, line)
                work(WindowBatch(*shared, batch, data.shape, line.rows, line.outputs, None, one))
            return
        views = BatchViews.of(data, mass, part, fit)
        for laid in views.end_to_end(views.all_series):
            if len(laid.sources) and len(laid.outputs):
                own = laid.positions, laid.windows, laid.rules
                work(WindowBatch(*own, batch, data.shape, laid.sources, laid.outputs, laid.series))

    threads = threads if values.size >= _THREADED_SAMPLES else 1
    most = series_per_thread(values, geometry, threads)
    for_each_batch(split, values, weights, geometry, most, threads)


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
    """Make invalid samples inf and weightless, in contiguous arrays of the same shape."""
    for i in range(values.size):
        valid = (abs(element(values, i)) < np.inf) & (element(weights, i) > 0)
        store_run(values, i, element(values, i) if valid else np.inf)
        store_run(weights, i, element(weights, i) if valid else 0.0)


def allowances(
    weights: np.ndarray, windows: Windows, rules: Rules, tree: ProxyTree, terms: Terms | None
) -> np.ndarray:
    """`noise_allowed` for each series and target; one row for all if no sample is invalid."""
    weights = weights[:1] if weights.min() > 0 else weights
    if terms is not None and terms.has_zeros:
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
    """`allowances`, by counting the valid samples in each window's range.

    weights : (series, samples), zero at invalid samples.
    before : (samples + 1,), starting with 0: space for the valid samples before each.
    out : (series, targets).
    """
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
            needed, wanted = load(windows.needed, j), load(windows.wanted, j) > 0
            store(to, j, noise_allowed(wanted, present, below, total, needed, rules))


@compiled
def _allow_by_kernel(
    weights: np.ndarray,
    windows: Windows,
    rules: Rules,
    tree: ProxyTree,
    terms: Terms,
    out: np.ndarray,
) -> None:
    """`allowances` for a user's kernel with zeros inside the window, where samples do not count.

    weights : (series, samples), zero at invalid samples.
    out : (series, targets + LANES), with room for the last tile's overhang.
    """
    for tile in range(-(-len(windows.start) // LANES)):
        count = list_terms(windows, tile, tree, SAMPLES_ONLY, terms)
        own_start = load_tile(windows.own_start, tile, terms.lanes)
        own_stop = load_tile(windows.own_stop, tile, terms.lanes)
        needed = load_tile(windows.needed, tile, terms.lanes)
        wanted = load_tile(windows.wanted, tile, terms.lanes) > 0.0
        for s in range(len(weights)):
            present = below = total = splat(terms.lanes, 0.0)
            for term in range(count):
                row = load(terms.rows, term)
                if weights[s, row] > 0:
                    counts = where(load(terms.weights, term) > 0.0, 1.0, 0.0)
                    present += where((own_start <= float(row)) & (own_stop > float(row)), 1.0, 0.0)
                    below += where(own_start > float(row), counts, 0.0)
                    total += counts
            allowed = noise_allowed(wanted, present, below, total, needed, rules)
            store_run(out[s], tile * LANES, allowed)
