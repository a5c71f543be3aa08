"""Give an estimator's outputs their units, attributes and coordinates."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import xarray as xr

from .cf import estimate_attrs, without_ranges
from .problem import Problem
from .units import Per, derivative_units, with_units


def result_attrs(array: xr.DataArray, per: Per) -> dict[Hashable, Any]:
    """The attributes of a smooth, or of a derivative `per` some units."""
    attrs = estimate_attrs(array, is_derivative=bool(per))
    if per and "units" in array.attrs and None not in per:
        attrs["units"] = derivative_units(str(array.attrs["units"]), per)
    return attrs


def as_estimate(problem: Problem, found: xr.Variable, per: Per | None = None) -> xr.Variable:
    """An output that is in the data's units or, by default, those of the derivative asked for."""
    array, domain = problem.array, problem.domain
    per = domain.per if per is None else per
    attrs = result_attrs(array, per) if problem.options.keep_attrs else {}
    if problem.fit.circular:
        attrs = without_ranges(attrs)
    if len(domain.axes) > 1 and domain.replaced:
        attrs.pop("cell_measures", None)
    return xr.Variable(found.dims, with_units(found.data, array, per), attrs)


def as_array(problem: Problem, variable: xr.Variable) -> xr.DataArray:
    """A variable at the targets, with their coordinates and the data's name."""
    array, domain = problem.array, problem.domain
    if problem.options.at is None and variable.dims == array.dims:
        result = array.copy(deep=False, data=variable.data)  # Much quicker than building one anew.
        result.attrs, result.encoding = variable.attrs, {}
        return result
    return domain.relabel(xr.DataArray(variable, domain.remainder(array).coords, name=array.name))


def as_dataset(
    problem: Problem, variables: Mapping[str, xr.Variable], at_samples: Iterable[str] = ()
) -> xr.Dataset:
    """Several outputs with their coordinates.

    Where new targets have taken their names, the outputs `at_samples` lie along `<dim>_sample`.
    """
    array, domain, at_samples = problem.array, problem.domain, set(at_samples)
    taken = {*domain.target_names} & {*array.dims, *array.coords}
    samples = array.rename({name: f"{name}_sample" for name in taken}) if taken else array
    moved = {
        name: xr.Variable(samples.dims, one.data, one.attrs) if name in at_samples else one
        for name, one in variables.items()
    }
    coords = samples.coords if at_samples else domain.remainder(array).coords
    return domain.squeeze(domain.relabel(xr.Dataset(moved, coords)))


def refuse_taken_names(problem: Problem, function: str, names: Iterable[str]) -> None:
    """Refuse data, or targets, that use a name which the result needs."""
    array, names = problem.array, set(names)
    for name in names.intersection([*array.dims, *array.coords]):
        raise ValueError(
            f"the result of {function} has a {name!r} of its own; rename the data's first, "
            f"as in .rename({name}='{name}_')"
        )
    for name in names.intersection(() if problem.options.at is None else problem.domain.target_names):
        raise ValueError(f"the result of {function} has a {name!r} of its own; give at another key")
