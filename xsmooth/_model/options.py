"""The description of a fit that is made at the call and travels down."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .kernels import Kernel

#: Where a filled value's sum of squared weights passes this, it is blended with an interpolant.
NOISE_LIMIT = 1.5
#: To a derivative, samples are tied if they lie within about this share of the window's reach (or
#: of the axis, if that is shorter) of their middle. Their differences would be all noise.
RESOLUTION = 0.005
#: Ties are looked for only where the weights' own spread is below this many resolutions.
NARROW = 10.0
#: A departure below this share of its mean is the rounding of float64 sums.
ROUNDING = 1e-13


@dataclass(frozen=True)
class Window:
    """Which samples a target uses, and their weights. The bandwidth has units: see `Geometry`."""

    kernel: Kernel
    #: The radius reaches this many valid samples, or this fraction of them.
    neighbors: int = 0
    fraction: float = 0.0
    #: The radius is that of the fewest nearest samples that enclose the target.
    enclosing: bool = False
    #: The window is this many positions, valid or not, and slides inward at the ends.
    span: int = 0
    #: The window is the target and what lies before it.
    trailing: bool = False

    @property
    def adaptive(self) -> bool:
        """Whether the radius depends on which samples are valid."""
        return bool(self.neighbors or self.fraction)


@dataclass(frozen=True)
class Fit:
    """Everything about a fit that has no units. Lengths travel with the positions."""

    window: Window
    degree: int = 1
    deriv: int = 0
    iterations: int = 0
    #: Estimate at targets with no valid sample of their own...
    fill: bool = False
    #: ...if samples lie on both sides, and blend a noisy fit with an interpolant.
    enclose: bool = True
    guard: bool = True
    #: The values are angles with this period.
    circular: float = 0.0

    @property
    def local(self) -> bool:
        """Whether the coordinate alone bounds the samples that can affect a target."""
        return not (self.window.adaptive or self.iterations)

    def at_samples(self) -> "Fit":
        """The fit whose residuals give the noise of this one: the value, at the valid samples."""
        return replace(self, deriv=0, fill=False)

    def with_kernel(self, kernel: Kernel) -> "Fit":
        return replace(self, window=replace(self.window, kernel=kernel))


@dataclass(frozen=True)
class Moment:
    """A running second moment."""

    name: Literal["std", "var", "cov", "corr"]
    ddof: int = 0


def result_dtype(dtype: np.dtype) -> np.dtype:
    """float32 gives float32, complex gives complex, all else float64."""
    if dtype.kind == "c":
        return np.dtype(np.complex64 if dtype.itemsize == 8 else np.complex128)
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize == 4 else np.float64)
