"""Sort the samples of runs of neighbouring windows once, for all those windows."""

from typing import NamedTuple

import numpy as np

from ..axis.windows import Windows
from ..simd import LANES, compiled, load, store

#: The ranks that one integer has a bit for. A segment has a whole number of such words.
WORD = 64
_LARGEST = np.finfo(float).max
# Windows' worth of samples in a segment. Longer ones repeat less sorting, but hold more ranks to
# step over.
_OVERLAP = 4
# In shorter segments, the calls to sort cost more than the sorting.
_SHORTEST_SEGMENT = 128


class Ranking(NamedTuple):
    """Segment `g` serves the targets from `cuts[g]`, with the samples from `lows[g]` on.

    Every segment has `room` samples, numbered from `lows[g]`.
    """

    #: (segments + 1,) and (segments,)
    cuts: np.ndarray
    lows: np.ndarray
    #: (series, segments): how many samples are valid. They have the lowest ranks.
    counts: np.ndarray
    #: (series, segments, room) each: the value and the sample of each rank; each sample's rank.
    values: np.ndarray
    samples: np.ndarray
    ranks: np.ndarray


def rank(values: np.ndarray, windows: Windows) -> Ranking:
    """Rank the samples, in segments of several windows.

    values : (series, samples); missing ones are inf, so that they sort last.
    """
    tiles = np.arange(0, len(windows.start), LANES)
    starts = np.minimum.reduceat(windows.start, tiles)
    stops = np.maximum.reduceat(windows.stop, tiles)
    least = max(_OVERLAP * windows.widest(), int((stops - starts).max()), _SHORTEST_SEGMENT)
    room = min(1 << (least - 1).bit_length(), -(-values.shape[1] // WORD) * WORD)
    values = widened(values, room, np.inf)
    cuts, lows = np.empty((2, len(tiles) + 1), np.int64)
    count = _cut_segments(starts, stops, room, cuts, lows)
    cuts[count] = len(windows.start)
    lows = np.minimum(lows[:count], values.shape[1] - room)

    # Sorting keys that end in their sample's number is twice as fast as argsort.
    keys = np.empty((len(values), count, room))
    mask = (1 << room.bit_length()) - 1
    _pack(values, lows, mask, keys)
    keys.sort()
    counts = np.empty(keys.shape[:2], np.int64)
    ranking = Ranking(cuts[: count + 1], lows, counts, keys, *np.empty((2, *keys.shape), np.int32))
    _unpack(values, mask, ranking)
    return ranking


def widened(rows: np.ndarray, length: int, fill: float) -> np.ndarray:
    """The rows, filled up to this length if they are shorter."""
    if rows.shape[1] >= length:
        return rows
    return np.concatenate([rows, np.full((len(rows), length - rows.shape[1]), fill)], axis=1)


@compiled
def _cut_segments(
    starts: np.ndarray, stops: np.ndarray, room: int, cuts: np.ndarray, lows: np.ndarray
) -> int:
    """Join tiles of targets into segments of at most `room` samples; return how many.

    starts, stops : (tiles,), the samples that each tile's windows span.
    cuts, lows : (tiles + 1,), filled with each segment's first target and first sample.
    """
    count = low = high = 0
    for tile in range(len(starts)):
        low, high = min(low, starts[tile]), max(high, stops[tile])
        if not tile or high - low > room:
            cuts[count], low, high = tile * LANES, starts[tile], stops[tile]
            count += 1
        lows[count - 1] = low
    return count


@compiled
def _pack(values: np.ndarray, lows: np.ndarray, mask: int, keys: np.ndarray) -> None:
    """Make sort keys: each value, with its sample's number in the low bits that `mask` has.

    values : (series, samples).
    lows : (segments,), the first sample of each.
    keys : (series, segments, room), filled.
    """
    for s in range(len(values)):
        for g in range(len(lows)):
            row, to = values[s, lows[g] :], keys[s, g]
            for i in range(len(to)):
                bits = np.float64(min(load(row, i), _LARGEST)).view(np.int64)
                store(to, i, np.int64(bits & ~mask | i).view(np.float64))


@compiled
def _unpack(values: np.ndarray, mask: int, ranking: Ranking) -> None:
    """Fill `ranking`, whose `values` hold the sorted keys, from `values` (series, samples)."""
    for s in range(len(values)):
        for g in range(len(ranking.lows)):
            row, ordered = values[s, ranking.lows[g] :], ranking.values[s, g]
            samples, ranks = ranking.samples[s, g], ranking.ranks[s, g]
            for place in range(len(ordered)):
                sample = np.float64(load(ordered, place)).view(np.int64) & mask
                value, at = load(row, sample), place
                # Values that differ only in the bits that the number took may be out of order.
                while at and load(ordered, at - 1) > value:
                    store(ordered, at, load(ordered, at - 1))
                    store(samples, at, load(samples, at - 1))
                    store(ranks, load(samples, at), at)
                    at -= 1
                store(ordered, at, value)
                store(samples, at, sample)
                store(ranks, sample, at)
            valid = len(ordered)
            while valid and load(ordered, valid - 1) == np.inf:
                valid -= 1
            ranking.counts[s, g] = valid
