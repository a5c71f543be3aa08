"""P-values adjusted for the number of tests."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from .._model.options import result_dtype
from .._xarray.arguments import as_list

_ATTRS = {"long_name": "p-value adjusted for the false discovery rate"}


def adjust(pvalue: Any, dim: Any) -> xr.DataArray:
    if not isinstance(pvalue, xr.DataArray):
        raise TypeError(
            f"pvalue must be a DataArray, not {type(pvalue).__name__}; from the result of trend or "
            "fit, pass its .pvalue"
        )
    if pvalue.dtype.kind not in "iuf":
        raise TypeError(f"pvalue must hold real numbers, not {pvalue.dtype}; pass the p-values")
    given = pvalue.dims if dim is None or dim is ... else dim
    dims: list[Hashable] = as_list(given)
    if any(one not in pvalue.dims for one in dims) or len(set(dims)) < len(dims):
        raise ValueError(f"dim={dim!r} must name different ones of the dimensions {pvalue.dims}")
    whole, dtype = pvalue.variable, result_dtype(pvalue.dtype)
    if not pvalue.size:
        return pvalue.astype(dtype).drop_attrs(deep=False).assign_attrs(_ATTRS)
    if pvalue.chunks is not None:  # Thinner along the other dimensions, to make room for a family.
        whole = whole.chunk({one: -1 if one in dims else "auto" for one in pvalue.dims})
    result = xr.apply_ufunc(
        _benjamini_hochberg, whole, kwargs={"ndim": len(dims)}, input_core_dims=[dims],
        output_core_dims=[dims], dask="parallelized", output_dtypes=[dtype],
    ).transpose(*pvalue.dims)  # fmt: skip
    if pvalue.chunks is not None:
        result = result.chunk(pvalue.variable.chunksizes)
    return xr.DataArray(result.data, pvalue.coords, pvalue.dims, pvalue.name, dict(_ATTRS))


def _benjamini_hochberg(pvalues: np.ndarray, ndim: int) -> np.ndarray:
    """The last `ndim` axes hold one family of tests."""
    if (outside := (pvalues < 0) | (pvalues > 1)).any():
        raise ValueError(
            f"p-values lie between 0 and 1, but these include {pvalues[outside][0]}; "
            "pass the .pvalue of a result, with NaN where there is no test"
        )
    families = pvalues.reshape(*pvalues.shape[: pvalues.ndim - ndim], -1)
    order = families.argsort()  # NaN goes last.
    count = np.count_nonzero(families == families, axis=-1, keepdims=True)
    scaled = np.take_along_axis(families, order, -1) * (count / np.arange(1, order.shape[-1] + 1))
    adjusted = np.empty(families.shape, result_dtype(pvalues.dtype))
    np.put_along_axis(adjusted, order, np.fmin.accumulate(scaled[..., ::-1], -1)[..., ::-1], -1)
    return adjusted.reshape(pvalues.shape)
