"""The kernels' formulas, compiled for vectors."""

import math
from typing import Any

from .._model.kernels import weight_function
from .simd import inline, where

# Taylor coefficients, highest first: LLVM has no vector exp or sin to call.
_EXP = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1))


@inline
def _exp(x: Any) -> Any:
    """For a vector from -8 to 0, as the 8th power of exp(1/2 + x / 8) / exp(1/2)."""
    power = 0.5 + x * 0.125
    root = power * _EXP[0] + _EXP[1]
    for k in range(2, len(_EXP)):
        root = root * power + _EXP[k]
    root = root * root
    root = root * root
    return root * root * math.exp(-4.0)


@inline
def _sin(angle: Any) -> Any:
    """For a vector from 0 to pi / 2."""
    ratio = angle * angle * _SINE[0] + _SINE[1]
    for k in range(2, len(_SINE)):
        ratio = ratio * (angle * angle) + _SINE[k]
    return ratio * angle


#: `shape(code, a)` is the kernel's weight at a vector of distances `a`, in reaches from 0 to 1.
shape = inline(weight_function(where, _exp, _sin))
