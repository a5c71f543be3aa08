"""An estimator: a function of one block, the arrays that it returns, and how it streams."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from .geometry import Geometry
from .options import Fit


@dataclass(frozen=True)
class Block:
    """Some series in memory. Arrays have the series' axes and then the geometry's.

    All but the values may have length 1 along an axis that they do not vary along.
    """

    values: np.ndarray
    weights: np.ndarray | None
    geometry: Geometry
    fit: Fit
    threads: int
    #: The further arrays that the estimator asked for, cut as the values are.
    extras: Sequence[np.ndarray] = ()

    @property
    def arguments(self) -> tuple[np.ndarray, np.ndarray | None, Any, Fit, int]:
        """What the functions of arrays take first, in their order."""
        return self.values, self.weights, self.geometry, self.fit, self.threads


@dataclass(frozen=True)
class Output:
    """It has its `leading` axes, then the series', then (unless per series) the geometry's."""

    dtype: np.dtype
    per: Literal["target", "sample", "series"] = "target"
    #: The name and length of each leading axis.
    leading: Mapping[Hashable, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Estimator:
    #: The name of its tasks.
    name: str
    #: Gives each output by name. It travels to workers, so it is a plain function or a `partial`.
    function: Callable[[Block], Mapping[str, np.ndarray]]
    outputs: Mapping[str, Output]
    #: "windows" if a target needs only its window, so that halos will do; else "series".
    streaming: Literal["windows", "series"] = "windows"
