"""The smoothed dimensions of a DataArray or Dataset, taken together."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from .._model.space import Coordinate, SpatialGeometry, monomials, refuse_large_windows
from .axis_domain import AxisDomain
from .cf import bare, units_of
from .keywords import Options, plain_length
from .metric import Choice, Node, choose, smoothed_dims
from .notices import warn
from .spatial_positions import CoordinateReader, GeometryTemplate
from .units import in_units

HIGHEST_DEGREE, MOST_TERMS, MOST_TARGETS = 3, 56, 1 << 26
_COMPASS = ("east", "north")


@dataclass(frozen=True)
class SpatialDomain:
    """What all variables on some dimensions have in common.

    The space's axes are `dims` and then `new_dims`, along which there is one sample.
    """

    request: Options
    dims: tuple[Hashable, ...]
    choice: Choice
    #: The targets of each coordinate that `at` gives, as they will label the result.
    at: dict[Hashable, xr.DataArray]

    @classmethod
    def of(cls, obj: Node, request: Options) -> "SpatialDomain":
        if request.max_gap is not None:
            raise ValueError(
                f"max_gap={request.max_gap!r} needs a single line of positions; in several "
                "dimensions, limit filling with bandwidth or min_periods"
            )
        if isinstance(request.bandwidth, str) and request.bandwidth == "auto":
            raise ValueError(
                "bandwidth='auto' allows for noise that is correlated along one line, which has no "
                "meaning across several dimensions. If the errors of neighbouring cells are "
                "independent, pass the bandwidth from select_bandwidth(..., noise='white')"
            )
        choice, degree = choose(obj, request), request.fit.degree
        count = len(choice.coordinates)
        if degree > HIGHEST_DEGREE or len(monomials(count, degree)) > MOST_TERMS:
            raise ValueError(
                f"degree={degree} is too high for a fit across {list(choice.coordinates)}; "
                f"it may be up to {HIGHEST_DEGREE}, with up to {MOST_TERMS} terms"
            )
        # In the data's own order, the axes of the space need no copy.
        like = (
            obj
            if isinstance(obj, xr.DataArray)
            else max(obj.data_vars.values(), key=lambda one: one.size, default=obj)
        )
        order = dict.fromkeys([*like.dims, *obj.dims])
        dims = tuple(dim for dim in order if dim in smoothed_dims(request))
        return cls(request, dims, choice, _find_targets(obj, dims, choice, request.at))

    @cached_property
    def new_dims(self) -> dict[Hashable, int]:
        return {dim: size for targets in self.at.values() for dim, size in targets.sizes.items()}

    @cached_property
    def replaced(self) -> list[Hashable]:
        """The dimensions that `at` takes the place of."""
        along = {dim for name in self.at for dim in self.choice.coordinates[name].dims}
        return [dim for dim in self.dims if dim in along]

    @cached_property
    def axes(self) -> dict[Hashable, AxisDomain]:
        """Each coordinate, as the one-dimensional code reads it."""
        request, axes = self.request, {}
        periods = _by_name(request.period, "period", list(self.choice.coordinates))
        for place, (name, coordinate) in enumerate(self.choice.coordinates.items()):
            period = in_units(plain_length(periods.get(name)), units_of(coordinate))
            if self.choice.sphere and place < 2:
                if name in periods and period not in (None, 360) and request.period is not False:
                    raise ValueError(f"period={period!r} cannot apply to {name!r} on the sphere")
                period = False
            at = None
            if name in self.at:
                targets = self.at[name].transpose(*self.new_dims, missing_dims="ignore")
                is_plain = isinstance(targets.dtype, np.dtype)
                at = bare(targets).values.reshape(-1) if is_plain else targets.variable.to_index()
            own = replace(request, bandwidth=self.choice.bandwidths[name], period=period, at=at)
            axes[name] = AxisDomain(name, name, own, coordinate, squeeze=False)
        return axes

    @cached_property
    def orders(self) -> list[int]:
        """The order of the derivative along each coordinate."""
        names, request = list(self.choice.coordinates), self.request
        names[: 2 * self.choice.sphere] = _COMPASS[: 2 * self.choice.sphere]
        if request.orders is None and request.fit.deriv and len(names) > 1:
            raise ValueError(
                f"deriv={request.fit.deriv} does not say along what; give a dict with keys from "
                f"{names}, as in deriv={{{names[0]!r}: {request.fit.deriv}}}"
            )
        orders = _by_name(request.orders or request.fit.deriv, "deriv", names)
        return [int(orders.get(name, 0)) for name in names]

    @property
    def per(self) -> dict[str | None, int]:
        """The units that the estimate is a derivative by, with their powers."""
        per: dict[str | None, int] = {}
        for place, (axis, order) in enumerate(zip(self.axes.values(), self.orders, strict=True)):
            if order:
                units = "m" if self.choice.sphere and place < 2 else axis.units
                per[units] = per.get(units, 0) + order
        return per

    @cached_property
    def lines(self) -> list[bool]:
        """Which coordinates are in memory, and alone on the one dimension that they vary along."""
        along = [dim for one in self.choice.coordinates.values() for dim in one.dims]
        lines = [
            axis.is_shared and along.count(axis.coordinate.dims[0]) == 1
            for axis in self.axes.values()
        ]
        if self.choice.sphere:
            lines[:2] = [all(lines[:2])] * 2
        return lines

    @cached_property
    def chart(self) -> GeometryTemplate:
        readings, known = [], list[Coordinate | None]()
        for place, (name, axis) in enumerate(self.axes.items()):
            coordinate = axis.coordinate
            sizes = self.at[name].sizes if name in self.at else {}
            at_shape = (1,) * len(self.dims) + tuple(sizes.get(dim, 1) for dim in self.new_dims)
            reading = CoordinateReader(
                axis.reader, axis.request.bandwidth, self.orders[place], at_shape
            )
            if self.choice.sphere and place < 2:
                is_radians = (units_of(coordinate) or "").lower().startswith("rad")
                degrees = math.degrees(1) if is_radians else 1.0
                reading = replace(reading, degrees=degrees, is_latitude=place == 1)
            readings.append(reading)
            axis.placing.ruler.length(reading.bandwidth, "bandwidth")
            known.append(None)
            if self.lines[place]:
                shape = [coordinate.sizes.get(dim, 1) for dim in self.dims] + [1] * len(
                    self.new_dims
                )
                is_plain = isinstance(coordinate.dtype, np.dtype)
                values = bare(coordinate).values if is_plain else coordinate.variable.to_index()
                known[-1] = reading(values, tuple(shape)).settled()
            elif coordinate.chunks is None and reading.degrees:
                replace(reading, at_shape=(-1,))(bare(coordinate).values, (-1,))
        request = self.request
        own = [None if dim in self.replaced else slice(None) for dim in self.dims]
        outline = SpatialGeometry(
            coordinates=(),
            own=(*own, *[None] * len(self.new_dims)),
            sphere=self.choice.sphere,
            enclosing=request.enclosing,
            needed=float(request.min_periods or 1),
            radius=float(request.bandwidth is not None),
        )
        if not (request.bandwidth is None or isinstance(request.bandwidth, xr.DataArray)):
            # On the sphere, longitudes have no images.
            flat = [one and replace(one, period=0.0) for one in known[: 2 * outline.sphere]]
            refuse_large_windows(list(filter(None, flat + known[len(flat) :])), request.fit)
        if _returns_its_samples(known, outline.sphere, request):
            outcome = "be NaN" if request.fit.deriv else "return its own sample"
            warn(
                f"each window across {list(self.dims)} holds so few samples that every fit will "
                f"just {outcome}; widen the window, or ask for other targets with at or fill_gaps"
            )
        return GeometryTemplate(tuple(readings), tuple(known), outline)

    def result_dims(self, dims: tuple[Hashable, ...]) -> list[Hashable]:
        """A variable's dimensions, with those of `at` where the ones that they replace were."""
        result: list[Hashable] = []
        for dim in dims:
            heirs = (
                new
                for name, targets in self.at.items()
                for new in targets.dims
                if dim in self.choice.coordinates[name].dims
            )
            result += heirs if dim in self.replaced else [dim]
        return list(dict.fromkeys(result))

    def relabel(self, obj: Any) -> Any:
        """Give a result the coordinates of its targets."""
        for name, given in self.at.items():
            axis, targets = self.axes[name], given.transpose(*self.new_dims, missing_dims="ignore")
            labels = axis.placing.labels
            labels = labels if targets.ndim == 1 else np.reshape(labels, targets.shape)
            obj = obj.assign_coords({dim: targets[dim].variable for dim in targets.indexes})
            obj = obj.assign_coords({name: (targets.dims, labels, axis.target_attrs)})
        return obj


