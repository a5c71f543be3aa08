"""The estimator along one dimension, by plain least squares, one target at a time.

Slow on purpose, and independent of the package: every fast path is compared with this file.
Positions, bandwidths and periods are plain numbers; derivatives are per unit of position.
"""

import math
from dataclasses import dataclass

import numpy as np
import xarray as xr

#: Each kernel as a function of |u| on [0, 1].
KERNELS = {
    "epanechnikov": lambda u: 1 - u**2,
    "tricube": lambda u: (1 - u**3) ** 3,
    "gaussian": lambda u: np.exp(-0.5 * (4 * u) ** 2),
    "uniform": np.ones_like,
    "triangular": lambda u: 1 - u,
    "biweight": lambda u: (1 - u**2) ** 2,
    "triweight": lambda u: (1 - u**2) ** 3,
    "cosine": lambda u: np.sin(np.pi / 2 * (1 - u)),  # cos(pi u / 2), exactly 0 on the edge
    "exponential": lambda u: np.exp(-16 * u),
}
#: The reach in bandwidths, where it is not 1.
SUPPORTS = {"gaussian": 4, "exponential": 16}
NOISE_LIMIT = 1.5
RESOLUTION = 0.005


@dataclass
class Exact:
    """The exact fit of one series."""

    values: np.ndarray
    #: max(1, sum |L_i|) times the largest magnitude in each window: the unit of the error bound.
    scale: np.ndarray
    #: The equivalent kernels L, targets by samples; zero rows where the value is missing.
    rows: np.ndarray
    #: The robustness weights of the last pass.
    robustness: np.ndarray


def rounding(x):
    """Positions that differ by no more than this are equal: 4 ulp of the largest."""
    x = np.asarray(x)
    if x.dtype.kind != "f":
        x = x.astype(float)
    return 4 * float(np.spacing(np.abs(x[np.isfinite(x)]).max(initial=0)))


def least_squares_row(offsets, weights, degree, deriv=0):
    """The weights that give a fitted polynomial's derivative at offset 0."""
    # Powers about the window's middle, heaviest rows first, keep QR accurate to degree 10.
    middle, half = (offsets.max() + offsets.min()) / 2, np.ptp(offsets) / 2 or 1.0
    order = np.argsort(-weights)
    root = np.sqrt(weights[order])
    design = np.vander((offsets[order] - middle) / half, degree + 1, increasing=True)
    q, r = np.linalg.qr(root[:, None] * design)
    at_target = [
        math.perm(power, deriv) * (-middle / half) ** max(power - deriv, 0) / half**deriv
        for power in range(degree + 1)
    ]
    row = np.empty(len(offsets))
    row[order] = root * (q @ (np.linalg.inv(r).T @ at_target))
    return row


def nearest_offsets(x, target, period):
    """The offset of each sample or, on a periodic axis, of its nearest image."""
    offsets = x - target
    return offsets - period * np.round(offsets / period) if period else offsets


def window(x, target, bandwidth, neighbors, kernel, period, tolerance):
    """The samples with positive kernel weight: their indices, offsets and kernel weights."""
    index, offsets = np.arange(len(x)), nearest_offsets(x, target, period)
    kth = np.sort(np.abs(offsets))[min(neighbors, len(x)) - 1] if neighbors else 0.0
    radius = max(bandwidth, kth)
    reach = radius * SUPPORTS.get(kernel, 1)
    if period:
        turns = np.arange(-int(reach / period) - 1, int(reach / period) + 2)
        index, offsets = np.tile(index, len(turns)), (offsets + period * turns[:, None]).ravel()
    inside = np.abs(offsets) <= reach + tolerance
    index, offsets = index[inside], offsets[inside]
    on_edge = np.abs(offsets) >= reach - tolerance
    if reach <= tolerance or (on_edge.all() and kth >= reach - tolerance):
        return index, offsets, np.ones(len(index))
    u = np.where(on_edge, 1.0, np.abs(offsets) / reach)
    weights = np.asarray(KERNELS.get(kernel, kernel)(u), float)
    return index[weights > 0], offsets[weights > 0], weights[weights > 0]


def gap_length(x, everywhere, target, period):
    """The length of the gap between valid positions `x` that holds the target."""
    if period:
        return ((x - target) % period).min() + ((target - x) % period).min()
    before, after = x[x < target], x[x > target]
    start = before.max() if len(before) else min(np.nanmin(everywhere), target)
    stop = after.min() if len(after) else max(np.nanmax(everywhere), target)
    return stop - start


