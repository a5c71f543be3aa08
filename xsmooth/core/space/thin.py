"""One window at a time: which targets get a value, and the fits that moments cannot settle."""

from typing import NamedTuple

import numba
import numpy as np

from ..operator import STRIP
from ..simd import (
    LANES,
    bits,
    compiled,
    element,
    inline,
    inner,
    load,
    load_run,
    reassociating,
    splat,
    store,
    store_run,
    where,
)
from ..windows import Rules, noise_allowed
from .hull import ROUNDING, hull_distance, hull_workspace
from .sums import Stencil

#: What to make of a row of L: its product with the data, that of its square, its own sample's
#: entry, or the row itself.
ESTIMATE, SQUARES, LEVERAGE, ROWS = range(4)
_WEIGHT, _ROW, _TRIAL, _BASIS = range(4)


class Mask(NamedTuple):
    """Panels of the samples' weights and of 1 where they are valid."""

    weights: np.ndarray
    valid: np.ndarray
    #: The leading columns of targets that exist.
    columns: int
    robust: bool
    needed: float
    #: For each row of targets, in reaches: equal positions' distance, and the positions' error.
    tolerance: np.ndarray
    blur: np.ndarray


class Window(NamedTuple):
    """Space for the valid samples of one window."""

    places: np.ndarray
    kernel: np.ndarray
    offsets: np.ndarray
    hull: np.ndarray

    @classmethod
    def of(cls, stencil: Stencil) -> "Window":
        size = int(np.diff(stencil.starts).max()) * max(stencil.taps.shape[1], 2) + 1
        dimensions = len(stencil.offsets)
        offsets = np.empty((size, dimensions))
        return cls(np.empty(size, np.int64), np.empty(size), offsets, hull_workspace(dimensions))


@inline
def _orthants(point: np.ndarray) -> int:
    """A bit for each closed orthant that holds the point."""
    held = 1
    for axis in range(len(point)):
        held = held * (point[axis] <= 0) | (held << (1 << axis)) * (point[axis] >= 0)
    return held


