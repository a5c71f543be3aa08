"""The kernels: their formulas, and what the sums must know of each."""

import contextlib
import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import numpy as np

EPANECHNIKOV, TRICUBE, GAUSSIAN, UNIFORM, TRIANGULAR, BIWEIGHT, TRIWEIGHT, COSINE = range(8)
EXPONENTIAL, HALVED_ENDS, CUSTOM = 8, 9, 10
#: Added to a code, this stands for the kernel's square.
SQUARED = 16


def weight_function(
    where: Callable[..., Any], exp: Callable[..., Any], sin: Callable[..., Any]
) -> Callable[[int, Any], Any]:
    """The formulas, for whichever numbers these functions take: arrays, or compiled vectors."""

    def weight(code: int, a: Any) -> Any:
        """The weight of the kernel with this code at distances `a`, in reaches from 0 to 1."""
        kind = code & ~SQUARED
        if kind == EPANECHNIKOV:
            value = 1.0 - a * a
        elif kind == TRICUBE:
            base = 1.0 - a * a * a
            value = base * base * base
        elif kind == GAUSSIAN:  # It is cut at four standard deviations.
            value = exp(a * a * -8.0)
        elif kind == TRIANGULAR:
            value = 1.0 - a
        elif kind == BIWEIGHT:
            base = 1.0 - a * a
            value = base * base
        elif kind == TRIWEIGHT:
            base = 1.0 - a * a
            value = base * base * base
        elif kind == COSINE:
            # The sine of the distance to the edge stays accurate where the weight is tiny.
            value = sin((1.0 - a) * (np.pi / 2))
        elif kind == EXPONENTIAL:  # It is cut at 16 bandwidths; the compiled exp ends at -8.
            base = exp(a * -8.0)
            value = base * base
        else:
            value = where(a < 1.0, 1.0, 0.5 if kind == HALVED_ENDS else 1.0)
        return value * value if code & SQUARED else value

    return weight


_weight = weight_function(np.where, np.exp, np.sin)


@dataclass(frozen=True)
class Kernel:
    """A function of distance over reach, on [0, 1], that is 1 at its peak."""

    code: int
    #: Points that pin it down, to rounding, on a stretch of at most `smooth_width` reaches.
    rank: int
    smooth_width: float = 2.0
    #: Its formula has a kink at the centre, so no such stretch may span the target.
    kinked: bool = False
    #: A sample on the edge has positive weight.
    closed: bool = False
    #: The window's reach, in bandwidths.
    support: float = 1.0
    function: Callable[[np.ndarray], np.ndarray] | None = None
    peak: float = 1.0

    def __call__(self, distance: np.ndarray) -> np.ndarray:
        """The weights at `distance`, in reaches from 0 to 1."""
        if self.function is not None:
            return _call_users_function(self.function, distance) / self.peak
        return np.asarray(_weight(self.code, np.asarray(distance, float)))

    def squared(self) -> "Kernel":
        """The square of this kernel, whose moments give a fit's variance."""
        if self.function is not None:
            return replace(self, function=lambda distance: self(distance) ** 2, peak=1.0)
        return replace(self, code=self.code + SQUARED, rank=2 * self.rank - 1)


KERNELS = {
    "epanechnikov": Kernel(EPANECHNIKOV, rank=3),
    "tricube": Kernel(TRICUBE, rank=10, kinked=True),
    "gaussian": Kernel(GAUSSIAN, rank=19, smooth_width=0.5, closed=True, support=4.0),
    "uniform": Kernel(UNIFORM, rank=1, closed=True),
    "triangular": Kernel(TRIANGULAR, rank=2, kinked=True),
    "biweight": Kernel(BIWEIGHT, rank=5),
    "triweight": Kernel(TRIWEIGHT, rank=7),
    "cosine": Kernel(COSINE, rank=14, smooth_width=1.0),
    "exponential": Kernel(
        EXPONENTIAL, rank=21, smooth_width=0.5, kinked=True, closed=True, support=16.0
    ),
}
#: A box whose edge samples count half, which centres a running mean of even width.
BOX_WITH_HALVED_ENDS = Kernel(HALVED_ENDS, rank=1, closed=True)


def _call_users_function(function: Callable[..., np.ndarray], distance: np.ndarray) -> np.ndarray:
    weights = np.broadcast_to(np.asarray(function(distance), float), distance.shape)
    if weights.size and not (weights.min() >= 0 and weights.max() < np.inf):
        bad = np.flatnonzero(~(weights >= 0) | np.isinf(weights))[0]
        raise ValueError(
            f"kernel gave {weights.flat[bad]} at u={distance.flat[bad]:g}; "
            "it must be finite and non-negative on [-1, 1]"
        )
    return weights


def find_kernel(kernel: object) -> Kernel:
    """The kernel that a name or a user's function stands for."""
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, str) and kernel.lower() in KERNELS:
        return KERNELS[kernel.lower()]
    if not callable(kernel):
        error = ValueError if isinstance(kernel, str) else TypeError
        raise error(f"kernel={kernel!r} is unknown; use a function of u or one of {list(KERNELS)}")
    distance = np.linspace(0, 1, 1025)
    try:
        np.broadcast_to(kernel(distance), distance.shape)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"kernel must map an array of u to an array of weights, but failed with: {error}. "
            "Write it with NumPy functions, or wrap it in np.vectorize(..., otypes=[float])"
        ) from error
    weights = _call_users_function(kernel, distance)
    _refuse_if_signed(kernel, distance, weights)
    peak = float(weights.max())
    if peak == 0:
        raise ValueError("kernel is zero all over [-1, 1]; it must be positive somewhere")
    # cos(pi / 2) and the like miss zero by a rounding error.
    closed = bool(weights[-1] > 1e-15 * peak)
    return Kernel(CUSTOM, rank=0, closed=closed, function=_snapshot(kernel), peak=peak)


def _refuse_if_signed(
    function: Callable[..., Any], distance: np.ndarray, ahead: np.ndarray
) -> None:
    """Refuse a function that was written for offsets, and falls off differently on the two sides.

    One of distance alone, such as 1 - u, does not fall off at all where u is negative.
    """
    behind = ahead
    with contextlib.suppress(Exception), np.errstate(all="ignore"):  # It need not take those.
        behind = np.broadcast_to(np.asarray(function(-distance), float), distance.shape)
    falls = all((np.diff(side[1:]) <= 0).all() for side in (behind, ahead))
    lopsided = (
        falls
        and behind[1] > abs(behind[-1])
        and not np.allclose(behind, ahead, 1e-3, 1e-3 * ahead.max())
    )
    if lopsided or (behind[1:].any() and not ahead[1:].any()):
        raise ValueError(
            "kernel differs between -u and u, but it only ever gets distances, from 0 to 1. Write "
            "it for those; for a window that looks only back, add align='trailing'"
        )


def _snapshot(function: Callable[..., Any]) -> Callable[..., Any]:
    """A copy with the present values of the variables that it reads, for lazy data to call."""
    try:
        copy: Callable[..., Any] = cloudpickle.loads(cloudpickle.dumps(function))
    except (TypeError, pickle.PicklingError):  # It holds a lock or a file, say.
        return function
    return copy
