"""The QR fallback: one window at a time, from its samples, where moments cannot settle it.

The rules for thin windows and for noisy filled values apply here alone.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._model.options import NARROW, NOISE_LIMIT
from ..allowance import Rules, noise_allowed
from ..batching import stop_if_interrupted
from ..filling import blend, interpolate_on_line, noise_by_kernel, share_of_fit
from ..linalg.gram_schmidt import MOST_SWEEPS, add_to_row, is_settled, sweep
from ..quickselect import median_in_place
from ..simd import (
    LANES,
    compiled,
    element,
    inline,
    inner,
    keep_small,
    load,
    store,
    store_run,
    vectors,
    where,
)
from .proxies import ProxyTree
from .terms import SAMPLES_ONLY, Terms, list_terms
from .windows import Windows

# Multiplications in one compiled call, which Ctrl-C cannot stop: about a tenth of a second.
_WORK_IN_A_CALL = 1 << 26


class Workspace(NamedTuple):
    """Space to fit one window of up to `width` samples."""

    #: (width,), the term that each sample with weight came from.
    picked: np.ndarray
    #: Vectors of those samples: positions, weights, the row of L, and (degree + 1, vectors) for the
    #: values of each basis polynomial.
    positions: np.ndarray
    weights: np.ndarray
    row: np.ndarray
    basis: np.ndarray
    #: (degree + 1,), space for `sweep`.
    overlaps: np.ndarray
    #: (degree + 1, deriv + 1), the Taylor coefficients of each basis polynomial at the target.
    taylor: np.ndarray
    #: (2,), the number of terms in the tile that was listed last, and which tile that is.
    listed: np.ndarray

    @classmethod
    def of(cls, windows: Windows, rules: Rules) -> "Workspace":
        width, size = windows.widest(), rules.degree + 1
        count = width // LANES + 1
        samples = vectors((3 + size) * count).reshape(-1, count, LANES)
        return cls(
            np.empty(width, np.int64), samples[0], samples[1], samples[2], samples[3:],
            np.empty(size), np.empty((size, rules.deriv + 1)), np.empty(2, np.int64),
        )  # fmt: skip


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
def _orthonormal_fit(
    used: int, at: float, degree: int, resolution: float, work: Workspace
) -> tuple[int, float]:
    """Sum the weights of each degree in turn, by Gram-Schmidt, repeated until it settles.

    Takes the positions and weights of the `used` samples from `work`, and leaves there the row of L
    for a target `at`. Returns the degree reached, and the row's noise. It stops before a polynomial
    that is smaller than the last by the factor `resolution`, since only nearly tied samples would
    determine it.
    """
    basis, taylor, orders = work.basis, work.taylor, work.taylor.shape[1]
    count, is_narrow, noise, before = -(-used // LANES), False, 0.0, 0.0
    for j in range(degree + 1):
        new, last, wanted = j * basis.shape[1], (j - 1) * basis.shape[1], (j + 1) * orders - 1
        for v in range(count):
            store(basis, new + v, 1.0)
        for v in range(count * (j > 0)):
            store(basis, new + v, load(work.positions, v) * load(basis, last + v))
        lower = 1.0 * (j == 0)
        for d in range(orders):
            previous = element(taylor, (j - 1) * orders + d) if j else 0.0
            store_run(taylor, j * orders + d, at * previous + lower)
            lower = previous
        norm = peak = 0.0
        for _ in range(MOST_SWEEPS):
            removed, norm, peak = sweep(basis, j, work.weights, count, work.overlaps)
            for k in range(j):
                for d in range(orders):
                    part = load(work.overlaps, k) * element(taylor, k * orders + d)
                    store_run(taylor, j * orders + d, element(taylor, j * orders + d) - part)
            if is_settled(removed, norm, element(taylor, wanted)):
                break
        is_narrow |= (j > 0) & (np.sqrt(norm) < NARROW * resolution)
        if not norm > 0 or is_narrow & (peak < resolution * before):
            return j - 1, noise
        scale = 1.0 / np.sqrt(norm)
        for place in range(j * orders, wanted + 1):
            store_run(taylor, place, element(taylor, place) * scale)
        noise = add_to_row(basis, j, work.weights, count, scale, element(taylor, wanted), work.row)
        before = peak * scale
    return degree, noise


@inline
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
    start, stop = load(windows.start, j), load(windows.stop, j)
    own_start, own_stop = load(windows.own_start, j), load(windows.own_stop, j)
    own = below = total = largest = centre = 0.0
    used, distinct, last = 0, 0, np.nan
    for term in range(load(work.listed, 0)):
        kernel, row = element(terms.weights, term * LANES + j % LANES), load(terms.rows, term)
        at = base + row * series.lanes
        valid = abs(element(series.values, at)) < np.inf
        own += valid & (own_start <= row) & (row < own_stop)
        if valid & (kernel > 0) & (start <= row) & (row < stop):
            total, below = total + 1, below + (row < own_start)
            weight, position = kernel * element(series.weights, at), load(x, row)
            if weight > 0:
                store(work.picked, used, term)
                store_run(work.positions, used, position)
                store_run(work.weights, used, weight)
                # Centring on the heaviest sample keeps light ones from being lost in its rounding.
                centre = where(weight > largest, position, centre)
                largest = where(weight > largest, weight, largest)
                used, distinct, last = used + 1, distinct + (position != last), position
    wanted, needed = load(windows.wanted, j) > 0, load(windows.needed, j)
    limit = noise_allowed(wanted, own, below, total, needed, rules)
    has_value = (limit > 0) & ((rules.deriv == 0) | (distinct > rules.deriv))
    if not has_value & (used > 0):
        return has_value, 0
    for spare in range(used, -(-used // LANES) * LANES):
        store_run(work.positions, spare, centre)
        store_run(work.weights, spare, 0.0)
    scale = where(distinct > 1, max(last - centre, centre - element(work.positions, 0)), 1.0)
    for v in range(-(-used // LANES)):
        store(work.positions, v, (load(work.positions, v) - centre) / scale)
        store(work.weights, v, load(work.weights, v) / largest)
    target, resolution = load(windows.target, j) - centre, load(windows.resolution, j)
    degree = min(rules.degree, distinct - 1)
    degree, noise = _orthonormal_fit(used, target / scale, degree, resolution / scale, work)
    if degree < rules.deriv:
        return False, 0
    if (limit <= NOISE_LIMIT) & (degree > 1):
        for i in range(used):  # The positions have served.
            kernel = element(terms.weights, load(work.picked, i) * LANES + j % LANES)
            store_run(work.positions, i, kernel)
        noise = noise_by_kernel(work.row, work.positions, 0, used)
    share = share_of_fit(noise, limit) * (degree == rules.degree)
    if (limit <= NOISE_LIMIT) & (share < 1):
        used = _blend_with_line(windows, j, x, terms, series, base, used, share, work)
    for order in range(1, rules.deriv + 1):
        for v in range(-(-used // LANES)):
            store(work.row, v, load(work.row, v) * (order / (scale * rules.unit)))
    return True, used


@inline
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
    start, stop = load(windows.start, j), load(windows.stop, j)
    first, last = load(windows.outer_start, j), load(windows.outer_stop, j)
    for term in range(load(work.listed, 0) * (last - first > stop - start)):
        sample = load(terms.rows, term)
        if (first <= sample) & (sample < start) | (stop <= sample) & (sample < last):
            store(work.picked, used, term)
            store_run(work.row, used, 0.0)
            used += element(series.weights, base + sample * series.lanes) > 0
    for i in range(used):
        sample = load(terms.rows, load(work.picked, i))
        store_run(work.positions, i, load(x, sample) - load(windows.target, j))
        store_run(work.weights, i, element(series.weights, base + sample * series.lanes))
    interpolate_on_line(work.positions, work.weights, used, work.positions)
    blend(work.row, work.positions, used, share)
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

    Its loops are short, so its callers should `keep_small`.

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


@inline
def weight_of(work: Workspace, i: int) -> float:
    """The weight that `weigh_failed` gave to term `work.picked[i]`."""
    return element(work.row, i)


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
        space = work.row.reshape(-1)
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
    keep_small()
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
    keep_small()
    for place in places:
        j, base = _locate(place, height, series)
        count = 0
        for row in range(windows.start[j], windows.stop[j]):
            valid[count] = element(series.values, base + row * series.lanes)
            count += np.isfinite(valid[count])
        out[place] = median_in_place(valid[:count])
