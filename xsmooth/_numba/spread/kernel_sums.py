"""Moments under any kernel, for series that share their windows.

Each vector of series is centred, multiplied, summed and finished while it is in cache.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._model.options import Fit
from ..allowance import Rules, noise_allowed
from ..axis.axis_tiles import list_windows
from ..axis.kernel_operators import kernel_operators
from ..axis.proxies import COST_IN_PANELS, plan_tree, proxy_operator
from ..axis.terms import new_terms
from ..axis.windows import Windows
from ..linalg.sparse import Operator, apply_repeatedly
from ..panels import new_panel
from ..simd import (
    LANES,
    bits,
    compiled,
    inline,
    load,
    splat,
    store,
    vectors,
    where,
)
from ..views import View
from .central import sum_centrally
from .products import WITH_FIRST, Request, from_sums, store_products, valid_weight

_ALL_LANES = (1 << LANES) - 1


class _Kernel(NamedTuple):
    """A kernel's weights, as operators on a panel."""

    #: The first fills in the panel's proxy points, if it has any tiles.
    to_proxies: Operator
    to_sums: Operator

    @classmethod
    def of(cls, positions: np.ndarray, windows: Windows, fit: Fit) -> "_Kernel":
        tree = plan_tree(positions, fit, 0, windows.widest(), COST_IN_PANELS)
        (to_sums,) = kernel_operators(windows, tree, new_terms(windows, tree, fit.window.kernel))
        nothing = to_sums._replace(starts=to_sums.starts[:1], outputs=np.array([tree.rows]))
        return cls(proxy_operator(tree) or nothing, to_sums)


class _Space(NamedTuple):
    """For one vector of series. The next keeps the sums of those terms that it repeats."""

    #: (products + 2, rows, LANES): the weighted products, the weights, and their squares.
    terms: np.ndarray
    #: (products + 2, targets, LANES): the sums of those. The last two become the `inverse` and the
    #: `squares` of `from_sums`.
    sums: np.ndarray
    #: (samples + 1, LANES): the valid samples before each.
    counts: np.ndarray


class KernelSums:
    """Called with panels of the values, then any second variable, then any weights."""

    def __init__(
        self, positions: np.ndarray, windows: Windows, fit: Fit, rules: Rules, request: Request
    ) -> None:
        self.positions, self.windows, self.fit, self.rules = positions, windows, fit, rules
        self.request = request
        self.kernel = self.squared = _Kernel.of(positions, windows, fit)
        if request.ddof:
            window = replace(fit.window, kernel=fit.window.kernel.squared())
            self.squared = _Kernel.of(positions, windows, replace(fit, window=window))
        rows = max(one.to_proxies.outputs[-1] for one in (self.kernel, self.squared))
        terms, sums = (new_panel(request.products + 2, size) for size in (rows, len(windows.start)))
        self.space = _Space(terms, sums, vectors(len(positions) + 1))
        terms[request.products] = np.nan  # Unlike the weights of any series.

    def __call__(self, panels: list[np.ndarray], out: np.ndarray) -> None:
        x, y, weights = panels[0], panels[self.request.paired], panels[-1]
        doubts = np.zeros(out.shape[:2], np.uint8)
        plan = self.windows, self.rules, self.kernel, self.squared, self.request
        _sum_vectors(*plan, x, y, weights, self.space, doubts, out)
        if not doubts.any():
            return
        marks = np.unpackbits(doubts, bitorder="little")
        lanes = np.unpackbits(np.bitwise_or.reduce(doubts, axis=1), bitorder="little")
        vector, lane = np.divmod(np.flatnonzero(lanes), LANES)
        chosen = np.flatnonzero(doubts.any(axis=0))
        samples = View(x, vector * x[0].size + lane, np.arange(len(self.positions)) * LANES)
        targets = View(out, vector * out[0].size + lane, chosen * LANES)
        arrays = x.ravel(), y.ravel(), weights.ravel()
        work = partial(sum_centrally, *arrays, self.request, marks, vectors(1), out.ravel())
        list_windows(work, self.windows.pick(chosen), self.positions, self.fit, samples, targets)


@inline
def _sum(kernel: _Kernel, space: _Space, low: int, high: int) -> None:
    """Sum the terms from `low` to `high`."""
    terms = space.terms[low:high]
    apply_repeatedly(kernel.to_proxies, 1, 0, terms, 0, terms, 0, False)
    apply_repeatedly(kernel.to_sums, 1, 0, terms, 0, space.sums[low:high], 0, False)


