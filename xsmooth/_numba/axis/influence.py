"""Leverage and sums of squared weights, from moments: the width of the window hardly matters.

A row of L is w K times a polynomial c. So L_ii is w_i K(0) c_0, and the sums of L^2 / w and of
L^2 are quadratic forms of c in the moments of w K^2 and of w^2 K^2.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._model.axis import AxisGeometry, SharedAxis
from ..._model.kernels import Kernel
from ..._model.options import Fit
from ..allowance import Rules
from ..linalg.ldl import Equations
from ..simd import LANES, compiled, element, keep_small, load, splat, store
from ..views import View, scatter
from .mirrored import Mirrored
from .moments import Panels, fill_equations, panel_height
from .proxies import COST_IN_INFLUENCE, COST_IN_PANELS, ProxyTree, plan_tree, proxy_operator
from .qr import Series, Workspace, short_runs, weigh_failed, weight_of
from .ragged import lay_out_series
from .serial import derivative_scale, form_equations, with_proxies
from .terms import Terms, batches, new_terms
from .window_search import shared_windows
from .windows import Windows

# Targets whose equations are held at once. A panel has them for every series, so takes fewer.
_PANEL_TARGETS, _SERIAL_TARGETS = 256, 8192
# With fewer series than this, most lanes of a panel would be wasted.
_FEWEST_SHARING = 3

#: Forms the equations of some windows under a kernel, and the weights to the power 1 or 2.
Former = Callable[[Windows, Kernel, Terms, int], Equations]


class Influence(NamedTuple):
    """Arrays of shape (series, targets)."""

    #: The weight of the target's own sample, where the targets are the samples.
    leverage: np.ndarray
    #: The sum of L^2 / w, which is the variance under white noise.
    variance: np.ndarray
    #: The sum of L^2.
    squares: np.ndarray


def find_leverage(
    values: np.ndarray, weights: np.ndarray | None, geometry: AxisGeometry, fit: Fit
) -> np.ndarray:
    """The diagonal of L, for a fit at the samples."""
    return _measure(values, weights, geometry, fit, 1)[0]


def find_influence(
    values: np.ndarray, weights: np.ndarray | None, geometry: AxisGeometry, fit: Fit
) -> Influence:
    """Each periodic image of a sample counts as a sample of its own."""
    if weights is None:
        leverage, squares = _measure(values, weights, geometry, fit, 2)
        return Influence(leverage, squares, squares)
    # The squares of very light or very heavy weights would leave the range of floats.
    heaviest = np.fmax.reduce(weights, axis=-1, keepdims=True, initial=1e-308)
    leverage, variance, squares = _measure(values, weights / heaviest, geometry, fit, 3)
    return Influence(leverage, variance / heaviest, squares)


def _measure(
    values: np.ndarray, weights: np.ndarray | None, geometry: AxisGeometry, fit: Fit, count: int
) -> np.ndarray:
    """The first `count` fields of `Influence`."""
    out = np.full((count, len(values), geometry.size), np.nan)
    shared = isinstance(geometry, SharedAxis) and not (
        fit.window.adaptive or np.ndim(geometry.bandwidth)
    )
    if isinstance(geometry, SharedAxis) and shared and len(values) >= _FEWEST_SHARING:
        _measure_panels(values, weights, geometry, fit, out)
    else:
        _measure_serially(values, weights, geometry, fit, out)
    if weights is not None and out[0].shape == weights.shape:
        out[0] *= weights
    return out


def _plan(positions: np.ndarray, windows: Windows, fit: Fit, count: int, cost: float) -> ProxyTree:
    fit = fit.with_kernel(fit.window.kernel.squared()) if count > 1 else fit
    return plan_tree(positions, fit, 2 * fit.degree, windows.widest(), cost)


def _measure_serially(
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: AxisGeometry,
    fit: Fit,
    out: np.ndarray,
) -> None:
    ragged = lay_out_series(values, weights, geometry, fit)
    if not len(ragged.outputs):
        return
    weights = np.ones(len(ragged.values)) if ragged.weights is None else ragged.weights
    tree = _plan(ragged.positions, ragged.windows, fit, len(out), COST_IN_INFLUENCE)
    heaviest = weights.max()
    masses = with_proxies(tree, weights, *[weights**2] * (len(out) > 2))

    def form(batch: Windows, kernel: Kernel, terms: Terms, power: int) -> Equations:
        mass = masses[power - 1]
        return form_equations(batch, tree, terms, mass, mass, heaviest, ragged.rules)[0]

    series = Series(weights, weights, 1, 0)
    for first, batch in batches(ragged.windows, fit.window.kernel, _SERIAL_TARGETS):
        size = len(batch.start)
        found = np.empty((len(out), -(-size // LANES), LANES))
        _measure_batch(form, batch, tree, series, size, fit, ragged.rules, found)
        found = found.reshape(len(out), -1)[:, :size]
        if fit.deriv:
            found *= derivative_scale(batch, ragged.rules) ** 2
        out.reshape(len(out), -1)[:, ragged.outputs[first : first + size]] = found


def _measure_panels(
    values: np.ndarray, weights: np.ndarray | None, line: SharedAxis, fit: Fit, out: np.ndarray
) -> None:
    # Which gaps are too long differs from series to series; the estimate shows it.
    windows, rules = shared_windows(replace(line, max_gap=np.inf), fit), Rules.of(fit, line)
    tree = _plan(line.positions, windows, fit, len(out), COST_IN_PANELS)
    count, to_proxies = -(-len(values) // LANES), proxy_operator(tree)

    def read(power: int) -> Panels:
        data = View.of(values).pick(rows=line.rows)
        mass = None if weights is None else View.of(weights**power)
        mass = mass and mass.pick(rows=line.rows)
        return Panels.empty(count, tree.rows).read(data, mass, to_proxies, weights_only=True)

    sources = [read(power) for power in range(1, max(len(out), 2))]

    def form(batch: Windows, kernel: Kernel, terms: Terms, power: int) -> Equations:
        equations = Equations.for_polynomial(fit.degree, count * height, fit.deriv)
        panels = sources[power - 1]
        mirrored = Mirrored.find(batch, tree, kernel, fit.degree)
        fill_equations(
            equations, batch, tree, terms, mirrored, panels, rules, height, weights_only=True
        )
        return equations

    series, views = sources[0].as_series(), [View.of(one, writeable=True) for one in out]
    for first, batch in batches(windows, fit.window.kernel, _PANEL_TARGETS):
        size = len(batch.start)
        height = panel_height(size)
        found = np.empty((len(out), count * height, LANES))
        _measure_batch(form, batch, tree, series, height, fit, rules, found)
        for view, panel in zip(views, found.reshape(len(out), count, height, LANES), strict=True):
            if fit.deriv:
                panel[:, :size] *= derivative_scale(batch, rules)[:, None] ** 2
            scatter(panel, view.pick(rows=line.outputs[first : first + size]))


def _measure_batch(
    form: Former,
    batch: Windows,
    tree: ProxyTree,
    series: Series,
    height: int,
    fit: Fit,
    rules: Rules,
    found: np.ndarray,
) -> None:
    """Fill each of `found`, an array of vectors, for the coefficient of offset ** deriv."""
    kernel, square = fit.window.kernel, fit.window.kernel.squared()
    terms, size = new_terms(batch, tree, kernel), found.shape[1]
    equations = form(batch, kernel, terms, 1)
    equations.right[:] = 0
    equations.right[fit.deriv] = 1
    failed = equations.solve(size)
    np.multiply(equations.right[0, :size], kernel(np.zeros(1)), out=found[0])
    for power in range(1, len(found)):
        squared = form(batch, square, new_terms(batch, tree, square), power)
        _quadratic_form(equations.right, squared.moments, found[power])
    if len(failed):
        work, scales = Workspace.of(batch, rules), derivative_scale(batch, rules)
        flat = found.reshape(len(found), -1)
        for run in short_runs(failed, batch, rules):
            _measure_by_qr(
                failed[run], height, batch, tree, terms, series, rules, work, scales, flat
            )


@compiled
def _quadratic_form(coefficients: np.ndarray, moments: np.ndarray, out: np.ndarray) -> None:
    """The sum over j and k of c_j c_k m_(j + k), in each lane.

    coefficients : (degree + 1, vectors or more, LANES).
    moments : (2 * degree + 1, as many, LANES).
    out : (vectors, LANES).
    """
    stride = moments.shape[1]
    for v in range(len(out)):
        total = splat(out, 0.0)
        for j in range(len(coefficients)):
            for k in range(len(coefficients)):
                pair = load(coefficients, j * stride + v) * load(coefficients, k * stride + v)
                total += pair * load(moments, (j + k) * stride + v)
        store(out, v, total)


@compiled
def _measure_by_qr(
    failed: np.ndarray,
    height: int,
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    series: Series,
    rules: Rules,
    work: Workspace,
    scales: np.ndarray,
    found: np.ndarray,
) -> None:
    """The fields of `Influence` at the `failed` flat places, from their rows of L.

    scales : (targets,), from `derivative_scale`, which is taken out as the caller puts it back.
    found : (fields, places). The leverage is per unit of the sample's own weight.
    """
    keep_small()
    for k in range(len(failed)):
        j, base, _, used = weigh_failed(
            failed, k, height, windows, tree, terms, series, rules, work
        )
        own = variance = squares = 0.0 if used > 0 else np.nan
        for i in range(used):
            row, share = terms.rows[work.picked[i]], weight_of(work, i) / scales[j]
            per_weight = share / element(series.weights, base + row * series.lanes)
            own = per_weight if windows.own_start[j] <= row < windows.own_stop[j] else own
            variance, squares = variance + share * per_weight, squares + share * share
        for field in range(len(found)):
            found[field, failed[k]] = (own, variance, squares)[field]
