"""Linear trends and their significance."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Literal

import xarray as xr

from .._estimators.trend import fit_trend
from .._xarray.keywords import parse_options
from .types import AnyData, Coordinate, Harmonics, Noise, Terms, Weights, dataset_per_variable


@dataset_per_variable
def trend(
    obj: AnyData,
    dim: Hashable,
    *,
    datetime_unit: str | None = None,
    level: float = 0.95,
    noise: Noise = "auto",
    harmonics: Harmonics = "auto",
    terms: Terms | None = None,
    weights: Weights | None = None,
    circular: Literal[False] | None = None,
    use_coordinate: Coordinate = True,
) -> xr.Dataset | xr.DataTree:
    """The slope of one straight line through each series, with its confidence limits and p-value.

    The slope is that of least squares. Its error allows for correlated noise, for a variance that
    changes along the axis, and for the seasonal cycle. Lazy data stays lazy.

    Parameters
    ----------
    obj : DataArray, Dataset or DataTree
        Real data, with any gaps. Several variables give a DataTree, with each one's result under
        its name.
    dim : hashable
        The dimension to fit along. The result does not have it.
    datetime_unit : str, optional
        The unit of time that the slope is per, such as "year" or "decade". By default it is a day
        or, along numbers that count time (years, "days since"), their own unit.
    level : float, default 0.95
        The confidence level, between 0 and 1.
    noise : "auto", "ar1" or "white", default "auto"
        "auto" allows for whatever slow noise the residuals show, and "ar1" only for what their
        lag-1 correlation implies. "white" is ordinary or weighted least squares.
    harmonics : int or "auto", default "auto"
        The pairs of annual waves to fit beside the line. With ``noise="auto"``, "auto" takes up
        to three where a series spans two years, and two daily pairs in sub-daily data.
    terms : Dataset, DataArray or dict of them, optional
        Further regressors along `dim`, such as an El Nino index. A sample is valid only where all
        of them are finite.
    weights : DataArray, optional
        Inverse variances, up to a factor.
    circular : False, optional
        Angles are refused unless this is False.
    use_coordinate
        As in `local_poly`.

    Returns
    -------
    Dataset or DataTree
        ``slope`` with its ``stderr``, ``lower``, ``upper`` and ``pvalue`` (two-sided, against
        zero); ``mean``, the line at the middle of the axis; and the flags of `fit`, ``at_limit``
        and ``too_short``, either of which also warns.

    See Also
    --------
    fit : A trend that may bend, with its band.

    References
    ----------
    Lazarus, E., Lewis, D. J., Stock, J. H. and Watson, M. W. (2018). HAR inference:
    recommendations for practice. *Journal of Business and Economic Statistics* 36, 541-559.

    Andrews, D. W. K. and Monahan, J. C. (1992). An improved heteroskedasticity and autocorrelation
    consistent covariance matrix estimator. *Econometrica* 60, 953-966.

    Examples
    --------
    >>> time = xr.date_range("1980", periods=480, freq="MS")
    >>> years = np.arange(480) / 12
    >>> noise = np.random.default_rng(0).normal(scale=0.3, size=480)
    >>> da = xr.DataArray(0.02 * years + 10 * np.sin(2 * np.pi * years) + noise, {"time": time})
    >>> line = da.smooth.trend("time", datetime_unit="decade")
    >>> round(float(line.slope), 1), bool(line.pvalue < 0.001)
    (0.2, True)
    """
    options = parse_options(locals(), kernel="uniform", deriv=1, period=False, unwrap=True)
    return fit_trend(obj, options, level, noise, harmonics, terms)
