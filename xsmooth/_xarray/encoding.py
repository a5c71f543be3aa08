"""One scale for a coordinate's positions and for the lengths that a call gives."""

import numbers
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .._model.axis import rounding
from .._model.sampling import FIRST_STAMPS
from .coordinate_values import CoordinateValues
from .durations import as_duration
from .monthly import count_months_so_far, is_monthly, is_sparse
from .scale import Scale
from .time import calendar_months, month_length, parse_dates

# Times that a file held as float64 days or hours come back up to this many seconds off.
_DECODING_ERROR = 4e-5
# Reaches and their squares must not overflow.
_LONGEST = 1e150


@dataclass(frozen=True)
class CoordinateEncoding:
    """Measures in the coordinate's own numbers, in seconds, or on monthly data in months."""

    name: str
    origin: CoordinateValues
    #: On monthly data: the dates in months and fractions, ascending, and those fractions.
    anchors: tuple[np.ndarray, np.ndarray] | None = None
    #: What the coordinate measures, if it holds numbers.
    scale: Scale = field(default_factory=Scale)

    @classmethod
    def read(
        cls,
        given: CoordinateValues,
        name: str,
        by_month: bool,
        scale: Scale | None = None,
        trailing: bool = False,
    ) -> tuple["CoordinateEncoding", np.ndarray]:
        """The encoding of a coordinate, and its positions. `by_month` allows calendar months.

        For `trailing` windows, no position depends on later ones.
        """
        encoding = cls(name, given.first(), scale=scale or Scale())
        positions = given.since(encoding.origin)
        if not (by_month and (given.is_date or encoding.scale.counts_dates)):
            return encoding, positions
        seconds = positions if given.is_date else positions * encoding.seconds
        if not is_sparse(np.sort(seconds)[..., :FIRST_STAMPS] if trailing else seconds):
            return encoding, positions
        months, fractions = encoding._calendar_months(given)
        if trailing:
            monthly, counted = count_months_so_far(seconds, months, fractions, encoding.month)
            months, fractions = counted, fractions + (months - counted)
        else:
            monthly = is_monthly(seconds, months, fractions)
        if positions.ndim > 1:  # Each series is treated alone, so that chunks do not matter.
            first = np.fmin.reduce(months, axis=-1, keepdims=True)
            start = np.fmin.reduce(positions, axis=-1, keepdims=True)
            month = encoding.month / encoding.seconds
            return encoding, np.where(monthly, start + (months - first) * month, positions)
        if not monthly:
            return encoding, positions
        known = np.isfinite(positions)
        dates, distinct = np.unique((months + fractions)[known], return_index=True)
        return replace(encoding, anchors=(dates, fractions[known][distinct])), months

    def _calendar_months(self, given: CoordinateValues) -> tuple[np.ndarray, np.ndarray]:
        dates = given.values if given.is_date else self.scale.dates(given.values)
        return calendar_months(dates, self.origin.zone)

    @property
    def is_time(self) -> bool:
        """Whether the coordinate holds dates or timedeltas."""
        return self.origin.is_time

    @property
    def takes_durations(self) -> bool:
        """Whether it holds those, or numbers that count time, such as years or "days since"."""
        return self.is_time or self.scale.seconds is not None

    @property
    def month(self) -> float:
        """Seconds in the calendar's mean month."""
        return self.origin.month if self.is_time else month_length(self.scale.calendar)

    @property
    def seconds(self) -> float:
        """The length of one unit of position, on an axis that `takes_durations`."""
        return (self.scale.seconds or 1.0) if self.anchors is None else self.month

    @property
    def _per_number(self) -> float:
        """The units of position in one of a numeric coordinate's own."""
        return 1.0 if self.anchors is None else (self.scale.seconds or 1.0) / self.month

    @property
    def new_year(self) -> float:
        """The position of some 1 January, on an axis that `takes_durations`."""
        date = "2000-01-01" if self.origin.is_date else "0s"
        return float(self.place([date if self.is_time else self.scale.new_year])[1][0])

    def per_derivative(self, datetime_unit: str | None) -> float:
        """The units of position in the one that a derivative is per."""
        if self.is_time or (datetime_unit and self.takes_durations):
            return self.length(datetime_unit or "D", "datetime_unit")
        return self._per_number

    def tolerance(self, positions: np.ndarray) -> np.ndarray:
        """For each series (last axis), the distance within which positions are equal."""
        each: dict[str, Any] = {"axis": -1, "keepdims": True, "initial": 0}
        finite = positions
        if not self.is_time and (infinite := np.isinf(positions)).any():
            finite = np.where(infinite, 0, positions)
        largest = np.maximum(np.fmax.reduce(finite, **each), -np.fmin.reduce(finite, **each))
        return self.tolerance_up_to(largest, positions.shape[-1])

    def tolerance_up_to(self, largest: np.ndarray | float, count: int) -> np.ndarray:
        """The `tolerance` of `count` positions, none further than `largest` from 0."""
        stored = self.origin.values.dtype
        is_rounded = stored.kind == "f" and self.anchors is None
        tolerance = rounding(largest, stored if is_rounded else np.float64)
        if self.is_time and self.anchors is None:
            millionth_step = 1e-6 * largest / max(count, 1)
            return np.maximum(tolerance, np.minimum(millionth_step, _DECODING_ERROR))
        return tolerance

    def place(self, values: Any, argument: str = "at") -> tuple[Any, np.ndarray]:
        """Other coordinate values, given in 1-D: their labels, and their positions."""
        takes_texts = self.is_time or self.scale.counts_dates
        if takes_texts and len(values) and all(isinstance(value, str) for value in values):
            try:
                values = self._parse(np.asarray(values, str))
            except ValueError as error:
                kind = self.origin.kind if self.is_time else "dates"
                raise ValueError(
                    f"{argument} must hold {kind}, as {self.name} does: {error}"
                ) from error
        if not len(values):
            return self.origin.values[:0], np.empty(0)
        given = CoordinateValues.of(values, argument)
        any_calendar = given.calendar and self.origin.calendar and not self.origin.values.size
        if given.kind != self.origin.kind and not any_calendar:
            advice = "; strings such as '2001-02-15' are read as such" * self.origin.is_date
            raise TypeError(
                f"{argument} holds {given.kind}, but {self.name} holds {self.origin.kind}. "
                f"Give {argument} values of that kind{advice}"
            )
        labels = given.values if given.zone is None else values
        if self.anchors is None:
            return labels, given.since(self.origin)
        months, fractions = self._calendar_months(given)
        return labels, months + (fractions - np.interp(months + fractions, *self.anchors))

    def _parse(self, texts: np.ndarray) -> Any:
        """Dates or durations in words, as values of the coordinate's kind."""
        if self.origin.is_date:
            return parse_dates(texts, self.origin.calendar, self.origin.zone)
        if self.is_time:
            return pd.to_timedelta(texts)
        offsets = parse_dates(texts, self.scale.calendar, None) - self.scale.start
        return np.array([one.total_seconds() for one in offsets]) / self.scale.seconds

    def length(self, value: Any, argument: str) -> Any:
        """A positive length, or an array of them where NaN is allowed, in units of position."""
        is_array = isinstance(value, np.ndarray) and value.ndim > 0
        given = f"{argument}, an array of {value.dtype}," if is_array else f"{argument}={value!r}"
        duration = as_duration(value)
        if duration is not None and self.takes_durations:
            length = duration.months * (self.month / self.seconds) + duration.seconds / self.seconds
        elif as_duration(value := self.scale.number(value)) is not None:
            raise TypeError(
                f"{given} is a duration, but {self.name} holds plain numbers. Give a number in "
                "its units or, if it counts time, set its units attribute, such as 'days'. If the "
                "times are in another variable, name it with use_coordinate="
            )
        elif not _is_numeric(value):
            error = ValueError if isinstance(value, str) else TypeError
            example = "a duration such as '15D', '30min' or '3 months'"
            wanted = example if self.is_time else f"a number in the units of {self.name}"
            units = f" ({self.scale.units})" if self.scale.units not in (None, "1") else ""
            raise error(f"{given} is not understood; give {wanted}{units}")
        elif self.is_time:
            raise TypeError(
                f"{given} has no unit, but {self.name} holds times. Give a duration such as "
                "'15D' or '3 months', or count steps with use_coordinate=False"
            )
        else:
            length = (value.astype(float) if is_array else _as_float(value)) * self._per_number
        if np.any((length <= 0) | (length > _LONGEST)) if is_array else not 0 < length <= _LONGEST:
            raise ValueError(f"{given} must be positive and finite, at most {_LONGEST:g}")
        return length if is_array else float(length)

    def label_length(self, length: np.ndarray) -> np.ndarray:
        """The inverse of `length`: timedeltas on a time axis."""
        if not self.is_time:
            return length / self._per_number
        seconds = length * self.seconds
        for unit, per_second, longest in (("ns", 1e9, 1e6), ("us", 1e6, 9e12), ("s", 1, 9e18)):
            if seconds.max(initial=0) < longest:
                return (seconds * per_second).round().astype(f"m8[{unit}]")
        raise ValueError(f"a length of {seconds.max():g} s fits no timedelta; give a shorter one")


def _as_float(value: Any) -> float:
    return float(np.inf if isinstance(value, int) and abs(value) > _LONGEST else value)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "iuf"
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
