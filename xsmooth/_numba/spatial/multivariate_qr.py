"""The QR fallback: fits that moments cannot settle. The degree is lowered here alone."""

from typing import NamedTuple

import numpy as np

from ..axis.windows import Rules
from ..simd import allocating, element, inner, reassociating
from .convex_hull import ROUNDING
from .coverage import SampleMask, WindowSamples, list_valid_samples
from .lattice import ABSENT
from .stencil import Stencil

#: What to make of a row of L: its product with the data, that of its square, its own sample's
#: entry, or the row itself.
ESTIMATE, SQUARES, LEVERAGE, ROWS = range(4)
# The rows of a window's workspace: kernel times weight, the row of L, that row at the degree on
# trial, and from there on the orthonormal polynomials.
_WEIGHT, _ROW, _TRIAL, _BASIS = range(4)


@reassociating
def _multivariate_weights(
    offsets: np.ndarray,
    size: int,
    exponents: np.ndarray,
    orders: np.ndarray,
    limit: float,
    position_error: float,
    samples: np.ndarray,
    work: np.ndarray,
) -> int:
    """Find one window's row of L, by Gram-Schmidt done twice; return the degree that it has.

    The degree rises while the samples carry it, and the sum of squared weights is within `limit`.

    offsets : (at least `size`, variables), contiguous, in reaches, good to `position_error`.
    exponents : (terms, variables), the polynomial's monomials, lowest degree first.
    orders : (variables,), of the derivative.
    samples : (`_BASIS` + terms, at least `size`); row `_WEIGHT` is given, and `_ROW` is the result.
    work : (3, terms + variables), scratch: the centre, 1 / spread, and the wanted derivative of
        each orthonormal polynomial at the target.
    """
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
        inverse[axis] = 1 / spread if spread > 1e-13 * abs(centre[axis]) + 1e-300 else 0.0
        narrowest = min(narrowest, spread)
    negligible = ROUNDING + position_error / narrowest
    degree = 0
    for j in range(len(exponents)):
        new, value = samples[_BASIS + j], 1.0
        for i in range(size):
            new[i] = 1.0
        for axis in range(len(orders)):
            for power in range(exponents[j, axis], 0, -1):
                for i in range(size):
                    offset = element(offsets, i * len(orders) + axis)
                    new[i] *= (offset - centre[axis]) * inverse[axis]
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
        if j and not (largest > negligible and norm > 0):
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


@inner
def _shell_sort(keys: np.ndarray, carried: np.ndarray, size: int) -> None:
    """Sort the first `size` of the 1-D `keys` in place, and move `carried` with them.

    This compiles seconds faster than NumPy's sort.
    """
    gap = size
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for i in range(gap, size):
            while i >= gap and keys[i - gap] > keys[i]:
                keys[i - gap], keys[i] = keys[i], keys[i - gap]
                carried[i - gap], carried[i] = carried[i], carried[i - gap]
                i -= gap


class Places(NamedTuple):
    """Element (row, column) of a panel is `flat[base + rows[row] + columns[column]]`."""

    #: 1-D, all series.
    flat: np.ndarray
    #: (series,), (rows,) and (columns,): flat offsets. Columns that do not exist are `ABSENT`.
    bases: np.ndarray
    rows: np.ndarray
    columns: np.ndarray


@allocating
def refit_multivariate(
    failed: np.ndarray,
    stencil: Stencil,
    mask: SampleMask,
    rules: Rules,
    exponents: np.ndarray,
    orders: np.ndarray,
    scales: np.ndarray,
    measure: int,
    length: int,
    window: WindowSamples,
    values: Places,
    out: Places,
) -> None:
    """Fit some targets one window at a time, for all the series that share the mask.

    failed : 1-D, the targets, each as `row * stencil.columns + column`.
    exponents : (terms, variables), the polynomial's monomials.
    orders : (variables,), of the derivative.
    scales : (rows of targets,), the factors from a derivative per reach to one per unit.
    measure : `ESTIMATE` or one of those beside it; for `ROWS` each result is `length` numbers.
    window : scratch.
    values, out : where the panel's samples are read, and the targets' results are written.
    """
    room = len(window.places)
    samples, sources = np.empty((_BASIS + len(exponents), room)), np.empty(room, np.int64)
    work = np.empty((3, len(exponents) + len(orders)))
    weights, shares = samples[_WEIGHT], samples[_ROW]
    for target in failed:
        row, x = divmod(target, stencil.columns)
        size = list_valid_samples(stencil, mask.valid, row, x, room, window)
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
            if weight > 0 or not used:  # Until one has weight, keep them all for the median.
                line = place // stencil.width
                at = used if weight > 0 else i
                sources[at] = values.rows[line] + values.columns[place - line * stencil.width]
                weights[at], used = weight, used + (weight > 0)
        degree = 0
        if used:
            limit = np.inf if owned else rules.noise_limit
            degree = _multivariate_weights(
                window.offsets,
                used,
                exponents,
                orders,
                limit,
                mask.position_error[row],
                samples,
                work,
            )
        if measure == SQUARES:  # Periodic images of a sample have one entry of L between them.
            _shell_sort(sources, shares, used)
            for i in range(1, used):
                if sources[i] == sources[i - 1]:
                    shares[i], shares[i - 1] = shares[i] + shares[i - 1], 0.0
        own_source = ABSENT
        if element(mask.valid, own) > 0:
            own_source = values.rows[own // stencil.width] + values.columns[own % stencil.width]
        for series in range(len(values.bases)):
            base, to = values.bases[series], out.bases[series] + out.rows[row] + out.columns[x]
            total, low, high = 0.0 if used and degree >= rules.deriv else np.nan, np.inf, -np.inf
            if measure == ROWS:
                for i in range(length):
                    out.flat[to + i] = total
            for i in range(used):
                share, value = shares[i] * scales[row], values.flat[base + sources[i]]
                low, high = min(low, value), max(high, value)
                if measure == ROWS:
                    out.flat[to + sources[i] % length] += share
                elif measure == LEVERAGE:
                    total += share * (sources[i] == own_source)
                else:
                    total += share * value * (share if measure == SQUARES else 1.0)
            if measure == ESTIMATE and size and not rules.deriv:
                if not used:  # Robustness has rejected the whole window: take its median.
                    for i in range(size):
                        shares[i] = values.flat[base + sources[i]]
                    _shell_sort(shares, weights, size)
                    total = shares[(size - 1) // 2] / 2 + shares[size // 2] / 2
                elif not degree:  # Rounding must not take a mean out of its samples' range.
                    total = min(max(total, low), high)
            if measure != ROWS:
                out.flat[to] = total
