"""Weighted quantiles of windows that are lists of samples, in any geometry."""

import numpy as np

from ..simd import bits, compiled, element, load, popcount, splat, store, vectors, where
from ..tiles import Tiles, kernel_of, write_targets
from .order_statistics import halfway, thresholds

# Samples that are ranked at a time, for some series, so that their order stays in cache.
_RANKED = 1 << 16


def tile_quantiles(
    tiles: Tiles, values: np.ndarray, weights: np.ndarray, levels: np.ndarray, out: np.ndarray
) -> None:
    """Rank the tiles' samples once for each series, then visit each tile's in that order.

    values, weights : (series, samples), contiguous; invalid samples are inf and weigh 0.
    out : (levels, series, targets), contiguous.
    """
    numbers, distinct = np.empty((2, tiles.starts[-1]), np.int64)
    slots = np.empty(values.shape[1], np.int64)
    distinct = distinct[: _number_samples(tiles.samples, slots, numbers, distinct)]
    tiles = tiles._replace(samples=numbers)

    longest, step = int(np.diff(tiles.starts).max()), max(_RANKED // max(len(distinct), 1), 1)
    ranks, members = np.empty(len(distinct), np.int64), np.zeros(len(distinct) // 64 + 1, np.int64)
    space = ranks, members, vectors(len(distinct)), vectors(longest + 1), np.empty(longest + 1)
    for first in range(0, len(tiles.sources), step):
        some = slice(first, first + step)
        places = tiles.sources[some, None] + distinct
        own = values.take(places)
        part = tiles._replace(outputs=tiles.outputs[some])
        _visit(part, own, weights.take(places), own.argsort(), levels, *space, vectors(1), out)


@compiled
def _number_samples(
    samples: np.ndarray, slots: np.ndarray, numbers: np.ndarray, distinct: np.ndarray
) -> int:
    """Number the samples of the terms from 0, and return how many different ones there are.

    slots : (samples of a series,), workspace that may hold anything.
    numbers, distinct : (terms,), which receive each term's number and each number's sample.
    """
    count = 0
    for term in range(len(numbers)):
        sample = load(samples, term)
        slot = load(slots, sample)
        if not (0 <= slot < count and load(distinct, slot) == sample):
            slot, count = count, count + 1
            store(slots, sample, slot)
            store(distinct, slot, sample)
        store(numbers, term, slot)
    return count


@compiled
def _visit(
    tiles: Tiles,
    values: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    levels: np.ndarray,
    ranks: np.ndarray,
    members: np.ndarray,
    shares: np.ndarray,
    sums: np.ndarray,
    ordered: np.ndarray,
    spare: np.ndarray,
    out: np.ndarray,
) -> None:
    """The loops of `tile_quantiles`, for tiles whose samples are numbered from 0.

    values, weights, order : (series, samples); `order` sorts the values.
    ranks, members, shares : workspace for each sample's rank, a bit for each rank (all clear), and
        each rank's weight for the targets of a tile.
    sums, ordered : workspace for a tile's cumulative weights and ascending values.
    """
    zero, count = splat(spare, 0.0), values.shape[1]
    for series in range(len(values)):
        base = series * count
        for rank in range(count):
            store(ranks, element(order, base + rank), rank)
        for tile in range(len(tiles.starts) - 1):
            for term in range(tiles.starts[tile], tiles.starts[tile + 1]):
                sample = load(tiles.samples, term)
                rank, share = load(ranks, sample), kernel_of(tiles, tile, term)
                word = load(members, rank >> 6)
                if word >> (rank & 63) & 1:  # Another periodic image of the same sample.
                    share += load(shares, rank)
                store(members, rank >> 6, word | np.int64(1) << (rank & 63))
                store(shares, rank, share)
            size, total = 0, zero
            store(sums, 0, zero)
            for place in range(len(members)):
                word = load(members, place)
                store(members, place, 0)
                while word:
                    rank = place * 64 + popcount(~word & (word - 1))
                    word &= word - 1
                    sample = base + element(order, base + rank)
                    total += load(shares, rank) * element(weights, sample)
                    store(ordered, size, element(values, sample))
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
