"""The range that a user holds estimates to."""

import math
import numbers
from typing import Any

import numpy as np
import xarray as xr

from .problem import Problem
from .quantities import in_units_of

Range = tuple[float, float]
_UNBOUNDED = -math.inf, math.inf


def read_bounds(given: Any, array: xr.DataArray) -> Range:
    """Two ends in the array's own units, infinite where they are None."""
    message = f"bounds={given!r} must be (low, high) with low <= high; either may be None"
    ends = list(given) if np.iterable(given) else []
    if len(ends) != 2:
        raise TypeError(message)
    ends = [one.data if isinstance(one, xr.DataArray) else one for one in ends]
    low, high = (
        default if end is None else in_units_of(array, end, "bounds")
        for end, default in zip(ends, _UNBOUNDED, strict=True)
    )
    if not (isinstance(low, numbers.Real) and isinstance(high, numbers.Real)):
        raise TypeError(message)
    if not float(low) <= float(high):
        raise ValueError(message)
    return float(low), float(high)


def find_bounds(problem: Problem, deriv: int = 0) -> Range | None:
    """The variable's bounds, for estimates that are derivatives of this order."""
    array, given = problem.array, problem.for_variable(problem.options.bounds)
    if given is None or (bounds := read_bounds(given, array)) == _UNBOUNDED:
        return None
    if deriv:
        raise ValueError(
            f"bounds limit the values, but deriv={deriv} asks for a derivative; leave them out, "
            "or clip the derivative itself with .clip()"
        )
    if problem.fit.circular or array.dtype.kind == "c":
        raise ValueError(
            f"{problem.label} holds {'angles' if problem.fit.circular else 'complex numbers'}, "
            "which have no order to be bounded in; give bounds for other variables only, as in "
            "bounds={'rain': (0, None)}"
        )
    return bounds


def clip(estimate: xr.Variable, bounds: Range | None) -> xr.Variable:
    return estimate if bounds is None else estimate.copy(data=estimate.data.clip(*bounds))
