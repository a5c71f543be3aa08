"""Kernel sums of any columns, times powers of the offset, over one batch of windows."""

import numpy as np

from ..linear import Smoother, multiply
from ..operator import Operator
from ..simd import LANES, compiled, load, store, vectors
from ..spec import Fit
from ..summaries import Tree, plan_tree, summariser
from ..terms import Terms, list_terms, new_terms
from ..views import View
from ..windows import Windows


class Sums:
    """For the powers up to `highest`."""

    def __init__(self, positions: np.ndarray, windows: Windows, fit: Fit, highest: int) -> None:
        self.positions, self.windows, self.fit = positions, windows, fit
        tree = plan_tree(positions, fit, highest, windows.widest(), cost_per_rank=3.0)
        terms = new_terms(windows, tree, fit.kernel)
        outputs = np.append(np.arange(0, len(windows.start), LANES), len(windows.start))
        starts = np.zeros_like(outputs)
        _count_terms(windows, tree, terms, starts)
        rows, offsets, weights = (
            np.empty(starts[-1], np.int64),
            *(vectors(starts[-1]) for _ in "uk"),
        )
        _keep_terms(windows, tree, terms, Operator(starts, outputs, rows, weights), offsets)
        summarise = summariser(tree)
        self.summarised, self.peak = summarise is not None, abs(terms.peak)
        self.smoothers = []
        for _ in range(highest + 1):
            operator = Operator(starts, outputs, rows, weights)
            self.smoothers.append(Smoother(summarise, operator, tree.rows))
            weights = np.multiply(weights, offsets, out=vectors(len(rows)))

    def __call__(self, columns: np.ndarray, power: int, out: np.ndarray) -> None:
        """Sum (samples, ...) into (targets, ...)."""
        source, target = View.of(np.moveaxis(columns, 0, -1)), np.moveaxis(out, 0, -1)
        blanks = np.zeros(len(source.series))
        multiply(self.smoothers[power], source, blanks, None, View.of(target, writeable=True))


@compiled
def _count_terms(windows: Windows, tree: Tree, terms: Terms, starts: np.ndarray) -> None:
    for tile in range(len(starts) - 1):
        starts[tile + 1] = starts[tile] + list_terms(windows, tile, tree, tile >= 0, terms)


@compiled
def _keep_terms(
    windows: Windows, tree: Tree, terms: Terms, operator: Operator, offsets: np.ndarray
) -> None:
    for tile in range(len(operator.starts) - 1):
        first = operator.starts[tile]
        for term in range(list_terms(windows, tile, tree, tile >= 0, terms)):
            store(operator.rows, first + term, load(terms.rows, term))
            store(operator.weights, first + term, load(terms.weights, term))
            store(offsets, first + term, load(terms.offsets, term))
