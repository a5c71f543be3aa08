"""Linear interpolation on the Delaunay triangulation, which is found only where it is needed.

A target's simplex holds the positive weights that reproduce planes at the least mean squared
distance. The simplex method solves that linear programme: the sample that enters is one inside the
present circumsphere, which a k-d tree finds. It takes flat, spherical and periodic samples alike.
"""

import numpy as np
from scipy.spatial import KDTree

from ..._model.space import SpatialGeometry, compass
from .lattice import ABSENT
from .sample_tree import SampleTree

# The search starts from a simplex of made-up corners, this many times the samples' extent away.
_FAR = 1e4
# The corners of a grid's cell lie on one circle. Random heights of up to this share of the spacing
# choose a diagonal, the same for all targets.
_HEIGHT = 1e-3
_ROUNDING, _MOST_PIVOTS = 1e-13, 200


class Triangulation:
    """Of the samples that are `kept`."""

    def __init__(self, space: SpatialGeometry, kept: np.ndarray) -> None:
        table = space.sample_table()
        self._tree = tree = SampleTree.for_neighbors(space, table, kept, periods=1)
        points = tree.kdtree.data
        spacing = np.median(tree.kdtree.query(points[:: len(points) // 64 + 1], [2])[0])
        self._extent = float(np.ptp(points, axis=0).max()) or 1.0
        heights = np.random.default_rng(0).random(len(table))[tree.samples]
        heights *= _HEIGHT * min(spacing, self._extent)
        # Along its principal axes, a patch of the sphere fits tightly in the tree's boxes.
        self._turn = np.eye(points.shape[1])
        if space.sphere:
            self._turn = np.linalg.eigh(np.cov(points.T, bias=True))[1]
        self._lifted = KDTree(np.column_stack([points @ self._turn, heights]), balanced_tree=False)

    def interpolate(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For rows of coordinates: the samples at the corners, and their weights.

        Outside the samples' hull, the weights are those of a point on it nearby.
        """
        (count, size), points = targets.shape, self._lifted.data
        origins = np.column_stack([self._tree.locate(targets), np.zeros(count)])
        axes = np.tile(np.eye(size, points.shape[1], self._tree.space.sphere), (count, 1, 1))
        if self._tree.space.sphere:
            axes[:, :2, :3] = compass(targets).reshape(-1, 2, 3)
        origins[:, :-1], axes[..., :-1] = origins[:, :-1] @ self._turn, axes[..., :-1] @ self._turn
        far = _FAR * self._extent * np.vstack([np.eye(size), -np.ones(size)])
        corners, costs = np.full((count, size + 1), ABSENT), np.tile((far**2).sum(1), (count, 1))
        # Each corner's column is 1 and its offsets, so the inverse gives barycentric coordinates.
        columns = np.tile(np.vstack([np.ones(size + 1), far.T]), (count, 1, 1))
        inverses = np.tile(np.linalg.inv(columns[0]), (count, 1, 1))
        radius, left = np.zeros(count), np.arange(count)
        for _ in range(_MOST_PIVOTS):
            inverse, frame, origin = inverses[left], axes[left], origins[left]
            plane = np.einsum("tc,tcv->tv", costs[left], inverse)
            # Looking only part of the way to the circumcentre finds near samples first.
            length = np.linalg.norm(plane[:, 1:], axis=1) / 2 + 1e-300
            way = np.minimum(radius[left] / length, 1)
            centre = origin + np.einsum("tv,tvw->tw", plane[:, 1:] * way[:, None] / 2, frame)
            found = self._lifted.query(centre)[1]
            chord = points[found] - origin
            cost = np.einsum("tw,tw->t", chord, chord)
            column = np.column_stack([np.ones(len(left)), np.einsum("tvw,tw->tv", frame, chord)])
            enters = cost * (1 + _ROUNDING) < np.einsum("tv,tv->t", plane, column)
            enters &= (corners[left] != found[:, None]).all(axis=1)
            radius[left] = np.maximum(radius[left] * np.where(enters, 1, 8), 4 * np.sqrt(cost))
            mix = np.einsum("tcv,tv->tc", inverse[enters], column[enters])
            shares = inverse[enters, :, 0].clip(0)
            leaves = np.where(mix > _ROUNDING, shares / mix.clip(_ROUNDING), np.inf).argmin(axis=1)
            moved = left[enters]
            corners[moved, leaves], costs[moved, leaves] = found[enters], cost[enters]
            columns[moved, :, leaves] = column[enters]
            inverses[moved] = np.linalg.inv(columns[moved])
            left = left[enters | (way < 1)]
            if not len(left):
                break
        weights = np.where(corners != ABSENT, inverses[..., 0].clip(0), 0)
        return self._tree.samples[corners], weights / weights.sum(axis=1, keepdims=True)
