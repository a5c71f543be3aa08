"""The QR fallback: fits that moments cannot settle. Thin windows and noisy fills end up here."""

from typing import Any, NamedTuple

import numpy as np

from ..._model.options import NARROW, NOISE_LIMIT
from ..axis.qr import MOST_SWEEPS, is_settled
from ..axis.windows import Rules
from ..filling import (
    blend,
    interpolate_by_entropy,
    interpolate_on_line,
    project_on_line,
    share_of_fit,
)
from ..simd import compiled, element, inline, inner, reassociating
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
# A term that the samples leave undetermined may add this many times its error to the result.
_LEEWAY = 10.0
# Across a thin window, a slope is refused if it would carry this many times the noise of one sample
# over the window's length. A slope between its two ends carries 1.4 times.
_NOISIEST_SLOPE = 20.0


class Terms(NamedTuple):
    """The polynomial, and what is wanted of it."""

    #: (terms, variables), the monomials, lowest degree first.
    exponents: np.ndarray
    #: (terms,), the monomial that each is one offset times.
    parents: np.ndarray
    #: (variables,), of the derivative.
    orders: np.ndarray


@reassociating
def _multivariate_weights(
    offsets: np.ndarray,
    size: int,
    terms: Terms,
    resolution: np.ndarray,
    position_error: float,
    samples: np.ndarray,
    work: np.ndarray,
) -> int:
    """Find one window's row of L, by repeated Gram-Schmidt; return the degree that it has.

    Terms that the samples leave undetermined are dropped, as long as the result does not depend
    on them. The degree stops before the first term on which it does.

    offsets : (at least `size`, variables), contiguous, in reaches, good to `position_error`.
    resolution : (variables,), in reaches: samples that spread less than this count as tied.
    samples : (`_BASIS` + terms, at least `size`); row `_WEIGHT` is given, and `_ROW` is the result.
    work : (5, terms + variables) or larger, scratch: the centre; 1 / spread; and for each
        orthonormal polynomial its wanted derivative at the target, then its largest value and its
        norm, in reaches, before it was normalised.
    """
    w, row, trial = samples[_WEIGHT], samples[_ROW], samples[_TRIAL]
    centre, inverse, functional, peaks, norms = work[0], work[1], work[2], work[3], work[4]
    exponents, parents, orders = terms
    # Centring on the heaviest sample keeps light ones from being lost in its rounding.
    heaviest, narrowest, unit, longest = 0, np.inf, 1.0, 0.0
    for i in range(size):
        trial[i], heaviest = 0.0, i if w[i] > w[heaviest] else heaviest
    for axis in range(len(orders)):
        centre[axis], spread = offsets[heaviest, axis], 0.0
        for i in range(size):
            spread = max(spread, abs(offsets[i, axis] - centre[axis]))
        is_flat = spread <= 1e-13 * abs(centre[axis]) + position_error + 1e-300
        inverse[axis] = 1.0 if is_flat else 1 / spread
        narrowest, unit = min(narrowest, 1 / inverse[axis]), unit * inverse[axis] ** orders[axis]
        longest = max(longest, spread / resolution[axis]) if resolution[axis] else longest
    negligible = ROUNDING + position_error / narrowest
    degree, is_narrow, is_thin = 0, False, False
    for j in range(len(exponents)):
        new, value, length, least = samples[_BASIS + j], 1.0, 1.0, 0.0
        for i in range(size):
            new[i] = 1.0
        for axis in range(len(orders)):
            for power in range(exponents[j, axis], 0, -1):
                for i in range(size):
                    offset = element(offsets, i * len(orders) + axis)
                    new[i] *= (offset - centre[axis]) * inverse[axis]
                differentiated = power > exponents[j, axis] - orders[axis]
                value *= inverse[axis] * (power if differentiated else -centre[axis])
                length, least = length / inverse[axis], resolution[axis]
            value *= exponents[j, axis] >= orders[axis]
        norm = largest = 0.0
        for sweep in range(MOST_SWEEPS):
            removed = norm = largest = 0.0
            for k in range(j):
                old, overlap = samples[_BASIS + k], 0.0
                for i in range(size):
                    overlap += w[i] * new[i] * old[i]
                for i in range(size):
                    new[i] -= overlap * old[i]
                value, removed = value - overlap * functional[k], removed + abs(overlap)
            for i in range(size):
                norm, largest = norm + w[i] * new[i] * new[i], max(largest, abs(new[i]))
            if largest <= negligible:
                break
            if sweep == 1 and norm < negligible**2 * w[heaviest]:
                # Heavy samples on a line leave only rounding, which would drown the light ones.
                for i in range(size):
                    new[i] *= abs(new[i]) > negligible
            elif is_settled(removed, norm, value / unit) and (sweep or norm > 1e-8 * w[heaviest]):
                break
        peaks[j], norms[j], parent = largest * length, np.sqrt(norm) * length, parents[j]
        error, scale = negligible * unit, 1.0 / np.sqrt(norm)
        is_narrow |= norms[j] < NARROW * least * norms[parent]
        is_thin |= is_narrow and j <= len(orders)
        tied = is_narrow and peaks[j] < least * peaks[parent]
        if tied and largest > negligible:
            error = least * peaks[parent] / length
        if j and (tied or not (largest > negligible and norm > 0)):
            if not abs(value) <= _LEEWAY * error:
                break
            peaks[j], norms[j], scale = peaks[parent], norms[parent], 0.0
        functional[j] = value * scale
        for i in range(size):
            new[i] *= scale
            trial[i] += w[i] * new[i] * functional[j]
        # The powers of the last coordinate alone end each degree.
        if not j or exponents[j, -1] == degree + 1:
            degree += j > 0
            for i in range(size):
                row[i] = trial[i]
    order, length, squares = 0, 0.0, 0.0
    for axis in range(len(orders)):
        order, length = order + orders[axis], length + orders[axis] * resolution[axis] * longest
    if is_thin and order == 1:
        for i in range(size):
            squares += (row[i] * length) ** 2
    return 0 if squares > _NOISIEST_SLOPE**2 else degree


