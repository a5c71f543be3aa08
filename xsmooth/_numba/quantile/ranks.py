"""Sort the samples of runs of neighbouring windows once, for all those windows."""

from typing import NamedTuple

import numpy as np

from ..axis.windows import Windows
from ..simd import LANES, compiled, load, store

_LARGEST = np.finfo(float).max


class Ranking(NamedTuple):
    """Segment `g` serves the targets from `cuts[g]`, with the samples from `lows[g]` on.

    The other arrays have shape (series, segments, room), and count samples from `lows[g]`.
    """

    cuts: np.ndarray
    lows: np.ndarray
    #: Ascending; inf after the valid samples.
    values: np.ndarray
    samples: np.ndarray
    ranks: np.ndarray


def rank(values: np.ndarray, windows: Windows, overlap: float) -> Ranking:
    """Rank (series, samples), inf where invalid, in segments of `overlap` windows or more."""
    tiles = np.arange(0, len(windows.start), LANES)
    starts = np.minimum.reduceat(windows.start, tiles)
    stops = np.maximum.reduceat(windows.stop, tiles)
    least = max(int(overlap * windows.widest()), int((stops - starts).max()), 128)
    room = min(1 << (least - 1).bit_length(), values.shape[1])
    cuts, lows = np.empty((2, len(tiles) + 1), np.int64)
    count = _cut_segments(starts, stops, room, cuts, lows)
    cuts[count] = len(windows.start)
    lows = np.minimum(lows[:count], values.shape[1] - room)

    # Sorting keys that end in their sample's number is twice as fast as argsort.
    keys = np.empty((len(values), count, room))
    mask = (1 << room.bit_length()) - 1
    _pack(values, lows, mask, keys)
    keys.sort()
    ranking = Ranking(cuts[: count + 1], lows, keys, *np.empty((2, *keys.shape), np.int32))
    _unpack(values, mask, ranking)
    return ranking


@compiled
def _cut_segments(
    starts: np.ndarray, stops: np.ndarray, room: int, cuts: np.ndarray, lows: np.ndarray
) -> int:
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
    for s in range(len(values)):
        for g in range(len(lows)):
            row, to = values[s, lows[g] :], keys[s, g]
            for i in range(len(to)):
                bits = np.float64(min(load(row, i), _LARGEST)).view(np.int64)
                store(to, i, np.int64(bits & ~mask | i).view(np.float64))


@compiled
def _unpack(values: np.ndarray, mask: int, ranking: Ranking) -> None:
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
