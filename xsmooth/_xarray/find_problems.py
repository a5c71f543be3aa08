"""From a DataArray or Dataset to a problem for each variable, on a line or on a map."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import xarray as xr

from .angles import circular_by_variable
from .arguments import as_list
from .axis_domain import AxisDomain
from .cf import Node, grid_hint, grid_variables
from .coordinate_choice import check_dims
from .domain import Domain
from .keywords import Options
from .metric import is_spatial
from .problem import Problem
from .spatial_domain import SpatialDomain
from .variables import smoothable


def _read(array: xr.DataArray) -> xr.DataArray:
    """An array whose data, if it was opened without Dask, is not read again at each use."""
    data = array.data
    return array if data is array.variable._data else array.copy(deep=False, data=data)


def find_problems(node: Node, options: Options) -> tuple[dict[Hashable, Problem], Domain]:
    """Each variable to smooth with its domain, and the domain that labels the results."""
    dims = options.dims
    check_dims(node, options.dim)
    spatial = is_spatial(node, options)
    if spatial and options.fit.window.trailing:
        raise ValueError(
            "align='trailing' needs a before and an after, which a fit on a map has not; give one "
            "dimension, with a bandwidth in its coordinate's units or a number of neighbors"
        )
    if options.mask is not None and not spatial:
        raise ValueError(
            f"mask needs a fit across several dimensions, but dim={options.dim!r} is one line; "
            "to leave samples out, smooth data.where(mask)"
        )
    if isinstance(node, xr.DataArray):
        domain: Domain = (
            SpatialDomain(options, node, grid_hint(node))
            if spatial
            else AxisDomain.of(node, options)
        )
        return {node.name: Problem(_read(node), domain)}, domain
    positions = {*_named(options), *(grid_variables(node) if spatial else ())}
    source = node.set_coords([name for name in node.data_vars if name in positions])
    arrays = {name: _read(array) for name, array in smoothable(source, dims)}
    options = replace(options, circular=circular_by_variable(arrays, options.circular))
    if not spatial:
        domain = AxisDomain.of(node, options)
        return {name: Problem(array, domain) for name, array in arrays.items()}, domain
    hints = {name: grid_hint(array) or grid_hint(node) for name, array in arrays.items()}
    domains = {hint: SpatialDomain(options, node, hint) for hint in hints.values() or [""]}
    problems = {name: Problem(arrays[name], domains[hint]) for name, hint in hints.items()}
    return problems, next(iter(domains.values()))


def _named(options: Options) -> list[Hashable]:
    """The names that a call gives to positions or targets."""
    given = options.use_coordinate
    items = as_list(given)
    for keyword in (options.bandwidth, options.at):
        for key in keyword if isinstance(keyword, Mapping) else ():
            items += [
                *(key if isinstance(key, tuple) else [key]),
                *getattr(keyword[key], "dims", ()),
            ]
    names = (getattr(item, "name", item) for item in items)
    return [name for name in names if isinstance(name, Hashable) and not isinstance(name, bool)]
