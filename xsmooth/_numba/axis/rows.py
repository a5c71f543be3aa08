"""Rows of L, a batch at a time, and what inference needs of them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..linalg.sparse import Operator
from ..medians import write_median_rows
from ..simd import LANES, compiled, load, load_run, splat, store, where
from .matrix import form_matrix
from .ragged import Ragged
from .terms import batches

# Vectors of weights in one batch, and in all the batches that are kept for another pass.
_BATCH_TERMS, _KEPT_TERMS = 1 << 15, 1 << 19
#: Tiles overlap by one target, so that each row meets the next within a tile.
_STRIDE = LANES - 1


def operators(
    ragged: Ragged, weights: np.ndarray | None, targets: np.ndarray
) -> Iterator[tuple[int, Operator]]:
    """The rows of these targets, eight to a tile; yields each batch's first tile too."""
    # A kernel of no known rank has no proxy points, so each term is a sample.
    fit = ragged.fit.with_kernel(replace(ragged.fit.window.kernel, rank=0))
    windows = ragged.windows.pick(targets)
    size = LANES * max(_BATCH_TERMS // (windows.widest() + LANES), 8)
    for first, batch in batches(windows, fit.window.kernel, size):
        batch, samples = batch.localised()
        if samples.start < samples.stop:
            x = ragged.positions[samples]
            part = np.ones(len(x)) if weights is None else weights[samples]
            operator = form_matrix(x, part, batch, fit, ragged.rules)[0].operator
            yield (
                first // LANES,
                operator._replace(rows=operator.rows[: operator.starts[-1]] + samples.start),
            )


def tile_of_terms(operator: Operator) -> np.ndarray:
    return np.repeat(np.arange(len(operator.starts) - 1), np.diff(operator.starts))


def form_rows(
    ragged: Ragged, robustness: np.ndarray | None, shape: tuple[int, int, int]
) -> np.ndarray:
    """L, of `shape` (series, targets, samples). `robustness` has the shape (series, samples)."""
    weights, length = ragged.weights, shape[-1]
    if robustness is not None:
        weights = robustness.take(ragged.sources) * (1.0 if weights is None else weights)
    rows = np.zeros((shape[0] * shape[1], length))
    for first, operator in operators(ragged, weights, np.arange(len(ragged.outputs))):
        targets = (first + tile_of_terms(operator))[:, None] * LANES + np.arange(LANES)
        term, lane = np.nonzero(targets < first * LANES + operator.outputs[-1])
        places = ragged.outputs[targets[term, lane]], ragged.sources[operator.rows[term]] % length
        np.add.at(rows, places, operator.weights[term, lane])
    for found in () if robustness is None else ragged.medians(robustness):
        lower, upper = ragged.sources[[found.lower, found.upper]] % length
        write_median_rows(lower, upper, ragged.fit.deriv, rows, ragged.outputs[found.window])
    return rows.reshape(shape)


class Forms(NamedTuple):
    """For each row l, under a covariance C of the samples."""

    #: l' C l
    square: np.ndarray
    #: l' C m, where m is the next row.
    cross: np.ndarray
    #: The weight of the target's own sample, if that was given.
    diagonal: np.ndarray


def running_decay(decay: np.ndarray | None, count: int) -> np.ndarray:
    """The running sum of `decay`; for white noise, steps so long that no correlation is left."""
    return np.arange(count) * 1e3 if decay is None else decay.cumsum()


class Rows:
    """The rows of some targets, over samples that `ranks` numbers in the order of the noise."""

    def __init__(self, ragged: Ragged, targets: np.ndarray, ranks: np.ndarray) -> None:
        self._ragged, self._ranks, self._count = ragged, ranks, len(targets)
        self._in_order = bool((ranks[1:] >= ranks[:-1]).all())
        tiles = np.arange(0, len(targets), _STRIDE)
        self._lanes = np.minimum(tiles[:, None] + np.arange(LANES), len(targets) - 1).reshape(-1)
        self._targets = targets[self._lanes]
        small = len(tiles) * (ragged.windows.widest() + LANES) <= _KEPT_TERMS
        self._kept = list(self._form()) if small else None

    def _form(self) -> Iterator[tuple[int, Operator]]:
        for first, operator in operators(self._ragged, self._ragged.weights, self._targets):
            ranks, weights = self._ranks[operator.rows], operator.weights
            if not self._in_order:
                order = np.argsort(tile_of_terms(operator) << 32 | ranks)
                ranks, weights = (
                    ranks[order],
                    weights.take(np.append(order, 0), axis=0),
                )  # One spare.
            yield first, operator._replace(rows=ranks, weights=weights)

    def forms(
        self, scale: np.ndarray, decay: np.ndarray | None = None, own: np.ndarray | None = None
    ) -> Forms:
        """The forms of L or, given the rank of each target's `own` sample, of L - I.

        scale : the standard deviation of each sample, by rank.
        decay : minus the logarithm of its correlation with the one before; None for white noise.
        """
        out = np.full((3, len(self._lanes) // LANES, LANES), np.nan)
        clock = running_decay(decay, len(scale))
        links = np.zeros(len(scale)) if decay is None else np.exp(-decay)
        lanes, less_identity = np.zeros(len(self._lanes) + 1), own is not None
        if own is not None:
            lanes[:-1] = own[self._lanes]
        for first, operator in self._kept or self._form():
            _sum_forms(
                operator,
                scale,
                clock,
                links,
                less_identity,
                lanes[first * LANES :],
                *out[:, first:],
            )
        return Forms(*out[..., :_STRIDE].reshape(3, -1)[:, : self._count])


@compiled
def _sum_forms(
    operator: Operator,
    scale: np.ndarray,
    clock: np.ndarray,
    links: np.ndarray,
    less_identity: bool,
    own: np.ndarray,
    squares: np.ndarray,
    crosses: np.ndarray,
    diagonals: np.ndarray,
) -> None:
    """By the AR(1) recursion u = l + a u, a form is the sum of (1 - a^2) u^2.

    operator : rows of L. Its `rows` are ranks, ascending in each tile, and its `weights` have one
        spare vector.
    scale : (ranks,), each sample's standard deviation.
    links, clock : (ranks,), its correlation a with the one before, and the running sum of -log a.
    own : (tiles * LANES + 1,), the rank of each target's own sample, whose weight is lowered by 1
        if `less_identity`.
    squares, crosses, diagonals : (tiles, LANES), receive the `Forms`.
    """
    starts, _, ranks, weights = operator
    zero = splat(squares, 0.0)
    for tile in range(len(starts) - 1):
        mine, theirs = load_run(own, tile * LANES, zero), load_run(own, tile * LANES + 1, zero)
        lowest, highest = np.inf, -np.inf
        for lane in range(tile * LANES, (tile + 1) * LANES):
            lowest, highest = min(lowest, own[lane]), max(highest, own[lane])
        u = v = square = cross = diagonal = zero
        previous = load(ranks, starts[tile]) - 1
        for term in range(starts[tile], starts[tile + 1]):
            rank = load(ranks, term)
            link = load(links, rank)
            if rank != previous + 1:
                link = np.exp(load(clock, previous) - load(clock, rank))
            fresh = u * (1.0 - link * link)
            square, cross = square + fresh * u, cross + fresh * v
            # The last lane of `following` is the next term's, or spare, and is never used.
            row, following = load(weights, term), load_run(weights, term * LANES + 1, zero)
            if less_identity and lowest <= rank <= highest:
                diagonal += where(mine == float(rank), row, 0.0)
                if rank != previous:  # Not another periodic image of the same sample.
                    row -= where(mine == float(rank), 1.0, 0.0)
                    following -= where(theirs == float(rank), 1.0, 0.0)
            u = u * link + row * load(scale, rank)
            v = v * link + following * load(scale, rank)
            previous = rank
        store(squares, tile, square + u * u)
        store(crosses, tile, cross + u * v)
        store(diagonals, tile, diagonal)
