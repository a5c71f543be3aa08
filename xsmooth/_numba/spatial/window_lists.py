"""Windows as lists of their samples, one target at a time, for what sums cannot settle."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..batching import stop_if_interrupted
from ..simd import LANES, compiled, element, keep_small, load, store, store_run
from .coverage import SampleMask, WindowSamples, list_valid_samples
from .map_batch import Places
from .stencil import Stencil

# Samples that are listed at a time: they stay in cache, and Ctrl-C is soon noticed.
_LISTED_SAMPLES = 1 << 15


class WindowLists(NamedTuple):
    """The samples of some windows. Each fills whole vectors: spare lanes repeat its last sample."""

    #: (targets,), each as `row * stencil.columns + column`.
    targets: np.ndarray
    #: (targets + 1,): window `k` has the samples from `starts[k]` to `starts[k + 1]`.
    starts: np.ndarray
    #: (targets,): whether a valid sample lies at the target.
    owned: np.ndarray
    #: (samples,): the offset of each from the base of its series; its own weight; and that times
    #: the kernel's. Both weights are 0 in spare lanes.
    sources: np.ndarray
    own_weights: np.ndarray
    weights: np.ndarray
    #: (variables, at least samples), in reaches.
    offsets: np.ndarray

    def padded(self) -> tuple[np.ndarray, np.ndarray]:
        """The `sources` and `weights` with a row for each window, and weight 0 as padding."""
        sizes = np.diff(self.starts)
        held = np.arange(sizes.max()) < sizes[:, None]
        sources, weights = np.zeros(held.shape, int), np.zeros(held.shape)
        sources[held], weights[held] = self.sources, self.weights
        return sources, weights


def list_windows(
    targets: np.ndarray,
    stencil: Stencil,
    mask: SampleMask,
    weights: np.ndarray,
    values: Places,
    window: WindowSamples,
) -> Iterator[tuple[slice, WindowLists]]:
    """Runs of the `targets`, and lists of their samples that are positive in the panel `weights`.

    Each run overwrites the lists of the one before.
    """
    widest, first = -(-len(window.places) // LANES) * LANES, 0
    room = max(min(_LISTED_SAMPLES, widest * len(targets)), widest)
    floats, sources = np.empty((2 + window.offsets.shape[1], room)), np.empty(room, np.int64)
    starts, owned = np.zeros(len(targets) + 1, np.int64), np.empty(len(targets), bool)
    while first < len(targets):
        stop_if_interrupted()
        lists = WindowLists(
            targets[first:], starts, owned, sources, floats[0], floats[1], floats[2:]
        )
        count = _list(stencil, mask.valid, weights, values.rows, values.columns, window, lists)
        samples = sources[: starts[count]], floats[0, : starts[count]], floats[1, : starts[count]]
        run = slice(first, first + count)
        yield (
            run,
            WindowLists(targets[run], starts[: count + 1], owned[:count], *samples, floats[2:]),
        )
        first += count


@compiled
def _list(
    stencil: Stencil,
    valid: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    window: WindowSamples,
    lists: WindowLists,
) -> int:
    """Fill the `lists` for as many of their targets as they have room for, and return how many.

    valid, weights : panels.
    rows, columns : those of the samples' `Places`.
    """
    keep_small()
    variables, room = lists.offsets.shape
    at = 0
    for k in range(len(lists.targets)):
        row, x = divmod(load(lists.targets, k), stencil.columns)
        size = list_valid_samples(stencil, valid, row, x, len(window.places), window)
        if at + size > room:
            return k
        owned = element(valid, load(stencil.own, row) + x) > 0
        for i in range(size):
            place, coincides = load(window.places, i), True
            for axis in range(variables):
                offset = element(window.offsets, i * variables + axis)
                store_run(lists.offsets, axis * room + at, offset)
                coincides &= offset == 0
            line, weight = place // stencil.width, element(weights, place)
            store(lists.sources, at, load(rows, line) + load(columns, place - line * stencil.width))
            store(lists.own_weights, at, weight)
            store(lists.weights, at, weight * load(window.kernel, i))
            owned, at = owned | coincides, at + (load(lists.weights, at) > 0)
        while at % LANES:
            for to in range(at, variables * room, room):
                store_run(lists.offsets, to, element(lists.offsets, to - 1))
            store(lists.sources, at, load(lists.sources, at - 1))
            store(lists.own_weights, at, 0.0)
            store(lists.weights, at, 0.0)
            at += 1
        store(lists.starts, k + 1, at)
        lists.owned[k] = owned
    return len(lists.targets)
