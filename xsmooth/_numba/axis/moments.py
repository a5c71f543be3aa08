"""Series that share their windows but not their gaps or weights: eight series at a time."""

from typing import NamedTuple

import numpy as np

from ..._model.options import Fit
from ..linalg.ldl import Equations
from ..linalg.sparse import STRIP, apply, new_panel, sum_strip, weighted_terms
from ..simd import LANES, compiled, load, splat, store, vectors, where
from ..views import View, gather, scatter
from .clamp import clamp
from .proxies import ProxyTree, plan_tree, proxy_operator
from .qr import Series, refit_by_qr
from .serial import derivative_scale
from .terms import Terms, batches, list_terms, new_terms
from .windows import Rules, Windows, leverage_limit, noise_allowed

_GROUPS = 8
_PANEL_ROWS = 1 << 18
# Short series go more groups at a time, up to this many rows in all.
_SHORT_ROWS = 1 << 12
_TARGETS = 2048


class Panels(NamedTuple):
    """Some series, as `prepare` leaves them."""

    #: NaN at invalid samples.
    values: np.ndarray
    weights: np.ndarray
    products: np.ndarray
    #: Valid samples before each row.
    counts: np.ndarray
    #: One vector a group.
    heaviest: np.ndarray

    @classmethod
    def empty(cls, groups: int, rows: int) -> "Panels":
        return cls._make([*(new_panel(groups, rows) for _ in range(4)), vectors(groups)])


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
        tree = plan_tree(positions[rows], fit, 2 * fit.degree, width, cost_per_rank=1.5)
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
    summarise = proxy_operator(tree)
    # Clamping starts afresh in each batch, so batches keep in proportion to the window.
    size = max(_TARGETS, 0 if fit.degree else windows.widest() // 4)
    plans = [
        (first, batch, new_terms(batch, tree, fit.window.kernel))
        for first, batch in batches(windows, fit.window.kernel, size)
    ]
    height = -(-len(plans[0][1].start) // LANES) * LANES + 1
    groups = min(max(_PANEL_ROWS // tree.rows, 1), max(_GROUPS, _SHORT_ROWS // tree.rows))
    groups = min(groups, -(-len(values.series) // LANES))
    space = Panels.empty(groups, tree.rows)
    equations = Equations.for_polynomial(fit.degree, groups * height)
    powers = vectors(len(equations.moments) * max(len(terms.rows) for *_, terms in plans))
    blanks = np.zeros(groups * LANES)
    for start in range(0, len(values.series), groups * LANES):
        chosen = slice(start, start + groups * LANES)
        used = -(-len(values.series[chosen]) // LANES)
        panels = Panels(*(panel[:used] for panel in space))
        gather(values.pick(chosen), panels.values)
        if weights is not None:
            gather(weights.pick(chosen), panels.weights)
        prepare(panels, len(values.rows), weights is not None, robust)
        if summarise is not None:
            apply(summarise, panels.weights, panels.weights)
            apply(summarise, panels.products, panels.products)
        series = Series(panels.values, panels.weights, LANES, panels.values[0].size)
        estimates = equations.right[fit.deriv, : used * height].reshape(used, height, LANES)
        for first, batch, terms in plans:
            count = len(batch.start)
            equations.limit[: used * height].reshape(estimates.shape)[:, count:] = np.nan
            sum_moments(
                batch, tree, terms, panels, rules, height, powers,
                equations.moments, equations.right, equations.noise, equations.limit,
            )  # fmt: skip
            failed = equations.solve(used * height)
            if fit.deriv:
                estimates[:, :count] *= derivative_scale(batch, rules)[:, None]
            refit_by_qr(failed, height, batch, tree, terms, series, rules, estimates)
            if not fit.degree:
                clamp(batch, panels.values, estimates)
            scatter(estimates, blanks, out.pick(chosen, slice(first, first + count)))


@compiled
def prepare(panels: Panels, rows: int, weighted: bool, robust: bool) -> None:
    groups, height, _ = panels.values.shape
    for group in range(groups):
        count = heaviest = splat(panels.values, 0.0)
        for at in range(group * height, group * height + rows):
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
        store(panels.counts, group * height + rows, count)
        store(panels.heaviest, group, heaviest)


@compiled
def sum_moments(
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    panels: Panels,
    rules: Rules,
    height: int,
    powers: np.ndarray,
    moments: np.ndarray,
    right: np.ndarray,
    noise: np.ndarray,
    limit: np.ndarray,
) -> None:
    stride, rows, size = moments.shape[1], terms.rows, len(windows.start)
    for first in range(0, size, LANES):
        count = list_terms(windows, first // LANES, tree, first >= 0, terms)
        for term in range(count):
            weight = load(terms.weights, term)
            for power in range(len(moments)):
                store(powers, power * count + term, weight)
                weight *= load(terms.offsets, term)
        spans = (
            weighted_terms(terms.weights, 0, count, 0),
            weighted_terms(terms.weights, 0, count, STRIP),
        )
        proxies = count if len(tree.levels) > 1 else 0
        while proxies and load(rows, proxies - 1) < len(tree.positions):
            proxies -= 1
        plain = 0
        while plain < proxies and load(rows, plain) < len(tree.positions):
            plain += 1
        for group in range(len(panels.values)):
            base, to = group * panels.values.shape[1], group * height + first
            for k in range(len(moments) + len(right)):
                of_weights = k < len(moments)
                power = k if of_weights else k - len(moments)
                source = panels.weights if of_weights else panels.products
                sums = moments if of_weights else right
                for lane in range(0, LANES, STRIP):
                    shift, at = power * count * LANES + lane, power * stride + to + lane
                    low, high = spans[lane // STRIP]
                    sum_strip(source, base, rows, low, high, powers, shift, sums, at)
            summarised = splat(noise, 0.0)
            for term in range(plain, proxies):
                if load(rows, term) >= len(tree.positions):
                    mass = load(panels.weights, base + load(rows, term))
                    summarised += mass * load(terms.sizes, term)
            heaviest = load(panels.heaviest, group)
            for j in range(first, min(first + LANES, size)):
                before = load(panels.counts, base + load(windows.start, j))
                total = load(panels.counts, base + load(windows.stop, j)) - before
                below = load(panels.counts, base + load(windows.own_start, j))
                own = load(panels.counts, base + load(windows.own_stop, j)) - below
                needed = load(windows.needed, j)
                allowed = noise_allowed(own, below - before, total, needed, rules)
                allowed = leverage_limit(allowed, needed, heaviest, terms.peak)
                store(limit, group * height + j, allowed)
                store(noise, group * height + j, summarised)
