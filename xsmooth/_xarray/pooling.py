"""Lay further dimensions, such as an ensemble's members, end to end with the dates."""

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from .axis_domain import AxisDomain
from .problem import Problem
from .variables import without

#: Samples in one pooled series. Each has a position, and several indices, in memory.
MOST_POOLED = 20_000_000


def check_pool(obj: Any, dim: Hashable, pool: Sequence[Hashable]) -> None:
    nodes = obj.subtree if isinstance(obj, xr.DataTree) else [obj]
    known = list({one: None for node in nodes for one in getattr(node, "dims", ()) if one != dim})
    if any(one not in known for one in pool) or len(set(pool)) < len(pool):
        raise ValueError(f"pool={list(pool)} must name different ones of the dimensions {known}")


def without_pooled(result: Any, pool: Sequence[Hashable]) -> Any:
    """A result less the coordinates of the pooled dimensions that no variable has any more."""
    if isinstance(result, xr.DataArray) or not pool:
        return result
    used = {dim for variable in result.data_vars.values() for dim in variable.dims}
    return without(result, set(pool) - used)


def pooled(problem: Problem, pool: Sequence[Hashable]) -> Problem:
    """The problem whose one long axis also holds the samples along `pool`."""
    array, options, dim = problem.array, problem.options, problem.options.dim
    if not (pool := [one for one in array.dims if one in pool]):
        return problem
    sizes = {one: array.sizes[one] for one in (dim, *pool)}
    if math.prod(sizes.values()) > MOST_POOLED:
        raise ValueError(
            f"pool={pool} makes series of {math.prod(sizes.values()):,} samples, but the limit is "
            f"{MOST_POOLED:,}; pool fewer, or take the climatology of their mean"
        )
    # Chunk by chunk, so that no data moves between chunks.
    edges = [np.cumsum([0, *array.chunksizes.get(one, [sizes[one]])]) for one in pool]
    cuts = ([slice(*ends) for ends in itertools.pairwise(along)] for along in edges)
    pieces = [dict(zip(pool, cut, strict=True)) for cut in itertools.product(*cuts)]

    def join(variable: xr.Variable) -> xr.Variable:
        others = {one: size for one, size in variable.sizes.items() if one not in sizes}
        whole, parts = variable.set_dims(sizes | others).transpose(*sizes, *others), []
        for piece in pieces:
            part = whole.isel(piece)
            part = part if part.chunks is None else part.chunk(dict.fromkeys(pool, -1))
            length = math.prod(part.shape[: len(sizes)])
            parts.append(xr.Variable([dim, *others], part.data.reshape(length, *others.values())))
        joined = parts[0] if len(parts) == 1 else xr.Variable.concat(parts, dim)
        return joined.transpose(*array.dims, missing_dims="ignore")

    values = join(array.variable)
    values.attrs, values.encoding = array.attrs, array.encoding
    stacked = xr.DataArray(values, without(array, sizes).coords, name=array.name)
    weights = None
    if problem.weights is not None:
        given = xr.Variable(array.dims, problem.weights)
        weights = xr.DataArray(join(given.squeeze([d for d, n in given.sizes.items() if n == 1])))
    steps = xr.DataArray(join(options.use_coordinate.variable), name=options.use_coordinate.name)
    at = dict.fromkeys(problem.domain.target_names, options.at)
    options = replace(options, weights=weights, use_coordinate=steps, at=at)
    return Problem(stacked, AxisDomain.of(stacked, options))
