"""Choosing a bandwidth, and saying how sure a fit is."""

import inspect
import numbers
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, overload

import xarray as xr

from .._estimators import bandwidth as choosing
from .._estimators import fit as judging
from .._estimators import spatial_inference as across
from .._model.inference_options import FLAGS, PER_SAMPLE, PER_SERIES, PER_TARGET, Band
from .._xarray.apply import Data, map_nodes
from .._xarray.axis_domain import AxisDomain
from .._xarray.keywords import Options, flag, make_request
from .._xarray.metric import is_spatial, smoothed_dims
from .._xarray.problem import Problem
from .._xarray.trees import by_variable, variables_of
from .smoothers import Bandwidth, Dim, Length, local_poly

Noise = Literal["ar1", "white"]


@overload
def select_bandwidth(obj: xr.DataArray, dim: Dim, **options: Any) -> xr.Dataset: ...
@overload
def select_bandwidth(obj: xr.Dataset | xr.DataTree, dim: Dim, **options: Any) -> xr.DataTree: ...
def select_bandwidth(
    obj: xr.DataArray | xr.Dataset | xr.DataTree,
    dim: Dim,
    *,
    candidates: Iterable[Length] | None = None,
    criterion: Literal["gcv", "aicc", "loo"] = "gcv",
    noise: Noise = "ar1",
    per_series: bool = False,
    **options: Any,
) -> xr.Dataset | xr.DataTree:
    """Choose the bandwidth of `local_poly` by cross-validation.

    The choice is the best for the curve's values, whatever `deriv` is. Lazy data stays lazy, and
    each chunk is read once. One choice for all series warns if it is `at_limit`.

    Parameters
    ----------
    obj : DataArray, Dataset or DataTree
        Real data. Several variables give a DataTree, with each one's result under its name.
    dim : hashable or list of them
        The dimension to smooth along, or several, which need ``noise="white"``.
    candidates : list of numbers, durations, lengths or dicts, optional
        By default three to an octave, from a few steps to the length of the axis.
    criterion : "gcv", "aicc" or "loo", default "gcv"
        Generalised cross-validation or, with ``noise="white"``, the corrected Akaike criterion or
        the exact mean squared leave-one-out error.
    noise : "ar1" or "white", default "ar1"
        "ar1" allows for serially correlated noise, which "white" mistakes for signal.
    per_series : bool, default False
        Give a map of bandwidths instead of one for all series.
    **options
        The keywords of `local_poly`, such as `degree`, `kernel` and `weights`.

    Returns
    -------
    Dataset
        ``bandwidth``, which `local_poly` takes as it is; ``score`` along ``candidate``, the lower
        the better; and ``at_limit``, true for a choice at an end of the usable candidates or from
        a series that is too short.

    Examples
    --------
    >>> x = np.arange(400.0)
    >>> noise = np.random.default_rng(0).normal(size=400)
    >>> da = xr.DataArray(3 * np.sin(x / 30) + noise, coords={"x": x})
    >>> choice = da.smooth.select_bandwidth("x", candidates=[3, 25, 200])
    >>> float(choice.bandwidth), bool(choice.at_limit)
    (25.0, False)
    """
    correlated = _one_of(noise, "noise", ("ar1", "white")) == "ar1"
    if _one_of(criterion, "criterion", ("gcv", "aicc", "loo")) != "gcv" and correlated:
        raise ValueError(
            f"criterion={criterion!r} assumes independent noise; add noise='white', or use 'gcv'"
        )
    names = ("candidate", "bandwidth", "score", "at_limit")
    request = _ask("select_bandwidth", dim, "auto", options)
    per_series = flag(per_series, "per_series")
    listed = None if candidates is None else choosing.list_candidates(candidates)

    def of_array(array: xr.DataArray) -> xr.Dataset:
        choosing.check_judgeable(array, "select_bandwidth", names)
        if is_spatial(array, replace(request, bandwidth=listed and listed[0])):
            return across.select(array, request, listed, criterion, correlated, per_series)
        return choosing.select(_pose(array, request), listed, criterion, correlated, per_series)

    return by_variable(obj, request, of_array)


