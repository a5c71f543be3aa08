"""Local regression on further terms beside the polynomial."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Literal

import xarray as xr

from .._estimators.regression import regress
from .._xarray.keywords import parse_options
from .types import (
    AnyData,
    Bandwidth,
    Bounds,
    Coordinate,
    KernelLike,
    Length,
    Terms,
    Weights,
    dataset_per_variable,
)


@dataset_per_variable
def local_regression(
    obj: AnyData,
    dim: Hashable,
    bandwidth: Bandwidth | None = None,
    *,
    terms: Terms | None = None,
    harmonics: int = 0,
    neighbors: int | None = None,
    degree: int = 1,
    kernel: KernelLike = "epanechnikov",
    deriv: int = 0,
    datetime_unit: str | None = None,
    weights: Weights | None = None,
    iterations: int = 0,
    period: Length | bool | None = None,
    circular: Literal[False] | None = None,
    at: Any = None,
    fill_gaps: bool = False,
    max_gap: Length | None = None,
    extrapolate: bool = False,
    min_periods: int = 1,
    bounds: Bounds | None = None,
    use_coordinate: Coordinate = True,
    keep_attrs: bool | None = None,
) -> xr.Dataset | xr.DataTree:
    """Fit further regressors beside the polynomial, with coefficients that vary along `dim`.

    Each window has its own weighted least-squares fit. A sample is valid only where all terms are
    finite. What collinear terms leave undetermined in a window is NaN, and nothing else is.

    Parameters
    ----------
    obj : DataArray, Dataset or DataTree
        The data. Several variables give a DataTree, with each one's result under its name.
    dim : hashable
        The dimension to smooth along.
    bandwidth : number, duration or DataArray
        The half-width of the window, or sigma of the Gaussian kernel.
    terms : Dataset, DataArray or dict of them, optional
        The regressors. They lie along `dim`, and may differ from series to series.
    harmonics : int, default 0
        Add this many pairs of annual waves, ``sin1``, ``cos1``, ``sin2``, ... Their phase is 0 at
        New Year. Unless `extrapolate` is set, they fill no season that a series never samples and
        that is over half the shortest wave long.
    deriv : int, default 0
        The order of the derivative that ``trend`` holds.
    at : array-like or dict, optional
        Other targets. They go with `harmonics` alone, since `terms` are unknown there.
    circular : False, optional
        Angles are refused, or in a Dataset skipped, unless this is False.
    neighbors, degree, kernel, datetime_unit, weights, iterations, period, fill_gaps
        As in `local_poly`.
    max_gap, extrapolate, min_periods, bounds, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    Dataset or DataTree
        ``estimate``, the whole fit; ``trend``, the polynomial alone or its derivative; and
        ``coefficients``, along a new first dimension, ``term``.

    See Also
    --------
    local_poly : The polynomial alone.
    anomalies : Remove an annual cycle that does not change.

    References
    ----------
    Hastie, T. and Tibshirani, R. (1993). Varying-coefficient models. *Journal of the Royal
    Statistical Society B* 55, 757-796.

    Examples
    --------
    >>> import numpy as np, xarray as xr, xsmooth
    >>> index = xr.DataArray([0.0, 1, -1, 2, 0, 1], dims="x", name="index")
    >>> da = 10 + np.arange(6) + 3 * index
    >>> fit = da.smooth.local_regression("x", 4, terms=index)
    >>> fit.trend.values.round(6).tolist()
    [10.0, 11.0, 12.0, 13.0, 14.0, 15.0]
    >>> fit.coefficients.sel(term="index").values.round(6).tolist()
    [3.0, 3.0, 3.0, 3.0, 3.0, 3.0]
    """
    return regress(obj, parse_options(locals()), terms, harmonics)
