"""Neighbours, robustness, filling, angles and the named smoothers, in memory and chunked."""

import numpy as np
import pytest
import xarray as xr
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import xsmooth

from reference import assert_exact

BOX = {"kernel": "uniform", "degree": 0}


@pytest.mark.parametrize("seed", range(3))
def test_tied_neighbours_are_all_in(series, seed):
    order = np.random.default_rng(seed).permutation(18)
    data = series(np.tile([1, 2, 3, 4, 5, 9], 3)[order], np.repeat([0, 1, 2], 6)[order])
    assert_allclose(data.smooth.lowess("x", neighbors=4, iterations=0), 4)


@pytest.mark.filterwarnings("ignore:.*own sample")
def test_neighbours_all_on_the_edge_share_equally(series):
    result = series([2, 4, nan, 8, 10]).smooth.local_poly("x", neighbors=2, fill_gaps=True)
    assert result.values[2] == pytest.approx(6)


@pytest.mark.parametrize("frac", [0.3, 0.5, 2 / 3, 1])
def test_a_step_stays_symmetric(series, frac):
    result = series([2] * 10 + [6] * 10).smooth.lowess("x", frac=frac, iterations=2).values
    assert_allclose(result + result[::-1], 8)


@pytest.mark.parametrize("passes", range(1, 6))
@pytest.mark.parametrize(("level", "spike"), [(0, 5), (20, 9999)])
def test_a_spike_on_a_flat_line_goes(series, level, spike, passes):
    values = np.full(40, level)
    values[20] = spike
    result = series(values, size=15).smooth.lowess("x", frac=0.3, iterations=passes)
    assert_allclose(result, level, atol=1e-9)


@pytest.mark.filterwarnings("ignore:.*own sample")
@pytest.mark.parametrize("frac", [0.01, 0.1, 0.15, 0.3, 2 / 3, 1])
def test_lowess_returns_a_line(series, rng, frac):
    x = np.sort(rng.uniform(0, 10, 30))
    assert_allclose(series(3 * x - 7, x, 9).smooth.lowess("x", frac=frac), 3 * x - 7, atol=1e-9)


@pytest.mark.parametrize("neighbors", [3, 4, 10])
def test_lowess_extends_a_line(series, neighbors):
    x, at = np.arange(10.0), np.array([12.0, -3, 4.3, 0.2])
    result = series(3 * x - 7, x).smooth.lowess("x", neighbors=neighbors, at=at, extrapolate=True)
    assert_allclose(result, 3 * at - 7)
    assert_array_equal(result.x, at)


def test_fill_gaps(series):
    result = series([2, 4, nan, 8, 10]).smooth.local_poly("x", 1, fill_gaps=True, **BOX)
    assert_allclose(result, [3, 3, 6, 9, 9])


def test_filling_needs_a_sample_on_each_side(series):
    data = series([nan, 1, 2, nan, nan, nan, 6, 7, nan])
    by_window = data.smooth.local_poly("x", 2.5, fill_gaps=True)
    assert_allclose(by_window, [nan, 1, 2, nan, 4, nan, 6, 7, nan])
    by_series = data.smooth.knn("x", 2, fill_gaps=True)
    assert_allclose(by_series, [nan, 1.5, 1.5, 1.5, 4, 6.5, 6.5, 6.5, nan])
    assert_allclose(
        data.smooth.local_poly("x", 2.5, fill_gaps=True, extrapolate=True), range(9), atol=1e-12
    )


@pytest.mark.parametrize("days", [2, 3, 4, 5])
def test_max_gap_is_that_of_interpolate_na(series, days):
    values = np.arange(20.0)
    values[[2, 5, 6, 10, 11, 12, 13]] = nan
    data = series(values, xr.date_range("2001", periods=20))
    result = data.smooth.local_poly("x", "8D", fill_gaps=True, max_gap=f"{days}D")
    assert_allclose(result, data.compute().interpolate_na("x", max_gap=f"{days}D"), atol=1e-12)


def test_a_filled_value_is_never_much_noisier_than_a_sample(stored):
    x = np.array([0, 0.3, 0.6, 9.5, 10])
    impulses = stored(xr.DataArray(np.eye(5), {"x": x}, ["x", "source"]))
    options = {"degree": 3, "at": np.linspace(1, 9, 9)}
    guarded = impulses.smooth.local_poly("x", 15, **options)
    free = impulses.smooth.local_poly("x", 15, extrapolate=True, **options)
    assert (guarded**2).sum("source", skipna=False).values.max() <= 1.375**2  # The blend's worst.
    assert (free**2).sum("source").values.max() > 10


