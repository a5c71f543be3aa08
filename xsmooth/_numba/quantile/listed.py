"""Weighted quantiles of windows that are lists of samples, in any geometry."""

import numpy as np

from ..numbering import number_distinct
from ..simd import bits, compiled, element, load, popcount, splat, store, vectors, where
from ..tiles import Tiles, write_targets
from .levels import halfway, thresholds

# Samples that are ranked at a time, for some series, so that their order stays in cache.
_RANKED = 1 << 16


def tile_quantiles(
    tiles: Tiles, values: np.ndarray, weights: np.ndarray, levels: np.ndarray, out: np.ndarray
) -> None:
    """Rank the tiles' samples once for each series, then visit each tile's in that order.

    values, weights : (series, samples), contiguous; invalid samples are inf and weigh 0.
    out : (levels, series, targets), contiguous.
    """
    numbers, distinct = number_distinct(tiles.samples[: tiles.starts[-1]], values.shape[1])
    tiles = tiles._replace(samples=numbers)

    longest, step = int(np.diff(tiles.starts).max()), max(_RANKED // max(len(distinct), 1), 1)
    ranks, first_terms = np.empty((2, len(distinct)), np.int64)
    members, next_terms = np.zeros(len(distinct) // 64 + 1, np.int64), np.empty(longest, np.int64)
    space = ranks, members, first_terms, next_terms, vectors(longest + 1), np.empty(longest + 1)
    for first in range(0, len(tiles.sources), step):
        some = slice(first, first + step)
        places = tiles.sources[some, None] + distinct
        order = values.take(places).argsort()
        places = tiles.sources[some, None] + distinct.take(order)
        part, ascending = tiles._replace(outputs=tiles.outputs[some]), values.take(places)
        _visit(part, ascending, weights.take(places), order, levels, *space, vectors(1), out)


@compiled
def _visit(
    tiles: Tiles,
    values: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    levels: np.ndarray,
    ranks: np.ndarray,
    members: np.ndarray,
    first_terms: np.ndarray,
    next_terms: np.ndarray,
    sums: np.ndarray,
    ordered: np.ndarray,
    spare: np.ndarray,
    out: np.ndarray,
) -> None:
    """The loops of `tile_quantiles`, for tiles whose samples are numbered from 0.

    values, weights, order : (series, samples), by rank; `order` is the sample of each.
    ranks, members : workspace for each sample's rank, and a bit for each rank (all clear).
    first_terms, next_terms : workspace for each rank's term in a tile, and for each term the next
        that is a periodic image of the same sample, or itself.
    sums, ordered : workspace for a tile's cumulative weights and ascending values.
    """
    zero, count = splat(spare, 0.0), values.shape[1]
    for series in range(len(values)):
        base = series * count
        for rank in range(count):
            store(ranks, element(order, base + rank), rank)
        for tile in range(len(tiles.starts) - 1):
            start, table = tiles.starts[tile], tiles.tables[tile]
            for term in range(tiles.starts[tile + 1] - start):
                rank = load(ranks, load(tiles.samples, start + term))
                word, bit = load(members, rank >> 6), np.int64(1) << (rank & 63)
                store(next_terms, term, load(first_terms, rank) if word & bit else term)
                store(members, rank >> 6, word | bit)
                store(first_terms, rank, term)
            size, total = 0, zero
            store(sums, 0, zero)
            for place in range(len(members)):
                word = load(members, place)
                store(members, place, 0)
                while word:
                    rank = place * 64 + popcount(~word & (word - 1))
                    word &= word - 1
                    term = load(first_terms, rank)
                    share = load(tiles.kernel, table + term)
                    while load(next_terms, term) != term:
                        term = load(next_terms, term)
                        share += load(tiles.kernel, table + term)
                    total += share * element(weights, base + rank)
                    store(ordered, size, element(values, base + rank))
                    size += 1
                    store(sums, size, total)
            total = where(total > 0.0, total, np.nan)
            for k in range(len(levels)):
                reached, passed = thresholds(total, levels[k])
                # Bisect for the first sample that matters to some target.
                low, high = 0, size if 0 < levels[k] < 1 else 0
                while low < high:
                    middle = (low + high) >> 1
                    done = bits(load(sums, middle + 1) >= reached) != 0
                    low, high = where(done, low, middle + 1), where(done, middle, high)
                lower = upper = splat(spare, np.nan)
                while low < size and bits(load(sums, low) <= passed):
                    below, value = load(sums, low), load(ordered, low)
                    counts = load(sums, low + 1) > below
                    lower = where(counts & (below < reached), value, lower)
                    upper = where(counts & (below <= passed), value, upper)
                    low += 1
                write_targets(tiles, tile, series, halfway(lower, upper), out[k], spare)
