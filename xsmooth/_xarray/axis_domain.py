"""The smoothed dimension of a DataArray or Dataset."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import cftime
import numpy as np
import pandas as pd
import xarray as xr

from .._dask.arrays import is_lazy
from .._model.axis import AxisGeometry, SharedAxis
from .._model.plan import Part, Plan
from .alignment import broadcastable
from .arguments import for_dim
from .cf import bare, target_attrs
from .coordinate_choice import find_coordinate, values_of
from .coordinate_values import CoordinateValues
from .domain import Domain, GeometryAxis
from .durations import find_unit
from .inferred_units import stated_units
from .keywords import Options
from .notices import warn
from .positions import AxisPositions, read_positions
from .scale import Scale, targets_on_scale, widths_on_scale
from .units import Per

_MAY_HOLD_DATA = "weights", "use_coordinate", "bandwidth"


@dataclass(frozen=True)
class AxisDomain(Domain):
    """One dimension. Its options have `at` as 1-D values, and dicts by dimension resolved."""

    dim: Hashable
    #: The dimension of the result, which `at` may rename.
    new_dim: Hashable
    coordinate: xr.DataArray
    #: Whether `at` was a single value, which leaves no dimension.
    is_single: bool

    @classmethod
    def of(cls, obj: xr.DataArray | xr.Dataset, options: Options) -> "AxisDomain":
        dim = options.dim
        bandwidth = for_dim(options.bandwidth, dim, "bandwidth")
        coordinate = find_coordinate(obj, dim, options.use_coordinate, bandwidth)
        check_datetime_unit(options.datetime_unit, [coordinate])
        new_dim, at = _find_targets(obj, dim, options.at, coordinate)
        is_single = at is not None and not np.ndim(at)
        for_dim(options.orders, dim, "deriv")
        if not _has_attributes_of(bandwidth, obj):
            bandwidth = widths_on_scale(bandwidth, coordinate)
        resolved = options.with_changes(
            at=np.reshape(at, 1) if is_single else at,
            bandwidth=bandwidth,
            period=for_dim(options.period, dim, "period"),
        )
        return cls(resolved, dim, new_dim, coordinate, is_single)

    @cached_property
    def is_shared(self) -> bool:
        """Whether the positions are in memory and the same for all series."""
        variable = self.coordinate.variable
        return isinstance(variable, xr.IndexVariable) or (
            variable.ndim == 1 and variable.chunks is None
        )

    @cached_property
    def reader(self) -> Callable[[Any], AxisPositions]:
        """Encodes the coordinate's values, or a block of them. It is light enough for a graph."""
        given = vars(self.options)
        heavy = (key for key in _MAY_HOLD_DATA if isinstance(given[key], (xr.DataArray, dict)))
        light = self.options.with_changes(**dict.fromkeys(heavy))
        sample = self._sample if self.coordinate.ndim > 1 else None
        return partial(read_positions, light, self._name, Scale.of(self.coordinate), sample)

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
        at = self.options.at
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
    def encoded(self) -> AxisPositions:
        """The positions if they are shared; otherwise one value that has their encoding."""
        if not self.is_shared:
            return self.reader(self._sample.values[None])
        return self.reader(values_of(self.coordinate))

    @cached_property
    def geometry(self) -> AxisGeometry:
        """The geometry of `encoded` for a bandwidth that is a single length."""
        for message in self.encoded.warnings:
            warn(message)
        return self.encoded.geometry

    @property
    def units(self) -> str | None:
        """What a derivative is per, if that is known."""
        encoding, asked = self.encoded.encoding, self.options.datetime_unit
        if encoding.is_time or (asked and encoding.takes_durations):
            unit = find_unit(asked or "D")
            return unit and unit[0]
        return encoding.scale.units

    @property
    def target_attrs(self) -> dict[Hashable, Any]:
        if self.options.use_coordinate is False:
            return {}
        attrs, own = target_attrs(self.coordinate), self.coordinate.attrs
        if stated_units(self.coordinate) is None:
            attrs.pop("units", None)
        return attrs | ({"calendar": own["calendar"]} if "calendar" in own else {})

    @cached_property
    def axes(self) -> list[GeometryAxis]:
        at = self.options.at
        size = self.coordinate.sizes[self.dim] if at is None else len(at)
        return [GeometryAxis(self.dim, self.new_dim, size)]

    @property
    def replaced(self) -> list[Hashable]:
        return [] if self.options.at is None else [self.dim]

    @property
    def target_names(self) -> list[Hashable]:
        return [] if self.options.at is None else [self.new_dim]

    @property
    def per(self) -> Per:
        return {self.units: self.options.fit.deriv} if self.options.fit.deriv else {}

    @property
    def length_units(self) -> str | None:
        return self.encoded.encoding.scale.units

    def result_dims(self, dims: Sequence[Hashable]) -> list[Hashable]:
        return [self.new_dim if dim == self.dim else dim for dim in dims]

    def relabel(self, obj: Any) -> Any:
        if self.options.at is None:
            return obj
        labels = self.new_dim, self.encoded.labels, self.target_attrs
        return obj.assign_coords({self.new_dim: labels})

    def squeeze(self, obj: Any) -> Any:
        return obj.isel({self.new_dim: 0}) if self.is_single else obj

    def flat_targets(self, array: xr.DataArray) -> dict[Hashable, Any]:
        return {"target": self.encoded.labels}

    def at_samples(self) -> Self:
        return replace(super().at_samples(), new_dim=self.dim, is_single=False)

    def plan(self, array: xr.DataArray, arrays: Sequence[Any], halos: bool) -> Plan:
        bandwidths, geometry = self._bandwidths(array)
        if not self.is_shared:
            positions = broadcastable(self.coordinate, array, "use_coordinate")
            return Plan(_build, [bandwidths, positions], [None], self.reader)
        line = geometry if halos and isinstance(geometry, SharedAxis) else None
        if line and not (line.ordered and len(line.target_list) == line.size):
            line = None
        line = None if self.has_bandwidth_per_target else line
        return Plan(_build, [bandwidths, None], [line], geometry or self.encoded)

    def _bandwidths(self, array: xr.DataArray) -> tuple[Any, AxisGeometry | None]:
        """The array of bandwidths if there is one, and the geometry if it can be known already.

        With a geometry, the array is in its units.
        """
        options = self.options
        if not isinstance(options.bandwidth, xr.DataArray):
            return None, self.geometry
        given, encoding = self.bandwidth_array(array), self.encoded.encoding
        if is_lazy(given):
            encoding.length(np.ones(1, given.dtype), "bandwidth")
            if options.widest is None or not self.is_shared:
                return given, None
            lengths = given.map_blocks(encoding.length, "bandwidth", dtype=float)
            largest = encoding.length(options.widest, "bandwidth")
        else:
            lengths = encoding.length(given, "bandwidth")
            largest = float(np.fmax.reduce(lengths, axis=None, initial=0)) or 1.0
        if not self.is_shared:
            return given, None
        geometry = self.encoded.geometry_for_length(largest)
        return lengths * (geometry.bandwidth / largest), geometry


