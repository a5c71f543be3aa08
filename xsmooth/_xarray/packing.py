"""The numbers that a file's integers and fill values stand for."""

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
    attrs, is_packed = variable.attrs, not _CF.isdisjoint(variable.attrs)
    codes = [
        code
        for key, value in attrs.items()
        if str(key).lower() in _NO_DATA
        for code in np.ravel(value)
        if isinstance(code, np.number) and np.isfinite(code)
    ]
    default = _default_fill(variable)
    if not (is_packed or codes or default):
        return variable
    data = variable.data
    missing = [_is_near(data, code) for code in codes]
    missing += [_is_near(data, *default)] if default else []
    if is_packed:
        packed = xr.Dataset({"_": xr.Variable(variable.dims, data, attrs)})
        only_numbers = dict.fromkeys(("decode_times", "decode_timedelta", "decode_coords"), False)
        data = xr.decode_cf(packed, **only_numbers).variables["_"].data  # type: ignore[arg-type]
    for mask in missing:
        if variable.chunks is not None or mask.any():
            data = np.where(mask, np.nan, data)
    return xr.Variable(variable.dims, data)


def _default_fill(variable: xr.Variable) -> tuple[float, float] | None:
    """In a netCDF variable that names no fill value: the default one, and half a packed step."""
    encoding = variable.encoding
    if "source" not in encoding or {"_FillValue", "_Unsigned"} & {*encoding, *variable.attrs}:
        return None
    fill = _DEFAULT_FILL.get(np.dtype(encoding.get("dtype", variable.dtype)).str[1:])
    if fill is None or {"scale_factor", "add_offset"}.isdisjoint(encoding):
        return None if fill is None else (fill, 0.0)
    scale, offset = float(encoding.get("scale_factor", 1)), float(encoding.get("add_offset", 0))
    return fill * scale + offset, abs(scale) / 2


def _is_near(data: np.ndarray, code: float, tolerance: float = 0.0) -> np.ndarray:
    if tolerance:
        return (data > code - tolerance) & (data < code + tolerance)
    # A Python number is rounded to the data's precision, as it was when it was stored.
    with np.errstate(over="ignore"):
        return data == np.asarray(code).item()
