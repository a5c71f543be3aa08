"""What is asked of inference, and the shape of the answer. Nothing here needs Numba."""

from dataclasses import dataclass

import numpy as np

from .options import Fit, result_dtype

PER_TARGET = ("estimate", "stderr", "lower", "upper", "pvalue", "bias")
PER_SAMPLE = ("residual", "leverage", "robustness_weight")
PER_SERIES = ("sigma", "phi", "dof")
FLAGS = ("at_limit", "too_short")
#: A record of this many samples or targets still fits NumPy's largest item.
LONGEST_SERIES = 25_000_000


@dataclass(frozen=True)
class Band:
    level: float
    simultaneous: bool
    correlated: bool


@dataclass(frozen=True)
class Search:
    #: The ascending candidates, as shares of the geometry's bandwidth.
    shares: tuple[float, ...]
    criterion: str
    correlated: bool


def record(fit: Fit, dtype: np.dtype, targets: int, samples: int) -> np.dtype:
    """All that is found of one series of `dtype`, as one item, so that one task can return it."""
    real = result_dtype(dtype)
    fields: list[tuple] = [(name, real, (targets,)) for name in PER_TARGET]
    fields += [(name, real, (samples,)) for name in PER_SAMPLE[: 3 if fit.iterations else 2]]
    fields += [(name, real) for name in PER_SERIES] + [(name, bool) for name in FLAGS]
    return np.dtype(fields, align=True)
