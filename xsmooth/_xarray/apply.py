"""The one walk over a DataArray, a Dataset or a DataTree."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import PurePosixPath
from typing import Any, TypeVar

import xarray as xr

from .._model.progress import map_steps, tracking
from .cf import Node
from .coordinate_choice import check_dims
from .find_problems import find_problems
from .keywords import Options
from .notices import naming, warn
from .problem import Problem, UnsuitableVariable
from .results import as_data_array
from .variables import datasets_of, replace_variables, smoothable
from .vectors import Vector, find_vectors

Data = TypeVar("Data", xr.DataArray, xr.Dataset, xr.DataTree)
#: A method's results for the two components of a vector, if it does not take them one by one.
OfVector = Callable[[Vector], Sequence[Any]] | None


def map_nodes(
    obj: Data,
    dims: Collection[Hashable],
    function: Callable[[Any], Any],
    keeps_skipped: bool = False,
) -> Data:
    """Call `function` on a DataArray or Dataset, or on each node of a tree that has the `dims`.

    keeps_skipped : as in `map_estimates`.
    """
    if isinstance(obj, xr.DataArray | xr.Dataset):
        return function(obj)
    if not isinstance(obj, xr.DataTree):
        way = ".to_xarray()" if hasattr(obj, "to_xarray") else "xr.DataArray(values, dims='time')"
        raise TypeError(
            f"the data must be a DataArray, Dataset or DataTree, not {type(obj).__name__}; "
            f"wrap it, as with {way}"
        )
    nodes = datasets_of(obj)
    along = _nodes_along(obj, dims)
    results = _where_suitable(function, along)
    for path in () if keeps_skipped else along.keys() - results.keys():
        results[path] = along[path].drop_vars(dict(smoothable(along[path], dims)))
    return xr.DataTree.from_dict(nodes | results, name=obj.name)


def _where_suitable(function: Callable[[Any], Any], items: Mapping[Any, Any]) -> dict[Any, Any]:
    """The function of each variable, or node, that it suits. It must suit one."""
    results: dict[Any, Any] = {}
    refusals: list[UnsuitableVariable] = []

    def attempt(key: Any) -> None:
        try:
            with naming(key if len(items) > 1 else None):
                results[key] = function(items[key])
        except UnsuitableVariable as refusal:
            refusals.append(refusal)

    with tracking("variables") if len(items) > 1 else nullcontext():
        map_steps(attempt, items)
    if refusals and not results:
        raise refusals[0]
    for one in refusals:
        warn(f"a variable is skipped: {one}")
    return results


def _of_variables(
    function: Callable[[Problem], Any],
    of_vector: OfVector,
    node: Node,
    problems: Mapping[Hashable, Problem],
    options: Options,
) -> dict[Hashable, Any]:
    """The result for each variable of a node, with the components of a vector taken together."""
    if of_vector is None or not (vectors := find_vectors(node, problems, options.vectors)):
        return _where_suitable(function, problems)
    paired = {name for vector in vectors for name in vector.names}
    items: dict[Hashable, Any] = {
        (name,): one for name, one in problems.items() if name not in paired
    }
    items |= {vector.names: vector for vector in vectors}
    found = _where_suitable(
        lambda one: of_vector(one) if isinstance(one, Vector) else [function(one)], items
    )
    results = dict(pair for names in found for pair in zip(names, found[names], strict=True))
    return {name: results[name] for name in problems if name in results}


def _nodes_along(tree: xr.DataTree, dims: Collection[Hashable]) -> dict[str, xr.Dataset]:
    """The nodes that have the `dims`, by path."""
    chosen = {
        path: node
        for path, node in datasets_of(tree).items()
        if all(dim in tuple(node.dims) for dim in dims)
    }
    if not chosen:
        for node in tree.subtree:
            if all(dim in (*node.dims, *node.coords) for dim in dims):
                check_dims(node.to_dataset(), list(dims) if len(dims) > 1 else next(iter(dims)))
        known = {dim for node in tree.subtree for dim in node.dims}
        raise ValueError(f"no node of the tree has dim={list(dims)}; its dimensions are {known}")
    return chosen


def map_estimates(
    obj: Data,
    options: Options,
    estimate: Callable[[Problem], xr.Variable],
    new: xr.DataArray | None = None,
    of_vector: OfVector = None,
    keeps_skipped: bool = False,
) -> Data:
    """Replace each variable that can be smoothed by its `estimate`; the others pass through.

    new : a coordinate for the result, whose dimensions the estimates have too.
    keeps_skipped : whether variables that the method does not suit pass through too. Else they
        are left out, since raw angles would pass for their own spread or anomaly.
    """

    def of_node(node: Node) -> Node:
        if new is not None:
            node = node.drop_vars([new.name], errors="ignore")
        problems, domain = find_problems(node, options)
        if isinstance(node, xr.DataArray):
            (problem,) = problems.values()
            result: Node = as_data_array(problem, estimate(problem))
        else:
            estimates = _of_variables(estimate, of_vector, node, problems, options)
            skipped = [] if keeps_skipped else problems.keys() - estimates.keys()
            rest = domain.remainder(node).drop_vars(skipped, errors="ignore")
            result = replace_variables(node, rest, estimates, options.keep_attrs)
            result = domain.relabel(result)
        result = domain.squeeze(result)
        return result if new is None else result.assign_coords({new.name: new})

    return map_nodes(obj, options.dims, of_node, keeps_skipped)


def collect_arrays(
    obj: Data, options: Options, function: Callable[[Problem], xr.DataArray]
) -> Data:
    """The function's array for each variable that can be smoothed, and nothing else."""

    def of_node(node: Node) -> Node:
        found = _where_suitable(function, find_problems(node, options)[0])
        return found[node.name] if isinstance(node, xr.DataArray) else xr.Dataset(found)

    return map_nodes(obj, options.dims, of_node)


def collect_datasets(
    obj: Any,
    options: Options,
    function: Callable[[Problem], xr.Dataset],
    of_vector: OfVector = None,
) -> Any:
    """The function's Dataset for an array; for more, a tree that has a node for each variable."""

    def of_node(node: Node) -> dict[Hashable, xr.Dataset]:
        return _of_variables(function, of_vector, node, find_problems(node, options)[0], options)

    if not isinstance(obj, xr.Dataset | xr.DataTree):
        return map_nodes(obj, options.dims, lambda array: of_node(array)[array.name])
    nodes = {".": obj} if isinstance(obj, xr.Dataset) else _nodes_along(obj, options.dims)
    return xr.DataTree.from_dict(
        {
            str(PurePosixPath(path, str(name))): result
            for path, results in _where_suitable(of_node, nodes).items()
            for name, result in results.items()
        }
    )
