"""Local polynomial regression."""

from __future__ import annotations

from typing import Any

import xarray as xr

from .._estimators import local_fit
from .._xarray.keywords import parse_options
from .types import (
    Align,
    Bandwidth,
    Bounds,
    Circular,
    Coordinates,
    Data,
    Deriv,
    Dim,
    KernelLike,
    Length,
    Neighbors,
    Periods,
    Vectors,
    Weights,
)


def local_poly(
    obj: Data,
    dim: Dim,
    bandwidth: Bandwidth | None = None,
    *,
    neighbors: Neighbors | None = None,
    degree: int = 1,
    kernel: KernelLike = "epanechnikov",
    align: Align = "center",
    deriv: Deriv = 0,
    datetime_unit: str | None = None,
    weights: Weights | None = None,
    iterations: int = 0,
    period: Periods | None = None,
    circular: Circular | None = None,
    at: Any = None,
    fill_gaps: bool = False,
    max_gap: Length | None = None,
    extrapolate: bool = False,
    min_periods: int = 1,
    bounds: Bounds | None = None,
    vectors: Vectors | None = None,
    mask: xr.DataArray | None = None,
    use_coordinate: Coordinates = True,
    keep_attrs: bool | None = None,
) -> Data:
    """Fit a polynomial by weighted least squares around every point.

    The fit is exact at each target: nothing is binned, interpolated or padded. The result is
    missing where the input is, unless `fill_gaps` or `at` asks for more. Lazy data stays lazy.
    To smooth over years, use `fit`, which keeps the seasonal cycle from leaking in at the ends.

    Parameters
    ----------
    obj : DataArray, Dataset or DataTree
        The data. Variables without `dim`, text, CF bounds and flags pass through untouched.
    dim : hashable or list of them
        The dimension to smooth along, or several for one fit across them.
    bandwidth : number, duration, DataArray, dict or "auto"
        The half-width of the window, or sigma of the Gaussian kernel, in the coordinate's units.
        On a time axis, a duration such as ``"15D"`` or ``"10 years"``. A DataArray gives one per
        series or per target, a dict one per dimension. "auto" is `select_bandwidth`'s choice.
    neighbors : int or "enclosing", optional
        Reach this many valid samples instead. With `bandwidth` too, the larger radius wins.
    degree : int, default 1
        The degree of the polynomial, 0 to 10 (to 3 in several dimensions).
    kernel : str or function, default "epanechnikov"
        Also "tricube", "gaussian" (cut at 4 sigma), "uniform", "triangular", "biweight",
        "triweight", "cosine", "exponential" (cut at 16 bandwidths), or a non-negative function of
        an array of distances from 0 to 1.
    align : {"center", "trailing"}, default "center"
        A trailing window is the target and what lies before it, less than `bandwidth` away or
        `neighbors` many, so later data never changes a result. It takes neither `iterations` nor
        "auto", and `max_gap` is then the distance from the last valid sample.
    deriv : int or dict, default 0
        The order of the derivative to return, per unit of the coordinate.
    datetime_unit : str, optional
        The unit of time that a derivative is per, such as "h" or "decade". By default it is a day
        or, along numbers that count time (years, "days since"), their own unit.
    weights : DataArray or dict by variable, optional
        Non-negative sample weights. A sample with weight 0 or NaN counts as missing.
    iterations : int, default 0
        Robustness passes, which take the weight away from outliers.
    period : number, duration or False, optional
        The axis repeats with this period. Longitudes have a whole turn unless it is False.
    circular : number, False or dict by variable, optional
        The values are angles with this period. By default, those are whose units and names say
        so, such as directions, headings and longitudes. Results lie from 0 up to the period, but
        recognised angles other than CF directions keep a range such as -180 to 180.
    at : array-like or dict, optional
        Estimate at these coordinate values instead. ``{"name": values}`` also renames `dim`.
        What lies along `dim` and cannot be smoothed is dropped.
    fill_gaps : bool, default False
        Also estimate where the input is missing.
    max_gap : number or duration, optional
        Fill only gaps whose valid ends are at most this far apart.
    extrapolate : bool, default False
        Fill without samples on both sides, and with the fit itself however noisy that is.
    min_periods : int, default 1
        Give NaN where fewer valid samples than this have weight.
    bounds : (low, high) or dict of them by variable, optional
        Clip the estimates to this range, such as ``(0, None)`` for rain. Not for angles or `deriv`.
    vectors : list of pairs of names, or False, optional
        On the sphere, eastward and northward components to fit as one vector, as in
        ``[("u", "v")]``. By default, the pairs of a Dataset whose CF standard names say so.
    mask : DataArray of bool, optional
        Across several dimensions: True on the domain, such as the sea. Other cells are neither
        samples nor targets. On a grid, a window keeps only the cells that are joined to its target
        by shared edges, inside both the mask and the window, so it never crosses land.
    use_coordinate : bool, name, list of names or DataArray, default True
        The positions: the dimension's coordinate, steps 0, 1, 2, ... (False), or another
        variable, which may differ from series to series.
    keep_attrs : bool, optional
        Keep attributes. They are kept unless this or xarray's option of that name is False.

    Returns
    -------
    DataArray, Dataset or DataTree
        float32 for float32 data, complex for complex, float64 for all else.

    See Also
    --------
    fit : The same estimate with its confidence band, less any seasons that it would smooth away.
    select_bandwidth : Choose the bandwidth from the data.
    nadaraya_watson, gaussian, knn, lowess, savgol, running_mean : Its classic special cases.

    References
    ----------
    Fan, J. and Gijbels, I. (1996). *Local Polynomial Modelling and Its Applications*. Chapman and
    Hall.

    Loader, C. (1999). *Local Regression and Likelihood*. Springer.

    Examples
    --------
    >>> import numpy as np, xarray as xr, xsmooth
    >>> days = xr.date_range("2001-01-01", periods=5)
    >>> da = xr.DataArray([2, 4, np.nan, 8, 10], coords={"time": days})
    >>> da.smooth.local_poly("time", "3D").values.round(6).tolist()
    [2.0, 4.0, nan, 8.0, 10.0]
    >>> da.smooth.local_poly("time", "3D", deriv=1, fill_gaps=True).values.round(6).tolist()
    [2.0, 2.0, 2.0, 2.0, 2.0]
    """
    return local_fit.smooth(obj, parse_options(locals()))