def _by_name(value: Any, argument: str, names: list[Hashable]) -> Mapping[Hashable, Any]:
    """A keyword that is a dict by coordinate or, if it is off or they are one, a single value."""
    if not isinstance(value, Mapping):
        if len(names) > 1 and value is not None and value:
            raise ValueError(
                f"{argument}={value!r} does not say along what; give a dict with keys from {names}"
            )
        return dict.fromkeys(names, value)
    if unknown := [key for key in value if key not in names]:
        raise ValueError(f"{argument} is given for {unknown}; its keys may be {names}")
    return value


def _find_targets(
    obj: Node, dims: tuple[Hashable, ...], choice: Choice, at: Any
) -> dict[Hashable, xr.DataArray]:
    if at is None:
        return {}
    names = list(choice.coordinates)
    if not isinstance(at, Mapping) and len(names) > 1:
        raise TypeError(f"at must be a dict with keys from {names}, not {type(at).__name__}")
    targets = {}
    for name, values in _by_name(at, "at", names).items():
        if not isinstance(values, xr.DataArray) and np.ndim(values) > 1:
            raise ValueError(
                f"at[{name!r}] has shape {np.shape(values)}; give a list of targets, or a "
                "DataArray that names its dimensions"
            )
        is_labelled = isinstance(values, xr.DataArray)
        targets[name] = (
            values if is_labelled else xr.DataArray(values, dims=[name][: np.ndim(values)])
        )
    along = {dim for name in targets for dim in choice.coordinates[name].dims if dim in dims}
    for name, coordinate in choice.coordinates.items():
        if name not in targets and along & set(coordinate.dims):
            raise ValueError(f"at is given for {list(targets)}, so it needs {name!r} too")
    if taken := [
        d for one in targets.values() for d in one.dims if d in obj.dims and d not in along
    ]:
        raise ValueError(f"at has the dimension {taken[0]!r}, which the data keeps; rename it")
    try:
        xr.align(*targets.values(), join="exact", copy=False)
    except ValueError as error:
        raise ValueError(f"the arrays of at must be aligned with each other: {error}") from error
    sizes = {dim: size for one in targets.values() for dim, size in one.sizes.items()}
    if math.prod(sizes.values()) > MOST_TARGETS:
        raise ValueError(
            f"at spans a grid of {sizes}, which is more than {MOST_TARGETS:,} targets; take it in "
            "pieces or, for single points, give DataArrays that share one dimension"
        )
    return targets


def _returns_its_samples(
    coordinates: list[Coordinate | None], sphere: bool, request: Options
) -> bool:
    """Whether it is plain that no window holds a second position."""
    fit = request.fit
    if fit.fill or fit.window.fraction or isinstance(request.bandwidth, xr.DataArray):
        return False
    if request.bandwidth is None:
        return request.enclosing or fit.window.neighbors + fit.window.kernel.closed <= 2
    if fit.window.neighbors or None in coordinates:
        return False
    lines = list(filter(None, coordinates))
    for one in lines:
        gap = np.diff(np.sort(one.values, axis=None)).min(initial=np.inf)
        if sphere and one is lines[0]:  # Meridians are closest in the last row before a pole.
            heights = np.abs(lines[1].values)
            gap *= math.cos(math.radians(heights.max(initial=0, where=heights < 90)))
        slack = one.tolerance if fit.window.kernel.closed else -one.tolerance
        if not gap > one.scale * fit.window.kernel.support + slack:
            return False
    return any(one.values.size > 1 for one in lines)
