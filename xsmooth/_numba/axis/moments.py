"""Series that share their windows but not their gaps or weights: eight series at a time."""

from typing import NamedTuple

import numpy as np

from ..._model.options import Fit
from ..allowance import Rules, leverage_limit, noise_allowed, rests_on_counts
from ..linalg.ldl import Equations
from ..linalg.sparse import Operator, apply
from ..linalg.strips import STRIP, TOGETHER, sum_strips, weighted_terms
from ..panels import new_panel
from ..simd import LANES, compiled, load, splat, store, vectors, where
from ..views import View, gather, scatter
from .clamp import clamp
from .mirrored import Mirrored, sum_mirrored
from .proxies import COST_IN_PANELS, ProxyTree, plan_tree, proxy_operator
from .qr import Series, refit_by_qr
from .serial import derivative_scale
from .terms import WITH_PROXIES, Terms, batches, list_terms, new_terms
from .windows import Windows

# A tile's terms are listed once for this many vectors of series, which repays the listing. Short
# series go more at a time, up to `_SHORT_ROWS` rows in all, to spare calls from Python; long ones
# fewer, so that a panel stays within `_PANEL_ROWS` rows (16 MiB).
_VECTORS, _SHORT_ROWS, _PANEL_ROWS = 8, 1 << 12, 1 << 18
# Targets whose equations are held at once: they stay in cache between summing and solving.
_TARGETS = 2048


