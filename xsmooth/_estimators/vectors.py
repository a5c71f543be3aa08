"""The local fit of a vector on the sphere: its components, its curl and its divergence."""

from collections.abc import Hashable
from functools import partial
from typing import Any, Literal

import numpy as np
import xarray as xr

from .._model.estimator import Block, Estimator, Output
from .._model.frames import North, vector_arguments
from .._xarray.apply import find_problems, map_nodes
from .._xarray.bounds import clip, find_bounds
from .._xarray.cf import REFERENCES, description
from .._xarray.keywords import Options
from .._xarray.problem import UnsuitableVariable
from .._xarray.results import as_array, as_estimate
from .._xarray.variables import check_pairs
from .._xarray.vectors import Vector, as_vector, cf_pairs, plain_units
from .bandwidth import settle_bandwidth

Operator = Literal["curl", "divergence"]

_STANDARD_NAMES = {
    ("curl", "wind"): "atmosphere_upward_relative_vorticity",
    ("curl", "sea_water_velocity"): "ocean_relative_vorticity",
    ("divergence", "wind"): "divergence_of_wind",
    ("divergence", "sea_ice_velocity"): "divergence_of_sea_ice_velocity",
}


def estimate_vector(vector: Vector) -> list[xr.Variable]:
    """The two components, or their derivatives."""
    settle_bandwidth(vector.u)  # Refuses "auto", as for any map.
    problems = vector.u, vector.v
    bounds = [find_bounds(one, one.fit.deriv) for one in problems]
    outputs = dict.fromkeys("uv", Output(vector.dtype))
    found = vector.run(Estimator("smooth", partial(_components_block, vector.north), outputs))
    components = map(clip, (found["u"], vector.in_order_of_v(found["v"])), bounds)
    return list(map(as_estimate, problems, components))


def _smoother(north: North, block: Block) -> Any:
    from .._stats.vectors import VectorSmoother  # Numba loads on first use.

    return VectorSmoother(*vector_arguments(north, block))


def _components_block(north: North, block: Block) -> dict[str, np.ndarray]:
    return dict(zip("uv", _smoother(north, block).components(), strict=True))


def _operator_block(operator: Operator, north: North, block: Block) -> dict[str, np.ndarray]:
    smoother = _smoother(north, block)
    return {operator: smoother.curl() if operator == "curl" else smoother.divergence()}


def differentiate(obj: Any, operator: Operator, pair: Any, options: Options) -> Any:
    """A DataArray for a Dataset; in a tree, it takes the place of each node that has the vector."""
    if isinstance(obj, xr.DataArray):
        raise TypeError(
            f"{operator} needs a Dataset with both components, as in xr.Dataset({{'u': u, 'v': v}})"
        )
    if pair is not None:
        check_pairs(obj, [pair], "vector")
    if not options.fit.degree:
        raise ValueError(f"degree=0 has no slopes to give the {operator}; use degree 1 or more")

    def of_node(node: xr.Dataset) -> xr.DataArray:
        names = _sole_pair(node, pair, operator)
        return _apply_operator(as_vector(find_problems(node, options)[0], names), operator)

    if isinstance(obj, xr.Dataset):
        return of_node(obj)
    return map_nodes(obj, options.dims, lambda node: of_node(node).to_dataset() if node else node)


def _sole_pair(node: xr.Dataset, given: Any, operator: Operator) -> tuple[Hashable, Hashable]:
    pairs = cf_pairs(node.data_vars) if given is None else [given]
    if len(pairs) > 1:
        raise ValueError(f"each of {pairs} is a vector; name one, as in vector={pairs[0]}")
    if not pairs or not {*pairs[0]} <= {*node.data_vars}:
        raise UnsuitableVariable(
            f"{operator} finds no vector among {list(node.data_vars)}: it needs two components on "
            "one grid, with CF standard names such as eastward_wind and northward_wind, or named "
            "as in vector=('u', 'v')"
        )
    return pairs[0]


def _apply_operator(vector: Vector, operator: Operator) -> xr.DataArray:
    u, v = vector.u, vector.v
    settle_bandwidth(u)
    function = partial(_operator_block, operator, vector.north)
    found = vector.run(Estimator(operator, function, {operator: Output(vector.dtype)}))
    result = as_estimate(u, found[operator], {"m": 1})
    if u.options.keep_attrs:
        # The other attributes may describe one component only.
        attrs = {key: one for key, one in result.attrs.items() if key in (*REFERENCES, "units")}
        parts = str(u.array.attrs.get("standard_name", "")).split("_")
        quantity = "_".join(part for part in parts if part not in ("eastward", "x", "grid"))
        is_named = quantity != "_".join(parts)
        subject = f"({description(u.array)}, {description(v.array)})"
        attrs["long_name"] = f"{operator} of {quantity.replace('_', ' ') if is_named else subject}"
        if "units" in attrs and plain_units(u.array) == "m s-1":
            attrs["units"] = "s-1"
        if (operator, quantity) in _STANDARD_NAMES:
            attrs["standard_name"] = _STANDARD_NAMES[operator, quantity]
        result.attrs = attrs
    return u.domain.squeeze(as_array(u, result)).rename(operator)
