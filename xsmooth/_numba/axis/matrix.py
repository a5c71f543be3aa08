"""Series that share their valid samples and weights: form the matrix L once, then multiply."""

from typing import NamedTuple

import numpy as np

from ..._model.options import Fit
from ..allowance import Rules
from ..batching import stop_if_interrupted
from ..linalg.sparse import Operator, apply, apply_across
from ..panels import PanelBuffer
from ..simd import LANES, VECTOR_BYTES, compiled, keep_small, load, splat, store, vectors
from ..views import View, gather, scatter
from .clamp import clamp
from .proxies import COST_IN_MATRIX, ProxyTree, plan_tree, proxy_operator, terms_with_proxies
from .qr import Series, Workspace, short_runs, weigh_failed, weight_of
from .serial import derivative_scale, form_equations, with_proxies
from .terms import Terms, batches, list_terms, most_terms, new_terms
from .windows import Windows

# Rows of L are formed for at least this many targets at a time, to spare calls from Python, unless
# they would take more than this many bytes.
_FEWEST_TARGETS, _OPERATOR_BYTES = 4096, 1 << 25
# Rows from the QR fallback may take this many; then the targets are halved.
_DENSE_BYTES = 1 << 26
# A panel of this size stays in cache between gathering and multiplying.
_PANEL_BYTES = 1 << 21
# With so few terms a tile, and rows so long, copying to panels costs more than it saves.
_UNCOPIED_TERMS, _UNCOPIED_SERIES = 40, 64
# Float32 sums stay well within 3e-6 while the number of terms and their gain are below these.
_SINGLE_TERMS, _SINGLE_GAIN = 4096, 4.0
# So do proxy points with this many `proxy_terms`. On nearly constant data every block of a level
# rounds alike, so the levels' errors add up.
_SINGLE_PROXY_TERMS = 160


class _TooDense(Exception):
    """The rows of L that need the QR fallback, and so every sample, outgrow their space."""


class SmootherMatrix(NamedTuple):
    """Some rows of L, and the proxy points that they refer to."""

    #: Fills in a panel's proxy points, if there are any.
    to_proxies: Operator | None
    operator: Operator
    #: The rows of a panel: samples and proxy points.
    rows: int
    #: The terms that are summed, level after level, on the way to one of the widest blocks' points.
    proxy_terms: int

    @property
    def terms(self) -> int:
        """The most that a tile has."""
        return int(np.diff(self.operator.starts).max())

    def astype(self, dtype: np.dtype) -> "SmootherMatrix":
        to_proxies, operator = (
            part and part._replace(weights=part.weights.astype(dtype, copy=False))
            for part in (self.to_proxies, self.operator)
        )
        assert operator is not None
        return self._replace(to_proxies=to_proxies, operator=operator)


