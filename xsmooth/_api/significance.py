"""Significance when there are many tests."""

from __future__ import annotations

import xarray as xr

from .._estimators.false_discovery import adjust
from .types import Dim


def fdr(pvalue: xr.DataArray, dim: Dim | None = None) -> xr.DataArray:
    """Adjust p-values for the number of tests, by Benjamini and Hochberg's rule.

    Of the cells where the result is below 0.05, at most 5% are expected to be false discoveries.
    Lazy data stays lazy; each family of tests is gathered into one task.

    Parameters
    ----------
    pvalue : DataArray
        Numbers from 0 to 1. NaN, as over land, stays NaN and does not count as a test.
    dim : hashable or list of them, optional
        The dimensions that one family of tests spans; by default, all.

    Returns
    -------
    DataArray
        The adjusted p-values, with the same coordinates.

    See Also
    --------
    fit : Gives a p-value for each target.

    References
    ----------
    Benjamini, Y. and Hochberg, Y. (1995). Controlling the false discovery rate: a practical and
    powerful approach to multiple testing. *Journal of the Royal Statistical Society B* 57, 289-300.

    Wilks, D. S. (2016). "The stippling shows statistically significant grid points": how research
    results are routinely overstated and overinterpreted, and what to do about it. *Bulletin of the
    American Meteorological Society* 97, 2263-2273.

    Examples
    --------
    >>> from xsmooth import fdr
    >>> fdr(xr.DataArray([0.01, 0.04, np.nan, 0.6], dims="cell")).values.round(2).tolist()
    [0.03, 0.06, nan, 0.6]
    """
    return adjust(pvalue, dim)
