"""Series with one design: invert its equations once, then multiply panels of series."""

from collections.abc import Sequence

import numpy as np

from ..linalg.sparse import apply, new_panel
from ..simd import LANES, compiled, element, load, splat, store, vectors, where
from ..views import View, gather, scatter
from .design import Designs

_PANEL_ROWS = 1 << 15
_SERIES = 512


def fit_shared(design: Designs, data: View, results: Sequence[View]) -> None:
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
    operators, (tree, _, summarise) = sums.operators(sums.fit.degree), sums.plan(sums.fit.degree)
    factors, rows = [weights, *(design.scaled(design.terms)[..., 0] * weights)], tree.rows
    groups = min(max(_PANEL_ROWS // rows, 1), 16, -(-len(data.series) // LANES))
    values, products = new_panel(groups, rows), new_panel(groups, rows)
    depth = max(inverse.shape[1:])
    stack = new_panel(depth * groups, len(inverse)).reshape(depth, groups, -1, LANES)
    blanks, work = np.zeros(groups * LANES), vectors(design.size)
    for first in range(0, len(data.series), groups * LANES):
        series = slice(first, first + groups * LANES)
        used, sides = -(-len(data.series[series]) // LANES), iter(stack)
        gather(data.pick(series), values[:used])
        for k, factor in enumerate(factors):
            _scale_rows(values[:used], weights, factor, products)
            if summarise is not None:
                apply(summarise, products[:used], products[:used])
            for operator in operators[: 1 if k else design.powers]:
                apply(operator, products[:used], next(sides))
        _mix(inverse, stack, used, work)
        for result, panel in zip(results, stack, strict=False):
            scatter(panel[:used], blanks, result.pick(series))


@compiled
def _scale_rows(
    values: np.ndarray, weights: np.ndarray, factors: np.ndarray, out: np.ndarray
) -> None:
    for group in range(len(values)):
        base = group * values.shape[1]
        for i in range(len(factors)):
            product = load(values, base + i) * load(factors, i)
            store(out, base + i, where(load(weights, i) > 0, product, 0.0))


@compiled
def _mix(inverse: np.ndarray, stack: np.ndarray, groups: int, work: np.ndarray) -> None:
    """Turn the right-hand sides into the outputs, in place."""
    targets, outputs, size = inverse.shape
    stride = stack.shape[1] * stack.shape[2]
    for group in range(groups):
        for j in range(targets):
            at = group * stack.shape[2] + j
            for k in range(size):
                store(work, k, load(stack, k * stride + at))
            for output in range(outputs):
                total = splat(work, 0.0)
                for k in range(size):
                    total += load(work, k) * element(inverse, (j * outputs + output) * size + k)
                store(stack, output * stride + at, total)