@pytest.mark.parametrize("turn", [360, 24, 2 * np.pi])
def test_angles_average_across_north(series, turn):
    data = series(np.array([350, 10] * 10) * turn / 360)
    result = data.smooth.local_poly("x", 4, circular=turn).values * 360 / turn
    assert ((result >= 0) & (result < 360)).all()
    assert (np.minimum(result, 360 - result) < 10).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_angles_just_west_of_north_stay_below_the_period(series, dtype):
    data = series(np.array([359, 1, 0] * 5, dtype))
    result = data.smooth.local_poly("x", 1, circular=360, **BOX).values
    assert ((result >= 0) & (result < 360)).all()


@pytest.mark.parametrize("name", ["wind_from_direction", "sea_water_velocity_to_direction"])
def test_cf_directions_are_angles_unless_told_otherwise(series, name):
    data = series([350, 10] * 10, standard_name=name, units="degree")
    assert_allclose(data.smooth.gaussian("x", 2), data.smooth.gaussian("x", 2, circular=360))
    assert_allclose(data.smooth.gaussian("x", 2, circular=False)[8:12], 180, atol=0.1)


def test_cf_directions_in_radians(series):
    degrees = series([350, 10, 20] * 5, standard_name="wind_from_direction", units="degree")
    radians = np.deg2rad(degrees).assign_attrs(degrees.attrs, units="radian")
    assert_allclose(np.rad2deg(radians.smooth.gaussian("x", 2)), degrees.smooth.gaussian("x", 2))


def test_angles_are_those_of_the_smoothed_unit_vectors(series, rng):
    angles = series(rng.normal(0, 50, 30) % 360, size=8)
    vectors = np.exp(1j * np.deg2rad(angles))
    smooth = vectors.smooth.local_poly("x", 5)
    assert_exact(smooth, vectors, "x", 5)
    result = angles.smooth.local_poly("x", 5, circular=360)
    assert_allclose(result, np.angle(smooth.values, deg=True) % 360)


def test_the_rate_of_turning_has_no_jump_at_north(series):
    heading = series((340 + 2.0 * np.arange(30)) % 360, size=8)
    rate = heading.smooth.local_poly("x", 4, degree=3, deriv=1, circular=360)
    assert_allclose(rate, 2, rtol=1e-4)


def test_robust_angles_reject_a_spike(series, rng):
    values = rng.normal(0, 2, 60) % 360
    values[30] = 100
    result = series(values, size=25).smooth.lowess("x", neighbors=15, circular=360).values
    assert np.minimum(result, 360 - result).max() < 4


@pytest.mark.parametrize(
    ("name", "arguments", "meaning"),
    [
        ("nadaraya_watson", [4], {"bandwidth": 4, "degree": 0}),
        ("gaussian", [1.5], {"bandwidth": 1.5, "degree": 0, "kernel": "gaussian"}),
        ("knn", [5], {"neighbors": 5, **BOX}),
        ("lowess", [], {"frac": 2 / 3, "kernel": "tricube", "iterations": 3}),
    ],
)
@pytest.mark.parametrize("extra", [{}, {"fill_gaps": True, "period": 40}, {"at": [7.5, 2, 50]}])
def test_presets_are_the_one_estimator(series, rng, name, arguments, meaning, extra):
    values = np.where(rng.random(30) < 0.2, nan, rng.normal(size=30))
    data = series(values, np.arange(30) + rng.uniform(0, 0.8, 30), 11)
    weights = xr.DataArray(rng.uniform(0.5, 2, 30), dims="x")
    result = getattr(data.smooth, name)("x", *arguments, weights=weights, **extra)
    assert_exact(result, data, "x", weights=weights, **meaning, **extra)
    function = getattr(xsmooth, name)
    xr.testing.assert_identical(function(data, "x", *arguments, weights=weights, **extra), result)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("count", [1, 40])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_the_kernel_average_never_leaves_its_windows_range(stored, rng, dtype, count, missing):
    values = np.repeat(rng.choice([0, 0.1, 100], (6, count)), 30, axis=0).astype(dtype)
    values[rng.random(values.shape) < missing] = nan
    data = xr.DataArray(values, dims=["x", "cell"])
    result = stored(data, 70).smooth.nadaraya_watson("x", 7).values
    windows = data.rolling(x=13, center=True, min_periods=1).construct("window")
    valid = ~np.isnan(values)
    assert (result >= windows.min("window").values)[valid].all()
    assert (result <= windows.max("window").values)[valid].all()


def test_savgol_counts_missing_positions_and_fits_at_true_ones(series, rng):
    x, y = np.cumsum(rng.uniform(0.2, 2, 20)), rng.normal(size=20)
    y[[1, 9]] = nan
    expected = np.full(20, nan)
    for i in np.flatnonzero(~np.isnan(y)):
        window = np.arange(7) + np.clip(i - 3, 0, 13)
        window = window[~np.isnan(y[window])]
        expected[i] = np.polyfit(x[window] - x[i], y[window], 2)[-2]
    assert_allclose(series(y, x).smooth.savgol("x", 7, 2, deriv=1), expected, atol=1e-10)


