"""Time: durations in the ways that people spell them, calendars, and monthly data."""

import contextlib
import datetime
import functools
import re
from typing import Any, NamedTuple

import cftime
import numpy as np
import pandas as pd
import xarray as xr

from .._model.sampling import FIRST_STAMPS

DAY = 86400.0
#: Dates at least this far apart may stand for months.
SPARSE_STEP = 20 * DAY
# Months that were stored as float32 years fall this far short of the month that they start.
_MONTH_ROUNDING = 2e-3


class Duration(NamedTuple):
    """Calendar months plus seconds: a month's length depends on the calendar."""

    months: float | np.ndarray = 0.0
    seconds: float | np.ndarray = 0.0


# Each unit's name, its length and its other spellings, in lower case and without a plural s.
_UNITS = {
    "century": (Duration(months=1200), "centurie"),
    "decade": (Duration(months=120), ""),
    "year": (Duration(months=12), "y yr ye a"),
    "quarter": (Duration(months=3), "q qe season"),
    "month": (Duration(months=1), "mo mon me"),
    "week": (Duration(seconds=7 * DAY), "w wk"),
    "day": (Duration(seconds=DAY), "d"),
    "hour": (Duration(seconds=3600), "h hr"),
    "minute": (Duration(seconds=60), "min t"),
    "s": (Duration(seconds=1), "sec second"),
    "ms": (Duration(seconds=1e-3), "millisecond msec"),
    "us": (Duration(seconds=1e-6), "microsecond usec µs μs"),
    "ns": (Duration(seconds=1e-9), "nanosecond nsec"),
}
_NAMES = {word: name for name, (_, words) in _UNITS.items() for word in (name, *words.split())}
# "QS-DEC" and "W-SUN" are as long as "QS" and "W".
_TERM = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)?[\s-]*([^\W\d]++)(?:-[A-Z]{3})?[\s,]*"


def find_unit(word: str) -> tuple[str, Duration] | None:
    """The name and length of a unit of time. "m" is none: it may be minutes, months or metres."""
    word = "month" if word in ("M", "MS") else word.lower()
    name = _NAMES.get(word) or _NAMES.get(word.removesuffix("s"))
    return None if name is None else (name, _UNITS[name][0])


def as_duration(value: object) -> Duration | None:
    """The duration that a string, timedelta, offset or timedelta array stands for, if any."""
    if isinstance(value, str):
        return _parse(value)
    if isinstance(value, pd.Timedelta):
        value = value.to_timedelta64()
    if isinstance(value, datetime.timedelta):
        return Duration(seconds=value.total_seconds())
    if isinstance(value, pd.offsets.BaseOffset):
        parts = value.kwds.items() if type(value) is pd.DateOffset else ()
        return _parse(" ".join(f"{n * value.n} {unit}" for unit, n in parts) or value.freqstr)
    if isinstance(value, np.timedelta64 | np.ndarray) and value.dtype.kind == "m":
        unit = np.datetime_data(value.dtype)[0]
        if unit in ("Y", "M"):
            return Duration(months=value / np.timedelta64(1, "M"))
        if unit != "generic":
            return Duration(seconds=value / np.timedelta64(1, "s"))
    return None


def is_fixed_length(value: object) -> bool:
    """Whether `value` is a string in a unit shorter than a month."""
    duration = _parse(value) if isinstance(value, str) else None
    return duration is not None and not duration.months


@functools.lru_cache
def _parse(text: str) -> Duration | None:
    if iso := re.fullmatch(r"P([\d.YMWD]*)(?:T([\d.HMS]+))?", text):
        text = iso[1] + (iso[2] or "").replace("M", "min")
    if ":" in text:
        with contextlib.suppress(ValueError):
            return as_duration(pd.Timedelta(text))
    if not re.fullmatch(f"(?>{_TERM})+", text):
        return None
    total = np.zeros(2)
    for number, word in re.findall(_TERM, text):
        if (unit := find_unit(word)) is None:
            return None
        total += float(number or 1) * np.array(unit[1])
    return Duration(*total.tolist())


_READABLE = {"years": 365.2425 * DAY, "days": DAY, "hours": 3600, "minutes": 60, "seconds": 1}


def readable_unit(duration: np.ndarray) -> str:
    """The longest everyday unit that a timedelta holds at least twice."""
    return next((unit for unit in _READABLE if in_unit(duration, unit) >= 2), "seconds")


def in_unit(durations: np.ndarray, unit: str) -> np.ndarray:
    return durations / np.timedelta64(1, "s") / _READABLE[unit]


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


def is_sparse(seconds: np.ndarray) -> bool:
    """A quick test that spares most axes the calendar arithmetic."""
    gaps = np.abs(np.diff(seconds[..., :64]))
    short = np.count_nonzero((gaps > 0) & (gaps < SPARSE_STEP), axis=-1)
    return seconds.shape[-1] > 1 and bool(np.any(short <= gaps.shape[-1] // 2))


def is_monthly(seconds: np.ndarray, months: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Whether each series' dates (last axis, kept) stand for months, seasons or years."""
    order = np.argsort(seconds)
    gaps, steps = (np.diff(np.take_along_axis(part, order, -1)) for part in (seconds, months))
    each: dict[str, Any] = {"axis": -1, "keepdims": True, "where": gaps > 0}
    count = np.sum(gaps > 0, **each)
    usual = np.sum(steps == np.min(steps, initial=np.inf, **each), **each)
    spread = _spread(fractions)
    in_step = ((count > 3) & (usual == count)) | ((count > 10) & (usual > 0.75 * count))
    # Composites every 30 or 32 days drift through the calendar; they are not monthly.
    on_grid = ~np.any(gaps % np.min(gaps, initial=np.inf, **each), **each)
    alike = np.where(on_grid, spread < np.where(count < 3, 0.02, 1e-9), (spread < 0.12) | in_step)
    return (count > 0) & np.all(steps > 0, **each) & alike


def count_months_so_far(
    seconds: np.ndarray, months: np.ndarray, fractions: np.ndarray, month: float
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each series' first dates are monthly, and every date's position in months.

    A later step that breaks their pattern counts by its true length, and moves no earlier date.
    """
    order = np.argsort(seconds)
    seconds, months, fractions = (
        np.take_along_axis(one, order, -1) for one in (seconds, months, fractions)
    )
    first = [one[..., :FIRST_STAMPS] for one in (seconds, months, fractions)]
    spread = _spread(first[2])
    steps, lengths = np.diff(months), np.diff(seconds) / month
    # Months differ by a tenth, and stamps that stand for them by about as much again.
    is_whole = (steps > 0) & (np.abs(lengths - steps) < spread + 0.25)
    counted = np.concatenate([months[..., :1], np.where(is_whole, steps, lengths)], -1).cumsum(-1)
    return is_monthly(*first), np.take_along_axis(counted, np.argsort(order), -1)


def _spread(fractions: np.ndarray) -> np.ndarray:
    """How far each series' dates differ in their place within the month."""
    return np.fmax.reduce(fractions, -1, keepdims=True) - np.fmin.reduce(fractions, -1)[..., None]
