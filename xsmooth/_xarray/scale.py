"""What the numbers of a coordinate measure, and other values in those numbers."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cftime
import numpy as np
import xarray as xr

from .._model.space import METRES_PER_DEGREE
from .cf import bare, is_quantity, likeness, units_of
from .durations import DAY, Duration, find_unit
from .quantities import pint_in_units
from .time import calendar_months, date_in_month, month_length
from .units import Measure, as_amount, find_measure

_CALENDARS = {
    "360": "360_day",
    "365": "noleap",
    "365_day": "noleap",
    "366_day": "all_leap",
    "gregorian": "standard",
}
# As units of a file these are tonnes, siemens, molar and the like, whatever pandas means by them.
_NO_TIMES = {"t", "T", "S", "M", "MS", "H", "W", "w", "A", "q", "Q", "season"}
_MILLENNIA = {"ka": 1, "kyr": 1, "ky": 1, "Ma": 1000, "Myr": 1000}


@dataclass(frozen=True)
class Scale:
    """The meaning of a numeric coordinate. It is light enough for a graph."""

    units: str | None = None
    #: The date after "since" in the units, and its calendar.
    epoch: str | None = None
    calendar: str = "standard"
    #: Whether it is a longitude or a latitude, which are degrees unless `units` say otherwise.
    is_geographic: bool = False
    is_latitude: bool = False
    #: A whole turn, if the coordinate is a longitude that wraps or states its period; else 0.
    turn: float = 0.0

    @classmethod
    def of(cls, coordinate: xr.DataArray) -> "Scale":
        if coordinate.dtype.kind not in "iuf":
            return cls()
        units, *epoch = re.split(
            r"(?i)\s+since\s+", (units_of(coordinate) or "").strip(), maxsplit=1
        )
        calendar = str(coordinate.attrs.get("calendar", "standard")).lower()
        is_latitude, is_longitude = (
            likeness(coordinate, kind) for kind in ("latitude", "longitude")
        )
        angle = find_measure(units or "degrees" * bool(is_latitude or is_longitude))
        is_angle = angle.kind == "angle"
        # A name alone may be any number, unless the values go round the globe.
        wraps = is_angle and is_longitude and (units or is_longitude > 2 or _circles(coordinate))
        return cls(
            units or None,
            epoch[0] if epoch else None,
            _CALENDARS.get(calendar, calendar),
            is_angle and bool(is_latitude or is_longitude),
            is_angle and bool(is_latitude),
            360 / angle.size if wraps else _modulo(coordinate),
        )

    @cached_property
    def seconds(self) -> float | None:
        """The length of one unit, if the numbers count time."""
        if not self.units:
            return None
        word = re.sub(r"(?i)[ _](BP|CE|AD|before[ _]present|ago)$", "", self.units)
        if word in _MILLENNIA:
            return self.in_seconds(Duration(months=12_000 * _MILLENNIA[word]))
        if word.removesuffix("s") == "common_year":
            return 365 * DAY
        unit = None if word in _NO_TIMES else find_unit(word)
        return unit and self.in_seconds(unit[1])

    def in_seconds(self, duration: Duration) -> Any:
        return duration.months * month_length(self.calendar) + duration.seconds

    @property
    def start(self) -> cftime.datetime | None:
        """The date that 0 stands for, if there is one."""
        try:
            return cftime.num2date(0, f"days since {self.epoch}", self.calendar)
        except (ValueError, TypeError):
            return None

    @property
    def counts_dates(self) -> bool:
        """Whether the numbers are undecoded dates in days, or a shorter unit."""
        return bool(self.epoch) and (self.seconds or math.inf) <= DAY and self.start is not None

    @property
    def has_dates(self) -> bool:
        """Whether they are those, or months or years since a date."""
        return bool(self.epoch and self.seconds) and self.start is not None

    def dates(self, numbers: np.ndarray) -> np.ndarray:
        """The cftime dates of numbers that `has_dates`; None where they are missing."""
        known, dates = np.isfinite(numbers), np.full(numbers.shape, None)
        seconds = numbers[known].astype(float) * (self.seconds or 0)
        if (months := (self.seconds or 0) / month_length(self.calendar)) % 1:
            dates[known] = cftime.num2date(seconds, f"seconds since {self.epoch}", self.calendar)
        else:  # Files mean calendar months, though UDUNITS makes them all equally long.
            since = sum(calendar_months(np.array([self.start]), None))
            counts = since + numbers[known].astype(float) * months
            dates[known] = [date_in_month(count, self.calendar) for count in counts]
        return dates

    @property
    def new_year(self) -> float:
        """The number of some 1 January, on a scale that counts time."""
        start = self.start
        if start is None:
            return 0.0
        year = 2000 if self.counts_dates else start.year
        first = cftime.datetime(year, 1, 1, calendar=self.calendar)
        return (first - start).total_seconds() / (self.seconds or math.nan)

    @property
    def measure(self) -> Measure:
        return find_measure(self.units or "degrees" * self.is_geographic)

    def number(self, value: Any) -> Any:
        """A text such as "5hPa" as a number on this scale, if it can be one; all else as it is."""
        amount, own = as_amount(value), self.measure
        if amount and self.is_latitude and amount.kind == "length":
            return amount.size / METRES_PER_DEGREE / own.size
        return amount.size / own.size if amount and amount.kind == own.kind else value

    def factor_from(self, other: "Scale") -> float | None:
        """The units of this scale in one of another's; None if they measure different things."""
        if self.seconds and other.seconds:
            return other.seconds / self.seconds
        given, own = other.measure, self.measure
        return given.size / own.size if given.kind == own.kind else None


