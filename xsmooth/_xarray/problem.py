"""One variable on its domain, ready for an estimator to run on it."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr

from .._dask import driver
from .._dask.arrays import is_lazy
from .._model.estimator import Estimator, Output
from .._model.options import Fit
from .alignment import prepare_weights
from .angles import angle_range, circular_period
from .cf import bare
from .domain import Domain
from .keywords import Options
from .notices import WarnsOnce
from .variables import is_numeric


class UnsuitableVariable(ValueError):
    """A method has no meaning for one variable. The others of a Dataset go ahead without it."""


@dataclass(frozen=True)
class Problem:
    array: xr.DataArray
    domain: Domain

    def __post_init__(self) -> None:
        if not is_numeric(self.array):
            raise TypeError(f"the data must be numbers, not {self.array.dtype}; convert it first")

    @property
    def options(self) -> Options:
        return self.domain.options

    def for_variable(self, keyword: Any) -> Any:
        """This variable's value of a keyword that may be a dict by variable; None if not named."""
        return keyword.get(self.array.name) if isinstance(keyword, Mapping) else keyword

    @cached_property
    def turn(self) -> float:
        """The period of the variable's angles, or 0 if it holds none."""
        return circular_period(self.array, self.for_variable(self.options.circular))

    @property
    def label(self) -> str:
        """How a message names the variable."""
        return "the array" if self.array.name is None else repr(self.array.name)

    def refuse_angles(self, reason: str) -> None:
        """For a method that angles do not suit. reason : such as "have no quantiles"."""
        if self.turn:
            raise UnsuitableVariable(
                f"{self.label} holds angles, which {reason}; pass circular=False to treat "
                "them as plain numbers"
            )

    @cached_property
    def fit(self) -> Fit:
        if self.options.fit.deriv > 1 or self.array.dtype.kind == "c":
            self.refuse_angles("must be real and have deriv 0 or 1")
        return replace(self.options.fit, circular=self.turn) if self.turn else self.options.fit

    @cached_property
    def values(self) -> Any:
        return bare(self.array).data

    @cached_property
    def weights(self) -> Any:
        return prepare_weights(self.for_variable(self.options.weights), self.array)

    @property
    def samples(self) -> int:
        """The number of samples in one series."""
        return math.prod(self.array.sizes[dim] for dim in self.options.dims)

    @property
    def targets(self) -> int:
        return math.prod(self.domain.target_sizes.values())

    def with_options(self, **changes: Any) -> "Problem":
        return Problem(self.array, self.domain.with_options(**changes))

    def run(self, estimator: Estimator, extras: Sequence[Any] = ()) -> dict[str, xr.Variable]:
        """The estimator's outputs, with their dimensions but no attributes; lazy if any input is.

        extras : further arrays from `broadcastable`, which the blocks get as `Block.extras`.
        """
        domain, dims = self.domain, self.array.dims
        if estimator.angles and self.turn and not self.fit.deriv:
            estimator, extras = self._with_angle_range(estimator, extras)
        if is_lazy(self.values, self.weights, *extras):
            estimator = replace(estimator, function=WarnsOnce(estimator.function))
        if not estimator.needs_geometry:
            axes = self.array.get_axis_num(self.options.dims)
            found = driver.run_on_pieces(estimator, [self.values, self.weights, *extras], axes)
            return self._name_outputs(found, estimator)
        arrays = [domain.expand(one) for one in (self.values, self.weights, *extras)]
        halos = estimator.streaming == "windows" and self.fit.local
        plan, new = domain.plan(self.array, arrays, halos), iter(range(len(dims), arrays[0].ndim))
        targets = {
            next(new) if axis.sample is None else dims.index(axis.sample): axis.targets
            for axis in domain.axes
        }
        return self._name_outputs(driver.run(estimator, self.fit, plan, arrays, targets), estimator)

    def _with_angle_range(
        self, estimator: Estimator, extras: Sequence[Any]
    ) -> tuple[Estimator, Sequence[Any]]:
        """The range takes a pass of its own, since a block may hold only part of a series."""
        wanted = angle_range(self.array, self.turn)
        if not self.array.size:
            wanted = replace(wanted, follows_samples=False)
        if wanted.follows_samples:
            outputs = dict.fromkeys(("past_half", "negative"), Output(np.dtype(bool), "series"))
            judge = partial(wanted.evidence, len(self.options.dims))
            found = self.with_options(weights=None).run(Estimator("range", judge, outputs, "sums"))
            extras = [*extras, *(one.set_dims(self.array.dims).data for one in found.values())]
        function = partial(wanted.impose, estimator.function, estimator.angles)
        return replace(estimator, function=function), extras

    def _name_outputs(self, found: dict[str, Any], estimator: Estimator) -> dict[str, xr.Variable]:
        return {name: self._name_axes(found[name], one) for name, one in estimator.outputs.items()}

    def _name_axes(self, data: Any, output: Output) -> xr.Variable:
        """Drop the axes that an output has no dimension for, and put the others in order."""
        own, smoothed = self.array.dims, self.options.dims
        dims: list[Hashable | None]
        if output.per == "target":
            dims, order = self.domain.block_dims(own), self.domain.result_dims(own)
        else:
            order = [dim for dim in own if output.per == "sample" or dim not in smoothed]
            dims = [dim if dim in order else None for dim in own]
            dims += [None] * (data.ndim - len(output.leading) - len(own))
        if None in dims:
            data = data[(..., *(0 if dim is None else slice(None) for dim in dims))]
        kept = [dim for dim in dims if dim is not None]
        variable = xr.Variable([*output.leading, *kept], data)
        return variable if kept == order else variable.transpose(*output.leading, *order)
