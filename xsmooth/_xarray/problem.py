"""One variable, ready for a function of arrays to run on it in memory or on Dask."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr

from .._dask.along import available_threads, is_lazy, map_series, map_windows
from .._model.axis import AxisGeometry, SharedAxis
from .._model.options import Fit, check_weights
from .apply import Data, is_numeric, map_nodes, replace_variables, smoothable, without
from .axis_domain import AxisDomain, check_alignment
from .cf import bare, circular_period, result_attrs, with_units, without_ranges
from .keywords import Options
from .positions import AxisPositions

#: `function(values, weights, layout, fit, threads, *extras)`: all arrays have the smoothed axis
#: last, and so has the result, after any leading axes of its own.
BlockFunction = Callable[..., np.ndarray]

NO_BANDWIDTH_AT_SAMPLES = (
    "robust passes need a bandwidth at the samples, but with at it is given at the targets; "
    "give one bandwidth per series, or use iterations=0"
)


@dataclass(frozen=True)
class Problem:
    array: xr.DataArray
    axis: AxisDomain

    def __post_init__(self) -> None:
        if not is_numeric(self.array):
            raise TypeError(f"the data must be numbers, not {self.array.dtype}; convert it first")

    @cached_property
    def fit(self) -> Fit:
        request = self.axis.request
        circular = circular_period(self.array, request.circular)
        if circular and (request.fit.deriv > 1 or self.array.dtype.kind == "c"):
            raise ValueError(
                f"{self.array.name!r} is smoothed as angles, which must be real and have deriv "
                "0 or 1; pass circular=False to treat it as plain numbers"
            )
        return replace(request.fit, circular=circular)

    @cached_property
    def values(self) -> Any:
        return bare(self.array).data

    @cached_property
    def weights(self) -> Any:
        return prepare_weights(self.axis.request.weights, self.array)

    def run(
        self,
        function: BlockFunction,
        *,
        name: str,
        dtype: np.dtype,
        leading: tuple[int, ...] = (),
        extras: Sequence[Any] = (),
        whole: bool = False,
        size: int | None = None,
    ) -> Any:
        """The function's result, in the variable's order of axes after any `leading` ones.

        extras : further arrays from `broadcastable`, cut as the values are.
        whole : give the function whole series, even where halos would do for the fit.
        size : the result's length along the axis, if it is not the number of targets.
        """
        axis, place = self.axis, self.array.get_axis_num(self.axis.dim)
        bandwidths, layout = self._bandwidths()
        positions = None
        if not axis.is_shared:
            positions = broadcastable(axis.coordinate, self.array, "use_coordinate")
        arrays = [self.values, self.weights, bandwidths, positions, *extras]
        plan = axis.reader if positions is not None else layout or axis.placing
        if not is_lazy(*arrays):
            return _run_block(function, self.fit, place, available_threads(), *arrays, plan)
        task = partial(_run_block, function, self.fit, place, 1)
        options: dict[str, Any] = {"name": name, "dtype": dtype, "leading": leading}
        if (
            isinstance(plan, SharedAxis)
            and plan.ordered
            and self.fit.local
            and not whole
            and size is None
        ):
            per_new_target = plan.at is not None and np.shape(bandwidths)[place:][:1] > (1,)
            if len(plan.targets) == plan.size > 0 and not per_new_target:
                return map_windows(task, arrays, place, plan, self.fit, **options)
        if size is None:
            size = self.array.shape[place] if axis.request.at is None else len(axis.request.at)
        return map_series(task, arrays, place, size, plan, **options)

    def _bandwidths(self) -> tuple[Any, AxisGeometry | None]:
        """The array of bandwidths if there is one, and the layout if it can be known already.

        With a layout, the array is in its units.
        """
        axis, request = self.axis, self.axis.request
        if not isinstance(request.bandwidth, xr.DataArray):
            return None, axis.layout
        like = self.array
        if request.at is not None:
            if self.fit.iterations and {axis.dim, axis.new_dim} & set(request.bandwidth.dims):
                raise ValueError(NO_BANDWIDTH_AT_SAMPLES)
            shape = {**self.array.sizes, axis.dim: len(request.at)}
            like = self.label(np.broadcast_to(0, tuple(shape.values())), squeeze=False)
        given = broadcastable(request.bandwidth, like, "bandwidth")
        ruler = axis.placing.ruler
        if is_lazy(given):
            ruler.length(np.ones(1, given.dtype), "bandwidth")
            if request.bound is None or not axis.is_shared:
                return given, None
            lengths = given.map_blocks(ruler.length, "bandwidth", dtype=float)
            largest = ruler.length(request.bound, "bandwidth")
        else:
            lengths = ruler.length(given, "bandwidth")
            largest = float(np.fmax.reduce(lengths, axis=None, initial=0)) or 1.0
        if not axis.is_shared:
            return given, None
        layout = axis.placing.lay_out_length(largest)
        return lengths * (layout.bandwidth / largest), layout

    @property
    def per(self) -> dict[str | None, int]:
        """The units that the estimate is a derivative by, with their powers."""
        return {self.axis.units: self.fit.deriv} if self.fit.deriv else {}

    def variable(self, data: Any, leading: Sequence[Hashable] = ()) -> xr.Variable:
        """An array from `run` that holds estimates, with their units and attributes."""
        axis = self.axis
        dims = (*leading, *(axis.new_dim if dim == axis.dim else dim for dim in self.array.dims))
        return xr.Variable(dims, with_units(data, self.array, self.per), self.attrs)

    @property
    def attrs(self) -> dict[Hashable, Any]:
        attrs = result_attrs(self.array, self.per) if self.axis.request.keep_attrs else {}
        return without_ranges(attrs) if self.fit.circular else attrs

    def label(
        self, data: Any, leading: Sequence[Hashable] = (), squeeze: bool = True
    ) -> xr.DataArray:
        """`variable`, with the name and coordinates too."""
        axis, array, variable = self.axis, self.array, self.variable(data, leading)
        if axis.request.at is None and not leading:  # Much quicker than building one anew.
            result = array.copy(deep=False, data=variable.data)
            result.attrs, result.encoding = variable.attrs, {}
            return result
        if axis.request.at is not None:
            array = without(array, [axis.dim], axis.new_dim)
        result = xr.DataArray(variable, array.coords, name=array.name)
        return axis.relabel(result, squeeze)


def solve(
    obj: Data, request: Options, estimate: Callable[[Problem], Any], new: xr.DataArray | None = None
) -> Data:
    """Replace each variable that can be smoothed by its `estimate`, an array from `run`.

    new : a coordinate for the result, whose dimensions are the estimates' leading ones.
    """
    leading = () if new is None else new.dims

    def with_new_coordinate(node: xr.DataArray | xr.Dataset) -> xr.DataArray | xr.Dataset:
        if new is None:
            return of_node(node)
        return of_node(node.drop_vars([new.name], errors="ignore")).assign_coords({new.name: new})

    def of_node(node: xr.DataArray | xr.Dataset) -> xr.DataArray | xr.Dataset:
        axis = AxisDomain.of(node, request)
        if isinstance(node, xr.DataArray):
            problem = Problem(node, axis)
            return problem.label(estimate(problem), leading)
        names = smoothable(node, [axis.dim], axis.coordinate.name, axis.new_dim)
        problems = {name: Problem(node[name], axis) for name in names}
        results = {name: one.variable(estimate(one), leading) for name, one in problems.items()}
        rest = node if request.at is None else without(node, [axis.dim], axis.new_dim)
        return axis.relabel(replace_variables(node, rest, results, request.keep_attrs))

    return map_nodes(obj, [request.dim], with_new_coordinate)


def broadcastable(other: xr.DataArray, like: xr.DataArray, name: str) -> Any:
    """The data of `other` with the axes of `like`, in its order, of length 1 where absent."""
    if extra := [dim for dim in other.dims if dim not in like.dims]:
        raise ValueError(
            f"{name} has the dimensions {extra}, which {like.name or 'the data'} lacks; "
            "select along them, or broadcast the data against it first"
        )
    check_alignment(like, other, name)
    return bare(other).set_dims(like.dims).data


def prepare_weights(weights: xr.DataArray | None, like: xr.DataArray) -> Any:
    """`broadcastable` weights, checked now or, if they are lazy, as they are computed."""
    if weights is None:
        return None
    if weights.dtype.kind not in "biuf":
        raise TypeError(f"weights must be real numbers or booleans, not {weights.dtype}")
    data = broadcastable(weights, like, "weights")
    return data.map_blocks(check_weights, meta=data._meta) if is_lazy(data) else check_weights(data)


def _run_block(function: BlockFunction, fit: Fit, place: int, threads: int, *items: Any) -> Any:
    *blocks, plan = items
    values, weights, bandwidths, positions, *extras = (
        None if block is None else np.moveaxis(np.asarray(block), place, -1) for block in blocks
    )
    if positions is not None:
        plan = plan(positions)
    if isinstance(plan, AxisPositions):
        layout = plan.lay_out(plan.request.bandwidth if bandwidths is None else bandwidths)
    elif bandwidths is None:
        layout = plan
    else:
        has_halos = bandwidths.shape[-1] not in (1, plan.size)
        own = plan.originals if plan.at is None else slice(1)
        layout = replace(plan, bandwidth=bandwidths[..., own] if has_halos else bandwidths)
    result = function(values, weights, layout, fit, threads, *extras)
    return np.moveaxis(result, -1, place - blocks[0].ndim)
