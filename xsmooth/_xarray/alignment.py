"""Arrays that go with the data: weights, masks and the like, checked against its labels."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import xarray as xr

from .._dask.arrays import is_lazy
from .cf import bare


def check_alignment(obj: xr.DataArray | xr.Dataset, other: xr.DataArray, name: str) -> None:
    """Refuse an array whose labels or lengths differ from the data's."""
    try:
        xr.align(obj, other, join="exact", copy=False)
    except ValueError as error:
        raise ValueError(
            f"{name} is not aligned with the data ({error}); give it the same coordinates, "
            "for example with .reindex_like(data)"
        ) from error


def broadcastable(other: xr.DataArray, like: xr.DataArray, name: str) -> Any:
    """The data of `other` with the axes of `like`, in its order, of length 1 where absent."""
    if extra := [dim for dim in other.dims if dim not in like.dims]:
        raise ValueError(
            f"{name} has the dimensions {extra}, which {like.name or 'the data'} lacks; "
            "select along them, or broadcast the data against it first"
        )
    check_alignment(like, other, name)
    return bare(other).set_dims(like.dims).data


def prepare_weights(weights: xr.DataArray | None, like: xr.DataArray) -> Any:
    """`broadcastable` weights, checked now or, if they are lazy, as they are computed."""
    if weights is None:
        return None
    if weights.dtype.kind not in "biuf":
        raise TypeError(f"weights must be real numbers or booleans, not {weights.dtype}")
    data = broadcastable(weights, like, "weights")
    return (
        data.map_blocks(_check_weights, meta=data._meta) if is_lazy(data) else _check_weights(data)
    )


def prepare_mask(
    mask: xr.DataArray | None, like: xr.DataArray, positions: Iterable[Hashable]
) -> Any:
    """A `broadcastable` mask. A curvilinear grid has no index, so its `positions` are compared."""
    if mask is None:
        return None
    data = broadcastable(mask, like, "mask")
    for name in {*positions} & {*mask.coords} & {*like.coords} - {*like.indexes}:
        own, other = mask[name].variable, like[name].variable
        if own.dtype.kind == other.dtype.kind == "f" and not is_lazy(own.data, other.data):
            if (abs(own - other) > 1e-5 * abs(other).max()).any():
                raise ValueError(
                    f"mask is not aligned with the data: their {name!r} differ; give the mask of "
                    "the data's own grid, in the same order"
                )
    return data


def _check_weights(weights: np.ndarray) -> np.ndarray:
    """Pass weights on unless some are negative or infinite. NaN counts as zero."""
    if weights.dtype.kind == "b" or not weights.size:
        return weights
    lowest, highest = np.fmin.reduce(weights, axis=None), np.fmax.reduce(weights, axis=None)
    if lowest < 0 or highest == np.inf:
        raise ValueError(
            f"weights must be finite and non-negative, but include "
            f"{lowest if lowest < 0 else highest}; give unwanted samples weight 0, "
            "as with weights.clip(min=0)"
        )
    if float(highest) > 1e250:  # Their sums would overflow.
        raise ValueError(f"weights reach {highest:g}, above 1e250; divide them by their largest")
    return weights
