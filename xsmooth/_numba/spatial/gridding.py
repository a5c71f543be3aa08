"""Fit scattered samples at the points of a grid that is fine against the window, patch by patch."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._model.kernels import CUSTOM
from ..._model.options import Fit
from ..._model.space import SpatialGeometry, is_known
from ..batching import run_jobs, stop_if_interrupted
from ..simd import LANES, VECTOR_BYTES, vectors
from .grid_coverage import Coverage
from .grid_tables import PARTS, WIDEST_ARC, AxisTable, find_metric, tabulate_plane, tabulate_sphere
from .grid_tiles import CHUNK, sum_tiles
from .lattice import ABSENT
from .map_batch import MapBatch
from .moment_solver import MomentSolver, SeriesGroup, group_series
from .panels import WEIGHT_SCALE, write_estimates
from .polynomial import Polynomial, monomial_steps
from .tuning import (
    FEWEST_GRID_STEPS,
    LONGEST_PATCH_SIDE,
    SHORTEST_PATCH_SIDE,
    SUM_BYTES,
    TABLE_BYTES,
)


class GridAxis(NamedTuple):
    """The rows or the columns of the targets."""

    coordinate: int
    positions: np.ndarray
    #: From one to the next in a flat result.
    stride: int


class Patch(NamedTuple):
    """Some rows and columns of the targets, and the samples that their windows may hold."""

    rows: range
    columns: range
    samples: np.ndarray


def find_grid_axes(
    space: SpatialGeometry, reach: float, fit: Fit
) -> tuple[GridAxis, GridAxis] | None:
    """The rows and columns, if the targets are a grid whose tiles are small against a window."""
    shape, axes = space.target_shape, []
    if len(space.coordinates) != 2 or fit.window.kernel.code == CUSTOM or not fit.fill:
        return None
    if space.sphere and reach * space.coordinates[0].scale > WIDEST_ARC:
        return None
    if space.sphere and not space.coordinates[1].extent:
        return None  # Pending targets on the samples' one parallel would be fitted as a line.
    for index, one in enumerate(space.coordinates):
        if one.at is None or (one.period and not space.sphere) or not np.isfinite(one.at).all():
            return None
        positions = one.at.reshape(-1)
        if len(positions) < LANES or len(positions) not in one.at.shape:
            return None
        if np.abs(np.diff(positions)).mean() * FEWEST_GRID_STEPS > reach * one.scale:
            return None
        axis = one.at.shape.index(len(positions)) - one.at.ndim
        axes.append(GridAxis(index, positions, math.prod(shape[len(shape) + axis + 1 :])))
    if axes[0].stride == axes[1].stride or reach <= 2 * space.tolerance:
        return None
    return (axes[1], axes[0]) if space.sphere or axes[0].stride == 1 else (axes[0], axes[1])


def fit_on_grid(
    batch: MapBatch,
    alike: list[np.ndarray],
    valid: np.ndarray,
    space: SpatialGeometry,
    axes: tuple[GridAxis, GridAxis],
    reach: float,
    fit: Fit,
    threads: int,
) -> np.ndarray:
    """Fit the series, and return the flat targets that any of them leaves to the direct sums."""
    table = space.sample_table()
    samples = np.flatnonzero(valid & is_known(table))
    # In no order, the first few samples of a window enclose its target.
    samples = np.random.default_rng(0).permutation(samples)
    by_coordinate, pending = np.ascontiguousarray(table.T), [np.empty(0, int)]

    def work(rows: range) -> None:
        gridder = _Gridder(batch, alike, space, by_coordinate, axes, reach, fit)
        for patch in gridder.patches(Patch(rows, range(len(axes[1].positions)), samples)):
            stop_if_interrupted()
            pending.extend(gridder.fit(patch))

    count = len(axes[0].positions)
    step = -(-count // (threads * LANES)) * LANES
    run_jobs(work, [range(count)[first : first + step] for first in range(0, count, step)], threads)
    return np.unique(np.concatenate(pending))


def at_points(space: SpatialGeometry, targets: np.ndarray) -> SpatialGeometry:
    """The space with only these flat targets."""
    places = np.unravel_index(targets, space.target_shape)
    coordinates = tuple(
        replace(one, at=np.broadcast_to(space.targets(one), space.target_shape)[places])
        for one in space.coordinates
    )
    return replace(space, coordinates=coordinates)


def _features(degrees: np.ndarray, latitudes: np.ndarray) -> np.ndarray:
    """What `tabulate_sphere` takes of some positions, along a new second axis."""
    half = np.radians(degrees) / 2
    return np.stack([np.sin(half), np.cos(half), np.cos(np.radians(latitudes))], axis=1)


class _Gridder:
    """The workspace for the patches of one thread."""

    def __init__(
        self,
        batch: MapBatch,
        alike: list[np.ndarray],
        space: SpatialGeometry,
        table: np.ndarray,
        axes: tuple[GridAxis, GridAxis],
        reach: float,
        fit: Fit,
    ) -> None:
        """table : (coordinates, samples)."""
        self.batch, self.space, self.table, self.axes, self.reach = batch, space, table, axes, reach
        self.metric = find_metric(space, reach, fit)
        # Offsets that are only rounding must not pass for a spread.
        self.noise = max(1e-3, 1e8 * (space.tolerance / reach) ** 2) * bool(fit.degree)
        polynomial = Polynomial.of(2, fit.degree)
        sums = len(alike) * len(polynomial.exponents) + sum(map(len, alike)) * polynomial.size
        side = max(math.isqrt(SUM_BYTES // (8 * sums)) // LANES * LANES, SHORTEST_PATCH_SIDE)
        self.side = min(side, LONGEST_PATCH_SIDE)
        sides = [min(-(-len(axis.positions) // LANES) * LANES, self.side) for axis in axes]
        self.solver = MomentSolver(space, reach, fit, math.prod(sides))
        polynomial, self.stride = self.solver.polynomial, self.solver.equations.right.shape[1]
        steps = monomial_steps(polynomial.exponents)
        self.steps = np.array([(0, 0), *((k, axis == axes[0].coordinate) for k, axis in steps)])
        self.groups = group_series(alike, 2 * SUM_BYTES // (self.stride * VECTOR_BYTES))
        self.work, self.storage = vectors(2 + len(self.steps) * CHUNK * LANES), {"": vectors(0)}

    def _space_for(self, name: str, count: int) -> np.ndarray:
        """Vectors that are kept from patch to patch, which spares their page faults."""
        if len(self.storage.get(name, ())) <= count:
            self.storage[name] = vectors(count + count // 2 + 1)
        return self.storage[name][:count]

    def patches(self, patch: Patch, changed: Iterable[int] = (0, 1)) -> Iterator[Patch]:
        """Halve a patch until its sums and tables fit the caches.

        changed : the axes along which the patch has not yet dropped the samples out of its reach.
        """
        space, samples, cuts = self.space, patch.samples, patch[:2]
        if space.sphere:  # The rows decide how many degrees of longitude a window spans.
            latitudes = self.axes[0].positions[patch.rows.start : patch.rows.stop]
            space = space.with_coordinate(1, replace(space.coordinates[1], at=latitudes))
            changed = 0, 1
        for axis, cut in ((self.axes[k], cuts[k]) for k in changed):
            positions = axis.positions[cut.start : cut.stop]
            low, high = positions.min(), positions.max()
            offsets = self.table[axis.coordinate].take(samples) - (low + high) / 2
            extent = space.extent(axis.coordinate, self.reach) * (1 + 1e-9)
            if space.sphere and not axis.coordinate:
                offsets = (offsets + 180) % 360 - 180
            samples = samples.compress(np.abs(offsets) <= (high - low) / 2 + extent)
        tiles = [-(-len(cut) // LANES) for cut in cuts]
        table_bytes = len(samples) * sum(tiles) * PARTS * VECTOR_BYTES
        if max(tiles) == 1 or (max(tiles) * LANES <= self.side and table_bytes <= TABLE_BYTES):
            yield patch._replace(samples=samples)
            return
        longer = int(tiles[1] > tiles[0])
        unit = self.side if len(cuts[longer]) > self.side else LANES
        middle = -(-len(cuts[longer]) // (2 * unit)) * unit
        for half in (cuts[longer][:middle], cuts[longer][middle:]):
            halves = (patch.rows, half) if longer else (half, patch.columns)
            yield from self.patches(Patch(*halves, samples), [longer])

    def _tabulate(self, patch: Patch, is_rows: bool) -> AxisTable:
        axis, cut = (self.axes[0], patch.rows) if is_rows else (self.axes[1], patch.columns)
        count, samples = -(-len(cut) // LANES), self.table[axis.coordinate].take(patch.samples)
        places = np.minimum(np.arange(cut.start, cut.start + count * LANES), cut.stop - 1)
        targets = axis.positions.take(places).reshape(count, LANES)
        parts = self._space_for("rows" if is_rows else "columns", count * len(samples) * PARTS)
        table = AxisTable(parts.reshape(PARTS, -1, LANES), *np.empty((2, count, len(samples))))
        if self.space.sphere:
            points = _features(samples, self.table[1].take(patch.samples))
            by_lane = _features(targets, targets).reshape(-1, LANES)
            tabulate_sphere(self.metric, is_rows, points, by_lane, table)
        else:  # The origin is subtracted before anything rounds.
            origin, length = (
                targets[0, 0],
                self.space.coordinates[axis.coordinate].scale * self.reach,
            )
            positions = (samples - origin) / length, (targets - origin) / length
            tabulate_plane(self.metric, *positions, np.empty(len(samples) + 1, np.int64), table)
        return table

    def fit(self, patch: Patch) -> Iterator[np.ndarray]:
        """Write the results of a patch, and yield the flat targets that are pending."""
        tables = self._tabulate(patch, True), self._tabulate(patch, False)
        rows = np.arange(patch.rows.start, patch.rows.stop) * self.axes[0].stride
        columns = patch.columns.start + np.arange(len(tables[1].squares) * LANES)
        columns = np.where(columns < patch.columns.stop, columns * self.axes[1].stride, ABSENT)
        for group in self.groups:
            for failed in self._fit_group(group, patch.samples, tables, rows, columns):
                row, column = np.divmod(failed, len(columns))
                yield (rows[row] + columns[column])[columns[column] != ABSENT]

    def _fit_group(
        self,
        group: SeriesGroup,
        samples: np.ndarray,
        tables: tuple[AxisTable, AxisTable],
        rows: np.ndarray,
        columns: np.ndarray,
    ) -> Iterator[np.ndarray]:
        """`rows` and `columns` are the flat offsets of the targets. Yields those that failed."""
        batch, solver, equations = self.batch, self.solver, self.solver.equations
        values = batch.values[group.series[:, None], samples].astype(float)
        valid = np.isfinite(batch.values[group.leaders[:, None], samples])
        given = np.ones(())
        if batch.weights is not None:
            given = batch.weights[batch.weight_rows[group.leaders, None], samples]
        weights = np.where(valid & (given > 0), given * WEIGHT_SCALE, 0.0)
        valid = valid if batch.robust else weights > 0
        fields = [weights, np.where(group.spread(weights) > 0, values, 0) * group.spread(weights)]
        if batch.votes is not None:
            votes = batch.votes[group.series[:, None], samples]
            fields.append(np.where(group.spread(valid), votes, 0))
        sizes = [len(self.steps), solver.polynomial.size, 1][: len(fields)]
        starts = np.append(0, np.repeat(sizes, [len(some) for some in fields]).cumsum())
        sums = self._space_for("sums", starts[-1] * self.stride).reshape(-1, self.stride, LANES)
        snap = batch.snaps(solver.rules.degree)
        coverage = Coverage(
            valid,
            max(float(self.space.needed), 1.0),
            solver.rules.enclose,
            not (solver.rules.enclose or self.space.needed > 1 or batch.robust or snap),
            np.array([solver.limit_when_filled(one.max(initial=0)) for one in weights]),
            self._space_for("limits", len(valid) * self.stride),
            np.zeros((len(valid), self.stride), np.uint8),
            np.empty((len(valid), self.stride * LANES * snap), np.int64),
        )
        lists = np.empty((2, len(samples) + 1), np.int64)
        sum_tiles(
            self.metric, *tables, np.concatenate(fields), starts, self.steps, coverage, lists,
            self.work, sums,
        )  # fmt: skip

        count, panel = len(rows) * len(columns) // LANES, vectors(len(samples) // LANES + 1)
        for index in range(len(valid)):
            equations.moments = sums[starts[index] : starts[index + 1]]
            equations.doubtful[:count] = coverage.doubtful[index, :count]
            equations.limit = coverage.limits[index * self.stride : (index + 1) * self.stride]
            if self.noise:
                np.multiply(equations.moments[0, :count], self.noise, out=equations.noise[:count])
            failed = solver.solve(count)
            if len(failed):
                yield failed
            if solver.rules.deriv:
                equations.right[:, :count] *= solver.derivative.scales[0]
            for place in np.flatnonzero(group.sets == index):
                field = len(valid) + place
                panel.reshape(-1)[: len(samples)] = values[place]
                write_estimates(
                    equations.right, sums[starts[field] : starts[field + 1]], snap,
                    coverage.references[index], panel, batch.out.reshape(-1),
                    group.series[place] * batch.out.shape[1], rows, columns, self.work,
                )  # fmt: skip
                if batch.votes is not None:
                    votes = sums[starts[field + len(values)], :count]
                    yield np.flatnonzero((votes > 0) & (equations.limit[:count] > 0))
