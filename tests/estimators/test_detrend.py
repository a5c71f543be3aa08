"""`detrend`."""

import numpy as np
import pytest
import xarray as xr
from scipy import signal


@pytest.fixture
def months(rng):
    """Complete; with gaps; summers alone; a short stretch; one sample; empty."""
    time = xr.date_range("1990", periods=250, freq="MS", calendar="noleap")
    steps = np.arange(250)[:, None]
    values = 280 + steps / 50 + 8 * np.sin(np.pi * steps / 6) + rng.normal(size=(250, 6))
    values[rng.random(250) < 0.3, 1] = np.nan
    values[np.arange(250) % 12 > 3, 2] = np.nan
    values[20:, 3], values[1:, 4], values[:, 5] = np.nan, np.nan, np.nan
    return xr.DataArray(values, {"time": time}, ("time", "s"), attrs={"units": "K"})


def test_scipy(months, stored):
    found = stored(months[:, 0], 70).smooth.detrend("time", harmonics=0)
    np.testing.assert_allclose(found, signal.detrend(months[:, 0]), atol=1e-9)


@pytest.mark.parametrize("degree", [0, 1, 2, 4])
def test_weighted_least_squares_beside_the_waves(months, stored, rng, degree):
    y, w, x = months[:, 1].values, rng.uniform(0.5, 2, 250), np.arange(250)
    w[5] = 0
    ok, powers = np.isfinite(y) & (w > 0), np.vander(x / 250, degree + 1)
    design = np.c_[powers, np.sin(np.pi * x / 6), np.cos(np.pi * x / 6)]
    solution = np.linalg.lstsq((design * w[:, None] ** 0.5)[ok], (y * w**0.5)[ok], rcond=None)[0]
    weights = xr.DataArray(w, dims="time")
    found = stored(months, 70).smooth.detrend("time", degree=degree, harmonics=1, weights=weights)
    expected = np.where(ok, y - powers @ solution[:-2], np.nan)
    np.testing.assert_allclose(found[:, 1], expected, atol=1e-9)


@pytest.mark.parametrize("window", [{}, {"bandwidth": "5 years"}, {"bandwidth": "3 months"}])
def test_sums_and_whole_series_agree(months, stored, rng, window):
    each = months.time.broadcast_like(months)
    expected = months.smooth.detrend("time", use_coordinate=each, **window)
    assert (expected.isnull() == months.isnull()).all()
    for order in np.arange(250), np.arange(250)[::-1], rng.permutation(250):
        found = stored(months[order], 70).smooth.detrend("time", **window)
        np.testing.assert_allclose(found, expected[order], atol=1e-8)


@pytest.mark.parametrize("window", [{"bandwidth": "5 years"}, {"neighbors": 100, "iterations": 1}])
def test_a_window_removes_the_estimate_of_fit(months, stored, window):
    data = months[:, :2]
    expected = data - data.smooth.fit("time", **window).estimate
    np.testing.assert_allclose(
        stored(data, 70).smooth.detrend("time", **window), expected, atol=1e-9
    )


@pytest.mark.parametrize("options", [{}, {"bandwidth": "1 year"}, {"iterations": 2}])
def test_the_cycle_stays_and_bends_nothing(options):
    time = xr.date_range("2001", periods=1200, calendar="360_day")
    cycle = xr.DataArray(10 * np.sin(2 * np.pi * np.arange(1200) / 360), {"time": time})
    found = (cycle + np.arange(1200) / 100).smooth.detrend("time", **options)
    np.testing.assert_allclose(found, cycle, atol=1e-9)


def test_robust_passes_leave_an_outlier(rng):
    data = xr.DataArray(np.arange(50.0) + 0.01 * rng.normal(size=50), dims="x")
    data[-1] += 100
    assert abs(data.smooth.detrend("x", iterations=3)[:-1]).max() < 0.05


def test_labels_and_empty_selections(months, stored):
    data = stored(months.astype("f4"), 70)
    found = xr.Dataset({"tas": data, "height": 2}).smooth.detrend("time")
    assert found.tas.dtype == found.tas.compute().dtype == "f4" and found.height == 2
    assert found.tas.chunks == data.chunks and found.tas.long_name == "detrended tas"
    for few in data[:0], data[:, :0], data[:1]:
        assert few.smooth.detrend("time").values.shape == few.shape


@pytest.mark.parametrize("method", ["detrend", "fit", "local_regression"])
def test_a_distance_along_a_track_is_refused_where_one_axis_is_needed(method, rng):
    along = np.arange(40.0)
    places = {"lon": ("step", along), "lat": ("step", along / 2)}
    track = xr.DataArray(rng.normal(size=40), places, "step")
    terms = {"terms": track.rename("index") ** 2}
    keywords = {"detrend": {}, "fit": terms | {"noise": "white"}, "local_regression": terms}
    with pytest.raises(ValueError, match="distance on a map"):
        getattr(track.smooth, method)("step", bandwidth="900km", **keywords[method])


def test_bad_arguments(months):
    with pytest.raises(ValueError, match="time scale"):
        months.smooth.detrend("time", "auto")
    with pytest.raises(ValueError, match="angles"):
        months.rename("wind_from_direction").drop_attrs().smooth.detrend("time")
    with pytest.raises(ValueError, match="harmonics"):
        months.smooth.detrend("s", harmonics=2)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_region_runs_on_across_the_seam_of_its_longitudes(rng, is_sorted):
    plain = xr.DataArray(rng.normal(size=24) + np.arange(24), {"x": np.arange(-60, 60, 5.0)})
    region = plain.assign_coords(x=(plain.x % 360).assign_attrs(units="degrees_east"))
    labels = region.x.values
    region = region.sortby("x") if is_sorted else region
    np.testing.assert_allclose(region.smooth.trend("x").slope, plain.smooth.trend("x").slope)
    for find in (
        lambda data: data.smooth.detrend("x"),
        lambda data: data.smooth.detrend("x", 30),
        lambda data: data.smooth.decompose("x", 20).trend,
    ):
        np.testing.assert_allclose(find(region).sel(x=labels), find(plain), atol=1e-9)


@pytest.mark.parametrize("chunks", [None, 7])
def test_a_local_trend_wraps_round_the_globe(rng, chunks):
    lon = xr.DataArray(np.arange(0, 360, 10.0), dims="lon", attrs={"units": "degrees_east"})
    data = xr.DataArray(rng.normal(size=36), {"lon": lon})
    found = (data.chunk(chunks) if chunks else data).smooth.detrend("lon", 45)
    np.testing.assert_allclose(found, data - data.smooth.local_poly("lon", 45), atol=1e-12)
