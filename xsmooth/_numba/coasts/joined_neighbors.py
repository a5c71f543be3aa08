"""`neighbors` near land: a window widens until enough valid samples are joined to its target."""

import heapq

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..._model.kernels import KERNELS
from ..._model.options import Fit
from ..._model.space import Coast, SpatialGeometry, is_known
from ..batching import stop_if_interrupted
from ..simd import LANES, allocating, inline
from ..spatial.convex_hull import count_enclosing
from ..spatial.neighbors import neighbors_wanted, scaled_offsets
from ..spatial.radius_query import RadiusQuery, TargetWindows
from ..spatial.sample_tree import SampleTree
from ..spatial.tuning import MOST_DISTANCES

# The corners of an interpolant are joined to the target within this many times the distance to
# the farthest of them, which leaves room to go round an islet.
_DETOUR = 2.0


def reaches_cells(
    space: SpatialGeometry, marks: np.ndarray, targets: np.ndarray, reach: np.ndarray | float
) -> np.ndarray:
    """Whether one of the marked cells lies within the `reach` of each row of coordinates."""
    table, found = space.sample_table(), np.zeros(len(targets), bool)
    cells = np.flatnonzero(marks & is_known(table))
    known = is_known(targets)
    if len(cells):
        limits = (np.broadcast_to(reach, len(targets))[known] + 3 * space.tolerance) * (1 + 1e-9)
        most = float(limits.max(initial=0))
        tree = SampleTree(space, table, cells, most)
        points = tree.locate(targets[known])
        found[known] = tree.kdtree.query(points, distance_upper_bound=2 * most)[0] <= limits
    return found


