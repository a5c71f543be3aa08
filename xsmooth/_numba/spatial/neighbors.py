"""Radii that depend on which samples are valid: the k nearest, and the nearest that enclose."""

import numpy as np
from scipy.spatial import KDTree

from ..._model.options import Fit
from ..._model.space import SpatialGeometry, compass
from ..simd import LANES, compiled, element, keep_small, store_run
from .convex_hull import count_enclosing, inside_hull
from .sample_tree import SampleTree
from .tuning import MOST_DISTANCES


def enclosed_by_series(tree: SampleTree, targets: np.ndarray) -> np.ndarray:
    """Whether the samples as a whole enclose each target. Along a periodic axis they always do."""
    space = tree.space
    points = tree.place(targets)
    bounded = [
        index + space.sphere
        for index, one in enumerate(space.coordinates)
        if index >= 2 * space.sphere and not one.period
    ]
    inside = np.ones(len(targets), bool)
    if bounded:
        inside = inside_hull(
            tree.kdtree.data[:, bounded], tree.scaled(points)[:, bounded], space.tolerance
        )
    if space.sphere:
        # A direction is among the samples' if a short step along it stays in their cone.
        cone, short = np.vstack([tree.points[:, :3], np.zeros(3)]), 1e-2
        inside &= inside_hull(
            cone, short * points[:, :3], short * space.tolerance / tree.stretch[0]
        )
    return inside


def neighbors_wanted(fit: Fit, valid: int) -> int:
    window = fit.window
    wanted = max(int(window.fraction * valid + 1e-7), 2) if window.fraction else window.neighbors
    return min(wanted, valid)


def find_radii(
    tree: SampleTree, targets: np.ndarray, valid: int, fit: Fit, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The scaled distances from each target to its nearest sample, and to its last neighbour."""
    space = tree.space
    count = neighbors_wanted(fit, valid)
    if fit.window.enclosing or (space.sphere and len(space.coordinates) > 2):
        return _widen_until_found(tree, targets, count, fit.window.enclosing, threads)
    distances = _shared_neighbor_query(
        tree.kdtree, np.ascontiguousarray(tree.locate(targets)), count, threads
    )
    if space.sphere:
        distances = _chord_to_arc(distances / tree.stretch[0]) * tree.stretch[0]
    return distances[:, 0], distances[:, 1]


def _shared_neighbor_query(
    kdtree: KDTree, points: np.ndarray, count: int, threads: int
) -> np.ndarray:
    """The distances from each point to its first and its `count`th neighbour, as (points, 2).

    A tile of successive points shares one query for more samples, about its centre. A point whose
    neighbours are not sure to be among those gets a query of its own.
    """
    asked = min(5 * count // 2 + 2 * LANES, kdtree.n)
    step, distances = LANES * (MOST_DISTANCES // (LANES * asked) + 1), np.empty((len(points), 2))
    for first in range(0, len(points), step):
        some, ends = points[first : first + step], distances[first : first + step]
        centres = np.add.reduceat(some, range(0, len(some), LANES)) / LANES
        farthest, found = (
            a.reshape(-1, asked) for a in kdtree.query(centres, asked, workers=threads)
        )
        squares = np.empty((len(some), asked))
        _square_distances(some, kdtree.data, found, squares)
        squares.partition(count - 1)
        ends[:] = np.sqrt(np.column_stack([squares[:, :count].min(axis=1), squares[:, count - 1]]))
        tile = np.arange(len(some)) // LANES
        needed = ends[:, 1] + np.linalg.norm(some - centres[tile], axis=1)
        doubtful = (needed > farthest[tile, -1]) & (asked < kdtree.n)
        ends[doubtful] = kdtree.query(some[doubtful], [1, count], workers=threads)[0]
    return distances


@compiled
def _square_distances(
    points: np.ndarray, samples: np.ndarray, found: np.ndarray, squares: np.ndarray
) -> None:
    """The squared distances from each point to the samples that its tile's query found.

    points, samples : (points, width) and (samples, width), scaled and contiguous.
    found : (tiles, asked), indices of `samples`.
    squares : (points, asked), receives the result.
    """
    keep_small()
    width, asked = points.shape[1], found.shape[1]
    for i in range(len(points)):
        for j in range(asked):
            sample, total = element(found, i // LANES * asked + j), 0.0
            for axis in range(width):
                offset = element(samples, sample * width + axis) - element(points, i * width + axis)
                total += offset * offset
            store_run(squares, i * asked + j, total)


def _chord_to_arc(chord: np.ndarray) -> np.ndarray:
    return 2 * np.arcsin(np.minimum(chord / 2, 1))


def scaled_offsets(
    space: SpatialGeometry, targets: np.ndarray, differences: np.ndarray
) -> np.ndarray:
    """The `differences` of embedded points from the targets, as (targets, k, coordinates)."""
    if not space.sphere:
        return differences * space.stretch()
    east, north = np.einsum(
        "tkc,tdc->dtk", differences[..., :3], compass(targets).reshape(-1, 2, 3)
    )
    arcs = _chord_to_arc(np.linalg.norm(differences[..., :3], axis=-1)) * np.exp(
        1j * np.arctan2(north, east)
    )
    return np.dstack([arcs.real, arcs.imag, differences[..., 3:]]) * space.stretch()[1:]


def _widen_until_found(
    tree: SampleTree, targets: np.ndarray, count: int, enclosing: bool, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Ask the tree for ever more points, until they hold each target's neighbours for certain."""
    space, size = tree.space, len(tree.points)
    nearest, last = np.empty((2, len(targets)))
    left, asked = np.arange(len(targets)), count + 12
    while len(left):
        asked, unsettled = min(asked, size), []
        for some in np.array_split(left, min(len(left) * asked // MOST_DISTANCES + 1, len(left))):
            points = tree.locate(targets[some])
            chords, found = (
                array.reshape(-1, asked)
                for array in tree.kdtree.query(points, asked, workers=threads)
            )
            differences = tree.points[found] - tree.place(targets[some])[:, None]
            offsets = scaled_offsets(space, targets[some], differences)
            distances = np.linalg.norm(offsets, axis=-1)
            order = distances.argsort(axis=1)
            distances, counts = np.take_along_axis(distances, order, 1), np.full(len(some), count)
            enclosed = np.ones(len(some), bool)
            if enclosing:
                offsets = np.take_along_axis(offsets, order[..., None], 1)
                counts, enclosed = count_enclosing(offsets, distances[:, -1], space.tolerance)
            nearest[some] = distances[:, 0]
            last[some] = distances[np.arange(len(some)), counts - 1]
            unsettled.append(some[~enclosed | (last[some] > chords[:, -1] * (1 + 1e-12))])
        left, asked = np.concatenate(unsettled) if asked < size else left[:0], 4 * asked
    return nearest, last
