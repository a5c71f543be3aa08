"""One scale for a coordinate's positions and for the lengths that a call gives."""

import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._model.axis import rounding
from .coordinate_values import CoordinateValues
from .time import as_duration, calendar_months, is_monthly, is_sparse, parse_dates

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

    @classmethod
    def read(
        cls, given: CoordinateValues, name: str, by_month: bool
    ) -> tuple["CoordinateEncoding", np.ndarray]:
        """The encoding of a coordinate, and its positions. `by_month` allows calendar months."""
        encoding = cls(name, given.first())
        positions = given.since(encoding.origin)
        if not (by_month and given.is_date and is_sparse(positions)):
            return encoding, positions
        months, fractions = calendar_months(given.values, given.zone)
        monthly = is_monthly(positions, months, fractions)
        if positions.ndim > 1:  # Each series is treated alone, so that chunks do not matter.
            first = np.fmin.reduce(months, axis=-1, keepdims=True)
            start = np.fmin.reduce(positions, axis=-1, keepdims=True)
            return encoding, np.where(monthly, start + (months - first) * given.month, positions)
        if not monthly:
            return encoding, positions
        known = np.isfinite(positions)
        dates, distinct = np.unique((months + fractions)[known], return_index=True)
        return replace(encoding, anchors=(dates, fractions[known][distinct])), months

    @property
    def is_time(self) -> bool:
        return self.origin.is_time

    @property
    def seconds(self) -> float:
        """The length of one unit of position, on a time axis."""
        return 1.0 if self.anchors is None else self.origin.month

    def tolerance(self, positions: np.ndarray) -> np.ndarray:
        """For each series (last axis), the distance within which positions are equal."""
        each: dict[str, Any] = {"axis": -1, "keepdims": True, "initial": 0}
        finite = positions if self.is_time else np.where(np.isinf(positions), 0, positions)
        largest = np.maximum(np.fmax.reduce(finite, **each), -np.fmin.reduce(finite, **each))
        stored = self.origin.values.dtype
        tolerance = rounding(largest, stored if stored.kind == "f" else np.float64)
        if self.is_time and self.anchors is None:
            millionth_step = 1e-6 * largest / max(positions.shape[-1], 1)
            return np.maximum(tolerance, np.minimum(millionth_step, _DECODING_ERROR))
        return tolerance

    def place(self, values: Any, argument: str = "at") -> tuple[Any, np.ndarray]:
        """Other coordinate values, given in 1-D: their labels, and their positions."""
        if self.is_time and len(values) and all(isinstance(value, str) for value in values):
            try:
                texts, origin = np.asarray(values, str), self.origin
                values = (
                    parse_dates(texts, origin.calendar, origin.zone)
                    if origin.is_date
                    else pd.to_timedelta(texts)
                )
            except ValueError as error:
                raise ValueError(
                    f"{argument} must hold {self.origin.kind}, as {self.name} does: {error}"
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
        months, fractions = calendar_months(given.values, self.origin.zone)
        return labels, months + (fractions - np.interp(months + fractions, *self.anchors))

    def length(self, value: Any, argument: str) -> Any:
        """A positive length, or an array of them where NaN is allowed, in units of position."""
        is_array = isinstance(value, np.ndarray) and value.ndim > 0
        given = f"{argument}, an array of {value.dtype}," if is_array else f"{argument}={value!r}"
        duration = as_duration(value)
        if duration is not None and self.is_time:
            month = self.origin.month / self.seconds
            length = duration.months * month + duration.seconds / self.seconds
        elif duration is not None:
            raise TypeError(
                f"{given} is a duration, but {self.name} holds plain numbers. Give a number in "
                "its units, or decode it to times first (xr.decode_cf)"
            )
        elif not _is_numeric(value):
            error = ValueError if isinstance(value, str) else TypeError
            example = "a duration such as '15D', '30min' or '3 months'"
            wanted = example if self.is_time else f"a number in the units of {self.name}"
            raise error(f"{given} is not understood; give {wanted}")
        elif self.is_time:
            raise TypeError(
                f"{given} has no unit, but {self.name} holds times. Give a duration such as "
                "'15D' or '3 months', or count steps with use_coordinate=False"
            )
        else:
            length = value.astype(float) if is_array else _as_float(value)
        if np.any((length <= 0) | (length > _LONGEST)) or (not is_array and np.isnan(length)):
            raise ValueError(f"{given} must be positive and finite, at most {_LONGEST:g}")
        return length if is_array else float(length)

    def label_length(self, length: np.ndarray) -> np.ndarray:
        """The inverse of `length`: timedeltas on a time axis."""
        if not self.is_time:
            return length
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
