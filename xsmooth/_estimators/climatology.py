"""What is normal for the time of year, and departures from it."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import xarray as xr

from .._model.estimator import Block, Estimator, Output
from .._model.options import result_dtype
from .._stats.departures import departures_from_tables
from .._xarray.apply import Data, map_estimates, map_nodes
from .._xarray.arguments import as_list
from .._xarray.bounds import clip, find_bounds
from .._xarray.find_problems import find_problems
from .._xarray.keywords import Options
from .._xarray.pooling import check_pool, pooled, without_pooled
from .._xarray.problem import Problem
from .._xarray.results import as_estimate
from .._xarray.seasons import Seasons
from .._xarray.variables import without
from .checks import check_one_line
from .quantile import Levels


@dataclass(frozen=True)
class Request:
    """Which statistics a call needs, and of which samples."""

    #: Whether the standard deviation is needed.
    spread: bool
    levels: Levels | None
    base: slice | None
    pool: tuple[Hashable, ...]

    @classmethod
    def of(cls, spread: bool, q: Any, base: slice | None, pool: Any) -> Self:
        if spread and q is not None:
            raise ValueError("a standard deviation is about the mean, so it takes no q; drop one")
        dims = () if pool is None else as_list(pool)
        return cls(spread, None if q is None else Levels.of(q), base, tuple(dims))

    @property
    def coordinate(self) -> xr.DataArray | None:
        return self.levels.coordinate if self.levels else None


def normals(obj: Data, options: Options, request: Request) -> Data:
    check_one_line(options, "a climatology")
    check_pool(obj, options.dim, request.pool)

    def of_node(node: Any) -> Any:
        seasons = Seasons.of(node, options, request.base)

        def estimate(problem: Problem) -> xr.Variable:
            table = _tables(problem, seasons, request)[-1]
            if request.spread:
                name = "climatological standard deviation of {}"
                return _label(problem, seasons, table, long_name=name, kind="difference")
            name = f"climatological {'quantile' if request.levels else 'mean'} of {{}}"
            return _label(problem, seasons, table, long_name=name)

        node, along_year = seasons.pool(node, options)
        node = without(node, request.pool) if isinstance(node, xr.DataArray) else node
        result = map_estimates(node, along_year, estimate, request.coordinate)
        result[seasons.name].attrs["modulo"] = seasons.year  # So that it wraps if smoothed again.
        return without_pooled(result, request.pool)

    return map_nodes(obj, options.dims, of_node)


def departures(obj: Data, options: Options, request: Request) -> Data:
    check_one_line(options, "a climatology")
    check_pool(obj, options.dim, request.pool)

    def of_node(node: Any) -> Any:
        seasons = Seasons.of(node, options, request.base)
        in_base = find_problems(*seasons.pool(node, options))[0]

        def subtract(problem: Problem) -> xr.Variable:
            array: xr.DataArray = problem.array
            if isinstance(node, xr.Dataset) and array.name == seasons.name:
                return array.variable
            tables = _tables(in_base[array.name], seasons, request)
            own: list[Hashable] = in_base[array.name].domain.result_dims(array.dims)
            leading: dict[Hashable, int] = {
                dim: size for dim, size in tables[0].sizes.items() if dim not in own
            }
            axis = array.get_axis_num(options.dim) - array.ndim
            estimator = Estimator(
                "anomalies",
                partial(departures_from_tables, axis, problem.fit.circular),
                {"departure": Output(tables[0].dtype, "sample", leading)},
                "samples",
                rows=np.nan_to_num(seasons.steps).astype(int) - 1,
            )
            extras = [table.set_dims([*leading, *own]).data for table in tables]
            found = problem.with_options(weights=None).run(estimator, extras)["departure"]
            if request.spread:
                name = "standardized anomaly of {}"
                return _label(problem, seasons, found, long_name=name, kind="number")
            name = "anomaly of {}" + " from its climatological quantile" * bool(request.levels)
            return _label(problem, seasons, found, long_name=name, kind="difference")

        return map_estimates(node, options, subtract, request.coordinate)

    return map_nodes(obj, options.dims, of_node)


def _label(problem: Problem, seasons: Seasons, found: xr.Variable, **labels: Any) -> xr.Variable:
    result = as_estimate(problem, found, **labels)
    if problem.options.keep_attrs:
        result.attrs["base_period"] = seasons.years
    return result


def _tables(problem: Problem, seasons: Seasons, request: Request) -> list[xr.Variable]:
    """By time of year: the mean or the quantiles and, if it is needed, the standard deviation."""
    problem, levels = pooled(problem, request.pool), request.levels
    dtype, bounds = result_dtype(problem.values.dtype), find_bounds(problem)
    if levels:
        function, outputs = (
            partial(_quantile_block, levels.values),
            {"normal": levels.output(problem)},
        )
    else:
        function, outputs = partial(_moment_block, request.spread), {"normal": Output(dtype)}
    if request.spread:
        outputs["spread"] = Output(np.finfo(dtype).dtype)
    found = problem.run(Estimator("climatology", function, outputs, "series", angles=("normal",)))
    gap = problem.options.max_gap
    found = {
        name: seasons.bridge(table, problem.fit.circular if name == "normal" else 0, gap)
        for name, table in found.items()
    }
    normal = clip(found.pop("normal"), bounds)
    return [levels.squeeze(normal) if levels else normal, *found.values()]


def _moment_block(spread: bool, block: Block) -> dict[str, np.ndarray]:
    from .._stats.annual_cycle import seasonal_moments  # Numba loads on first use.

    return dict(zip(("normal", "spread"), seasonal_moments(*block.arguments, spread), strict=False))


def _quantile_block(q: tuple[float, ...], block: Block) -> dict[str, np.ndarray]:
    from .._stats.annual_cycle import seasonal_quantiles

    return {"normal": seasonal_quantiles(*block.arguments, q)}
