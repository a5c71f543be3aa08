"""Lanczos filters and convolution, against SciPy, NumPy and a plain reference."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import firwin, lfilter

import xsmooth
from xsmooth._numba.convolution.sums import plan_convolution


def daily(values, **options):
    values = np.asarray(values)
    time = xr.date_range("2001", periods=len(values), **options)
    return xr.DataArray(values, {"time": time}, ["time", "x"][: values.ndim])


def lanczos(count, cutoff):
    return firwin(count, 1 / cutoff, window="lanczos", fs=1)


def reference(y, taps, max_gap=3, ends="missing"):
    """One series, segment by segment."""
    half, out, valid = len(taps) // 2, np.full(len(y), np.nan), np.flatnonzero(np.isfinite(y))
    for own in np.split(valid, np.flatnonzero(np.diff(valid) > max_gap) + 1) if valid.size else ():
        line = np.interp(np.arange(own[0], own[-1] + 1), own, y[own])
        steps, sides = np.arange(-half, len(line) + half), []
        for near in line[: half + 1], line[-half - 1 :]:
            slope = np.polyfit(np.arange(len(near)), near, 1)[0] if len(near) > 1 else 0
            sides.append(
                np.pad(line - slope * np.arange(len(line)), half, "reflect") + slope * steps
            )
        padded = np.where(steps < 0, *sides)
        if ends == "missing":
            padded[(steps < 0) | (steps >= len(line))] = np.nan
        out[own] = np.convolve(padded, taps, "valid")[own - own[0]]
    return out


def assert_filtered(result, data, taps, **options):
    """Within the promised error, for data whose first dimension is filtered."""
    values = data.values.astype(float).reshape(len(data), -1)
    expected = np.column_stack([reference(y, taps, **options) for y in values.T])
    scale = np.abs(taps).sum() * np.abs(values[np.isfinite(values)]).max(initial=0)
    bound = (3e-6 if data.dtype == np.float32 else 1e-10) * scale
    assert result.dtype == data.dtype
    np.testing.assert_allclose(result.values.reshape(values.shape), expected, rtol=0, atol=bound)


def test_the_taps_are_those_of_scipy(rng, stored):
    data = daily(rng.normal(size=(600, 3)))
    smooth, low = stored(data, 170).smooth, lanczos(41, 20)
    assert_filtered(smooth.lowpass("time", "20D"), data, low)
    assert_filtered(smooth.highpass("time", "20D"), data, np.eye(41)[20] - low)
    assert_filtered(
        smooth.bandpass("time", "20D", "100D"), data, lanczos(201, 20) - lanczos(201, 100)
    )
    for window in 61, "60D", "61D":
        assert_filtered(smooth.lowpass("time", "7.5D", window=window), data, lanczos(61, 7.5))


@pytest.mark.parametrize(
    ("name", "cutoffs", "gains"),
    [
        ("lowpass", [40], {10: 0, 40: 0.5, 400: 1}),
        ("highpass", [40], {10: 1, 40: 0.5, 400: 0}),
        ("bandpass", [20, 100], {10: 0, 20: 0.5, 40: 1, 100: 0.5, 1000: 0}),
        ("bandpass", [27, 33], {20: 0, 27: 0.5, 29.7: 1, 33: 0.5, 45: 0}),
    ],
)
def test_the_gain_is_one_half_at_each_cutoff(name, cutoffs, gains):
    waves = np.exp(2j * np.pi * np.arange(500)[:, None] / list(gains))
    result = getattr(xsmooth, name)(xr.DataArray(waves), "dim_0", *cutoffs)
    np.testing.assert_allclose(result[250] / waves[250], list(gains.values()), atol=0.02)


def test_scattered_gaps_barely_change_a_band(rng):
    data = daily(lfilter([1], [1, -0.9], rng.normal(size=(3650, 8)), axis=0))
    gappy = data.where(rng.random(data.shape) > 0.1)
    whole, found = (one.smooth.bandpass("time", "20D", "100D") for one in (data, gappy))
    assert (found - whole).std() < 0.06 * whole.std()
    assert found.count() > 0.98 * whole.where(gappy.notnull()).count()
    assert not (found.notnull() & gappy.isnull()).any()


@pytest.mark.parametrize(("freq", "year"), [("MS", 12), ("7D", 365.2425 / 7)])
def test_missing_summers_do_not_cool_a_decade(freq, year, stored):
    years = np.arange(round(60 * year)) / year
    data = daily(0.02 * years - 15 * np.cos(2 * np.pi * years), freq=freq)
    gappy = data.where((abs(years - 25) > 0.9) & (abs(years - 27.5) > 0.4))
    whole, found = (stored(one, 100).smooth.lowpass("time", "10 years") for one in (data, gappy))
    xr.testing.assert_allclose(found, whole.where(gappy.notnull()), atol=0.01)


@pytest.mark.parametrize(("freq", "year"), [("QS", 4), ("MS", 12), ("7D", 365.2425 / 7)])
@pytest.mark.parametrize("cutoff", ["18 months", "5 years"])
def test_seasons_do_not_leak_into_reflected_ends(rng, freq, year, cutoff, stored):
    years = np.arange(round(40.4 * year)) / year
    kept = (abs(years - 20) > 1.6) & (rng.random(len(years)) > 0.02 * (year > 50))
    seasons = 15 * np.sin(2 * np.pi * years + 0.3) + 3 * np.cos(4 * np.pi * years) * (year > 4)
    weather = daily(0.02 * years + rng.normal(size=len(years)), freq=freq).where(kept)
    found = stored(weather + seasons, 10).smooth.lowpass("time", cutoff, ends="reflect")
    passed = daily(seasons, freq=freq).smooth.lowpass("time", cutoff)
    error = found - weather.smooth.lowpass("time", cutoff, ends="reflect")
    assert (found.notnull() == kept).all()
    assert abs(error).max() < abs(passed).max() + 0.02


def test_a_station_with_long_gaps_follows_its_anomalies(data_folder):
    data = xr.load_dataset(data_folder / "series/ahccd_stations_noleap.nc").tasmax
    found, anomalies = (
        one.smooth.lowpass("time", "10 years") for one in (data, data.smooth.anomalies())
    )
    normal = found - anomalies
    assert abs(normal - normal.median("time")).max() < 0.1


def test_a_gauge_that_changes_its_rate_loses_its_tides(data_folder):
    time = pd.read_csv(data_folder / "series/water_level_hourly.csv", parse_dates=["time"]).time
    hours = (time - time[0]).to_numpy() / np.timedelta64(1, "h")
    surge = np.sin(2 * np.pi * hours / 500)
    level = xr.DataArray(surge + np.cos(2 * np.pi * hours / 12.42), {"time": time}, "time")
    error = abs(level.smooth.lowpass("time", "40h") - surge)
    assert error.count() > 0.98 * len(time)
    assert error.quantile(0.95) < 0.03
    with pytest.raises(ValueError, match="4 times as long"):
        level.smooth.convolve("time", [1, 2, 1])


@given(
    seed=st.integers(0, 2**32 - 1),
    half=st.sampled_from([0, 1, 4, 15]),
    max_gap=st.sampled_from([1, 3, 7]),
    ends=st.sampled_from(["missing", "reflect"]),
    missing=st.sampled_from([0, 0.05, 0.4]),
    count=st.sampled_from([1, 19]),
    dtype=st.sampled_from(["f4", "f8"]),
    order=st.sampled_from(["ascending", "descending", "shuffled"]),
    chunk=st.sampled_from([None, 7, 45]),
)
def test_gaps_and_ends_in_any_order_and_chunks(
    seed, half, max_gap, ends, missing, count, dtype, order, chunk
):
    rng = np.random.default_rng(seed)
    taps, values = rng.normal(size=2 * half + 1), rng.normal(size=(130, count)).astype(dtype)
    values[rng.random(values.shape) < missing] = rng.choice([np.nan, np.inf])
    absent = rng.random(130) < missing / 2
    values[absent] = np.nan
    data = daily(values)
    given = data[~absent][:: -1 if order == "descending" else 1]
    given = given[rng.permutation(len(given))] if order == "shuffled" else given
    given = given.chunk(time=chunk) if chunk else given
    result = given.smooth.convolve("time", taps, max_gap=f"{max_gap}D", ends=ends)
    assert_filtered(result.compute().reindex_like(data), data, taps, max_gap=max_gap, ends=ends)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("count", [1, 9])
@pytest.mark.parametrize("ends", ["missing", "reflect"])
def test_long_axes_are_taken_in_pieces(rng, dtype, count, ends):
    data = daily(rng.normal(size=(9000, count)).astype(dtype))
    data = data.where(rng.random(data.shape) > 0.1)
    result = data.smooth.lowpass("time", "12D", ends=ends)
    assert_filtered(result, data, lanczos(25, 12), ends=ends)


LONG_TAPS = {
    "low-pass": (lanczos(1461, 730), True),
    "sharp low-pass": (lanczos(1461, 30), True),
    "lopsided": (np.exp(-np.arange(901) / 300), True),
    "kinked": (np.bartlett(1201), None),
    "rough": (np.random.default_rng(1).normal(size=1001), False),
}


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", LONG_TAPS)
def test_long_taps_are_exact_and_keep_a_huge_value_in_its_window(rng, name, dtype):
    taps, factorises = LONG_TAPS[name]
    assert factorises in (None, plan_convolution(taps, 0.0, np.dtype(dtype)).core is not None)
    data = daily(280 + rng.normal(size=(4000, 2)).astype(dtype))
    clean = data.smooth.convolve("time", taps, ends="reflect")
    assert_filtered(clean, data, taps, ends="reflect")
    data[2001] = 1e30
    spoilt = data.smooth.convolve("time", taps, ends="reflect")
    outside = np.abs(np.arange(4000) - 2001) > len(taps) // 2
    np.testing.assert_array_equal(spoilt[outside], clean[outside])
    assert_filtered(spoilt, data, taps, ends="reflect")


def test_a_long_high_pass_is_the_rest(rng):
    data = daily(rng.normal(size=3000))
    low, high = data.smooth.lowpass("time", "2 years"), data.smooth.highpass("time", "2 years")
    xr.testing.assert_allclose(high, data - low, atol=1e-10)


def test_reflected_ends_keep_a_line_and_still_filter():
    steps = np.arange(400.0)
    line = daily(3 + 0.1 * steps).where((steps < 200) | (steps > 230))
    xr.testing.assert_allclose(line.smooth.lowpass("time", "40D", ends="reflect"), line)
    found = (line + np.cos(np.pi * steps / 2)).smooth.lowpass("time", "40D", ends="reflect")
    assert abs(found - line).max() < 0.1


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
@pytest.mark.parametrize("freq", ["MS", "ME"])
def test_months_are_even_steps(rng, calendar, freq):
    data = daily(rng.normal(size=300), freq=freq, calendar=calendar)
    assert_filtered(data.smooth.lowpass("time", "2 years"), data, lanczos(49, 24))


def test_stamps_may_jitter_and_restart(rng):
    data = daily(rng.normal(size=400), freq="h")
    shifts = rng.integers(-300, 300, 400) + (np.arange(400) >= 250) * 10**9
    moved = data.assign_coords(time=data.time + shifts.astype("m8[s]"))
    parts = [reference(part, lanczos(25, 12)) for part in np.split(data.values, [250])]
    np.testing.assert_allclose(moved.smooth.lowpass("time", "12h"), np.hstack(parts), atol=2e-3)


@pytest.mark.parametrize("start", [0, -180])
def test_longitudes_have_no_ends_unless_they_are_regional(rng, stored, start):
    lon = xr.Variable("lon", start + np.arange(0, 360, 2.5), {"units": "degrees_east"})
    data, taps = xr.DataArray(rng.normal(size=144), {"lon": lon}), lanczos(25, 12)
    data[[0, 143]] = np.nan
    expected = reference(np.tile(data, 3), taps)[144:288]
    np.testing.assert_allclose(stored(data, 50).smooth.lowpass("lon", 30), expected, atol=1e-12)
    region = data.roll(lon=40, roll_coords=True)[:90]
    assert_filtered(stored(region, 30).smooth.lowpass("lon", 30), region, taps)


def test_results_say_what_they_are(rng):
    attrs = {"units": "K", "standard_name": "air_temperature"}
    ds = xr.Dataset({"t": daily(rng.integers(9, size=99)).assign_attrs(attrs), "height": 2.0})
    low, high = ds.smooth.lowpass("time", "9D"), ds.smooth.highpass("time", "9D")
    assert low.t.attrs == attrs and low.height == 2
    assert high.t.attrs["units"] == "K" and "standard_name" not in high.t.attrs
    assert high.t.attrs["long_name"].startswith("high-pass")


def test_angles_are_filtered_as_directions():
    wind = daily(np.tile([350.0, 20.0], 30)).assign_attrs(standard_name="wind_from_direction")
    np.testing.assert_allclose(wind.smooth.lowpass("time", "10D")[10:-10], 5, atol=0.1)
    with pytest.raises(ValueError, match="circular=False"):
        wind.smooth.highpass("time", "10D")


@pytest.mark.parametrize(
    ("name", "arguments", "options", "message"),
    [
        ("lowpass", ["36h"], {}, "shortest period that the data can hold is 2 steps"),
        ("lowpass", [10], {}, "cutoff=10 has no unit"),
        ("lowpass", ["-3D"], {}, "must be positive"),
        ("lowpass", ["60D"], {}, "121 steps is longer than the 100"),
        ("lowpass", ["1e90 years"], {}, "longer than the 100"),
        ("lowpass", ["9D"], {"window": 101}, "longer than the 100"),
        ("lowpass", ["9D"], {"window": 20}, "must be odd"),
        ("lowpass", ["9D"], {"window": "1D"}, "under 5 steps"),
        ("lowpass", ["9D"], {"ends": "wrap"}, "missing.*reflect"),
        ("bandpass", ["20D", "5D"], {}, "shortest='20D' must be shorter than longest='5D'"),
        ("convolve", [[1, 1]], {}, "odd length"),
        ("convolve", [[1, np.nan, 1]], {}, "finite"),
        ("convolve", [[1j]], {}, "real numbers"),
        ("convolve", [np.ones(101)], {}, "fewer taps"),
    ],
)
def test_bad_arguments_are_named(name, arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(xsmooth, name)(daily(np.ones(100)), "time", *arguments, **options)


def test_other_axes_are_refused(rng):
    steps = np.arange(100.0)
    for x in rng.uniform(0, 99, 100), steps**1.05, steps * 0, rng.choice(9999, 100, replace=False):
        with pytest.raises(ValueError, match=r"local_poly\(at="):
            xr.DataArray(steps, {"x": x}).smooth.lowpass("x", 20)


@pytest.mark.parametrize("lag", ["0s", "14s"])
@pytest.mark.parametrize("order", [1, -1])
def test_repeated_stamps_are_averaged(stored, lag, order):
    clean = daily(np.random.default_rng(0).normal(size=(90, 2)))
    first, again = clean.copy(), clean[[0, 29, 30, 50]] + 1
    first[[0, 29, 30]] -= 1
    again[3] = np.nan
    again["time"] = again.time + pd.Timedelta(lag)
    joined = xr.concat([first, again], "time")
    for data in joined, joined.sortby("time")[::order]:
        expected = clean.smooth.lowpass("time", "10D", ends="reflect")
        expected = expected.sel(time=data.time, method="nearest").where(data.notnull().values)
        low = stored(data, 15).smooth.lowpass("time", "10D", ends="reflect")
        high = stored(data, 15).smooth.highpass("time", "10D", ends="reflect")
        np.testing.assert_allclose(low, expected, atol=1e-9)
        np.testing.assert_allclose(high, data.values - expected.values, atol=1e-9)


def test_a_repeated_seam_and_a_leap_day_close_the_circle(stored):
    def wave(name, positions, period, **attrs):
        values = np.sin(2 * np.pi * positions / period)
        return stored(xr.DataArray(values, {name: (name, positions, attrs)}), 100)

    ring = wave("lon", np.arange(361.0), 360, units="degrees_east")
    year = wave("dayofyear", np.arange(1, 367), 365.2425, modulo=365.2425)
    for data in ring, year:
        np.testing.assert_allclose(data.smooth.lowpass(data.dims[0], 30), data, atol=0.01)


def test_an_axis_with_no_room_for_a_window_is_refused():
    data = daily(np.ones(200))[np.arange(200) % 20 < 15]
    with pytest.raises(ValueError, match="every window of 21 steps"):
        data.smooth.lowpass("time", "10D")
    np.testing.assert_allclose(data.smooth.lowpass("time", "10D", max_gap="6D")[10:-10], 1)
    np.testing.assert_allclose(data.smooth.lowpass("time", "10D", ends="reflect"), 1)
    assert data.smooth.lowpass("time", "7D").count() == 10
