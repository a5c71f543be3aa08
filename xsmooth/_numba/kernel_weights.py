"""The formulas of the kernels."""

import math
from typing import Any

import numpy as np

from .._model import kernels
from .simd import LANES, compiled, inline, load, store, vectors, where

# Taylor coefficients, highest first: LLVM has no vector exp or sin to call.
_EXP = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1))


@inline
def shape(code: int, a: Any) -> Any:
    """The kernel's weight at a vector of distances `a`, in reaches from 0 to 1."""
    weight = _formula(code & ~kernels.SQUARED, a)
    return weight * weight if code & kernels.SQUARED else weight


@inline
def _formula(code: int, a: Any) -> Any:
    square = a * a
    if code == kernels.EPANECHNIKOV:
        return 1.0 - square
    if code == kernels.TRICUBE:
        base = 1.0 - square * a
        return base * base * base
    if code == kernels.GAUSSIAN:
        # exp(-8 a^2), as the 8th power of exp(1/2 - a^2) / exp(1/2).
        power = 0.5 - square
        root = power * _EXP[0] + _EXP[1]
        for k in range(2, len(_EXP)):
            root = root * power + _EXP[k]
        root = root * root
        root = root * root
        return root * root * math.exp(-4.0)
    if code == kernels.TRIANGULAR:
        return 1.0 - a
    if code == kernels.BIWEIGHT:
        return (1.0 - square) * (1.0 - square)
    if code == kernels.TRIWEIGHT:
        return (1.0 - square) * (1.0 - square) * (1.0 - square)
    if code == kernels.COSINE:
        # The sine of the distance to the edge stays accurate where the weight is tiny.
        angle = (1.0 - a) * (math.pi / 2)
        ratio = angle * angle * _SINE[0] + _SINE[1]
        for k in range(2, len(_SINE)):
            ratio = ratio * (angle * angle) + _SINE[k]
        return ratio * angle
    return where(a < 1.0, 1.0, 0.5 if code == kernels.HALVED_ENDS else 1.0)


@compiled
def _evaluate_in_place(code: int, distances: np.ndarray) -> None:
    for row in range(len(distances)):
        store(distances, row, shape(code, load(distances, row)))


def evaluate(code: int, distance: np.ndarray) -> np.ndarray:
    """`shape` for an array of any shape."""
    padded = vectors(-(-distance.size // LANES))
    padded[-1:] = 0
    weights = padded.reshape(-1)[: distance.size].reshape(distance.shape)
    weights[...] = distance
    _evaluate_in_place(code, padded)
    return weights
