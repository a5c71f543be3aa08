"""The windows along an axis as `Tiles`."""

from collections.abc import Callable

import numpy as np

from ..._model.axis import AxisGeometry
from ..._model.options import Fit
from ..simd import LANES, compiled, load, store, vectors
from ..tiles import Tiles
from ..views import View
from .proxies import ProxyTree, plan_tree
from .terms import SAMPLES_ONLY, Terms, batches, list_terms, most_terms, new_terms
from .window_batches import WindowBatch, for_each_window_batch
from .windows import Windows

# Terms listed at a time: their weights then take 2 MB, and stay in cache for all the series.
_TERMS = 1 << 15


def list_axis_tiles(
    work: Callable[[Tiles], None],
    values: np.ndarray,
    geometry: AxisGeometry,
    fit: Fit,
    marks: np.ndarray,
) -> None:
    """Call `work` on tiles that cover the marked targets.

    values, marks : (series, samples) and (series, targets); the values are NaN where invalid.
    """
    places = np.empty(marks.shape)  # Only its layout is used.

    def list_batch(batch: WindowBatch) -> None:
        samples, targets = batch.samples(values), batch.targets(places)
        if batch.series is None:
            chosen = np.flatnonzero(np.take(marks.any(axis=0), targets.rows))
        else:
            chosen = np.flatnonzero(marks.take(targets.rows))
        targets = targets.pick(rows=chosen)
        list_windows(work, batch.windows.pick(chosen), batch.positions, fit, samples, targets)

    for_each_window_batch(list_batch, values, None, geometry, fit, threads=1, folding=False)


def list_windows(
    work: Callable[[Tiles], None],
    windows: Windows,
    positions: np.ndarray,
    fit: Fit,
    samples: View,
    targets: View,
) -> None:
    """Call `work` on tiles that cover these windows. Of the views, only the offsets are used."""
    kernel, tree = fit.window.kernel, plan_tree(positions, fit, 0, 0, cost_per_rank=np.inf)
    size = max(_TERMS // (windows.widest() + 1), LANES)  # Targets far apart share no terms.
    for first, some in batches(windows, kernel, size):
        most, outputs = most_terms(some), targets.rows[first : first + len(some.start)]
        starts, room = np.zeros(len(most) + 1, np.int64), int(most.sum())
        space = starts, np.empty(room, np.int64), vectors(room), starts
        tiles = Tiles(samples.series, targets.series, outputs, *space)
        _list(some, tree, new_terms(some, tree, kernel), samples.rows, tiles)
        work(tiles)


@compiled
def _list(windows: Windows, tree: ProxyTree, terms: Terms, rows: np.ndarray, tiles: Tiles) -> None:
    """Fill the terms of `tiles`. rows : (positions,), the offset of each position's sample."""
    for tile in range(len(tiles.starts) - 1):
        first, count = tiles.starts[tile], list_terms(windows, tile, tree, SAMPLES_ONLY, terms)
        for term in range(count):
            store(tiles.samples, first + term, load(rows, load(terms.rows, term)))
            store(tiles.kernel, first + term, load(terms.weights, term))
        tiles.starts[tile + 1] = first + count
