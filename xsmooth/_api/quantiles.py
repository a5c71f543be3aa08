"""Running quantiles."""

from __future__ import annotations

from typing import Any, Literal

import xarray as xr

from .._estimators.quantile import running_quantiles
from .._xarray.keywords import parse_options
from .types import (
    Align,
    Bandwidth,
    Coordinates,
    Data,
    Dim,
    KernelLike,
    Length,
    Neighbors,
    Periods,
    Quantiles,
    Weights,
)


def quantile(
    obj: Data,
    dim: Dim,
    bandwidth: Bandwidth | None = None,
    *,
    q: Quantiles,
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
    """Take kernel-weighted quantiles of the window around every point.

    A quantile is the smallest value whose cumulative weight reaches `q`, or the mean of two where
    `q` is met exactly. The uniform kernel and ``q=0.5`` give the running median.

    Parameters
    ----------
    obj : DataArray, Dataset or DataTree
        The data. Variables without `dim`, text, CF bounds and flags pass through untouched.
    dim : hashable or list of them
        The dimension to run along, or several for windows across them. On the sphere, cells
        count by their areas.
    bandwidth : number, duration or DataArray
        The half-width of the window, or sigma of the Gaussian kernel.
    q : number or list of them
        From 0 to 1. A list gives a new first dimension, ``quantile``.
    circular : False, optional
        Angles have no order, so they are refused, or in a Dataset skipped, unless this is False.
    neighbors, kernel, align, weights, period, at, fill_gaps, max_gap
        As in `local_poly`.
    extrapolate, min_periods, mask, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        float32 for float32 data, float64 for all else.

    See Also
    --------
    climatology : Quantiles by time of year.
    kde : The whole distribution.

    References
    ----------
    Hyndman, R. J. and Fan, Y. (1996). Sample quantiles in statistical packages. *The American
    Statistician* 50, 361-365. With equal weights, this is their definition 2.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> da = xr.DataArray([1, 2, 99, 4, 5], dims="x")
    >>> da.smooth.quantile("x", 1, q=0.5, kernel="uniform").values.tolist()
    [1.5, 2.0, 4.0, 5.0, 4.5]
    """
    return running_quantiles(obj, parse_options(locals(), degree=0), q)
