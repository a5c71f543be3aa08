"""Windows whose columns are collinear, or nearly so.

Every output is a linear function of the coefficients. It is NaN just where it depends on a
combination of them that the window leaves undetermined.
"""

import numpy as np
from numpy.polynomial import legendre

from ..._model.options import NOISE_LIMIT, Fit
from ..allowance import Rules
from ..axis.windows import Windows
from ..filling import interpolate_on_lines, shares_by_kernel

# Among columns of unit length, a singular value below this is zero. R's `lm` has 1e-7.
_COLLINEAR = 3e-7
# A Gram matrix gives eigenvalues down to this to full accuracy.
_SMALLEST_EIGENVALUE = 1e-5
_UNDETERMINED = 1e-5
# A term that varies by less than its rounding is constant.
_LEAST_VARIATION = 1e-6
# A blend of a polynomial has a sum of squared weights below 1.9. Above this, the terms are being
# extrapolated, as harmonics are to a season that is never seen, and the target is left missing.
_NOISIEST_FILL = 2.0


def column_lengths(squares: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """What to divide the columns (last axis) by; the last ones were centred on `centres`."""
    floors = np.zeros_like(squares)
    floors[:, squares.shape[1] - centres.shape[1] :] = _LEAST_VARIATION * centres
    return np.sqrt(np.maximum(squares + floors**2 * squares[:, :1], 1e-280))


def _project(wanted: np.ndarray, axes: np.ndarray, inverses: np.ndarray) -> np.ndarray:
    """Functionals along `axes`, times `inverses`; NaN if they lean on one with inverse 0."""
    along = wanted @ axes
    leaning = np.abs(along * (inverses == 0)[:, None]).max(axis=2)
    undetermined = ~(leaning <= _UNDETERMINED * np.abs(along).max(axis=2))
    return np.where(undetermined[..., None], np.nan, along * inverses[:, None])


def from_moments(
    gram: np.ndarray, lengths: np.ndarray, wanted: np.ndarray, powers: int
) -> np.ndarray:
    """`wanted` times the pseudo-inverse of each Gram matrix.

    NaN where the rank is not clear, or the first `powers` columns, the polynomial, are deficient.
    """
    scaled = np.nan_to_num(gram / lengths[:, None] / lengths[:, :, None], posinf=0, neginf=0)
    values, axes = np.linalg.eigh(scaled)
    kept = values > _COLLINEAR**2
    inverses = np.divide(1, values, out=np.zeros_like(values), where=kept)
    inverses[(kept & (values < _SMALLEST_EIGENVALUE)).any(axis=1)] = np.nan
    inverses[np.linalg.eigvalsh(scaled[:, :powers, :powers])[:, 0] < _SMALLEST_EIGENVALUE] = np.nan
    return _project(wanted / lengths[:, None], axes, inverses) @ axes.mT / lengths[:, None]


def from_samples(
    positions: np.ndarray,
    weights: np.ndarray,
    inside: np.ndarray,
    terms: np.ndarray,
    own_terms: np.ndarray,
    windows: Windows,
    allowed: np.ndarray,
    fit: Fit,
    rules: Rules,
) -> np.ndarray:
    """Each sample's weight in each output, of shape (windows, outputs, samples).

    positions, weights : (windows, samples); `terms` has a further axis.
    inside : likewise, whether a sample is in the window itself, and not just its outer range.
    own_terms : (windows, terms), at the targets.
    """
    distance = np.abs(positions - windows.target[:, None]) * windows.inverse[:, None]
    kernel = fit.window.kernel(np.where(distance < windows.edge[:, None], distance, 1.0))
    given, weights = weights, weights * kernel * inside
    used, count = weights > 0, terms.shape[2]
    roots = np.sqrt(weights / weights.max(axis=1, keepdims=True), where=used, out=0 * weights)
    reached = np.maximum.accumulate(np.where(used, positions, -np.inf), axis=1)
    distinct = used[:, 0] + (reached[:, 1:] > reached[:, :-1]).sum(axis=1)
    low = positions[np.arange(len(used)), used.argmax(axis=1)]
    half = np.where(distinct > 1, (reached[:, -1] - low) / 2, 1.0)
    offsets = np.where(used, (positions - low[:, None]) / half[:, None] - 1, 0)
    at = (windows.target - low) / half - 1
    centres = terms[np.arange(len(used)), weights.argmax(axis=1)]
    polynomials = legendre.legvander(offsets, fit.degree)
    columns = np.concatenate([polynomials, terms - centres[:, None]], axis=2) * roots[..., None]

    size = fit.degree + 1
    wanted = np.zeros((len(used), 2 + count, size + count))
    wanted[:, 0] = np.concatenate([legendre.legvander(at, fit.degree), own_terms - centres], axis=1)
    derivatives = legendre.legval(at, legendre.legder(np.eye(size), fit.deriv))
    wanted[:, 1, :size] = (derivatives / (half * rules.unit) ** fit.deriv).T
    wanted[:, 1, size:] = 0 if fit.deriv else -centres
    wanted[:, 2:, size:] = np.eye(count)

    degrees, last = np.zeros(len(used), int), low
    for _ in range(fit.degree):  # Each degree takes one more position, clear of the last.
        clear = used & (positions > (last + 2 * windows.resolution)[:, None])
        last = np.where(clear, positions, np.inf).min(axis=1)
        degrees += last < np.inf
    rows = _pseudo_invert(columns, centres, wanted, degrees, size) * roots[:, None]
    rows[degrees < fit.deriv, 1] = np.nan
    share = np.minimum(NOISE_LIMIT / (rows[:, 0] ** 2).sum(axis=1), 1)
    if fit.degree > 1:
        starts, less = np.arange(len(used) + 1) * used.shape[1], np.empty(len(used))
        shares_by_kernel(rows[:, 0].ravel(), (kernel * used).ravel(), starts, NOISE_LIMIT, less)
        share = np.minimum(share, less)  # An undetermined estimate stays NaN.
    share *= degrees == fit.degree
    noisy = np.flatnonzero((allowed <= NOISE_LIMIT) & (share < 1))
    if len(noisy):
        line = (positions - windows.target[:, None])[noisy]
        interpolate_on_lines(line, given[noisy])
        rows[noisy] = _blend(rows[noisy], line, share[noisy], terms[noisy], own_terms[noisy], fit)
    return rows


def _blend(
    rows: np.ndarray,
    line: np.ndarray,
    share: np.ndarray,
    terms: np.ndarray,
    own_terms: np.ndarray,
    fit: Fit,
) -> np.ndarray:
    """Blend the polynomial with the `line` through what the terms leave of the nearest samples."""
    change = np.einsum("ws,wst->wt", line, own_terms[:, None] - terms)[..., None]
    interpolant = line + np.where(change != 0, change * rows[:, 2:], 0).sum(axis=1)
    shift = (1 - share[:, None]) * (interpolant - rows[:, 0])
    shift[~(((rows[:, 0] + shift) ** 2).sum(axis=1) <= _NOISIEST_FILL)] = np.nan
    rows[:, : 1 if fit.deriv else 2] += shift[:, None]
    return rows


def _pseudo_invert(
    columns: np.ndarray, centres: np.ndarray, wanted: np.ndarray, degrees: np.ndarray, size: int
) -> np.ndarray:
    place = np.arange(columns.shape[2])
    present = ((place <= degrees[:, None]) | (place >= size))[:, None]
    lengths = column_lengths(np.einsum("wsc,wsc->wc", columns, columns), centres)[:, None]
    left, values, right = np.linalg.svd(columns * (present / lengths), full_matrices=False)
    inverses = np.divide(1, values, out=np.zeros_like(values), where=values > _COLLINEAR)
    return _project(wanted * present / lengths, right.mT, inverses) @ left.mT
