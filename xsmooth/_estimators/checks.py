"""What inference asks of its data."""

from typing import Any

import xarray as xr

from .._xarray.problem import Problem
from .._xarray.spatial_domain import SpatialDomain


def check_real_array(array: Any, function: str) -> None:
    if not isinstance(array, xr.DataArray):
        raise TypeError(
            f"{function} takes one DataArray, not a {type(array).__name__}; "
            "pick a variable, as in ds['tas']"
        )
    if array.dtype.kind == "c":
        raise TypeError(
            f"{function} needs real data, not {array.dtype}; pass .real and .imag in turn"
        )


def check_noise(problem: Problem, correlated: bool) -> None:
    if correlated and isinstance(problem.domain, SpatialDomain):
        raise ValueError(
            "noise='auto' and 'ar1' are correlation along one line, with no meaning across several "
            "dimensions. Pass noise='white' if the errors of neighbouring cells are independent; "
            "if they are not, bands come out too narrow and chosen bandwidths too small"
        )
