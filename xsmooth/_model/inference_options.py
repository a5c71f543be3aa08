"""What is asked of inference, and the shape of the answer. Nothing here needs Numba."""

from dataclasses import dataclass

PER_TARGET = ("estimate", "stderr", "lower", "upper", "pvalue", "bias")
PER_SAMPLE = ("residual", "leverage", "robustness_weight")
PER_SERIES = ("sigma", "phi", "dof")
FLAGS = ("at_limit", "too_short")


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