def robustness_weights(residuals, y, last_scale):
    """Cleveland's bisquare weights and their scale, or None when every residual is zero."""
    size = np.abs(residuals)
    zero = max(1e-7 * size.mean(), 1e-11 * np.median(np.abs(y)))
    if (6 * size <= zero).all():
        return None
    scale = 6 * np.median(size)
    if scale <= zero:
        scale = min(6 * np.median(size[6 * size > zero]), last_scale)
    size = np.where(6 * size <= zero, 0, size)
    return (1 - np.minimum(size / scale, 1) ** 2) ** 2, scale


def median_row(y, weights, robustness):
    """The weights of the weighted median, if rejected samples hold most weight; else None."""
    if weights[robustness == 0].sum() <= weights.sum() / 2 * (1 + 1e-9):
        return None
    order, row = np.argsort(y, kind="stable"), np.zeros(len(y))
    below = weights[order].cumsum() / weights.sum()
    np.add.at(row, order[np.searchsorted(below, [0.5 - 5e-10, 0.5 + 5e-10])], 0.5)
    return row


def median_of(y, weights, robustness):
    """That median, for each part of complex values, and the real part's row; or None."""
    if (row := median_row(y.real, weights, robustness)) is None:
        return None
    imaginary = 1j * median_row(y.imag, weights, robustness) @ y.imag if y.dtype.kind == "c" else 0
    return row @ y.real + imaginary, row


def line_row(offsets, weights, tolerance):
    """The weights of the straight line between the nearest samples on each side of 0."""
    ends = [
        side[np.abs(side).argmin()]
        for side in (offsets[offsets < 0], offsets[offsets > 0])
        if len(side)
    ]
    shares = np.abs(ends[::-1]) / np.abs(ends).sum()
    tied = [weights * (np.abs(offsets - end) <= tolerance) for end in ends]
    return sum(share * part / part.sum() for share, part in zip(shares, tied, strict=True))


def share_of_fit(row, kernel, degree):
    """How much of a filled value is the fit's, and not the interpolant's."""
    return min(1, NOISE_LIMIT / (row @ (row * kernel.max() / kernel if degree > 1 else row)))


def resolved_degree(offsets, weights, degree, resolution):
    """The degree before the first orthogonal polynomial that rests on nearly tied samples."""
    offsets, root = offsets - offsets[weights.argmax()], np.sqrt(weights)
    basis, narrow = np.ones((len(offsets), 1)) / np.linalg.norm(root), False
    for reached in range(degree):
        new = offsets * basis[:, -1]
        for _ in range(4):
            new = new - basis @ (basis.T @ (weights * new))
        norm = np.linalg.norm(root * new)
        narrow |= norm < 10 * resolution
        if narrow and np.abs(new).max() < resolution * np.abs(basis[:, -1]).max():
            return reached
        basis = np.column_stack([basis, new / norm])
    return degree


