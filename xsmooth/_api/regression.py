"""Local regression on further terms beside the polynomial."""

from collections.abc import Hashable
from functools import partial
from typing import Any, Literal

import numpy as np
import xarray as xr

from .._estimators.regressors import annual_harmonics, users_terms
from .._model.axis import AxisGeometry
from .._model.options import Fit, result_dtype
from .._xarray.axis_domain import AxisDomain
from .._xarray.cf import result_attrs, with_units
from .._xarray.keywords import Options, whole_number
from .._xarray.metric import check_one_line
from .._xarray.problem import Problem
from .._xarray.trees import by_variable
from .smoothers import request_from
from .types import AnyData, Bandwidth, Coordinate, KernelLike, Length, Terms, dataset_per_variable

MOST_TERMS = 64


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
    datetime_unit: str = "D",
    weights: xr.DataArray | None = None,
    iterations: int = 0,
    period: Length | bool | None = None,
    circular: Literal[False] | None = None,
    at: Any = None,
    fill_gaps: bool = False,
    max_gap: Length | None = None,
    extrapolate: bool = False,
    min_periods: int = 1,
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
        New Year.
    deriv : int, default 0
        The order of the derivative that ``trend`` holds.
    at : array-like or dict, optional
        Other targets. They go with `harmonics` alone, since `terms` are unknown there.
    circular : False, optional
        CF directions are refused unless this is False.
    neighbors, degree, kernel, datetime_unit, weights, iterations, period, fill_gaps
        As in `local_poly`.
    max_gap, extrapolate, min_periods, use_coordinate, keep_attrs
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
    request = request_from(locals())
    check_one_line(request, "local_regression")
    pairs = whole_number(harmonics, "harmonics", 0, MOST_TERMS // 2)
    return by_variable(obj, request, partial(_regress, request, terms, pairs))


def _regress(request: Options, terms: Any, pairs: int, obj: xr.DataArray) -> xr.Dataset:
    problem = Problem(obj, AxisDomain.of(obj, request))
    given = users_terms(terms, problem)
    waves, waves_at = annual_harmonics(pairs, problem)
    _check(problem, list(given), list(waves))

    columns = given | waves
    data = problem.run(
        partial(_regress_block, waves_at),
        name="local_regression",
        dtype=result_dtype(problem.values.dtype),
        leading=(2 + len(columns),),
        extras=list(columns.values()),
        whole=request.at is not None,
    )
    trend = problem.label(data[1], squeeze=False)
    attrs = result_attrs(obj, {}) if request.keep_attrs else {}
    results = {
        "estimate": (trend.dims, with_units(data[0], obj, {}), attrs),
        "trend": trend,
        "coefficients": (("term", *trend.dims), data[2:]),
    }
    result = xr.Dataset(results).assign_coords(term=list(columns))
    return problem.axis.relabel(result)


def _check(problem: Problem, given: list[Hashable], waves: list[Hashable]) -> None:
    array = problem.array
    if array.dtype.kind == "c" and problem.fit.iterations:
        raise TypeError(
            f"iterations={problem.fit.iterations} needs real numbers here; "
            "fit .real and .imag one at a time"
        )
    if problem.fit.circular:
        raise ValueError(
            f"{array.name!r} holds angles, which cannot be a sum of terms; regress their sine and "
            "cosine, or pass circular=False to treat them as plain numbers"
        )
    if given and problem.axis.request.at is not None:
        raise ValueError(
            "terms are unknown at the targets of at; reindex the data and the terms to include "
            "those targets, and pass fill_gaps=True instead"
        )
    if len(given) + len(waves) > MOST_TERMS:
        raise ValueError(
            f"terms and harmonics make {len(given) + len(waves)} regressors; "
            f"give {MOST_TERMS} or fewer"
        )
    names = {"term", "estimate", "trend", "coefficients"}
    if taken := names & {*array.dims, *array.coords} or set(given) & set(waves):
        raise ValueError(f"the result needs the names {sorted(map(str, taken))}; rename yours")


def _regress_block(
    terms_at: list[np.ndarray] | None,
    values: np.ndarray,
    weights: np.ndarray | None,
    layout: AxisGeometry,
    fit: Fit,
    threads: int,
    *terms: np.ndarray,
) -> np.ndarray:
    from .._numba.regression.regress import regress  # Numba loads on first use.

    return regress(values, weights, layout, fit, threads, terms, terms_at)
