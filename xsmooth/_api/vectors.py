"""The curl and the divergence of a vector on the sphere."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import xarray as xr

from .._estimators.vectors import differentiate
from .._xarray.keywords import parse_options
from .types import (
    Bandwidth,
    Coordinates,
    Dim,
    KernelLike,
    Neighbors,
    Periods,
    Weights,
    array_per_dataset,
)


@array_per_dataset
def curl(
    obj: xr.Dataset | xr.DataTree,
    dim: Dim,
    bandwidth: Bandwidth | None = None,
    *,
    vector: tuple[Hashable, Hashable] | None = None,
    neighbors: Neighbors | None = None,
    degree: int = 1,
    kernel: KernelLike = "epanechnikov",
    weights: Weights | None = None,
    iterations: int = 0,
    period: Periods | None = None,
    at: Any = None,
    fill_gaps: bool = False,
    extrapolate: bool = False,
    min_periods: int = 1,
    mask: xr.DataArray | None = None,
    use_coordinate: Coordinates = True,
    keep_attrs: bool | None = None,
) -> xr.DataArray | xr.DataTree:
    """The vertical curl of a smoothed vector: the relative vorticity of a wind or current.

    It is that of the local fit, with the sphere's metric terms, and holds at the poles too.

    Parameters
    ----------
    obj : Dataset or DataTree
        Data with both components, at the same latitudes and longitudes.
    dim, bandwidth
        As in `local_poly`, on the sphere.
    vector : pair of names, optional
        The eastward and the northward component. By default, the one pair whose CF standard names
        say so.
    neighbors, degree, kernel, weights, iterations, period, at, fill_gaps
        As in `local_poly`.
    extrapolate, min_periods, mask, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray or DataTree
        In the components' units per metre. A tree has it in each node that had the vector, and
        nothing else.

    See Also
    --------
    divergence : The horizontal divergence of the same fit.
    local_poly : The smoothed components themselves.

    References
    ----------
    Swarztrauber, P. N. (1981). The approximation of vector functions and their derivatives on the
    sphere. *SIAM Journal on Numerical Analysis* 18, 191-210.

    Examples
    --------
    Air that turns with the globe's axis at 1e-5 radians a second has twice that at the pole.

    >>> import numpy as np, xarray as xr, xsmooth
    >>> ds = xr.Dataset(coords={"lat": np.arange(-90, 91, 2), "lon": np.arange(0, 360, 2)})
    >>> ds["u"] = 63.71 * np.cos(np.radians(ds.lat)) * xr.ones_like(ds.lon)
    >>> ds["v"] = 0 * ds.u
    >>> found = ds.smooth.curl(["lat", "lon"], "500km", vector=("u", "v"))
    >>> print(f"{found.sel(lat=90, lon=0):.1e}")
    2.0e-05
    """
    return differentiate(obj, "curl", vector, parse_options(locals()))


@array_per_dataset
def divergence(
    obj: xr.Dataset | xr.DataTree,
    dim: Dim,
    bandwidth: Bandwidth | None = None,
    *,
    vector: tuple[Hashable, Hashable] | None = None,
    neighbors: Neighbors | None = None,
    degree: int = 1,
    kernel: KernelLike = "epanechnikov",
    weights: Weights | None = None,
    iterations: int = 0,
    period: Periods | None = None,
    at: Any = None,
    fill_gaps: bool = False,
    extrapolate: bool = False,
    min_periods: int = 1,
    mask: xr.DataArray | None = None,
    use_coordinate: Coordinates = True,
    keep_attrs: bool | None = None,
) -> xr.DataArray | xr.DataTree:
    """The horizontal divergence of a smoothed vector, such as a wind or a flux.

    It is that of the local fit, with the sphere's metric terms, and holds at the poles too.

    Parameters
    ----------
    obj : Dataset or DataTree
        Data with both components, at the same latitudes and longitudes.
    dim, bandwidth
        As in `local_poly`, on the sphere.
    vector : pair of names, optional
        The eastward and the northward component. By default, the one pair whose CF standard names
        say so.
    neighbors, degree, kernel, weights, iterations, period, at, fill_gaps
        As in `local_poly`.
    extrapolate, min_periods, mask, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray or DataTree
        In the components' units per metre. A tree has it in each node that had the vector, and
        nothing else.

    See Also
    --------
    curl : The vertical curl of the same fit.
    local_poly : The smoothed components themselves.

    References
    ----------
    Swarztrauber, P. N. (1981). The approximation of vector functions and their derivatives on the
    sphere. *SIAM Journal on Numerical Analysis* 18, 191-210.

    Examples
    --------
    A northward flow converges on the pole.

    >>> import numpy as np, xarray as xr, xsmooth
    >>> ds = xr.Dataset(coords={"lat": np.arange(-90, 91, 2), "lon": np.arange(0, 360, 2)})
    >>> ds["v"] = 63.71 * np.cos(np.radians(ds.lat)) * xr.ones_like(ds.lon)
    >>> ds["u"] = 0 * ds.v
    >>> found = ds.smooth.divergence(["lat", "lon"], "500km", vector=("u", "v"))
    >>> print(f"{found.sel(lat=90, lon=0):.1e}")
    -2.0e-05
    """
    return differentiate(obj, "divergence", vector, parse_options(locals()))
