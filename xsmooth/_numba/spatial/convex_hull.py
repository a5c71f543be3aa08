"""Whether samples enclose a target: by Qhull for a whole series, by Wolfe's method for a window."""

import numpy as np
from scipy.spatial import ConvexHull

from ..simd import compiled, element, inline, inner, keep_small, store_run

#: Distances to a hull below this, in units of the samples' spread, are rounding.
ROUNDING = 1e-10
_NO_CORNER = -1


def inside_hull(points: np.ndarray, targets: np.ndarray, tolerance: float) -> np.ndarray:
    """Whether each target lies in the points' convex hull, which may be flat.

    Both have shape (count, dimensions). Qhull gets only the principal axes along which the points
    extend, since it refuses flat input.
    """
    centre = points.mean(axis=0)
    points, targets = points - centre, targets - centre
    spread = np.abs(points).max(initial=0)
    axes = np.linalg.eigh(points.T @ points)[1]
    points, targets = points @ axes, targets @ axes
    low, high, slack = points.min(axis=0), points.max(axis=0), tolerance + ROUNDING * spread
    inside = ((targets >= low - slack) & (targets <= high + slack)).all(axis=1)
    extended = high - low > slack
    if np.count_nonzero(extended) > 1 and len(targets):
        facets = ConvexHull(points[:, extended] / (high - low)[extended]).equations
        facets[:, :-1] /= (high - low)[extended]
        facets /= np.linalg.norm(facets[:, :-1], axis=1, keepdims=True)
        # Only the facets that cut the targets' bounding box can have one beyond them.
        normals, some = facets[:, :-1], targets[:, extended]
        highest = np.maximum(normals * some.min(axis=0), normals * some.max(axis=0)).sum(axis=1)
        facets = facets[highest + facets[:, -1] > 0]
        _test_facets(np.ascontiguousarray(facets), np.ascontiguousarray(some), slack, inside)
    return inside


@compiled
def _test_facets(facets: np.ndarray, targets: np.ndarray, slack: float, inside: np.ndarray) -> None:
    """Clear `inside` for the targets that are more than `slack` beyond some facet.

    facets : (facets, dimensions + 1), each an outward unit normal and then its offset.
    targets : (targets, dimensions).
    inside : (targets,) bool, updated.
    """
    keep_small()
    for i in range(len(targets)):
        for facet in range(len(facets) if inside[i] else 0):
            if _dot(targets[i], facets[facet]) + facets[facet, -1] > slack:
                inside[i] = False
                break


def hull_workspace(dimensions: int) -> np.ndarray:
    """Scratch for `hull_distance`: the nearest point, shares, corners, and the affine solve's."""
    return np.empty((3 * dimensions + 9, dimensions + 2))


@inline
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    """The product of a contiguous array with as many leading elements of another."""
    total = 0.0
    for axis in range(len(first)):
        total += element(first, axis) * element(second, axis)
    return total


@inline
def _affine_nearest(corners: np.ndarray, size: int, dimensions: int, work: np.ndarray) -> bool:
    """Find the point of the corners' affine hull nearest the origin; False if they are degenerate.

    corners : one to a row; the first `size` rows and `dimensions` columns count.
    work : (2 * dimensions + 5, dimensions + 2). Row 0 receives the point's barycentric coordinates.
        The rest holds the orthogonalised edges, and each of those as a mix of the corners.
    """
    mix, edges, mixes = work[0], work[1:], work[dimensions + 3 :]
    for k in range(size):
        mix[k] = k == 0
    for j in range(1, size):
        edge = edges[j, :dimensions]
        for axis in range(dimensions):
            edge[axis] = corners[j, axis] - corners[0, axis]
        for k in range(size):
            mixes[j, k] = 1.0 if k == j else -1.0 if k == 0 else 0.0
        for step in range(2 * (j - 1)):  # Gram-Schmidt, twice.
            old = 1 + step % (j - 1)
            overlap = _dot(edge, edges[old]) / _dot(edges[old, :dimensions], edges[old])
            for axis in range(dimensions):
                edge[axis] -= overlap * edges[old, axis]
            for k in range(size):
                mixes[j, k] -= overlap * mixes[old, k]
        if not _dot(edge, edge) > 1e-28:
            return False
        share = _dot(edge, corners[0]) / _dot(edge, edge)
        for k in range(size):
            mix[k] -= share * mixes[j, k]
    return True


