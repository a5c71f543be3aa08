"""What several methods ask of their call and their data."""

from collections.abc import Iterable
from typing import Any

import xarray as xr

from .._xarray.axis_domain import AxisDomain
from .._xarray.keywords import Options
from .._xarray.problem import Problem
from .._xarray.spatial_domain import SpatialDomain

#: The samples or targets of one series. Inference holds tens of arrays of that length at once.
LONGEST_SERIES = 25_000_000


def check_real_array(array: Any, function: str) -> None:
    if not isinstance(array, xr.DataArray):
        raise TypeError(
            f"{function} takes one DataArray, not a {type(array).__name__}; "
            "pick a variable, as in ds['tas']"
        )
    if array.dtype.kind == "c":
        raise TypeError(
            f"{function} needs real data, not {array.dtype}; give it real numbers, such as abs(), "
            "or .real and .imag in turn"
        )


def check_noise(problem: Problem, correlated: bool) -> None:
    if correlated and isinstance(problem.domain, SpatialDomain):
        raise ValueError(
            "noise='auto' and 'ar1' are correlation along one line, with no meaning across several "
            "dimensions. Pass noise='white' if the errors of neighbouring cells are independent; "
            "if they are not, bands come out too narrow and chosen bandwidths too small"
        )


def check_one_line(options: Options, method: str, advice: str = "give one name") -> None:
    """For the methods that have no form in several dimensions. See also `single_axis`."""
    several = {"dim": options.dim, "use_coordinate": options.use_coordinate}
    given = [f"{key}={one!r:.60}" for key, one in several.items() if isinstance(one, list | tuple)]
    refusal = f"{method} runs along one dimension and one coordinate, so it takes no"
    if given:
        raise ValueError(f"{refusal} {given[0]}; {advice}")
    if options.fit.window.enclosing:
        raise ValueError(f"{refusal} enclosing neighbors; give a bandwidth or a number of them")


def single_axis(problem: Problem, method: str) -> AxisDomain:
    """The domain of such a method. It takes the data to show that a length spans the sphere."""
    if not isinstance(problem.domain, AxisDomain):
        options = problem.options
        if options.bandwidth is None or options.is_auto:
            raise ValueError(
                f"{method} runs along one coordinate, but the neighbours along {options.dim!r} "
                "are those on a map; use local_poly, name a coordinate with use_coordinate, or "
                "count rows with use_coordinate=False"
            )
        raise ValueError(
            f"{method} runs along one coordinate, but bandwidth={options.bandwidth!r} is a "
            f"distance on a map; use local_poly, or name a coordinate along {options.dim!r} with "
            "use_coordinate and give the bandwidth in its units"
        )
    return problem.domain


def check_length(problem: Problem, function: str) -> None:
    if (size := max(problem.samples, problem.targets)) > LONGEST_SERIES:
        raise ValueError(
            f"{function} takes up to {LONGEST_SERIES:,} samples or targets along "
            f"{problem.options.dim!r}, not {size:,}; coarsen the data, or fit it in pieces"
        )


def refuse_taken_names(problem: Problem, function: str, names: Iterable[str]) -> None:
    """Refuse data, or targets, that use a name which the result needs."""
    array, names = problem.array, set(names)
    if taken := [name for name in (*array.dims, *array.coords) if name in names]:
        way = f"rename the data's first, as in .rename({taken[0]}='{taken[0]}_')"
        raise ValueError(f"the result of {function} has a {taken[0]!r} of its own; {way}")
    if taken := [name for name in problem.domain.target_names if name in names]:
        raise ValueError(
            f"the result of {function} has a {taken[0]!r} of its own; give at another key"
        )
