"""The polynomial in several dimensions, and the coefficient that is wanted of it."""

import math
from typing import NamedTuple

import numpy as np

from ..._model.options import RESOLUTION, Fit
from ..._model.space import SpatialGeometry, monomials
from ..linalg.ldl import Equations


def monomial_steps(exponents: np.ndarray) -> list[tuple[int, int]]:
    """For each monomial but the first: an earlier one, and the last variable, which it lacks."""
    monomials, steps = exponents.tolist(), []
    for powers in monomials[1:]:
        last = max(axis for axis, power in enumerate(powers) if power)
        parent = [power - (axis == last) for axis, power in enumerate(powers)]
        steps.append((monomials.index(parent), last))
    return steps


class Polynomial(NamedTuple):
    """The monomials of the moments, the first `size` of which are the polynomial's."""

    #: (moments, variables). A mean that fills no gap needs no offsets, so has no variables.
    exponents: np.ndarray
    size: int
    #: (size, size): the moment that each product of two terms is.
    gram: np.ndarray
    #: (size,): the term that gives each when multiplied by its last variable.
    parents: np.ndarray

    @classmethod
    def of(cls, dimensions: int, degree: int) -> "Polynomial":
        exponents, terms = monomials(dimensions, 2 * degree), monomials(dimensions, degree)
        products = terms[:, None, None] + terms[:, None]
        gram = (products == exponents).all(axis=3).argmax(axis=2)
        parents = np.array([0, *(parent for parent, _ in monomial_steps(terms))])
        return cls(exponents, len(terms), gram, parents)


class Derivative(NamedTuple):
    """The derivative of the polynomial at each of some targets; of order 0 for its value."""

    #: (variables,).
    orders: np.ndarray
    #: (targets,): the factors from a derivative per reach to one per unit.
    scales: np.ndarray
    #: (targets, coordinates), in reaches: samples that spread less than this count as tied.
    resolution: np.ndarray

    @classmethod
    def of(
        cls, space: SpatialGeometry, fit: Fit, inverse: np.ndarray, variables: int
    ) -> "Derivative":
        """`inverse` is 1 over each target's reach."""
        orders = np.array([one.order * bool(fit.deriv) for one in space.coordinates])
        lengths = math.prod((one.scale * one.unit) ** one.order for one in space.coordinates)
        scales = inverse**fit.deriv / lengths if fit.deriv else np.ones(len(inverse))
        extents = np.array([one.extent / one.scale for one in space.coordinates])
        if space.sphere:  # East and north are not along the coordinates.
            extents[:2] = extents[:2].max()
        resolution = RESOLUTION * bool(fit.deriv) * np.minimum(inverse[:, None] * extents, 1)
        return cls(orders[:variables], scales, resolution)

    def equations(self, polynomial: Polynomial, count: int) -> Equations:
        """Space for `count` vectors of windows."""
        parents = polynomial.parents if self.orders.any() else None
        equations = Equations(polynomial.gram, count, parents)
        equations.noise[:] = 0
        if parents is not None:
            steps = polynomial.exponents[: polynomial.size] - polynomial.exponents[parents]
            equations.resolution[:] = steps @ self.resolution.max(axis=0)
        return equations

    def pose(self, polynomial: Polynomial, right: np.ndarray) -> int:
        """Fill the `right`-hand sides for the derivative per reach, and return its term."""
        term = int((polynomial.exponents == self.orders).all(axis=1).argmax())
        right[:term] = right[term + 1 :] = 0
        right[term] = math.prod(map(math.factorial, self.orders))
        return term
