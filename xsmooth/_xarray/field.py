"""One variable on several dimensions, ready for a function of arrays to run on it."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._dask.across import map_regions
from .._dask.along import available_threads, is_lazy
from .._dask.rechunking import Chunks, leading_chunks
from .._model.axis import SharedAxis
from .._model.cell_areas import cell_areas
from .._model.options import Fit
from .._model.partition import cut_space, line_along
from .apply import Data, map_nodes, replace_variables, smoothable, without
from .cf import with_units
from .globe import area_name, grid_hint
from .keywords import Options
from .metric import smoothed_dims
from .problem import (
    NO_BANDWIDTH_AT_SAMPLES,
    BlockFunction,
    Problem,
    broadcastable,
    prepare_weights,
)
from .spatial_domain import SpatialDomain
from .spatial_positions import GeometryTemplate

# Finding the windows costs about as much as smoothing this many irregular maps, or regular globes.
_MAPS_PER_SEARCH, _GLOBES_PER_SEARCH = 64, 8


@dataclass(frozen=True)
class Field(Problem):
    """A problem on several dimensions."""

    axis: SpatialDomain  # type: ignore[assignment]
    #: The cells' areas, if the data names them.
    areas: xr.DataArray | None = None

    @property
    def series(self) -> list[Hashable]:
        return [dim for dim in self.array.dims if dim not in self.axis.dims]

    @property
    def targets(self) -> dict[Hashable, int]:
        """The dimensions of one series' result, in the order of the space's axes."""
        kept = (dim for dim in self.axis.dims if dim not in self.axis.replaced)
        return {dim: self.array.sizes[dim] for dim in kept} | self.axis.new_dims

    def run(  # type: ignore[override]
        self,
        function: BlockFunction,
        *,
        name: str,
        dtype: np.dtype,
        leading: tuple[int, ...] = (),
        extras: Sequence[Any] = (),
        whole: bool = False,
        shape: tuple[int, ...] | None = None,
    ) -> Any:
        """The function's result, in the order of the result's dimensions after any `leading` ones.

        extras : further arrays from `broadcastable`, cut as the values are.
        whole : give the function whole maps, even where halos would do for the fit.
        shape : the result's lengths along the space's axes, if it is not one value per target.
            It is then returned with those axes last.
        """
        region, chart, array = self.axis, self.axis.chart, self.array
        series = self.series
        order = array.get_axis_num([*series, *region.dims])

        def arranged(data: Any) -> Any:
            return (
                None
                if data is None
                else data.transpose(order)[(..., *[None] * len(region.new_dims))]
            )

        areas = arranged(prepare_weights(self.areas, array))
        if areas is None and chart.outline.sphere and chart.known[0] and chart.known[1]:
            areas = cell_areas(chart.known[0], chart.known[1])
            areas = None if areas is None else areas[(None,) * len(series)]
        positions = [
            arranged(broadcastable(axis.coordinate, array, "use_coordinate"))
            for axis, line in zip(region.axes.values(), region.lines, strict=True)
            if not line
        ]
        radii = self._radii(series)
        arrays = [arranged(self.values), arranged(self.weights), areas, radii]
        extras = [arranged(extra) for extra in extras]
        sizes = [1 if dim in region.replaced else array.sizes[dim] for dim in region.dims]
        sizes += region.new_dims.values()
        lines: list[SharedAxis | None] = [None] * len(sizes)
        if not is_lazy(*arrays, *positions, *extras):
            arrays += [*positions, *extras, *lines]
            result = _run_block(function, self.fit, chart, available_threads(), *arrays)
        else:
            if self.fit.local and radii is None and not (whole or shape):
                chunks = leading_chunks([*arrays, *positions])[len(series) :]
                chart, arrays[2], positions, lines = _cut(chart, areas, positions, chunks, self.fit)
            together = _MAPS_PER_SEARCH if positions else _GLOBES_PER_SEARCH**chart.outline.sphere
            result = map_regions(
                partial(_run_block, function, self.fit, chart, 1), [*arrays, *positions, *extras],
                lines, shape or sizes, self.fit,
                name=name, dtype=dtype, leading=leading, together=together,
            )  # fmt: skip
        if shape is not None:
            return result
        gone = [0 if dim in region.replaced else slice(None) for dim in region.dims]
        result = result[(..., *gone, *[slice(None)] * len(region.new_dims))]
        dims, skip = [*series, *self.targets], len(leading)
        places = [skip + dims.index(dim) for dim in region.result_dims(array.dims)]
        return result.transpose([*range(skip), *places])

    def _radii(self, series: list[Hashable]) -> Any:
        """An array of bandwidths, in the coordinates' scales, with the space's axes last."""
        region, bandwidth = self.axis, self.axis.request.bandwidth
        if not isinstance(bandwidth, xr.DataArray):
            return None
        if self.fit.iterations and region.at and set(bandwidth.dims) - set(series):
            raise ValueError(NO_BANDWIDTH_AT_SAMPLES)
        sizes = {**self.array.sizes, **region.new_dims}
        dims = region.result_dims(self.array.dims)
        like = self.label(np.broadcast_to(0, [sizes[dim] for dim in dims]))
        given = broadcastable(bandwidth, like, "bandwidth")
        ruler = next(iter(region.axes.values())).placing.ruler
        unit = ruler.length("1s" if ruler.is_time else 1.0, "bandwidth")
        lengths = partial(ruler.length, argument="bandwidth")
        lengths(np.ones(1, given.dtype))
        given = given.reshape(given.shape or 1)
        radii = (
            given.map_blocks(lengths, dtype=float) if is_lazy(given) else lengths(given)
        ) / unit
        old = [object() if dim in region.replaced else dim for dim in region.dims]
        radii = radii if dims else radii[0]
        return xr.Variable(dims, radii).set_dims([*series, *old, *region.new_dims]).data

    @property
    def per(self) -> dict[str | None, int]:
        return self.axis.per

    def variable(self, data: Any, leading: Sequence[Hashable] = ()) -> xr.Variable:
        dims = (*leading, *self.axis.result_dims(self.array.dims))
        attrs = self.attrs
        if self.axis.at:
            attrs.pop("cell_measures", None)
        return xr.Variable(dims, with_units(data, self.array, self.per), attrs)

    def label(
        self, data: Any, leading: Sequence[Hashable] = (), squeeze: bool = True
    ) -> xr.DataArray:
        rest = without(self.array, self.axis.replaced, *self.axis.at)
        return self.axis.relabel(
            xr.DataArray(self.variable(data, leading), rest.coords, name=rest.name)
        )


def field_of(node: xr.DataArray | xr.Dataset, array: xr.DataArray, region: SpatialDomain) -> Field:
    known = node.coords if isinstance(node, xr.DataArray) else node.variables
    name = area_name(array) if region.choice.sphere else None
    return Field(array, region, node[name] if name in known else None)


def _fields_of(ds: xr.Dataset, request: Options) -> tuple[dict[Hashable, Field], SpatialDomain]:
    """The variables to smooth, each on the grid that it names, and the first one's region."""
    areas = [area_name(array) for array in ds.data_vars.values()]
    hints = {name: grid_hint(ds[name]) for name in smoothable(ds, smoothed_dims(request), *areas)}
    regions = {
        hint: SpatialDomain.of(ds.assign_attrs(coordinates=hint) if hint else ds, request)
        for hint in dict.fromkeys(hints.values() or [""])
    }
    spared = {name for one in regions.values() for name in (*one.choice.coordinates, *one.new_dims)}
    fields = {
        name: field_of(ds, ds[name], regions[hint])
        for name, hint in hints.items()
        if name not in spared
    }
    return fields, next(iter(regions.values()))


