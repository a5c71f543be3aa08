"""One window at a time, from its samples: for the windows that moments cannot settle.

The thin-window rules that lower the degree live here alone.
"""

from typing import NamedTuple

import numpy as np

from ..simd import LANES, allocating, compiled, element, inner, reassociating, store_run
from .proxies import ProxyTree
from .terms import Terms, list_terms
from .windows import Rules, Windows, noise_allowed

NO_VALUE, NO_WEIGHT = -1, 0
_POSITION, _WEIGHT, _ROW, _TRIAL, _BASIS = range(5)
# Two sweeps nearly always do. Each further one copes with 30 more decades among the weights.
_MOST_SWEEPS = 12


class Workspace(NamedTuple):
    #: The term that each sample with weight came from.
    picked: np.ndarray
    samples: np.ndarray
    #: Taylor coefficients of each basis polynomial at the target.
    taylor: np.ndarray

    @classmethod
    def of(cls, windows: Windows, rules: Rules) -> "Workspace":
        width, size = windows.widest(), rules.degree + 1
        samples = np.empty((_BASIS + size, width))
        return cls(np.empty(width, np.int64), samples, np.empty((size, rules.deriv + 1)))


class Series(NamedTuple):
    """Float64 panels, or single series, whose sample `row` is at `row * lanes` from their start."""

    #: Not finite at invalid samples.
    values: np.ndarray
    #: Zero at invalid samples, and at those that a robust pass rejected.
    weights: np.ndarray
    lanes: int
    #: Elements from one group to the next.
    stride: int


@reassociating
def _orthonormal_fit(count: int, at: float, degree: int, limit: float, work: Workspace) -> None:
    """Sum the weights of each degree in turn, by Gram-Schmidt, repeated until it settles."""
    samples, taylor = work.samples, work.taylor
    deriv = taylor.shape[1] - 1
    x, w, row, trial = samples[_POSITION], samples[_WEIGHT], samples[_ROW], samples[_TRIAL]
    for j in range(degree + 1):
        new, last = samples[_BASIS + j], samples[_BASIS + j - 1]
        for i in range(count):
            new[i] = x[i] * last[i] if j else 1.0
        for d in range(deriv + 1):
            if j:
                taylor[j, d] = at * taylor[j - 1, d] + (taylor[j - 1, d - 1] if d else 0.0)
            else:
                taylor[j, d] = d == 0
        norm = 0.0
        for _ in range(_MOST_SWEEPS):
            removed = norm = 0.0
            for k in range(j):
                old, overlap = samples[_BASIS + k], 0.0
                for i in range(count):
                    overlap += w[i] * new[i] * old[i]
                for i in range(count):
                    new[i] -= overlap * old[i]
                for d in range(deriv + 1):
                    taylor[j, d] -= overlap * taylor[k, d]
                removed += overlap * overlap
            for i in range(count):
                norm += w[i] * new[i] * new[i]
            # What is left of the overlaps is multiplied by the polynomial's value at the target.
            if removed * max(1e4, taylor[j, deriv] ** 2 / norm) <= norm:
                break
        if not norm > 0:
            return
        scale = 1.0 / np.sqrt(norm)
        for d in range(deriv + 1):
            taylor[j, d] *= scale
        share, noise = taylor[j, deriv], 0.0
        for i in range(count):
            new[i] *= scale
            trial[i] = (row[i] if j else 0.0) + w[i] * new[i] * share
            noise += trial[i] * trial[i]
        if noise > limit:
            return
        for i in range(count):
            row[i] = trial[i]


