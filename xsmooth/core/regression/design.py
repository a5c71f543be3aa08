"""The normal equations of a polynomial and further terms, over one batch of windows.

Arrays have samples or targets first. A design is one set of weights and terms: one for each
series, or a single one that many series share.
"""

from collections.abc import Iterator

import numpy as np

from ..serial import derivative_scale
from ..simd import LANES
from ..solve import Equations
from ..windows import Rules, Windows
from .deficient import column_lengths, from_moments, from_samples
from .sums import Sums

_HARD_ENTRIES = 1 << 18
# A moment that is this share of the weight in block summaries stands clear of their rounding.
_CLEAR_OF_NOISE = 1e-4


class Designs:
    """weights : (samples, designs), zero where invalid; `terms` has a further axis.
    own_terms : (targets, designs, terms), at the targets.
    allowed : (targets, designs), as `noise_allowed` gives it.
    """

    def __init__(
        self,
        sums: Sums,
        rules: Rules,
        weights: np.ndarray,
        terms: np.ndarray,
        own_terms: np.ndarray,
        allowed: np.ndarray,
    ) -> None:
        self.sums, self.rules, self.weights, self.allowed = sums, rules, weights, allowed
        self.terms = np.where((weights > 0)[..., None], terms, 0)
        self.powers, self.size = rules.degree + 1, rules.degree + 1 + terms.shape[2]
        self.centres = _centres(self.terms, weights > 0)
        self.lacks_terms = ~np.isfinite(own_terms).all(axis=2)
        self.own_terms = np.where(np.isfinite(own_terms), own_terms, self.centres)
        centred = np.where((weights > 0)[..., None], terms - self.centres, 0)
        self.scales = np.abs(centred).max(axis=0)
        self.scales[self.scales == 0] = 1
        #: (terms, samples, designs), between -1 and 1 as the offsets are.
        self.columns = np.moveaxis(centred / self.scales, 2, 0).copy()
        self.equations = self._form_equations()

    def _lanes(self, stack: np.ndarray) -> np.ndarray:
        """A view of some of the equations' vectors as (..., targets, designs)."""
        flat = stack.reshape(*stack.shape[:-2], -1)[..., : self.allowed.size]
        return flat.reshape(*stack.shape[:-2], *self.allowed.shape)

    def _form_equations(self) -> Equations:
        powers, size, sums = self.powers, self.size, self.sums
        index = np.add.outer(np.arange(size), np.arange(size))
        pairs = [(j, k) for j in range(powers, size) for k in range(j + 1)]
        for number, (j, k) in enumerate(pairs, 2 * powers - 1):
            index[j, k] = index[k, j] = number
        equations = Equations(index, -(-self.allowed.size // LANES))
        equations.moments[:], equations.right[:], equations.noise[:] = 0, 0, 0
        moments, weighted = self._lanes(equations.moments), self.columns * self.weights
        for power in range(2 * powers - 1):
            sums(self.weights, power, moments[power])
        for j in range(powers, size):
            column = weighted[j - powers]
            for power in range(1, powers):
                sums(column, power, moments[index[j, power]])
            sums(column, 0, moments[index[j, 0]])
            products = self.columns[: j - powers + 1] * column
            out = moments[index[j, powers] : index[j, j] + 1]
            sums(products.swapaxes(0, 1), 0, out.swapaxes(0, 1))
        if sums.summarised:
            before = np.cumsum(np.pad(self.weights, ((1, 0), (0, 0))), axis=0)
            self._lanes(equations.noise)[:] = before[sums.windows.stop] - before[sums.windows.start]
        equations.limit[:] = np.nan
        self._lanes(equations.limit)[:] = self.allowed * np.inf
        return equations

    def right_sides(self, values: np.ndarray) -> np.ndarray:
        """For (samples, series) that are zero where invalid: (columns, targets, series)."""
        out = np.empty((self.size, len(self.allowed), values.shape[1]))
        weighted = values * self.weights
        for power in range(self.powers):
            self.sums(weighted, power, out[power])
        for column, result in zip(self.columns, out[self.powers :], strict=True):
            self.sums(np.multiply(weighted, column, out=values), 0, result)
        return out

    def _outputs(self, fitted: np.ndarray, place: tuple = np.s_[:, :]) -> np.ndarray:
        """From coefficients (columns, ..., place) to the estimate, the trend and the terms'."""

        def at_place(array: np.ndarray) -> np.ndarray:
            return np.broadcast_to(array, self.allowed.shape)[place]

        out = np.empty((2 + len(self.columns), *fitted.shape[1:]))
        out[:2] = fitted[0]
        for k, coefficient in enumerate(out[2:]):
            np.divide(fitted[self.powers + k], at_place(self.scales[:, k]), out=coefficient)
            out[0] += coefficient * at_place(self.own_terms[..., k] - self.centres[:, k])
            out[1] -= coefficient * at_place(self.centres[:, k])
        if self.rules.deriv:
            scale = derivative_scale(self.sums.windows, self.rules)[:, None]
            out[1] = fitted[self.rules.deriv] * at_place(scale)
        return out

    def solve(self, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outputs, and the (targets, designs) that need `sample_weights` instead.

        right : (columns, sides, targets, designs). The result has outputs in place of columns.
        """
        equations, guarded = self.equations, self.allowed < np.finfo(float).max
        sides = right.shape[1]
        if guarded.any():  # Solving for the target's own row gives its leverage.
            own = np.zeros_like(right[:, :1])
            own[0] = 1
            own[self.powers :, 0] = np.moveaxis((self.own_terms - self.centres) / self.scales, 2, 0)
            right = np.concatenate([right, own], axis=1)
        fitted = np.empty(right.shape)
        for side in range(right.shape[1]):
            self._lanes(equations.right)[:] = right[:, side]
            failed = equations.solve(-(-self.allowed.size // LANES))
            fitted[:, side] = self._lanes(equations.right)
        out = self._outputs(fitted)
        if len(failed):
            place: tuple = np.unravel_index(failed, self.allowed.shape)
            inverse = self._pseudo_inverse(failed, place)
            out[:, :, *place] = np.einsum("foc,csf->osf", inverse, right[:, :, *place])
        hard = np.isnan(out[0, 0]) & ~np.isnan(self.allowed)
        if guarded.any():
            hard |= out[0, -1] * (self.weights.max(axis=0) * self.sums.peak) > self.allowed
        out[0, :, self.lacks_terms] = np.nan
        return out[:, :sides], hard

    def _pseudo_inverse(self, lanes: np.ndarray, place: tuple) -> np.ndarray:
        equations = self.equations
        gram = equations.moments[:, lanes // LANES, lanes % LANES].T[:, equations.index]
        squares = np.einsum("fcc->fc", gram)
        unit = np.broadcast_to(np.eye(self.size)[..., None], (self.size, self.size, len(lanes)))
        wanted = np.moveaxis(self._outputs(unit, place), 2, 0)
        lengths = column_lengths(squares, (self.centres / self.scales)[place[1]])
        inverse = from_moments(gram, lengths, wanted, self.powers)
        noise = equations.noise.reshape(-1, 1)[lanes] * _CLEAR_OF_NOISE
        inverse[((squares != 0) & (squares < noise)).any(axis=1)] = np.nan
        return inverse

    def sample_weights(self, hard: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield targets, designs, their samples, and those samples' weights in each output."""
        sums, (all_targets, all_designs) = self.sums, np.nonzero(hard)
        width = max(sums.windows.widest(), self.size)
        step = max(_HARD_ENTRIES // (width * self.size), 1)
        for first in range(0, len(all_targets), step):
            targets, designs = all_targets[first : first + step], all_designs[first : first + step]
            windows = Windows(*(field[targets] for field in sums.windows))
            rows = windows.start[:, None] + np.arange(width)
            inside, rows = rows < windows.stop[:, None], np.minimum(rows, len(self.weights) - 1)
            samples = rows, designs[:, None]
            shares = from_samples(
                sums.positions[rows], self.weights[samples] * inside, self.terms[samples],
                self.own_terms[targets, designs], windows, self.allowed[targets, designs],
                sums.fit, self.rules,
            )  # fmt: skip
            shares[self.lacks_terms[targets, designs], 0] = np.nan
            yield targets, designs, rows, shares


def _centres(terms: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """For each design and term, a typical value if that is far from zero, as in kelvins; else 0."""
    order = np.argsort(~valid, axis=0, kind="stable")
    picks = (np.linspace(0, 1, 9)[:, None] * np.maximum(valid.sum(axis=0) - 1, 0)).astype(int)
    designs = np.arange(valid.shape[1])
    low, middle, high = np.sort(terms[order[picks, designs], designs], axis=0)[2:7:2]
    return np.where(np.abs(middle) > 4 * (high - low), middle, 0)