@inner
def _interpolate_in_window(
    window: WindowSamples,
    size: int,
    mask: SampleMask,
    row: int,
    samples: np.ndarray,
    work: np.ndarray,
) -> None:
    """Put the weights of the interpolant in row `_TRIAL` of `samples`, and spoil row `_WEIGHT`."""
    weights, out = samples[_WEIGHT], samples[_TRIAL]
    if project_on_line(window.offsets, size, ROUNDING + mask.position_error[row], out):
        for i in range(size):
            weights[i] = element(mask.weights, window.places[i])
        interpolate_on_line(out, weights, size, out)
    else:
        interpolate_by_entropy(window.offsets, weights, size, out, work)


class Corners(NamedTuple):
    """The interpolants of some targets, as arrays of shape (targets, variables + 1)."""

    samples: np.ndarray
    weights: np.ndarray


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


class Floats(NamedTuple):
    """A 1-D array of either precision, as one type, so that the long loops compile only once."""

    #: One of these is empty.
    single: np.ndarray
    double: np.ndarray

    @classmethod
    def of(cls, flat: np.ndarray, writeable: bool) -> "Floats":
        kinds = np.float32, np.float64
        both = cls(*(flat.view() if flat.dtype == kind else np.empty(0, kind) for kind in kinds))
        assert len(both.single) + len(both.double) == len(flat)
        both.single.flags.writeable = both.double.flags.writeable = writeable
        return both


@inline
def _read(floats: Floats, at: int) -> float:
    return floats.single[at] if len(floats.single) else floats.double[at]


@inline
def _write(floats: Floats, at: int, value: float) -> None:
    if len(floats.single):
        floats.single[at] = value
    else:
        floats.double[at] = value


class Places(NamedTuple):
    """Element (row, column) of a panel is `flat[base + rows[row] + columns[column]]`."""

    #: 1-D, all series: an array, or `Floats` for `refit_multivariate`.
    flat: Any
    #: (series,), (rows,) and (columns,): flat offsets. Columns that do not exist are `ABSENT`.
    bases: np.ndarray
    rows: np.ndarray
    columns: np.ndarray


class Workspace(NamedTuple):
    """Space to fit one window."""

    window: WindowSamples
    #: (`_BASIS` + terms, room) and (5 + variables, terms + variables); see `_multivariate_weights`.
    samples: np.ndarray
    work: np.ndarray
    #: (room,), where each sample is read.
    sources: np.ndarray

    @classmethod
    def of(cls, window: WindowSamples, terms: Terms) -> "Workspace":
        count, variables = len(terms.exponents), len(terms.orders)
        room = len(window.places) + variables + 1
        work = np.empty((5 + variables, count + variables))
        return cls(window, np.empty((_BASIS + count, room)), work, np.empty(room, np.int64))


