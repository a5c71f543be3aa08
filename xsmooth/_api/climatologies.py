"""What is normal for the time of year, and departures from it."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._dask.lookup import subtract_rows
from .._estimators.quantile import Levels
from .._model.axis import AxisGeometry
from .._model.options import Fit, result_dtype
from .._xarray.apply import map_nodes, replace_variables, smoothable
from .._xarray.cf import anomaly_attrs, bare, circular_period, with_units
from .._xarray.keywords import Options
from .._xarray.metric import check_one_line
from .._xarray.problem import Problem, solve
from .._xarray.seasons import Seasons
from .smoothers import request_from
from .types import Coordinate, Data, KernelLike, Length, Quantiles


def climatology(
    obj: Data,
    dim: Hashable = "time",
    bandwidth: Length | xr.DataArray | None = "15D",
    *,
    q: Quantiles | None = None,
    base: slice | None = None,
    neighbors: int | None = None,
    degree: int = 0,
    kernel: KernelLike = "epanechnikov",
    weights: xr.DataArray | None = None,
    iterations: int = 0,
    circular: float | bool | None = None,
    max_gap: Length | None = None,
    extrapolate: bool = False,
    min_periods: int = 1,
    use_coordinate: Coordinate = True,
    keep_attrs: bool | None = None,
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
    degree : int, default 0
        The degree of the polynomial. 0 keeps the mean within the range of its samples.
    neighbors, kernel, weights, iterations, circular, max_gap
        As in `local_poly`.
    extrapolate, min_periods, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        With ``dayofyear``, or ``month`` for monthly data, in place of `dim`. A list of `q` gives a
        new first dimension, ``quantile``.

    See Also
    --------
    anomalies : The data less this climatology.
    local_poly : With ``period=365.25``, a derivative of the result.
    local_regression : An annual cycle that changes over the years.

    References
    ----------
    Hobday, A. J. and others (2016). A hierarchical approach to defining marine heatwaves. *Progress
    in Oceanography* 141, 227-238. It pools the days round each day of the year.

    Examples
    --------
    >>> import numpy as np, xarray as xr, xsmooth
    >>> months = xr.date_range("2001-01-01", periods=24, freq="MS")
    >>> da = xr.DataArray(np.arange(24), coords={"time": months})
    >>> da.smooth.climatology().sel(month=[1, 12]).values.tolist()
    [6.0, 17.0]
    """
    request, levels = _request(locals()), None if q is None else Levels.of(q)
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
    q: Quantiles | None = None,
    base: slice | None = None,
    neighbors: int | None = None,
    degree: int = 0,
    kernel: KernelLike = "epanechnikov",
    weights: xr.DataArray | None = None,
    iterations: int = 0,
    circular: float | bool | None = None,
    max_gap: Length | None = None,
    extrapolate: bool = False,
    min_periods: int = 1,
    use_coordinate: Coordinate = True,
    keep_attrs: bool | None = None,
) -> Data:
    """Subtract from the data its `climatology`, which takes the same arguments.

    Parameters
    ----------
    obj, dim, bandwidth, base
        As in `climatology`.
    q : number or list of them, optional
        Subtract these quantiles instead of the mean: a positive anomaly exceeds its quantile.
    neighbors, degree, kernel, weights, iterations, circular, max_gap
        As in `climatology`.
    extrapolate, min_periods, use_coordinate, keep_attrs
        As in `climatology`.

    Returns
    -------
    DataArray, Dataset or DataTree
        The departures, inside and outside `base`. Those of angles lie within half a turn of 0.

    See Also
    --------
    climatology : What is subtracted.

    References
    ----------
    Wilks, D. S. (2019). *Statistical Methods in the Atmospheric Sciences*, 4th edition. Elsevier.

    Examples
    --------
    >>> import numpy as np, xarray as xr, xsmooth
    >>> months = xr.date_range("2001-01-01", periods=24, freq="MS")
    >>> da = xr.DataArray(np.arange(24), coords={"time": months})
    >>> da.smooth.anomalies(base=slice("2001", "2001")).values[[0, 11, 12, 23]].tolist()
    [0.0, 0.0, 12.0, 12.0]
    """
    request, levels = _request(locals()), None if q is None else Levels.of(q)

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


def _request(arguments: dict[str, Any]) -> Options:
    request = request_from(arguments, fill_gaps=True)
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
