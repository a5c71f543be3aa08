"""What is normal for the time of year, and departures from it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Literal

import xarray as xr

from .._estimators.climatology import Request, departures, normals
from .._xarray.arguments import flag, one_of
from .._xarray.keywords import parse_options
from .types import Bounds, Circular, Coordinate, Data, KernelLike, Length, Quantiles, Weights


def climatology(
    obj: Data,
    dim: Hashable = "time",
    bandwidth: Length | xr.DataArray | None = "15D",
    *,
    statistic: Literal["mean", "std"] = "mean",
    q: Quantiles | None = None,
    base: slice | None = None,
    pool: Hashable | Sequence[Hashable] | None = None,
    neighbors: int | None = None,
    degree: int = 1,
    kernel: KernelLike = "epanechnikov",
    weights: Weights | None = None,
    iterations: int = 0,
    circular: Circular | None = None,
    max_gap: Length | None = None,
    extrapolate: bool = False,
    min_periods: int = 1,
    bounds: Bounds | None = None,
    use_coordinate: Coordinate = True,
    keep_attrs: bool | None = None,
) -> Data:
    """Pool all years by time of year, and take the smooth mean, spread or quantiles.

    Windows wrap round New Year. Sub-daily samples are pooled by day: the daily cycle averages out.

    Parameters
    ----------
    obj : DataArray, Dataset or DataTree
        The data, with dates of any calendar along `dim`.
    dim : hashable, default "time"
        The dimension of the dates.
    bandwidth : duration or DataArray, default "15D"
        The half-width of the window. On monthly data, the default leaves each month to itself.
    statistic : {"mean", "std"}, default "mean"
        The smooth mean, or the smooth standard deviation about it.
    q : number or list of them, optional
        Take these quantiles instead. Each is taken about its own seasonal curve, so that the slope
        does not widen it, then clipped to the range of the window's samples.
    base : slice, optional
        The period to pool, such as ``slice("1991", "2020")``. By default, all of the data.
    pool : hashable or list of them, optional
        Further dimensions to pool with the years, such as an ensemble's members.
    degree : int, default 1
        The degree of the polynomial. A line is the kernel average where samples lie evenly, and is
        not biased where they do not. Up to degree 1, the mean stays within the data's range.
    neighbors, kernel, weights, iterations, circular, max_gap
        As in `local_poly`.
    extrapolate, min_periods, bounds, use_coordinate, keep_attrs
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
    request = Request.of(one_of(statistic, "statistic", ("mean", "std")) == "std", q, base, pool)
    return normals(obj, parse_options(locals(), fill_gaps=True), request)


def anomalies(
    obj: Data,
    dim: Hashable = "time",
    bandwidth: Length | xr.DataArray | None = "15D",
    *,
    standardize: bool = False,
    q: Quantiles | None = None,
    base: slice | None = None,
    pool: Hashable | Sequence[Hashable] | None = None,
    neighbors: int | None = None,
    degree: int = 1,
    kernel: KernelLike = "epanechnikov",
    weights: Weights | None = None,
    iterations: int = 0,
    circular: Circular | None = None,
    max_gap: Length | None = None,
    extrapolate: bool = False,
    min_periods: int = 1,
    bounds: Bounds | None = None,
    use_coordinate: Coordinate = True,
    keep_attrs: bool | None = None,
) -> Data:
    """Subtract from the data its `climatology`, which takes the same arguments.

    Parameters
    ----------
    obj, dim, bandwidth, base, pool
        As in `climatology`.
    standardize : bool, default False
        Divide by the smooth standard deviation. Where that is 0, as in a dry season, the usual
        value gives 0 and any other NaN.
    q : number or list of them, optional
        Subtract these quantiles instead of the mean: a positive anomaly exceeds its quantile.
    neighbors, degree, kernel, weights, iterations, circular, max_gap
        As in `climatology`.
    extrapolate, min_periods, bounds, use_coordinate, keep_attrs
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
    request = Request.of(flag(standardize, "standardize"), q, base, pool)
    return departures(obj, parse_options(locals(), fill_gaps=True), request)