@compiled
def refit_multivariate(
    failed: np.ndarray,
    stencil: Stencil,
    mask: SampleMask,
    rules: Rules,
    terms: Terms,
    scales: np.ndarray,
    resolution: np.ndarray,
    corners: Corners,
    adaptive: bool,
    measure: int,
    length: int,
    space: Workspace,
    values: Places,
    out: Places,
    waiting: np.ndarray,
) -> None:
    """Fit some targets one window at a time, for all the series that share the mask.

    failed : 1-D, the targets, each as `row * stencil.columns + column`.
    scales : (rows of targets,), the factors from a derivative per reach to one per unit.
    resolution : (rows of targets, variables), see `_multivariate_weights`.
    corners : for each of `failed`, or for none.
    adaptive : a window need not enclose its target, so cannot give the interpolant itself.
    measure : `ESTIMATE` or one of those beside it; for `ROWS` each result is `length` numbers.
    values, out : where the panel's samples are read, and the targets' results are written.
    waiting : like `failed`, all False; marks those that were left out for want of `corners`.
    """
    window, samples, work, sources = space
    orders = terms.orders
    weights, shares = samples[_WEIGHT], samples[_ROW]
    for k, target in enumerate(failed):
        row, x = divmod(target, stencil.columns)
        size = list_valid_samples(stencil, mask.valid, row, x, len(window.places), window)
        own, used = stencil.own[row] + x, 0
        owned = element(mask.valid, own) > 0
        for i in range(size):
            place, coincides = window.places[i], True
            for axis in range(len(orders)):
                coincides &= window.offsets[i, axis] == 0
            owned |= coincides
            weight = window.kernel[i] * element(mask.weights, place)
            if weight > 0:
                window.places[used] = place
                for axis in range(len(orders)):
                    window.offsets[used, axis] = window.offsets[i, axis]
            if weight > 0 or not used:  # Until one has weight, keep them all for the median.
                line = place // stencil.width
                at = used if weight > 0 else i
                sources[at] = values.rows[line] + values.columns[place - line * stencil.width]
                weights[at], used = weight, used + (weight > 0)
        degree = 0
        if used:
            error = mask.position_error[row]
            degree = _multivariate_weights(
                window.offsets, used, terms, resolution[row], error, samples, work
            )
        if used and rules.degree and not owned and rules.noise_limit <= NOISE_LIMIT:
            share = share_of_fit(shares, used, rules.noise_limit) if degree == rules.degree else 0.0
            if share < 1 and not adaptive:
                _interpolate_in_window(window, used, mask, row, samples, work)
                blend(shares, samples[_TRIAL], used, share)
            elif share < 1 and not len(corners.samples):
                waiting[k] = True
                continue
            elif share < 1:
                for i in range(used):
                    samples[_TRIAL, i] = 0.0
                for i in range(len(orders) + 1):
                    sources[used] = corners.samples[k, i] + values.columns[x]
                    shares[used], samples[_TRIAL, used] = 0.0, corners.weights[k, i]
                    used += 1
                blend(shares, samples[_TRIAL], used, share)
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
                    _write(out.flat, to + i, total)
            for i in range(used):
                share, value = shares[i] * scales[row], _read(values.flat, base + sources[i])
                low, high = min(low, value), max(high, value)
                if measure == ROWS:
                    at = to + sources[i] % length
                    _write(out.flat, at, _read(out.flat, at) + share)
                elif measure == LEVERAGE:
                    total += share * (sources[i] == own_source)
                else:
                    total += share * value * (share if measure == SQUARES else 1.0)
            if measure == ESTIMATE and size and not rules.deriv:
                if not used:  # Robustness has rejected the whole window: take its median.
                    for i in range(size):
                        shares[i] = _read(values.flat, base + sources[i])
                    _shell_sort(shares, weights, size)
                    total = shares[(size - 1) // 2] / 2 + shares[size // 2] / 2
                elif not degree:  # Rounding must not take a mean out of its samples' range.
                    total = min(max(total, low), high)
            if measure != ROWS:
                _write(out.flat, to, total)


@compiled
def list_windows(
    targets: np.ndarray,
    stencil: Stencil,
    mask: SampleMask,
    window: WindowSamples,
    values: Places,
    sources: np.ndarray,
    kernel: np.ndarray,
) -> None:
    """List the valid samples of some `targets`, which are numbered as for `refit_multivariate`.

    sources, kernel : (targets, room), all 0; receive each sample's offset from the base of
        `values`, and its kernel weight.
    """
    for k, target in enumerate(targets):
        row, x = divmod(target, stencil.columns)
        for i in range(list_valid_samples(stencil, mask.valid, row, x, len(window.places), window)):
            line, column = divmod(window.places[i], stencil.width)
            sources[k, i] = values.rows[line] + values.columns[column]
            kernel[k, i] = window.kernel[i]
