"""The row of L of a listed window, by repeated Gram-Schmidt, with the rules for thin windows.

Terms that the samples leave undetermined are dropped, as long as the result does not depend on
them. The degree stops before the first term on which it does.
"""

from typing import NamedTuple

import numpy as np

from ..._model.options import NARROW
from ..filling import share_of_fit
from ..linalg.gram_schmidt import MOST_SWEEPS, add_to_row, is_settled, sweep
from ..simd import (
    LANES,
    compiled,
    element,
    inline,
    keep_small,
    largest,
    load,
    load_lanes,
    splat,
    store,
    store_run,
    vectors,
    where,
)
from .convex_hull import ROUNDING
from .polynomial import Derivative, Polynomial
from .window_lists import WindowLists

# A term that the samples leave undetermined may add this many times its error to the result.
_LEEWAY = 10.0
# Across a thin window, a slope is refused if it would carry this many times the noise of one sample
# over the window's length. A slope between its two ends carries 1.4 times.
_NOISIEST_SLOPE = 20.0


class Rows(NamedTuple):
    """The rows of L of some `WindowLists`."""

    #: (samples,), per reach for a derivative.
    entries: np.ndarray
    #: (targets,): the degree that each has, and the share that it would have in a filled value.
    degrees: np.ndarray
    shares: np.ndarray


class _Terms(NamedTuple):
    """As in `Polynomial`, for its own terms alone, and the orders of the `Derivative`."""

    exponents: np.ndarray
    parents: np.ndarray
    orders: np.ndarray


class _Workspace(NamedTuple):
    """Space to fit one window."""

    #: Vectors of samples: their weights, the row of L so far, and (terms, vectors) for the basis.
    weights: np.ndarray
    row: np.ndarray
    basis: np.ndarray
    #: (variables,): the heaviest sample's offsets, and 1 over the spread of the others about them.
    centre: np.ndarray
    inverse: np.ndarray
    #: (terms,), for each orthonormal polynomial: its overlap with the newest; its wanted derivative
    #: at the target; and its largest value and its norm, in reaches, before it was normalised.
    overlaps: np.ndarray
    at_target: np.ndarray
    peaks: np.ndarray
    norms: np.ndarray


def fit_rows(
    lists: WindowLists,
    polynomial: Polynomial,
    derivative: Derivative,
    rows: np.ndarray,
    position_error: np.ndarray,
    noise_limit: float,
) -> Rows:
    """`rows` are those of the targets, in the `derivative` and in `SampleMask.position_error`."""
    size, count = polynomial.size, len(rows)
    terms = _Terms(polynomial.exponents[:size], polynomial.parents, derivative.orders)
    longest = int(np.diff(lists.starts).max()) // LANES + 1
    samples = vectors((2 + size) * longest).reshape(-1, longest, LANES)
    numbers = np.empty((6, size + len(terms.orders)))
    work = _Workspace(samples[0], samples[1], samples[2:], *numbers)
    found = Rows(np.empty(len(lists.weights)), np.zeros(count, np.int64), np.ones(count))
    _fit_rows(
        lists.starts, lists.weights, lists.offsets, terms, derivative.resolution[rows],
        position_error[rows], noise_limit, work, found,
    )  # fmt: skip
    return found


@compiled
def _fit_rows(
    starts: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    terms: _Terms,
    resolution: np.ndarray,
    position_error: np.ndarray,
    noise_limit: float,
    work: _Workspace,
    found: Rows,
) -> None:
    """Fill `found`, for the windows that have samples.

    starts, weights, offsets : those of `WindowLists`.
    resolution : (targets, variables), in reaches: samples that spread less than this count as tied.
    position_error : (targets,), in reaches.
    """
    keep_small()
    for k in range(len(position_error)):
        first = heaviest = load(starts, k)
        count, error = (load(starts, k + 1) - first) // LANES, load(position_error, k)
        if not count:
            continue
        for i in range(first, first + count * LANES):
            store_run(work.weights, i - first, load(weights, i))
            heaviest = where(load(weights, i) > load(weights, heaviest), i, heaviest)
        narrowest, unit, extent, order = _find_frame(
            offsets, first, count, heaviest, terms.orders, resolution[k], error, work
        )
        degree, noise, is_thin = _fit_row(
            offsets, first, count, terms, resolution[k], ROUNDING + error / narrowest, unit,
            load(weights, heaviest), work, found.entries,
        )  # fmt: skip
        is_noisy = is_thin & (order == 1) & (np.sqrt(noise) * extent > _NOISIEST_SLOPE)
        store(found.degrees, k, where(is_noisy, 0, degree))
        store(found.shares, k, share_of_fit(noise, noise_limit))


