"""The distribution of the values in every cell."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, overload

import xarray as xr

from .._estimators.kde import densities
from .types import (
    Circular,
    Data,
    Dim,
    KernelLike,
    Weights,
)


@overload
def kde(
    obj: Data,
    dim: Dim,
    bandwidth: Any = "scott",
    *,
    variables: None = None,
    at: Any = None,
    kernel: KernelLike = "gaussian",
    weights: Weights | None = None,
    bounds: Any = None,
    circular: Circular | None = None,
    keep_attrs: bool | None = None,
) -> Data: ...
@overload
def kde(
    obj: xr.Dataset,
    dim: Dim,
    bandwidth: Any = "scott",
    *,
    variables: Sequence[Hashable],
    at: Any = None,
    kernel: KernelLike = "gaussian",
    weights: Weights | None = None,
    bounds: Any = None,
    circular: Circular | None = None,
    keep_attrs: bool | None = None,
) -> xr.DataArray: ...
def kde(
    obj: Any,
    dim: Dim,
    bandwidth: Any = "scott",
    *,
    variables: Sequence[Hashable] | None = None,
    at: Any = None,
    kernel: KernelLike = "gaussian",
    weights: Weights | None = None,
    bounds: Any = None,
    circular: Circular | None = None,
    keep_attrs: bool | None = None,
) -> Any:
    """Estimate the probability density of the values along `dim`, in every other cell.

    The result is within 5e-4 of its peak of the exact Parzen sum. Missing values are skipped.

    Parameters
    ----------
    obj : DataArray, Dataset or DataTree
        The data. Each variable of a Dataset gets its own density, unless `variables` is given.
    dim : hashable or list of them
        The dimensions to pool.
    bandwidth : "scott", "silverman", number or DataArray, default "scott"
        Sigma of the Gaussian, or the half-width of another kernel, in the values' units. The
        rules are SciPy's, for each cell; other kernels get the same standard deviation. Under a
        rule, a cell whose values are all equal is NaN.
    variables : list of names, optional
        Estimate the joint density of these variables of a Dataset, with a product kernel.
        `bandwidth`, `at`, `bounds` and `circular` take dicts by variable.
    at : array-like or dict, optional
        The values to estimate at. Lazy data needs them; otherwise a grid covers the data.
    kernel : str or function, default "gaussian"
        As in `local_poly`, but the Gaussian is cut at 4 sigma only in a joint density.
    weights : DataArray or dict by variable, optional
        Non-negative sample weights.
    bounds : (low, high), optional
        Reflect the mass that would fall outside. Either may be None.
    circular : number or False, optional
        The values are angles with this period, as in `local_poly`.
    keep_attrs : bool, optional
        Keep the attributes that are still true.

    Returns
    -------
    DataArray, Dataset or DataTree
        The density along a new last dimension, ``value``. A joint density is a DataArray with a
        dimension for each variable, under its name.

    See Also
    --------
    quantile : Running quantiles along a dimension.
    climatology : Quantiles by time of year.

    References
    ----------
    Parzen, E. (1962). On estimation of a probability density function and mode. *The Annals of
    Mathematical Statistics* 33, 1065-1076.

    Scott, D. W. (1992). *Multivariate Density Estimation*. Wiley.

    Silverman, B. W. (1986). *Density Estimation for Statistics and Data Analysis*. Chapman and
    Hall.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> da = xr.DataArray([0.0, 1.0], dims="time")
    >>> da.smooth.kde("time", 1, kernel="epanechnikov", at=[0, 0.5, 2]).values.round(4).tolist()
    [0.375, 0.5625, 0.0]
    """
    by_variable = {"bandwidth": bandwidth, "at": at, "bounds": bounds, "circular": circular}
    return densities(obj, dim, variables, by_variable, kernel, weights, keep_attrs)
