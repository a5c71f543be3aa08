"""List the samples near each target. Targets close together share a search."""

from typing import NamedTuple

import numpy as np

from ..._model.axis import rounding
from ..._model.kernels import CUSTOM, GAUSSIAN, Kernel
from ..._model.space import compass
from ..coasts.flooding import drop_unjoined
from ..simd import LANES, compiled, keep_small, vectors
from .boxes import Boxes
from .pairs import EDGE, EXISTS, INVERSE, LIMIT, NEAR, POINT, UNIFORM, Pairs, list_pairs
from .sample_tree import SampleTree
from .tuning import QUERY_SPREAD


class TargetWindows(NamedTuple):
    """The windows of some targets, which are in spatial order."""

    #: (targets, coordinates).
    table: np.ndarray
    #: The window's reach, as a scaled distance.
    reach: np.ndarray
    #: All of the window's samples have kernel weight 1.
    uniform: np.ndarray
    #: If the space has a coast: the cell that each target lies in.
    homes: np.ndarray | None = None

    def pick(self, some: slice | np.ndarray) -> "TargetWindows":
        homes = None if self.homes is None else self.homes[some]
        return TargetWindows(self.table[some], self.reach[some], self.uniform[some], homes)


class RadiusQuery:
    """The windows of some targets, found tile by tile."""

    def __init__(self, tree: SampleTree, targets: TargetWindows, kernel: Kernel) -> None:
        self.tree, self.targets, self.kernel = tree, targets, kernel
        self.points = tree.place(targets.table)
        boxed = kernel.code == GAUSSIAN and len(tree.space.coordinates) > 2 * tree.space.sphere
        self.norm = np.inf if boxed else 2.0
        scaled = tree.scaled(self.points)
        self.reach = reach = (targets.reach + 2 * tree.space.tolerance) * (1 + 1e-9)
        self.boxes = Boxes.of(tree.kdtree.data, tree.kdtree.indices)
        #: The query that estimates the size of each target's window.
        self.queries, centres = np.empty((2, len(scaled)), np.int64)
        radii = np.empty(len(scaled))
        count = _batch_queries(scaled, reach, self.queries, centres, radii)
        # Sizes steer only the blocks, so among many queries some can stand for the others.
        every = min(count // 1024 + 1, 8)
        some = scaled[centres[:count:every]], radii[:count:every]
        #: About how many points each query finds.
        self.counts = np.repeat(
            tree.kdtree.query_ball_point(*some, self.norm, return_length=True), every
        )
        largest = np.array([np.abs(column).max(initial=0) for column in tree.points.T])
        self.resolution = np.maximum(rounding(largest), 4e-15 * tree.space.sphere) * tree.stretch
        if tree.space.sphere and tree.space.is_one_parallel:
            # Its curve would let a slope to the north stand in for a parabola along the row.
            self.resolution[2] = np.inf

    def blocks(self, most_pairs: int, most_targets: int) -> list[slice]:
        """Runs of whole tiles, of about `most_pairs` pairs each and at most `most_targets`."""
        size = len(self.queries)
        sizes = np.maximum.reduceat(self.counts[self.queries], np.arange(0, size, LANES))
        cost = np.maximum(sizes / most_pairs, LANES / most_targets).cumsum()
        cuts = np.flatnonzero(np.diff(np.ceil(cost - 1e-9), prepend=-1)) * LANES
        return list(map(slice, cuts.tolist(), [*cuts[1:].tolist(), size]))

    def pairs(self, block: slice, with_offsets: bool) -> Pairs:
        """The pairs of a block of targets, the last of which repeats to fill its tile."""
        tree, space = self.tree, self.tree.space
        chosen = np.arange(block.start, block.stop + (block.start - block.stop) % LANES)
        exists, chosen = chosen < block.stop, np.minimum(chosen, block.stop - 1)
        candidates, bounds = self.boxes.candidates(
            tree.scaled(self.points[chosen]),
            self.reach[chosen],
            self.norm == 2,
            2 * int(self.counts[self.queries[chosen[::LANES]]].sum()),
        )
        room = len(candidates) + 1

        dimensions = len(space.coordinates) * with_offsets
        storage = vectors((dimensions + 1) * room).reshape(-1, room, LANES)
        pairs = Pairs(np.zeros_like(bounds), np.empty(room, np.int64), storage[0], storage[1:])
        fields = self._fields(chosen, exists, with_offsets)
        custom = self.kernel.code == CUSTOM
        distances = vectors(room if custom else 0)
        list_pairs(
            tree.points, tree.stretch, self.resolution, space.sphere, self.kernel.code, fields,
            bounds, candidates, vectors(len(space.coordinates) + 2), pairs, distances,
        )  # fmt: skip
        count = pairs.starts[-1]
        weights = pairs.weights[:count]
        pairs = pairs._replace(samples=tree.samples[pairs.samples[:count]], weights=weights)
        if space.coast and self.targets.homes is not None:
            drop_unjoined(space.coast, self.targets.homes[chosen], pairs)
        if custom:
            uniform = np.repeat(fields[:, UNIFORM] > 0, np.diff(pairs.starts), axis=0)
            shaped = (weights > 0) & ~uniform
            weights[shaped] = self.kernel(distances[:count][shaped])
        return pairs

    def _fields(self, chosen: np.ndarray, exists: np.ndarray, with_offsets: bool) -> np.ndarray:
        """What `list_pairs` needs to know of the targets, as (tiles, fields, LANES)."""
        tolerance, sphere = self.tree.space.tolerance, self.tree.space.sphere
        reach, uniform = self.targets.reach[chosen], self.targets.uniform[chosen]
        columns = [self.points[chosen]]
        if sphere and with_offsets:
            columns.append(compass(self.targets.table[chosen]))
        fields = np.column_stack([np.empty((len(chosen), POINT)), *columns])
        slack = np.full(len(reach), tolerance)
        if sphere:  # Towards the antipode, an arc magnifies the rounding of its chord.
            half = np.minimum(reach / self.tree.stretch[0], np.pi - 1e-7) / 2
            slack += 4e-15 * np.tan(half) * self.tree.stretch[0]
        limit = np.where(uniform | self.kernel.closed, reach + slack, reach - slack)
        fields[:, LIMIT], fields[:, EXISTS] = np.maximum(limit, tolerance), exists
        fields[:, INVERSE] = inverse_reach(reach, tolerance)
        fields[:, EDGE], fields[:, NEAR] = reach - slack, tolerance
        fields[:, UNIFORM] = uniform | (reach <= 2 * tolerance)
        return np.ascontiguousarray(fields.reshape(-1, LANES, fields.shape[1]).transpose(0, 2, 1))


def inverse_reach(reach: np.ndarray, tolerance: float) -> np.ndarray:
    """The factor from scaled distances to offsets; 1 where a window is a single point."""
    return 1 / np.where(reach > 2 * tolerance, reach, 1.0)


@compiled
def _batch_queries(
    points: np.ndarray,
    reach: np.ndarray,
    queries: np.ndarray,
    centres: np.ndarray,
    radii: np.ndarray,
) -> int:
    """Let runs of nearby targets share a query that holds all their windows; return how many runs.

    points : (targets, width), scaled, in spatial order.
    reach : (targets,), of each window.
    queries : (targets,) int, receives the query of each target.
    centres, radii : (targets,); their leading elements receive the target that each query is
        centred on, and its radius.
    """
    keep_small()
    count = centre = 0
    for target in range(len(points)):
        square = 0.0
        for axis in range(points.shape[1]):
            offset = points[target, axis] - points[centre, axis]
            square += offset * offset
        if not count or np.sqrt(square) > QUERY_SPREAD * reach[centre]:
            centre, square = target, 0.0
            centres[count], radii[count] = target, 0.0
            count += 1
        queries[target] = count - 1
        radii[count - 1] = max(radii[count - 1], np.sqrt(square) + reach[target])
    return count
