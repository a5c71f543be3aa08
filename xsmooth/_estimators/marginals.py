"""The keywords of `kde`, checked for one variable."""

import numbers
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from .._model.support import Support
from .._xarray.angles import angle_range, circular_period
from .._xarray.bounds import read_bounds
from .._xarray.cf import bare
from .._xarray.keywords import check_circular
from .._xarray.quantities import in_units_of

_RULES = ("scott", "silverman")


@dataclass(frozen=True)
class Marginal:
    """One variable of a density, with its own checked keywords."""

    array: xr.DataArray
    #: The result's dimension for it.
    dim: Hashable
    bandwidth: str | xr.DataArray
    at: np.ndarray | None
    support: Support

    @classmethod
    def of(
        cls, array: xr.DataArray, dim: Hashable, bandwidth: Any, at: Any, bounds: Any, circular: Any
    ) -> "Marginal":
        if array.dtype.kind not in "biuf":
            raise TypeError(f"a density needs real numbers, not {array.dtype}; convert them first")
        bandwidth = "scott" if bandwidth is None else in_units_of(array, bandwidth, "bandwidth")
        if isinstance(bandwidth, numbers.Real) and not isinstance(bandwidth, bool):
            bandwidth = xr.DataArray(
                positive_bandwidths(np.asarray(bandwidth, float), allow_nan=False)
            )
        elif not isinstance(bandwidth, xr.DataArray) and not (
            isinstance(bandwidth, str) and bandwidth in _RULES
        ):
            raise (ValueError if isinstance(bandwidth, str) else TypeError)(
                f"bandwidth={bandwidth!r} must be one of {_RULES}, a number in the units of the "
                "values, or a DataArray of such numbers"
            )
        if at is not None:
            at = np.array(in_units_of(array, at, "at"))
            if at.dtype.kind not in "iuf" or at.ndim > 1 or not np.isfinite(at).all():
                raise ValueError(f"at={at!r} must be one list of finite numbers")
        check_circular(circular)
        return cls(array, dim, bandwidth, at, _support(array, bounds, circular))


def positive_bandwidths(bandwidths: np.ndarray, allow_nan: bool = True) -> np.ndarray:
    bad = ~((bandwidths > 0) & (bandwidths < np.inf)) & ~(np.isnan(bandwidths) & allow_nan)
    if bad.any():
        raise ValueError(f"bandwidth={bandwidths[bad][0]} must be positive and finite")
    return bandwidths


def _passes(array: xr.DataArray, limit: float) -> bool:
    """Whether data in memory has a value above `limit`. Lazy data needs `at`, and so no range."""
    return array.chunks is None and bool((bare(array) > limit).any())


def _support(array: xr.DataArray, bounds: Any, circular: Any) -> Support:
    if bounds is None:
        if not (period := circular_period(array, circular)):
            return Support()
        is_signed = angle_range(array, period).lowest < 0 and not _passes(array, period / 2)
        low = -period / 2 if is_signed else 0.0
        return Support(low, low + period, wraps=True)
    if circular:
        raise ValueError(f"angles have no bounds; give bounds={bounds!r} or circular, not both")
    low, high = read_bounds(bounds, array)
    if low == high:
        raise ValueError(f"bounds={bounds!r} leave no room for a density; give low below high")
    return Support(low, high)
