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
class Piece:
    """Any stretch of some series, with no geometry; the axes are in the order of a `Block`'s."""

    values: np.ndarray
    weights: np.ndarray | None
    threads: int
    #: Cut as the values are. Each may have leading axes of its own, which are whole.
    extras: Sequence[Any] = ()
    #: If the extras are tables: each sample's place along their last axis, or -1 if it has none.
    rows: np.ndarray | None = None


@dataclass(frozen=True)
class Output:
    """It has its `leading` axes, then the series', then (unless per series) the geometry's."""

    dtype: np.dtype
    per: Literal["target", "sample", "series"] = "target"
    #: The name and length of each leading axis.
    leading: Mapping[Hashable, int] = field(default_factory=dict)


def add(first: Mapping[str, np.ndarray], second: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: first[name] + second[name] for name in first}


@dataclass(frozen=True)
class Estimator:
    #: The name of its tasks.
    name: str
    #: Gives each output by name. It travels to workers, so it is a plain function or a `partial`.
    function: Callable[[Any], Mapping[str, np.ndarray]]
    outputs: Mapping[str, Output]
    #: What the function needs. A `Block` with the "windows" of its targets, or with whole "series";
    #: or any `Piece`, to give "sums" per series, or outputs for its own "samples".
    streaming: Literal["windows", "series", "sums", "samples"] = "windows"
    #: For "sums": the outputs of two pieces as those of one.
    merge: Callable[[Any, Any], Mapping[str, np.ndarray]] = add
    #: For "samples": `Piece.rows` of the whole axis, which makes the extras tables.
    rows: np.ndarray | None = None
    #: Outputs per target that are angles if the data are: an estimate, then any edges of its band.
    angles: tuple[str, ...] = ()

    @property
    def needs_geometry(self) -> bool:
        return self.streaming in ("windows", "series")
