"""Fit wide windows on a grid from the transforms of its rows, wherever that is surely accurate.

A transform spreads the rounding of a row's largest value along the row. So each estimate is held
against a bound on that error, and those that fail are left pending, for the direct sums.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._model.options import Fit
from ..batching import run_jobs, stop_if_interrupted
from .map_batch import MapBatch
from .moment_solver import MomentSolver, SeriesGroup, group_series
from .panels import WEIGHT_SCALE
from .row_grid import BAND, RowGrid
from .row_spectra import FieldSpectra, KernelSpectra, RowWindow
from .tuning import SPECTRA_BYTES

# The error of a sum, against `FieldSpectra.magnitudes`.
_ROUNDING = 8 * np.finfo(float).eps
# The share of a window's largest magnitude that this error may be, by the result's item size.
_TOLERANCE = {4: 1e-6, 8: 2e-10}


def fit_wide_windows(
    batch: MapBatch, alike: list[np.ndarray], grid: RowGrid, fit: Fit, threads: int
) -> np.ndarray:
    """Fit the series, and return which results are pending: a boolean array like `batch.out`."""
    pending, rows = np.zeros(batch.out.shape, bool), grid.target_rows
    sides = (1, -1) if grid.is_mirrored else (1,)
    rows = rows[: -(-len(rows) // len(sides))]
    bands = [rows[first : first + BAND] for first in range(0, len(rows), BAND)]
    height = max(grid.rows_near(band[-1]).stop - grid.rows_near(band[0]).start for band in bands)
    most = SPECTRA_BYTES // min(threads, 4) // (8 * height * grid.length * len(sides))
    share = -(-len(bands) // threads)

    def work(job: tuple[SeriesGroup, list[range]]) -> None:
        maps = [_Maps(batch, pending, job[0], grid, fit, height, side) for side in sides]
        for band in job[1]:
            stop_if_interrupted()
            with np.errstate(all="ignore"):
                _fit_band(maps, band)

    runs = [bands[first : first + share] for first in range(0, len(bands), share)]
    run_jobs(work, [(group, run) for group in group_series(alike, most) for run in runs], threads)
    return pending


def _fit_band(sides: list["_Maps"], band: range) -> None:
    """Fit a band of rows and, on the second side, its mirror image."""
    grid, fit = sides[0].grid, sides[0].fit
    windows = [RowWindow.of(grid, row, fit.window.kernel, fit.degree > 0) for row in band]
    kernel, polynomial = KernelSpectra(grid, windows), sides[0].solver.polynomial
    sums: list[list[np.ndarray]] = [[] for _ in sides]
    for moment, exponents in reversed(list(enumerate(polynomial.exponents))):
        kernel.tabulate(exponents)
        for maps, terms in zip(sides, sums, strict=True):
            moments = maps.shaped(maps.solver.equations.moments[moment])
            moments[:, : len(band)] = maps.weights.sum(kernel, maps.columns)
            if moment < polynomial.size:
                terms.insert(0, maps.products.sum(kernel, maps.columns))
    rejected = [maps.mostly_rejected(kernel) for maps in sides]
    counter = _Counter(kernel)
    for maps, terms, doubtful in zip(sides, sums, rejected, strict=True):
        maps.estimate(band, kernel, counter, terms, doubtful)


@dataclass
class _Counter:
    """Counts samples in the windows. Its first use overwrites the `kernel`'s transforms."""

    kernel: KernelSpectra
    tabulated: bool = False

    def __call__(self, marks: FieldSpectra, columns: slice) -> np.ndarray:
        if not self.tabulated:
            self.kernel.tabulate(None)
            self.tabulated = True
        return np.rint(marks.sum(self.kernel, columns))


