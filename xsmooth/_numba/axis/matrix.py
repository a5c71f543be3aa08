"""Series that share their valid samples and weights: form the matrix L once, then multiply."""

from typing import NamedTuple

import numpy as np

from ..._model.options import Fit
from ..linalg.sparse import Operator, PanelBuffer, apply, apply_across
from ..simd import LANES, VECTOR_BYTES, compiled, load, splat, store, vectors
from ..views import View, gather, scatter
from .clamp import clamp
from .proxies import ProxyTree, plan_tree, proxy_operator, terms_with_proxies
from .qr import Series, Workspace, qr_row, weight_of
from .serial import derivative_scale, form_equations, with_proxies
from .terms import Terms, batches, list_terms, most_terms, new_terms
from .windows import Rules, Windows

_FEWEST_TARGETS = 1024
_PANEL_BYTES = 1 << 21
_OPERATOR_BYTES = 1 << 25
# With so few terms a tile, and rows so long, copying to panels costs more than it saves.
_UNCOPIED_TERMS, _UNCOPIED_SERIES = 24, 64
# Float32 sums stay well within 3e-6 while the number of terms and their gain are below these.
_SINGLE_TERMS, _SINGLE_GAIN = 160, 4.0


class SmootherMatrix(NamedTuple):
    """Some rows of L, and the summaries that they refer to."""

    summarise: Operator | None
    operator: Operator
    rows: int

    def astype(self, dtype: np.dtype) -> "SmootherMatrix":
        summarise, operator = (
            part and part._replace(weights=part.weights.astype(dtype, copy=False))
            for part in (self.summarise, self.operator)
        )
        assert operator is not None
        return SmootherMatrix(summarise, operator, self.rows)


