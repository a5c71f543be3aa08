"""Running quantiles."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import xarray as xr

from .._estimators.quantile import Levels
from .._model.axis import AxisGeometry
from .._model.options import Fit
from .._xarray.apply import Data
from .._xarray.keywords import make_request
from .._xarray.metric import check_one_line
from .._xarray.problem import Problem, solve
from .smoothers import Bandwidth, KernelLike, Length


def quantile(
    obj: Data,
    dim: Hashable,
    bandwidth: Bandwidth | None = None,
    *,
    q: float | Sequence[float] | np.ndarray,
    neighbors: int | None = None,
    degree: Literal[0] = 0,
    kernel: KernelLike = "epanechnikov",
    deriv: Literal[0] = 0,
    datetime_unit: str = "D",
    weights: xr.DataArray | None = None,
    iterations: Literal[0] = 0,
    period: Length | bool | None = None,
    circular: float | bool | None = None,
    at: Any = None,
    fill_gaps: bool = False,
    max_gap: Length | None = None,
    extrapolate: bool = False,
    min_periods: int = 1,
    use_coordinate: bool | Hashable | xr.DataArray = True,
    keep_attrs: bool | None = None,
) -> Data:
    """Take kernel-weighted quantiles of the window around every point.

    A quantile is the smallest value whose cumulative weight reaches `q`, or the mean of two where
    `q` is met exactly. The uniform kernel and ``q=0.5`` give the running median.

    Parameters
    ----------
    obj : DataArray, Dataset or DataTree
        The data. Variables without `dim`, text, CF bounds and flags pass through untouched.
    dim : hashable
        The dimension to run along.
    bandwidth : number, duration or DataArray
        The half-width of the window, or sigma of the Gaussian kernel.
    q : number or list of them
        From 0 to 1. A list gives a new first dimension, ``quantile``.
    degree, deriv, iterations : 0
        A quantile has no polynomial, and needs no robust passes.
    circular : False, optional
        Angles have no order, so CF directions are refused unless this is False.
    neighbors, kernel, weights, period, at, fill_gaps, max_gap, extrapolate : optional
        As in `local_poly`.
    min_periods, use_coordinate, keep_attrs, datetime_unit : optional
        As in `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        float32 for float32 data, float64 for all else.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> da = xr.DataArray([1, 2, 99, 4, 5], dims="x")
    >>> da.smooth.quantile("x", 1, q=0.5, kernel="uniform").values.tolist()
    [1.5, 2.0, 4.0, 5.0, 4.5]
    """
    levels = Levels.of(q)
    for name, value in {"degree": degree, "deriv": deriv, "iterations": iterations}.items():
        if value != 0:
            raise ValueError(
                f"{name}={value!r} must be 0, since a quantile fits no polynomial; leave it out, "
                "or pass the result on to local_poly"
            )
    request = make_request(
        dim, bandwidth, neighbors=neighbors, degree=0, kernel=kernel, datetime_unit=datetime_unit,
        weights=weights, period=period, circular=circular, at=at, fill_gaps=fill_gaps,
        max_gap=max_gap, extrapolate=extrapolate, min_periods=min_periods,
        use_coordinate=use_coordinate, keep_attrs=keep_attrs,
    )  # fmt: skip
    check_one_line(request, "quantile")

    def estimate(problem: Problem) -> Any:
        return levels.run(problem, partial(_quantile_block, levels.values), "quantile")

    return solve(obj, request, estimate, levels.coordinate)


def _quantile_block(
    q: tuple[float, ...],
    values: np.ndarray,
    weights: np.ndarray | None,
    layout: AxisGeometry,
    fit: Fit,
    threads: int,
) -> np.ndarray:
    from .._numba.quantile.running import quantiles  # Numba loads on first use.

    return quantiles(values, weights, layout, fit, threads, q=q)
