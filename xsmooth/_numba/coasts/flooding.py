"""Flood many windows at once, one to a bit."""

from typing import NamedTuple

import numpy as np

from ..._model.space import Coast
from ..simd import LANES, bits, compiled, inner, load, store, store_run
from ..spatial.pairs import Pairs

# A first flood of this many cells finds which targets of a tile are joined to its first.
_TRIAL_CELLS = 200
#: More cells than any flood visits.
ALL = 1 << 62


class Flood(NamedTuple):
    """The workspace of a flood. All but the queue are (cells,), and 0 between floods."""

    #: The bits of the windows that may enter each cell, that have, and that have yet to go on.
    open: np.ndarray
    reached: np.ndarray
    pending: np.ndarray
    #: A ring, whose length is a power of 2.
    queue: np.ndarray

    @classmethod
    def of(cls, cells: int, widest: int, word: type) -> "Flood":
        """word : the type of integer that has a bit for each window."""
        bits: np.ndarray = np.zeros((3, cells), word)
        entered, reached, pending = bits
        return cls(entered, reached, pending, np.empty(1 << (widest + LANES).bit_length(), int))


@inner
def enter(flood: Flood, cell: int, windows: int, tail: int) -> int:
    """Let some more `windows` reach a cell; return the queue's new tail."""
    waiting = load(flood.pending, cell)
    store(flood.reached, cell, load(flood.reached, cell) | windows)
    store(flood.pending, cell, waiting | windows)
    store(flood.queue, tail & (len(flood.queue) - 1), cell)
    return tail + (waiting == 0)


@inner
def spread(starts: np.ndarray, neighbors: np.ndarray, flood: Flood, tail: int, most: int) -> int:
    """Flood from the `tail` cells in the queue, and from at most `most` in all; return the tail.

    starts, neighbors : as in `Coast`.
    """
    head = 0
    while head < min(tail, most):
        cell = load(flood.queue, head & (len(flood.queue) - 1))
        windows, head = load(flood.pending, cell), head + 1
        store(flood.pending, cell, 0)
        for edge in range(load(starts, cell), load(starts, cell + 1)):
            other = load(neighbors, edge)
            new = windows & load(flood.open, other) & ~load(flood.reached, other)
            if new:
                tail = enter(flood, other, new, tail)
    return tail


def drop_unjoined(coast: Coast, homes: np.ndarray, pairs: Pairs) -> None:
    """Take the weight from the samples that are not joined to their targets, which have `homes`."""
    flood = Flood.of(
        len(coast.sea), max(int(np.diff(pairs.starts).max()), 16 * _TRIAL_CELLS), np.int16
    )
    _drop_unjoined(coast, homes, pairs.starts, pairs.samples, pairs.weights, flood)


@inner
def _flood_tile(coast: Coast, homes: np.ndarray, lanes: int, flood: Flood) -> None:
    """Flood the windows of some `lanes`, from their `homes`, (LANES,).

    Floods that start from one cell advance together, so that each cell is visited once. So a short
    trial finds the windows that may as well start from the first home.
    """
    together = 0
    for trial in range(1, -1, -1):
        tail = 0
        for lane in range(LANES):
            if lanes >> lane & 1:
                tail = enter(flood, homes[0 if together >> lane & 1 else lane], 1 << lane, tail)
        tail = spread(coast.starts, coast.neighbors, flood, tail, _TRIAL_CELLS if trial else ALL)
        together = flood.reached[homes[0]]
        for place in range(tail if trial else 0):
            flood.reached[flood.queue[place]] = flood.pending[flood.queue[place]] = 0


@compiled
def _drop_unjoined(
    coast: Coast,
    homes: np.ndarray,
    starts: np.ndarray,
    samples: np.ndarray,
    weights: np.ndarray,
    flood: Flood,
) -> None:
    """A window that holds no shore stays whole, however skewed the grid is.

    homes : (tiles * LANES,).
    starts, samples, weights : those of `Pairs`, which lists every cell of the sea.
    """
    for tile in range(len(starts) - 1):
        own, first, last = homes[tile * LANES : (tile + 1) * LANES], starts[tile], starts[tile + 1]
        coastal = 0
        for pair in range(first, last):
            cell, held = load(samples, pair), bits(load(weights, pair) > 0.0)
            store(flood.open, cell, load(flood.open, cell) | held)
            coastal |= held * load(coast.shore, cell)
        if coastal:
            _flood_tile(coast, own, coastal, flood)
        for pair in range(first, last):
            cell = load(samples, pair)
            lost = coastal & load(flood.open, cell) & ~load(flood.reached, cell)
            for lane in range(LANES if lost else 0):
                if lost >> lane & 1:
                    store_run(weights, pair * LANES + lane, 0.0)
        for pair in range(first, last):
            store(flood.open, load(samples, pair), 0)
            store(flood.reached, load(samples, pair), 0)
        for cell in own:
            flood.reached[cell] = 0
