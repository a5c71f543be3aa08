"""The samples in a k-d tree, in which distances are scaled and periodic samples have images."""

import numpy as np
from scipy.spatial import KDTree

from ..._model.space import SpatialGeometry, is_known, refuse_if_large
from .tuning import LEAF_SIZE


class SampleTree:
    """A k-d tree of some samples and of their periodic images, as far as `reach`.

    `table` has a row of coordinates for every sample, and `kept` indexes those that go in.
    """

    def __init__(
        self, space: SpatialGeometry, table: np.ndarray, kept: np.ndarray, reach: float
    ) -> None:
        self.space, self.stretch = space, space.stretch()
        self.periods = {
            index: one.period
            for index, one in enumerate(space.coordinates)
            if one.period and not (space.sphere and index < 2)
        }
        table = self._wrap(table[kept])
        for index, period in self.periods.items():
            margin = space.extent(index, reach)
            images = len(table) * (1 + 2 * margin / period)
            refuse_if_large(
                images * 24 * (table.shape[1] + 1), "the periodic images of the samples"
            )
            first = np.ceil((-margin - table[:, index]) / period)
            last = np.floor((period + margin - table[:, index]) / period)
            counts = (last - first + 1).astype(int)
            cycles = np.repeat(first - counts.cumsum() + counts, counts) + np.arange(counts.sum())
            table, kept = np.repeat(table, counts, axis=0), np.repeat(kept, counts)
            table[:, index] += cycles * period
        #: The sample that each point stands for.
        self.samples = kept
        self.points = np.ascontiguousarray(space.embed(table))
        self.origin = self.points[0] if len(kept) else 0.0
        self.kdtree = KDTree(
            self.scaled(self.points), LEAF_SIZE, compact_nodes=False, balanced_tree=False
        )

    @classmethod
    def for_neighbors(
        cls, space: SpatialGeometry, table: np.ndarray, kept: np.ndarray, periods: float = 0.5
    ) -> "SampleTree":
        """With images for so many `periods`. Half of one holds every sample's nearest image."""
        on_plane = space.coordinates[2 * space.sphere :]
        longest = max((one.period / one.scale for one in on_plane), default=0)
        return cls(space, table, kept, periods * longest)

    def _wrap(self, table: np.ndarray) -> np.ndarray:
        table = table.copy() if self.periods else table
        for index, period in self.periods.items():
            table[:, index] %= period
        return table

    def place(self, table: np.ndarray) -> np.ndarray:
        """Rows of coordinates as points."""
        return self.space.embed(self._wrap(table))

    def scaled(self, points: np.ndarray) -> np.ndarray:
        """Points as the tree has them. Its distances are chords, so never too long."""
        return (points - self.origin) * self.stretch

    def locate(self, table: np.ndarray) -> np.ndarray:
        """Rows of coordinates as the tree has its points."""
        return self.scaled(self.place(table))


def spatial_order(points: np.ndarray) -> np.ndarray:
    """An order in which successive points lie close together."""
    return KDTree(points, min(1 + (len(points) >> 13), 4), compact_nodes=False).indices


def spacing(space: SpatialGeometry) -> np.ndarray:
    """The typical scaled distance between neighbouring samples, and the extent of them all."""
    table = space.sample_table()
    points = np.unique(space.embed(table[is_known(table)]), axis=0) * space.stretch()
    if len(points) < 2:
        return np.ones(2)
    rank = min(2 * len(space.coordinates) + 1, len(points))
    distances = KDTree(points).query(points[:: len(points) // 1000 + 1], [rank])[0]
    return np.array([np.median(distances), np.ptp(points, axis=0).max()])