@inner
def hull_distance(points: np.ndarray, count: int, enough: float, work: np.ndarray) -> float:
    """The distance from the origin to a convex hull, by Wolfe's (1976) minimum-norm-point method.

    Stops once the hull is known to be `enough` or more away.

    points : (at least `count`, dimensions), of about unit size; the first `count` span the hull.
    work : from `hull_workspace`. Row 0 receives the hull's nearest point.
    """
    keep_small()
    dimensions = points.shape[1]
    nearest, shares, corners = work[0, :dimensions], work[1], work[2:]
    rest = work[dimensions + 4 :]
    size, best, distance = 0, 0, np.inf
    for _ in range(100):
        for axis in range(dimensions):
            corners[size, axis] = points[best, axis]
        shares[size], size = size == 0, size + 1
        while True:
            if not _affine_nearest(corners, size, dimensions, rest):
                return distance
            # Move towards that mix until a corner's share runs out, and drop that corner.
            step, dropped = 1.0, _NO_CORNER
            for k in range(size):
                if rest[0, k] < 0 and shares[k] < step * (shares[k] - rest[0, k]):
                    step, dropped = shares[k] / (shares[k] - rest[0, k]), k
            for k in range(size):
                shares[k] += step * (rest[0, k] - shares[k])
            if dropped == _NO_CORNER:
                break
            size -= 1
            shares[dropped] = shares[size]
            for axis in range(dimensions):
                corners[dropped, axis] = corners[size, axis]
        for axis in range(dimensions):
            nearest[axis] = 0.0
            for k in range(size):
                nearest[axis] += shares[k] * corners[k, axis]
        distance, lowest = np.sqrt(_dot(nearest, nearest)), np.inf
        if distance <= ROUNDING or size > dimensions:
            return 0.0
        for i in range(count):
            height = _dot(nearest, points[i]) / distance
            if height < lowest:
                best, lowest = i, height
        if lowest >= min(distance - 1e-13, enough):
            break
    return distance


@inner
def in_hull(points: np.ndarray, count: int, tolerance: float, work: np.ndarray) -> bool:
    """Whether the hull of the first `count` points comes within `tolerance` of the origin.

    points : (at least `count`, dimensions), contiguous; scaled in place.
    work : from `hull_workspace`.
    """
    largest = 1e-300
    for i in range(count * points.shape[1]):
        largest = max(largest, abs(element(points, i)))
    for i in range(count * points.shape[1]):
        store_run(points, i, element(points, i) * (1 / largest))
    near = tolerance / largest + ROUNDING
    return hull_distance(points, count, near, work) <= near


def count_enclosing(
    offsets: np.ndarray, farthest: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each target, the fewest of its samples, nearest first, whose hull comes closest to it.

    Also returns whether that hull holds the target, to within `tolerance`.

    offsets : (targets, samples, dimensions), from the target, nearest first.
    farthest : (targets,), the length of the longest.
    """
    unit = farthest + 1e-300
    counts, enclosed = np.empty(len(unit), np.int64), np.empty(len(unit), bool)
    scaled, work = (
        np.ascontiguousarray(offsets / unit[:, None, None]),
        hull_workspace(offsets.shape[-1]),
    )
    _count_enclosing(scaled, tolerance / unit + ROUNDING, work, counts, enclosed)
    return counts, enclosed


@compiled
def _count_enclosing(
    offsets: np.ndarray,
    tolerance: np.ndarray,
    work: np.ndarray,
    counts: np.ndarray,
    enclosed: np.ndarray,
) -> None:
    """Fill `counts` and `enclosed`, from `offsets` of at most 1 and each target's `tolerance`."""
    keep_small()
    for target in range(len(offsets)):
        points, distance = offsets[target], np.inf
        for k in range(len(points)):
            # A point beyond the plane through the nearest point cannot bring the hull closer.
            if k and _dot(points[k], work[0]) >= distance * (distance - ROUNDING):
                continue
            distance = hull_distance(points, k + 1, np.inf, work)
            counts[target] = k + 1
            enclosed[target] = distance <= tolerance[target]
            if enclosed[target]:
                break
