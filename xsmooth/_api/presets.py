"""The classic smoothers, each a choice of `local_poly`'s keywords."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import xarray as xr

from .._estimators import local_fit
from .._xarray.keywords import parse_options
from .types import (
    Align,
    Bandwidth,
    Bounds,
    Circular,
    Coordinate,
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


def nadaraya_watson(
    obj: Data,
    dim: Dim,
    bandwidth: Bandwidth | None = None,
    *,
    kernel: KernelLike = "epanechnikov",
    neighbors: Neighbors | None = None,
    align: Align = "center",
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
    """The kernel average: `local_poly` at degree 0. It never leaves the range of its window.

    Parameters
    ----------
    obj, dim, bandwidth
        As in `local_poly`.
    kernel, neighbors, weights, iterations, period, circular, at, fill_gaps, max_gap
        As in `local_poly`.
    align, extrapolate, min_periods, bounds, vectors, mask, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        As from `local_poly`.

    See Also
    --------
    local_poly : Local lines, which are less biased at ends and beside gaps.
    gaussian : The same average under the Gaussian kernel.

    References
    ----------
    Nadaraya, E. A. (1964). On estimating regression. *Theory of Probability and Its Applications*
    9, 141-142.

    Watson, G. S. (1964). Smooth regression analysis. *Sankhyā A* 26, 359-372.

    Examples
    --------
    >>> import numpy as np, xarray as xr, xsmooth
    >>> da = xr.DataArray([2, 4, np.nan, 8, 10], dims="x")
    >>> da.smooth.nadaraya_watson("x", 1, kernel="uniform").values.tolist()
    [3.0, 3.0, nan, 9.0, 9.0]
    """
    return local_fit.smooth(obj, parse_options(locals(), degree=0))


def gaussian(
    obj: Data,
    dim: Dim,
    bandwidth: Bandwidth | None = None,
    *,
    neighbors: Neighbors | None = None,
    align: Align = "center",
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
    """The Gaussian average, with `bandwidth` as sigma, cut at 4 sigma.

    Away from ends and gaps it is SciPy's ``gaussian_filter(radius=floor(4 * sigma))``.

    Parameters
    ----------
    obj, dim
        As in `local_poly`.
    bandwidth : number, duration, DataArray, dict or "auto"
        Sigma, in the coordinate's units.
    neighbors, weights, iterations, period, circular, at, fill_gaps, max_gap
        As in `local_poly`.
    align, extrapolate, min_periods, bounds, vectors, mask, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        As from `local_poly`.

    See Also
    --------
    nadaraya_watson : The average under any kernel.
    local_poly : Local lines, which are less biased at ends and beside gaps.

    References
    ----------
    Barnes, S. L. (1964). A technique for maximizing details in numerical weather map analysis.
    *Journal of Applied Meteorology* 3, 396-409.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> xr.DataArray([0, 0, 1, 0, 0], dims="x").smooth.gaussian("x", 1).values.round(3).tolist()
    [0.077, 0.257, 0.403, 0.257, 0.077]
    """
    return local_fit.smooth(obj, parse_options(locals(), degree=0, kernel="gaussian"))


def knn(
    obj: Data,
    dim: Dim,
    neighbors: Neighbors,
    *,
    bandwidth: Bandwidth | None = None,
    align: Align = "center",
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
    """The mean of the nearest `neighbors` valid samples, and of any that tie with the last.

    Parameters
    ----------
    obj, dim
        As in `local_poly`.
    neighbors : int or "enclosing"
        How many valid samples to average.
    bandwidth : number, duration, DataArray or dict, optional
        Reach at least this far, even if that takes in more samples.
    weights, iterations, period, circular, at, fill_gaps, max_gap
        As in `local_poly`.
    align, extrapolate, min_periods, bounds, vectors, mask, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        As from `local_poly`.

    See Also
    --------
    nadaraya_watson : The average with weights that fall with distance.
    lowess : Robust local lines through the nearest samples.

    References
    ----------
    Stone, C. J. (1977). Consistent nonparametric regression. *The Annals of Statistics* 5, 595-620.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> xr.DataArray([0, 3, 6, 0], dims="x").smooth.knn("x", 3).values.round(6).tolist()
    [3.0, 3.0, 3.0, 3.0]
    """
    return local_fit.smooth(obj, parse_options(locals(), degree=0, kernel="uniform"))


def lowess(
    obj: Data,
    dim: Dim,
    frac: float = 2 / 3,
    *,
    neighbors: Neighbors | None = None,
    degree: int = 1,
    iterations: int = 3,
    bandwidth: Bandwidth | None = None,
    deriv: Deriv = 0,
    datetime_unit: str | None = None,
    align: Align = "center",
    weights: Weights | None = None,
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
    """Cleveland's robust local regression, under the tricube kernel.

    Parameters
    ----------
    obj, dim
        As in `local_poly`.
    frac : float, default 2/3
        The part of each series' valid samples that a window reaches, at least 2 of them.
    neighbors : int, optional
        That number itself, in place of `frac`.
    degree : int, default 1
        The degree of the polynomial.
    iterations : int, default 3
        Robustness passes after the first fit.
    bandwidth : number, duration, DataArray or dict, optional
        Reach at least this far, even if that takes in more samples.
    deriv, datetime_unit, weights, period, circular, at, fill_gaps, max_gap
        As in `local_poly`.
    align, extrapolate, min_periods, bounds, vectors, mask, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        As from `local_poly`.

    See Also
    --------
    local_poly : The same fit under any kernel, or in a window of fixed width.
    fit : A confidence band, and the robustness weights.

    References
    ----------
    Cleveland, W. S. (1979). Robust locally weighted regression and smoothing scatterplots. *Journal
    of the American Statistical Association* 74, 829-836.

    Examples
    --------
    >>> import numpy as np, xarray as xr, xsmooth
    >>> da = xr.DataArray(np.where(np.arange(40) == 20, 9999, 20), dims="x")
    >>> da.smooth.lowess("x", frac=0.3)[19:22].values.round(6).tolist()
    [20.0, 20.0, 20.0]
    """
    return local_fit.lowess(obj, frac, locals())


def savgol(
    obj: Data,
    dim: Hashable,
    window_length: int,
    polyorder: int,
    *,
    deriv: int = 0,
    datetime_unit: str | None = None,
    align: Align = "center",
    weights: Weights | None = None,
    iterations: int = 0,
    period: Length | bool | None = None,
    circular: Circular | None = None,
    at: Any = None,
    fill_gaps: bool = False,
    max_gap: Length | None = None,
    extrapolate: bool = False,
    min_periods: int = 1,
    bounds: Bounds | None = None,
    use_coordinate: Coordinate = True,
    keep_attrs: bool | None = None,
) -> Data:
    """The Savitzky-Golay filter, fitted at the true positions.

    On an even grid it is SciPy's ``savgol_filter(mode="interp")``, with `delta` from the
    coordinate.

    Parameters
    ----------
    obj, dim
        As in `local_poly`, with one dimension.
    window_length : int
        An odd number of positions, missing ones included. Near an end the window slides inward.
        A trailing window may be even, and is cut short at the start.
    polyorder : int
        The degree of the polynomial, below `window_length`.
    deriv : int, default 0
        The order of the derivative to return.
    datetime_unit, weights, iterations, period, circular, at, fill_gaps, max_gap
        As in `local_poly`.
    align, extrapolate, min_periods, bounds, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        As from `local_poly`.

    See Also
    --------
    local_poly : The same fit in a window that is a length, not a count.

    References
    ----------
    Savitzky, A. and Golay, M. J. E. (1964). Smoothing and differentiation of data by simplified
    least squares procedures. *Analytical Chemistry* 36, 1627-1639.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> da = xr.DataArray([0, 0, 35, 0, 0], dims="x")
    >>> da.smooth.savgol("x", 5, 2).values.round(6).tolist()
    [-3.0, 12.0, 17.0, 12.0, -3.0]
    """
    return local_fit.savgol(obj, window_length, polyorder, locals())


def running_mean(
    obj: Data,
    dim: Hashable,
    window: int | Length,
    *,
    align: Align = "center",
    min_periods: int | None = None,
    weights: Weights | None = None,
    period: Length | bool | None = None,
    circular: Circular | None = None,
    at: Any = None,
    fill_gaps: bool = False,
    max_gap: Length | None = None,
    extrapolate: bool = False,
    bounds: Bounds | None = None,
    use_coordinate: Coordinate = True,
    keep_attrs: bool | None = None,
) -> Data:
    """The mean of a moving window.

    Parameters
    ----------
    obj, dim
        As in `local_poly`, with one dimension.
    window : int or duration
        The full width, in steps or such as ``"30D"``. A centred window of an even number of steps
        gives half weight to its two ends, so that it is not shifted.
    align : {"center", "trailing"}, default "center"
        A trailing window looks only back, towards lower values of the coordinate.
    min_periods : int, optional
        The valid samples that a window needs. By default it must be complete.
    weights, period, circular, at, fill_gaps, max_gap
        As in `local_poly`.
    extrapolate, bounds, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        As from `local_poly`.

    See Also
    --------
    nadaraya_watson : A tapered window, which lets less fast variation through.
    quantile : The running median and other quantiles.

    References
    ----------
    Hyndman, R. J. and Athanasopoulos, G. (2021). *Forecasting: Principles and Practice*, 3rd
    edition, section 3.3. OTexts.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> xr.DataArray([0, 4, 0, 8], dims="x").smooth.running_mean("x", 2).values.tolist()
    [nan, 2.0, 3.0, nan]
    """
    return local_fit.running_mean(obj, window, locals())