@inner
def _collect(
    stencil: Stencil, valid: np.ndarray, row: int, x: int, enough: int, window: Window
) -> tuple[int, bool]:
    """List a window's valid samples; say if every orthant has one.

    Stops at the first sample if `enough` is 1, and at the last orthant if it is 2.
    """
    first, size = stencil.starts[row // STRIP], 0
    terms, taps = stencil.starts[row // STRIP + 1] - first, stencil.taps.shape[1]
    dimensions, room = len(stencil.offsets), stencil.offsets.shape[1] * LANES
    images, held = max(taps, 1 + stencil.folded), 0
    everywhere = (1 << (1 << dimensions)) - 1 if dimensions < 6 else 0
    # Strides that are prime visit everything, and reach all sides of the window early.
    term_stride = 1_000_000_007 % max(terms, 1) if enough else 1
    image_stride = 1_000_000_007 % images if enough else 1
    term = start = 0
    for _ in range(images):
        image = start = start + 1 if start + 1 < images else 0
        for _ in range(terms):
            term += term_stride - (terms if term + term_stride >= terms else 0)
            image += image_stride - (images if image + image_stride >= images else 0)
            at = 3 * (first + term)
            place = element(stencil.terms, at + 1 + (0 if taps else image)) + x
            place += image - stencil.margin if taps else 0
            pair = element(stencil.terms, at) + row % STRIP
            kernel = element(stencil.weights, pair)
            if not (element(valid, place) > 0 and kernel > 0):
                continue
            point = window.offsets[size]
            for axis in range(dimensions):
                store(point, axis, element(stencil.offsets, axis * room + pair))
            if dimensions and taps:
                point[stencil.along] = element(stencil.taps, image)
            elif dimensions and image:
                point[stencil.along] = -point[stencil.along]
            store(window.places, size, place)
            store(
                window.kernel, size, kernel * (element(stencil.taps, taps + image) if taps else 1)
            )
            size += 1
            if enough:
                held |= _orthants(point)
                if enough == 1 or held == everywhere:
                    return size, True
    return size, False


@compiled
def mark_wanted(stencil: Stencil, valid: np.ndarray, wanted: np.ndarray) -> None:
    """Mark the strips in which some target has a valid sample of its own."""
    like = splat(valid, 0.0)
    for row in range(len(stencil.own)):
        for v in range(wanted.shape[1]):
            own = load_run(valid, stencil.own[row] + v * LANES, like)
            wanted[row // STRIP, v] |= bits(own > 0.0) != 0


@compiled
def judge(
    stencil: Stencil,
    mask: Mask,
    rules: Rules,
    totals: np.ndarray,
    heaviest: float,
    window: Window,
    limit: np.ndarray,
    witnesses: np.ndarray,
) -> None:
    """Set each target's largest (M^-1)_00, or NaN; and, if asked, name a sample of its window.

    `totals` counts the valid samples or, if one is enough, sums their weights.
    """
    like, stride = splat(limit, 0.0), stencil.columns // LANES
    for row in range(len(stencil.own)):
        for v in range(stride):
            at, x = row * stride + v, v * LANES
            own, total = load_run(mask.valid, stencil.own[row] + x, like), load(totals, at)
            if mask.needed <= 1:
                total = where((total > 0.0) | mask.robust, 1.0, 0.0)
            allowed = noise_allowed(own, 0.5, total, mask.needed, rules)
            store(limit, at, allowed * (1 / heaviest) if rules.degree else allowed + np.inf)
            filled = bits(allowed < np.inf)
            if not (filled or len(witnesses) or x + LANES > mask.columns):
                continue
            for lane in range(LANES):
                witness = stencil.own[row] + x + lane
                if x + lane >= mask.columns or row >= len(mask.tolerance):
                    store_run(limit, at * LANES + lane, np.nan)
                elif filled >> lane & 1 and (rules.enclose or len(witnesses)):
                    enough = 1 + rules.enclose
                    size, enclosed = _collect(stencil, mask.valid, row, x + lane, enough, window)
                    if size and not enclosed:
                        near = mask.tolerance[row] + ROUNDING
                        enclosed = hull_distance(window.offsets, size, near, window.hull) <= near
                    if enclosed:
                        witness = window.places[0]
                    else:
                        store_run(limit, at * LANES + lane, np.nan)
                if len(witnesses):
                    store(witnesses, at * LANES + lane, witness)


@reassociating
def _orthonormal_fit(
    offsets: np.ndarray,
    size: int,
    exponents: np.ndarray,
    orders: np.ndarray,
    limit: float,
    blur: float,
    samples: np.ndarray,
    work: np.ndarray,
) -> int:
    """Sum the weights of each degree in turn, by Gram-Schmidt done twice; return the last degree."""
    w, row, trial = samples[_WEIGHT], samples[_ROW], samples[_TRIAL]
    centre, inverse, functional = work[0], work[1], work[2]
    # Centring on the heaviest sample keeps light ones from being lost in its rounding.
    heaviest, narrowest = 0, np.inf
    for i in range(size):
        trial[i], heaviest = 0.0, i if w[i] > w[heaviest] else heaviest
    for axis in range(len(orders)):
        centre[axis], spread = offsets[heaviest, axis], 0.0
        for i in range(size):
            spread = max(spread, abs(offsets[i, axis] - centre[axis]))
        inverse[axis], narrowest = 1 / spread if spread > 1e-13 else 0.0, min(narrowest, spread)
    flat = ROUNDING + blur / narrowest
    degree = 0
    for j in range(len(exponents)):
        new, value = samples[_BASIS + j], 1.0
        for i in range(size):
            new[i] = 1.0
        for axis in range(len(orders)):
            for power in range(exponents[j, axis], 0, -1):
                for i in range(size):
                    new[i] *= (element(offsets, i * len(orders) + axis) - centre[axis]) * inverse[
                        axis
                    ]
                differentiated = power > exponents[j, axis] - orders[axis]
                value *= inverse[axis] * (power if differentiated else -centre[axis])
            value *= exponents[j, axis] >= orders[axis]
        for step in range(2 * j):
            k = step if step < j else step - j
            old, overlap = samples[_BASIS + k], 0.0
            for i in range(size):
                overlap += w[i] * new[i] * old[i]
            for i in range(size):
                new[i] -= overlap * old[i]
            value -= overlap * functional[k]
        norm = largest = noise = 0.0
        for i in range(size):
            norm, largest = norm + w[i] * new[i] * new[i], max(largest, abs(new[i]))
        if j and not (largest > flat and norm > 0):
            break
        scale = 1.0 / np.sqrt(norm)
        functional[j] = value * scale
        for i in range(size):
            new[i] *= scale
            trial[i] += w[i] * new[i] * functional[j]
            noise += trial[i] * trial[i]
        # The powers of the last coordinate alone end each degree.
        if not j or exponents[j, -1] == degree + 1:
            if j and noise > limit:
                break
            degree += j > 0
            for i in range(size):
                row[i] = trial[i]
    return degree


class Places(NamedTuple):
    """Element (row, column) of a panel is `flat[base + rows[row] + columns[column]]`."""

    flat: np.ndarray
    bases: np.ndarray
    rows: np.ndarray
    columns: np.ndarray


@numba.njit(cache=True, nogil=True, error_model="numpy")
def repair(
    failed: np.ndarray,
    stencil: Stencil,
    mask: Mask,
    rules: Rules,
    exponents: np.ndarray,
    orders: np.ndarray,
    scales: np.ndarray,
    measure: int,
    window: Window,
    values: Places,
    out: Places,
) -> None:
    """Refit the `failed` targets, for all the series that share the mask."""
    room = len(window.places)
    samples, sources = np.empty((_BASIS + len(exponents), room)), np.empty(room, np.int64)
    work = np.empty((3, len(exponents) + len(orders)))
    weights, shares = samples[_WEIGHT], samples[_ROW]
    for target in failed:
        row, x = divmod(target, stencil.columns)
        size, _ = _collect(stencil, mask.valid, row, x, rules.degree * 0, window)
        own, used = stencil.own[row] + x, 0
        owned = element(mask.valid, own) > 0
        for i in range(size):
            place, coincides = window.places[i], True
            for axis in range(len(orders)):
                coincides &= window.offsets[i, axis] == 0
            owned |= coincides
            weight = window.kernel[i] * element(mask.weights, place)
            if weight > 0:
                for axis in range(len(orders)):
                    window.offsets[used, axis] = window.offsets[i, axis]
            if weight > 0 or not used:
                line = place // stencil.width
                at = used if weight > 0 else i
                sources[at] = values.rows[line] + values.columns[place - line * stencil.width]
                weights[at], used = weight, used + (weight > 0)
        degree = -1
        if used:
            limit = np.inf if owned else rules.noise_limit
            degree = _orthonormal_fit(
                window.offsets, used, exponents, orders, limit, mask.blur[row], samples, work
            )
        own_source = -1
        if element(mask.valid, own) > 0:
            own_source = values.rows[own // stencil.width] + values.columns[own % stencil.width]
        for series in range(len(values.bases)):
            base, to = values.bases[series], out.bases[series] + out.rows[row] + out.columns[x]
            total, low, high = 0.0 if degree >= rules.deriv else np.nan, np.inf, -np.inf
            for i in range(used):
                share, value = shares[i] * scales[row], values.flat[base + sources[i]]
                low, high = min(low, value), max(high, value)
                if measure == ROWS:
                    out.flat[to + sources[i]] += share + total
                elif measure == LEVERAGE:
                    total += share * (sources[i] == own_source)
                else:
                    total += share * value * (share if measure == SQUARES else 1.0)
            if measure == ESTIMATE and size and not rules.deriv:
                if not used:
                    for i in range(size):
                        shares[i] = values.flat[base + sources[i]]
                    total = np.median(shares[:size])
                elif not degree:
                    total = min(max(total, low), high)
            if measure != ROWS:
                out.flat[to] = total