def form_matrix(
    positions: np.ndarray,
    weights: np.ndarray,
    windows: Windows,
    fit: Fit,
    rules: Rules,
    most_bytes: float = np.inf,
) -> tuple[SmootherMatrix, float]:
    """L for these windows, and the most by which any of its rows can magnify rounding."""
    tree = plan_tree(positions, fit, 2 * fit.degree, windows.widest(), COST_IN_MATRIX)
    terms = new_terms(windows, tree, fit.window.kernel)
    (mass,) = with_proxies(tree, weights)
    equations, counts = form_equations(windows, tree, terms, mass, mass, weights.max(), rules)
    equations.right[:] = 0
    equations.right[fit.deriv] = 1
    failed = equations.solve(len(counts)).copy()
    scales, gains = np.ones((len(counts), LANES)), vectors(len(counts))
    scales.reshape(-1)[: len(windows.start)] = derivative_scale(windows, rules)
    if len(failed):
        counts[failed // LANES] = most_terms(windows)[failed // LANES]
        if len(counts) > 1 and counts[np.unique(failed // LANES)].sum() * VECTOR_BYTES > most_bytes:
            raise _TooDense
    outputs = np.minimum(np.arange(len(counts) + 1) * LANES, len(windows.start))
    room = int(counts.sum()) + 1  # `rows._sum_forms` reads one lane past the last term.
    operator = Operator(np.zeros_like(outputs), outputs, np.empty(room, np.int64), vectors(room))
    dense = np.zeros(len(counts), bool)
    dense[failed // LANES] = True
    _write_rows(
        windows, tree, terms, weights, mass, equations.right, scales, dense, operator, gains
    )
    gain = float(np.nanmax(gains, initial=0))
    if len(failed):
        series, work = Series(weights, weights, 1, 0), Workspace.of(windows, rules)
        for run in short_runs(failed, windows, rules):
            _write_qr_rows(failed[run], windows, tree, terms, series, rules, work, operator)
    to_proxies, proxy_terms = proxy_operator(tree), 0
    if to_proxies is not None:
        proxy_terms = (1 << tree.shift) + 2 * len(tree.points) * (len(tree.levels) - 2)
        raw = slice(len(positions) >> tree.shift << tree.shift)
        leaves = slice(raw.stop * -(-len(tree.points) // LANES))
        to_proxies.weights[leaves] *= weights[to_proxies.rows[leaves], None]
    operator = operator._replace(weights=operator.weights[: operator.starts[-1] + 1])
    operator.weights[-1] = 0
    return SmootherMatrix(to_proxies, operator, tree.rows, proxy_terms), gain


def fit_linearly(
    positions: np.ndarray,
    values: View,
    weights: np.ndarray | None,
    empty: np.ndarray,
    windows: Windows,
    fit: Fit,
    rules: Rules,
    out: View,
) -> None:
    """Smooth series that are valid at every row. Those marked `empty` come out NaN."""
    weights = np.ones(len(positions)) if weights is None else weights / weights.max()
    width = windows.widest()
    terms = min(width + LANES, terms_with_proxies(fit, 2 * fit.degree, width))
    size = min(max(_FEWEST_TARGETS, 4 * width), max(int(_OPERATOR_BYTES / (terms * 9)), width // 8))
    formed: list[np.ndarray] = []
    buffers = PanelBuffer(), PanelBuffer()
    pending = list(batches(windows, fit.window.kernel, size))[::-1]
    while pending:
        stop_if_interrupted()
        first, whole = pending.pop()
        batch, rows = whole.localised()
        targets = out.pick(rows=slice(first, first + len(batch.start)))
        if rows.start == rows.stop:
            targets.fill(np.nan)
            continue
        # On an even grid, most batches repeat the one before.
        origin = positions[rows.start]
        shape = [positions[rows] - origin, weights[rows], batch.target - origin, *batch[1:]]
        if not (formed and all(map(np.array_equal, shape, formed))):
            try:
                smoother, gain = form_matrix(
                    positions[rows], weights[rows], batch, fit, rules, _DENSE_BYTES
                )
            except _TooDense:
                halves = batches(whole, fit.window.kernel, -(-len(whole.start) // 2))
                pending += [(first + start, half) for start, half in halves][::-1]
                continue
            few = smoother.terms <= _SINGLE_TERMS and smoother.proxy_terms <= _SINGLE_PROXY_TERMS
            single = out.flat.dtype == np.float32 and gain <= _SINGLE_GAIN and few
            smoother = smoother.astype(np.dtype(np.float32 if single else np.float64))
            formed = shape
        bounds = None if fit.degree else batch
        multiply(smoother, values.pick(rows=rows), empty, bounds, targets, buffers)


def multiply(
    smoother: SmootherMatrix,
    values: View,
    empty: np.ndarray,
    bounds: Windows | None,
    out: View,
    buffers: tuple[PanelBuffer, PanelBuffer] | None = None,
) -> None:
    """Apply L. With `bounds`, each result is clamped to the range of its window."""
    dtype = smoother.operator.weights.dtype
    lanes = VECTOR_BYTES // dtype.itemsize
    if (
        smoother.to_proxies is None
        and smoother.terms <= _UNCOPIED_TERMS
        and values.flat.dtype == out.flat.dtype == dtype
        and len(values.series) >= _UNCOPIED_SERIES
        and values.side_by_side
        and out.side_by_side
    ):
        rows = smoother.operator.rows[: smoother.operator.starts[-1]]
        operator = smoother.operator._replace(rows=values.rows[rows])
        apply_across(operator, values, out, empty, bounds is not None)
        return
    fitting = _PANEL_BYTES // (VECTOR_BYTES * smoother.rows)
    count = min(max(fitting, 1 if values.along_rows else 8), -(-len(values.series) // lanes))
    sources, sums = buffers or (PanelBuffer(), PanelBuffer())
    panel, result = (
        sources.panel(count, smoother.rows, dtype),
        sums.panel(count, len(out.rows), dtype),
    )
    for first in range(0, len(values.series), count * lanes):
        series = slice(first, first + count * lanes)
        used = -(-len(empty[series]) // lanes)
        gather(values.pick(series), panel[:used])
        if smoother.to_proxies is not None:
            apply(smoother.to_proxies, panel[:used], panel[:used])
        apply(smoother.operator, panel[:used], result[:used])
        if bounds is not None:
            clamp(bounds, panel[:used], result[:used])
        scatter(result[:used], out.pick(series), empty[series])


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
    gains: np.ndarray,
) -> None:
    """L is the kernel times a polynomial. Write its `starts`, `rows` and `weights`.

    weights : (samples,); `mass` is the same, followed by their proxy points.
    coefficients : (degree + 1, tiles or more, LANES), each target's polynomial in the offset.
    scales : (tiles, LANES), a factor for each row of L.
    dense : (tiles,), whether the tile uses no proxy points, as the QR fallback needs.
    gains : (tiles, LANES), receives each row's sum of absolute weights, before scaling.
    """
    stride = coefficients.shape[1]
    for tile in range(len(dense)):
        first, count = (
            operator.starts[tile],
            list_terms(windows, tile, tree, not dense[tile], terms),
        )
        operator.starts[tile + 1] = first + count
        gain = splat(scales, 0.0)
        for term in range(count):
            row, offset = load(terms.rows, term), load(terms.offsets, term)
            share = splat(scales, 0.0)
            for power in range(len(coefficients) - 1, -1, -1):
                share = share * offset + load(coefficients, power * stride + tile)
            share *= load(terms.weights, term)
            gain += abs(share * load(mass, row))
            if row < len(weights):  # A proxy point has its samples' weights in it already.
                share *= load(weights, row)
            store(operator.rows, first + term, row)
            store(operator.weights, first + term, share * load(scales, tile))
        store(gains, tile, gain)


@compiled
def _write_qr_rows(
    failed: np.ndarray,
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    series: Series,
    rules: Rules,
    work: Workspace,
    operator: Operator,
) -> None:
    """Overwrite the rows of L of the `failed` targets, whose tiles use no proxy points."""
    keep_small()
    for k in range(len(failed)):
        j, _, _, used = weigh_failed(
            failed, k, len(windows.start), windows, tree, terms, series, rules, work
        )
        first, lane = operator.starts[j // LANES], j % LANES
        for term in range(work.listed[0]):
            operator.weights[first + term, lane] = 0.0 if used > 0 else np.nan
        for i in range(used):
            operator.weights[first + work.picked[i], lane] = weight_of(work, i)
