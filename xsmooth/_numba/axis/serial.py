"""Fits along one series, or several laid end to end: eight targets at a time."""

import math

import numpy as np

from ..._model.options import Fit
from ..linalg.ldl import Equations
from ..linalg.sparse import apply_to_series
from ..simd import LANES, compiled, keep_rolled, load, load_tile, splat, store, store_run
from .clamp import clamp
from .proxies import COST_IN_SERIES, ProxyTree, plan_tree, proxy_operator
from .qr import Series, refit_by_qr
from .terms import WITH_PROXIES, Terms, batches, list_terms, new_terms
from .windows import Rules, Windows, leverage_limit, noise_allowed, rests_on_counts

# Targets whose equations are held at once: they stay in cache between summing and solving.
_TARGETS = 1 << 15


def with_proxies(tree: ProxyTree, *series: np.ndarray) -> list[np.ndarray]:
    """Each series followed by its proxy points."""
    operator = proxy_operator(tree)
    if operator is None:
        return list(series)
    extended = [np.append(one, np.empty(tree.rows - len(one) + LANES)) for one in series]
    for one in extended:
        apply_to_series(operator, one)
    return extended


def form_equations(
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    weights: np.ndarray,
    products: np.ndarray,
    heaviest: float,
    rules: Rules,
) -> tuple[Equations, np.ndarray]:
    """The equations of one series of valid samples, and the number of terms in each tile."""
    counts = np.empty(-(-len(windows.start) // LANES), np.int64)
    equations = Equations.for_polynomial(rules.degree, len(counts), rules.deriv)
    equations.resolution[:] = windows.coarsest() if rules.deriv else 0
    _sum_moments(
        windows, tree, terms, weights, products, heaviest, rules,
        equations.moments, equations.right, equations.noise, equations.limit,
        equations.doubtful, counts,
    )  # fmt: skip
    return equations, counts


def derivative_scale(windows: Windows, rules: Rules) -> np.ndarray:
    """What turns the coefficient of offset ** deriv into the derivative, for each target."""
    return math.factorial(rules.deriv) * (windows.inverse / rules.unit) ** rules.deriv


def fit_serially(
    positions: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray | None,
    windows: Windows,
    fit: Fit,
    rules: Rules,
) -> np.ndarray:
    """The estimate at each target, from samples that are all valid."""
    tree = plan_tree(positions, fit, 2 * fit.degree, windows.widest(), COST_IN_SERIES)
    products = values if weights is None else weights * values
    weights = np.ones(len(values)) if weights is None else weights
    heaviest = float(weights.max()) or 1.0
    weights, products = with_proxies(tree, weights, products)
    series = Series(values, weights, 1, 0)
    out = np.empty(len(windows.start))
    for first, batch in batches(windows, fit.window.kernel, _TARGETS):
        terms = new_terms(batch, tree, fit.window.kernel)
        equations, counts = form_equations(batch, tree, terms, weights, products, heaviest, rules)
        failed = equations.solve(len(counts))
        estimates = equations.right[fit.deriv].reshape(-1)[: len(batch.start)]
        if fit.deriv:
            estimates *= derivative_scale(batch, rules)
        refit_by_qr(failed, len(estimates), batch, tree, terms, series, rules, estimates)
        out[first : first + len(estimates)] = estimates
    if not fit.degree:
        clamp(windows, values, out)
    return out


@compiled
def _sum_moments(
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    weights: np.ndarray,
    products: np.ndarray,
    heaviest: float,
    rules: Rules,
    moments: np.ndarray,
    right: np.ndarray,
    noise: np.ndarray,
    limit: np.ndarray,
    doubtful: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Sum the normal equations of each tile, three moments and two right-hand sides at a time.

    weights, products : (tree.rows,), each sample's weight, and that times its value, followed by
        their proxy points. No weight is above `heaviest`.
    moments, right, noise, limit, doubtful : those of `Equations`, with a vector for each tile.
    counts : (tiles,), receives each tile's number of terms.
    """
    stride, rows = moments.shape[1], terms.rows
    for tile in range(len(counts)):
        count = counts[tile] = list_terms(windows, tile, tree, WITH_PROXIES, terms)
        for power in range(0, max(len(moments) - 1, 1), 2):
            m0 = m1 = m2 = b0 = b1 = splat(noise, 0.0)
            for term in range(count):
                keep_rolled()
                offset, kernel = load(terms.offsets, term), load(terms.weights, term)
                weight = kernel * load(weights, load(rows, term))
                product = kernel * load(products, load(rows, term))
                moment = weight * offset
                m0, m1, m2 = m0 + weight, m1 + moment, m2 + moment * offset
                b0, b1 = b0 + product, b1 + product * offset
            at = power * stride + tile
            store(moments, at, m0)
            if len(moments) > 1:
                store(moments, at + stride, m1)
                store(moments, at + 2 * stride, m2)
            if power < len(right):
                store(right, at, b0)
            if power + 1 < len(right):
                store(right, at + stride, b1)
            for term in range(count if power + 3 < len(moments) else 0):
                offset = load(terms.offsets, term)
                store(terms.weights, term, load(terms.weights, term) * offset * offset)
        by_proxy = 0.0
        for term in range(count if len(tree.levels) > 1 else 0):
            if load(rows, term) >= len(tree.positions):
                by_proxy += load(weights, load(rows, term)) * load(terms.sizes, term)
        store(noise, tile, by_proxy)
        start = load_tile(windows.start, tile, terms.lanes)
        valid = load_tile(windows.stop, tile, terms.lanes) - start
        own_start = load_tile(windows.own_start, tile, terms.lanes)
        own = load_tile(windows.own_stop, tile, terms.lanes) - own_start
        needed = load_tile(windows.needed, tile, terms.lanes)
        wanted = load_tile(windows.wanted, tile, terms.lanes) > 0.0
        allowed = noise_allowed(wanted, own, own_start - start, valid, needed, rules)
        store(limit, tile, leverage_limit(allowed, heaviest, terms.peak))
        store(doubtful, tile, rests_on_counts(allowed, needed) if terms.has_zeros else 0)
    for spare in range(len(windows.start), len(counts) * LANES):
        store_run(limit, spare, 0.0)