@pytest.mark.parametrize("window", [4, 13])
def test_savgol_refuses_an_even_or_overlong_window(series, window):
    with pytest.raises(ValueError, match=rf"window_length.*{window}"):
        series(np.arange(12)).smooth.savgol("x", window, 2)


def test_an_even_running_mean_halves_its_ends(series):
    result = series(8 * np.eye(11)[5]).smooth.running_mean("x", 4)
    assert_allclose(result, [nan, nan, 0, 1, 2, 2, 2, 1, 0, nan, nan])


@pytest.mark.parametrize("min_periods", [None, 2])
@pytest.mark.parametrize(
    ("window", "align"), [(5, "center"), (5, "trailing"), (30, "trailing"), (2, "trailing")]
)
def test_running_mean_is_rolling_mean_at_valid_samples(series, rng, window, align, min_periods):
    values = rng.normal(size=80)
    values[[20, 23]] = nan
    data = series(values, xr.date_range("2001", periods=80), 17)
    rolling = data.compute().rolling(x=window, center=align == "center", min_periods=min_periods)
    for width in (window, f"{window}D"):
        result = data.smooth.running_mean("x", width, align=align, min_periods=min_periods)
        assert_allclose(result, rolling.mean().where(~np.isnan(values)), atol=1e-12)


@pytest.mark.parametrize(("freq", "steps", "width"), [("D", 30, "30D"), ("MS", 12, "1 year")])
def test_a_centred_duration_is_its_number_of_steps(series, rng, freq, steps, width):
    data = series(rng.normal(size=80), xr.date_range("2001", periods=80, freq=freq), 17)
    weights = np.r_[0.5, np.ones(steps - 1), 0.5] / steps
    expected = np.pad(np.convolve(data, weights, "valid"), steps // 2, constant_values=nan)
    assert_allclose(data.smooth.running_mean("x", width), expected, atol=1e-12)


def test_a_running_mean_over_absent_days_is_incomplete(series):
    days = xr.date_range("2001", periods=12).delete(6)
    result = series(np.ones(11), days).smooth.running_mean("x", "3D")
    assert_allclose(result, [nan, 1, 1, 1, 1, nan, nan, 1, 1, 1, nan])


def test_a_trailing_mean_looks_back_in_time_on_a_descending_axis(series):
    days = xr.date_range("2001", periods=5)[::-1]
    result = series([4, 3, 2, 1, 0], days).smooth.running_mean("x", "2D", align="trailing")
    assert_allclose(result, [3.5, 2.5, 1.5, 0.5, nan])


@pytest.mark.parametrize("start", ["2021-03-22", "2021-10-25"])
@pytest.mark.parametrize("align", ["center", "trailing"])
@pytest.mark.parametrize("days", [3, 4])
def test_a_running_mean_of_local_days_across_a_clock_change(series, start, align, days):
    data = series(np.arange(14) ** 2, xr.date_range(start, periods=14, tz="Europe/Oslo"))
    expected = data.smooth.running_mean("x", days, align=align, use_coordinate=False)
    assert expected.count() >= 10
    assert_allclose(data.smooth.running_mean("x", f"{days}D", align=align), expected)


@pytest.mark.parametrize("x", [[0.0], [0, 0.01, 0.02]])
def test_the_nearest_sample_is_found_from_far_beyond_the_axis(series, rng, x):
    at = rng.uniform(-9, 9, 50)
    result = series(np.ones(len(x)), x).smooth.local_poly("x", neighbors=1, at=at, extrapolate=True)
    assert_allclose(result, 1)


def test_one_sample_at_new_targets_with_a_bandwidth_per_series(stored):
    data, bandwidth = xr.DataArray([[4, 7]], dims=["x", "cell"]), xr.DataArray([2, 3], dims="cell")
    result = stored(data).smooth.local_poly("x", bandwidth, period=1.4, at=np.linspace(0, 5, 15))
    assert_allclose(result, [[4, 7]] * 15)


def test_wrapping_positions_per_series_keeps_samples_on_the_edge(stored, rng):
    data = xr.DataArray(rng.normal(size=(21, 2)), dims=["x", "track"])
    longitude = data.copy(data=0.1 * (np.arange(-10, 11)[:, None] + [0, 1]))
    result = stored(data).smooth.local_poly("x", 0.2, use_coordinate=longitude, period=360, **BOX)
    assert_exact(result, data, "x", 2, x=np.arange(21), **BOX)


@pytest.mark.parametrize("align", ["center", "trailing"])
@pytest.mark.parametrize(("window", "expected"), [(1, 3), (2, nan), (3, nan)])
def test_one_sample_fills_a_running_mean_of_one_step(series, align, window, expected):
    assert_array_equal(series([3.0]).smooth.running_mean("x", window, align=align), [expected])
