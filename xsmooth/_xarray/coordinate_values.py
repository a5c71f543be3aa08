"""Coordinate values of every kind, as numbers."""

from dataclasses import dataclass
from typing import Any

import cftime
import numpy as np
import pandas as pd

from .._model.arrange import is_even
from .time import as_ticks, month_length, seconds_since

_NOT_A_TIME = -(2**63)


@dataclass(frozen=True)
class CoordinateValues:
    """A coordinate's values, in an array of numbers, datetime64, timedelta64 or cftime dates."""

    values: np.ndarray
    #: The calendar of cftime dates, or the time zone of datetime64 values (which are in UTC).
    calendar: str | None = None
    zone: Any = None

    @classmethod
    def of(cls, values: Any, name: str) -> "CoordinateValues":
        if isinstance(getattr(values, "dtype", None), np.dtype) and values.dtype.kind in "iufMm":
            return cls(np.asarray(values))
        shape = np.shape(values)
        is_objects = getattr(values, "dtype", None) == np.dtype(object)
        flat = np.ravel(values) if is_objects or len(shape) != 1 else values
        index = pd.Index(flat, tupleize_cols=False).infer_objects()
        if isinstance(index, pd.CategoricalIndex):
            index = pd.Index(np.asarray(index))
        if isinstance(index.dtype, pd.ArrowDtype) and index.dtype.kind in "Mm":
            index = pd.Index(index.tolist())
        if isinstance(index, pd.IntervalIndex):
            index = index.mid
        if isinstance(index, pd.PeriodIndex):
            index = index.to_timestamp()
        if index.inferred_type in ("date", "datetime"):
            index = pd.to_datetime(index, utc=index.dropna()[0].timetuple().tm_isdst >= 0)
        if isinstance(index, pd.DatetimeIndex):
            utc = index if index.tz is None else index.tz_convert(None)
            return cls(utc.to_numpy().reshape(shape), zone=index.tz)
        if index.dtype.kind in "iufm":
            return cls(index.to_numpy().reshape(shape))
        present = index.dropna()
        calendars = {getattr(value, "calendar", None) for value in present}
        if len(calendars) == 1 and isinstance(present[0], cftime.datetime):
            return cls(index.to_numpy().reshape(shape), calendar=present[0].calendar)
        if not len(index):  # An empty selection of cftime dates no longer shows its calendar.
            return cls(np.empty(shape, object), calendar="standard")
        if not len(present):
            return cls(np.full(shape, np.nan))
        raise TypeError(
            f"{name} holds values such as {present[0]!r}, which have no distances between them; "
            "convert them to numbers or to dates of one calendar, or count steps with "
            "use_coordinate=False"
        )

    @property
    def is_time(self) -> bool:
        return self.values.dtype.kind in "MmO"

    @property
    def is_date(self) -> bool:
        return self.values.dtype.kind in "MO"

    @property
    def kind(self) -> str:
        """In words. Only values of one kind can be compared."""
        if self.calendar is not None:
            return f"cftime dates in the {self.calendar} calendar"
        if self.is_date:
            return f"datetime64 dates {'without' if self.zone is None else 'with'} a time zone"
        return "timedeltas" if self.is_time else "numbers"

    @property
    def month(self) -> float:
        """Seconds in the calendar's mean month."""
        return month_length(self.calendar)

    def first(self) -> "CoordinateValues":
        """The first value that is not missing, if any, in an array of its own."""
        first = self.values.flat[:1]
        if len(first) and pd.isna(first[0]):
            first = self.values[~pd.isna(self.values)][:1].copy()
        return CoordinateValues(first, self.calendar, self.zone)

    def ends(self) -> tuple[float, float]:
        """The first and last of 1-D numbers or NumPy times, as `since` the first gives them."""
        if self.values.dtype.kind == "f":
            return float(self.values[0]), float(self.values[-1])
        ticks, per_unit = as_ticks(self.values) if self.is_time else (self.values, 1)
        first, last = ticks.item(0), ticks.item(-1)
        return 0.0, np.nan if _NOT_A_TIME in (first, last) else (last - first) / per_unit

    def is_even(self, tolerance: float) -> bool:
        """Whether 1-D numbers or NumPy times are evenly spaced, to a tolerance as in `since`."""
        values = self.values
        if not self.is_time:
            is_too_wide = values.dtype.kind == "u" and values.itemsize == 8
            return is_even(values.astype(np.int64) if is_too_wide else values, tolerance)
        ticks, per_second = as_ticks(values)
        return is_even(ticks, tolerance * per_second)

    def since(self, origin: "CoordinateValues") -> np.ndarray:
        """Float64 offsets, in seconds for times. Integers are subtracted before they round."""
        values, zero = self.values, origin.values
        if zero.dtype.kind == "f" or not zero.size:
            return np.where(pd.isna(values), np.nan, 0.0) if self.is_time else values.astype(float)
        if self.calendar is not None:
            present = ~pd.isna(values)
            offsets = np.full(values.shape, np.nan)
            offsets[present] = [delta.total_seconds() for delta in values[present] - zero[0]]
            return offsets
        if self.is_time:
            return seconds_since(values, zero)
        if values.dtype.kind == "f":
            return values.astype(float) - float(zero[0])
        return (values.astype(np.int64) - zero.astype(np.int64)[0]).astype(float)