@overload
def fit(
    obj: xr.DataArray, dim: Dim, bandwidth: Bandwidth | None = None, **options: Any
) -> xr.Dataset: ...
@overload
def fit(
    obj: xr.Dataset | xr.DataTree, dim: Dim, bandwidth: Bandwidth | None = None, **options: Any
) -> xr.DataTree: ...
def fit(
    obj: xr.DataArray | xr.Dataset | xr.DataTree,
    dim: Dim,
    bandwidth: Bandwidth | None = None,
    *,
    level: float = 0.95,
    interval: Literal["pointwise", "simultaneous"] = "pointwise",
    noise: Noise = "ar1",
    **options: Any,
) -> xr.Dataset | xr.DataTree:
    """The estimate of `local_poly`, with its confidence band and diagnostics.

    The band is for the true curve as this window smooths it; ``bias`` estimates how far that
    lies from the curve itself. Lazy data stays lazy.

    Parameters
    ----------
    obj : DataArray, Dataset or DataTree
        Real data. Several variables give a DataTree, with each one's result under its name.
    dim : hashable or list of them
        The dimension to smooth along, or several, which need ``noise="white"``.
    bandwidth : number, duration, DataArray or "auto"
        As for `local_poly`.
    level : float, default 0.95
        The confidence level, between 0 and 1.
    interval : "pointwise" or "simultaneous", default "pointwise"
        Whether the band covers each point of a series' curve, or all of it at once.
    noise : "ar1" or "white", default "ar1"
        "ar1" estimates each series' serial correlation; "white" assumes none, as R's ``loess``.
    **options
        The keywords of `local_poly`. `weights` are inverse variances. With `deriv`, the estimate,
        band and bias are the derivative's, and all else is the value's.

    Returns
    -------
    Dataset
        At each target: ``estimate``, ``stderr``, ``lower``, ``upper``, ``pvalue`` (pointwise,
        against zero) and ``bias``. At each sample: ``residual``, ``leverage`` and, for a robust
        fit, ``robustness_weight``; if `at` takes over `dim`, these lie along ``<dim>_sample``.
        For each series: ``sigma``, ``phi``, ``dof``, and the flags ``at_limit`` (phi is at its
        cap) and ``too_short``, either of which also warns.

    Examples
    --------
    >>> x = np.arange(400.0)
    >>> noise = np.random.default_rng(0).normal(size=400)
    >>> da = xr.DataArray(0.05 * x + noise, coords={"x": x})
    >>> slope = da.smooth.fit("x", 100, deriv=1).sel(x=200)
    >>> bool(slope.lower < 0.05 < slope.upper), bool(slope.pvalue < 0.001)
    (True, True)
    """
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        error = ValueError if isinstance(level, numbers.Real) else TypeError
        raise error(f"level={level!r} must be a number between 0 and 1, such as 0.95")
    band = Band(
        float(level),
        _one_of(interval, "interval", ("pointwise", "simultaneous")) == "simultaneous",
        _one_of(noise, "noise", ("ar1", "white")) == "ar1",
    )
    names = PER_TARGET + PER_SAMPLE + PER_SERIES + FLAGS
    request = _ask("fit", dim, bandwidth, options)

    def of_array(array: xr.DataArray) -> xr.Dataset:
        choosing.check_judgeable(array, "fit", names)
        if is_spatial(array, request):
            return across.judge(array, request, band)
        return judging.judge(choosing.settle_bandwidth(_pose(array, request)), band)

    return by_variable(obj, request, of_array)


def equivalent_kernel(
    obj: Data, dim: Dim, bandwidth: Bandwidth | None = None, *, at: Any, **options: Any
) -> Data:
    """The weight that each sample has in the estimates at some targets.

    Parameters
    ----------
    obj : DataArray, Dataset or DataTree
        Real data. Only its gaps matter, unless the fit is robust or the bandwidth is "auto".
    dim : hashable or list of them
        The dimension to smooth along, or several.
    bandwidth : number, duration, DataArray or "auto"
        As for `local_poly`.
    at : array-like or dict
        The targets, as coordinate values.
    **options
        The keywords of `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        Float64 weights along ``target`` and the data's dimensions: 0 at missing samples, and NaN
        throughout for a target with no estimate. Times the data, they sum to the estimate.

    Examples
    --------
    >>> da = xr.DataArray(np.zeros(5), coords={"x": np.arange(5)})
    >>> da.smooth.equivalent_kernel("x", 2, at=[2]).values.round(3).tolist()
    [[0.0, 0.3, 0.4, 0.3, 0.0]]
    """
    if at is None:
        raise ValueError("at=None names no targets; give coordinate values, as in at=da[dim][:3]")
    request = _ask("equivalent_kernel", dim, bandwidth, options | {"at": at})

    def of_node(node: xr.DataArray | xr.Dataset) -> xr.DataArray | xr.Dataset:
        if isinstance(node, xr.Dataset):
            return xr.Dataset({name: of_node(one) for name, one in variables_of(node, request)})
        choosing.check_judgeable(node, "equivalent_kernel", ["target"])
        if is_spatial(node, request):
            return across.kernels(node, request)
        return judging.kernels(choosing.settle_bandwidth(_pose(node, request)))

    return map_nodes(obj, smoothed_dims(request), of_node)


def _one_of(value: Any, name: str, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name}={value!r} is unknown; use one of {list(choices)}")
    return value


def _pose(obj: xr.DataArray, request: Options) -> Problem:
    return Problem(obj, AxisDomain.of(obj, request))


def _ask(function: str, dim: Dim, bandwidth: Any, options: dict) -> Options:
    known = list(inspect.signature(local_poly).parameters)[3:]
    for name in options.keys() - known:
        raise TypeError(f"{function} has no keyword {name!r}; beside its own it takes {known}")
    return make_request(dim, bandwidth, **options)