def check_datetime_unit(unit: str | None, coordinates: Collection[xr.DataArray]) -> None:
    if unit and all(one.dtype.kind in "iuf" and not Scale.of(one).seconds for one in coordinates):
        raise ValueError(
            f"datetime_unit={unit!r} needs times, but {[one.name for one in coordinates]} holds "
            "plain numbers or steps; leave it out or, if they count time, set the coordinate's "
            "units attribute, such as 'years' or 'days since 2000-01-01'"
        )


def _build(arrays: Sequence[Any], parts: Sequence[Part]) -> AxisGeometry:
    """A block's geometry, from as much as was known at the call: see `AxisDomain.plan`."""
    (bandwidths, positions), known = arrays, parts[0].axis
    if positions is not None:
        known = known(positions)
    if isinstance(known, AxisPositions):
        return known.geometry_for(known.options.bandwidth if bandwidths is None else bandwidths)
    if bandwidths is None:
        return known
    has_halos = bandwidths.shape[-1] not in (1, known.size)
    own = known.originals if known.at is None else slice(1)
    return replace(known, bandwidth=bandwidths[..., own] if has_halos else bandwidths)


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
    if at is None:
        return dim, None
    if isinstance(at, Mapping):
        if len(at) != 1 or (dim not in at and next(iter(at)) in obj.dims):
            raise ValueError(
                f"at has the keys {list(at)}; it takes one, {dim!r} or a new name for it. "
                f"To grid scattered points, call local_poly with use_coordinate={list(at)}"
            )
        ((new_dim, at),) = at.items()
    at = targets_on_scale(at, coordinate)
    if np.ndim(at) > 1:
        raise ValueError(f"at has shape {np.shape(at)}; it must be one list of targets")
    if isinstance(at, xr.DataArray):
        at = values_of(at)
    return new_dim, at