def reference(
    x,
    y,
    bandwidth=None,
    *,
    neighbors=None,
    frac=None,
    degree=1,
    kernel="epanechnikov",
    deriv=0,
    weights=None,
    iterations=0,
    period=None,
    at=None,
    fill_gaps=False,
    max_gap=None,
    extrapolate=False,
    min_periods=1,
    only=None,
):
    """Fit one series, at its own positions or `at`; `only` picks some of those targets.

    `bandwidth` is a number or one per target. `frac` gives `neighbors` as LOWESS does.
    """
    tolerance = rounding(x)
    all_x = np.asarray(x, float)
    all_y = np.asarray(y, complex if np.iscomplexobj(y) else float)
    all_w = np.ones(len(all_x)) if weights is None else np.asarray(weights, float)
    valid = np.isfinite(all_x) & np.isfinite(all_y) & (all_w > 0)
    x, y, w = all_x[valid], all_y[valid], all_w[valid]
    if frac is not None:
        neighbors = max(math.floor(frac * len(x) + 1e-7), 2)
    targets = all_x if at is None else np.asarray(at, float)
    radii = np.broadcast_to(0.0 if bandwidth is None else bandwidth, targets.shape)
    nothing = np.nan, np.nan, np.zeros(len(x))

    def fit(target, radius, robustness, deriv, min_periods, last=False):
        index, offsets, near = window(x, target, radius, neighbors, kernel, period, tolerance)
        if len(index) < max(min_periods, 1):
            return nothing
        filled = np.abs(nearest_offsets(x, target, period)).min() > tolerance
        if filled and max_gap is not None:
            if gap_length(x, all_x, target, period) > max_gap + tolerance:
                return nothing
        if filled and not extrapolate:
            around = x - target if neighbors else offsets
            if not (around.min() < 0 < around.max() or (neighbors and period)):
                return nothing
        largest = np.abs(y[index]).max()
        total = near * w[index] * robustness[index]
        if last and (median := median_of(y[index], near * w[index], robustness[index])):
            return nothing if deriv else (median[0], largest, np.bincount(index, median[1], len(x)))
        if not total.any():
            return nothing if deriv else (np.median(y[index]), largest, nothing[2])
        index, offsets, near, total = (one[total > 0] for one in (index, offsets, near, total))
        supported = min(degree, np.count_nonzero(np.diff(np.sort(offsets)) > tolerance))
        if deriv:
            distances = np.sort(np.abs(nearest_offsets(x, target, period)))
            reach = max([radius, *distances[: neighbors or 0]]) * SUPPORTS.get(kernel, 1)
            extent = np.inf if period else np.ptp(all_x[np.isfinite(all_x)])
            supported = resolved_degree(offsets, total, supported, RESOLUTION * min(reach, extent))
        if deriv > supported:
            return nothing
        row = least_squares_row(offsets, total, supported, deriv)
        share = share_of_fit(row, near, degree) if supported == degree else 0
        if filled and not extrapolate and not deriv and share < 1:
            ends, around = index, offsets
            if neighbors:
                turns = [-period, 0, period] if period else [0]
                ends = np.tile(np.flatnonzero(robustness), len(turns))
                around = nearest_offsets(x[ends], target, period) + np.repeat(
                    turns, len(ends) // len(turns)
                )
            line = line_row(around, (w * robustness)[ends], tolerance)
            index, row = np.r_[index, ends], np.r_[share * row, (1 - share) * line]
            largest = max(largest, np.abs(y[ends[line > 0]]).max())
        scale = max(1, np.abs(row).sum()) * largest
        return row @ y[index], scale, np.bincount(index, row, len(x))

    robustness, scale = np.ones(len(x)), np.inf
    for _ in range(iterations if len(x) else 0):
        own = radii[valid] if at is None else np.full(len(x), radii[0])
        fitted = [fit(*pair, robustness, 0, 1)[0] for pair in zip(x, own, strict=True)]
        update = robustness_weights(y - fitted, y, scale)
        if update is None:
            break
        robustness, scale = update

    picked = np.arange(len(targets))[slice(None) if only is None else only]
    exact = Exact(
        values=np.full(len(picked), np.nan, y.dtype),
        scale=np.full(len(picked), np.nan),
        rows=np.zeros((len(picked), len(all_x))),
        robustness=np.full(len(all_x), np.nan),
    )
    exact.robustness[valid] = robustness
    for place, i in enumerate(picked):
        wanted = at is not None or fill_gaps or valid[i]
        if wanted and len(x) and np.isfinite(targets[i]):
            result = fit(targets[i], radii[i], robustness, deriv, min_periods, last=True)
            exact.values[place], exact.scale[place], exact.rows[place, valid] = result
    return exact


def assert_within_bound(actual, exact, context=""):
    """Missing in the same places, and within the promised error everywhere else."""
    actual = np.asarray(actual)
    np.testing.assert_array_equal(
        np.isnan(actual), np.isnan(exact.values), f"missing in other places {context}"
    )
    bound = (3e-6 if actual.dtype in (np.float32, np.complex64) else 1e-9) * exact.scale
    wrong = np.flatnonzero(np.abs(actual - exact.values) > bound)
    assert not len(wrong), (
        f"{len(wrong)} of {len(actual)} targets are off {context}: at {wrong[:4]} got "
        f"{actual[wrong[:4]]}, exact {exact.values[wrong[:4]]}, bound {bound[wrong[:4]]}"
    )


def assert_exact(result, data, dim, bandwidth=None, *, x=None, series=None, only=None, **options):
    """Compare a smoothed DataArray with `reference`, series by series.

    `x` defaults to the coordinate. It, `bandwidth` and `weights` may be DataArrays that broadcast
    against the data. `series` limits the check to that many evenly spread series, or to those
    with the given flat indices, and `only` to some of the targets.
    """
    others = [name for name in data.dims if name != dim]
    shape = [data.sizes[name] for name in others]
    count = math.prod(shape)
    if series is None or isinstance(series, int):
        series = np.unique(np.linspace(0, count - 1, series or count).round().astype(int))
    result = result.compute()
    inputs = {"x": data[dim] if x is None else x, "y": data, "bandwidth": bandwidth} | options
    inputs = {k: v.compute() if isinstance(v, xr.DataArray) else v for k, v in inputs.items()}
    for flat in series:
        cell = dict(zip(others, np.unravel_index(flat, shape), strict=True))
        own = {
            name: value.variable.isel(cell, missing_dims="ignore").values
            if isinstance(value, xr.DataArray)
            else value
            for name, value in inputs.items()
        }
        if own.get("weights") is not None:
            own["weights"] = np.broadcast_to(own["weights"], data.sizes[dim])
        actual = result.variable.isel(cell).values[slice(None) if only is None else only]
        assert_within_bound(actual, reference(**own, only=only), f"in series {flat}")
