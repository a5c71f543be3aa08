"""Kernel-weighted quantiles of every window of a block."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from ..clamp import clamp
from ..engine import as_floats
from ..groups import Group, allowances, for_each_group, new_outputs, read_valid
from ..kernels import UNIFORM
from ..line import Layout
from ..simd import LANES, bits, compiled, inline, load, splat, store, store_run, where
from ..spec import Fit
from ..summaries import Tree, plan_tree
from ..terms import Terms, batches, list_terms, new_terms
from ..windows import Windows
from .ranks import Ranking, rank

#: A cumulative weight this close to q, as a share of the total, meets it exactly.
_EXACT = 1e-12
_SAMPLES = 1 << 15
_SERIES = 16


def quantiles(
    values: np.ndarray,
    weights: np.ndarray | None,
    layout: Layout,
    fit: Fit,
    threads: int = 1,
    *,
    q: tuple[float, ...],
    about: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """The quantiles at each target, along a new first axis.

    about : a centre at each sample and each target. The quantiles are then those of the departures,
        added to the target's centre and clipped to the range of the window's values.
    """
    out = new_outputs(values, len(q), layout.size)
    values, weights = as_floats(values), None if weights is None else as_floats(weights)
    flat = fit.kernel.code == UNIFORM and (weights is None or _all_or_nothing(weights))
    levels = np.array(q, float)

    def work(group: Group) -> None:
        data, mass = group.samples(values), None if weights is None else group.samples(weights)
        centres = about and (group.samples(about[0]), group.targets(about[1]))
        results = [group.targets(one) for one in out]
        size = max(_SAMPLES // min(len(data.series), _SERIES), 8 * group.windows.widest())
        for first, batch in batches(group.windows, fit.kernel, size):
            windows, rows = batch.localised()
            if rows.start == rows.stop:
                continue
            targets = slice(first, first + len(windows.start))
            tree = plan_tree(group.positions[rows], fit, 0, 0, cost_per_rank=np.inf)
            terms = None if flat else new_terms(windows, tree, fit.kernel)
            step = max(min(_SERIES, 16 * _SAMPLES // len(tree.positions)), 1)
            for start in range(0, len(data.series), step):
                series = slice(start, start + step)
                y, w = read_valid(data.pick(series, rows), mass and mass.pick(series, rows))
                ranked = y
                if centres:
                    ranked = np.fmin(y - centres[0].pick(series, rows).read(), np.inf)
                    w[ranked == np.inf] = 0
                found = _find(ranked, w, windows, tree, terms, levels)
                if centres:
                    found += centres[1].pick(series, targets).read()
                    _clip_to_windows(found, np.where(w > 0, y, np.nan), windows)
                refused = np.isnan(allowances(w, windows, group.rules))
                if refused.any():
                    np.copyto(found, np.nan, where=refused)
                for result, one in zip(results, found, strict=True):
                    result.pick(series, targets).write(one)

    for_each_group(work, values, weights, layout, fit, threads)
    return out


def _all_or_nothing(weights: np.ndarray) -> bool:
    return not ((weights > 0) & (weights != 1)).any()


def _clip_to_windows(found: np.ndarray, values: np.ndarray, windows: Windows) -> None:
    for level in found:
        for series, row in zip(values, level, strict=True):
            clamp(windows, series, row)


def _find(
    values: np.ndarray,
    weights: np.ndarray,
    windows: Windows,
    tree: Tree,
    terms: Terms | None,
    levels: np.ndarray,
) -> np.ndarray:
    """Quantiles of shape (levels, series, targets); without `terms`, samples count equally."""
    ranking = rank(values, windows, overlap=4 if terms is None else 2)
    room, size = ranking.values.shape[2], len(windows.start)
    if terms is None:
        out = np.empty((len(levels), len(values), size))
        _count(ranking, windows, levels, np.empty(room // 64 + 1, np.uint64), out)
        return out
    out = np.empty((len(levels), len(values), size + LANES))
    pivots = np.empty(out.shape[:2], np.int64)
    _weigh(ranking, weights, windows, tree, terms, levels, pivots, np.full(room, -1), out)
    return out[..., :size].copy()


@inline
def _halfway(lower: float, upper: float) -> float:
    return where(lower == upper, lower, lower * 0.5 + upper * 0.5)


@compiled
def _weigh(
    ranking: Ranking,
    weights: np.ndarray,
    windows: Windows,
    tree: Tree,
    terms: Terms,
    levels: np.ndarray,
    pivots: np.ndarray,
    term_of: np.ndarray,
    out: np.ndarray,
) -> None:
    """Eight targets at a time: sum the weight below the last answer, then walk through the ranks."""
    rows, kernel, room = terms.rows, terms.weights, len(term_of)
    for g in range(len(ranking.lows)):
        low = ranking.lows[g]
        for k in range(len(levels)):
            for s in range(len(weights)):
                pivots[k, s] = int(levels[k] * room)
        for first in range(ranking.cuts[g], ranking.cuts[g + 1], LANES):
            count = list_terms(windows, first // LANES, tree, first < 0, terms)
            if not low <= rows[0] < low + room:  # No window of the tile has a sample.
                rows[0] = low
            for term in range(count):
                store(rows, term, load(rows, term) - low)
                store(term_of, load(rows, term), term)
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
                    total = where(total > 0.0, total, np.nan)
                    reached, passed = total * (q - _EXACT), total * (q + _EXACT)
                    while place and bits(below >= reached):
                        place -= 1
                        row = load(samples, place)
                        if load(term_of, row) >= 0:
                            below -= load(kernel, load(term_of, row)) * load(mass, row)
                    if not place:
                        below = splat(kernel, 0.0)
                    if q <= _EXACT or q == 1:  # The ends count, however light they are.
                        reached = passed = total * 0.0 + (np.inf if q == 1 else 1e-300)
                    lower = upper = splat(kernel, np.nan)
                    begun = place
                    while place < room and bits(below <= passed):
                        row = load(samples, place)
                        if load(term_of, row) >= 0:
                            share = load(kernel, load(term_of, row)) * load(mass, row)
                            value = load(ordered, place)
                            lower = where((share > 0.0) & (below < reached), value, lower)
                            upper = where((share > 0.0) & (below <= passed), value, upper)
                            below += share
                        place += 1
                    pivots[k, s] = (begun + place) // 2
                    store_run(out[k, s], first, _halfway(lower, upper))
            for term in range(count):
                store(term_of, load(rows, term), -1)


@inline
def _toggle(members: np.ndarray, ranks: np.ndarray, valid: int, place: int, i: int) -> tuple:
    """Let a sample in or out; say whether it counts, and whether it lies below `place`."""
    at = np.int64(load(ranks, i))
    word = at >> 6
    store(members, word, load(members, word) ^ np.uint64(at < valid) << np.uint64(at & 63))
    return np.int64(at < valid), np.int64((at < place) & (at < valid))


@inline
def _next(members: np.ndarray, place: int) -> int:
    """The first member at or above `place`."""
    word = place >> 6
    found = load(members, word) >> np.uint64(place & 63)
    while not found:
        word += 1
        place, found = word << 6, load(members, word)
    return place + np.int64(trailing_zeros(found))


@inline
def _previous(members: np.ndarray, place: int) -> int:
    """The last member at or below `place`."""
    word = place >> 6
    found = load(members, word) << np.uint64(63 - (place & 63))
    while not found:
        word -= 1
        place, found = (word << 6) + 63, load(members, word)
    return place - np.int64(leading_zeros(found))


@compiled
def _count(
    ranking: Ranking, windows: Windows, levels: np.ndarray, members: np.ndarray, out: np.ndarray
) -> None:
    """Keep a bit for the rank of each sample in the window: any width costs the same."""
    for s in range(out.shape[1]):
        for g in range(len(ranking.lows)):
            ordered, ranks, low = ranking.values[s, g], ranking.ranks[s, g], ranking.lows[g]
            valid = len(ordered)
            while valid and load(ordered, valid - 1) == np.inf:
                valid -= 1
            for k in range(len(levels)):
                for word in range(len(members)):
                    store(members, word, 0)
                start = stop = total = below = place = 0
                q, to = levels[k], out[k, s]
                for j in range(ranking.cuts[g], ranking.cuts[g + 1]):
                    first, last = load(windows.start, j) - low, load(windows.stop, j) - low
                    if j == ranking.cuts[g]:
                        start = stop = first
                    while stop != last:
                        sign = 1 if stop < last else -1
                        counts, under = _toggle(
                            members, ranks, valid, place, min(stop, stop + sign)
                        )
                        total, below, stop = (
                            total + sign * counts,
                            below + sign * under,
                            stop + sign,
                        )
                    while start != first:
                        sign = 1 if start < first else -1
                        i = min(start, start + sign)
                        counts, under = _toggle(members, ranks, valid, place, i)
                        total, below, start = (
                            total - sign * counts,
                            below - sign * under,
                            start + sign,
                        )
                    if not total:
                        store(to, j, np.nan)
                        continue
                    wanted = int(total * (q - _EXACT))
                    while below > wanted:
                        place, below = _previous(members, place - 1), below - 1
                    place = _next(members, place)
                    while below < wanted:
                        place, below = _next(members, place + 1), below + 1
                    value = load(ordered, place)
                    if wanted + 1 <= total * (q + _EXACT) and wanted + 1 < total:
                        value = _halfway(value, load(ordered, _next(members, place + 1)))
                    store(to, j, value)
