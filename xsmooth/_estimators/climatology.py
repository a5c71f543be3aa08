"""What is normal for the time of year, and departures from it."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._dask.lookup import subtract_rows
from .._model.estimator import Block, Estimator, Output
from .._model.options import result_dtype
from .._xarray.apply import Data, map_estimates, map_nodes
from .._xarray.bounds import clip, find_bounds
from .._xarray.cf import anomaly_attrs, bare
from .._xarray.keywords import Options
from .._xarray.metric import check_one_line
from .._xarray.problem import Problem
from .._xarray.results import as_estimate
from .._xarray.seasons import Seasons
from .._xarray.units import with_units
from .quantile import Levels


def normals(obj: Data, options: Options, q: Any, base: slice | None) -> Data:
    check_one_line(options, "a climatology")
    levels = None if q is None else Levels.of(q)

    def of_node(node: Any) -> Any:
        return _normals(node, Seasons.of(node, options), options, levels, base)

    return map_nodes(obj, options.dims, of_node)


def departures(obj: Data, options: Options, q: Any, base: slice | None) -> Data:
    check_one_line(options, "a climatology")
    levels = None if q is None else Levels.of(q)

    def of_node(node: Any) -> Any:
        seasons = Seasons.of(node, options)
        table = _normals(node, seasons, options, levels, base)

        def subtract(problem: Problem) -> xr.Variable:
            array: xr.DataArray = problem.array
            if isinstance(node, xr.Dataset) and array.name == seasons.name:
                return array.variable
            normal: xr.Variable = bare(
                table if isinstance(node, xr.DataArray) else table[array.name]
            )
            axis, turn = array.get_axis_num(options.dim), problem.fit.circular
            data = subtract_rows(problem.values, normal.data, seasons.steps - 1, axis, turn)
            dims = (*normal.dims[: normal.ndim - array.ndim], *array.dims)
            attrs = anomaly_attrs(array) if options.keep_attrs else {}
            return xr.Variable(dims, with_units(data, array, {"": 0}), attrs)

        return map_estimates(node, options, subtract, levels.coordinate if levels else None)

    return map_nodes(obj, options.dims, of_node)


def _normals(
    node: Any, seasons: Seasons, options: Options, levels: Levels | None, base: slice | None
) -> Any:
    def estimate(problem: Problem) -> xr.Variable:
        output = levels.output(problem) if levels else Output(result_dtype(problem.values.dtype))
        function = partial(_climatology_block, levels.values if levels else None)
        found = problem.run(Estimator("climatology", function, {"normal": output}, "series"))
        normal = clip(found["normal"], find_bounds(problem))
        return as_estimate(problem, levels.squeeze(normal) if levels else normal)

    pooled, options = seasons.pool(node, options, base)
    return map_estimates(pooled, options, estimate, levels.coordinate if levels else None)


def _climatology_block(q: tuple[float, ...] | None, block: Block) -> dict[str, np.ndarray]:
    from .._stats import annual_cycle  # Numba loads on first use.

    if q is None:
        return {"normal": annual_cycle.seasonal_mean(*block.arguments)}
    return {"normal": annual_cycle.seasonal_quantiles(*block.arguments, q)}
