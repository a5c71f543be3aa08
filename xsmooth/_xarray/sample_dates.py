"""The date that a sample stands for, which need not be its stamp."""

import datetime
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .coordinate_values import CoordinateValues
from .durations import DAY
from .encoding import CoordinateEncoding
from .notices import warn
from .scale import Scale
from .time import calendar_months

# Stamps are a mean month apart if their step is within these seconds of it, which 30 days are not,
# and each is within this share of a month of their usual place in it.
_STEP_ERROR, _PLACE_ERROR = 0.1 * DAY, 0.3
# Even steps from New Year may drift this share of a month ahead of the starts that they stand for.
_EARLY = 0.1


def decoded(values: Any, scale: Scale, name: str) -> CoordinateValues:
    """Coordinate values, as dates if they are numbers since one."""
    is_encoded = scale.has_dates and values.dtype.kind in "iuf"
    return CoordinateValues.of(scale.dates(values) if is_encoded else values, name)


def sample_dates(
    given: CoordinateValues, node: xr.DataArray | xr.Dataset, coordinate: xr.DataArray, name: str
) -> tuple[CoordinateValues, bool]:
    """Dates that lie within each sample's day or month, and whether the samples are months."""
    bounds = coordinate.attrs.get("bounds") or coordinate.encoding.get("bounds")
    has_bounds = isinstance(node, xr.Dataset) and bounds in node.variables
    if has_bounds:
        given = _inside_cells(given, node[bounds].variable, coordinate)
    # Two early dates under half a month apart settle it, which spares the calendar arithmetic.
    months, fractions = calendar_months(given.values[:8], given.zone)
    if (np.abs(np.diff(months + fractions) - 0.25) < 0.25).any():
        return given, False
    if CoordinateEncoding.read(given, name, by_month=True)[0].anchors is None:
        shift = _shift_to_mid_month(given)
        return (given, False) if shift is None else (_shifted(given, shift), True)
    first = pd.Index(given.first().values)[0]
    if bounds and not has_bounds and first.month == 2 and not fractions.any():
        warn(
            f"{name} starts on 1 February, so it may mark the end of each month, but {bounds!r} "
            "is not there to tell; call this on the Dataset, which uses those bounds"
        )
    return given, True


def _inside_cells(
    given: CoordinateValues, bounds: xr.Variable, coordinate: xr.DataArray
) -> CoordinateValues:
    """The middles of the cells, if the stamps are at their ends: in the next day or month."""
    if coordinate.dims[0] not in bounds.dims or not bounds.size:
        return given
    ends = bounds.transpose(*coordinate.dims, ...).values.reshape(coordinate.size, -1)
    cells = decoded(ends, Scale.of(coordinate), "the bounds of time")
    if not cells.is_date or cells.calendar != given.calendar:
        return given
    origin = given.first()
    offsets = cells.since(origin) - given.since(origin)[:, None]
    first, last = np.fmin.reduce(offsets, axis=1), np.fmax.reduce(offsets, axis=1)
    is_at_end = (last - first > 0) & (last <= 1e-3 * (last - first))
    return _shifted(given, np.nan_to_num(first + last) / 2) if is_at_end.mean() > 0.5 else given


def _shift_to_mid_month(given: CoordinateValues) -> float | None:
    """Seconds that put stamps which are whole mean months apart each into a month of its own."""
    seconds, distinct = np.unique(given.since(given.first()), return_index=True)
    seconds, distinct = seconds[np.isfinite(seconds)], distinct[np.isfinite(seconds)]
    steps = np.round(np.diff(seconds) / given.month)
    if len(steps) < 3 or not steps.all():
        return None
    if abs(np.polyfit(np.r_[0, steps.cumsum()], seconds, 1)[0] - given.month) > _STEP_ERROR:
        return None
    turns = np.exp(2j * np.pi * calendar_months(given.values[distinct], given.zone)[1])
    if np.abs(np.angle(turns / turns.mean())).max() > 2 * np.pi * _PLACE_ERROR:
        return None
    usual = (np.angle(turns.mean()) / (2 * np.pi) + _EARLY) % 1 - _EARLY
    return float((0.5 - usual) * given.month)


def _shifted(given: CoordinateValues, seconds: float | np.ndarray) -> CoordinateValues:
    whole = np.broadcast_to(np.round(seconds).astype(np.int64), given.values.shape)
    if given.calendar is None:
        return replace(given, values=given.values + whole.astype("m8[s]"))
    values, known = given.values.copy(), ~pd.isna(given.values)
    values[known] += [datetime.timedelta(seconds=one) for one in whole[known].tolist()]
    return replace(given, values=values)
