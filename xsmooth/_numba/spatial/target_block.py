"""Fit one batch of targets, for any series."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._model.options import Fit
from ..._model.space import monomials
from ..axis.windows import Rules
from ..linalg.ldl import Equations
from ..linalg.sparse import STRIP
from ..simd import LANES, vectors
from . import coverage as thin
from . import panels
from .coverage import Mask, Window
from .lattice import Lattice
from .multivariate_qr import ESTIMATE, LEVERAGE, ROWS, SQUARES, Places, refit_by_qr
from .radius_query import Search, inverse_reach
from .stencil import Tables, lay_stencil, sum_windows, tabulate
from .symmetric_stencil import SymmetricStencil, find_symmetric_stencil, sum_symmetric

_NONE = vectors(0)


@dataclass(frozen=True)
class MapBatch:
    """Series of samples, one to a row, and the rows that their results go in."""

    values: np.ndarray
    #: Rows of float64 weights, none above 1, and which of them each series has.
    weights: np.ndarray | None
    weight_rows: np.ndarray
    #: A sample of weight zero is still valid.
    robust: bool
    out: np.ndarray
    measure: int = ESTIMATE


class Polynomial(NamedTuple):
    """The monomials of the moments, the first `size` of which are the polynomial's."""

    exponents: np.ndarray
    size: int
    #: The moment that each product of two terms is.
    gram: np.ndarray

    @classmethod
    def of(cls, dimensions: int, degree: int) -> "Polynomial":
        exponents, terms = monomials(dimensions, 2 * degree), monomials(dimensions, degree)
        products = terms[:, None, None] + terms[:, None]
        return cls(exponents, len(terms), (products == exponents).all(axis=3).argmax(axis=2))


def _locate(
    array: np.ndarray,
    series: np.ndarray,
    alike: bool,
    rows: np.ndarray,
    columns: np.ndarray | None,
    width: int,
) -> Places:
    """Without columns of their own, series that are not alike lie side by side."""
    bases, padded = series * array.shape[1], np.full(width, -1)
    if columns is None:
        columns, bases = (np.zeros(1, int), bases) if alike else (bases, np.zeros(1, int))
    padded[: len(columns)] = columns
    return Places(array.reshape(-1), bases, rows, padded)


