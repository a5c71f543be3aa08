"""The smoothed dimension of a DataArray or Dataset."""

import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import cftime
import numpy as np
import pandas as pd
import xarray as xr

from .._model.arrange import returns_its_samples
from .._model.axis import AxisGeometry, SharedAxis
from .cf import bare, in_coordinate_units, units_of
from .keywords import Options, for_dim, is_flag
from .notices import warn
from .positions import AxisPositions
from .stamps import CoordinateValues
from .time import find_unit
from .units import in_units


@dataclass(frozen=True)
class AxisDomain:
    """What all variables along one dimension have in common."""

    dim: Hashable
    #: The dimension of the result, which `at` may rename.
    new_dim: Hashable
    #: With `at` as 1-D values, and dicts by dimension resolved.
    request: Options
    coordinate: xr.DataArray
    #: Whether `at` was a single value, which leaves no dimension.
    squeeze: bool

    @classmethod
    def of(cls, obj: xr.DataArray | xr.Dataset, request: Options) -> "AxisDomain":
        dim = request.dim
        if not isinstance(dim, Hashable) or dim not in obj.dims:
            raise ValueError(f"dim={dim!r} is not among the data's dimensions {tuple(obj.dims)}")
        coordinate = find_coordinate(obj, dim, request.use_coordinate)
        new_dim, at = _find_targets(obj, dim, request.at, coordinate)
        squeeze = at is not None and not np.ndim(at)
        for_dim(request.orders, dim, "deriv")
        units = units_of(coordinate)
        bandwidth = for_dim(request.bandwidth, dim, "bandwidth")
        if not _has_attributes_of(bandwidth, obj):
            bandwidth = in_coordinate_units(bandwidth, coordinate, "bandwidth")
        resolved = replace(
            request,
            at=np.reshape(at, 1) if squeeze else at,
            bandwidth=in_units(bandwidth, units),
            period=in_units(for_dim(request.period, dim, "period"), units),
            max_gap=in_units(request.max_gap, units),
        )
        return cls(dim, new_dim, resolved, coordinate, squeeze)

    @cached_property
    def is_shared(self) -> bool:
        """Whether the positions are in memory and the same for all series."""
        return self.coordinate.ndim == 1 and self.coordinate.chunks is None

    @cached_property
    def reader(self) -> Callable[[Any], AxisPositions]:
        """Places the coordinate's values, or a block of them. It is light enough for a graph."""
        bandwidth = self.request.bandwidth
        bandwidth = None if isinstance(bandwidth, xr.DataArray) else bandwidth
        light = replace(self.request, weights=None, use_coordinate=None, bandwidth=bandwidth)
        units = str(units_of(self.coordinate))
        is_longitude = re.fullmatch(r"deg(rees?)?[_ ]?e(ast)?", units.strip(), re.IGNORECASE)
        sample = self._sample if self.coordinate.ndim > 1 else None
        return partial(AxisPositions.of, light, self._name, bool(is_longitude), sample)

    @property
    def _name(self) -> str:
        name = self.coordinate.name
        return "use_coordinate" if name is None else f"the coordinate {name!r}"

    @cached_property
    def _sample(self) -> CoordinateValues:
        """One value of the coordinate's kind, found without computing anything."""
        coordinate = bare(self.coordinate)
        if coordinate.chunks is None:
            values = coordinate.values
            present = values[~pd.isna(values)] if values.dtype == object else values
            return CoordinateValues.of(present.flat[:1], self._name)
        if coordinate.dtype != object:
            return CoordinateValues.of(np.zeros(1, coordinate.dtype), self._name)
        at = self.request.at
        calendar = getattr(next(iter(() if at is None else at), None), "calendar", None)
        calendar = self.coordinate.encoding.get("calendar", calendar)
        if calendar is None and at is not None:
            raise TypeError(
                f"{self._name} is lazy, so its calendar is unknown; give at as cftime dates, "
                "or .compute() the coordinate first"
            )
        return CoordinateValues.of(
            [cftime.datetime(2000, 1, 1, calendar=calendar or "standard")], self._name
        )

    @cached_property
    def placing(self) -> AxisPositions:
        """The positions if they are shared; otherwise a stand-in that has their ruler."""
        coordinate = self.coordinate
        if not self.is_shared:
            return self.reader(self._sample.values[None])
        is_plain = isinstance(coordinate.dtype, np.dtype)
        return self.reader(bare(coordinate).values if is_plain else coordinate.variable.to_index())

    @cached_property
    def layout(self) -> AxisGeometry:
        """The layout of `placing` under the request's bandwidth, which is a single length."""
        layout = self.placing.lay_out(self.request.bandwidth)
        if isinstance(layout, SharedAxis) and returns_its_samples(layout, self.request.fit):
            outcome = "be NaN" if self.request.fit.deriv else "return its own sample"
            warn(
                f"each window along {self.dim!r} holds so few samples that every fit will just "
                f"{outcome}; widen the window (bandwidth is a half-width) or lower the degree"
            )
        return layout

    @property
    def units(self) -> str | None:
        """What a derivative is per, if that is known."""
        if self.placing.ruler.is_time:
            unit = find_unit(self.request.datetime_unit)
            return unit and unit[0]
        units = units_of(self.coordinate)
        return units and units.partition(" since ")[0]

    @property
    def target_attrs(self) -> dict[Hashable, Any]:
        """The coordinate's attributes that are true of other targets too."""
        return {
            key: value
            for key, value in self.coordinate.attrs.items()
            if key in ("units", "long_name", "standard_name", "axis", "positive")
            and self.request.use_coordinate is not False
        }

    def relabel(self, obj: Any, squeeze: bool = True) -> Any:
        """Give a result the coordinate of its targets."""
        if self.request.at is None:
            return obj
        labels = self.new_dim, self.placing.labels, self.target_attrs
        obj = obj.assign_coords({self.new_dim: labels})
        return obj.isel({self.new_dim: 0}) if squeeze and self.squeeze else obj


