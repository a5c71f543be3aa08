"""Fits along one series, or several laid end to end: eight targets at a time."""

import math

import numpy as np

from ..._model.kernels import COSINE, CUSTOM, EXPONENTIAL, GAUSSIAN
from ..._model.options import Fit
from ..allowance import Rules
from ..linalg.ldl import Equations
from ..simd import HAS_WIDE_REGISTERS, LANES
from .clamp import clamp
from .proxies import COST_IN_SERIES, ProxyTree, plan_tree, with_proxies
from .qr import Series, refit_by_qr
from .terms import Terms, batches, new_terms
from .tile_sums import sum_directly, sum_listed
from .windows import Windows

# Targets whose equations are held at once: they stay in cache between summing and solving.
_TARGETS = 1 << 16
# The highest degree whose sums all fit the registers.
_DIRECT_DEGREE = 2 if HAS_WIDE_REGISTERS else 1
# Kernels that are quicker in a loop of their own than in the one that sums.
_LONG_FORMULAS = GAUSSIAN, COSINE, EXPONENTIAL


def form_equations(
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    weights: np.ndarray,
    products: np.ndarray,
    heaviest: float,
    rules: Rules,
) -> tuple[Equations, np.ndarray]:
    """The equations of one series of valid samples, and a bound on the terms in each tile."""
    counts = np.empty(-(-len(windows.start) // LANES), np.int64)
    equations = Equations.for_polynomial(rules.degree, len(counts), rules.deriv)
    equations.resolution[:] = windows.coarsest() if rules.deriv else 0
    arguments = (
        windows, tree, terms, weights, products, heaviest, rules, equations.moments,
        equations.right, equations.noise, equations.limit, equations.doubtful, counts,
    )  # fmt: skip
    short_formula = terms.code < CUSTOM and terms.code not in _LONG_FORMULAS
    if rules.degree <= _DIRECT_DEGREE and short_formula:
        sum_directly((0,) * (terms.code + 1), (0,) * max(rules.degree, 1), *arguments)
    else:
        sum_listed(*arguments)
    equations.limit.reshape(-1)[len(windows.start) :] = 0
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
