"""The classic smoothers, each a choice of `local_poly`'s keywords."""

import numbers
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypedDict, Unpack

import xarray as xr

from .._model.kernels import BOX_WITH_HALVED_ENDS
from .._xarray.apply import Data, map_nodes
from .._xarray.keywords import HIGHEST_DEGREE, Options, make_request, plain_length, whole_number
from .._xarray.time import as_duration
from .smoothers import Bandwidth, Dim, KernelLike, Length, smooth


class _Common(TypedDict, total=False):
    weights: xr.DataArray | None
    period: Length | bool | Mapping[Any, Length | bool] | None
    circular: float | bool | None
    at: Any
    fill_gaps: bool
    max_gap: Length | None
    extrapolate: bool
    use_coordinate: bool | Hashable | Sequence[Hashable] | xr.DataArray
    keep_attrs: bool | None


class _Average(_Common, total=False):
    iterations: int
    min_periods: int


class _Savgol(_Average, total=False):
    datetime_unit: str


class _Lowess(_Common, total=False):
    bandwidth: Bandwidth | None
    deriv: int | Mapping[Any, int]
    datetime_unit: str
    min_periods: int


def _request(name: str, allowed: Any, options: Mapping[str, Any], **fixed: Any) -> Options:
    if unknown := [key for key in options if key not in allowed.__annotations__]:
        raise TypeError(
            f"{name} does not take {unknown[0]!r}. Its other keywords are "
            f"{sorted(allowed.__annotations__)}; local_poly takes them all"
        )
    return make_request(**fixed, **options)


def nadaraya_watson(
    obj: Data,
    dim: Dim,
    bandwidth: Bandwidth | None = None,
    *,
    kernel: KernelLike = "epanechnikov",
    neighbors: int | str | None = None,
    **options: Unpack[_Average],
) -> Data:
    """The kernel average: `local_poly` at degree 0. It never leaves the range of its window.

    The arguments, and the further `options`, are those of `local_poly`.

    Examples
    --------
    >>> import numpy as np, xarray as xr, xsmooth
    >>> da = xr.DataArray([2, 4, np.nan, 8, 10], dims="x")
    >>> da.smooth.nadaraya_watson("x", 1, kernel="uniform").values.tolist()
    [3.0, 3.0, nan, 9.0, 9.0]
    """
    window = {"dim": dim, "bandwidth": bandwidth, "neighbors": neighbors, "kernel": kernel}
    return smooth(obj, _request("nadaraya_watson", _Average, options, degree=0, **window))


def gaussian(
    obj: Data,
    dim: Dim,
    bandwidth: Bandwidth | None = None,
    *,
    neighbors: int | str | None = None,
    **options: Unpack[_Average],
) -> Data:
    """The Gaussian average, with `bandwidth` as sigma, cut at 4 sigma.

    Away from ends and gaps it is SciPy's ``gaussian_filter(radius=floor(4 * sigma))``. The
    arguments, and the further `options`, are those of `local_poly`.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> xr.DataArray([0, 0, 1, 0, 0], dims="x").smooth.gaussian("x", 1).values.round(3).tolist()
    [0.077, 0.257, 0.403, 0.257, 0.077]
    """
    window = {"dim": dim, "bandwidth": bandwidth, "neighbors": neighbors, "kernel": "gaussian"}
    return smooth(obj, _request("gaussian", _Average, options, degree=0, **window))


def knn(
    obj: Data,
    dim: Dim,
    neighbors: int | str,
    *,
    bandwidth: Bandwidth | None = None,
    **options: Unpack[_Average],
) -> Data:
    """The mean of the nearest `neighbors` valid samples, and of any that tie with the last.

    The arguments, and the further `options`, are those of `local_poly`.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> xr.DataArray([0, 3, 6, 0], dims="x").smooth.knn("x", 3).values.round(6).tolist()
    [3.0, 3.0, 3.0, 3.0]
    """
    window = {"dim": dim, "bandwidth": bandwidth, "neighbors": neighbors, "kernel": "uniform"}
    return smooth(obj, _request("knn", _Average, options, degree=0, **window))


