"""Apply a function of one variable to a DataArray, a Dataset or a DataTree."""

from collections.abc import Callable, Collection, Hashable
from typing import Any, TypeVar

import xarray as xr

Data = TypeVar("Data", xr.DataArray, xr.Dataset, xr.DataTree)


def map_nodes(obj: Data, dims: Collection[Hashable], function: Callable[[Any], Any]) -> Data:
    """Call `function` on a DataArray or Dataset, or on each node of a tree that has the `dims`."""
    if isinstance(obj, xr.DataArray | xr.Dataset):
        return function(obj)
    if not isinstance(obj, xr.DataTree):
        raise TypeError(
            f"the data must be a DataArray, Dataset or DataTree, not {type(obj).__name__}; "
            "wrap it, as in xr.DataArray(values, dims='time')"
        )
    nodes = {path: node.to_dataset() for path, node in obj.subtree_with_keys}
    results = {path: function(node) for path, node in nodes_along(obj, dims).items()}
    return xr.DataTree.from_dict(nodes | results, name=obj.name)


def nodes_along(tree: xr.DataTree, dims: Collection[Hashable]) -> dict[str, xr.Dataset]:
    """The nodes that have the `dims`, by path."""
    chosen = {
        path: node.to_dataset()
        for path, node in tree.subtree_with_keys
        if all(dim in tuple(node.dims) for dim in dims)
    }
    if not chosen:
        known = {dim for node in tree.subtree for dim in node.dims}
        raise ValueError(f"no node of the tree has dim={list(dims)}; its dimensions are {known}")
    return chosen


def is_numeric(array: xr.DataArray | xr.Variable) -> bool:
    return array.dtype.kind in "biufc"


def smoothable(ds: xr.Dataset, dims: Collection[Hashable], *positions: Any) -> list[Hashable]:
    """The variables to smooth: numeric ones along `dims`, but no bounds, flags or `positions`."""
    spared = {name for name in positions if isinstance(name, Hashable)}
    for variable in ds.variables.values():
        for key in ("bounds", "climatology"):
            spared.add(str(variable.attrs.get(key) or variable.encoding.get(key)))
    return [
        name
        for name, array in ds.data_vars.items()
        if name not in spared
        and all(dim in array.dims for dim in dims)
        and is_numeric(array)
        and not {"flag_values", "flag_masks"} & set(array.attrs)
        and not str(array.attrs.get("standard_name")).endswith(("quality_flag", "status_flag"))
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
