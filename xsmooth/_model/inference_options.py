"""What is asked of inference, and the shape of the answer. Nothing here needs Numba."""

from dataclasses import dataclass

from .cycles import Cycles

PER_TARGET = ("estimate", "stderr", "lower", "upper", "pvalue", "bias")
PER_SAMPLE = ("residual", "leverage", "robustness_weight")
PER_SERIES = ("sigma", "phi", "dof")
OF_TREND = ("slope", "stderr", "lower", "upper", "pvalue", "mean")
FLAGS = ("at_limit", "too_short")


@dataclass(frozen=True)
class Band:
    level: float
    simultaneous: bool
    #: "auto", "ar1" or "white".
    noise: str
    #: The pairs of annual waves that were asked for; None leaves that to `cycles`.
    pairs: int | None = 0
    cycles: Cycles = Cycles()

    @property
    def correlated(self) -> bool:
        return self.noise != "white"


@dataclass(frozen=True)
class Search:
    #: The ascending candidates, as shares of the geometry's bandwidth.
    shares: tuple[float, ...]
    criterion: str
    correlated: bool