def solve_across(obj: Data, request: Options, estimate: Callable[[Field], Any]) -> Data:
    """Replace each variable that can be smoothed by its `estimate`, an array from `run`."""

    def of_node(node: xr.DataArray | xr.Dataset) -> xr.DataArray | xr.Dataset:
        if isinstance(node, xr.DataArray):
            field = field_of(node, node, SpatialDomain.of(node, request))
            return field.label(estimate(field))
        fields, region = _fields_of(node, request)
        results = {name: each.variable(estimate(each)) for name, each in fields.items()}
        rest = without(node, region.replaced, *region.at)
        return region.relabel(replace_variables(node, rest, results, request.keep_attrs))

    return map_nodes(obj, smoothed_dims(request), of_node)


def _cut(
    chart: GeometryTemplate, areas: Any, positions: list[Any], chunks: Chunks, fit: Fit
) -> tuple[GeometryTemplate, Any, list[Any], list[SharedAxis | None]]:
    """The chart, areas and positions for parts of the space, and each axis that can be cut."""
    from .._model.halo_extents import find_halo_extents

    count, strips = len(chunks), {}
    split = [axis for axis, own in enumerate(chart.outline.own) if own and len(chunks[axis]) > 1]
    if (
        any(one.shape[axis - count] > 1 for one in positions for axis in split)
        and all(one.size == math.prod(one.shape[-count:]) > 0 for one in positions)
        and not is_lazy(*positions)
    ):
        lead = (None,) * (positions[0].ndim - count)
        space = chart.space(
            [one.reshape(one.shape[-count:]) for one in positions], areas is not None
        )
        chart, areas = chart.having_read(space), areas if space.area is None else space.area[lead]
        loose = [index for index, known in enumerate(chart.known) if known is None]
        positions = [space.coordinates[index].values[lead] for index in loose]
        axes = [axis for axis in split if any(one.shape[axis - count] > 1 for one in positions)]
        strips = find_halo_extents(space, loose, axes, fit) if axes else {}
    lines = [
        strips.get(axis) or line_along(chart.outline, chart.known, axis, fit)
        for axis in range(count)
    ]
    return chart, areas, positions, lines


def _run_block(
    function: BlockFunction, fit: Fit, chart: GeometryTemplate, threads: int, *items: Any
) -> Any:
    count = len(chart.outline.own)
    blocks = [None if block is None else np.asarray(block) for block in items[:-count]]
    last = 4 + sum(known is None for known in chart.known)

    def run(blocks: list[Any]) -> np.ndarray:
        values, weights, areas, radii = blocks[:4]
        positions = [block.reshape(block.shape[-count:]) for block in blocks[4:last]]
        space = cut_space(chart.space(positions, measured=areas is not None), items[-count:])
        space = replace(
            space,
            area=space.area if areas is None else areas,
            radius=space.radius if radii is None else radii,
        )
        return function(values, weights, space, fit, threads, *blocks[last:])

    def split(blocks: list[Any], axis: int) -> np.ndarray:
        """Series whose positions differ are fitted one by one."""
        ndim = blocks[0].ndim
        if axis == ndim - count:
            return run(blocks)
        if all(block.shape[axis] == 1 for block in blocks[4:last]):
            return split(blocks, axis + 1)
        parts = (
            [b if b is None or b.shape[axis] == 1 else b.take([index], axis) for b in blocks]
            for index in range(blocks[0].shape[axis])
        )
        return np.concatenate([split(part, axis + 1) for part in parts], axis - ndim)

    return split(blocks, 0)
