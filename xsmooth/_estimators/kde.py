"""The density of each variable, or the joint density of several."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import xarray as xr

from .._model.kernels import find_kernel
from .._xarray.angles import circular_by_variable
from .._xarray.apply import map_nodes
from .._xarray.arguments import as_list
from .._xarray.coordinate_choice import check_dims
from .._xarray.keywords import check_circular, wants_attrs
from .._xarray.variables import check_variables, replace_variables, smoothable, without
from .density import Density, shared_targets
from .marginals import Marginal

VALUE = "value"


def densities(
    obj: Any,
    dim: Any,
    variables: Sequence[Hashable] | None,
    options: dict[str, Any],
    kernel: Any,
    weights: Any,
    keep_attrs: bool | None,
) -> Any:
    """options : the keywords that may be dicts by variable."""
    dims = as_list(dim)
    shape, keep = find_kernel(kernel), wants_attrs(keep_attrs)
    if variables is None:
        check_variables(obj, dims, {"weights": weights})

    def density(
        arrays: Sequence[xr.DataArray], names: Sequence[Hashable], options: dict[str, Any]
    ) -> Density:
        is_by_variable = isinstance(weights, dict)
        marginals = [
            Marginal.of(array, name, **_options_of(array.name, options))
            for array, name in zip(arrays, names, strict=True)
        ]
        return Density(
            marginals, dims, weights.get(arrays[0].name) if is_by_variable else weights, shape, keep
        )

    def of_variables(node: xr.Dataset) -> list[Density]:
        names = [name for name, _ in smoothable(node, dims)]
        own = _among(node, names, options)
        return [density([node[name]], [VALUE], own) for name in names]

    # A tree's nodes inherit their parents' coordinates, so nested densities need one grid.
    nested = [one for node in _nested_nodes(obj, dims) for one in of_variables(node)]
    common = shared_targets(nested) if nested and variables is None else None

    def of_node(node: xr.DataArray | xr.Dataset) -> xr.DataArray | xr.Dataset:
        check_dims(node, dim, has_positions=False)
        if isinstance(node, xr.DataArray):
            one = density([node], [VALUE], options)
            return one.estimate(shared_targets([one]))
        names, each = [name for name, _ in smoothable(node, dims)], of_variables(node)
        targets = common or (shared_targets(each) if each else [])
        results = {name: one.estimate(targets) for name, one in zip(names, each, strict=True)}
        rest = without(node, dims, VALUE)
        if len(results) == 1:
            rest = rest.assign_coords({VALUE: results[names[0]][VALUE].variable})
        elif results:
            rest = rest.assign_coords({VALUE: targets[0]})
        merged = replace_variables(node, rest, {k: v.variable for k, v in results.items()}, keep)
        return merged.assign_coords(rest.coords)

    if variables is None:
        return map_nodes(obj, dims, of_node)
    if not isinstance(obj, xr.Dataset):
        raise TypeError(
            f"variables={variables!r} names variables of a Dataset, but the data is a "
            f"{type(obj).__name__}; leave it out, or call kde on a Dataset"
        )
    names = [variables] if isinstance(variables, str) else list(variables)
    if not names or len(set(names)) < len(names) or not set(names) <= set(obj.variables):
        raise ValueError(f"variables={variables!r} must be distinct names out of {list(obj)}")
    if isinstance(weights, dict):
        raise TypeError(
            "a joint density has one weight for each sample; give weights one DataArray"
        )
    joint = density([obj[name] for name in names], names, _among(obj, names, options))
    return joint.estimate(shared_targets([joint]))


def _nested_nodes(obj: Any, dims: Sequence[Hashable]) -> list[xr.Dataset]:
    """A tree's nodes that have data along `dims`, if one of them lies within another."""
    tree = obj.subtree if isinstance(obj, xr.DataTree) else ()
    nodes = {node.path: node for node in tree if any(smoothable(node.to_dataset(), dims))}
    is_nested = any(parent.path in nodes for node in nodes.values() for parent in node.parents)
    return [node.to_dataset() for node in nodes.values()] if is_nested else []


def _among(ds: xr.Dataset, names: Sequence[Hashable], options: dict[str, Any]) -> dict[str, Any]:
    """The options for some variables of a Dataset, with their keys checked."""
    for option, value in options.items():
        if isinstance(value, Mapping) and not set(value) <= {*names, VALUE}:
            raise ValueError(f"{option} is given for {list(value)}, but the variables are {names}")
    check_circular(options["circular"])
    arrays = {name: ds[name] for name in names}
    return options | {"circular": circular_by_variable(arrays, options["circular"])}


def _options_of(name: Hashable, options: dict[str, Any]) -> dict[str, Any]:
    return {
        option: value.get(name, value.get(VALUE)) if isinstance(value, Mapping) else value
        for option, value in options.items()
    }
