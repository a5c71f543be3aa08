"""The normal equations of a polynomial and further terms, over one batch of windows.

A design is one set of weights and terms: a series' own, or one that many series share. They are
taken `width` at a time, 1 or `LANES`, in arrays of shape (..., samples or targets, width).
"""

from collections.abc import Iterator

import numpy as np

from ..._model.options import RESOLUTION
from ..allowance import Rules
from ..axis.serial import derivative_scale
from ..linalg.ldl import Equations
from ..panels import new_panel
from ..simd import LANES, compiled, load, store, vectors
from .collinear import column_lengths, from_moments, from_samples
from .columns import find_levels, measure_scales, pick_centres
from .cross_products import Columns, Products, Sums

# Entries of the design matrices that the SVD fallback holds at a time, which bounds the memory.
_HARD_ENTRIES = 1 << 18
# A moment above this share of the weight summed through proxy points is clear of their rounding.
_CLEAR_OF_NOISE = 1e-4


class Designs:
    """Space for designs of `count` terms. Fill these, then call `form_equations`:

    weights : zero at invalid samples, where `values` and `terms` may hold anything.
    own_terms : the terms at the targets.
    """

    def __init__(self, sums: Sums, rules: Rules, count: int, width: int) -> None:
        self.sums, self.rules, self.count, self.width = sums, rules, count, width
        self.powers, self.size = rules.degree + 1, rules.degree + 1 + count
        samples, targets = len(sums.positions), len(sums.windows.start)
        self._vectors = -(-targets * width // LANES)

        # The columns are the terms, the values, and ones.
        weights, panel = vectors(-(-samples * width // LANES)), self._panel(count + 2, samples)
        self._columns = Columns(weights, panel, *np.zeros((2, count + 2, LANES)))
        weights[:], panel[count:], self._columns.factors[:] = 0, 1, 1
        self.weights = self._lanes(weights, samples)
        self.terms, self.values = (
            self._lanes(panel[:count], samples),
            self._lanes(panel[count], samples),
        )

        index, self._products = _list_moments(self.powers, count)
        self.equations = Equations(index, self._vectors + LANES)
        self.equations.noise[:], self.equations.limit[:] = 0, 0
        self._own, self._out = self._panel(count, targets), self._panel(count + 2, targets)
        self._right = self._panel(self.size, targets)
        self.own_terms, self.right = self._lanes(self._own), self._lanes(self._right)

    def _panel(self, depth: int, rows: int) -> np.ndarray:
        return new_panel(depth + 1, rows * self.width // LANES)[:depth]

    def _lanes(self, stack: np.ndarray, rows: int | None = None) -> np.ndarray:
        """A view of vectors as (..., rows, width). By default the rows are the targets."""
        *depth, height, _ = stack.shape
        rows = len(self.sums.windows.start) if rows is None else rows
        return stack.reshape(*depth, height * LANES // self.width, self.width)[..., :rows, :]

    def form_equations(self, allowed: np.ndarray) -> None:
        """allowed : (targets, width), as `noise_allowed` gives it."""
        sums, columns, equations, count = self.sums, self._columns, self.equations, self.count
        self.allowed, self._inverse = allowed, np.empty(0)
        self.centres = columns.centres[:count] = pick_centres(self.terms, self.weights)
        # Columns between -1 and 1, as the offsets are, share the proxy points' rounding.
        self.scales = measure_scales(columns, count, self.width)
        columns.factors[:count] = 1 / self.scales

        sums(columns, self._products, self.width, equations.moments)
        noise = self._lanes(equations.noise)
        if sums.finest.to_proxies is not None:
            before = np.zeros((len(self.weights) + 1, self.width))
            np.cumsum(self.weights, axis=0, out=before[1:])
            noise[:] = before.take(sums.windows.stop, 0) - before.take(sums.windows.start, 0)
        self._wanted = allowed > 0
        self._lanes(equations.limit)[:] = np.where(self._wanted, np.inf, 0)

        # A constant term repeats the polynomial's first column. Cut off, it needs no slow solver.
        self._levels = find_levels(self.terms, self.weights, sums.windows)
        moments = self._lanes(equations.moments)
        self._lacks_terms = np.zeros(allowed.shape, bool)
        if self.rules.fill and not (known := np.isfinite(self.own_terms)).all():
            # There is no estimate, so the blend is that of one for the window's mean terms.
            self._lacks_terms = ~known.all(axis=0)
            means = moments[equations.index[self.powers :, 0]] / moments[0]
            means = means * self.scales[:, None] + self.centres[:, None]
            for k, (constant, level) in self._levels.items():
                np.copyto(means[k], level, where=constant)
            np.copyto(self.own_terms, np.nan_to_num(means), where=~known)
        for k, (constant, _) in self._levels.items():
            row = equations.index[self.powers + k]
            for moment in row:
                np.copyto(moments[moment], 0, where=constant)
            np.copyto(moments[row[self.powers + k]], moments[0] + noise, where=constant)

        self._noisy = np.zeros(allowed.shape, bool)
        if (self._wanted & (allowed < np.finfo(float).max)).any():
            # The target's own row gives its leverage.
            self.right[0], self.right[1 : self.powers] = 1, 0
            self.right[self.powers :] = self.scaled(self.own_terms)
            peak = self.weights.max(axis=0) * sums.finest.terms.peak
            self._noisy = self.solve()[0][0] * peak > allowed
        if self.rules.deriv:  # The samples may all be nearly tied.
            variance = moments[2] / moments[0] - (moments[1] / moments[0]) ** 2
            self._noisy |= self._wanted & (variance < RESOLUTION**2)

    def scaled(self, terms: np.ndarray) -> np.ndarray:
        """Terms as the equations have them."""
        return (terms - self.centres[:, None]) / self.scales[:, None]

    def sum_right_sides(self) -> None:
        """Fill `right` from the values."""
        count, powers = self.count, self.powers
        pairs = np.array([(count, k) for k in (count + 1, *range(count))])
        places = np.zeros((len(pairs), powers), np.int64)
        places[0], places[1:, 0] = np.arange(powers), powers + np.arange(count)
        products = Products(pairs, np.array([powers] + [1] * count), places)
        self.sums(self._columns, products, self.width, self._right)

    def solve(self) -> tuple[np.ndarray, np.ndarray]:
        """The outputs for `right`, good until the next call, and where they need `sample_weights`.

        The outputs are the estimate, the trend and the terms' coefficients.
        """
        equations, out = self.equations, self._lanes(self._out)
        for k, levels in self._levels.items():
            np.copyto(self.right[self.powers + k], 0, where=levels.constant)
        fitted = self._lanes(equations.right)
        fitted[:] = self.right
        failed = equations.solve(self._vectors)
        _write_outputs(equations.right, self._own, self._columns, self._vectors, self._out)
        if self.rules.deriv:
            scale = derivative_scale(self.sums.windows, self.rules)[:, None]
            np.multiply(fitted[self.rules.deriv], scale, out=out[1])
        if len(failed):
            place = np.divmod(failed, self.width)
            if not self._inverse.size:
                self._inverse = self._pseudo_inverse(*place)
            out[:, *place] = np.einsum("foc,cf->of", self._inverse, self.right[:, *place])
        for k, (constant, level) in self._levels.items():
            np.copyto(out[0], np.nan, where=constant & (level != self.own_terms[k]))
            np.copyto(out[1], np.nan, where=constant & (level != 0) & (not self.rules.deriv))
            np.copyto(out[2 + k], np.nan, where=constant)
        hard = (np.isnan(out[0]) & self._wanted) | self._noisy
        out[0, self._lacks_terms] = np.nan
        return out, hard

    def _pseudo_inverse(self, targets: np.ndarray, designs: np.ndarray) -> np.ndarray:
        equations, powers, deriv = self.equations, self.powers, self.rules.deriv
        gram = self._lanes(equations.moments)[:, targets, designs].T[:, equations.index]
        squares, centres = np.einsum("fcc->fc", gram), (self.centres / self.scales).T[designs]
        factors = 1 / self.scales.T[designs]
        wanted = np.zeros((len(targets), 2 + self.count, self.size))
        wanted[:, 0, 0] = 1
        wanted[:, 0, powers:] = (self.own_terms[:, targets, designs] - self.centres[:, designs]).T
        wanted[:, 0, powers:] *= factors
        wanted[:, 1, deriv] = derivative_scale(self.sums.windows, self.rules)[targets]
        wanted[:, 1, powers:] = 0 if deriv else -centres
        wanted[:, 2:, powers:] = np.eye(self.count) * factors[:, None]
        inverse = from_moments(gram, column_lengths(squares, centres), wanted, powers)
        noise = self._lanes(equations.noise)[targets, designs, None] * _CLEAR_OF_NOISE
        inverse[((squares != 0) & (squares < noise)).any(axis=1)] = np.nan
        return inverse

    def sample_weights(self, hard: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield targets, designs, their samples, and those samples' weights in each output."""
        sums, (all_targets, all_designs) = self.sums, np.divmod(np.flatnonzero(hard), self.width)
        length = max(sums.windows.widest(), self.size)
        step = max(_HARD_ENTRIES // (length * self.size), 1)
        for first in range(0, len(all_targets), step):
            targets, designs = all_targets[first : first + step], all_designs[first : first + step]
            windows = sums.windows.pick(targets)
            rows, inside, listed = windows.padded_rows(length, len(self.weights))
            weights = self.weights[rows, designs[:, None]] * listed
            terms = np.where(weights > 0, self.terms[:, rows, designs[:, None]], 0)
            shares = from_samples(
                sums.positions[rows], weights, inside, np.moveaxis(terms, 0, 2),
                self.own_terms[:, targets, designs].T, windows, self.allowed[targets, designs],
                sums.fit, self.rules,
            )  # fmt: skip
            shares[self._lacks_terms[targets, designs], 0] = np.nan
            yield targets, designs, rows, shares


def _list_moments(powers: int, count: int) -> tuple[np.ndarray, Products]:
    """Which moment each entry of the Gram matrix is, and the products that give them."""
    size, ones = powers + count, count + 1
    index = np.add.outer(np.arange(size), np.arange(size))
    entries = [(j, k) for j in range(powers, size) for k in range(j + 1)]
    for number, (j, k) in enumerate(entries, 2 * powers - 1):
        index[j, k] = index[k, j] = number
    pairs = [(ones, ones), *((k, ones) for k in range(count))]
    pairs += [(j, k) for j in range(count) for k in range(j + 1)]
    places = np.zeros((len(pairs), 2 * powers - 1), np.int64)
    places[0], places[1 : count + 1, :powers] = np.arange(2 * powers - 1), index[powers:, :powers]
    places[count + 1 :, 0] = index[powers:, powers:][np.tril_indices(count)]
    wanted = np.repeat([2 * powers - 1, powers, 1], [1, count, len(pairs) - 1 - count])
    return index, Products(np.array(pairs), wanted, places)


@compiled
def _write_outputs(
    fitted: np.ndarray, own_terms: np.ndarray, columns: Columns, count: int, out: np.ndarray
) -> None:
    """Undo the columns' centring and scaling, for the first `count` vectors of targets.

    fitted : (powers + terms, vectors, LANES), the solutions of the equations.
    own_terms : (terms, vectors, LANES), the terms at the targets.
    out : (2 + terms, vectors, LANES), filled with the estimate, the trend and the coefficients.
    """
    powers, stride = len(fitted) - len(own_terms), out.shape[1]
    for v in range(count):
        estimate = trend = load(fitted, v)
        for k in range(len(own_terms)):
            coefficient = load(fitted, (powers + k) * fitted.shape[1] + v) * load(
                columns.factors, k
            )
            centre = load(columns.centres, k)
            estimate += coefficient * (load(own_terms, k * own_terms.shape[1] + v) - centre)
            trend -= coefficient * centre
            store(out, (2 + k) * stride + v, coefficient)
        store(out, v, estimate)
        store(out, stride + v, trend)
