"""What is normal for the time of year, and departures from it."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, TypedDict, Unpack

import numpy as np
import xarray as xr

from .._dask.lookup import subtract_rows
from .._estimators.quantile import Levels
from .._model.axis import AxisGeometry
from .._model.options import Fit, result_dtype
from .._xarray.apply import Data, map_nodes, replace_variables, smoothable
from .._xarray.cf import anomaly_attrs, bare, circular_period, with_units
from .._xarray.keywords import Options, make_request
from .._xarray.metric import check_one_line
from .._xarray.problem import Problem, solve
from .._xarray.seasons import Seasons
from .smoothers import KernelLike, Length

Quantiles = float | Sequence[float] | np.ndarray | None


class _Keywords(TypedDict, total=False):
    """The keywords of `local_poly` that make sense along the time of year."""

    neighbors: int | None
    degree: int
    kernel: KernelLike
    weights: xr.DataArray | None
    iterations: int
    circular: float | bool | None
    max_gap: Length | None
    extrapolate: bool
    min_periods: int
    use_coordinate: bool | Hashable | xr.DataArray
    keep_attrs: bool | None


def climatology(
    obj: Data,
    dim: Hashable = "time",
    bandwidth: Length | xr.DataArray | None = "15D",
    *,
    q: Quantiles = None,
    base: slice | None = None,
    **options: Unpack[_Keywords],
) -> Data:
    """Pool all years by time of year, and take the smooth mean or quantiles.

    Windows wrap round New Year. Sub-daily samples are pooled by day: the daily cycle averages out.

    Parameters
    ----------
    obj : DataArray, Dataset or DataTree
        The data, with dates of any calendar along `dim`.
    dim : hashable, default "time"
        The dimension of the dates.
    bandwidth : duration or DataArray, default "15D"
        The half-width of the window. On monthly data, the default leaves each month to itself.
    q : number or list of them, optional
        Take these quantiles instead of the mean. They are taken about the smooth mean, so that the
        seasonal slope does not widen them, then clipped to the range of the window's samples.
    base : slice, optional
        The period to pool, such as ``slice("1991", "2020")``. By default, all of the data.
    **options
        `neighbors`, `degree`, `kernel`, `weights`, `iterations`, `circular`, `max_gap`,
        `extrapolate`, `min_periods`, `use_coordinate` and `keep_attrs`, as in `local_poly`.
        `degree` is 0 by default, which keeps the mean within the range of its samples.

    Returns
    -------
    DataArray, Dataset or DataTree
        With ``dayofyear``, or ``month`` for monthly data, in place of `dim`. A list of `q` gives a
        new first dimension, ``quantile``.

    Examples
    --------
    >>> import numpy as np, xarray as xr, xsmooth
    >>> months = xr.date_range("2001-01-01", periods=24, freq="MS")
    >>> da = xr.DataArray(np.arange(24), coords={"time": months})
    >>> da.smooth.climatology().sel(month=[1, 12]).values.tolist()
    [6.0, 17.0]
    """
    request, levels = _request(dim, bandwidth, options), None if q is None else Levels.of(q)
    return map_nodes(
        obj,
        [request.dim],
        lambda node: _normals(node, Seasons.of(node, request), request, levels, base),
    )


def anomalies(
    obj: Data,
    dim: Hashable = "time",
    bandwidth: Length | xr.DataArray | None = "15D",
    *,
    q: Quantiles = None,
    base: slice | None = None,
    **options: Unpack[_Keywords],
) -> Data:
    """Subtract from the data its `climatology`, which takes the same arguments.

    Parameters
    ----------
    obj, dim, bandwidth, q, base, **options
        As in `climatology`. With `q`, a positive anomaly exceeds that quantile.

    Returns
    -------
    DataArray, Dataset or DataTree
        The departures, inside and outside `base`. Those of angles lie within half a turn of 0.

    Examples
    --------
    >>> import numpy as np, xarray as xr, xsmooth
    >>> months = xr.date_range("2001-01-01", periods=24, freq="MS")
    >>> da = xr.DataArray(np.arange(24), coords={"time": months})
    >>> da.smooth.anomalies(base=slice("2001", "2001")).values[[0, 11, 12, 23]].tolist()
    [0.0, 0.0, 12.0, 12.0]
    """
    request, levels = _request(dim, bandwidth, options), None if q is None else Levels.of(q)

    def of_node(node: Any) -> Any:
        seasons = Seasons.of(node, request)
        normals = _normals(node, seasons, request, levels, base)

        def departures(array: xr.DataArray, normal: xr.DataArray) -> xr.Variable:
            turn, axis = circular_period(array, request.circular), array.get_axis_num(request.dim)
            data = subtract_rows(bare(array).data, bare(normal).data, seasons.steps - 1, axis, turn)
            dims = (*normal.dims[: normal.ndim - array.ndim], *array.dims)
            attrs = anomaly_attrs(array) if request.keep_attrs else {}
            return xr.Variable(dims, with_units(data, array, {"": 0}), attrs)

        if isinstance(node, xr.DataArray):
            result: Any = xr.DataArray(departures(node, normals), node.coords, name=node.name)
        else:
            results = {
                name: departures(node[name], normals[name])
                for name in smoothable(node, [request.dim], seasons.name)
            }
            result = replace_variables(node, node, results, request.keep_attrs)
        return result if levels is None else result.assign_coords(quantile=levels.coordinate)

    return map_nodes(obj, [request.dim], of_node)


def _request(dim: Hashable, bandwidth: Any, options: _Keywords) -> Options:
    if unknown := sorted(set(options) - set(_Keywords.__annotations__)):
        raise TypeError(
            f"a climatology takes no {unknown}; its keywords are q, base and "
            f"{list(_Keywords.__annotations__)}. It gives every day of the year: select from the "
            "result, or pass it on to local_poly(..., period=365.25) for a derivative"
        )
    keywords: dict[str, Any] = {"degree": 0, **options}
    request = make_request(dim, bandwidth, fill_gaps=True, **keywords)
    check_one_line(request, "a climatology")
    return request


def _normals(
    node: Any, seasons: Seasons, request: Options, levels: Levels | None, base: slice | None
) -> Any:
    def estimate(problem: Problem) -> Any:
        if levels is not None:
            block = partial(_climatology_block, levels.values)
            return levels.run(problem, block, name="climatology", whole=True)
        dtype = result_dtype(problem.values.dtype)
        block = partial(_climatology_block, None)
        return problem.run(block, name="climatology", dtype=dtype, whole=True)

    pooled, request = seasons.pool(node, request, base)
    return solve(pooled, request, estimate, None if levels is None else levels.coordinate)


def _climatology_block(
    q: tuple[float, ...] | None,
    values: np.ndarray,
    weights: np.ndarray | None,
    layout: AxisGeometry,
    fit: Fit,
    threads: int,
) -> np.ndarray:
    from .._stats import annual_cycle as seasons  # Numba loads on first use.

    if q is None:
        return seasons.seasonal_mean(values, weights, layout, fit, threads)
    return seasons.seasonal_quantiles(values, weights, layout, fit, threads, q)
