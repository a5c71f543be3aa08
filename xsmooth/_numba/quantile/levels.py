"""Which sample a level picks, for scalars or vectors."""

from typing import Any

import numpy as np

from ..simd import inline, where

#: A cumulative weight this close to q, as a share of the total, meets it exactly.
TIE = 1e-12


@inline
def halfway(lower: float, upper: float) -> float:
    return where(lower == upper, lower, lower * 0.5 + upper * 0.5)


@inline
def thresholds(total: Any, q: float) -> tuple[Any, Any]:
    """The cumulative weights at which a level is reached, and passed."""
    if q <= TIE or q == 1:  # The ends count, however light they are.
        end = total * 0.0 + (np.inf if q == 1 else 1e-300)
        return end, end
    return total * (q - TIE), total * (q + TIE)
