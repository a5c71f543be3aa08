"""The time of year of every sample, and the base period."""

import datetime
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .._model.turns import whole_turns
from .alignment import check_alignment
from .arguments import for_dim
from .axis_domain import AxisDomain
from .coordinate_choice import values_of
from .durations import DAY
from .encoding import CoordinateEncoding
from .keywords import Options
from .notices import warn
from .sample_dates import decoded, sample_dates
from .scale import Scale

# The WMO asks for this share of a normal's years (WMO-No. 1203).
_LEAST_COVERAGE = 0.8
# Days between stamps are the sampling's own, not a gap, up to so many usual steps and so many days.
_CADENCES, _LONGEST_BRIDGE = 1.5, 62


@dataclass(frozen=True)
class Seasons:
    """Dates as days of the year or, on monthly data, as months."""

    dim: Hashable
    name: str
    dates: pd.Index
    #: From 1; NaN for a missing date.
    steps: np.ndarray
    encoding: CoordinateEncoding
    #: Seconds in one step.
    step: float
    #: The samples in the base period.
    base: slice | np.ndarray

    @classmethod
    def of(cls, node: xr.DataArray | xr.Dataset, options: Options, base: slice | None) -> "Seasons":
        axis = AxisDomain.of(node, options)
        name = f"the coordinate {axis.coordinate.name!r}"
        if axis.coordinate.chunks is not None:
            raise TypeError(
                f"{name} is lazy, but its dates decide the shape of a climatology; give "
                "use_coordinate=dates.compute(), which leaves the data lazy"
            )
        scale = Scale.of(axis.coordinate)
        given = decoded(values_of(axis.coordinate), scale, name) if axis.is_shared else None
        if given is None or not given.is_date:
            raise TypeError(
                f"a climatology needs one list of dates, but {name} is "
                f"{axis.coordinate.dtype} along {axis.coordinate.dims}; name the dates with "
                "use_coordinate=, set units such as 'days since 2000-01-01', or smooth a repeating "
                "axis with local_poly(..., period=...)"
            )
        given, monthly = sample_dates(given, node, axis.coordinate, name)
        if given.calendar is None:
            dates = pd.DatetimeIndex(given.values)
            dates = dates if given.zone is None else dates.tz_localize("UTC").tz_convert(given.zone)
            steps = np.asarray(dates.month if monthly else dates.day_of_year, float)
        else:
            dates = pd.Index(given.values, dtype=object)
            field = "month" if monthly else "dayofyr"
            steps = np.array([getattr(date, field, np.nan) for date in given.values], float)
        encoding, step = CoordinateEncoding(name, given.first()), given.month if monthly else DAY
        name = "month" if monthly else "dayofyear"
        seasons = cls(axis.dim, name, dates, steps, encoding, step, slice(None))
        if base is not None:
            seasons = replace(seasons, base=seasons._select(base))
            seasons._check_coverage(base)
        return seasons

    @property
    def year(self) -> float:
        """The steps in the calendar's mean year."""
        return round(12 * self.encoding.origin.month / self.step, 6)

    def pool(self, node: Any, options: Options) -> tuple[Any, Options]:
        """The base period of the data, and the options that fit it along the time of year."""
        if self.name in node.dims:
            raise ValueError(f"the result needs the dimension {self.name!r}; rename the data's")
        weights: Any = options.weights

        def in_base(weights: xr.DataArray | None) -> xr.DataArray | None:
            if weights is None:
                return None
            check_alignment(node, weights, "weights")
            return weights.isel({self.dim: self.base}, missing_dims="ignore")

        by_variable = isinstance(weights, Mapping)
        weights = {k: in_base(w) for k, w in weights.items()} if by_variable else in_base(weights)
        rows, year = self.base, self.year
        return node.isel({self.dim: rows}), replace(
            options,
            bandwidth=self._in_steps(options.bandwidth, "bandwidth"),
            max_gap=self._in_steps(options.max_gap, "max_gap"),
            weights=weights,
            period=year,
            at={self.name: np.arange(1, np.ceil(year) + 1, dtype=int)},
            use_coordinate=xr.DataArray(self.steps[rows], dims=[self.dim], name=self.name),
        )

    def _in_steps(self, length: Any, argument: str) -> Any:
        length = for_dim(length, self.dim, argument)
        if isinstance(length, xr.DataArray):
            in_seconds = partial(self.encoding.length, argument=argument)
            seconds = xr.apply_ufunc(in_seconds, length, dask="parallelized", output_dtypes=[float])
            return seconds / self.step
        return None if length is None else self.encoding.length(length, argument) / self.step

    def _select(self, base: slice) -> slice | np.ndarray:
        example = "such as slice('1991', '2020')"
        if not isinstance(base, slice) or base.step is not None:
            raise TypeError(f"base={base!r} must be a slice of dates, {example}")
        known = np.flatnonzero(np.isfinite(self.steps))
        order = known[self.dates[known].argsort()]
        dates = self.dates[order]
        dates = dates if self.encoding.origin.calendar is None else xr.CFTimeIndex(dates)
        base = slice(self._label(base.start), self._label(base.stop))
        try:
            rows = np.sort(order[dates.slice_indexer(base.start, base.stop)])
        except (TypeError, ValueError, KeyError, pd.errors.InvalidIndexError) as error:
            raise ValueError(
                f"base={base!r} must be a slice of the calendar's dates, {example} ({error})"
            ) from error
        if not len(rows):
            span = f"runs from {dates[0]} to {dates[-1]}" if len(dates) else "has no dates"
            raise ValueError(f"base={base!r} is empty, for the data {span}; choose dates within it")
        return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows

    def _label(self, end: Any) -> Any:
        """One end of a base period, as the index of dates takes it."""
        calendar = self.encoding.origin.calendar
        if isinstance(end, xr.DataArray) and not end.ndim:
            end = end.values[()]
        if isinstance(end, int | np.integer):
            return f"{end:04d}"
        if calendar and isinstance(end, np.datetime64 | datetime.date):
            end = pd.Timestamp(end).isoformat().removesuffix("T00:00:00")
        # "1990-12-31" is the end of that year in every calendar.
        return re.sub("-31$", "-30", end) if calendar == "360_day" and isinstance(end, str) else end

    def _check_coverage(self, base: slice) -> None:
        """Warn if dates are absent from much of the base period, of the months that have any."""
        used = self._months(self.base)
        ends = []
        for end, own, month in ((base.start, used.min(), 1), (base.stop, used.max(), 12)):
            label = str(self._label(end))
            found = re.match(r"(\d{4})(?:[-/]?(\d\d))?", label)
            ends.append(12 * int(found[1]) + int(found[2] or month) - 1 if found else own)
        asked = np.arange(ends[0], ends[1] + 1)
        asked = asked[np.isin(asked % 12, self._months(slice(None)) % 12)]
        has_dates = np.isin(asked // 12, used // 12) & (asked >= used.min()) & (asked <= used.max())
        if has_dates.sum() < _LEAST_COVERAGE * len(asked):
            warn(
                f"the data covers only {has_dates.mean():.0%} of base={base!r}, in {self.years}; "
                "choose a base period within the data"
            )

    def _months(self, rows: slice | np.ndarray) -> np.ndarray:
        """The months since the year 0 of some samples, less those with no date."""
        dates = self.dates[rows][np.isfinite(self.steps[rows])]
        if isinstance(dates, pd.DatetimeIndex):
            return np.asarray(12 * dates.year + dates.month - 1)
        return np.array([12 * date.year + date.month - 1 for date in dates], int)

    @cached_property
    def years(self) -> str:
        """The first and last year that is pooled."""
        dates = self.dates[self.base][np.isfinite(self.steps[self.base])]
        return f"{dates.min().year}-{dates.max().year}" if len(dates) else "none"

    def bridge(self, table: xr.Variable, turn: float, max_gap: float | None) -> xr.Variable:
        """Join by straight lines the days that the sampling skips and no window reached.

        turn : the period, if the table holds angles.
        """
        own, days = self.steps[self.base], np.arange(1, np.ceil(self.year) + 1)
        stamped = days[np.isin(days, own)]
        if self.name == "month" or not 1 < len(stamped) < len(days):
            return table
        ring = np.r_[stamped[-1] - len(days), stamped, stamped[0] + len(days)]
        after = np.searchsorted(ring, days)
        gaps = ring[after] - ring[after - 1]
        cadence = np.median(np.diff(self.dates[self.base].dropna().unique().sort_values()))
        longest = min(
            _CADENCES * (cadence / pd.Timedelta("1D")), _LONGEST_BRIDGE, max_gap or np.inf
        )
        is_skipped = (ring[after] != days) & (gaps <= longest)
        if not is_skipped.any():
            return table
        start, end = (
            table.isel({self.name: (ring[side].astype(int) - 1) % len(days)})
            for side in (after - 1, after)
        )
        share = np.where(is_skipped, (days - ring[after - 1]) / gaps, np.nan)
        step = end - start
        step = step - whole_turns(step, turn) if turn else step
        line = start + step * xr.Variable([self.name], share.astype(table.real.dtype))
        if turn:  # Keep to 0..360 or -180..180, as the ends do.
            low = (((start < 0) | (end < 0)) * (-turn / 2)).astype(table.dtype)
            line = (line - low) % turn + low
        return table.fillna(line)