class _Maps:
    """A group of series as arrays of (series, rows, columns); upside down if `side` is -1."""

    def __init__(
        self,
        batch: MapBatch,
        pending: np.ndarray,
        group: SeriesGroup,
        grid: RowGrid,
        fit: Fit,
        height: int,
        side: int,
    ) -> None:
        space = grid.space
        (axis,) = space.coordinates[grid.along].axes

        def as_maps(array: np.ndarray, shape: tuple[int, ...] = space.shape) -> np.ndarray:
            return np.moveaxis(array.reshape(-1, *shape), 1 + axis, 2)[:, ::side]

        self.batch, self.group, self.grid, self.fit, self.height = batch, group, grid, fit, height
        self.values, self.as_maps = as_maps(batch.values), as_maps
        self.out = as_maps(batch.out, space.target_shape)
        self.pending = as_maps(pending, space.target_shape)
        self.columns = slice(*(space.own[axis] or slice(None)).indices(space.shape[axis]))
        self.first_row = grid.target_rows.start
        self.shape = len(group.leaders), BAND, self.out.shape[2]
        self.solver = MomentSolver(space, grid.reach, fit, int(np.prod(self.shape)))
        across = space.coordinates[1 - grid.along].order
        self.scale = self.solver.derivative.scales[0] * side**across
        self.weights = FieldSpectra(grid, len(group.leaders), height, self._read_weights)
        self.products = FieldSpectra(grid, len(group.series), height, self._read_products)

    def shaped(self, array: np.ndarray) -> np.ndarray:
        """One of the solver's arrays, as (sets of alike series, BAND, columns)."""
        return array.reshape(-1)[: np.prod(self.shape)].reshape(self.shape)

    def _given_weights(self, rows: slice) -> np.ndarray:
        if self.batch.weights is None:
            return np.ones(())
        return self.as_maps(self.batch.weights)[self.batch.weight_rows[self.group.leaders], rows]

    def _read_valid(self, rows: slice) -> np.ndarray:
        valid = np.isfinite(self.values[self.group.leaders, rows])
        return valid if self.batch.robust else valid & (self._given_weights(rows) > 0)

    def _read_weights(self, rows: slice) -> np.ndarray:
        given = self._given_weights(rows)
        return np.where(self._read_valid(rows) & (given > 0), given * WEIGHT_SCALE, 0.0)

    def _read_products(self, rows: slice) -> np.ndarray:
        weights = self.group.spread(self._read_weights(rows))
        values = self.values[self.group.series, rows]
        np.copyto(values, 0, where=weights == 0)
        return values * weights

    @cached_property
    def valid(self) -> FieldSpectra:
        count = len(self.group.leaders)
        return FieldSpectra(
            self.grid, count, self.height, lambda rows: 1.0 * self._read_valid(rows)
        )

    @cached_property
    def nonzero(self) -> FieldSpectra:
        def read(rows: slice) -> np.ndarray:
            return 1.0 * (self._read_products(rows) != 0)

        return FieldSpectra(self.grid, len(self.group.series), self.height, read)

    @cached_property
    def votes(self) -> FieldSpectra:
        def read(rows: slice) -> np.ndarray:
            assert self.batch.votes is not None
            votes = self.as_maps(self.batch.votes)[self.group.series, rows]
            return np.where(self.group.spread(self._read_valid(rows)), votes, 0.0)

        return FieldSpectra(self.grid, len(self.group.series), self.height, read)

    def mostly_rejected(self, kernel: KernelSpectra) -> np.ndarray | None:
        """The windows that may be so, in the last robust pass."""
        if self.batch.votes is None:
            return None
        return ~(self.votes.sum(kernel, self.columns) < -_ROUNDING * self.votes.magnitudes(kernel))

    def _valid_in_column(self, band: range, kernel: KernelSpectra) -> tuple[np.ndarray, np.ndarray]:
        """The first and the last row that has a valid sample in each target's column and window.

        Both have the shape (sets, targets, columns). The first is beyond the last if there is none.
        """
        valid, count = self._read_valid(kernel.rows)[..., self.columns], kernel.height
        first, last = np.empty((2, len(valid), len(band), valid.shape[2]), int)
        ranks = np.arange(1, count + 1, dtype=np.min_scalar_type(count))[:, None]
        for target, window in enumerate(kernel.windows):
            inside = np.zeros((count, 1), bool)
            inside[kernel.rows_of(window), 0] = window.weights[:, 0] > 0
            first[:, target] = (valid * (ranks[::-1] * inside)).max(axis=1)
            last[:, target] = (valid * (ranks * inside)).max(axis=1)
        return kernel.rows.stop - first, kernel.rows.start + last - 1

    def estimate(
        self,
        band: range,
        kernel: KernelSpectra,
        count: _Counter,
        sums: list[np.ndarray],
        rejected: np.ndarray | None,
    ) -> None:
        """Solve the moments that the solver holds, and write the results of a band."""
        group, solver, fit, columns = self.group, self.solver, self.fit, self.columns
        rows, size = slice(band.start, band.stop), len(band)
        own = self._read_valid(rows)[..., columns]
        wanted, unsure = own | fit.fill, np.zeros_like(own)
        # A valid sample of each window, which bounds its largest magnitude from below.
        samples, known = self.values[group.series, rows, columns], own
        snaps = self.batch.snaps(fit.degree)
        if fit.fill and not own.all():
            first, last = self._valid_in_column(band, kernel)
            known, here = own | (first <= last), np.array(band)[:, None]
            source = group.spread(np.where(own | ~known, here, first))
            across = np.arange(columns.start, columns.stop)
            samples = self.values[group.series[:, None, None], source, across]
            unsure = ~(own | (first < here) & (here < last)) if fit.enclose else ~known & snaps
        if self.grid.space.needed > 1 or not (known | ~wanted).all():
            wanted &= count(self.valid, columns) >= max(self.grid.space.needed, 1)

        limit, noise = self.shaped(solver.equations.limit), self.shaped(solver.equations.noise)
        solver.equations.limit[:] = 0
        peak = max(float(window.weights.max()) for window in kernel.windows)
        filled = solver.limit_when_filled(peak * self.weights.peaks[:, kernel.rows].max())
        limit[:, :size] = np.where(wanted & ~unsure, np.where(own, np.inf, filled), 0)
        noise[:, :size] = 10 * self.weights.magnitudes(kernel)
        solver.solve(solver.count)
        coefficients = [self.shaped(term)[:, :size] for term in solver.equations.right]
        result = sums[0] * group.spread(coefficients[0])
        for coefficient, total in zip(coefficients[1:], sums[1:], strict=True):
            result += total * group.spread(coefficient)

        gain = group.spread(sum(map(np.abs, coefficients[1:]), np.abs(coefficients[0])))
        tolerance = _TOLERANCE[self.out.itemsize]
        least = self.products.magnitudes(kernel) * (_ROUNDING / tolerance) * gain
        pending = ~(np.abs(result) > least) & group.spread(wanted)
        if snaps or pending.any():
            samples = np.where(group.spread(known), samples, np.nan)
        if pending.any():
            pending &= ~(np.abs(samples) > least)
            # The own samples of the next targets lie in the window too.
            beside = np.where(group.spread(own), np.abs(samples), 0)
            pending[..., 1:] &= ~(beside[..., :-1] > least[..., 1:])
            zero = pending & (np.abs(result) <= least * tolerance)
            if zero.any():
                zero &= count(self.nonzero, columns) == 0
                result[zero], pending[zero] = 0, False
        if snaps:  # Rounding must not take a mean out of its window's range.
            np.copyto(result, samples, where=np.abs(result - samples) <= least * (2 * tolerance))
        if rejected is not None:
            pending |= rejected & group.spread(wanted)
        targets = slice(band.start - self.first_row, band.stop - self.first_row)
        self.out[group.series, targets] = result * self.scale if fit.deriv else result
        if pending.any():
            self.pending[group.series, targets] |= pending