def lowess(
    obj: Data,
    dim: Dim,
    frac: float = 2 / 3,
    *,
    neighbors: int | str | None = None,
    degree: int = 1,
    iterations: int = 3,
    **options: Unpack[_Lowess],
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
    **options
        Further keywords of `local_poly`.

    Examples
    --------
    >>> import numpy as np, xarray as xr, xsmooth
    >>> da = xr.DataArray(np.where(np.arange(40) == 20, 9999, 20), dims="x")
    >>> da.smooth.lowess("x", frac=0.3)[19:22].values.round(6).tolist()
    [20.0, 20.0, 20.0]
    """
    if isinstance(frac, bool) or not isinstance(frac, numbers.Real) or not 0 < float(frac) <= 1:
        raise ValueError(
            f"frac={frac!r} must be above 0 and at most 1; for a number of samples use neighbors, "
            "and for a distance local_poly's bandwidth"
        )
    request = _request(
        "lowess", _Lowess, options, dim=dim, neighbors=neighbors, degree=degree, kernel="tricube",
        iterations=iterations, _fraction=float(frac) if neighbors is None else 0.0,
    )  # fmt: skip
    return smooth(obj, request)


def savgol(
    obj: Data,
    dim: Hashable,
    window_length: int,
    polyorder: int,
    *,
    deriv: int = 0,
    **options: Unpack[_Savgol],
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
    polyorder : int
        The degree of the polynomial, below `window_length`.
    deriv : int, default 0
        The order of the derivative to return.
    **options
        Further keywords of `local_poly`.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> da = xr.DataArray([0, 0, 35, 0, 0], dims="x")
    >>> da.smooth.savgol("x", 5, 2).values.round(6).tolist()
    [-3.0, 12.0, 17.0, 12.0, -3.0]
    """
    span = whole_number(window_length, "window_length", 1)
    if not span % 2:
        raise ValueError(f"window_length={span} must be odd, to centre it; use {span + 1}")
    degree = whole_number(polyorder, "polyorder", 0, min(span - 1, HIGHEST_DEGREE))
    request = _request(
        "savgol", _Savgol, options, dim=dim, degree=degree, kernel="uniform", deriv=deriv,
        _span=span,
    )  # fmt: skip
    _refuse_several(request, "savgol")

    def of_node(node: xr.DataArray | xr.Dataset) -> xr.DataArray | xr.Dataset:
        if span > (length := node.sizes.get(request.dim, span)):
            raise ValueError(
                f"window_length={span} is longer than the {length} positions along "
                f"{request.dim!r}; shorten it"
            )
        return smooth(node, request)  # type: ignore[type-var]

    return map_nodes(obj, [request.dim], of_node)


def running_mean(
    obj: Data,
    dim: Hashable,
    window: int | Length,
    *,
    align: Literal["center", "trailing"] = "center",
    min_periods: int | None = None,
    **options: Unpack[_Common],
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
    **options
        Further keywords of `local_poly`.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> xr.DataArray([0, 4, 0, 8], dims="x").smooth.running_mean("x", 2).values.tolist()
    [nan, 2.0, 3.0, nan]
    """
    if align not in ("center", "trailing"):
        raise ValueError(f"align={align!r} must be 'center' or 'trailing'")
    width = plain_length(window)
    if as_duration(width) is None:
        if isinstance(width, str):
            raise ValueError(f"window={width!r} must be a number of steps or a duration like '30D'")
        width = whole_number(width, "window", 1)
    request = _request(
        "running_mean", _Common, options, dim=dim, bandwidth=width, degree=0,
        kernel=BOX_WITH_HALVED_ENDS if align == "center" else "uniform",
        min_periods=1 if min_periods is None else min_periods,
    )  # fmt: skip
    _refuse_several(request, "running_mean")
    fit = replace(request.fit, enclose=request.fit.enclose and align == "center")
    needed = None if min_periods is None else request.min_periods
    return smooth(obj, replace(request, fit=fit, align=align, min_periods=needed))


def _refuse_several(request: Options, name: str) -> None:
    if isinstance(request.dim, list | tuple) or isinstance(request.use_coordinate, list | tuple):
        raise ValueError(
            f"{name} works along one dimension; call it once for each, or use local_poly"
        )
