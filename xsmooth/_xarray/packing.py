"""The numbers that a file's integers and fill values stand for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

_CF = {"scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned"}
_NO_DATA = {"nodata", "nodatavals", "nodata_value", "no_data", "_nodata", "fill_value", "fillvalue"}
# What netCDF puts where nothing was written. As in its own library, bytes have none.
_DEFAULT_FILL = {
    "i2": -32767, "u2": 65535, "i4": -2147483647, "u4": 4294967295,
    "i8": -9223372036854775806, "u8": 18446744073709551614,
    "f4": 9.969209968386869e36, "f8": 9.969209968386869e36,
}  # fmt: skip


def unpacked(variable: xr.Variable) -> xr.Variable:
    """A numeric variable, decoded as far as its reader has not, with NaN for each missing value."""
    codes = _stated_codes(variable) + _default_fill(variable)
    is_packed = not _CF.isdisjoint(variable.attrs)
    if not (is_packed or codes):
        return variable
    data = variable.data
    missing = [_holds(data, code, variable.encoding) for code in codes]
    if is_packed:
        packed = xr.Dataset({"_": xr.Variable(variable.dims, data, variable.attrs)})
        ds = xr.decode_cf(packed, decode_times=False, decode_timedelta=False, decode_coords=False)
        data = ds.variables["_"].data
    for mask in missing:
        if variable.chunks is not None or mask.any():
            data = np.where(mask, np.nan, data)
    return xr.Variable(variable.dims, data)


def _stated_codes(variable: xr.Variable) -> list[float]:
    """The missing values that attributes outside CF name."""
    given = (value for key, value in variable.attrs.items() if str(key).lower() in _NO_DATA)
    codes = (code for value in given for code in np.ravel(value))
    return [code.item() for code in codes if isinstance(code, np.number) and np.isfinite(code)]


def _default_fill(variable: xr.Variable) -> list[float]:
    """netCDF's fill value, for a variable from a file that names none of its own."""
    encoding = variable.encoding
    if "dtype" not in encoding or {"_FillValue", "_Unsigned"} & {*encoding, *variable.attrs}:
        return []
    stored = str(getattr(encoding["dtype"], "str", ""))[1:]
    # In other formats, an integer near the end of its range may be a saturated reading.
    applies = stored.startswith("f") or "original_shape" in encoding
    return [_DEFAULT_FILL[stored]] if applies and stored in _DEFAULT_FILL else []


def _holds(data: Any, code: float, encoding: Mapping[Any, Any]) -> Any:
    """Where the file held `code`, in data that its reader may have unpacked by `encoding`."""
    scale, offset = encoding.get("scale_factor", 1), encoding.get("add_offset", 0)
    if scale != 1 or offset != 0:
        value, half_step = code * float(scale) + float(offset), abs(float(scale)) / 2
        margin = max(half_step, 1e-7 * abs(value))
        return (data > value - margin) & (data < value + margin)
    with np.errstate(over="ignore"):  # A Python number is rounded to the data's precision.
        return data == code
