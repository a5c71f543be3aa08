"""Quantiles of windows whose samples count alike, each from the one before."""

from typing import Any

import numpy as np

from ..axis.windows import Windows
from ..simd import compiled, inline, load, popcount, store
from .levels import TIE, halfway
from .ranks import Ranking


@inline
def _toggle(members: np.ndarray, at: int, valid: int, word: int) -> tuple[Any, Any]:
    """Let the sample of rank `at` in or out; say if it counts, and if it lies below `word`.

    members : (words,), a bit for each rank. Only the ranks below `valid` count.
    """
    counts = np.int64(at < valid)
    store(members, at >> 6, load(members, at >> 6) ^ counts << (at & 63))
    return counts, counts & (at >> 6 < word)


@inline
def _select(members: np.ndarray, word: int, below: int, wanted: int) -> tuple[int, int, int]:
    """The rank of the member that has `wanted` below it, its word, and the members below that.

    members : (words,), a bit for each rank; `below` of those before `word` are set.
    """
    while below > wanted:
        word -= 1
        below -= popcount(load(members, word))
    while below + popcount(load(members, word)) <= wanted:
        below += popcount(load(members, word))
        word += 1
    found, bit = load(members, word), 0
    for shift in range(5, -1, -1):  # Bisect with no branches, which would be mispredicted.
        under = popcount(found & ((1 << bit + (1 << shift)) - 1))
        bit += (below + under - wanted - 1 >> 63) & 1 << shift
    return (word << 6) + bit, word, below


@compiled
def slide_unweighted(
    ranking: Ranking, windows: Windows, levels: np.ndarray, members: np.ndarray, out: np.ndarray
) -> None:
    """Keep a bit for the rank of each sample in the window: any width costs the same.

    levels : (levels,), from 0 to 1.
    members : (room // 64 + 1,), workspace for the bits.
    out : (levels, series, targets), filled; NaN where a window has no valid sample.
    """
    for s in range(out.shape[1]):
        for g in range(len(ranking.lows)):
            ordered, ranks, low = ranking.values[s, g], ranking.ranks[s, g], ranking.lows[g]
            valid = ranking.counts[s, g]
            for k in range(len(levels)):
                for word in range(len(members)):
                    store(members, word, 0)
                q, to = levels[k], out[k, s]
                start = stop = windows.start[ranking.cuts[g]] - low
                total = below = word = 0
                for j in range(ranking.cuts[g], ranking.cuts[g + 1]):
                    first, last = load(windows.start, j) - low, load(windows.stop, j) - low
                    while stop < last or start > first:
                        i = stop if stop < last else start - 1
                        start, stop = (start, stop + 1) if stop < last else (i, stop)
                        counts, under = _toggle(members, load(ranks, i), valid, word)
                        total, below = total + counts, below + under
                    while start < first or stop > last:
                        i = start if start < first else stop - 1
                        start, stop = (start + 1, stop) if start < first else (start, i)
                        counts, under = _toggle(members, load(ranks, i), valid, word)
                        total, below = total - counts, below - under
                    value = np.nan
                    if total:
                        wanted = int(total * (q - TIE))
                        place, word, below = _select(members, word, below, wanted)
                        value = load(ordered, place)
                        if wanted + 1 <= total * (q + TIE) and wanted + 1 < total:
                            place, word, below = _select(members, word, below, wanted + 1)
                            value = halfway(value, load(ordered, place))
                    store(to, j, value)
