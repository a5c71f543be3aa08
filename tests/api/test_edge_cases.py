"""Small inputs that break other smoothers, each in memory and chunked."""

import warnings

import numpy as np
import pytest
import xarray as xr
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from reference import KERNELS, SUPPORTS

BOX = {"kernel": "uniform", "degree": 0}


def test_a_ramp_keeps_its_one_gap(series):
    ramp = np.arange(12.0)
    ramp[1] = nan
    assert_allclose(series(ramp).smooth.local_poly("x", 3, degree=2), ramp, atol=1e-12)


def test_a_gap_neither_grows_nor_closes(series):
    result = series([2, 4, nan, 8, 10]).smooth.local_poly("x", 1, **BOX)
    assert_allclose(result, [3, 3, nan, 9, 9])


@pytest.mark.parametrize("count", [1, 40])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("spike", [1e30, np.inf, -np.inf, nan])
def test_a_wild_sample_reaches_only_its_window(stored, rng, spike, dtype, count):
    clean = xr.DataArray(rng.uniform(-1, 1, (120, count)).astype(dtype), dims=["x", "cell"])
    spoilt = clean.copy()
    spoilt[60, 0] = spike
    expected = clean.smooth.local_poly("x", 6, degree=2).values
    result = stored(spoilt, 50).smooth.local_poly("x", 6, degree=2).values
    unaffected = np.ones(clean.shape, bool)
    unaffected[55:66, 0] = False  # The kernel is zero at distance 6.
    tolerance = 3e-6 if dtype == "float32" else 1e-9
    assert_allclose(result[unaffected], expected[unaffected], rtol=0, atol=tolerance)
    assert_array_equal(~np.isfinite(result), ~np.isfinite(spoilt))
    assert np.isnan(result[60, 0]) == (spike != 1e30)


@pytest.mark.parametrize("count", [2, 40])
@pytest.mark.parametrize("where", [np.s_[:, 1], np.s_[7, :], np.s_[:, :]])
def test_an_empty_series_or_step_is_missing_alone(stored, rng, where, count):
    data = xr.DataArray(rng.normal(size=(20, count)), dims=["x", "cell"])
    data[where] = nan
    with warnings.catch_warnings(action="error"):
        result = stored(data, 8).smooth.local_poly("x", 4).values
    assert_array_equal(np.isnan(result), data.isnull())


def test_dry_windows_are_exactly_zero(series):
    rain = np.array([0, 13.7, 0.3, 41.9, 2.2, 0, 0, 0, 0, 0, 0], "float32")
    result = series(rain).smooth.local_poly("x", 1, **BOX).values
    assert_array_equal(result[6:], 0)
    assert (result[:6] > 0).all()


def test_integers_give_floats(series):
    result = series([0, 0, 1, 0, 0]).smooth.local_poly("x", 1, kernel="gaussian", degree=0)
    assert result.dtype == np.float64
    assert result.values[2] == pytest.approx(0.403, abs=5e-4)


def test_unsigned_integers_can_fall(series):
    falling = series(np.arange(200, 100, -10, dtype="uint8"))
    assert_allclose(falling.smooth.local_poly("x", 3, deriv=1), -10)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 3e-6)])
@pytest.mark.parametrize("count", [1, 8])
@pytest.mark.parametrize(("bandwidth", "degree"), [(1825, 4), (75, 8)])
def test_a_constant_survives_wide_windows(stored, bandwidth, degree, count, dtype, tolerance):
    data = xr.DataArray(np.full((4000, count), 288.15, dtype), dims=["x", "cell"])
    result = stored(data, 1500).smooth.local_poly("x", bandwidth, degree=degree)
    assert_allclose(result, data, rtol=tolerance)


DAYS = {
    "numbers": (np.arange(15.0) + 45000, 4),
    "seconds": (xr.date_range("2020-02-20", periods=15, unit="s"), "4D"),
    "nanoseconds": (xr.date_range("2020-02-20", periods=15, unit="ns"), "4D"),
    "360_day": (xr.date_range("2020-02-20", periods=15, calendar="360_day"), "4D"),
}


@pytest.mark.parametrize(("axis", "bandwidth"), DAYS.values(), ids=DAYS)
def test_polynomials_in_days_on_every_kind_of_axis(series, axis, bandwidth):
    days = np.arange(15.0)
    parabola = (days - 5) ** 2
    result = series(parabola, axis).smooth.local_poly("x", bandwidth, degree=2)
    assert_allclose(result, parabola, atol=1e-10)
    assert_allclose(series(days, axis).smooth.local_poly("x", bandwidth, deriv=1), 1)


def test_a_descending_axis_keeps_its_order_and_the_slope_its_sign(series):
    latitude = np.arange(60, -1, -10)
    result = series(2 * latitude, latitude).smooth.local_poly("x", 25, deriv=1)
    assert_allclose(result, 2)
    assert_array_equal(result.x, latitude)


def test_uneven_positions_are_used(series):
    x = [0, 1, 2, 3, 4, 14, 24, 34, 44]
    assert_allclose(series(x, x).smooth.local_poly("x", 12), x, atol=1e-12)


def test_december_reaches_january(series):
    result = series([0] * 11 + [3], np.arange(1, 13)).smooth.local_poly("x", 1, period=12, **BOX)
    assert_allclose(result, [1] + [0] * 9 + [1, 1])


