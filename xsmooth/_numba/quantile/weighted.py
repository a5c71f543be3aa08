"""Kernel-weighted quantiles, eight targets at a time, each tile from the one before.

The weight below the last tile's answers is summed in the order of the samples. From there a few
steps through the ranks reach the new answers.
"""

from typing import Any

import numpy as np

from ..axis.proxies import ProxyTree
from ..axis.terms import SAMPLES_ONLY, Terms, list_terms
from ..axis.windows import Windows
from ..simd import (
    LANES,
    bits,
    compiled,
    element,
    highest_bit,
    inline,
    keep_rolled,
    load,
    load_lanes,
    popcount,
    splat,
    store,
    store_run,
    transpose,
    where,
)
from .levels import TIE, halfway, thresholds
from .ranks import WORD, Ranking


@inline
def _lay_out(
    terms: Terms, count: int, low: int, by_sample: np.ndarray, by_target: np.ndarray
) -> Any:
    """Copy a tile's kernel into both tables, whose samples count from `low`; which it spans."""
    first, last = load(terms.rows, 0) - low, load(terms.rows, count - 1) - low + 1
    if not 0 <= first < len(by_sample):  # No window of the tile has a sample.
        return 0, 0
    for row in range(first & -LANES, last + LANES - 1 & -LANES):
        store(by_sample, row, 0.0)
    for term in range(count):
        store(by_sample, load(terms.rows, term) - low, load(terms.weights, term))
    for row in range(first & -LANES, last, LANES):
        columns = transpose((
            load(by_sample, row), load(by_sample, row + 1), load(by_sample, row + 2),
            load(by_sample, row + 3), load(by_sample, row + 4), load(by_sample, row + 5),
            load(by_sample, row + 6), load(by_sample, row + 7),
        ))  # fmt: skip
        for lane in range(LANES):
            store(by_target, row + lane, columns[lane])
    return first, last


@inline
def _weight_below(
    by_target: np.ndarray, span: Any, mass: np.ndarray, ranks: np.ndarray, place: int
) -> Any:
    """Each target's weight of the samples whose rank is below `place`."""
    a = b = c = d = e = f = g = h = splat(by_target, 0.0)
    for row in range(span[0] & -LANES, span[1], LANES):
        keep_rolled()
        weight = where(load_lanes(ranks, row) < float(place), load_lanes(mass, row), 0.0)
        a, b = a + weight * load(by_target, row), b + weight * load(by_target, row + 1)
        c, d = c + weight * load(by_target, row + 2), d + weight * load(by_target, row + 3)
        e, f = e + weight * load(by_target, row + 4), f + weight * load(by_target, row + 5)
        g, h = g + weight * load(by_target, row + 6), h + weight * load(by_target, row + 7)
    a, b, c, d, e, f, g, h = transpose((a, b, c, d, e, f, g, h))
    return (a + b) + (c + d) + ((e + f) + (g + h))


@inline
def _members(samples: np.ndarray, start: int, span: Any) -> Any:
    """A bit for each rank of the word from `start` on whose sample lies in the span."""
    middle, half, word = (span[0] + span[1] - 1) * 0.5, (span[1] - span[0]) * 0.5, np.int64(0)
    for shift in range(0, WORD, LANES):
        word |= np.int64(bits(abs(load_lanes(samples, start + shift) - middle) < half)) << shift
    return word


@compiled
def slide_weighted(
    ranking: Ranking,
    weights: np.ndarray,
    alike: bool,
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    levels: np.ndarray,
    pivots: np.ndarray,
    by_sample: np.ndarray,
    by_target: np.ndarray,
    out: np.ndarray,
) -> None:
    """The quantiles of each window.

    weights : (series, samples), zero where invalid; `alike` if all series have the same.
    levels : (levels,), from 0 to 1.
    pivots : (levels, series), workspace: the rank near which the last tile's answers lay.
    by_sample, by_target : (room, LANES), space for a tile's kernel: a sample's weight for each
        target, and the same with each block of eight transposed.
    out : (levels, series, targets + LANES), filled; NaN where a window has no weight.
    """
    room, total = len(by_sample), splat(by_sample, 0.0)
    for g in range(len(ranking.lows)):
        low = ranking.lows[g]
        for k in range(len(levels)):
            for s in range(len(weights)):
                pivots[k, s] = int(levels[k] * room)
        for first in range(ranking.cuts[g], ranking.cuts[g + 1], LANES):
            count = list_terms(windows, first // LANES, tree, SAMPLES_ONLY, terms)
            span = _lay_out(terms, count, low, by_sample, by_target)
            for s in range(len(weights)):
                mass, ranks = weights[s, low:], ranking.ranks[s, g]
                ordered, samples = ranking.values[s, g], ranking.samples[s, g]
                if not (s and alike):
                    total = _weight_below(by_target, span, mass, ranks, room)
                    total = where(total > 0.0, total, np.nan)
                for k in range(len(levels)):
                    q, place = levels[k], pivots[k, s] if levels[k] > 0 else 0
                    below = _weight_below(by_target, span, mass, ranks, place)

                    # Step down until every target's answer lies above.
                    start = min(place & -WORD, room - WORD)
                    members = _members(samples, start, span)
                    word = members & ~(np.int64(-2) << place - 1 - start) if place > start else 0
                    while place and bits(below >= total * (q - TIE)):
                        if word:
                            bit = highest_bit(word)
                            place, word = start + bit, word ^ np.int64(1) << bit
                            row = load(samples, place)
                            below -= load(by_sample, row) * load(mass, row)
                        elif start:
                            place, start = start, start - WORD
                            word = members = _members(samples, start, span)
                        else:
                            place = 0
                    below = below if place else splat(by_sample, 0.0)

                    reached, passed = thresholds(total, q)
                    lower = upper = splat(by_sample, np.nan)
                    begun, word = place, members ^ word
                    while bits(below <= passed):
                        if word:
                            place, word = start + popcount(~word & (word - 1)), word & (word - 1)
                            row, value = load(samples, place), element(ordered, place)
                            share = load(by_sample, row) * load(mass, row)
                            lower = where((share > 0.0) & (below < reached), value, lower)
                            upper = where((share > 0.0) & (below <= passed), value, upper)
                            below += share
                        elif start + WORD < room:
                            start += WORD
                            word = _members(samples, start, span)
                        else:
                            break
                    pivots[k, s] = (begun + place + 1) // 2
                    store_run(out[k, s], first, halfway(lower, upper))
