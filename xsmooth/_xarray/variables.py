"""Which variables of a Dataset are smoothed, and how the results take their place."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import Any

import xarray as xr

from .cf import bounds_names, holds_flags, measure_names


def is_numeric(array: xr.DataArray | xr.Variable) -> bool:
    return array.dtype.kind in "biufc"


def datasets_of(obj: xr.Dataset | xr.DataTree) -> dict[str, xr.Dataset]:
    """A tree's nodes by path. A Dataset is a tree of one."""
    if isinstance(obj, xr.Dataset):
        return {".": obj}
    return {path: node.to_dataset() for path, node in obj.subtree_with_keys}


def smoothable(
    ds: xr.Dataset, dims: Collection[Hashable]
) -> Iterator[tuple[Hashable, xr.DataArray]]:
    """The variables to smooth: numeric ones along `dims`, but no flags or facts of the grid."""
    spared = bounds_names(ds) | measure_names(ds)
    for name, variable in ds.data_vars.variables.items():
        if name not in spared and {*dims} <= {*variable.dims} and is_numeric(variable):
            if not holds_flags(array := ds[name]):
                yield name, array


def check_variables(obj: Any, dims: Collection[Hashable], keywords: Mapping[str, Any]) -> None:
    """Refuse data that has nothing to smooth, and `keywords` whose dicts name no variable of it."""
    if isinstance(obj, xr.DataArray):
        names = [obj.name]
    elif isinstance(obj, xr.Dataset | xr.DataTree):
        nodes = datasets_of(obj).values()
        names = list(dict.fromkeys(name for node in nodes for name in node.data_vars))
        along = [node for node in nodes if all(dim in tuple(node.dims) for dim in dims)]
        if along and not any(any(smoothable(node, dims)) for node in along):
            kinds = {name: str(one.dtype) for node in along for name, one in node.items()}
            raise ValueError(
                f"none of the variables {kinds} can be smoothed along {list(dims)}: each lacks a "
                "dimension, or holds text, flags, bounds or cell areas. Convert text with "
                ".astype(float); to smooth one of the others, pass it alone, as a DataArray"
            )
    else:
        return
    for keyword, value in keywords.items():
        if isinstance(value, Mapping) and (unknown := [key for key in value if key not in names]):
            raise ValueError(f"{keyword} is given for {unknown}, but the variables are {names}")


def check_pairs(obj: Any, pairs: Any, keyword: str) -> None:
    """Refuse what is not a list of pairs of the data's variables, each named once."""
    example = "('u', 'v')" if keyword == "vector" else "[('u', 'v')], or False"
    if not isinstance(pairs, list | tuple) or not all(
        isinstance(pair, list | tuple)
        and len(pair) == 2
        and all(isinstance(name, Hashable) for name in pair)
        for pair in pairs
    ):
        raise TypeError(f"{keyword} must name the two components, as in {keyword}={example}")
    names = [name for pair in pairs for name in pair]
    if names and not isinstance(obj, xr.Dataset | xr.DataTree):
        raise TypeError(f"{keyword} needs a Dataset with both components, not {type(obj).__name__}")
    if len(set(names)) < len(names):
        raise ValueError(f"{keyword} names {names}, but a variable can be only one component")
    for pair in pairs:
        nodes = datasets_of(obj).values()
        if not any(set(pair) <= set(node.data_vars) for node in nodes):
            known = list(dict.fromkeys(name for node in nodes for name in node.data_vars))
            raise ValueError(
                f"{keyword} names {tuple(pair)}, which are not found together; the variables are "
                f"{known}"
            )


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