class TargetBlock:
    """The windows of some rows of targets, and the workspace to sum over them."""

    def __init__(
        self,
        lattice: Lattice,
        search: Search,
        part: slice,
        targets: np.ndarray,
        polynomial: Polynomial,
        fit: Fit,
    ) -> None:
        space = lattice.space
        self.lattice, self.polynomial = lattice, polynomial
        self.rules = Rules.of(fit)
        inverse = inverse_reach(search.targets.reach[part], space.tolerance)
        self.tolerance = space.tolerance * inverse
        uneven = (one.tolerance / one.scale for one in space.coordinates if not one.step)
        self.blur = math.hypot(*uneven) * inverse
        pairs = search.pairs(part, with_offsets=polynomial.exponents.shape[1] > 0)
        self.stencil, rows = lay_stencil(
            lattice, pairs, lattice.own_rows[targets], fit.window.kernel, 1 - self.tolerance[0]
        )
        self.sources, self.outputs = lattice.sources[rows], lattice.outputs[targets]
        self.peak = (
            max(float(pairs.weights.max(initial=0)), 1.0) if fit.window.kernel.function else 1.0
        )
        # The kernel weight of each target's own sample.
        level = search.targets.flat[part] | (search.targets.reach[part] <= 2 * space.tolerance)
        self.centres = np.ones((len(self.stencil.own), 1))
        self.centres[: len(level), 0] = np.where(level, 1, fit.window.kernel(np.zeros(1)))

        orders = [one.order * bool(fit.deriv) for one in space.coordinates]
        self.orders = np.array(orders)[: len(pairs.offsets)]
        lengths = math.prod((one.scale * one.unit) ** one.order for one in space.coordinates)
        self.scales = inverse**fit.deriv / lengths if fit.deriv else np.ones(len(inverse))
        self.moment_tables: Tables | SymmetricStencil = (
            find_symmetric_stencil(
                lattice, self.stencil, rows, lattice.own_rows[targets], fit.window.kernel,
                1 / inverse[0],
                polynomial.exponents,
            )
            if lattice.mirrored and fit.degree
            else tabulate(self.stencil, polynomial.exponents)
        )  # fmt: skip
        plan = self.moment_tables.plan
        self.term_tables = self.moment_tables._replace(plan=plan[plan[:, 0] < polynomial.size])

        stencil = self.stencil
        self.count = len(stencil.own) * stencil.columns // LANES
        self.equations = Equations(polynomial.gram, self.count)
        self.equations.noise[:] = 0
        size = (len(rows) + 1) * stencil.width // LANES
        # One large allocation gets huge pages, which spares most page faults.
        self.values, self.weights, self.valid, self.products = np.split(vectors(4 * size), 4)
        self.values[-stencil.width // LANES :] = np.nan
        self.products[-stencil.width // LANES :] = 0
        lines = STRIP + stencil.margin * lattice.mirrored
        self.lines, self.window = vectors(lines * stencil.width // LANES), Window.of(stencil)
        self.wanted = np.empty((len(stencil.own) // STRIP, stencil.columns // LANES), bool)

    def fit(self, stack: MapBatch, series: np.ndarray, alike: bool, singly: bool) -> None:
        """Fit series that are `alike` in weights and gaps; or, without rows, up to eight others.

        `singly` forms each row of L from its samples, and not from moments.
        """
        values = self._places(stack.values, series, alike)
        length = stack.values.shape[1] if stack.measure == ROWS else 1
        out = self._outputs(stack.out, series, alike, length)
        mask = self._read_mask(stack, series, alike, values)
        doubles = stack.out.dtype == np.float64 and stack.measure == ESTIMATE
        witnesses = np.empty(self.count * LANES * (doubles and not self.rules.degree), np.int64)
        failed = self._solve(mask, witnesses, singly)
        units = [(values, out)]
        if alike and self.lattice.columns is None and not singly:  # The first lane stands for all.
            for array in (self.equations.right, self.weights):
                array[..., 1:] = array[..., :1]
            witnesses = (witnesses[::LANES, None] + np.arange(LANES)).reshape(-1)
            units = [
                (self._places(stack.values, few, False), self._outputs(stack.out, few, False))
                for few in np.split(series, range(LANES, len(series), LANES))
            ]
        if not singly:
            self._apply(units, stack.measure, witnesses)
        if len(failed):
            exponents = self.polynomial.exponents[: self.polynomial.size]
            refit_by_qr(
                failed, self.stencil, mask, self.rules, exponents, self.orders, self.scales,
                stack.measure, length, self.window, values, out,
            )  # fmt: skip

    def _places(self, array: np.ndarray, series: np.ndarray, alike: bool) -> Places:
        return _locate(array, series, alike, self.sources, self.lattice.columns, self.stencil.width)

    def _outputs(
        self, array: np.ndarray, series: np.ndarray, alike: bool, length: int = 1
    ) -> Places:
        """Where the results go, each of which is `length` numbers."""
        columns = self.lattice.output_columns
        columns = None if columns is None else columns * length
        return _locate(array, series, alike, self.outputs * length, columns, self.stencil.columns)

    def _read_mask(self, stack: MapBatch, series: np.ndarray, alike: bool, values: Places) -> Mask:
        panels.gather(values.flat, values.bases[0], values.rows, values.columns, _NONE, self.values)
        if stack.weights is None:
            self.weights[:] = 1
        else:
            flat, bases, rows, columns = self._places(
                stack.weights, stack.weight_rows[series], alike
            )
            panels.gather(flat, bases[0], rows, columns, _NONE, self.weights)
        panels.mark_valid(self.values, stack.robust, self.weights, self.valid)
        along = self.lattice.output_columns
        count = len(along) if along is not None else 1 if alike else len(series)
        needed = float(self.lattice.space.needed)
        return Mask(
            self.weights, self.valid, count, stack.robust, needed, self.tolerance, self.blur
        )

    def _solve(self, mask: Mask, witnesses: np.ndarray, singly: bool) -> np.ndarray:
        """Leave in `equations.right` the polynomial that, times kernel and weight, is a row of L.

        Returns the targets that need `refit_by_qr` instead.
        """
        stencil, equations = self.stencil, self.equations
        self.wanted[:] = self.rules.fill
        if not self.rules.fill:
            thin.mark_wanted(stencil, self.valid, self.wanted)
        moments = equations.moments
        self._sum(self.moment_tables, self.weights, moments)
        totals = moments[0]
        if mask.needed > 1:
            tables = tabulate(stencil, self.polynomial.exponents[:1], power=0)
            self._sum(tables, self.valid, equations.right)
            totals = equations.right[0]
        guarded = self.rules.fill and self.rules.noise_limit < 1e300
        heaviest = self.peak * float(self.weights.max()) + 1e-300 if guarded else 1.0
        thin.judge(
            stencil, mask, self.rules, totals, heaviest, self.window, equations.limit, witnesses
        )
        if singly:
            return np.flatnonzero(equations.limit[: self.count] > 0)
        term = (self.polynomial.exponents == self.orders).all(axis=1).argmax()
        equations.right[:] = 0
        equations.right[term] = math.prod(map(math.factorial, self.orders))
        if self.rules.deriv:
            rows = equations.right[term, : self.count].reshape(len(stencil.own), -1)
            rows[: len(self.scales)] *= self.scales[:, None]
        return equations.solve(self.count)

    def _sum(self, tables: Tables | SymmetricStencil, panel: np.ndarray, out: np.ndarray) -> None:
        if isinstance(tables, SymmetricStencil):
            sum_symmetric(self.stencil, tables, panel, self.lines, out)
        else:
            sum_windows(self.stencil, tables, panel, self.wanted, self.lines, out)

    def _apply(
        self, units: list[tuple[Places, Places]], measure: int, witnesses: np.ndarray
    ) -> None:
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
        for (flat, bases, *cells), out in units:
            for base, to in zip(bases.tolist(), out.bases.tolist(), strict=True):
                if measure != LEVERAGE:
                    panels.gather(flat, base, *cells, weights, self.products)
                    self._sum(tables, self.products, sums)
                if len(witnesses):
                    panels.gather(flat, base, *cells, _NONE, self.values)
                panels.scatter(
                    coefficients, sums, witnesses, self.values, out.flat, to, *out[2:], self.lines
                )