@inline
def _find_frame(
    offsets: np.ndarray,
    first: int,
    count: int,
    heaviest: int,
    orders: np.ndarray,
    resolution: np.ndarray,
    position_error: float,
    work: _Workspace,
) -> tuple[float, float, float, int]:
    """Centre on the `heaviest` sample, which keeps light ones from being lost in its rounding.

    Returns the least spread, the size of a derivative per spread, the window's length as measured
    along the derivative, and its order. The window has `count` vectors of samples from `first` on.
    """
    narrowest, unit, longest, resolved, order = np.inf, 1.0, 0.0, 0.0, 0
    for axis in range(len(orders)):
        line, least = axis * offsets.shape[1], load(resolution, axis)
        centre, farthest = element(offsets, line + heaviest), splat(work.row, 0.0)
        for v in range(count):
            distance = abs(load_lanes(offsets, line + first + v * LANES) - centre)
            farthest = where(distance > farthest, distance, farthest)
        spread = largest(farthest)
        longest = where(
            spread / least > longest, where(least > 0, spread / least, longest), longest
        )
        spread = where(spread <= 1e-13 * abs(centre) + position_error + 1e-300, 1.0, spread)
        store(work.centre, axis, centre)
        store(work.inverse, axis, 1 / spread)
        narrowest = where(spread < narrowest, spread, narrowest)
        for _ in range(load(orders, axis)):
            unit, resolved, order = unit / spread, resolved + least, order + 1
    return narrowest, unit, resolved * longest, order


@inline
def _form_monomial(
    offsets: np.ndarray,
    first: int,
    count: int,
    terms: _Terms,
    j: int,
    resolution: np.ndarray,
    work: _Workspace,
) -> tuple[float, float, float]:
    """Put term `j` in the basis, in the window's frame.

    Returns its wanted derivative at the target, its factor to reaches, and the resolution of its
    last variable.
    """
    new, value, length, least = j * work.basis.shape[1], 1.0, 1.0, 0.0
    for v in range(count):
        store(work.basis, new + v, 1.0)
    for axis in range(len(terms.orders)):
        exponent, order = element(terms.exponents, j * len(terms.orders) + axis), terms.orders[axis]
        centre, inverse = load(work.centre, axis), load(work.inverse, axis)
        for power in range(1, exponent + 1):
            for v in range(count):
                offset = load_lanes(offsets, axis * offsets.shape[1] + first + v * LANES)
                store(
                    work.basis, new + v, load(work.basis, new + v) * ((offset - centre) * inverse)
                )
            value *= inverse * where(power > exponent - order, float(power), -centre)
            length, least = length / inverse, load(resolution, axis)
        value *= exponent >= order
    return value, length, least


@inline
def _orthogonalise(
    j: int,
    count: int,
    value: float,
    negligible: float,
    unit: float,
    weight: float,
    work: _Workspace,
) -> tuple[float, float, float]:
    """Sweep polynomial `j` until it settles. `weight` is the heaviest sample's.

    Returns what is left of its `value` at the target, its squared norm, and its largest value.
    """
    norm = peak = 0.0
    for turn in range(MOST_SWEEPS):
        removed, norm, peak = sweep(work.basis, j, work.weights, count, work.overlaps)
        for k in range(j):
            value -= load(work.overlaps, k) * load(work.at_target, k)
        if peak <= negligible:
            break
        if (turn == 1) & (norm < negligible * negligible * weight):
            # Heavy samples on a line leave only rounding, which would drown the light ones.
            for v in range(j * work.basis.shape[1], j * work.basis.shape[1] + count):
                values = load(work.basis, v)
                store(work.basis, v, where(abs(values) > negligible, values, 0.0))
        elif is_settled(removed, norm, value / unit) & ((turn > 0) | (norm > 1e-8 * weight)):
            break
    return value, norm, peak


@inline
def _fit_row(
    offsets: np.ndarray,
    first: int,
    count: int,
    terms: _Terms,
    resolution: np.ndarray,
    negligible: float,
    unit: float,
    weight: float,
    work: _Workspace,
    entries: np.ndarray,
) -> tuple[int, float, bool]:
    """Write one window's `entries` of L; return its degree, its noise, and whether it is thin.

    negligible : a polynomial in the window's frame that stays below this is only rounding.
    """
    variables, degree, noise, is_narrow, is_thin = len(terms.orders), 0, 0.0, False, False
    for j in range(len(terms.parents)):
        value, length, least = _form_monomial(offsets, first, count, terms, j, resolution, work)
        value, norm, peak = _orthogonalise(j, count, value, negligible, unit, weight, work)
        parent, scale = load(terms.parents, j), 1.0 / np.sqrt(norm)
        store(work.peaks, j, peak * length)
        store(work.norms, j, np.sqrt(norm) * length)
        is_narrow |= load(work.norms, j) < NARROW * least * load(work.norms, parent)
        is_thin |= is_narrow & (j <= variables)
        smallest_peak = least * load(work.peaks, parent)
        tied = is_narrow & (peak * length < smallest_peak)
        if j and (tied or not (peak > negligible) & (norm > 0)):
            error = where(tied & (peak > negligible), smallest_peak / length, negligible * unit)
            if not abs(value) <= _LEEWAY * error:
                break
            store(work.peaks, j, load(work.peaks, parent))
            store(work.norms, j, load(work.norms, parent))
            scale = 0.0
        store(work.at_target, j, value * scale)
        squares = add_to_row(work.basis, j, work.weights, count, scale, value * scale, work.row)
        # The powers of the last coordinate alone end each degree.
        if not j or element(terms.exponents, (j + 1) * variables - 1) == degree + 1:
            degree, noise = degree + (j > 0), squares
            for v in range(count):
                store_run(entries, first + v * LANES, load(work.row, v))
    return degree, noise, is_thin