def widen_near_land(
    space: SpatialGeometry,
    targets: np.ndarray,
    valid: np.ndarray,
    fit: Fit,
    nearest: np.ndarray,
    last: np.ndarray,
) -> None:
    """Correct the result of `find_radii` for some `targets`, which are indices.

    A basin with too few `valid` samples gives all that it has.
    """
    coast, table = space.coast, space.target_table()[targets]
    assert coast is not None
    edges = np.ones(len(coast.neighbors)), coast.neighbors, coast.starts
    basins = connected_components(sparse.csr_array(edges, (len(valid),) * 2))[1]
    left = np.flatnonzero(reaches_cells(space, coast.shore, table, last))
    homes = coast.homes[targets]
    held = np.bincount(basins, valid)[basins[homes]].astype(int)
    cells, points = (
        np.ascontiguousarray(space.embed(one)) for one in (space.sample_table(), table)
    )
    periods, stretch = _periods(space), space.stretch()
    nearest[left] = last[left] = 0
    left, asked = left[held[left] > 0], neighbors_wanted(fit, int(valid.sum()))
    seen = np.empty(len(cells), np.int64)
    while len(left):
        asked, unsettled = min(asked, int(held[left].max())), []
        for some in np.array_split(left, min(len(left) * asked // MOST_DISTANCES + 1, len(left))):
            stop_if_interrupted()
            found, radii = np.empty((len(some), asked), np.int64), np.empty((len(some), asked))
            counts, seen[:] = np.minimum(held[some], asked), -1
            _grow(
                coast, valid, cells, points[some], homes[some], stretch, periods, space.sphere,
                space.tolerance, counts, seen, found, radii,
            )  # fmt: skip
            offsets = _offsets(space, table[some], cells[found])
            distances, enclosed = np.linalg.norm(offsets, axis=-1), np.ones(len(some), bool)
            if fit.window.enclosing:
                counts, enclosed = count_enclosing(offsets, distances.max(axis=1), space.tolerance)
            nearest[some] = np.where(np.arange(asked) < counts[:, None], distances, np.inf).min(1)
            last[some] = radii[np.arange(len(some)), counts - 1] * (enclosed | (not fit.enclose))
            unsettled.append(some[~enclosed & (held[some] > asked)])
        left, asked = np.concatenate(unsettled), 4 * asked


def _periods(space: SpatialGeometry) -> np.ndarray:
    """The period of each column of the embedded points, or 0."""
    plane = [one.period for one in space.coordinates[2 * space.sphere :]]
    return np.array([0.0] * 3 * space.sphere + plane)


def _offsets(space: SpatialGeometry, targets: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The scaled offsets of the nearest images of embedded `points`, (targets, k, width)."""
    differences, periods = points - space.embed(targets)[:, None], _periods(space)
    differences -= periods * np.rint(differences / np.where(periods, periods, np.inf))
    return scaled_offsets(space, targets, differences)


@inline
def _distance(
    cell: np.ndarray, target: np.ndarray, stretch: np.ndarray, periods: np.ndarray, sphere: bool
) -> float:
    """The scaled distance between two embedded points."""
    total = 0.0
    for axis in range(len(cell)):
        along = cell[axis] - target[axis]
        if periods[axis]:
            along -= periods[axis] * np.rint(along / periods[axis])
        total += (along * stretch[axis]) ** 2
        if sphere and axis == 2:
            total = (2 * stretch[0] * np.arcsin(min(np.sqrt(total) / (2 * stretch[0]), 1.0))) ** 2
    return np.sqrt(total)


@allocating
def _grow(
    coast: Coast,
    valid: np.ndarray,
    cells: np.ndarray,
    targets: np.ndarray,
    homes: np.ndarray,
    stretch: np.ndarray,
    periods: np.ndarray,
    sphere: bool,
    tolerance: float,
    counts: np.ndarray,
    seen: np.ndarray,
    found: np.ndarray,
    radii: np.ndarray,
) -> None:
    """Flood from each target, always into the nearest cell, until it has `counts` valid samples.

    valid, seen : (cells,); the latter is scratch, all -1.
    cells, targets : (cells, width) and (targets, width), embedded.
    stretch, periods : (width,).
    found, radii : (targets, at least any count), receive the samples in order, the last of which
        repeats, and the radius of the smallest window in which each is joined to the target.
    """
    for target in range(len(targets)):
        home, count, widest, radius = homes[target], 0, 0.0, 0.0
        front = [(_distance(cells[home], targets[target], stretch, periods, sphere), home)]
        seen[home] = target
        while count < counts[target]:
            distance, cell = heapq.heappop(front)
            widest = max(widest, distance)
            if valid[cell]:
                # The way to a sample must lie inside the window, where the kernel has weight.
                is_detour = distance < widest - tolerance
                radius = max(radius, widest * (1 + 1e-9) + 3 * tolerance if is_detour else distance)
                found[target, count], radii[target, count] = cell, radius
                count += 1
            for other in coast.neighbors[coast.starts[cell] : coast.starts[cell + 1]]:
                if seen[other] != target:
                    seen[other] = target
                    distance = _distance(cells[other], targets[target], stretch, periods, sphere)
                    heapq.heappush(front, (distance, np.int64(other)))
        for spare in range(count, found.shape[1]):
            found[target, spare], radii[target, spare] = found[target, count - 1], radius


def keep_joined_corners(
    tree: SampleTree, targets: TargetWindows, corners: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The `weights` of interpolants, less those of their `corners` that lie across land.

    tree : of all the sea.
    """
    space = tree.space
    points = space.embed(space.sample_table()[corners.ravel()]).reshape(*corners.shape, -1)
    distances = np.linalg.norm(_offsets(space, targets.table, points), axis=-1)
    reach = np.maximum(_DETOUR * distances.max(axis=1, where=weights > 0, initial=0), targets.reach)
    query = RadiusQuery(tree, targets._replace(reach=reach), KERNELS["uniform"])
    joined = np.zeros(corners.shape, bool)
    for block in query.blocks(MOST_DISTANCES, MOST_DISTANCES):
        pairs = query.pairs(block, with_offsets=False)
        pair, lane = np.nonzero(pairs.weights)
        owners = block.start + (np.searchsorted(pairs.starts, pair, "right") - 1) * LANES + lane
        found, corner = np.nonzero(corners[owners] == pairs.samples[pair, None])
        joined[owners[found], corner] = True
    weights = weights * joined
    totals = weights.sum(axis=1, keepdims=True)
    return weights / np.where(totals > 0, totals, np.nan)
