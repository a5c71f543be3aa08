"""The estimator in several dimensions, one target at a time, independent of the package."""

import itertools
import math

import numpy as np
from scipy.optimize import linprog, nnls

from reference import (
    KERNELS,
    SUPPORTS,
    Exact,
    line_row,
    median_of,
    robustness_weights,
    share_of_fit,
)

RADIUS = 6_371_000.0
TIE = 1e-11


def azimuthal_offsets(lon, lat, lon0, lat0):
    """Metres to the east and north of a point, by the haversine and bearing formulas."""
    turn, lat, lat0 = np.radians(lon - lon0), np.radians(lat), np.radians(lat0)
    haversine = np.sin((lat - lat0) / 2) ** 2 + np.cos(lat) * np.cos(lat0) * np.sin(turn / 2) ** 2
    distance = 2 * RADIUS * np.arcsin(np.sqrt(haversine.clip(0, 1)))
    bearing = np.arctan2(
        np.cos(lat) * np.sin(turn),
        np.sin(lat - lat0) + 2 * np.sin(lat0) * np.cos(lat) * np.sin(turn / 2) ** 2,
    )
    return np.column_stack([distance * np.sin(bearing), distance * np.cos(bearing)])


def band_areas(lat):
    """The areas of rows of cells on an even grid of latitudes."""
    half = abs(lat[1] - lat[0]) / 2
    edges = np.radians(np.clip([lat - half, lat + half], -90, 90))
    return np.sin(edges[1]) - np.sin(edges[0])


def encloses(offsets):
    system = np.vstack([offsets.T / (np.abs(offsets).max() or 1), np.ones(len(offsets))])
    wanted = np.r_[np.zeros(offsets.shape[1]), 1]
    return np.linalg.norm(system @ nnls(system, wanted)[0] - wanted) < 1e-9


def least_squares_row(offsets, weights, degree, orders):
    """The weights that give a fitted polynomial's derivative at 0; None if it is undetermined."""
    powers = [p for p in np.ndindex(*[degree + 1] * offsets.shape[1]) if sum(p) <= degree]
    spread = np.abs(offsets).max() or 1.0
    design = np.prod((offsets[:, None] / spread) ** np.array(powers), axis=-1)
    rank, wanted = (
        np.linalg.matrix_rank(design, tol=1e-10),
        np.eye(len(powers))[powers.index(tuple(orders))],
    )
    if rank < len(powers):  # Keep the combinations of terms that the samples determine.
        axes = np.linalg.svd(design, full_matrices=False)[2][:rank]
        if np.abs(wanted - wanted @ axes.T @ axes).max() > 1e-8:
            return None
        design, wanted = design @ axes.T, axes @ wanted
    order, row = np.argsort(-weights), np.empty(len(weights))
    root = np.sqrt(weights[order])
    q, r = np.linalg.qr(root[:, None] * design[order])
    row[order] = root * (q @ (wanted @ np.linalg.inv(r)))
    return row * math.prod(map(math.factorial, orders)) / spread ** sum(orders)


def entropy_row(offsets, prior, weights):
    """The weights nearest to prior / distance^2, in relative entropy, that reproduce planes."""
    _, sizes, axes = np.linalg.svd(offsets, full_matrices=False)
    if (sizes[1:] < 1e-9 * sizes[0]).all():
        return line_row(offsets @ axes[0], weights, TIE)
    row = prior / (offsets**2).sum(axis=1)
    for _ in range(300):
        row /= row.sum()
        mean = row @ offsets
        if np.abs(mean).max() < 1e-14 * sizes[0]:
            break
        tilt = offsets @ np.linalg.lstsq((offsets - mean).T * row @ (offsets - mean), mean)[0]
        row *= np.exp(-tilt / max(1, -tilt[row > 1e-200].min() / 2)).clip(max=10)
    return row / row.sum()


def delaunay_row(offsets, costs):
    """The weights of the Delaunay simplex round 0; None if samples on its sphere leave a choice."""
    system = np.vstack([np.ones(len(offsets)), offsets.T])
    wanted = np.eye(len(system))[0]
    best = linprog(costs, A_eq=system, b_eq=wanted)
    corners, row = best.lower.marginals < 1e-5 * costs.min(), np.zeros(len(costs))
    if corners.sum() > len(system):
        return None
    row[corners] = np.linalg.lstsq(system[:, corners], wanted)[0]
    return row


def is_across_a_line(offsets, weights, row, orders, lengths):
    """Whether a slope rests on a thin window's width. `lengths` are the reach, or less, by axis."""
    if sum(orders) != 1 or len(offsets) <= len(orders) or not lengths.all():
        return False
    scaled = offsets / lengths
    design = np.c_[np.ones(len(scaled)), scaled] * np.sqrt(weights / weights.sum())[:, None]
    widths = np.abs(np.diag(np.linalg.qr(design, "r")))
    longest = np.abs(scaled - scaled[weights.argmax()]).max()
    return widths.min() < 0.05 and np.linalg.norm(row) * (lengths @ orders) * longest > 20


