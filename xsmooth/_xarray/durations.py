"""Durations, in the ways that people spell them."""

import contextlib
import datetime
import functools
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

DAY = 86400.0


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
