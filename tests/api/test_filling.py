"""Filled values reproduce planes, have no steps, and are never wild."""

import numpy as np
import pytest
import xarray as xr

TWO_STRETCHES = np.r_[0:10, 30:40].astype(float)


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("window", [{"neighbors": 7}, {"neighbors": 2}, {"bandwidth": 21.5}])
@pytest.mark.parametrize("copies", [1, 9])
def test_a_line_is_filled_with_itself(stored, window, degree, copies):
    line = xr.DataArray(TWO_STRETCHES, {"x": TWO_STRETCHES}).expand_dims(copy=copies)
    at = np.arange(9, 30.1, 0.5)
    filled = stored(line, 9).smooth.local_poly("x", degree=degree, at=at, **window)
    np.testing.assert_allclose(filled, np.tile(at, (copies, 1)), atol=1e-9)


def test_a_filled_curve_has_no_steps(series, rng):
    noisy = series(rng.normal(size=20), TWO_STRETCHES, 10)

    def largest_step(count):
        filled = noisy.smooth.local_poly("x", neighbors=7, at=np.linspace(5, 35, count))
        return abs(np.diff(filled)).max()

    assert largest_step(60_001) < 0.2 * largest_step(6001)


@pytest.mark.parametrize("degree", [2, 3])
@pytest.mark.parametrize("method", ["curve", "map", "regression"])
def test_no_step_where_a_window_gains_the_last_sample_that_it_needs(degree, method):
    x = np.array([0.0, 1.0, 3.0, 6.0])[-degree - 1 :]
    data = xr.DataArray(np.sin(x), {"x": x})
    at, options = 2.5 + np.array([-1e-9, 1e-9]), {"bandwidth": 3.5, "degree": degree}
    if method == "curve":
        filled = data.smooth.local_poly("x", at=at, **options)
    elif method == "map":
        row = data.expand_dims(y=[0.0])
        filled = row.smooth.local_poly(["y", "x"], at={"y": [0.0], "x": at}, **options)[0]
    else:
        filled = data.smooth.local_regression("x", at=at, **options).estimate
    np.testing.assert_allclose(filled, np.interp(at, x, data), atol=1e-5)


@pytest.fixture
def holed():
    """A plane with a large hole and scattered gaps, and the whole plane."""
    y, x = (xr.DataArray(np.arange(24.0), dims=dim) for dim in "yx")
    plane = (3 * y - 2 * x).assign_coords(y=y, x=x)
    clear = np.random.default_rng(1).random(plane.shape) > 0.2
    clear[[0, -1]] = clear[:, [0, -1]] = True
    return plane.where(clear & (np.hypot(y - 11, x - 12) > 6.5)), plane


@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("window", [{"neighbors": 12}, {"bandwidth": 7.6}, {"bandwidth": 2.5}])
def test_a_plane_is_filled_with_itself(stored, holed, window, degree):
    gappy, plane = holed
    filled = stored(gappy, 12).smooth.local_poly(
        ["y", "x"], degree=degree, fill_gaps=True, **window
    )
    assert filled.count() > (gappy.count() if "bandwidth" in window else plane.size - 1)
    np.testing.assert_allclose(filled, plane.where(filled.notnull()), atol=1e-8)


@pytest.mark.parametrize("window", [{"neighbors": 12}, {"bandwidth": 9.0, "degree": 3}])
def test_a_filled_surface_has_no_steps(holed, rng, window):
    noisy = holed[0] + rng.normal(size=(24, 24))

    def largest_step(count):
        at = {"y": [10.3], "x": np.linspace(4, 20, count)}
        return float(abs(noisy.smooth.local_poly(["y", "x"], at=at, **window).diff("x")).max())

    assert largest_step(32_000) < 0.3 * largest_step(4000)


@pytest.mark.parametrize("dims", [["x"], ["y", "x"]])
@pytest.mark.parametrize("window", [{"neighbors": 9}, {"bandwidth": 8.0, "degree": 3}])
def test_kernels_and_bands_are_those_of_the_filled_values(holed, rng, dims, window):
    noisy = holed[0] + rng.normal(size=(24, 24))
    noisy = noisy if "y" in dims else noisy.isel(y=10, drop=True)
    at = {dim: np.arange(6.5, 18) if dim == "x" else [10.0] for dim in dims}
    fit = noisy.smooth.fit(dims, at=at, noise="white", **window)
    rows = noisy.smooth.equivalent_kernel(dims, at=at, **window)
    np.testing.assert_allclose((rows * noisy).sum(dims, min_count=1), fit.estimate.squeeze(), 1e-9)
    noise = np.sqrt((rows**2).sum(dims, min_count=1))
    np.testing.assert_allclose(noise * fit.sigma, fit.stderr.squeeze())
    assert noise.max() < 1.38


def test_harmonics_do_not_fill_a_season_that_is_never_seen(stored, rng):
    time = xr.date_range("2001", "2008", freq="16D")
    day = xr.DataArray(time.day_of_year, {"time": time})
    ndvi = 0.3 + 0.55 * np.exp(-(((day - 210) / 40) ** 2)) + rng.normal(0, 0.02, len(time))
    summers = stored(ndvi.where((day >= 140) & (day <= 280)), 80)
    fit = summers.smooth.local_regression("time", "2 years", harmonics=3, fill_gaps=True).compute()
    assert 0.15 < fit.estimate.min() < fit.estimate.max() < 1
    assert fit.estimate.count() >= summers.count()


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_one_parallel_gives_what_the_line_does(stored, rng, degree):
    line = xr.DataArray(rng.normal(size=40), {"lon": np.arange(40) / 20})
    line[[7, 20, 21, 22]] = np.nan
    options = {"degree": degree, "fill_gaps": True}
    row = stored(line.expand_dims(lat=[60.0]), 20)
    found = row.smooth.local_poly(["lat", "lon"], f"{0.33 * 111.19493 / 2} km", **options)
    np.testing.assert_allclose(found[0], line.smooth.local_poly("lon", 0.33, **options), atol=1e-4)


@pytest.mark.parametrize(("step", "pairs"), [("16D", 1), ("D", 1), ("D", 2)])
def test_dense_summers_tell_no_more_of_winter(stored, step, pairs):
    time = xr.date_range("2001", "2005", freq=step)
    day = xr.DataArray(time.day_of_year, {"time": time})
    ndvi = 0.3 + 0.55 * np.exp(-(((day - 210) / 40) ** 2))
    is_summer, is_cloudy = (day >= 140) & (day <= 280), np.arange(len(time)) % 7 == 3
    sites = xr.concat([ndvi.where(is_summer), ndvi], "site").where(~is_cloudy)
    fit = stored(sites, 500).smooth.local_regression
    options = {"dim": "time", "bandwidth": "2 years", "harmonics": pairs}
    for found in fit(fill_gaps=True, **options), fit(at=time, **options):
        summers, all_year = found.estimate.compute()
        assert 0.15 < summers.min() < summers.max() < 1
        assert summers[(day > 160) & (day < 260)].notnull().all()
        assert all_year[1:-1].notnull().all()
    asked = fit(fill_gaps=True, extrapolate=True, **options).estimate[0]
    assert asked.count() > summers.count()
