"""Running spread and correlation, and the removal of spikes."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Literal

import xarray as xr

from .._estimators.spread import hampel, moments
from .._xarray.keywords import parse_options
from .types import (
    Align,
    Bandwidth,
    Coordinate,
    Coordinates,
    Data,
    Dim,
    KernelLike,
    Length,
    Neighbors,
    Periods,
    Weights,
)


def std(
    obj: Data,
    dim: Dim,
    bandwidth: Bandwidth | None = None,
    *,
    ddof: int = 0,
    neighbors: Neighbors | None = None,
    kernel: KernelLike = "epanechnikov",
    align: Align = "center",
    weights: Weights | None = None,
    period: Periods | None = None,
    circular: Literal[False] | None = None,
    at: Any = None,
    fill_gaps: bool = False,
    max_gap: Length | None = None,
    extrapolate: bool = False,
    min_periods: int = 1,
    mask: xr.DataArray | None = None,
    use_coordinate: Coordinates = True,
    keep_attrs: bool | None = None,
) -> Data:
    """The kernel-weighted standard deviation of each window, about its own mean.

    Parameters
    ----------
    obj, dim, bandwidth
        As in `local_poly`, along one dimension or across several.
    ddof : int, default 0
        Divide by the effective count, ``sum(w) ** 2 / sum(w ** 2)``, less this. With 1 and the
        uniform kernel, the result is that of pandas' ``rolling``.
    circular : False, optional
        Angles have no linear spread, so they are refused, or skipped, unless this is False.
    neighbors, kernel, align, weights, period, at, fill_gaps, max_gap
        As in `local_poly`.
    extrapolate, min_periods, mask, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        In the data's units. A constant window gives exactly 0.

    See Also
    --------
    var : Its square.
    climatology : The spread by time of year.

    References
    ----------
    Chan, T. F., Golub, G. H. and LeVeque, R. J. (1983). Algorithms for computing the sample
    variance: analysis and recommendations. *The American Statistician* 37, 242-247.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> da = xr.DataArray([1, 1, 1, 4, 7], dims="x")
    >>> da.smooth.std("x", 1, kernel="uniform", ddof=1).values.round(3).tolist()
    [0.0, 0.0, 1.732, 3.0, 2.121]
    """
    return moments(obj, parse_options(locals(), degree=0), "std", ddof)


def var(
    obj: Data,
    dim: Dim,
    bandwidth: Bandwidth | None = None,
    *,
    ddof: int = 0,
    neighbors: Neighbors | None = None,
    kernel: KernelLike = "epanechnikov",
    align: Align = "center",
    weights: Weights | None = None,
    period: Periods | None = None,
    circular: Literal[False] | None = None,
    at: Any = None,
    fill_gaps: bool = False,
    max_gap: Length | None = None,
    extrapolate: bool = False,
    min_periods: int = 1,
    mask: xr.DataArray | None = None,
    use_coordinate: Coordinates = True,
    keep_attrs: bool | None = None,
) -> Data:
    """The kernel-weighted variance of each window, about its own mean.

    Parameters
    ----------
    obj, dim, bandwidth
        As in `local_poly`, along one dimension or across several.
    ddof : int, default 0
        Divide by the effective count, ``sum(w) ** 2 / sum(w ** 2)``, less this. With 1 and the
        uniform kernel, the result is that of pandas' ``rolling``.
    circular : False, optional
        Angles have no linear spread, so they are refused, or skipped, unless this is False.
    neighbors, kernel, align, weights, period, at, fill_gaps, max_gap
        As in `local_poly`.
    extrapolate, min_periods, mask, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        Never negative, however far from zero the data lies.

    See Also
    --------
    std : Its root.
    cov : The same for two variables.

    References
    ----------
    Chan, T. F., Golub, G. H. and LeVeque, R. J. (1983). Algorithms for computing the sample
    variance: analysis and recommendations. *The American Statistician* 37, 242-247.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> da = xr.DataArray([1, 1, 1, 4, 7], dims="x")
    >>> da.smooth.var("x", 1, kernel="uniform").values.round(6).tolist()
    [0.0, 0.0, 2.0, 6.0, 2.25]
    """
    return moments(obj, parse_options(locals(), degree=0), "var", ddof)


def cov(
    obj: Data,
    dim: Dim,
    bandwidth: Bandwidth | None = None,
    *,
    other: xr.DataArray | xr.Dataset,
    ddof: int = 0,
    neighbors: Neighbors | None = None,
    kernel: KernelLike = "epanechnikov",
    align: Align = "center",
    weights: Weights | None = None,
    period: Periods | None = None,
    circular: Literal[False] | None = None,
    at: Any = None,
    fill_gaps: bool = False,
    max_gap: Length | None = None,
    extrapolate: bool = False,
    min_periods: int = 1,
    mask: xr.DataArray | None = None,
    use_coordinate: Coordinates = True,
    keep_attrs: bool | None = None,
) -> Data:
    """The kernel-weighted covariance of the data and another variable in each window.

    Parameters
    ----------
    obj, dim, bandwidth
        As in `local_poly`, along one dimension or across several.
    other : DataArray or Dataset
        The second variable, aligned with the data. It may lack dimensions of the data, as an
        index does. A Dataset pairs variables by name. Only samples valid in both count.
    ddof : int, default 0
        Divide by the effective count, ``sum(w) ** 2 / sum(w ** 2)``, less this. With 1 and the
        uniform kernel, the result is that of pandas' ``rolling``.
    circular : False, optional
        Angles have no linear spread, so they are refused, or skipped, unless this is False.
    neighbors, kernel, align, weights, period, at, fill_gaps, max_gap
        As in `local_poly`.
    extrapolate, min_periods, mask, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        In the product of the two variables' units.

    See Also
    --------
    corr : The same without units.
    local_regression : The running coefficients of several variables.

    References
    ----------
    Chan, T. F., Golub, G. H. and LeVeque, R. J. (1983). Algorithms for computing the sample
    variance: analysis and recommendations. *The American Statistician* 37, 242-247.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> da = xr.DataArray([1, 1, 1, 4, 7], dims="x")
    >>> da.smooth.cov("x", 1, other=-da, kernel="uniform").values[2:].round(6).tolist()
    [-2.0, -6.0, -2.25]
    """
    return moments(obj, parse_options(locals(), degree=0), "cov", ddof, other=other)


def corr(
    obj: Data,
    dim: Dim,
    bandwidth: Bandwidth | None = None,
    *,
    other: xr.DataArray | xr.Dataset,
    neighbors: Neighbors | None = None,
    kernel: KernelLike = "epanechnikov",
    align: Align = "center",
    weights: Weights | None = None,
    period: Periods | None = None,
    circular: Literal[False] | None = None,
    at: Any = None,
    fill_gaps: bool = False,
    max_gap: Length | None = None,
    extrapolate: bool = False,
    min_periods: int = 1,
    mask: xr.DataArray | None = None,
    use_coordinate: Coordinates = True,
    keep_attrs: bool | None = None,
) -> Data:
    """The kernel-weighted correlation of the data and another variable in each window.

    Parameters
    ----------
    obj, dim, bandwidth
        As in `local_poly`, along one dimension or across several.
    other : DataArray or Dataset
        The second variable, aligned with the data. It may lack dimensions of the data, as an
        index does. A Dataset pairs variables by name. Only samples valid in both count.
    circular : False, optional
        Angles have no linear spread, so they are refused, or skipped, unless this is False.
    neighbors, kernel, align, weights, period, at, fill_gaps, max_gap
        As in `local_poly`.
    extrapolate, min_periods, mask, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        From -1 to 1; NaN where either variable is constant.

    See Also
    --------
    cov : The same with units.
    local_regression : The running coefficients of several variables.

    References
    ----------
    Chan, T. F., Golub, G. H. and LeVeque, R. J. (1983). Algorithms for computing the sample
    variance: analysis and recommendations. *The American Statistician* 37, 242-247.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> da = xr.DataArray([1, 1, 1, 4, 7], dims="x")
    >>> da.smooth.corr("x", 1, other=2 * da, kernel="uniform").values.round(6).tolist()
    [nan, nan, 1.0, 1.0, 1.0]
    """
    return moments(obj, parse_options(locals(), degree=0), "corr", other=other)


def outliers(
    obj: Data,
    dim: Hashable,
    bandwidth: Bandwidth | None = None,
    *,
    threshold: float = 3.5,
    neighbors: int | None = None,
    align: Align = "center",
    period: Length | bool | None = None,
    circular: Literal[False] | None = None,
    min_periods: int = 1,
    use_coordinate: Coordinate = True,
    keep_attrs: bool | None = None,
) -> Data:
    """Flag the samples that lie far from their window's median, by Hampel's test.

    Where rounded or stuck readings make the median absolute deviation 0, half a unit of their last
    digit takes its place. So a change of one unit is no outlier, and a spike still is. A series
    that rests at zero between spells, as rain does, keeps all amounts but those that lie
    `threshold` times above the rest of its record.

    Parameters
    ----------
    obj, dim, bandwidth
        As in `local_poly`, with one dimension. All samples in the window count alike.
    threshold : float, default 3.5
        How far from its window's median an outlier lies, in robust standard deviations: 1.4826
        times the window's median absolute deviation.
    circular : False, optional
        Angles have no median, so they are refused, or skipped, unless this is False.
    neighbors, align, period, min_periods, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        True at outliers and infinite values; False at missing ones.

    See Also
    --------
    despike : The data without them.
    lowess : A smooth that ignores them.

    References
    ----------
    Pearson, R. K. (2002). Outliers in process modeling and identification. *IEEE Transactions on
    Control Systems Technology* 10, 55-63.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> da = xr.DataArray([20.0, 20.1, 20.0, 20.0, 35.0, 20.0, 20.0], dims="x")
    >>> da.smooth.outliers("x", 3).values.tolist()
    [False, False, False, False, True, False, False]
    """
    return hampel(obj, parse_options(locals(), degree=0, kernel="uniform"), threshold, remove=False)


def despike(
    obj: Data,
    dim: Hashable,
    bandwidth: Bandwidth | None = None,
    *,
    threshold: float = 3.5,
    neighbors: int | None = None,
    align: Align = "center",
    period: Length | bool | None = None,
    circular: Literal[False] | None = None,
    min_periods: int = 1,
    use_coordinate: Coordinate = True,
    keep_attrs: bool | None = None,
) -> Data:
    """Make the `outliers` missing, and leave all other samples as they are.

    Parameters
    ----------
    obj, dim, bandwidth
        As in `local_poly`, with one dimension. All samples in the window count alike.
    threshold : float, default 3.5
        How far from its window's median an outlier lies, in robust standard deviations: 1.4826
        times the window's median absolute deviation.
    circular : False, optional
        Angles have no median, so they are refused, or skipped, unless this is False.
    neighbors, align, period, min_periods, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        float32 for float32 data, float64 for all else.

    See Also
    --------
    outliers : Which samples go.
    local_poly : With `fill_gaps`, it fills the holes.

    References
    ----------
    Pearson, R. K. (2002). Outliers in process modeling and identification. *IEEE Transactions on
    Control Systems Technology* 10, 55-63.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> da = xr.DataArray([20.0, 20.1, 20.0, 20.0, 35.0, 20.0, 20.0], dims="x")
    >>> da.smooth.despike("x", 3).values.tolist()
    [20.0, 20.1, 20.0, 20.0, nan, 20.0, 20.0]
    """
    return hampel(obj, parse_options(locals(), degree=0, kernel="uniform"), threshold, remove=True)