def check_alignment(obj: xr.DataArray | xr.Dataset, other: xr.DataArray, name: str) -> None:
    """Refuse an array whose labels or lengths differ from the data's."""
    try:
        xr.align(obj, other, join="exact", copy=False)
    except ValueError as error:
        raise ValueError(
            f"{name} is not aligned with the data ({error}); give it the same coordinates, "
            "for example with .reindex_like(data)"
        ) from error


def find_coordinate(obj: xr.DataArray | xr.Dataset, dim: Hashable, choice: Any) -> xr.DataArray:
    if is_flag(choice):
        if choice and dim in obj.coords:
            return obj[dim]
        return xr.DataArray(np.arange(obj.sizes[dim]), dims=[dim], name=dim, attrs={"units": "1"})
    known = obj.coords if isinstance(obj, xr.DataArray) else obj.variables
    if isinstance(choice, xr.DataArray):
        check_alignment(obj, choice, "use_coordinate")
        coordinate = choice
    elif isinstance(choice, Hashable) and choice in known:
        coordinate = obj[choice]
    else:
        error = ValueError if isinstance(choice, str) else TypeError
        raise error(
            f"use_coordinate={choice!r} must be True, False, a DataArray or one of {list(known)}"
        )
    if dim not in coordinate.dims:
        raise ValueError(
            f"use_coordinate has dimensions {coordinate.dims}, but must vary along {dim!r}"
        )
    return coordinate


def _has_attributes_of(array: Any, obj: xr.DataArray | xr.Dataset) -> bool:
    """Whether an array was made from the data, as by `full_like`: its units are not its own."""
    variables = [obj] if isinstance(obj, xr.DataArray) else obj.data_vars.values()
    return isinstance(array, xr.DataArray) and any(
        array.attrs and str(array.attrs) == str(variable.attrs) and array.name == variable.name
        for variable in variables
    )


def _find_targets(
    obj: xr.DataArray | xr.Dataset, dim: Hashable, at: Any, coordinate: xr.DataArray
) -> tuple[Hashable, Any]:
    new_dim = dim
    if isinstance(at, Mapping):
        if len(at) != 1 or (dim not in at and next(iter(at)) in obj.dims):
            raise ValueError(
                f"at has the keys {list(at)}; it takes one, {dim!r} or a new name for it. "
                "To grid scattered points, list their coordinates in use_coordinate"
            )
        ((new_dim, at),) = at.items()
    at = in_coordinate_units(at, coordinate, "at")
    if np.ndim(at) > 1:
        raise ValueError(f"at has shape {np.shape(at)}; it must be one list of targets")
    if isinstance(at, xr.DataArray):
        at = bare(at).values if isinstance(at.dtype, np.dtype) else at.variable.to_index()
    return new_dim, at
