"""Dates of any calendar, as seconds and as calendar months."""

import datetime
import functools
from typing import Any

import cftime
import numpy as np
import pandas as pd
import xarray as xr

from .durations import DAY

# Months that were stored as float32 years fall this far short of the month that they start.
_MONTH_ROUNDING = 2e-3


_DAYS_IN_YEAR = {"noleap": 365.0, "all_leap": 366.0, "360_day": 360.0, "julian": 365.25}
_GREGORIAN_YEAR = 365.2425


def month_length(calendar: str | None) -> float:
    """Seconds in the calendar's mean month."""
    return _DAYS_IN_YEAR.get(calendar or "", _GREGORIAN_YEAR) * DAY / 12


def calendar_months(dates: np.ndarray, zone: Any) -> tuple[np.ndarray, np.ndarray]:
    """The count of each date's month, and the part of it that has passed on the zone's clocks."""
    flat, shape = dates.reshape(-1), dates.shape
    if dates.dtype == object:
        parts = np.full((len(flat), 2), np.nan)
        for i in np.flatnonzero(~pd.isna(flat)):
            date = flat[i]
            year = date.year + (date.year < 0 and not date.has_year_zero)
            days = date.day - 1 + (date.hour * 3600 + date.minute * 60 + date.second) / DAY
            parts[i] = 12 * year + date.month, days / date.daysinmonth
        return parts[:, 0].reshape(shape), parts[:, 1].reshape(shape)
    if zone is not None:
        flat = pd.DatetimeIndex(flat, tz="UTC").tz_convert(zone).tz_localize(None).to_numpy()
    clock = flat.astype("M8[s]").reshape(shape)
    month = clock.astype("M8[M]")
    start, end = month.astype("M8[s]"), (month + np.timedelta64(1, "M")).astype("M8[s]")
    count = (month - np.datetime64(0, "M")) / np.timedelta64(1, "M")
    return count, (clock - start) / (end - start)


def date_in_month(count: float, calendar: str) -> Any:
    """The cftime date whose two `calendar_months` add up to `count`."""
    whole = int(np.floor(count + _MONTH_ROUNDING))
    year, month = divmod(whole - 1, 12)
    first = cftime.datetime(year, month + 1, 1, calendar=calendar)
    passed = round(max(count - whole, 0) * first.daysinmonth * DAY)
    return first + datetime.timedelta(seconds=passed)


def parse_dates(texts: np.ndarray, calendar: str | None, zone: Any) -> Any:
    """cftime dates of a calendar or, with none, datetime64 dates, by default in a time zone."""
    if calendar is not None:
        ranges = (
            xr.date_range(text, periods=1, calendar=calendar, use_cftime=True)
            for text in texts.tolist()
        )
        return np.array([dates[0] for dates in ranges])
    dates = pd.DatetimeIndex(texts)
    return dates.tz_localize(zone) if dates.tz is None else dates


@functools.lru_cache
def _resolution(dtype: np.dtype) -> tuple[np.dtype, int]:
    """The type that holds these times in ticks of a second or less, and its ticks in a second."""
    fine = np.result_type(dtype, np.dtype(f"{dtype.kind}8[s]"))
    return fine, int(np.timedelta64(1, "s") / np.array(1, fine.str.replace("M", "m", 1)))


def as_ticks(times: np.ndarray) -> tuple[np.ndarray, int]:
    """NumPy times as integers, and how many of those make a second."""
    dtype, per_second = _resolution(times.dtype)
    return times.astype(dtype, copy=False).view(np.int64), per_second


def seconds_since(times: np.ndarray, zero: np.ndarray) -> np.ndarray:
    """zero : (1,), a time in any unit."""
    (ticks, per_second), (origin, origin_per_second) = as_ticks(times), as_ticks(zero)
    start, past_start = divmod(origin.item(), origin_per_second)
    anchor, missing = start, np.isnat(times)
    if (known := ticks[~missing] if np.count_nonzero(missing) else ticks).size:
        # 293 years of nanoseconds would overflow, so count from nearer if need be.
        low, high = int(known.min()) // per_second, int(known.max()) // per_second
        room = (1 << 63) // per_second - 2
        anchor = min(max(anchor, high - room, -room), low + room, room)
    seconds = np.subtract(ticks, anchor * per_second, out=np.empty(ticks.shape))
    seconds /= per_second
    seconds += anchor - start - past_start / origin_per_second
    seconds[missing] = np.nan
    return seconds
