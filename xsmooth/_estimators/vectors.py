"""The local fit of a vector on the sphere: its components, its curl and its divergence."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import xarray as xr

from .._model.estimator import Block, Estimator, Output
from .._model.frames import North, vector_arguments
from .._xarray.bounds import clip, find_bounds
from .._xarray.cf import REFERENCES, description
from .._xarray.find_problems import find_problems
from .._xarray.keywords import Options
from .._xarray.results import as_data_array, as_estimate
from .._xarray.variables import check_pairs, datasets_of
from .._xarray.vectors import Pair, Vector, as_vector, cf_pairs, plain_units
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
    """A DataArray for a Dataset; for a tree, one in each node that has the vector."""
    if not isinstance(obj, xr.Dataset | xr.DataTree):
        raise TypeError(
            f"{operator} needs a Dataset with both components, as in xr.Dataset({{'u': u, 'v': v}})"
        )
    if pair is not None:
        check_pairs(obj, [pair], "vector")
    if not options.fit.degree:
        raise ValueError(f"degree=0 has no slopes to give the {operator}; use degree 1 or more")
    # A slope along no one direction: the blocks take both, and a rotated grid's own will do.
    options = replace(options, fit=replace(options.fit, deriv=1), orders={"east": 0})
    nodes = datasets_of(obj)
    results = {
        path: _apply_operator(as_vector(find_problems(node, options)[0], names), operator)
        for path, node in nodes.items()
        if (names := _sole_pair(node, pair))
    }
    if not results:
        raise ValueError(
            f"{operator} finds no vector among {[name for one in nodes.values() for name in one]}: "
            "it needs two components on one grid, with CF standard names such as eastward_wind "
            "and northward_wind, or named as in vector=('u', 'v')"
        )
    if isinstance(obj, xr.Dataset):
        return results["."]
    return xr.DataTree.from_dict(
        {path: one.to_dataset() for path, one in results.items()}, name=obj.name
    )


def _sole_pair(node: xr.Dataset, given: Any) -> Pair | None:
    if given is not None:
        return given if {*given} <= {*node.data_vars} else None
    pairs = cf_pairs(node.data_vars)
    if len(pairs) > 1:
        raise ValueError(f"each of {pairs} is a vector; name one, as in vector={pairs[0]}")
    return pairs[0] if pairs else None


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
    return u.domain.squeeze(as_data_array(u, result)).rename(operator)
