"""What every geometry offers: a shared axis, an axis per series, a plane or a sphere."""

from abc import ABC, abstractmethod


class Geometry(ABC):
    """Where the samples and targets of a block lie, and the bandwidth in their units.

    The geometry's axes are the last ones of every array; those before them count the series.
    """

    @property
    @abstractmethod
    def ndim(self) -> int:
        """The number of the geometry's axes."""

    @property
    @abstractmethod
    def target_shape(self) -> tuple[int, ...]:
        """The shape of one series' estimates."""
