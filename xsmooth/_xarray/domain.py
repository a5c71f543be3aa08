"""What all variables along the smoothed dimensions have in common, in any geometry."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from .._model.plan import Plan
from .alignment import broadcastable
from .keywords import Options
from .units import Per
from .variables import without


class GeometryAxis(NamedTuple):
    """The dimension of the samples along it and that of the targets; None if there is just one."""

    sample: Hashable | None
    target: Hashable | None
    targets: int


@dataclass(frozen=True)
class Domain(ABC):
    options: Options

    @property
    @abstractmethod
    def axes(self) -> list[GeometryAxis]:
        """In the geometry's order. Those with no samples along them come last."""

    @property
    @abstractmethod
    def replaced(self) -> list[Hashable]:
        """The dimensions that `at` takes the place of."""

    @property
    @abstractmethod
    def target_names(self) -> list[Hashable]:
        """The coordinates and dimensions that `at` gives the result."""

    @property
    @abstractmethod
    def per(self) -> Per:
        """The units that the estimate is a derivative by."""

    @property
    @abstractmethod
    def length_units(self) -> str | None:
        """The units of a bandwidth that is a plain number, if they are known."""

    @abstractmethod
    def result_dims(self, dims: Sequence[Hashable]) -> list[Hashable]:
        """A variable's dimensions, with those of `at` where the ones that they replace were."""

    @abstractmethod
    def relabel(self, obj: Any) -> Any:
        """Give a result the coordinates of its targets."""

    @abstractmethod
    def flat_targets(self, array: xr.DataArray) -> dict[Hashable, Any]:
        """The targets' coordinates, each as one list in the geometry's order."""

    @abstractmethod
    def plan(self, array: xr.DataArray, arrays: Sequence[Any], halos: bool) -> Plan:
        """How blocks of a variable get their geometry; with `halos`, they may be cut along it.

        arrays : the variable's values and those that go with them, as `expand` leaves them.
        """

    def squeeze(self, obj: Any) -> Any:
        """A result less the dimension of a target that was given as a single value."""
        return obj

    def with_options(self, **changes: Any) -> Self:
        return replace(self, options=replace(self.options, **changes))

    def at_samples(self) -> Self:
        """The domain that estimates the value at every valid sample."""
        fit = self.options.fit.at_samples()
        return self.with_options(fit=fit, at=None, max_gap=None, orders=None)

    @property
    def target_sizes(self) -> dict[Hashable, int]:
        return {axis.target: axis.targets for axis in self.axes if axis.target is not None}

    @property
    def has_bandwidth_per_target(self) -> bool:
        """Whether `at` gives other targets, with bandwidths that say nothing of the samples."""
        if self.options.at is None:
            return False
        given = getattr(self.options.bandwidth, "dims", ())
        return not {*self.options.dims, *self.target_sizes}.isdisjoint(given)

    def expand(self, data: Any) -> Any:
        """An array that has a variable's axes, with one more for each axis of targets alone."""
        new = [] if data is None else [None for axis in self.axes if axis.sample is None]
        return data[(..., *new)] if new else data

    def block_dims(self, dims: Sequence[Hashable]) -> list[Hashable | None]:
        """The targets' dimension along each axis of an array from `expand`."""
        renamed = {axis.sample: axis.target for axis in self.axes}
        new = (axis.target for axis in self.axes if axis.sample is None)
        return [*(renamed.get(dim, dim) for dim in dims), *new]

    def remainder(self, obj: Any) -> Any:
        """What stays true of an object at the targets."""
        return obj if self.options.at is None else without(obj, self.replaced, *self.target_names)

    def bandwidth_array(self, array: xr.DataArray) -> Any:
        """The data of a DataArray of bandwidths, with the axes of the blocks' results."""
        dims, like = self.result_dims(array.dims), array
        if self.options.at is not None:
            if self.options.fit.iterations and self.has_bandwidth_per_target:
                raise ValueError(
                    "robust passes need a bandwidth at the samples, but with at it is given at the "
                    "targets; give one bandwidth per series, or use iterations=0"
                )
            sizes = {**array.sizes, **self.target_sizes}
            blank = np.broadcast_to(0, [sizes[dim] for dim in dims])
            like = self.relabel(xr.DataArray(blank, self.remainder(array).coords, dims, array.name))
        given = xr.Variable(dims, broadcastable(self.options.bandwidth, like, "bandwidth"))
        axes = [object() if dim is None else dim for dim in self.block_dims(array.dims)]
        return given.set_dims(axes).data
