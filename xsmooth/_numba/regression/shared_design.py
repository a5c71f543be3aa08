"""Series with one design: invert its equations once, then multiply panels of series."""

from collections.abc import Sequence

import numpy as np

from ..linalg.sparse import apply
from ..panels import new_panel
from ..simd import LANES, compiled, element, load, splat, store, vectors, where
from ..views import View, gather, scatter
from .design import Designs

# The most vectors and batches of series in a panel: enough to pay for the calls, and in cache.
_PANEL_ROWS, _PANEL_BATCHES = 1 << 15, 16
# Series in one matrix product of the SVD fallback, which bounds its memory.
_SERIES = 512


def fit_shared(design: Designs, data: View, results: Sequence[View]) -> None:
    """Fit every series of `data`; `results` are the estimate, the trend and the coefficients."""
    inverse = np.empty((len(design.allowed), len(results), design.size))
    for k, unit in enumerate(np.eye(design.size)):
        design.right[:] = unit[:, None, None]
        found, hard = design.solve()
        inverse[..., k] = found[..., 0].T
    weights = design.weights[:, 0]
    if not hard.all():
        _multiply(design, inverse, data, results)
    for targets, _, rows, shares in design.sample_weights(hard):
        used, places = np.unique(rows, return_inverse=True)
        matrix = np.zeros((len(targets), len(used), len(results)))
        np.add.at(matrix, (np.arange(len(targets))[:, None], places), shares.mT)
        for first in range(0, len(data.series), _SERIES):
            series = slice(first, first + _SERIES)
            values = np.where(weights[used] > 0, data.pick(series, used).read(), 0)
            for result, one in zip(results, values @ matrix.T.copy(), strict=True):
                result.pick(series, targets).write(one)


def _multiply(design: Designs, inverse: np.ndarray, data: View, results: Sequence[View]) -> None:
    sums, weights = design.sums, design.weights[:, 0].copy()
    operators, (tree, _, to_proxies) = sums.operators(sums.fit.degree), sums.plan(sums.fit.degree)
    factors, rows = [weights, *(design.scaled(design.terms)[..., 0] * weights)], tree.rows
    batches = min(max(_PANEL_ROWS // rows, 1), _PANEL_BATCHES, -(-len(data.series) // LANES))
    values, products = new_panel(batches, rows), new_panel(batches, rows)
    depth = max(inverse.shape[1:])
    stack = new_panel(depth * batches, len(inverse)).reshape(depth, batches, -1, LANES)
    work = vectors(design.size)
    for first in range(0, len(data.series), batches * LANES):
        series = slice(first, first + batches * LANES)
        used, sides = -(-len(data.series[series]) // LANES), iter(stack)
        gather(data.pick(series), values[:used])
        for k, factor in enumerate(factors):
            _scale_rows(values[:used], weights, factor, products)
            if to_proxies is not None:
                apply(to_proxies, products[:used], products[:used])
            for operator in operators[: 1 if k else design.powers]:
                apply(operator, products[:used], next(sides))
        _mix(inverse, stack, used, work)
        for result, panel in zip(results, stack, strict=False):
            scatter(panel[:used], result.pick(series))


@compiled
def _scale_rows(
    values: np.ndarray, weights: np.ndarray, factors: np.ndarray, out: np.ndarray
) -> None:
    """Multiply each row of a panel by its factor; rows of weight zero become zero.

    values, out : (batches, rows, LANES).
    weights, factors : (samples,).
    """
    for batch in range(len(values)):
        base = batch * values.shape[1]
        for i in range(len(factors)):
            product = load(values, base + i) * load(factors, i)
            store(out, base + i, where(load(weights, i) > 0, product, 0.0))


@compiled
def _mix(inverse: np.ndarray, stack: np.ndarray, batches: int, work: np.ndarray) -> None:
    """Turn the right-hand sides into the outputs, in place, for the first `batches`.

    inverse : (targets, outputs, size), which maps the one to the other.
    stack : (the larger of outputs and size, batches or more, targets or more, LANES).
    work : (size, LANES).
    """
    targets, outputs, size = inverse.shape
    stride = stack.shape[1] * stack.shape[2]
    for batch in range(batches):
        for j in range(targets):
            at = batch * stack.shape[2] + j
            for k in range(size):
                store(work, k, load(stack, k * stride + at))
            for output in range(outputs):
                total = splat(work, 0.0)
                for k in range(size):
                    total += load(work, k) * element(inverse, (j * outputs + output) * size + k)
                store(stack, output * stride + at, total)