@inner
def qr_row(
    windows: Windows,
    j: int,
    x: np.ndarray,
    terms: Terms,
    count: int,
    series: Series,
    base: int,
    rules: Rules,
    work: Workspace,
) -> int:
    """Weigh the samples of target `j`, given its tile's `count` terms, listed without summaries.

    Returns how many samples have weight (see `weight_of`), or NO_VALUE.
    """
    position, weight = work.samples[_POSITION], work.samples[_WEIGHT]
    own = below = total = 0.0
    used = distinct = heaviest = 0
    for term in range(count):
        kernel, row = element(terms.weights, term * LANES + j % LANES), terms.rows[term]
        at = base + row * series.lanes
        if not abs(element(series.values, at)) < np.inf:
            continue
        own += windows.own_start[j] <= row < windows.own_stop[j]
        if kernel > 0 and windows.start[j] <= row < windows.stop[j]:
            total += 1
            below += row < windows.own_start[j]
            product = kernel * element(series.weights, at)
            if product > 0:
                work.picked[used], position[used], weight[used] = term, x[row], product
                distinct += used == 0 or position[used - 1] != x[row]
                heaviest = used if product > weight[heaviest] else heaviest
                used += 1
    limit = noise_allowed(own, below, total, windows.needed[j], rules)
    if limit != limit or (rules.deriv and distinct <= rules.deriv):
        return NO_VALUE
    if not used:
        return NO_WEIGHT
    # Centring on the heaviest sample keeps light ones from being lost in its rounding.
    centre, largest = position[heaviest], weight[heaviest]
    scale = max(position[used - 1] - centre, centre - position[0]) if distinct > 1 else 1.0
    for i in range(used):
        position[i] = (position[i] - centre) / scale
        weight[i] /= largest
    degree = min(rules.degree, distinct - 1)
    _orthonormal_fit(used, (windows.target[j] - centre) / scale, degree, limit, work)
    for order in range(1, rules.deriv + 1):
        for i in range(used):
            work.samples[_ROW, i] *= order / (scale * rules.unit)
    return used


@inner
def weight_of(work: Workspace, i: int) -> float:
    """The weight that `qr_row` gave to term `work.picked[i]`."""
    return work.samples[_ROW, i]


def refit_by_qr(
    failed: np.ndarray,
    height: int,
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    series: Series,
    rules: Rules,
    out: np.ndarray,
) -> None:
    """Refit the `failed` flat places of `out`, which is laid out as (groups, height, lanes)."""
    if not len(failed):
        return
    work = Workspace.of(windows, rules)
    weightless = _repair(failed, height, windows, tree, terms, series, rules, work, out)
    if weightless:
        _take_medians(failed[:weightless], height, windows, series, out.reshape(-1))


@inner
def locate(place: int, height: int, series: Series) -> tuple[int, int]:
    """The target of a flat place in the result, and where its series starts."""
    row = place // series.lanes
    return row % height, row // height * series.stride + place % series.lanes


@compiled
def _repair(
    failed: np.ndarray,
    height: int,
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    series: Series,
    rules: Rules,
    work: Workspace,
    out: np.ndarray,
) -> int:
    """Moves the places whose window has no weight to the front of `failed`, and counts them."""
    listed, count, weightless = -1, 0, 0
    for place in failed:
        j, base = locate(place, height, series)
        if j // LANES != listed:
            listed = j // LANES
            count = list_terms(windows, listed, tree, listed < 0, terms)
        used = qr_row(windows, j, tree.positions, terms, count, series, base, rules, work)
        total = 0.0 if used > 0 else np.nan
        for i in range(used):
            row = terms.rows[work.picked[i]]
            total += weight_of(work, i) * element(series.values, base + row * series.lanes)
        store_run(out, place, total)
        if used == NO_WEIGHT:
            failed[weightless] = place
            weightless += 1
    return weightless


@allocating
def _take_medians(
    places: np.ndarray, height: int, windows: Windows, series: Series, out: np.ndarray
) -> None:
    for place in places:
        j, base = locate(place, height, series)
        valid, count = np.empty(windows.stop[j] - windows.start[j]), 0
        for row in range(windows.start[j], windows.stop[j]):
            valid[count] = element(series.values, base + row * series.lanes)
            count += np.isfinite(valid[count])
        out[place] = np.median(valid[:count])