def window_counts(axis, bandwidth, stored):
    impulses = xr.DataArray(np.eye(len(axis)), {"x": axis}, ["x", "source"])
    return (stored(impulses, 25).smooth.local_poly("x", bandwidth, **BOX) > 0).sum("source").values


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
@pytest.mark.parametrize("stamp", ["start", "middle", "end"])
def test_six_months_reach_six_steps(stored, stamp, calendar):
    months = xr.date_range("1999-01", periods=49, freq="MS", calendar=calendar)
    axis = {
        "start": months,
        "middle": [a + (b - a) / 2 for a, b in zip(months[:-1], months[1:], strict=True)],
        "end": xr.date_range("1999-01", periods=48, freq="ME", calendar=calendar),
    }[stamp]
    assert_array_equal(window_counts(axis, "6 months", stored)[6:-6], 13)


@pytest.mark.parametrize("start", [0, -179.9, 350])
def test_a_float32_grid_is_even(stored, start):
    longitude = (start + 0.1 * np.arange(100)).astype("float32")
    assert_array_equal(window_counts(longitude, 0.2, stored)[2:-2], 5)


@pytest.mark.filterwarnings("ignore:.*own sample")
@pytest.mark.parametrize(("values", "expected"), [([1, 2, 3], [2, 2, 2]), ([7], [7]), ([], [])])
def test_series_shorter_than_the_window(series, values, expected):
    result = series(values).smooth.local_poly("x", 4, **BOX)
    assert result.shape == (len(values),)
    assert_allclose(result, expected)


@pytest.mark.parametrize(
    ("chunks", "bandwidth"),
    [((1,) * 12, 3), ((10, 10, 2), 4), ((5, 0, 7), 3), ((0, 6, 6, 0), 3), ((4, 4, 4), 100)],
)
def test_awkward_chunks(rng, chunks, bandwidth):
    data = xr.DataArray(rng.normal(size=sum(chunks)), dims="x")
    result = data.chunk(x=chunks).smooth.local_poly("x", bandwidth)
    assert result.chunks == (chunks,)
    assert_allclose(result, data.smooth.local_poly("x", bandwidth), atol=1e-12)


def test_windows_wrap_across_chunks(series):
    result = series([0] * 7 + [3], size=4).smooth.local_poly("x", 1, period=8, **BOX)
    assert_allclose(result, [1, 0, 0, 0, 0, 0, 1, 1])


@pytest.mark.parametrize("chunks", [None, {"x": 7}])
def test_slopes_of_packed_data_survive_a_file(tmp_path, chunks):
    data = xr.DataArray(280 + 0.01 * np.arange(30), {"x": 100.0 * np.arange(30)}, name="t")
    packing = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32767}
    data.to_netcdf(tmp_path / "in.nc", encoding={"t": packing})
    with xr.open_dataarray(tmp_path / "in.nc", chunks=chunks) as packed:
        packed.smooth.local_poly("x", 400, deriv=1).to_netcdf(tmp_path / "out.nc")
    assert_allclose(xr.load_dataarray(tmp_path / "out.nc"), 1e-4, rtol=1e-7)


@pytest.mark.parametrize(
    ("given", "expected"),
    [(name, name) for name in ("float32", "float64", "complex64", "complex128")]
    + [(name, "float64") for name in ("bool", "uint8", "int16", "int64", "float16", ">f8")]
    + [(">f4", "float32")],
)
def test_declared_computed_and_in_memory_dtypes_agree(given, expected):
    pattern = xr.DataArray(np.arange(12) % 2, dims="x")
    data = pattern.astype(given)
    eager, lazy = data.smooth.local_poly("x", 3), data.chunk(5).smooth.local_poly("x", 3)
    assert eager.dtype == lazy.dtype == lazy.compute().dtype == expected
    assert_allclose(eager, pattern.smooth.local_poly("x", 3), atol=3e-6)
    assert_allclose(lazy, eager, atol=3e-6)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_sample_on_the_edge_takes_the_edge_value(series, kernel):
    bandwidth = 0.3 / SUPPORTS.get(kernel, 1)
    impulse = series(np.eye(15)[7], 0.1 * np.arange(15))
    result = impulse.smooth.local_poly("x", bandwidth, kernel=kernel, degree=0).values
    assert np.count_nonzero(result) == (7 if kernel in ("uniform", *SUPPORTS) else 5)


def test_the_degree_falls_to_what_the_positions_support(series):
    data = series([1, 3, 5, 7, 9, 4], [0, 0, 10, 11, 11, 30])
    assert_allclose(data.smooth.local_poly("x", 2, degree=3), [2, 2, 5, 8, 8, 4])
    assert_allclose(data.smooth.local_poly("x", 2, degree=3, deriv=1), [nan, nan, 3, 3, 3, nan])
    assert data.smooth.local_poly("x", 2, degree=3, deriv=2).isnull().all()


def test_min_periods_counts_valid_samples_with_positive_kernel_weight(series):
    data = series([1, 1, 1, nan, 1, 1, 1, 1])
    result = data.smooth.local_poly("x", 2, min_periods=3)
    assert_allclose(result, [nan, 1, nan, nan, nan, 1, 1, nan])


@pytest.mark.parametrize("options", [{"bandwidth": 0.5}, {"bandwidth": 2, "degree": 2}])
def test_a_fit_that_returns_its_own_samples_warns(series, rng, options):
    data = series(rng.normal(size=12))
    with pytest.warns(UserWarning, match="own sample"):
        result = data.smooth.local_poly("x", **options)
    assert_allclose(result, data, atol=1e-12)
