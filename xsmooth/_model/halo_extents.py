"""How far windows reach along the axes of curvilinear grids and of lists of points."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from .axis import SharedAxis
from .options import Fit
from .space import SpatialGeometry

# Points are binned into boxes, with at most this many across their extent.
_MOST_BOXES = 128


@dataclass(frozen=True, kw_only=True)
class HaloExtents(SharedAxis):
    """An axis with no positions of its own, which can be cut into parts as a line can."""

    #: The boxes that each index along the axis has points in, and the boxes within reach of each.
    boxes: sparse.csr_array
    near: sparse.csr_array

    def sources(self, fit: Fit, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shortest ranges that hold the windows; they may wrap round the axis' ends."""
        chunks = np.repeat(np.arange(len(cuts) - 1), np.diff(cuts))
        own = _incidence(chunks, np.arange(self.size), (len(cuts) - 1, self.size))
        needed = own + own @ self.boxes @ self.near @ self.boxes.T
        starts, stops = np.empty((2, len(cuts) - 1), int)
        for chunk, found in enumerate(np.split(needed.indices, needed.indptr[1:-1])):
            indices = np.sort(found)
            gaps = np.diff(indices, prepend=indices[-1] - self.size)
            first = indices[gaps.argmax()]
            starts[chunk] = first - self.size * (first > cuts[chunk])
            stops[chunk] = starts[chunk] + self.size - gaps.max() + 1
        return starts, stops

    def part(self, targets: slice, sources: slice) -> SharedAxis:
        own = slice(targets.start - sources.start, targets.stop - sources.start)
        none = self.positions
        return SharedAxis(
            position_list=none, row_list=none, originals=own, tolerance=0, size=own.stop - own.start
        )


def find_halo_extents(
    space: SpatialGeometry, indices: list[int], axes: list[int], fit: Fit
) -> dict[int, HaloExtents]:
    """The halo extents along some axes, from the coordinates of `indices` alone."""
    shape = np.broadcast_shapes(*(space.coordinates[index].values.shape for index in indices))
    # No column changes by more than the distance does. With more than three, boxes would abound.
    columns = [np.broadcast_to(one, shape) for one in space.seamless_columns(indices)[:3]]
    known = np.logical_and.reduce([np.isfinite(column) for column in columns])
    if not known.any():
        return {}
    points = np.column_stack([column[known] for column in columns])
    points -= points.min(axis=0)
    reach = (fit.window.kernel.support + 2 * space.tolerance) * (1 + 1e-6)
    side = max(reach / 2, points.max() / _MOST_BOXES)
    corners = (points / side).astype(np.uint8)
    keys = np.ravel_multi_index(tuple(corners.T), (_MOST_BOXES + 1,) * len(columns))
    _, first, box = np.unique(keys, return_index=True, return_inverse=True)
    pairs = KDTree(corners[first]).query_pairs(np.ceil(reach / side), np.inf, output_type="ndarray")
    near = _incidence(pairs[:, 0], pairs[:, 1], (len(first),) * 2)
    near = near + near.T + sparse.eye_array(len(first), dtype=bool)
    places, none = np.nonzero(known), np.empty(0, int)
    return {
        axis: HaloExtents(
            position_list=none,
            row_list=none,
            originals=slice(0, known.shape[axis]),
            tolerance=0,
            size=known.shape[axis],
            boxes=_incidence(places[axis], box, (known.shape[axis], len(first))),
            near=near,
        )
        for axis in axes
    }


def _incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape)
