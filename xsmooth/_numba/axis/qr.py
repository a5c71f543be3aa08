"""The QR fallback: one window at a time, from its samples, where moments cannot settle it.

The rules for thin windows and for noisy filled values apply here alone.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._model.options import NARROW, NOISE_LIMIT
from ..batching import stop_if_interrupted
from ..filling import blend, interpolate_on_line, share_of_fit
from ..quickselect import median_in_place
from ..simd import LANES, compiled, element, inline, inner, reassociating, store_run
from .proxies import ProxyTree
from .terms import SAMPLES_ONLY, Terms, list_terms
from .windows import Rules, Windows, noise_allowed

# The rows of `Workspace.samples`.
_POSITION, _WEIGHT, _ROW, _BASIS = range(4)
# Two sweeps nearly always do. Each further one copes with 15 more decades among the weights.
MOST_SWEEPS = 24
# Multiplications in one compiled call, which Ctrl-C cannot stop: about a tenth of a second.
_WORK_IN_A_CALL = 1 << 26


class Workspace(NamedTuple):
    """Space to fit one window of up to `width` samples."""

    #: (width,), the term that each sample with weight came from.
    picked: np.ndarray
    #: (4 + degree, width), for those samples: position, weight, the row of L, and the values of
    #: each basis polynomial.
    samples: np.ndarray
    #: (degree + 1, deriv + 1), the Taylor coefficients of each basis polynomial at the target.
    taylor: np.ndarray
    #: (2,), the number of terms in the tile that was listed last, and which tile that is.
    listed: np.ndarray

    @classmethod
    def of(cls, windows: Windows, rules: Rules) -> "Workspace":
        width, size = windows.widest(), rules.degree + 1
        samples, taylor = np.empty((_BASIS + size, width)), np.empty((size, rules.deriv + 1))
        return cls(np.empty(width, np.int64), samples, taylor, np.empty(2, np.int64))


class Series(NamedTuple):
    """Float64 panels, or single series, whose sample `row` is at `row * lanes` from their start."""

    #: Not finite at invalid samples.
    values: np.ndarray
    #: Zero at invalid samples, and at those that a robust pass rejected.
    weights: np.ndarray
    lanes: int
    #: Elements from one vector of series to the next.
    stride: int


@inline
def is_settled(removed: float, norm: float, at_target: float) -> bool:
    """Whether a sweep that `removed` this much has left a polynomial orthogonal enough.

    What is left of the overlaps is multiplied by the polynomial's value at the target.
    """
    return removed * removed * 1e4 <= norm and removed * abs(at_target) <= norm


@reassociating
def _orthonormal_fit(count: int, at: float, degree: int, resolution: float, work: Workspace) -> int:
    """Sum the weights of each degree in turn, by Gram-Schmidt, repeated until it settles.

    Takes the positions and weights of `count` samples from `work`, and leaves there the row of L
    for a target `at`. Returns the degree reached: it stops before a polynomial that is smaller
    than the last by the factor `resolution`, since only nearly tied samples would determine it.
    """
    samples, taylor = work.samples, work.taylor
    deriv, is_narrow = taylor.shape[1] - 1, False
    x, w, row = samples[_POSITION], samples[_WEIGHT], samples[_ROW]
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
        for _ in range(MOST_SWEEPS):
            removed = norm = 0.0
            for k in range(j):
                old, overlap = samples[_BASIS + k], 0.0
                for i in range(count):
                    overlap += w[i] * new[i] * old[i]
                for i in range(count):
                    new[i] -= overlap * old[i]
                for d in range(deriv + 1):
                    taylor[j, d] -= overlap * taylor[k, d]
                removed += abs(overlap)
            for i in range(count):
                norm += w[i] * new[i] * new[i]
            if is_settled(removed, norm, taylor[j, deriv]):
                break
        if not norm > 0:
            return j - 1
        is_narrow |= j > 0 and norm < (NARROW * resolution) ** 2
        if is_narrow:
            largest = before = 0.0
            for i in range(count):
                largest, before = max(largest, abs(new[i])), max(before, abs(last[i]))
            if largest < resolution * before:
                return j - 1
        scale = 1.0 / np.sqrt(norm)
        for d in range(deriv + 1):
            taylor[j, d] *= scale
        share = taylor[j, deriv]
        for i in range(count):
            new[i] *= scale
            row[i] = (row[i] if j else 0.0) + w[i] * new[i] * share
    return degree


@inner
def _qr_row(
    windows: Windows,
    j: int,
    x: np.ndarray,
    terms: Terms,
    series: Series,
    base: int,
    rules: Rules,
    work: Workspace,
) -> tuple[bool, int]:
    """Whether target `j` gets a value, and how many samples have weight in it.

    x : (samples,), the positions.
    terms : those of the target's tile, listed without proxy points.
    base : where the series starts in the flat arrays of `series`.
    """
    position, weight = work.samples[_POSITION], work.samples[_WEIGHT]
    own = below = total = 0.0
    used = distinct = heaviest = 0
    for term in range(work.listed[0]):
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
    limit = noise_allowed(windows.wanted[j] > 0, own, below, total, windows.needed[j], rules)
    if not limit > 0 or (rules.deriv and distinct <= rules.deriv):
        return False, 0
    if not used:
        return True, 0
    # Centring on the heaviest sample keeps light ones from being lost in its rounding.
    centre, largest = position[heaviest], weight[heaviest]
    scale = max(position[used - 1] - centre, centre - position[0]) if distinct > 1 else 1.0
    for i in range(used):
        position[i] = (position[i] - centre) / scale
        weight[i] /= largest
    degree = min(rules.degree, distinct - 1)
    at, resolution = (windows.target[j] - centre) / scale, windows.resolution[j] / scale
    degree = _orthonormal_fit(used, at, degree, resolution, work)
    if degree < rules.deriv:
        return False, 0
    if limit <= NOISE_LIMIT:
        share = share_of_fit(work.samples[_ROW], used, limit) if degree == rules.degree else 0.0
        if share < 1:
            used = _blend_with_line(windows, j, x, terms, series, base, used, share, work)
    for order in range(1, rules.deriv + 1):
        for i in range(used):
            work.samples[_ROW, i] *= order / (scale * rules.unit)
    return True, used


@inner
def _blend_with_line(
    windows: Windows,
    j: int,
    x: np.ndarray,
    terms: Terms,
    series: Series,
    base: int,
    used: int,
    share: float,
    work: Workspace,
) -> int:
    """Blend the row of L in `work`; return its new length. The arguments are `_qr_row`'s."""
    offset, weight, row = work.samples[_POSITION], work.samples[_WEIGHT], work.samples[_ROW]
    if windows.outer_stop[j] - windows.outer_start[j] > windows.stop[j] - windows.start[j]:
        for term in range(work.listed[0]):
            sample = terms.rows[term]
            outside = not windows.start[j] <= sample < windows.stop[j]
            if outside and windows.outer_start[j] <= sample < windows.outer_stop[j]:
                work.picked[used], row[used] = term, 0.0
                used += element(series.weights, base + sample * series.lanes) > 0
    for i in range(used):
        sample = terms.rows[work.picked[i]]
        offset[i] = x[sample] - windows.target[j]
        weight[i] = element(series.weights, base + sample * series.lanes)
    interpolate_on_line(offset, weight, used, offset)
    blend(row, offset, used, share)
    return used