@inline
def _typical(values: np.ndarray, base: int, samples: int, weights: np.ndarray, at: int) -> Any:
    """The median of three valid samples of each series: the first from each third of it on.

    values, weights : panels, in which the series begin at `base` and at `at`.
    """
    a = b = c = splat(values, np.nan)
    for third in range(3):
        a, b, c = b, c, splat(values, np.nan)
        for i in range(third * samples // 3, (third + 1) * samples // 3):
            c = where(load(weights, at + i) > 0.0, load(values, base + i), c)
            if bits(c == c) == _ALL_LANES:
                break
        c = where(c == c, c, b)
    b = where(b == b, b, c)
    a = where(a == a, a, b)
    low, high = where(a < b, a, b), where(a < b, b, a)
    return where(c < low, low, where(c > high, high, c))


@inline
def _weigh_windows(windows: Windows, rules: Rules, space: _Space, products: int) -> None:
    """Turn the sums of the weights and of their squares into what `from_sums` takes."""
    counts, height = space.counts, space.sums.shape[1]
    for j in range(len(windows.start)):
        before, at = load(counts, load(windows.start, j)), products * height + j
        below = load(counts, load(windows.own_start, j))
        own = load(counts, load(windows.own_stop, j)) - below
        total = load(counts, load(windows.stop, j)) - before
        needed, wanted = load(windows.needed, j), load(windows.wanted, j) > 0
        allowed = noise_allowed(wanted, own, below - before, total, needed, rules)
        inverse = where(allowed > 0.0, 1.0 / load(space.sums, at), np.nan)
        store(space.sums, at, inverse)
        store(space.sums, at + height, load(space.sums, at + height) * inverse * inverse)


@compiled
def _sum_vectors(
    windows: Windows,
    rules: Rules,
    kernel: _Kernel,
    squared: _Kernel,
    request: Request,
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    space: _Space,
    doubts: np.ndarray,
    out: np.ndarray,
) -> None:
    """The moment at each target.

    x, y, weights : (vectors, samples or more, LANES); the weights are read only if there are any.
    doubts : (vectors, rows of `out`), receives a bit for each doubtful lane.
    out : (vectors, targets or more, LANES).
    """
    terms, sums, counts = space
    samples, products, one = len(counts) - 1, request.products, splat(x, 1.0)
    rows, height = terms.shape[1], sums.shape[1]
    for vector in range(len(out)):
        base, masses, same = vector * x.shape[1], products * rows, _ALL_LANES
        for i in range(samples):
            given = load(weights, base + i) if request.weighted else one
            weight = valid_weight(load(x, base + i), load(y, base + i), given)
            same &= bits(weight == load(terms, masses + i))
            store(terms, masses + i, weight)
        new_weights = same != _ALL_LANES

        x0 = _typical(x, base, samples, terms, masses)
        y0 = _typical(y, base, samples, terms, masses) if request.paired else x0
        for i in range(samples):
            weight = load(terms, masses + i)
            dx = where(weight > 0.0, load(x, base + i) - x0, 0.0)
            dy = where(weight > 0.0, load(y, base + i) - y0, 0.0)
            if request.paired:  # An index is the same for all series.
                same &= bits(weight * dy == load(terms, WITH_FIRST * rows + i))
            store_products(dx, dy, weight, request, terms, i * LANES, rows * LANES)
        changed = min(products, WITH_FIRST) if same == _ALL_LANES else products + new_weights
        _sum(kernel, space, 0, changed)

        if new_weights:
            count = splat(x, 0.0)
            for i in range(samples):
                weight = load(terms, masses + i)
                store(counts, i, count)
                count += where(weight > 0.0, 1.0, 0.0)
                if request.ddof:
                    store(terms, masses + rows + i, weight * weight)
            store(counts, samples, count)
            if request.ddof:
                _sum(squared, space, products + 1, products + 2)
            _weigh_windows(windows, rules, space, products)

        for j in range(len(windows.start)):
            at, to = products * height + j, vector * out.shape[1] + j
            inverse, squares = load(sums, at), load(sums, at + height)
            found, doubtful = from_sums(sums, j * LANES, height * LANES, inverse, squares, request)
            store(out, to, found)
            doubts[vector, j] = doubtful
