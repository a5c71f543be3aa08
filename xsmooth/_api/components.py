"""Taking a series apart."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Literal

import xarray as xr

from .._estimators.decomposition import split
from .._estimators.detrend import remove_trend
from .._xarray.keywords import parse_options
from .types import (
    AnyData,
    Bandwidth,
    Coordinate,
    Data,
    Harmonics,
    KernelLike,
    Length,
    Weights,
    dataset_per_variable,
)


@dataset_per_variable
def decompose(
    obj: AnyData,
    dim: Hashable,
    period: Length = "1 year",
    *,
    seasonal: int = 13,
    trend: int | None = None,
    iterations: int = 0,
    use_coordinate: Coordinate = True,
    keep_attrs: bool | None = None,
) -> xr.Dataset | xr.DataTree:
    """Split each series into a trend, a seasonal cycle that may change, and the rest, by STL.

    On complete data this is R's ``stl`` with ``s.degree=1``, ``inner=2`` and all jumps 1. Gaps
    widen the windows, and get a trend and a seasonal value. Lazy data stays lazy.

    Parameters
    ----------
    obj : DataArray, Dataset or DataTree
        Real data. Several variables give a DataTree, with each one's result under its name.
    dim : hashable
        An even grid of more than two cycles. Stamps may jitter, repeat, be absent or count months.
    period : duration or number, default "1 year"
        The length of the cycle, which is rounded to whole steps.
    seasonal : int, default 13
        The odd number of cycles that each step of the cycle is smoothed over: R's ``s.window``.
    trend : int, optional
        The odd number of steps that the trend is smoothed over: R's ``t.window``. By default the
        least that keeps the seasons out of it, ``1.5 * period / (1 - 1.5 / seasonal)``.
    iterations : int, default 0
        Robust passes, which leave outliers in the residual: R's ``outer``.
    use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    Dataset
        ``trend``, ``seasonal`` and ``residual``, which add up to the data. They are missing before
        a series' first valid sample and after its last, and throughout if those two are under two
        cycles apart.

    See Also
    --------
    anomalies : Departures from a cycle that does not change.
    detrend : The data less a polynomial trend.
    local_regression : Harmonics and other terms, on any axis.

    References
    ----------
    Cleveland, R. B., Cleveland, W. S., McRae, J. E. and Terpenning, I. (1990). STL: a
    seasonal-trend decomposition procedure based on loess. *Journal of Official Statistics* 6, 3-73.

    Examples
    --------
    >>> months = np.arange(120)
    >>> time = xr.date_range("2001", periods=120, freq="MS")
    >>> da = xr.DataArray(months / 10 + 3 * np.cos(np.pi * months / 6), coords={"time": time})
    >>> parts = da.smooth.decompose("time").sel(time="2006-01-01")
    >>> round(float(parts.trend), 2), round(float(parts.seasonal), 2)
    (6.0, 3.0)
    """
    options = parse_options(locals(), period=False, unwrap=True, degree=0)
    return split(obj, options, period, seasonal, trend)


def detrend(
    obj: Data,
    dim: Hashable,
    bandwidth: Bandwidth | None = None,
    *,
    degree: int = 1,
    harmonics: Harmonics = "auto",
    neighbors: int | None = None,
    kernel: KernelLike = "epanechnikov",
    weights: Weights | None = None,
    iterations: int = 0,
    circular: Literal[False] | None = None,
    use_coordinate: Coordinate = True,
    keep_attrs: bool | None = None,
) -> Data:
    """The data less its trend: one polynomial for each series or, with a window, the local fit.

    The seasonal cycle does not bend the trend, and stays in the result. Lazy data stays lazy.

    Parameters
    ----------
    obj : DataArray, Dataset or DataTree
        Real data, with any gaps.
    dim : hashable
        The dimension to fit along.
    bandwidth : number, duration or DataArray, optional
        The half-width of a local fit. Without it and `neighbors`, the fit spans the series.
    degree : int, default 1
        Of the polynomial: 0 removes the mean, and 1 a line.
    harmonics : int or "auto", default "auto"
        The pairs of annual waves to fit beside the trend. "auto" follows the rule of `trend` or,
        with a window, of `fit`. 0 lets the cycle bend the trend, as ``scipy.signal.detrend`` does.
    circular : False, optional
        Angles are refused unless this is False.
    neighbors, kernel, weights, iterations, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        Shaped as the data, and missing where a sample is missing or has no weight.

    See Also
    --------
    trend : The line's slope and its significance.
    anomalies : The data less its seasonal cycle.
    decompose : Trend, cycle and the rest at once.

    References
    ----------
    Wilks, D. S. (2011). *Statistical Methods in the Atmospheric Sciences*, 3rd edition. Academic
    Press.

    Examples
    --------
    >>> months = np.arange(60)
    >>> time = xr.date_range("2001", periods=60, freq="MS")
    >>> da = xr.DataArray(280 + months / 10 + 3 * np.cos(np.pi * months / 6), {"time": time})
    >>> da.smooth.detrend("time")[::6].values.round(6).tolist()[:4]
    [3.0, -3.0, 3.0, -3.0]
    """
    is_local = bandwidth is not None or neighbors is not None
    # With no window, all of the samples are each one's neighbours.
    whole = {} if is_local else {"windowless": True, "period": False, "unwrap": True}
    options = parse_options(locals(), **whole)
    return remove_trend(obj, options, harmonics, is_local)