def short_runs(failed: np.ndarray, windows: Windows, rules: Rules) -> Iterator[slice]:
    """Runs of the `failed` places that take so little time that Ctrl-C is soon noticed."""
    step = max(_WORK_IN_A_CALL // ((windows.widest() + LANES) * (rules.degree + 3) ** 2), 1)
    for first in range(0, len(failed), step):
        stop_if_interrupted()
        yield slice(first, first + step)


@inner
def _locate(place: int, height: int, series: Series) -> tuple[int, int]:
    """The target of a flat place in the result, and where its series starts."""
    row = place // series.lanes
    return row % height, row // height * series.stride + place % series.lanes


@inline
def weigh_failed(
    failed: np.ndarray,
    k: int,
    height: int,
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    series: Series,
    rules: Rules,
    work: Workspace,
) -> tuple[int, int, bool, int]:
    """Find the row of L for `failed[k]`; see `weight_of`. Call this for k = 0, 1, ... in turn.

    failed : flat places in a result of shape (vectors of series, height, `series.lanes`).

    Returns the target, where its series starts in the flat arrays of `series`, whether it gets a
    value, and how many samples have weight. That is none if a robust pass rejected them all.
    """
    j, base = _locate(failed[k], height, series)
    if k == 0 or work.listed[1] != j // LANES:
        work.listed[1] = j // LANES
        work.listed[0] = list_terms(windows, j // LANES, tree, SAMPLES_ONLY, terms)
    has_value, used = _qr_row(windows, j, tree.positions, terms, series, base, rules, work)
    return j, base, has_value, used


@inner
def weight_of(work: Workspace, i: int) -> float:
    """The weight that `weigh_failed` gave to term `work.picked[i]`."""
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
    """Refit the `failed` flat places of `out`, which is laid out as (vectors, height, lanes)."""
    if not len(failed):
        return
    work, weightless = Workspace.of(windows, rules), np.empty(len(failed), bool)
    for run in short_runs(failed, windows, rules):
        _refit(failed[run], height, windows, tree, terms, series, rules, work, out, weightless[run])
    if weightless.any():
        space = work.samples[_ROW]
        _take_medians(failed[weightless], height, windows, series, space, out.reshape(-1))


@compiled
def _refit(
    failed: np.ndarray,
    height: int,
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    series: Series,
    rules: Rules,
    work: Workspace,
    out: np.ndarray,
    weightless: np.ndarray,
) -> None:
    """Write the estimate, or NaN, at the `failed` flat places of contiguous `out`.

    weightless : like `failed`, receives whether a value is due but no sample has weight.
    """
    for k in range(len(failed)):
        _, base, has_value, used = weigh_failed(
            failed, k, height, windows, tree, terms, series, rules, work
        )
        total = 0.0 if used else np.nan
        for i in range(used):
            row = terms.rows[work.picked[i]]
            total += weight_of(work, i) * element(series.values, base + row * series.lanes)
        store_run(out, failed[k], total)
        weightless[k] = has_value and not used


@compiled
def _take_medians(
    places: np.ndarray,
    height: int,
    windows: Windows,
    series: Series,
    valid: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the median of the window's valid samples at these `places` of flat `out`.

    valid : (width,), space for those samples.
    """
    for place in places:
        j, base = _locate(place, height, series)
        count = 0
        for row in range(windows.start[j], windows.stop[j]):
            valid[count] = element(series.values, base + row * series.lanes)
            count += np.isfinite(valid[count])
        out[place] = median_in_place(valid[:count])