def _circles(longitude: xr.DataArray) -> bool:
    """Whether degrees along one line go once round the globe."""
    if longitude.ndim != 1 or longitude.size < 3 or longitude.chunks is not None:
        return False
    span = float(np.ptp(bare(longitude).values.astype(float)))
    return 360 - 1.01 * span / (longitude.size - 1) <= span <= 360


def _is_pint(value: Any) -> bool:
    return is_quantity(value.data if isinstance(value, xr.DataArray) else value)


def widths_on_scale(widths: Any, coordinate: xr.DataArray) -> Any:
    """An array of bandwidths in a coordinate's numbers; all else as it is."""
    if _is_pint(widths):
        return pint_in_units(widths, coordinate, "bandwidth")
    if not isinstance(widths, xr.DataArray) or not units_of(widths):
        return widths
    # Units of another kind are left over from the data that the widths were computed from.
    factor = Scale.of(coordinate).factor_from(Scale.of(widths)) or 1
    return widths if factor == 1 else xr.DataArray(bare(widths) * factor, widths.coords)


def targets_on_scale(at: Any, coordinate: xr.DataArray) -> Any:
    """Targets that have units of their own, in a coordinate's numbers; all else as it is."""
    if _is_pint(at):
        return pint_in_units(at, coordinate, "at")
    if not isinstance(at, xr.DataArray):
        return at
    own, given = Scale.of(coordinate), Scale.of(at)
    factor = own.factor_from(given)
    if given.units in (None, "1") or (factor is None and own.units in (None, "1")):
        return at
    offset: float | None = 0.0
    if own.epoch and given.epoch:
        offset = _epoch_offset(own, given, "calendar" in at.attrs)
    if factor is None or offset is None:
        theirs, ours = (
            f"{units_of(one)!r}" + f" ({scale.calendar} calendar)" * bool(scale.epoch)
            for one, scale in ((at, given), (coordinate, own))
        )
        raise ValueError(
            f"at is in {theirs}, but {coordinate.name!r} is in {ours}; convert it or, if the "
            "numbers are right as they are, pass at.drop_attrs()"
        )
    if factor == 1 and not offset:
        return at
    numbers = xr.DataArray(bare(at).astype(float) * factor + offset, name=at.name)
    return numbers.assign_coords({k: v.variable for k, v in at.coords.items() if k != at.name})


def _epoch_offset(own: Scale, given: Scale, has_calendar: bool) -> float | None:
    """The number on the scale `own` of the epoch of `given`; None if there is none."""
    calendar = given.calendar if has_calendar else own.calendar
    if calendar != own.calendar and {calendar, own.calendar} != {"standard", "proleptic_gregorian"}:
        return None
    given = Scale(given.units, given.epoch, calendar)
    if (given.epoch, calendar) == (own.epoch, own.calendar):
        return 0.0
    start, zero = given.start, own.start
    if start is None or zero is None:
        return None
    if calendar != own.calendar:
        start = start.change_calendar(own.calendar)
    if own.counts_dates and given.counts_dates:
        return (start - zero).total_seconds() / (own.seconds or math.nan)
    return 0.0 if start == zero else None


def _modulo(coordinate: xr.DataArray) -> float:
    """The period in the attribute `modulo`, as Ferret and our climatologies write it; else 0."""
    period = coordinate.attrs.get("modulo")
    return (
        float(period)
        if isinstance(period, int | float | np.integer | np.floating) and 1 < period < math.inf
        else 0.0
    )
