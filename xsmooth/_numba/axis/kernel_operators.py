"""The kernel's own weights as matrices, which pay where many series share their windows."""

import numpy as np

from ..linalg.sparse import Operator
from ..simd import LANES, compiled, load, store, vectors
from .proxies import ProxyTree
from .terms import WITH_PROXIES, Terms, list_terms
from .windows import Windows


def kernel_operators(
    windows: Windows, tree: ProxyTree, terms: Terms, highest: int = 0
) -> list[Operator]:
    """For each power of the offset up to `highest`, the kernel times that power."""
    outputs = np.append(np.arange(0, len(windows.start), LANES), len(windows.start))
    starts = np.zeros_like(outputs)
    for _ in range(2):  # The first pass has no room, and only counts the terms.
        first = Operator(starts, outputs, np.empty(starts[-1], np.int64), vectors(starts[-1]))
        offsets = vectors(starts[-1] if highest else 0)
        _list(windows, tree, terms, first, offsets)
    operators = [first]
    for _ in range(highest):
        weights = np.multiply(operators[-1].weights, offsets, out=vectors(starts[-1]))
        operators.append(first._replace(weights=weights))
    return operators


@compiled
def _list(
    windows: Windows, tree: ProxyTree, terms: Terms, operator: Operator, offsets: np.ndarray
) -> None:
    """Fill the operator, and `offsets` (terms, LANES). Arrays of length 0 are skipped."""
    for tile in range(len(operator.starts) - 1):
        first, count = operator.starts[tile], list_terms(windows, tile, tree, WITH_PROXIES, terms)
        operator.starts[tile + 1] = first + count
        for term in range(count if len(operator.rows) else 0):
            store(operator.rows, first + term, load(terms.rows, term))
            store(operator.weights, first + term, load(terms.weights, term))
            if len(offsets):
                store(offsets, first + term, load(terms.offsets, term))