def form_matrix(
    positions: np.ndarray, weights: np.ndarray, windows: Windows, fit: Fit, rules: Rules
) -> tuple[SmootherMatrix, float]:
    """L for these windows, and the most by which any of its rows can magnify rounding."""
    tree = plan_tree(positions, fit, 2 * fit.degree, windows.widest(), cost_per_rank=3.0)
    terms = new_terms(windows, tree, fit.window.kernel)
    (mass,) = with_proxies(tree, weights)
    equations, counts = form_equations(windows, tree, terms, mass, mass, weights.max(), rules)
    equations.right[:] = 0
    equations.right[fit.deriv] = 1
    failed = equations.solve(len(counts)).copy()
    scales = np.ones(len(counts) * LANES)
    scales[: len(windows.start)] = derivative_scale(windows, rules)
    if len(failed):
        counts[failed // LANES] = most_terms(windows)[failed // LANES]
    outputs = np.minimum(np.arange(len(counts) + 1) * LANES, len(windows.start))
    room = int(counts.sum()) + 1  # `rows._sum_forms` reads one lane past the last term.
    operator = Operator(np.zeros_like(outputs), outputs, np.empty(room, np.int64), vectors(room))
    dense = np.zeros(len(counts), bool)
    dense[failed // LANES] = True
    gains = scales.reshape(-1, LANES)
    _write_rows(windows, tree, terms, weights, mass, equations.right, gains, dense, operator)
    gain = float(np.nanmax(gains, initial=0))
    if len(failed):
        series, work = Series(weights, weights, 1, 0), Workspace.of(windows, rules)
        _write_exact_rows(failed, windows, tree, terms, series, rules, work, operator)
    summarise = proxy_operator(tree)
    if summarise is not None:
        raw = slice(len(positions) >> tree.shift << tree.shift)
        leaves = slice(raw.stop * -(-len(tree.points) // LANES))
        summarise.weights[leaves] *= weights[summarise.rows[leaves], None]
    operator = operator._replace(weights=operator.weights[: operator.starts[-1] + 1])
    operator.weights[-1] = 0
    return SmootherMatrix(summarise, operator, tree.rows), gain


def fit_linearly(
    positions: np.ndarray,
    values: View,
    weights: np.ndarray | None,
    blanks: np.ndarray,
    windows: Windows,
    fit: Fit,
    rules: Rules,
    out: View,
) -> None:
    """Smooth series that are valid at every row. Those whose `blanks` is NaN come out NaN."""
    weights = np.ones(len(positions)) if weights is None else weights / weights.max()
    width = windows.widest()
    terms = min(width + LANES, terms_with_proxies(fit, 2 * fit.degree, width))
    size = min(max(_FEWEST_TARGETS, 4 * width), max(int(_OPERATOR_BYTES / (terms * 9)), width // 8))
    formed: list[np.ndarray] = []
    buffers = PanelBuffer(), PanelBuffer()
    for first, batch in batches(windows, fit.window.kernel, size):
        batch, rows = batch.localised()
        targets = out.pick(rows=slice(first, first + len(batch.start)))
        if rows.start == rows.stop:
            targets.fill(np.nan)
            continue
        # On an even grid, most batches repeat the one before.
        origin = positions[rows.start]
        shape = [positions[rows] - origin, weights[rows], batch.target - origin, *batch[1:]]
        if not (formed and all(map(np.array_equal, shape, formed))):
            smoother, gain = form_matrix(positions[rows], weights[rows], batch, fit, rules)
            single = (
                out.flat.dtype == np.float32
                and gain <= _SINGLE_GAIN
                and np.diff(smoother.operator.starts).max() <= _SINGLE_TERMS
            )
            smoother = smoother.astype(np.dtype(np.float32 if single else np.float64))
            formed = shape
        bounds = None if fit.degree else batch
        multiply(smoother, values.pick(rows=rows), blanks, bounds, targets, buffers)


def multiply(
    smoother: SmootherMatrix,
    values: View,
    blanks: np.ndarray,
    bounds: Windows | None,
    out: View,
    buffers: tuple[PanelBuffer, PanelBuffer] | None = None,
) -> None:
    dtype = smoother.operator.weights.dtype
    lanes = VECTOR_BYTES // dtype.itemsize
    if (
        smoother.summarise is None
        and bounds is None
        and np.diff(smoother.operator.starts).max() <= _UNCOPIED_TERMS
        and values.flat.dtype == out.flat.dtype == dtype
        and len(values.series) >= _UNCOPIED_SERIES
        and values.side_by_side
        and out.side_by_side
    ):
        rows = smoother.operator.rows[: smoother.operator.starts[-1]]
        operator = smoother.operator._replace(rows=values.rows[rows])
        apply_across(operator, values, blanks, out, vectors(0, dtype))
        return
    fitting = _PANEL_BYTES // (VECTOR_BYTES * smoother.rows)
    groups = min(max(fitting, 1 if values.along_rows else 8), -(-len(values.series) // lanes))
    sources, sums = buffers or (PanelBuffer(), PanelBuffer())
    panel, result = (
        sources.panel(groups, smoother.rows, dtype),
        sums.panel(groups, len(out.rows), dtype),
    )
    for first in range(0, len(values.series), groups * lanes):
        series = slice(first, first + groups * lanes)
        used = -(-len(blanks[series]) // lanes)
        gather(values.pick(series), panel[:used])
        if smoother.summarise is not None:
            apply(smoother.summarise, panel[:used], panel[:used])
        apply(smoother.operator, panel[:used], result[:used])
        if bounds is not None:
            clamp(bounds, panel[:used], result[:used])
        scatter(result[:used], blanks[series], out.pick(series))


@compiled
def _write_rows(
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    weights: np.ndarray,
    mass: np.ndarray,
    coefficients: np.ndarray,
    scales: np.ndarray,
    dense: np.ndarray,
    operator: Operator,
) -> None:
    """L is the kernel times a polynomial. Each of `scales` is replaced by its row's gain."""
    stride = coefficients.shape[1]
    for tile in range(len(dense)):
        first, count = operator.starts[tile], list_terms(windows, tile, tree, ~dense[tile], terms)
        operator.starts[tile + 1] = first + count
        gain = splat(scales, 0.0)
        for term in range(count):
            row, offset = load(terms.rows, term), load(terms.offsets, term)
            share = splat(scales, 0.0)
            for power in range(len(coefficients) - 1, -1, -1):
                share = share * offset + load(coefficients, power * stride + tile)
            share *= load(terms.weights, term)
            gain += abs(share * load(mass, row))
            if row < len(weights):  # A stand-in has its samples' weights in it already.
                share *= load(weights, row)
            store(operator.rows, first + term, row)
            store(operator.weights, first + term, share * load(scales, tile))
        store(scales, tile, gain)


@compiled
def _write_exact_rows(
    failed: np.ndarray,
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    series: Series,
    rules: Rules,
    work: Workspace,
    operator: Operator,
) -> None:
    for j in failed:
        first, lane = operator.starts[j // LANES], j % LANES
        count = list_terms(windows, j // LANES, tree, j < 0, terms)
        used = qr_row(windows, j, tree.positions, terms, count, series, j * 0, rules, work)
        for term in range(count):
            operator.weights[first + term, lane] = 0.0 if used > 0 else np.nan
        for i in range(used):
            operator.weights[first + work.picked[i], lane] = weight_of(work, i)