def brute_force(
    coordinates,
    values,
    bandwidth=None,
    *,
    sphere=False,
    neighbors=None,
    degree=1,
    kernel="epanechnikov",
    deriv=None,
    weights=1.0,
    iterations=0,
    period=None,
    at=None,
    fill_gaps=False,
    extrapolate=False,
    min_periods=1,
    radii=1.0,
    only=None,
):
    """Fit one map; the result is flat. On the sphere, longitude and latitude come first.

    `bandwidth`, `deriv`, `period` and `at` have an item per coordinate; lengths are in metres.
    """
    *columns, all_y, all_w = map(np.ravel, np.broadcast_arrays(*coordinates, values, weights))
    everywhere, count = np.column_stack(columns).astype(float), len(columns)
    valid = np.isfinite(all_y) & (all_w > 0) & np.isfinite(everywhere).all(axis=1)
    x, y, w = everywhere[valid], all_y[valid].astype(np.result_type(all_y, float)), all_w[valid]
    targets = everywhere
    if at is not None:
        targets = np.column_stack([np.ravel(one) for one in np.broadcast_arrays(*at)])
    scales = np.broadcast_to(1.0 if bandwidth is None else bandwidth, count)
    radii = np.broadcast_to(np.ravel(radii) * (bandwidth is not None), len(targets))
    periods = np.array(period or [0] * count)
    turns = np.array(list(itertools.product(*(range(-4, 5) if p else [0] for p in periods))))
    plain = (0,) * count

    def fit(target, radius, robustness, orders, needed, last=False):
        offsets = x - target
        if sphere:
            offsets[:, :2] = azimuthal_offsets(x[:, 0], x[:, 1], *target[:2])
            offsets[np.hypot(*offsets[:, :2].T) < 1e-6, :2] = 0  # A pole is one point.
        around = (offsets + (turns * periods)[:, None]).reshape(-1, count) / scales
        index, distance = np.tile(np.arange(len(x)), len(turns)), np.linalg.norm(around, axis=1)
        tie, k = TIE * distance.max(), neighbors
        if neighbors == "enclosing":
            ranked = around[np.argsort(distance)]
            k = next((k for k in range(1, len(x)) if encloses(ranked[:k])), len(x))
        radius = max(radius, np.sort(distance)[min(k, len(x)) - 1]) if k else radius
        reach, parts = radius * SUPPORTS.get(kernel, 1), distance[:, None]
        if kernel == "gaussian":
            arcs = [np.hypot(*around[:, :2].T)] if sphere else []
            parts = np.column_stack([*arcs, np.abs(around[:, 2 * sphere :])])
        inside = (parts <= reach + tie).all(axis=1)
        u = np.where(parts[inside] >= reach - tie, 1.0, parts[inside] / (reach or 1))
        near = np.prod(KERNELS.get(kernel, kernel)(u), axis=1)
        if k and (u == 1).all():
            near = np.ones(len(near))
        index, offsets, near = index[inside][near > 0], around[inside][near > 0], near[near > 0]
        if len(index) < max(needed, 1):
            return None
        filled = distance.min() > tie and not extrapolate
        if filled and not encloses(around if k else offsets):
            return None
        largest, total = np.abs(y[index]).max(), near * w[index] * robustness[index]
        if last and (median := median_of(y[index], near * w[index], robustness[index])):
            return (
                None if any(orders) else (median[0], largest, np.bincount(index, median[1], len(x)))
            )
        if not total.any():
            return None if any(orders) else (np.median(y[index]), largest, 0)
        index, offsets, near, total = (one[total > 0] for one in (index, offsets, near, total))
        row = None
        for trial in range(sum(orders), degree + 1):
            better = least_squares_row(offsets, total, trial, orders)
            if better is None:
                break
            row = better / np.prod(scales ** np.array(orders, float))
        extents = np.ptp(around, axis=0)
        extents[: 2 * sphere] = extents[:2].max()
        if row is None or is_across_a_line(
            offsets, total, row * (scales @ orders), orders, np.minimum(extents, reach)
        ):
            return None
        share = 0 if better is None else share_of_fit(row, near, degree)
        if filled and not any(orders) and share < 1:
            ends = np.tile(np.arange(len(x)), len(turns)) if k else index
            if k:
                kept = robustness[ends] > 0
                ends, offsets = ends[kept], around[kept]
            if not encloses(offsets):  # The passes rejected one side: any value nearby will do.
                return y[index].mean(), np.inf, 0
            if k:
                costs = (offsets**2).sum(axis=1)
                if sphere:  # Chords, and their parts in the tangent plane.
                    arcs = np.hypot(*offsets[:, :2].T) * scales[0] / RADIUS
                    costs += ((2 * np.sin(arcs / 2)) ** 2 - arcs**2) * (RADIUS / scales[0]) ** 2
                    offsets[:, :2] *= np.sinc(arcs / np.pi)[:, None]
                size = np.sqrt(costs.min())
                other = delaunay_row(offsets / size, costs / size**2)
            else:
                other = entropy_row(offsets, total, (w * robustness)[index])
            if other is None:
                return y[index].mean(), np.inf, 0
            index, row = np.r_[index, ends], np.r_[share * row, (1 - share) * other]
            largest = max(largest, np.abs(y[ends[other > 0]]).max())
        gain = np.abs(row).sum() if any(orders) else max(1, np.abs(row).sum())
        return row @ y[index], gain * largest, np.bincount(index, row, len(x))

    robustness, scale = np.ones(len(x)), np.inf
    for _ in range(iterations):
        fitted = [fit(target, radii[0], robustness, plain, 1)[0] for target in x]
        if (update := robustness_weights(y - fitted, y, scale)) is None:
            break
        robustness, scale = update
    picked = np.arange(len(targets))[slice(None) if only is None else only]
    missing = np.full(len(picked), np.nan)
    exact = Exact(missing.astype(y.dtype), missing, np.zeros((len(picked), len(all_y))), robustness)
    for place, i in enumerate(picked):
        if len(x) and np.isfinite(targets[i]).all() and (at is not None or fill_gaps or valid[i]):
            if result := fit(targets[i], radii[i], robustness, deriv or plain, min_periods, True):
                exact.values[place], exact.scale[place], exact.rows[place, valid] = result
    return exact
