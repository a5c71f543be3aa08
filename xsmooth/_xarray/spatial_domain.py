"""The smoothed dimensions of a DataArray or Dataset, taken together."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr

from .._dask.arrays import is_lazy, leading_chunks
from .._model.plan import Plan
from .._model.rotation import Pole
from .._model.space import Coordinate, SpatialGeometry, monomials, refuse_large_windows
from .._model.window_counts import map_returns_its_samples, too_few_samples
from .alignment import broadcastable, prepare_mask, prepare_weights
from .arguments import plain_length
from .axis_domain import AxisDomain, check_datetime_unit
from .cf import Node, bare, degrees_per_unit, units_of
from .coordinate_choice import values_of
from .domain import Domain, GeometryAxis
from .grid_mapping import find_pole
from .measured_areas import measured_areas
from .metric import Metric, find_metric
from .notices import warn
from .scale import Scale
from .spatial_plan import plan_blocks
from .spatial_positions import CoordinateReader, GeometryTemplate
from .spatial_targets import by_name, find_targets
from .units import Per, as_metres

HIGHEST_DEGREE, MOST_TERMS = 3, 56
_COMPASS = ("east", "north")


@dataclass(frozen=True)
class SpatialDomain(Domain):
    """Several dimensions or coordinates. Its axes are `dims`, then `new_dims` with one sample."""

    node: Node
    #: The names of the coordinates to prefer, on a staggered grid.
    hint: str = ""

    @cached_property
    def metric(self) -> Metric:
        options = self.options
        if options.max_gap is not None:
            raise ValueError(
                f"max_gap={options.max_gap!r} needs a single line of positions; in several "
                "dimensions, limit filling with bandwidth or min_periods"
            )
        metric, degree = find_metric(self.node, options, self.hint), options.fit.degree
        check_datetime_unit(options.datetime_unit, metric.coordinates.values())
        count = len(metric.coordinates)
        if degree > HIGHEST_DEGREE or len(monomials(count, degree)) > MOST_TERMS:
            raise ValueError(
                f"degree={degree} is too high for a fit across {list(metric.coordinates)}; "
                f"it may be up to {HIGHEST_DEGREE}, with up to {MOST_TERMS} terms"
            )
        return metric

    @cached_property
    def dims(self) -> tuple[Hashable, ...]:
        """In the data's own order, in which the geometry's axes need no copy."""
        node = self.node
        arrays = [node] if isinstance(node, xr.DataArray) else node.data_vars.values()
        largest = max(arrays, key=lambda one: one.size, default=node)
        order = dict.fromkeys([*largest.dims, *node.dims])
        return tuple(dim for dim in order if dim in self.options.dims)

    @cached_property
    def at(self) -> dict[Hashable, xr.DataArray]:
        """The targets of each coordinate that `at` gives, as they will label the result."""
        return find_targets(self.node, self.dims, self.metric, self.options.at)

    @cached_property
    def axes(self) -> list[GeometryAxis]:
        sizes, replaced = self.node.sizes, self.replaced
        return [
            GeometryAxis(dim, None, 1) if dim in replaced else GeometryAxis(dim, dim, sizes[dim])
            for dim in self.dims
        ] + [GeometryAxis(None, dim, size) for dim, size in self.new_dims.items()]

    @property
    def target_names(self) -> list[Hashable]:
        return list(dict.fromkeys([*self.at, *self.new_dims]))

    @cached_property
    def new_dims(self) -> dict[Hashable, int]:
        return {dim: size for targets in self.at.values() for dim, size in targets.sizes.items()}

    @cached_property
    def replaced(self) -> list[Hashable]:
        along = {dim for name in self.at for dim in self.metric.coordinates[name].dims}
        return [dim for dim in self.dims if dim in along]

    @cached_property
    def coordinates(self) -> dict[Hashable, AxisDomain]:
        """Each coordinate, as the one-dimensional code reads it."""
        options, axes = self.options, {}
        periods = by_name(options.period, "period", list(self.metric.coordinates))
        for place, (name, coordinate) in enumerate(self.metric.coordinates.items()):
            period = Scale.of(coordinate).number(plain_length(periods.get(name)))
            if self.metric.sphere and place < 2:
                if name in periods and period not in (None, 360) and options.period is not False:
                    raise ValueError(f"period={period!r} cannot apply to {name!r} on the sphere")
                period = False
            at = None
            if name in self.at:
                targets = self.at[name].transpose(*self.new_dims, missing_dims="ignore")
                at = values_of(targets)
                at = at if targets.ndim == 1 else at.reshape(-1)
            own = replace(options, bandwidth=self.metric.bandwidths[name], period=period, at=at)
            axes[name] = AxisDomain(own, name, name, coordinate, is_single=False)
        return axes

    @cached_property
    def orders(self) -> list[int]:
        """The order of the derivative along each coordinate."""
        names, options = list(self.metric.coordinates), self.options
        names[: 2 * self.metric.sphere] = _COMPASS[: 2 * self.metric.sphere]
        if options.orders is None and options.fit.deriv and len(names) > 1:
            raise ValueError(
                f"deriv={options.fit.deriv} does not say along what; give a dict with keys from "
                f"{names}, as in deriv={{{names[0]!r}: {options.fit.deriv}}}"
            )
        orders = by_name(options.orders or options.fit.deriv, "deriv", names)
        return [int(orders.get(name, 0)) for name in names]

    @property
    def per(self) -> Per:
        per: dict[str | None, int] = {}
        for place, (axis, order) in enumerate(
            zip(self.coordinates.values(), self.orders, strict=True)
        ):
            if order:
                units = "m" if self.metric.sphere and place < 2 else axis.units
                per[units] = per.get(units, 0) + order
        return per

    @cached_property
    def _is_line(self) -> list[bool]:
        """Which coordinates are in memory, and alone on the one dimension that they vary along."""
        along = [dim for one in self.metric.coordinates.values() for dim in one.dims]
        lines = [
            axis.is_shared and along.count(axis.coordinate.dims[0]) == 1
            for axis in self.coordinates.values()
        ]
        if self.metric.sphere:
            lines[:2] = [all(lines[:2])] * 2
        return lines

    @cached_property
    def template(self) -> GeometryTemplate:
        readings, known = [], list[Coordinate | None]()
        for place, (name, axis) in enumerate(self.coordinates.items()):
            coordinate = axis.coordinate
            sizes = self.at[name].sizes if name in self.at else {}
            at_shape = (1,) * len(self.dims) + tuple(sizes.get(dim, 1) for dim in self.new_dims)
            reading = CoordinateReader(
                axis.reader, axis.options.bandwidth, self.orders[place], at_shape
            )
            if self.metric.sphere and place < 2:
                degrees = degrees_per_unit(coordinate)
                reading = replace(reading, degrees=degrees, is_latitude=place == 1)
            readings.append(reading)
            axis.encoded.encoding.length(reading.bandwidth, "bandwidth")
            known.append(None)
            if self._is_line[place]:
                shape = [coordinate.sizes.get(dim, 1) for dim in self.dims] + [1] * len(
                    self.new_dims
                )
                values = values_of(coordinate)
                known[-1] = reading(values, tuple(shape)).settled()
            elif coordinate.chunks is None and reading.degrees:
                replace(reading, at_shape=(-1,))(bare(coordinate).values, (-1,))
        options = self.options
        own = [None if dim in self.replaced else slice(None) for dim in self.dims]
        outline = SpatialGeometry(
            coordinates=(),
            own=(*own, *[None] * len(self.new_dims)),
            sphere=self.metric.sphere,
            needed=float(options.min_periods or 1),
            radius=float(options.bandwidth is not None),
            is_grid=sum(one.ndim > 0 for one in self.metric.coordinates.values()) <= len(self.dims),
        )
        is_single = not isinstance(options.bandwidth, xr.DataArray)
        if is_single and options.bandwidth is not None:
            # On the sphere, longitudes have no images.
            flat = [one and replace(one, period=0.0) for one in known[: 2 * outline.sphere]]
            refuse_large_windows(list(filter(None, flat + known[len(flat) :])), options.fit)
        if is_single and map_returns_its_samples(outline, known, options.fit):
            warn(too_few_samples(f"across {list(self.dims)}", options.fit))
        pole = self.pole if outline.sphere and any(self.orders[:2]) else None
        lengths = (*(self.node.sizes[dim] for dim in self.dims), *[1] * len(self.new_dims))
        return GeometryTemplate(tuple(readings), tuple(known), outline, pole=pole, sizes=lengths)

    @property
    def pole(self) -> Pole | None:
        """On the sphere: the pole of the coordinates, if it is not the Earth's."""
        return find_pole(self.node, list(self.metric.coordinates.values())[1])

    @property
    def length_units(self) -> str | None:
        units = units_of(next(iter(self.metric.coordinates.values())))
        return units if as_metres(units) else None

    def result_dims(self, dims: Sequence[Hashable]) -> list[Hashable]:
        result: list[Hashable] = []
        for dim in dims:
            heirs = (
                new
                for name, targets in self.at.items()
                for new in targets.dims
                if dim in self.metric.coordinates[name].dims
            )
            result += heirs if dim in self.replaced else [dim]
        return list(dict.fromkeys(result))

    def relabel(self, obj: Any) -> Any:
        for name, given in self.at.items():
            axis, targets = (
                self.coordinates[name],
                given.transpose(*self.new_dims, missing_dims="ignore"),
            )
            labels = axis.encoded.labels
            labels = labels if targets.ndim == 1 else np.reshape(labels, targets.shape)
            obj = obj.assign_coords({dim: targets[dim].variable for dim in targets.indexes})
            obj = obj.assign_coords({name: (targets.dims, labels, axis.target_attrs)})
        return obj

    def flat_targets(self, array: xr.DataArray) -> dict[Hashable, Any]:
        places, sizes = self.relabel(self.remainder(array).coords.to_dataset()), self.target_sizes
        return {
            f"target_{name}": places[name].variable.set_dims(sizes).data.ravel()
            for name in self.metric.coordinates
            if name in places.coords and {*places[name].dims} <= {*sizes}
        }

    def plan(self, array: xr.DataArray, arrays: Sequence[Any], halos: bool) -> Plan:
        template = self.template
        axes = [*array.get_axis_num(self.dims), *range(array.ndim, arrays[0].ndim)]
        positions = [
            self.expand(broadcastable(one.coordinate, array, "use_coordinate"))
            for one, is_line in zip(self.coordinates.values(), self._is_line, strict=True)
            if not is_line
        ]
        areas = measured_areas(self.node, array, self.metric, self.dims)
        measures = self.expand(prepare_weights(areas, array))
        radii = self._radii(array)
        mask = self.expand(prepare_mask(self.options.mask, array, self.metric.coordinates))
        is_cut = halos and radii is None and is_lazy(*arrays, measures, mask, *positions)
        chunks = leading_chunks([*arrays, measures, mask, *positions]) if is_cut else None
        return plan_blocks(
            template,
            measures,
            radii,
            mask,
            positions,
            axes,
            arrays[0].ndim,
            chunks,
            self.options.fit,
        )

    def _radii(self, array: xr.DataArray) -> Any:
        """An array of bandwidths, in the coordinates' scales."""
        if not isinstance(self.options.bandwidth, xr.DataArray):
            return None
        given = self.bandwidth_array(array)
        encoding = next(iter(self.coordinates.values())).encoded.encoding
        unit = encoding.length("1s" if encoding.is_time else 1.0, "bandwidth")
        lengths = partial(encoding.length, argument="bandwidth")
        lengths(np.ones(1, given.dtype))
        return (given.map_blocks(lengths, dtype=float) if is_lazy(given) else lengths(given)) / unit
