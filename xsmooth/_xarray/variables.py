"""Which variables of a Dataset are smoothed, and how the results take their place."""

from collections.abc import Collection, Hashable
from typing import Any

import xarray as xr

from .cf import bounds_names, holds_flags


def is_numeric(array: xr.DataArray | xr.Variable) -> bool:
    return array.dtype.kind in "biufc"


def smoothable(ds: xr.Dataset, dims: Collection[Hashable], *positions: Hashable) -> list[Hashable]:
    """The variables to smooth: numeric ones along `dims`, but no bounds, flags or `positions`."""
    spared = bounds_names(ds).union(positions)
    return [
        name
        for name, variable in ds.data_vars.variables.items()
        if name not in spared
        and all(dim in variable.dims for dim in dims)
        and is_numeric(variable)
        and not holds_flags(variable)
    ]


def without(obj: Any, dims: Collection[Hashable], *names: Hashable) -> Any:
    """`obj` less `names` and all that lies along `dims`, which new targets have made untrue."""
    variables = obj.variables if isinstance(obj, xr.Dataset) else obj.coords
    stale = [key for key, item in variables.items() if key in names or set(dims) & set(item.dims)]
    return obj.drop_vars(stale)


def replace_variables(
    ds: xr.Dataset, rest: xr.Dataset, results: dict[Hashable, xr.Variable], keep_attrs: bool
) -> xr.Dataset:
    """What is kept of `ds` with the results added, in the order of `ds`."""
    merged = rest.assign(results)
    merged = merged[[name for name in ds.variables if name in merged.variables]]
    merged.attrs, merged.encoding = dict(ds.attrs) if keep_attrs else {}, {}
    return merged
