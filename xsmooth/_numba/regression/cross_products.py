"""Kernel sums of products of columns, times powers of the offset, over one batch of windows.

A column is a run of vectors that holds (samples, width) numbers. A width of `LANES` puts one series
in each lane; a width of 1 is a single series, whose targets then go one to a lane.
"""

from typing import NamedTuple

import numpy as np

from ..._model.options import Fit
from ..axis.kernel_operators import kernel_operators
from ..axis.proxies import COST_IN_MATRIX, ProxyTree, fill_proxies, plan_tree, proxy_operator
from ..axis.terms import WITH_PROXIES, Terms, list_terms, new_terms
from ..axis.windows import Windows
from ..linalg.sparse import Operator, apply
from ..linalg.strips import STRIP, TOGETHER, sum_strips, weighted_terms
from ..panels import new_panel
from ..simd import LANES, compiled, element, inline, load, splat, store, where

# Products that are formed and summed together, each lane's counted: they share one listing of the
# kernel's weights, and must fit in cache.
_PRODUCTS = 64


class Plan(NamedTuple):
    """What sums need, up to some power of the offset."""

    tree: ProxyTree
    terms: Terms
    #: Fills a panel's rows of proxy points from its samples; None if there are none.
    to_proxies: Operator | None


class Columns(NamedTuple):
    """Each column counts as `(values - centres) * factors`, and only where it has weight."""

    #: (vectors, LANES)
    weights: np.ndarray
    #: (columns, vectors or more, LANES)
    values: np.ndarray
    #: (columns, LANES) each.
    centres: np.ndarray
    factors: np.ndarray


class Products(NamedTuple):
    """Which sums are wanted, and where they go."""

    #: (products, 2): the two columns of each.
    pairs: np.ndarray
    #: (products,): how many powers of the offset, from 0 up, each is summed with.
    powers: np.ndarray
    #: (products, most powers): the row of the result for each of those sums.
    places: np.ndarray


class Sums:
    def __init__(self, positions: np.ndarray, windows: Windows, fit: Fit) -> None:
        self.positions, self.windows, self.fit = positions, windows, fit
        self._plans: dict[int, Plan] = {}
        #: For the highest power of the normal equations.
        self.finest = self.plan(2 * fit.degree)
        self._products = np.empty((0, 0, LANES))

    def plan(self, power: int) -> Plan:
        """Lower powers can do with fewer proxy points."""
        if power not in self._plans:
            if self._plans and self.finest.to_proxies is None:
                return self.finest
            tree = plan_tree(self.positions, self.fit, power, self.windows.widest(), COST_IN_MATRIX)
            terms = new_terms(self.windows, tree, self.fit.window.kernel)
            self._plans[power] = Plan(tree, terms, proxy_operator(tree))
        return self._plans[power]

    def __call__(self, columns: Columns, listed: Products, width: int, out: np.ndarray) -> None:
        """Sum the weighted product of each pair of columns, times each power of the offset.

        out : (sums, vectors of targets, LANES).
        """
        step = min(_PRODUCTS // width, len(listed.pairs))
        for first in range(0, len(listed.pairs), step):
            wanted = Products(*(field[first : first + step] for field in listed))
            highest = int(wanted.powers.max()) - 1
            tree, terms, to_proxies = self.plan(highest) if width > 1 else self.finest
            shape = len(wanted.pairs), tree.rows * width // LANES + 1
            if np.less(self._products.shape[:2], (shape[0], shape[1] + LANES)).any():
                self._products = new_panel(step, shape[1])
            products = self._products[: len(wanted.pairs)]
            _multiply(columns, wanted.pairs, products)
            if to_proxies is not None and width > 1:
                apply(to_proxies, products, products)
            else:
                fill_proxies(tree, products.reshape(len(products), -1))
            _sum(self.windows, tree, terms, products, wanted, highest, width > 1, out)

    def operators(self, highest: int) -> list[Operator]:
        """A matrix for each power, to go with `plan(highest)`. They pay for very many series."""
        return kernel_operators(self.windows, *self.plan(highest)[:2], highest)


@compiled
def _multiply(columns: Columns, pairs: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (products, vectors or more, LANES) with the weighted products of columns.

    pairs : (products, 2), the columns of each.
    """
    weights, values, centres, factors = columns
    for n in range(len(pairs)):
        j, k = pairs[n, 0], pairs[n, 1]
        for i in range(len(weights)):
            weight = load(weights, i)
            left = (load(values, j * values.shape[1] + i) - load(centres, j)) * load(factors, j)
            right = (load(values, k * values.shape[1] + i) - load(centres, k)) * load(factors, k)
            store(out, n * out.shape[1] + i, where(weight > 0.0, weight * left * right, 0.0))


@compiled
def _sum(
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    products: np.ndarray,
    wanted: Products,
    highest: int,
    wide: bool,
    out: np.ndarray,
) -> None:
    """Sum each product over each window, times the kernel and the powers up to `highest`.

    products : (products, vectors, LANES), at the samples and then at the proxy points.
    wide : whether the lanes are series; if not, the result has a target in each lane.
    out : (sums, vectors of targets, LANES), filled at `wanted.places`.
    """
    rows, kernel, powers, places = terms.rows, terms.weights, wanted.powers, wanted.places
    height = out.shape[1]
    for tile in range(-(-len(windows.start) // LANES)):
        count = list_terms(windows, tile, tree, WITH_PROXIES, terms)
        for power in range(highest + 1):
            for term in range(count if power else 0):
                store(kernel, term, load(kernel, term) * load(terms.offsets, term))
            for shift in range(0, LANES if wide else 0, STRIP):
                low, high = weighted_terms(kernel, 0, count, shift)
                at, n = tile * LANES + shift, 0
                while n < len(products):
                    # A product with no next one that wants this power is paired with itself.
                    m = min(n + TOGETHER - 1, len(products) - 1)
                    m = m if power < min(powers[n], powers[m]) else n
                    if power < powers[n]:
                        bases = n * products.shape[1], m * products.shape[1]
                        tos = at + places[n, power] * height, at + places[m, power] * height
                        sum_strips(products, bases, rows, low, high, kernel, shift, out, tos)
                    n = m + 1
            for n in range(0, 0 if wide else len(products)):
                if power < powers[n]:
                    total = _sum_series(products, n * products.shape[1] * LANES, terms, count)
                    store(out, places[n, power] * height + tile, total)


@inline
def _sum_series(products: np.ndarray, base: int, terms: Terms, count: int) -> np.ndarray:
    """A tile's sums of one series, which lies in `products` from flat `base` on.

    In three chains, since each addition must wait for the one before.
    """
    rows, kernel = terms.rows, terms.weights
    a = b = c = splat(kernel, 0.0)
    for term in range(0, count - 2, 3):
        a += load(kernel, term) * element(products, base + load(rows, term))
        b += load(kernel, term + 1) * element(products, base + load(rows, term + 1))
        c += load(kernel, term + 2) * element(products, base + load(rows, term + 2))
    for term in range(count - count % 3, count):
        a += load(kernel, term) * element(products, base + load(rows, term))
    return a + b + c
