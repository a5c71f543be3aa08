"""`decompose`. Its comparison with R is in tests/published."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr


def line_and_cycle(time, cycle):
    """Three series, and their true trend and seasonal part."""
    steps = xr.DataArray(np.arange(float(len(time))), {"time": time})
    trend = steps / cycle * xr.DataArray([0.1, -0.2, 0.5], dims="s") + 280
    seasonal = (3 * np.cos(2 * np.pi * steps / cycle)).broadcast_like(trend)
    return trend + seasonal, trend, seasonal


@pytest.fixture
def months(rng):
    data, _, _ = line_and_cycle(xr.date_range("1990", periods=245, freq="MS"), 12)
    return data + rng.normal(size=data.shape)


@pytest.mark.parametrize("iterations", [0, 2])
def test_statsmodels(months, stored, iterations):
    stl = pytest.importorskip("statsmodels.tsa.seasonal").STL
    months = months[:240]
    months[50] += 30
    found = stored(months, 100).smooth.decompose("time", iterations=iterations).compute()
    for series in range(3):
        model = stl(months.values[:, series], 12, seasonal=13, trend=21, low_pass=13)
        expected = model.fit(inner_iter=2, outer_iter=iterations)
        np.testing.assert_allclose(found.trend[:, series], expected.trend, rtol=0, atol=1e-9)
        np.testing.assert_allclose(found.residual[:, series], expected.resid, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("freq", "calendar", "period", "cycle"),
    [("MS", "360_day", "1 year", 12), ("D", "noleap", "1 year", 365), ("h", "standard", "1D", 24),
     ("D", "standard", "1 year", 365.2425), ("W", "standard", "1 year", 365.2425 / 7)],
)  # fmt: skip
def test_a_line_and_a_cycle_come_apart(freq, calendar, period, cycle):
    time = xr.date_range("1990", periods=round(5.3 * cycle), freq=freq, calendar=calendar)
    data, trend, seasonal = line_and_cycle(time, cycle)
    found = data.smooth.decompose("time", period)
    tolerance = 0.02 if cycle % 1 else 1e-9
    assert abs(found.trend - trend).max() < tolerance > abs(found.seasonal - seasonal).max()


@pytest.mark.parametrize("iterations", [0, 1])
def test_gaps_get_a_trend_and_a_season(rng, iterations):
    data, trend, seasonal = line_and_cycle(xr.date_range("1950", periods=600, freq="MS"), 12)
    data = data.where(rng.random(data.shape) > 0.25)
    data[200:260], data[:100, 0], data[4::12, 1] = np.nan, np.nan, np.nan
    found = data.smooth.decompose("time", iterations=iterations)
    seen = data.notnull()
    inside = (seen.cumsum("time") > 0) & (seen[::-1].cumsum("time") > 0)
    assert (found.trend.notnull() == inside).all() and (found.seasonal.notnull() == inside).all()
    xr.testing.assert_allclose(found.trend + found.seasonal + found.residual, data)
    assert abs(found.trend - trend).max() < 0.1
    assert abs(found.seasonal - seasonal).max() < 0.25  # A chord stands in for the unseen month.


def test_series_do_not_depend_on_their_company(months, stored):
    months[30:40, 0], months[20:, 1] = np.nan, np.nan
    found = stored(months, 100).smooth.decompose("time", iterations=1)
    assert found.trend[:, 1].isnull().all()
    for series in 0, 2:
        alone = months[:, series].smooth.decompose("time", iterations=1)
        xr.testing.assert_allclose(found.isel(s=series), alone)


def test_absent_repeated_shuffled_and_jittered_stamps(months, rng):
    kept = np.delete(np.arange(245), [7, 100, 101])
    expected = months.where(months.time.isin(months.time[kept])).smooth.decompose("time")
    order = rng.permutation([*kept, 50])
    xr.testing.assert_allclose(months[order].smooth.decompose("time"), expected.isel(time=order))
    jittered = months.assign_coords(time=np.arange(245) + rng.uniform(-0.1, 0.1, 245))
    found = jittered[kept].smooth.decompose("time", 12)
    np.testing.assert_allclose(found.trend, expected.trend[kept])


def test_a_stuck_sensor_does_not_make_outliers_of_the_rest(months):
    months[90:] = 285
    found = months.smooth.decompose("time", seasonal=7, iterations=3)
    assert abs(found.residual[:60]).median() < 0.7  # The noise has 0.67.


def test_labels(months):
    data = months.astype("f4").assign_attrs(units="K", standard_name="air_temperature")
    found = xr.Dataset({"tas": data}).smooth.decompose("time")["tas"]
    assert all(one.dtype == "f4" and one.units == "K" for one in found.data_vars.values())
    assert "standard_name" in found["trend"].attrs.keys() - found["seasonal"].attrs.keys()


@pytest.mark.parametrize(
    ("options", "words"),
    [({"period": "11 years"}, "two cycles"), ({"period": "1 month"}, "at least 2"),
     ({"period": "4.5 mo"}, "whole number"), ({"seasonal": 8}, "odd"), ({"trend": 1}, "from 3")],
)  # fmt: skip
def test_bad_arguments(months, options, words):
    with pytest.raises(ValueError, match=words):
        months.smooth.decompose("time", **options)


def test_bad_axes(months, rng):
    with pytest.raises(ValueError, match="even grid"):
        months.assign_coords(time=np.sort(rng.uniform(0, 245, 245))).smooth.decompose("time", 12)
    with pytest.raises(ValueError, match="up to 25,000,000"):
        months.assign_coords(time=[*range(244), 10**9]).smooth.decompose("time", 12)
    with pytest.raises(ValueError, match="two cycles"):
        months[:0].smooth.decompose("time")


def test_real_hours(data_folder):
    table = pd.read_csv(data_folder / "series/water_level_hourly.csv")
    level = xr.DataArray(table.iloc[:, -1].values, {"time": table.timestamp.values.astype("M8[s]")})
    found = level.smooth.decompose("time", "1 day")
    assert found.trend.notnull().all() and found.residual.std() < 0.4 * level.std()


@pytest.mark.parametrize("iterations", [0, 1])
@pytest.mark.parametrize("trend", [25, 101])
def test_a_long_series_matches_statsmodels(rng, trend, iterations):
    stl = pytest.importorskip("statsmodels.tsa.seasonal").STL
    values = np.sin(np.arange(17_001) * np.pi / 6) + rng.standard_t(3, 17_001)
    series = xr.DataArray(values, {"step": np.arange(17_001)})
    parts = series.smooth.decompose("step", period=12, trend=trend, iterations=iterations)
    expected = stl(values, 12, 13, trend, 13).fit(2, iterations)
    np.testing.assert_allclose(parts.trend, expected.trend, atol=1e-9)
    np.testing.assert_allclose(parts.seasonal, expected.seasonal, atol=1e-9)
