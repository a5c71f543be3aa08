"""Give an estimator's outputs their units, attributes and coordinates."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal

import numpy as np
import xarray as xr

from .cf import REFERENCES, description, is_quantity, surviving_attrs
from .durations import in_unit, readable_unit
from .problem import Problem
from .quantities import with_units
from .units import Per, derivative_units

#: "value" is the data's own quantity, such as a mean or a quantile. "difference" has only its
#: units: an anomaly, a residual, a spread. "product" is two differences multiplied: a variance.
#: "number" has no units: a correlation, a p-value, a flag.
Kind = Literal["value", "difference", "product", "number"]
_ORDINALS = {1: "", 2: "second ", 3: "third "}


def result_attrs(array: xr.DataArray, per: Per, kind: Kind = "value") -> dict[Hashable, Any]:
    """The attributes of a smooth, or of a derivative `per` some units."""
    attrs = surviving_attrs(array, same_quantity=kind == "value" and not per)
    if "units" in array.attrs and kind in ("value", "difference") and None not in per:
        units = array.attrs["units"]
        attrs["units"] = derivative_units(str(units), per) if per else units
    return attrs


def as_estimate(
    problem: Problem,
    found: xr.Variable,
    per: Per | None = None,
    *,
    long_name: str = "{}",
    kind: Kind = "value",
    times: xr.DataArray | None = None,
) -> xr.Variable:
    """An output that says what it is: with its units, and the attributes and encoding still true.

    per : the units that it is divided by; by default those of the derivative asked for.
    long_name : what it is, with {} for the data or that derivative: "standard error of {}".
    times : the other factor of a "product"; by default the data again.
    """
    array, data = problem.array, found.data
    subject = described = description(array)
    if per is None:
        per = problem.domain.per
        subject = _derivative_name(problem, subject) if per else subject
    attrs = result_attrs(array, per, kind)
    if long_name != "{}" or subject != described:
        attrs["long_name"] = long_name.replace("{}", subject)
        if kind != "number" and "units" not in attrs and not is_quantity(array.data):
            attrs["long_name"] += _per_in_words(per)
    if problem.options.was_auto:
        attrs["smoothing_bandwidth"] = _as_attribute(problem.options.bandwidth)
    if kind == "product":
        data, units = _product_units(data, array, array if times is None else times)
        attrs |= {"units": units} if units else {}
    elif kind != "number":
        # As a derivative of order 0, a spread of temperatures takes the unit of a difference.
        data = with_units(data, array, per or ({None: 0} if kind == "difference" else {}))
    if not problem.options.keep_attrs:
        return xr.Variable(found.dims, data)
    encoding = {key: array.encoding[key] for key in REFERENCES if key in array.encoding}
    _drop_false_references(problem, found, attrs, encoding)
    return xr.Variable(found.dims, data, attrs, encoding)


def _derivative_name(problem: Problem, subject: str) -> str:
    options = problem.options
    along = [key for key, order in (options.orders or {}).items() if order]
    named = options.use_coordinate if isinstance(options.use_coordinate, str) else options.dim
    order = _ORDINALS.get(options.fit.deriv, f"{options.fit.deriv}th ")
    return f"{order}derivative of {subject} along {' and '.join(map(str, along or [named]))}"


def _per_in_words(per: Per) -> str:
    """For data with no units, where nothing else would say that a rate is per day."""
    known = {unit: order for unit, order in per.items() if unit not in (None, "", "1")}
    return "".join(f", per {unit}" + f"^{order}" * (order > 1) for unit, order in known.items())


def _as_attribute(bandwidth: Any) -> str | float:
    """A chosen bandwidth as netCDF can hold it, and as `bandwidth=` takes it again."""
    if isinstance(bandwidth, np.timedelta64):
        unit = readable_unit(duration := np.asarray(bandwidth))
        return f"{in_unit(duration, unit):.10g} {unit}"
    if isinstance(bandwidth, xr.DataArray):
        return "auto"  # On lazy data the choice is yet to be made.
    return bandwidth if isinstance(bandwidth, str) else float(bandwidth)


def _product_units(data: Any, *factors: xr.DataArray) -> tuple[Any, str | None]:
    """The data with pint's units, or else the CF spelling of the units if they are known."""
    first, second = (with_units(1.0, one, {None: 0}) for one in factors)
    if is_quantity(product := first * second):
        return type(product)(data, product.units), None
    if any("units" not in one.attrs for one in factors):
        return data, None
    first, second = (str(one.attrs["units"]) for one in factors)
    return data, derivative_units("1", {first: -2} if first == second else {first: -1, second: -1})


def _drop_false_references(problem: Problem, found: xr.Variable, *descriptions: Any) -> None:
    """Let attributes and encoding name no coordinate which the output has lost."""
    array, domain = problem.array, problem.domain
    if not (lost := {*domain.replaced} | ({*array.dims} - {*found.dims})):
        return
    gone = {name for name, one in array.coords.variables.items() if lost & {*one.dims}}
    for attrs in descriptions:
        if len(domain.axes) > 1 or gone.intersection(str(attrs.get("cell_measures")).split()):
            attrs.pop("cell_measures", None)
        names = str(attrs.pop("coordinates", None) or "").split()
        if kept := [name for name in names if name not in gone]:
            attrs["coordinates"] = " ".join(kept)


def as_data_array(problem: Problem, variable: xr.Variable) -> xr.DataArray:
    """A variable at the targets, with their coordinates and the data's name."""
    array, domain = problem.array, problem.domain
    if problem.options.at is None and variable.dims == array.dims:
        result = array.copy(deep=False, data=variable.data)  # Much quicker than building one anew.
    else:
        coords = domain.remainder(array).coords
        result = domain.relabel(xr.DataArray(variable, coords, name=array.name))
    result.attrs, result.encoding = variable.attrs, variable.encoding
    return result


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
