"""Every kind of coordinate and every spelling of a duration gives the same fit."""

import datetime

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from reference import assert_exact, assert_within_bound, reference

BOX = {"kernel": "uniform", "degree": 0}
STEPS = np.array([0, 1, 2, 4, 5, 6, 7, 10, 11, 12, 13, 15, 16, 17, 18, 19])
VALUES = np.sin(STEPS)
MEAN_YEAR = {"standard": 365.2425, "julian": 365.25, "noleap": 365, "all_leap": 366, "360_day": 360}


def days(start="2000-02-20", **options):
    return xr.date_range(start, periods=20, **options)[STEPS]


TIME_AXES = {
    **{unit: days(unit=unit) for unit in ("s", "ms", "us", "ns")},
    **{name: days(calendar=name, use_cftime=True) for name in MEAN_YEAR},
    "zoned": days("2021-03-20", tz="UTC").tz_convert("Europe/Oslo"),
    "year 3000": days("3000-01-01", unit="s"),
    "calendar reform": days("1582-09-28", calendar="standard", use_cftime=True),
    "timedelta": STEPS.astype("timedelta64[D]").astype("timedelta64[s]"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("axis", TIME_AXES.values(), ids=TIME_AXES)
def test_time_axes(series, axis):
    data = series(VALUES, axis, 5)
    result = data.smooth.local_poly("x", "3D", kernel="uniform", deriv=1)
    assert_within_bound(result, reference(STEPS, VALUES, 3, kernel="uniform", deriv=1))
    xr.testing.assert_identical(result.x, data.x)
    at = data.indexes["x"][[9, 2]] + datetime.timedelta(hours=12)
    moved = data.smooth.local_poly("x", "3D", at=at)
    assert_within_bound(moved, reference(STEPS, VALUES, 3, at=STEPS[[9, 2]] + 0.5))
    assert moved.indexes["x"].equals(at)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint64", "float16", "float32"])
def test_numeric_axes(series, dtype):
    result = series(VALUES).smooth.local_poly(
        "x", 3, use_coordinate=xr.DataArray(STEPS[::-1].astype(dtype), dims="x")
    )
    assert_within_bound(result, reference(STEPS[::-1], VALUES, 3))


@pytest.mark.parametrize(
    ("axis", "bandwidth"),
    [
        (np.datetime64("2020-01-01", "ns") + STEPS, "3ns"),
        (np.datetime64("2020-01-01", "ns") + 1000 * STEPS, "3us"),
        (1_600_000_000_000_000_000 + STEPS, 3),
        (1e-12 * STEPS, 3e-12),
        (1e9 + STEPS, 3),
    ],
    ids=["nanoseconds", "microseconds", "large integers", "tiny", "far from zero"],
)
def test_fine_steps_lose_nothing(series, axis, bandwidth):
    result = series(VALUES, axis).smooth.local_poly("x", bandwidth, kernel="uniform")
    assert_within_bound(result, reference(STEPS, VALUES, 3, kernel="uniform"))


def test_nanosecond_stamps_more_than_292_years_apart(series):
    axis = np.datetime64("1700-01-01", "s") + STEPS * np.timedelta64(10_000, "D")
    result = series(VALUES, axis.astype("datetime64[ns]")).smooth.local_poly("x", "30000D")
    assert_within_bound(result, reference(STEPS, VALUES, 3))


@pytest.mark.parametrize(
    "bandwidth",
    [
        *["3D", "3d", "3 days", "3 day", " 3 Days ", "72h", "72H", "72 hours", "3.0D", "4320min"],
        *["259200s", "2D24h", "P3D"],
        datetime.timedelta(days=3),
        pd.Timedelta(days=3),
        np.timedelta64(3, "D"),
        np.timedelta64(72, "h"),
        xr.DataArray(np.timedelta64(259200, "s")),
        xr.DataArray(np.full(16, np.timedelta64(259200, "s")), dims="x"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_spellings_of_three_days(series, bandwidth):
    result = series(VALUES, days(), 5).smooth.local_poly("x", bandwidth, kernel="uniform")
    assert_within_bound(result, reference(STEPS, VALUES, 3, kernel="uniform"))


@pytest.mark.parametrize(
    "bandwidth",
    ["1 year", "1 years", "1YS", "1YE", "12 months", "12MS", "12ME", "4QS", "0.1 decade"]
    + [np.timedelta64(1, "Y"), np.timedelta64(12, "M"), pd.Timedelta(days=365.2425)],
    ids=str,
)
@pytest.mark.parametrize(("freq", "steps"), [("MS", 12), ("ME", 12), ("QS-DEC", 4), ("YS", 1)])
def test_spellings_of_a_year_count_whole_months(rng, bandwidth, freq, steps):
    data = xr.DataArray(rng.normal(size=40), {"x": xr.date_range("1999", periods=40, freq=freq)})
    result = data.smooth.local_poly("x", bandwidth, kernel="uniform")
    assert_exact(result, data, "x", steps, x=np.arange(40), kernel="uniform")


def test_days_on_monthly_data_are_true_days(series, rng):
    months = xr.date_range("1999", periods=30, freq="MS")
    data = series(rng.normal(size=30), months, 7)
    result = data.smooth.local_poly("x", "90D", kernel="uniform")
    assert_exact(result, data, "x", 90, x=(months - months[0]).days.values, kernel="uniform")


def test_neighbours_and_targets_on_monthly_data(series):
    months = xr.date_range("2001", periods=20, freq="MS")[STEPS]
    result = series(VALUES, months).smooth.knn("x", 4)
    assert_within_bound(result, reference(STEPS, VALUES, neighbors=4, **BOX))
    at = pd.to_datetime(["2001-02-15", "2001-06-16", "2001-07-01"])
    assert_allclose(series(STEPS, months).smooth.local_poly("x", "4MS", at=at), [1.5, 5.5, 6])


@pytest.mark.parametrize(("calendar", "year"), MEAN_YEAR.items())
def test_a_year_is_the_calendars_mean_year(calendar, year):
    axis = days(calendar=calendar, use_cftime=calendar != "standard")
    rise = xr.DataArray(STEPS, {"x": axis}).smooth
    for unit, length in {"s": 1 / 86400, "h": 1 / 24, "year": year, "decade": 10 * year}.items():
        assert_allclose(rise.local_poly("x", "4D", deriv=1, datetime_unit=unit), length)
    result = xr.DataArray(VALUES, {"x": axis}).smooth.local_poly("x", "0.25 months")
    assert_within_bound(result, reference(STEPS, VALUES, year / 48))


def test_slopes_of_monthly_data(series):
    rise = series(np.arange(30), xr.date_range("2001", periods=30, freq="ME"), 7).smooth
    assert_allclose(rise.local_poly("x", "4 months", deriv=1, datetime_unit="year"), 12)
    assert_allclose(rise.local_poly("x", "4 months", deriv=1), 12 / 365.2425)


@pytest.mark.parametrize(("freq", "bandwidth", "year"), [("MS", "2MS", 12), ("5D", "10D", 73)])
def test_a_period_of_a_year_pools_the_years(series, rng, freq, bandwidth, year):
    axis = xr.date_range("2001", periods=3 * year, freq=freq, calendar="noleap")
    data = series(rng.normal(size=3 * year), axis, 20)
    result = data.smooth.local_poly("x", bandwidth, period="1 year", **BOX)
    assert_exact(result, data, "x", 2, x=np.arange(3 * year), period=year, only=range(year), **BOX)
    assert_allclose(result[:year], result[-year:])


@pytest.mark.parametrize(
    "units", ["degrees_east", "degree_east", "degree_E", "degrees_E", "degreeE", "degrees East"]
)
@pytest.mark.parametrize("start", [0, -180])
def test_longitude_wraps_unless_told_otherwise(series, units, start):
    longitude = xr.Variable("x", start + 30.0 * np.arange(12), {"units": units})
    smooth = series([0] * 11 + [3], longitude).smooth
    assert_allclose(smooth.local_poly("x", 30, **BOX), [1] + [0] * 9 + [1, 1])
    assert_allclose(smooth.local_poly("x", 30, period=False, **BOX), [0] * 10 + [1, 1.5])
    assert smooth.local_poly("x", 1, use_coordinate=False, **BOX).values[-2] == 1


def test_a_region_across_the_date_line(series):
    longitude = xr.Variable("x", [160, 170, -180, -170, -160], {"units": "degrees_east"})
    assert_allclose(series(range(5), longitude).smooth.local_poly("x", 25, deriv=1), 0.1)


def test_choosing_the_coordinate(series):
    data = series(VALUES, list("abcdefghijklmnop"))
    by_count, by_depth = reference(np.arange(16), VALUES, 3), reference(STEPS, VALUES, 3)
    assert_within_bound(data.smooth.local_poly("x", 3, use_coordinate=False), by_count)
    labelled = data.assign_coords(depth=("x", STEPS))
    assert_within_bound(labelled.smooth.local_poly("x", 3, use_coordinate="depth"), by_depth)
    both = xr.Dataset({"t": data, "depth": ("x", STEPS)})
    result = both.smooth.local_poly("x", 3, use_coordinate="depth")
    assert_within_bound(result.t, by_depth)
    assert_array_equal(result.depth, STEPS)


@pytest.mark.parametrize("timed", [False, True])
def test_a_sample_with_no_position_is_missing(series, timed):
    x = np.where(STEPS == 5, nan, STEPS)
    axis, bandwidth = (days().where(STEPS != 5), "3D") if timed else (x, 3)
    result = series(VALUES, axis).smooth.local_poly("x", bandwidth, fill_gaps=True)
    assert_within_bound(result, reference(x, VALUES, 3, fill_gaps=True))


def test_times_that_differ_per_series(stored, rng):
    offsets = STEPS[:, None] * np.array([1, 2, 3])
    when = np.datetime64("2001-01-01", "s") + offsets * np.timedelta64(1, "D")
    data = xr.DataArray(rng.normal(size=(16, 3)), {"when": (["x", "site"], when)}, ["x", "site"])
    result = stored(data, 7).smooth.local_poly("x", "6D", deriv=1, use_coordinate="when")
    assert_exact(result, data, "x", 6, x=data.copy(data=offsets), deriv=1)


def test_targets_in_a_dict_rename_the_dimension(stored, rng):
    dims = ["profile", "level"]
    pressure = xr.DataArray(np.cumsum(rng.uniform(1, 3, (4, 20)), axis=1), dims=dims)
    data = stored((2 * pressure).assign_coords(pres=pressure, profile=range(4)))
    result = data.smooth.local_poly("level", 8, use_coordinate="pres", at={"pres": [20, 10, 99]})
    assert result.dims == ("profile", "pres")
    assert_array_equal(result.pres, [20, 10, 99])
    assert_allclose(result, [[40, 20, nan]] * 4)


@pytest.mark.parametrize(
    "convert",
    [list, np.asarray, lambda at: at.as_unit("s"), lambda at: xr.DataArray(at, dims="other")],
    ids=["list", "array", "seconds", "DataArray"],
)
def test_ways_to_give_target_times(series, convert):
    at = pd.to_datetime(["2000-02-23", "2000-02-21"])
    result = series(STEPS, days(unit="ns")).smooth.local_poly("x", "4D", at=convert(at))
    assert result.dims == ("x",)
    assert_allclose(result, [3, 1])


def test_no_targets(series):
    assert series(VALUES, STEPS).smooth.local_poly("x", 3, at=[]).values.shape == (0,)


@pytest.mark.parametrize("count", [10, 40])
def test_joined_records_stamped_at_the_start_and_then_the_middle_of_the_month(series, rng, count):
    months = xr.date_range("2001", periods=count, freq="MS")
    axis = months[: count // 2].append(months[count // 2 :] + pd.Timedelta("15D"))
    data = series(rng.normal(size=count), axis, 7)
    result = data.smooth.local_poly("x", "2 months", **BOX)
    assert_exact(result, data, "x", 2, x=np.arange(count), **BOX)


def test_months_that_differ_per_series_count_whole(stored, rng):
    """As the valid times of seasonal forecasts do."""
    months = xr.date_range("2001", periods=17, freq="MS").values
    valid = months[np.arange(14)[:, None] + np.arange(4)]
    data = xr.DataArray(rng.normal(size=(14, 4)), {"valid": (["x", "run"], valid)}, ["x", "run"])
    result = stored(data).smooth.local_poly("x", "6 months", use_coordinate="valid", **BOX)
    assert_exact(result, data, "x", 6, x=np.arange(14), **BOX)


def test_cftime_dates_in_another_coordinate(stored, computes):
    data = stored(xr.DataArray(VALUES, {"when": ("x", days(calendar="noleap"))}, "x"))
    computes.count = 0
    result = data.smooth.local_poly("x", "3D", use_coordinate="when")
    assert computes.count == 0
    assert_within_bound(result, reference(STEPS, VALUES, 3))


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_a_series_with_no_times_at_all(stored, calendar):
    axis = days(calendar=calendar)
    when = xr.DataArray(np.tile(axis.values, (2, 1)), dims=["site", "x"])
    when = when.where(xr.DataArray([False, True], dims="site"))
    data = stored(when.copy(data=np.tile(STEPS, (2, 1))), 1)
    result = data.smooth.local_poly("x", "3D", use_coordinate=when, at=axis[1:3])
    assert_allclose(result, [[nan, nan], [1, 2]])
