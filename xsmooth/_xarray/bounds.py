"""The range that a user holds estimates to."""

import math
import numbers

import xarray as xr

from .problem import Problem
from .units import in_units_of

Range = tuple[float, float]


def find_bounds(problem: Problem, deriv: int = 0) -> Range | None:
    """The variable's bounds in its own units, for estimates that are derivatives of this order."""
    array, given = problem.array, problem.for_variable(problem.options.bounds)
    if given is None:
        return None
    message = f"bounds={given!r} must be (low, high) with low <= high; either may be None"
    try:
        low, high = given
    except (TypeError, ValueError):
        raise TypeError(message) from None
    if low is None and high is None:
        return None
    ends = []
    for end, default in ((low, -math.inf), (high, math.inf)):
        end = end.data if isinstance(end, xr.DataArray) else end
        end = default if end is None else in_units_of(array, end, "bounds")
        if not isinstance(end, numbers.Real):
            raise TypeError(message)
        ends.append(float(end))
    if not ends[0] <= ends[1]:
        raise ValueError(message)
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
    return ends[0], ends[1]


def clip(estimate: xr.Variable, bounds: Range | None) -> xr.Variable:
    return estimate if bounds is None else estimate.copy(data=estimate.data.clip(*bounds))
