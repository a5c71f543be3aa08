"""What every geometry offers: a shared axis, an axis per series, a plane or a sphere."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np


class Geometry(ABC):
    """Where the samples and targets of a block lie, and the bandwidth in their units.

    The geometry's axes are the last ones of every array; those before them count the series.
    """

    #: The fields that may be arrays which differ from series to series.
    series_fields: ClassVar[tuple[str, ...]]

    @property
    @abstractmethod
    def ndim(self) -> int:
        """The number of the geometry's axes."""

    @property
    @abstractmethod
    def target_shape(self) -> tuple[int, ...]:
        """The shape of one series' estimates."""

    @property
    @abstractmethod
    def estimates_every_sample(self) -> bool:
        """Whether the targets are the samples, and none is refused for a thin window."""

    @abstractmethod
    def at_samples(self, shape: tuple[int, ...]) -> Self:
        """The geometry that estimates at every valid sample of values of this `shape`."""

    @abstractmethod
    def sample_masks(self, shape: tuple[int, ...]) -> list[np.ndarray]:
        """Masks that broadcast against values of this `shape`. A usable sample passes them all."""

    @abstractmethod
    def scaled(self, share: float) -> Self:
        """The geometry with one bandwidth for all: this share of its largest."""

    def series_arrays(self) -> dict[str, np.ndarray]:
        """Those of `series_fields` that are arrays."""
        fields = {name: getattr(self, name) for name in self.series_fields}
        return {name: field for name, field in fields.items() if getattr(field, "ndim", 0)}

    def map_series(self, function: Callable[[np.ndarray], np.ndarray]) -> Self:
        """The geometry with a function applied to each of its `series_arrays`."""
        changes = {name: function(array) for name, array in self.series_arrays().items()}
        fields: Any = self  # Every geometry is a dataclass.
        return replace(fields, **changes) if changes else self
