"""Which cells of a grid share an edge, across its seams and folds too."""

import math

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from .space import Coordinate, SpatialGeometry

# Ocean models repeat up to this many rows and columns beyond a seam, and may call the copies land.
_OVERLAP = 3
# In steps: how far a cell may lie from where the grid's line leads, and copies from each other.
_NEAR, _SAME = 0.5, 0.01
# A cell has at most this many copies, where a fold meets a seam.
_COPIES = 4


def cell_edges(space: SpatialGeometry) -> sparse.csr_array:
    """A symmetric matrix of (cells, cells), whose entries are the pairs that share an edge."""
    size = math.prod(space.shape)
    cells = np.arange(size, dtype=np.int32 if size < 2**31 else np.int64).reshape(space.shape)
    edges, bent = [], []
    for axis, length in enumerate(space.shape):
        if (index := space.sole_coordinate(axis)) is not None:
            before, after = _successive(space.coordinates[index])
        else:
            wrap = space.wraps[axis] if space.wraps else 0
            pieces = [one for one in np.split(np.arange(length), [wrap]) if len(one) > 1]
            before = np.concatenate([np.empty(0, int), *(one[:-1] for one in pieces)])
            after = before + 1
            bent += [(axis, line) for one in pieces for line in (one, one[::-1])]
        edges.append((cells.take(before, axis).ravel(), cells.take(after, axis).ravel()))
    if bent:
        edges += _across_seams(space, cells, bent)
    first, second = (np.concatenate(ends) for ends in zip(*edges, strict=True))
    one_way = sparse.csr_array((np.ones(len(first), bool), (first, second)), (size, size))
    return one_way + one_way.T


def _successive(coordinate: Coordinate) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the pairs that are next to each other on a line, which may be in any order."""
    values, period = coordinate.values.reshape(-1), coordinate.period
    values = values % period if period else values
    order = np.argsort(values, kind="stable")[: np.count_nonzero(np.isfinite(values))]
    if not period or len(order) < 2:
        return order[:-1], order[1:]
    steps = np.diff(values[order], append=values[order[0]] + period)
    # A regional grid stays open. No window that is cut into chunks spans so wide a gap.
    closed = steps <= max(period / 4 * (1 + 1e-6), 1.5 * np.sort(steps)[-2])
    return order[closed], np.roll(order, -1)[closed]


def _across_seams(
    space: SpatialGeometry, cells: np.ndarray, lines: list[tuple[int, np.ndarray]]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Join each cell near the rim to whichever cells lie one step further out.

    lines : an axis, and its indices from one of its ends inwards.
    """
    points = space.seamless_table()
    rim = np.unique(np.concatenate([cells.take(i[: 2 * _OVERLAP], a).ravel() for a, i in lines]))
    rim = rim[np.isfinite(points[rim]).all(axis=1)]
    tree, edges = KDTree(points[rim]), []
    for axis, line in lines:
        for depth, index in enumerate(line[:_OVERLAP]):
            own = cells.take(index, axis).ravel()
            step = points[cells.take(line[abs(depth - 1)], axis).ravel()] - points[own]
            length = np.linalg.norm(step, axis=1)
            own, step, length = (one[length > 0] for one in (own, step, length))
            distances, found = tree.query(points[own] + (step if depth else -step), _COPIES)
            limit = np.minimum(distances[:, 0] + _SAME * length, _NEAR * length)
            rows, copies = np.nonzero(distances < limit[:, None])
            edges.append((own[rows], rim[found[rows, copies]]))
    return edges