class Panels(NamedTuple):
    """Some series, in arrays of shape (vectors of series, rows, LANES); see `ProxyTree`."""

    #: NaN at invalid samples.
    values: np.ndarray
    #: Zero at invalid samples, as is weight times value.
    weights: np.ndarray
    products: np.ndarray
    #: Valid samples before each row.
    counts: np.ndarray
    #: (vectors of series, LANES), each series' largest weight.
    heaviest: np.ndarray

    @classmethod
    def empty(cls, count: int, rows: int) -> "Panels":
        return cls._make([*(new_panel(count, rows) for _ in range(4)), vectors(count)])

    def read(
        self,
        values: View,
        weights: View | None,
        to_proxies: Operator | None,
        *,
        robust: bool = False,
        weights_only: bool = False,
    ) -> "Panels":
        """Fill as many vectors as these series need, and return those.

        robust : a sample of weight zero still counts as valid.
        weights_only : the products need no proxy points.
        """
        used = -(-len(values.series) // LANES)
        panels = Panels(*(panel[:used] for panel in self))
        gather(values, panels.values)
        if weights is not None:
            gather(weights, panels.weights)
        _prepare(panels, len(values.rows), weights is not None, robust)
        if to_proxies is not None:
            apply(to_proxies, panels.weights, panels.weights)
            if not weights_only:
                apply(to_proxies, panels.products, panels.products)
        return panels

    def as_series(self) -> Series:
        return Series(self.values, self.weights, LANES, self.values[0].size)


def panel_height(targets: int) -> int:
    """Rows of results for a vector of series: whole tiles, and odd to use different cache sets."""
    return -(-targets // LANES) * LANES + 1


def fill_equations(
    equations: Equations,
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    mirrored: Mirrored,
    panels: Panels,
    rules: Rules,
    height: int,
    *,
    weights_only: bool = False,
) -> None:
    """Form the equations of target `j` of vector `v` of the series in row `v * height + j`."""
    limit = equations.limit[: len(panels.values) * height]
    limit.reshape(-1, height, LANES)[:, len(windows.start) :] = 0
    equations.resolution[:] = windows.coarsest() if rules.deriv else 0
    powers = vectors(len(equations.moments) * len(terms.rows))
    right = equations.right[:0] if weights_only else equations.right
    if mirrored.tiles.any():
        sources = windows.start, panels.weights, panels.products
        sum_mirrored(*mirrored, *sources, height, equations.moments, right)
    _sum_moments(
        windows, tree, terms, panels, rules, height, mirrored.tiles, powers,
        equations.moments, right, equations.noise, equations.limit, equations.doubtful,
    )  # fmt: skip


def fit_by_moments(
    positions: np.ndarray,
    values: View,
    weights: View | None,
    robust: bool,
    windows: Windows,
    fit: Fit,
    rules: Rules,
    out: View,
) -> None:
    """Smooth any series. With `robust`, a sample of weight zero still counts as valid."""
    width = windows.widest()
    for first, segment in batches(windows, fit.window.kernel, max(_TARGETS, 4 * width)):
        segment, rows = segment.localised()
        targets = out.pick(rows=slice(first, first + len(segment.start)))
        if rows.start == rows.stop:
            targets.fill(np.nan)
            continue
        tree = plan_tree(positions[rows], fit, 2 * fit.degree, width, COST_IN_PANELS)
        sources = values.pick(rows=rows), weights and weights.pick(rows=rows)
        _fit_segment(tree, *sources, robust, segment, fit, rules, targets)


def _fit_segment(
    tree: ProxyTree,
    values: View,
    weights: View | None,
    robust: bool,
    windows: Windows,
    fit: Fit,
    rules: Rules,
    out: View,
) -> None:
    to_proxies = proxy_operator(tree)
    # Clamping starts afresh in each batch, so batches keep in proportion to the window.
    size = max(_TARGETS, 0 if fit.degree else windows.widest() // 4)
    kernel = fit.window.kernel
    plans = [
        (
            first,
            batch,
            new_terms(batch, tree, kernel),
            Mirrored.find(batch, tree, kernel, fit.degree),
        )
        for first, batch in batches(windows, kernel, size)
    ]
    height = panel_height(len(plans[0][1].start))
    most = min(max(_PANEL_ROWS // tree.rows, 1), max(_VECTORS, _SHORT_ROWS // tree.rows))
    most = min(most, -(-len(values.series) // LANES))
    space = Panels.empty(most, tree.rows)
    equations = Equations.for_polynomial(fit.degree, most * height, fit.deriv)
    for start in range(0, len(values.series), most * LANES):
        chosen = slice(start, start + most * LANES)
        sources = values.pick(chosen), weights and weights.pick(chosen)
        panels = space.read(*sources, to_proxies, robust=robust)
        used, series = len(panels.values), panels.as_series()
        estimates = equations.right[fit.deriv, : used * height].reshape(used, height, LANES)
        for first, batch, terms, mirrored in plans:
            count = len(batch.start)
            fill_equations(equations, batch, tree, terms, mirrored, panels, rules, height)
            failed = equations.solve(used * height)
            if fit.deriv:
                estimates[:, :count] *= derivative_scale(batch, rules)[:, None]
            refit_by_qr(failed, height, batch, tree, terms, series, rules, estimates)
            if not fit.degree:
                clamp(batch, panels.values, estimates)
            scatter(estimates, out.pick(chosen, slice(first, first + count)))


@compiled
def _prepare(panels: Panels, rows: int, weighted: bool, robust: bool) -> None:
    """Complete the first `rows` rows of `panels`, from the values and, if `weighted`, weights."""
    height = panels.values.shape[1]
    for vector in range(len(panels.values)):
        count = heaviest = splat(panels.values, 0.0)
        for at in range(vector * height, vector * height + rows):
            value = load(panels.values, at)
            weight = load(panels.weights, at) if weighted else splat(panels.values, 1.0)
            valid = (abs(value) < np.inf) & ((weight > 0.0) | robust)
            weight = where(valid, weight, 0.0)
            store(panels.values, at, where(valid, value, np.nan))
            store(panels.weights, at, weight)
            store(panels.products, at, where(valid, weight * value, 0.0))
            store(panels.counts, at, count)
            count += where(valid, 1.0, 0.0)
            heaviest = where(weight > heaviest, weight, heaviest)
        store(panels.counts, vector * height + rows, count)
        store(panels.heaviest, vector, heaviest)


@compiled
def _sum_moments(
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    panels: Panels,
    rules: Rules,
    height: int,
    summed: np.ndarray,
    powers: np.ndarray,
    moments: np.ndarray,
    right: np.ndarray,
    noise: np.ndarray,
    limit: np.ndarray,
    doubtful: np.ndarray,
) -> None:
    """Each moment is a weighted sum of a panel's rows, with weights that all series share.

    summed : (tiles,), whether the tile has its sums already, and lacks only the rest.
    powers : (moments * terms, LANES), space for those: the kernel times each power of the offset.
    moments, right, noise, limit, doubtful : those of `Equations`, with `height` rows for each
        vector of series. `right` may be an empty stack.
    """
    stride, rows, size = moments.shape[1], terms.rows, len(windows.start)
    for first in range(0, size, LANES):
        tile = first // LANES
        count = 0 if load(summed, tile) else list_terms(windows, tile, tree, WITH_PROXIES, terms)
        for term in range(count):
            weight = load(terms.weights, term)
            for power in range(len(moments)):
                store(powers, power * count + term, weight)
                weight *= load(terms.offsets, term)
        spans = (
            weighted_terms(terms.weights, 0, count, 0),
            weighted_terms(terms.weights, 0, count, STRIP),
        )
        # The proxy points lie among the terms from `plain` to `proxies`.
        proxies = count if len(tree.levels) > 1 else 0
        while proxies and load(rows, proxies - 1) < len(tree.positions):
            proxies -= 1
        plain = 0
        while plain < proxies and load(rows, plain) < len(tree.positions):
            plain += 1
        for vector in range(0, len(panels.values) if count else 0, TOGETHER):
            second = min(vector + 1, len(panels.values) - 1)
            bases = vector * panels.values.shape[1], second * panels.values.shape[1]
            for k in range(len(moments) + len(right)):
                of_weights = k < len(moments)
                power = k if of_weights else k - len(moments)
                source = panels.weights if of_weights else panels.products
                sums = moments if of_weights else right
                for lane in range(0, LANES, STRIP):
                    shift, at = power * count * LANES + lane, power * stride + first + lane
                    low, high = spans[lane // STRIP]
                    tos = at + vector * height, at + second * height
                    sum_strips(source, bases, rows, low, high, powers, shift, sums, tos)
        for vector in range(len(panels.values)):
            base = vector * panels.values.shape[1]
            by_proxy = splat(noise, 0.0)
            for term in range(plain, proxies):
                if load(rows, term) >= len(tree.positions):
                    mass = load(panels.weights, base + load(rows, term))
                    by_proxy += mass * load(terms.sizes, term)
            heaviest = load(panels.heaviest, vector)
            for j in range(first, min(first + LANES, size)):
                before = load(panels.counts, base + load(windows.start, j))
                total = load(panels.counts, base + load(windows.stop, j)) - before
                below = load(panels.counts, base + load(windows.own_start, j))
                own = load(panels.counts, base + load(windows.own_stop, j)) - below
                needed, wanted = load(windows.needed, j), load(windows.wanted, j) > 0
                allowed = noise_allowed(wanted, own, below - before, total, needed, rules)
                store(limit, vector * height + j, leverage_limit(allowed, heaviest, terms.peak))
                lanes = rests_on_counts(allowed, needed) if terms.has_zeros else 0
                store(doubtful, vector * height + j, lanes)
                store(noise, vector * height + j, by_proxy)
