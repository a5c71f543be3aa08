"""Find the samples near each target with a k-d tree, one query for a huddle of targets."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..._model.axis import rounding
from ..._model.kernels import CUSTOM, GAUSSIAN, Kernel
from ..._model.space import SpatialGeometry, compass, refuse_if_large
from ..simd import LANES, compiled, vectors
from .pairs import EDGE, FLAT, INVERSE, LIMIT, NEAR, POINT, Pairs, list_pairs

# Targets within this many reaches of the first of them share one query.
_HUDDLE = 0.55


class Cloud:
    """Some samples and their periodic images, as far as `reach`, in a tree."""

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
            counts = (np.floor((period + margin - table[:, index]) / period) - first + 1).astype(
                int
            )
            cycles = np.repeat(first - counts.cumsum() + counts, counts) + np.arange(counts.sum())
            table, kept = np.repeat(table, counts, axis=0), np.repeat(kept, counts)
            table[:, index] += cycles * period
        #: The sample that each point stands for.
        self.samples = kept
        self.points = np.ascontiguousarray(space.embed(table))
        self.origin = self.points[0] if len(kept) else 0.0
        self.tree = KDTree(self.scaled(self.points), 32, compact_nodes=False, balanced_tree=False)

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


def spatial_order(points: np.ndarray) -> np.ndarray:
    """An order in which successive points lie close together."""
    return KDTree(points, min(1 + (len(points) >> 13), 4), compact_nodes=False).indices


class Targets(NamedTuple):
    """Targets in spatial order."""

    table: np.ndarray
    #: The window's reach, as a scaled distance.
    reach: np.ndarray
    #: All of the window's samples have kernel weight 1.
    flat: np.ndarray


class Search:
    """The windows of some targets in a cloud."""

    def __init__(self, cloud: Cloud, targets: Targets, kernel: Kernel) -> None:
        self.cloud, self.targets, self.kernel = cloud, targets, kernel
        self.points = cloud.place(targets.table)
        boxed = kernel.code == GAUSSIAN and len(cloud.space.coordinates) > 2 * cloud.space.sphere
        self.norm = np.inf if boxed else 2.0
        scaled = cloud.scaled(self.points)
        reach = (targets.reach + 2 * cloud.space.tolerance) * (1 + 1e-9)
        self.huddles, leaders = np.empty((2, len(scaled)), np.int64)
        radii = np.empty(len(scaled))
        count = _huddle(scaled, reach, self.huddles, leaders, radii)
        self.centres, self.radii = scaled[leaders[:count]], radii[:count]
        # Sizes steer only the batches, so among many huddles some can stand for the others.
        every = min(count // 1024 + 1, 8)
        some = self.centres[::every], self.radii[::every]
        self.counts = cloud.tree.query_ball_point(*some, self.norm, return_length=True).repeat(
            every
        )
        largest = np.abs(cloud.points).max(axis=0, initial=0)
        self.snaps = np.maximum(rounding(largest), 4e-15 * cloud.space.sphere) * cloud.stretch

    def batches(self, most_terms: int, most_targets: int) -> list[slice]:
        """Runs of whole tiles, of about `most_terms` terms each."""
        size = len(self.huddles)
        terms = np.maximum.reduceat(self.counts[self.huddles], np.arange(0, size, LANES))
        cost = np.maximum(terms / most_terms, LANES / most_targets).cumsum()
        cuts = np.flatnonzero(np.diff(np.ceil(cost - 1e-9), prepend=-1)) * LANES
        return list(map(slice, cuts.tolist(), [*cuts[1:].tolist(), size]))

    def pairs(self, batch: slice, with_offsets: bool) -> Pairs:
        """The terms of a batch of targets, the last of which repeats to fill its tile."""
        cloud, space = self.cloud, self.cloud.space
        chosen = np.arange(batch.start, batch.stop + (batch.start - batch.stop) % LANES)
        real, chosen = chosen < batch.stop, np.minimum(chosen, batch.stop - 1)
        huddles = self.huddles[chosen]
        asked = slice(huddles[0], huddles[-1] + 1)
        found = cloud.tree.query_ball_point(
            self.centres[asked], self.radii[asked], self.norm, return_sorted=False
        )
        bounds = np.cumsum([0, *map(len, found)])
        candidates = np.fromiter(itertools.chain.from_iterable(found), np.int64, bounds[-1])
        spans = np.column_stack([huddles[::LANES], huddles[LANES - 1 :: LANES] + 1]) - huddles[0]
        spans = np.ascontiguousarray(bounds[spans])
        room = int(np.minimum(np.diff(spans), len(cloud.points)).sum()) + 1

        dimensions = len(space.coordinates) * with_offsets
        stack = vectors((dimensions + 1) * room).reshape(-1, room, LANES)
        pairs = Pairs(
            np.zeros(len(spans) + 1, np.int64), np.empty(room, np.int64), stack[0], stack[1:]
        )
        lanes = self._lanes(chosen, real)
        list_pairs(
            cloud.points, cloud.stretch, self.snaps, space.sphere, self.kernel.code, lanes, spans,
            candidates, np.empty(len(cloud.points), np.int64), vectors(len(space.coordinates) + 2),
            pairs,
        )  # fmt: skip
        count = pairs.starts[-1]
        weights = pairs.weights[:count]
        if self.kernel.code == CUSTOM:
            inside = weights >= 0
            weights[inside] = self.kernel(weights[inside])
            weights[~inside] += 2
        return pairs._replace(samples=cloud.samples[pairs.samples[:count]], weights=weights)

    def _lanes(self, chosen: np.ndarray, real: np.ndarray) -> np.ndarray:
        """What `list_pairs` needs to know of the targets, as (tiles, fields, lanes)."""
        tolerance, sphere = self.cloud.space.tolerance, self.cloud.space.sphere
        reach, flat = self.targets.reach[chosen], self.targets.flat[chosen]
        columns = [self.points[chosen], *([compass(self.targets.table[chosen])] if sphere else [])]
        fields = np.column_stack([np.empty((len(chosen), POINT)), *columns])
        limit = np.where(flat | self.kernel.closed, reach + tolerance, reach - tolerance)
        fields[:, LIMIT] = np.where(real, np.maximum(limit, tolerance), np.nan)
        fields[:, INVERSE] = inverse_reach(reach, tolerance)
        fields[:, EDGE], fields[:, NEAR] = reach - tolerance, tolerance
        fields[:, FLAT] = flat | (reach <= 2 * tolerance)
        return np.ascontiguousarray(fields.reshape(-1, LANES, fields.shape[1]).transpose(0, 2, 1))


def inverse_reach(reach: np.ndarray, tolerance: float) -> np.ndarray:
    """The factor from scaled distances to offsets; 1 where a window is a single point."""
    return 1 / np.where(reach > 2 * tolerance, reach, 1.0)


@compiled
def _huddle(
    points: np.ndarray,
    reach: np.ndarray,
    huddles: np.ndarray,
    leaders: np.ndarray,
    radii: np.ndarray,
) -> int:
    """Give each target a huddle, and each huddle a leader and a radius that holds all windows."""
    count = leader = 0
    for target in range(len(points)):
        square = 0.0
        for axis in range(points.shape[1]):
            square += (points[target, axis] - points[leader, axis]) ** 2
        if not count or np.sqrt(square) > _HUDDLE * reach[leader]:
            leader, square = target, 0.0
            leaders[count], radii[count] = target, 0.0
            count += 1
        huddles[target] = count - 1
        radii[count - 1] = max(radii[count - 1], np.sqrt(square) + reach[target])
    return count
