"""Fit one block of targets, for any series."""

import math
from collections.abc import Callable

import numpy as np

from ..._model.options import Fit
from ..allowance import Rules
from ..coasts.joined_neighbors import keep_joined_corners
from ..linalg.strips import STRIP
from ..simd import LANES, vectors
from .coverage import SampleMask, WindowSamples, mark_wanted, set_leverage_limits
from .delaunay import Triangulation
from .fallback import Corners, Fallback
from .lattice import Lattice
from .map_batch import LEVERAGE, SQUARES, MapBatch, Places
from .panels import mark_valid, read_panel, write_estimates
from .polynomial import Derivative, Polynomial
from .radius_query import RadiusQuery, inverse_reach
from .stencil import SUM, WeightTables, lay_stencil, sum_windows, tabulate
from .symmetric_stencil import SymmetricStencil, find_symmetric_stencil, sum_symmetric


class TargetBlock:
    """The windows of some rows of targets, and the workspace to sum over them."""

    def __init__(
        self,
        lattice: Lattice,
        query: RadiusQuery,
        part: slice,
        targets: np.ndarray,
        polynomial: Polynomial,
        fit: Fit,
        triangulate: Callable[[int], Triangulation],
    ) -> None:
        """`triangulate` gives the triangulation of the samples that have weight in a series."""
        space = lattice.space
        self.lattice, self.polynomial = lattice, polynomial
        self.rules, self.adaptive = Rules.of(fit), fit.window.adaptive
        self.triangulate, self.tree = triangulate, query.tree
        self.targets = query.targets.pick(part)
        inverse = inverse_reach(query.targets.reach[part], space.tolerance)
        self.tolerance = space.tolerance * inverse
        uneven = (one.tolerance / one.scale for one in space.coordinates if not one.step)
        self.position_error = math.hypot(*uneven) * inverse
        pairs = query.pairs(part, with_offsets=polynomial.exponents.shape[1] > 0)
        self.stencil, rows = lay_stencil(
            lattice, pairs, lattice.own_rows[targets], fit.window.kernel, self.tolerance[0]
        )
        self.sources, self.outputs = lattice.sources[rows], lattice.outputs[targets]
        self.peak = (
            max(float(pairs.weights.max(initial=0)), 1.0) if fit.window.kernel.function else 1.0
        )
        # The kernel weight of each target's own sample.
        uniform = query.targets.uniform[part] | (query.targets.reach[part] <= 2 * space.tolerance)
        self.centres = np.ones((len(self.stencil.own), 1))
        self.centres[: len(uniform), 0] = np.where(uniform, 1, fit.window.kernel(np.zeros(1)))

        self.derivative = Derivative.of(space, fit, inverse, len(pairs.offsets))
        self.moment_tables: WeightTables | SymmetricStencil = (
            find_symmetric_stencil(
                lattice, self.stencil, rows, lattice.own_rows[targets], fit.window.kernel,
                1 / inverse[0],
                polynomial.exponents,
            )
            if lattice.symmetric and fit.degree
            else tabulate(self.stencil, polynomial.exponents)
        )  # fmt: skip
        plan = self.moment_tables.plan
        self.term_tables = self.moment_tables._replace(plan=plan[plan[:, SUM] < polynomial.size])

        stencil = self.stencil
        self.count = len(stencil.own) * stencil.columns // LANES
        self.equations = self.derivative.equations(polynomial, self.count)
        size = (len(rows) + 1) * stencil.width // LANES
        # One large allocation gets huge pages, which spares most page faults.
        self.values, self.weights, self.valid, self.products = np.split(vectors(4 * size), 4)
        self.values[-stencil.width // LANES :] = np.nan
        self.products[-stencil.width // LANES :] = 0
        lines = STRIP + stencil.margin * lattice.symmetric
        self.lines, self.window = vectors(lines * stencil.width // LANES), WindowSamples.of(stencil)
        self.wanted = np.empty((len(stencil.own) // STRIP, stencil.columns // LANES), bool)
        #: (rows, columns) of the stencil's targets: those whose results will be discarded.
        self.skipped: np.ndarray | None = None

    def fit_pending(self, batch: MapBatch, series: np.ndarray, pending: np.ndarray) -> None:
        """Fit alike series on a lattice, but only where `pending`, which is like `batch.out`."""
        assert self.lattice.output_columns is not None
        cells = np.add.outer(self.outputs, self.lattice.output_columns)
        places = series[:, None, None], cells
        is_open, earlier = pending[places], batch.out[places]
        if is_open.any():
            self.skipped = np.ones((len(self.stencil.own), self.stencil.columns), bool)
            self.skipped[: len(cells), : cells.shape[1]] = ~is_open.any(axis=0)
            self.fit(batch, series[is_open.any(axis=(1, 2))], True, False)
            batch.out[places] = np.where(is_open, batch.out[places], earlier)

    def fit(self, batch: MapBatch, series: np.ndarray, alike: bool, by_qr: bool) -> None:
        """Fit series that are `alike` in weights and gaps; or, without rows, up to eight others.

        `by_qr` forms each row of L from its samples, and not from moments.
        """
        values = self._places(batch.values, series, alike)
        out = self._outputs(batch, series, alike)
        mask = self._read_mask(batch, series, alike, values)
        snap = batch.snaps(self.rules.degree)
        references = np.empty(self.count * LANES if snap else 0, np.int64)
        failed = self._solve(mask, snap, references, by_qr)
        transfers = [(values, out)]
        if alike and self.lattice.columns is None and not by_qr:  # The first lane stands for all.
            for array in (self.equations.right, self.weights):
                array[..., 1:] = array[..., :1]
            references = (references[::LANES, None] + np.arange(LANES)).reshape(-1)
            transfers = [
                (self._places(batch.values, few, False), self._outputs(batch, few, False))
                for few in np.split(series, range(LANES, len(series), LANES))
            ]
        if not by_qr:
            self._apply(transfers, batch.measure, snap, references)
        fallback = Fallback(
            batch, self.stencil, mask, values, out, self.window, self.polynomial, self.derivative,
            self.rules, self.adaptive,
        )  # fmt: skip
        if len(failed) and len(waiting := fallback.refit(failed)):
            # Unless robustness sets them apart, all the series have the same samples.
            self._interpolate(
                fallback, waiting, series if batch.robust and not alike else series[:1]
            )
        if batch.votes is not None:
            self._take_medians(fallback, batch.votes.reshape(-1))

    def _interpolate(self, fallback: Fallback, waiting: np.ndarray, series: np.ndarray) -> None:
        """Refit noisy fills with their simplices. There is one series, or one for each column."""
        rows, columns = np.divmod(waiting, self.stencil.columns)
        owners = series[columns % len(series)]
        for owner in np.unique(owners):
            targets = self.targets.pick(rows[owners == owner])
            corners, weights = self.triangulate(owner).interpolate(targets.table)
            if targets.homes is not None:
                weights = keep_joined_corners(self.tree, targets, corners, weights)
            fallback.refit(waiting[owners == owner], Corners(corners, weights))

    def _take_medians(self, fallback: Fallback, votes: np.ndarray) -> None:
        """Replace the estimates of the windows that were mostly rejected."""
        values, sums, plan = fallback.values, self.equations.moments, self.term_tables.plan
        tables = self.term_tables._replace(plan=plan[plan[:, SUM] == 0])
        wanted = self.equations.limit[: self.count] > 0
        for base, to in zip(values.bases.tolist(), fallback.out.bases.tolist(), strict=True):
            read_panel(votes, base, values.rows, values.columns, True, self.valid, self.products)
            self._sum(tables, self.products, sums)
            if len(doubtful := np.flatnonzero(wanted & (sums[0, : self.count] > 0))):
                fallback.take_medians(doubtful, base, to)

    def _places(self, array: np.ndarray, series: np.ndarray, alike: bool) -> Places:
        columns = self.lattice.columns
        return Places.of(array, series, alike, self.sources, columns, self.stencil.width)

    def _outputs(self, batch: MapBatch, series: np.ndarray, alike: bool) -> Places:
        columns, length = self.lattice.output_columns, batch.result_length
        rows, columns = self.outputs * length, None if columns is None else columns * length
        return Places.of(batch.out, series, alike, rows, columns, self.stencil.columns)

    def _read(self, source: Places, base: int, panel: np.ndarray) -> None:
        read_panel(source.flat, base, source.rows, source.columns, False, self.weights, panel)

    def _read_mask(
        self, batch: MapBatch, series: np.ndarray, alike: bool, values: Places
    ) -> SampleMask:
        self._read(values, values.bases[0], self.values)
        if batch.weights is None:
            self.weights[:] = 1
        else:
            weights = self._places(batch.weights, batch.weight_rows[series], alike)
            self._read(weights, weights.bases[0], self.weights)
        mark_valid(self.values, batch.robust, self.weights, self.valid)
        along = self.lattice.output_columns
        count = len(along) if along is not None else 1 if alike else len(series)
        needed = float(self.lattice.space.needed)
        return SampleMask(
            self.weights,
            self.valid,
            len(self.outputs),
            count,
            batch.robust,
            needed,
            self.tolerance,
            self.position_error,
        )

    def _solve(
        self, mask: SampleMask, snap: bool, references: np.ndarray, by_qr: bool
    ) -> np.ndarray:
        """Leave in `equations.right` the polynomial that, times kernel and weight, is a row of L.

        Returns the targets that need the `Fallback` instead.
        """
        stencil, equations = self.stencil, self.equations
        self.wanted[:] = self.rules.fill
        if not self.rules.fill:
            mark_wanted(stencil, self.valid, self.wanted)
        if self.skipped is not None:
            self.wanted &= ~self.skipped.reshape(len(self.wanted), STRIP, -1, LANES).all(
                axis=(1, 3)
            )
        moments = equations.moments
        self._sum(self.moment_tables, self.weights, moments)
        totals = moments[0]
        if mask.needed > 1:
            tables = tabulate(stencil, self.polynomial.exponents[:1], power=0)
            self._sum(tables, self.valid, equations.right)
            totals = equations.right[0]
        if self.skipped is not None:  # An empty window is spared the test of its hull.
            totals[: self.count][self.skipped.reshape(-1, LANES)] = 0
        guarded = self.rules.fill and self.rules.noise_limit < 1e300
        heaviest = self.peak * float(self.weights.max()) + 1e-300 if guarded else 1.0
        set_leverage_limits(
            stencil,
            mask,
            self.rules,
            totals,
            heaviest,
            self.window,
            equations.limit,
            snap,
            references,
        )
        if self.skipped is not None:
            equations.limit[: self.count][self.skipped.reshape(-1, LANES)] = 0
        if by_qr:
            return np.flatnonzero(equations.limit[: self.count] > 0)
        term = self.derivative.pose(self.polynomial, equations.right)
        if self.rules.deriv:
            rows = equations.right[term, : self.count].reshape(len(stencil.own), -1)
            rows[: len(self.derivative.scales)] *= self.derivative.scales[:, None]
        return equations.solve(self.count)

    def _sum(
        self, tables: WeightTables | SymmetricStencil, panel: np.ndarray, out: np.ndarray
    ) -> None:
        if isinstance(tables, SymmetricStencil):
            sum_symmetric(self.stencil, tables, panel, self.lines[None], out)
        else:
            sum_windows(self.stencil, tables, panel, self.wanted, self.lines[None], out)

    def _apply(
        self,
        transfers: list[tuple[Places, Places]],
        measure: int,
        snap: bool,
        references: np.ndarray,
    ) -> None:
        """Sum and write each series of the `transfers`, which pair its samples with its results."""
        coefficients, sums = self.equations.right, self.equations.moments
        tables, weights = self.term_tables, self.weights
        if measure == SQUARES:
            tables, weights = tabulate(self.stencil, self.polynomial.exponents, 2), weights**2
            coefficients = np.zeros_like(sums)
            for first, moments in zip(self.equations.right, self.polynomial.gram, strict=True):
                coefficients[moments] += first * self.equations.right
        elif measure == LEVERAGE:
            own = weights.reshape(-1)[self.stencil.own[:, None] + np.arange(self.stencil.columns)]
            sums[0, : self.count] = (own * self.centres).reshape(-1, LANES)
            coefficients = coefficients[:1]
        for values, out in transfers:
            for base, to in zip(values.bases.tolist(), out.bases.tolist(), strict=True):
                if measure != LEVERAGE:
                    read_panel(
                        values.flat, base, values.rows, values.columns, True, weights, self.products
                    )
                    self._sum(tables, self.products, sums)
                if snap:
                    self._read(values, base, self.values)
                write_estimates(
                    coefficients, sums, snap, references, self.values, out.flat, to, out.rows,
                    out.columns, self.lines,
                )  # fmt: skip
