"""The keywords of a fit across several dimensions that are dicts by coordinate."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from .cf import Node
from .metric import Metric
from .scale import targets_on_scale

MOST_TARGETS = 1 << 26


def by_name(value: Any, argument: str, names: list[Hashable]) -> Mapping[Hashable, Any]:
    """A keyword that is a dict by coordinate or, if it is off or they are one, a single value."""
    if not isinstance(value, Mapping):
        if len(names) > 1 and value is not None and value:
            raise ValueError(
                f"{argument}={value!r} does not say along what; give a dict with keys from {names}"
            )
        return dict.fromkeys(names, value)
    if unknown := [key for key in value if key not in names]:
        raise ValueError(f"{argument} is given for {unknown}; its keys may be {names}")
    return value


def find_targets(
    obj: Node, dims: tuple[Hashable, ...], metric: Metric, at: Any
) -> dict[Hashable, xr.DataArray]:
    if at is None:
        return {}
    names = list(metric.coordinates)
    if not isinstance(at, Mapping) and len(names) > 1:
        raise TypeError(f"at must be a dict with keys from {names}, not {type(at).__name__}")
    targets = {}
    for name, values in by_name(at, "at", names).items():
        if not isinstance(values, xr.DataArray) and np.ndim(values) > 1:
            raise ValueError(
                f"at[{name!r}] has shape {np.shape(values)}; give a list of targets, or a "
                "DataArray that names its dimensions"
            )
        values = targets_on_scale(values, metric.coordinates[name])
        is_labelled = isinstance(values, xr.DataArray)
        targets[name] = (
            values if is_labelled else xr.DataArray(values, dims=[name][: np.ndim(values)])
        )
    along = {dim for name in targets for dim in metric.coordinates[name].dims if dim in dims}
    for name, coordinate in metric.coordinates.items():
        if name not in targets and along & set(coordinate.dims):
            raise ValueError(f"at is given for {list(targets)}, so it needs {name!r} too")
    if taken := [
        d for one in targets.values() for d in one.dims if d in obj.dims and d not in along
    ]:
        raise ValueError(f"at has the dimension {taken[0]!r}, which the data keeps; rename it")
    try:
        xr.align(*targets.values(), join="exact", copy=False)
    except ValueError as error:
        raise ValueError(f"the arrays of at must be aligned with each other: {error}") from error
    sizes = {dim: size for one in targets.values() for dim, size in one.sizes.items()}
    if math.prod(sizes.values()) > MOST_TARGETS:
        raise ValueError(
            f"at spans a grid of {sizes}, which is more than {MOST_TARGETS:,} targets; take it in "
            "pieces or, for single points, give DataArrays that share one dimension"
        )
    return targets
