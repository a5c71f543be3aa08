"""The sweep's inputs. Each takes a scale, which multiplies its size."""

import numpy as np
import xarray as xr

from cubes import days, time_last


def noise(scale: float, steps: int = 2900, series: int = 1500, dtype: str = "f4") -> xr.DataArray:
    """`scale` multiplies the number of series or, if there is one, its length."""
    shape = (round(steps * scale), 1) if series == 1 else (steps, max(round(series * scale), 1))
    values = 10 * np.random.default_rng(2).standard_normal(shape, np.float32)
    return xr.DataArray(values.astype(dtype), {"time": days(shape[0])}, ("time", "x"), name="a")


def middle_axis(scale: float) -> xr.DataArray:
    flat = noise(scale)
    values = flat.values[:, : flat.x.size // 25 * 25].reshape(flat.time.size, -1, 25)
    moved = np.ascontiguousarray(values.transpose(1, 0, 2))
    return xr.DataArray(moved, {"time": flat.time}, ("y", "time", "x"), name="a")


def fortran(scale: float) -> xr.DataArray:
    data = noise(scale)
    return data.copy(data=np.asfortranarray(data.values))


def model_calendar(scale: float) -> xr.DataArray:
    data = noise(scale)
    return data.assign_coords(time=xr.date_range("1950", periods=data.time.size, calendar="noleap"))


def outages(scale: float) -> xr.DataArray:
    """A fifth of each series is missing, in runs of 100 steps."""
    data = noise(scale)
    lost = np.random.default_rng(3).random((data.time.size // 100, data.x.size)) < 0.2
    return data.where(~np.repeat(lost, 100, axis=0))


def maps(scale: float, count: int = 70) -> xr.DataArray:
    values = noise(scale, 200 * 300, count).values.T.reshape(-1, 200, 300).copy()
    return xr.DataArray(values, {"time": days(len(values))}, ("time", "y", "x"), name="a")


def scattered_gaps(scale: float, steps: int = 2900, series: int = 1500) -> xr.DataArray:
    """Float64, with time last and a tenth of the samples missing."""
    data = noise(scale, steps, series, "f8")
    return time_last(data.where(np.random.default_rng(3).random(data.shape) > 0.1))
