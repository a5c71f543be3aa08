"""Sliding order statistics: each window's quantiles among ranked samples, from the last one's."""

from typing import Any

import numpy as np

from ..axis.proxies import ProxyTree
from ..axis.terms import SAMPLES_ONLY, Terms, list_terms
from ..axis.windows import Windows
from ..simd import LANES, bits, compiled, inline, load, popcount, splat, store, store_run, where
from .ranks import Ranking

#: A cumulative weight this close to q, as a share of the total, meets it exactly.
_TIE = 1e-12


@inline
def halfway(lower: float, upper: float) -> float:
    return where(lower == upper, lower, lower * 0.5 + upper * 0.5)


@inline
def thresholds(total: Any, q: float) -> tuple[Any, Any]:
    """The cumulative weights at which a level is reached, and passed."""
    if q <= _TIE or q == 1:  # The ends count, however light they are.
        end = total * 0.0 + (np.inf if q == 1 else 1e-300)
        return end, end
    return total * (q - _TIE), total * (q + _TIE)


@compiled
def slide_weighted(
    ranking: Ranking,
    weights: np.ndarray,
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    levels: np.ndarray,
    pivots: np.ndarray,
    listed: np.ndarray,
    term_of: np.ndarray,
    out: np.ndarray,
) -> None:
    """Eight targets at a time: sum the weight below the last answer, then step through the ranks.

    weights : (series, samples), zero where invalid.
    levels : (levels,), from 0 to 1.
    pivots : (levels, series), workspace: the rank near which the last tile's answers lay.
    listed : (room,), all zero; workspace: whether a segment's sample is one of the tile's terms.
    term_of : (room,), workspace: which term it is, if so.
    out : (levels, series, targets + LANES), filled; NaN where a window has no weight.
    """
    rows, kernel, room = terms.rows, terms.weights, len(term_of)
    for g in range(len(ranking.lows)):
        low = ranking.lows[g]
        for k in range(len(levels)):
            for s in range(len(weights)):
                pivots[k, s] = int(levels[k] * room)
        for first in range(ranking.cuts[g], ranking.cuts[g + 1], LANES):
            count = list_terms(windows, first // LANES, tree, SAMPLES_ONLY, terms)
            if not low <= rows[0] < low + room:  # No window of the tile has a sample.
                rows[0] = low
            for term in range(count):
                store(rows, term, load(rows, term) - low)
                store(term_of, load(rows, term), term)
                store(listed, load(rows, term), 1)
            for s in range(len(weights)):
                mass, ranks = weights[s, low:], ranking.ranks[s, g]
                ordered, samples = ranking.values[s, g], ranking.samples[s, g]
                for k in range(len(levels)):
                    q, place = levels[k], pivots[k, s] if levels[k] > 0 else 0
                    total = below = splat(kernel, 0.0)
                    for term in range(count):
                        row = load(rows, term)
                        weight = load(mass, row)
                        total += load(kernel, term) * weight
                        below += load(kernel, term) * (weight * (load(ranks, row) < place))
                    occupied = total > 0.0
                    while place and bits(occupied & (below >= total * (q - _TIE))):
                        place -= 1
                        row = load(samples, place)
                        if load(listed, row):
                            below -= load(kernel, load(term_of, row)) * load(mass, row)
                    if not place:
                        below = splat(kernel, 0.0)
                    reached, passed = thresholds(total, q)
                    lower = upper = splat(kernel, np.nan)
                    begun = place
                    while place < room and bits(occupied & (below <= passed)):
                        row = load(samples, place)
                        if load(listed, row):
                            share = load(kernel, load(term_of, row)) * load(mass, row)
                            value = load(ordered, place)
                            lower = where((share > 0.0) & (below < reached), value, lower)
                            upper = where((share > 0.0) & (below <= passed), value, upper)
                            below += share
                        place += 1
                    pivots[k, s] = (begun + place) // 2
                    store_run(out[k, s], first, halfway(lower, upper))
            for term in range(count):
                store(listed, load(rows, term), 0)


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
                        wanted = int(total * (q - _TIE))
                        place, word, below = _select(members, word, below, wanted)
                        value = load(ordered, place)
                        if wanted + 1 <= total * (q + _TIE) and wanted + 1 < total:
                            place, word, below = _select(members, word, below, wanted + 1)
                            value = halfway(value, load(ordered, place))
                    store(to, j, value)
