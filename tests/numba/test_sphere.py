"""Great-circle windows, against the brute-force fit, theory and real data."""

import iris_sample_data
import numpy as np
import pytest
import xarray as xr
from scipy import special

from brute_force import RADIUS, band_areas, brute_force
from reference import assert_within_bound

GLOBE = ["lat", "lon"]


def globe(rng, lat=range(90, -91, -15), lon=range(0, 360, 20), missing=0.2):
    shape = len(lat), len(lon)
    values = np.where(rng.random(shape) < missing, np.nan, 3 + rng.normal(size=shape))
    return xr.DataArray(values, {"lat": np.array(lat), "lon": np.array(lon)}, GLOBE)


def stations(rng, count=150, south=-1.0):
    lat, lon = np.degrees(np.arcsin(rng.uniform(south, 1, count))), rng.uniform(-180, 180, count)
    coords = {"lat": ("station", lat), "lon": ("station", lon)}
    return xr.DataArray(3 + rng.normal(size=count), coords, "station")


def on_sphere(data, metres=None, **options):
    lon, lat = (data[name].broadcast_like(data).transpose(*data.dims) for name in ("lon", "lat"))
    if data.dims == ("lat", "lon"):
        options.setdefault("weights", band_areas(data.lat.values.astype(float))[:, None])
    return brute_force([lon.values, lat.values], data.values, metres, sphere=True, **options)


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize(("kernel", "km"), [("gaussian", 1000), ("tricube", 4100)])
@pytest.mark.parametrize("lon", [range(0, 360, 20), range(-180, 180, 24), range(0, 330, 22)])
def test_poles_and_seam(rng, degree, kernel, km, lon):
    data, options = globe(rng, lon=lon), {"degree": degree, "kernel": kernel, "fill_gaps": True}
    result = data.smooth.local_poly(GLOBE, f"{km}km", **options)
    assert_within_bound(result.values.ravel(), on_sphere(data, 1e3 * km, **options))


def test_the_points_of_a_pole_are_one_position(rng):
    data = globe(rng, missing=0)
    result = data.smooth.local_poly(GLOBE, "1000km", degree=2)
    np.testing.assert_allclose(result[0], data[0].mean())


def test_a_window_wider_than_the_globe(rng):
    data = globe(rng)
    result = data.smooth.nadaraya_watson(GLOBE, "30000 km")
    assert_within_bound(result.values.ravel(), on_sphere(data, 3e7, degree=0))


@pytest.mark.parametrize(("direction", "orders"), [("east", (1, 0)), ("north", (0, 1))])
def test_gradients_are_per_metre(rng, direction, orders):
    data = globe(rng).assign_attrs(units="K")
    result = data.smooth.local_poly(GLOBE, "3500km", deriv={direction: 1})
    assert result.units == "K m-1"
    assert_within_bound(result.values.ravel(), on_sphere(data, 3.5e6, deriv=orders))


def test_the_gradient_of_a_known_field(rng):
    data = globe(rng, np.arange(-60, 61.0), np.arange(360.0))
    lat, lon = np.radians(data.lat), np.radians(data.lon)
    east = (np.cos(lat) * np.sin(lon)).smooth.local_poly(
        GLOBE, "300km", degree=3, deriv={"east": 1}
    )
    np.testing.assert_allclose(east[3:-3] * RADIUS, (0 * lat + np.cos(lon))[3:-3], atol=1e-6)


def test_the_order_and_naming_of_coordinates_changes_nothing(rng):
    data = globe(rng)
    expected = data.smooth.local_poly(GLOBE, "3000km")
    for change in (
        lambda one: one.roll(lon=7, roll_coords=True),
        lambda one: one.isel(lat=slice(None, None, -1)),
        lambda one: one.isel(lon=np.random.default_rng(1).permutation(18)),
        lambda one: one.assign_coords(lon=(one.lon + 180) % 360 - 180).sortby("lon"),
        lambda one: one.transpose(),
    ):
        result = change(data).smooth.local_poly(GLOBE, "3000km")
        xr.testing.assert_allclose(result, change(expected), rtol=1e-11)
    lat, lon = xr.broadcast(data.lat, data.lon)
    coords = {
        "a": (("j", "i"), lat.values, {"units": "degrees_N"}),
        "b": (
            ("j", "i"),
            np.radians(lon.values),
            {"standard_name": "longitude", "units": "radian"},
        ),
    }
    meshed = xr.DataArray(data.values, coords, ("j", "i"))
    np.testing.assert_allclose(meshed.smooth.local_poly(["j", "i"], "3e6 m"), expected, rtol=1e-11)


def test_a_repeated_seam_column_counts_once(rng):
    data = globe(rng)
    closed = xr.concat([data, data.isel(lon=[0]).assign_coords(lon=[360])], "lon")
    result = closed.smooth.gaussian(GLOBE, "1500km")
    np.testing.assert_allclose(result[:, :-1], data.smooth.gaussian(GLOBE, "1500km"), rtol=1e-12)


@pytest.mark.parametrize(
    "lat", [np.arange(-89.0, 90, 2), np.degrees(np.arcsin(special.roots_legendre(90)[0]))]
)
def test_a_spherical_harmonic_is_damped_as_theory_says(rng, lat):
    data, sigma = globe(rng, lat, np.arange(0, 360, 2.0)), 6e5
    angles = np.radians(90 - data.lat.values[:, None]), np.radians(data.lon.values)
    wave = data.copy(data=special.sph_harm_y(9, 4, *angles).real)
    arc = (np.arange(4000) + 0.5) / 1000 * sigma / RADIUS
    mass = np.exp(-0.5 * (arc * RADIUS / sigma) ** 2) * np.sin(arc)
    damping = np.average(special.eval_legendre(9, np.cos(arc)), weights=mass)
    assert 0.5 < damping < 0.8
    np.testing.assert_allclose(wave.smooth.gaussian(GLOBE, "600km"), damping * wave, atol=3e-4)


@pytest.mark.parametrize(
    "window", [{"bandwidth": "3000km"}, {"neighbors": 8}, {"neighbors": "enclosing"}]
)
def test_stations_onto_a_grid(rng, window):
    data, at = stations(rng), {"lat": [-90, -40, 0, 55, 90], "lon": [-180, -60, 0, 179, 300]}
    result = data.smooth.local_poly("station", use_coordinate=GLOBE, at=at, **window)
    targets = np.array(at["lon"]), np.array(at["lat"])[:, None]
    metres = 3e6 if "bandwidth" in window else None
    exact = on_sphere(data, metres, at=targets, neighbors=window.get("neighbors"))
    assert_within_bound(result.values.ravel(), exact)


def test_a_regional_network_does_not_enclose_its_antipodes(rng):
    at = {"lat": [85, 0, -90], "lon": 0}
    result = stations(rng, south=0.5).smooth.knn("station", 5, use_coordinate=GLOBE, at=at)
    assert result.notnull().values.tolist() == [True, False, False]


@pytest.mark.parametrize(("kernel", "steps"), [("gaussian", 4), ("gaussian", 25), ("biweight", 9)])
@pytest.mark.parametrize(("neighbors", "degree"), [(None, 0), (None, 1), (30, 1)])
def test_with_time(rng, kernel, steps, neighbors, degree):
    days = xr.date_range("2001-01-01", periods=steps)
    data = xr.concat([globe(rng, range(75, 0, -15), range(0, 360, 40)) for _ in days], "time")
    options = {"kernel": kernel, "neighbors": neighbors, "degree": degree}
    result = data.assign_coords(time=days).smooth.local_poly(
        ["time", *GLOBE], {("lat", "lon"): "2500km", "time": "36h"}, **options
    )
    lat = data.lat.values[:, None]
    exact = brute_force(
        [data.lon.values, lat, np.arange(steps)[:, None, None]], data.values, [2.5e6, 2.5e6, 1.5],
        sphere=True, weights=band_areas(lat[:, 0] * 1.0)[:, None], only=np.s_[::11], **options,
    )  # fmt: skip
    assert_within_bound(result.values.ravel()[::11], exact)


def test_cell_measures_replace_the_edges(rng):
    data, areas = globe(rng), globe(rng, missing=0) ** 2
    ds = xr.Dataset({"sst": data.assign_attrs(cell_measures="area: cells"), "cells": areas})
    result = ds.smooth.gaussian(GLOBE, "1200km")
    xr.testing.assert_identical(result.cells, ds.cells)
    exact = on_sphere(data, 1.2e6, degree=0, kernel="gaussian", weights=areas.values)
    assert_within_bound(result.sst.values.ravel(), exact)


def test_a_tilted_grid_finds_its_cells_areas(rng):
    data = globe(rng, np.arange(-40, 41, 2.0), np.arange(-40, 41, 2.0))
    lat, lon = xr.broadcast(np.radians(data.lat), np.radians(data.lon))
    x, y, z = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
    true = {"lat": np.arcsin(x), "lon": np.arctan2(y, -z)}  # Its centre is now the North Pole.
    coords = {name: (("j", "i"), np.degrees(one.values)) for name, one in true.items()}
    result = xr.DataArray(data.values, coords, ("j", "i")).smooth.gaussian(["j", "i"], "400km")
    np.testing.assert_allclose(result, data.smooth.gaussian(GLOBE, "400km"), atol=2e-4)


def test_an_ocean_models_grid():
    ds = xr.load_dataset(f"{iris_sample_data.path}/orca2_votemper.nc", decode_times=False)
    sea = ds.votemper.squeeze()
    result = sea.smooth.gaussian(sea.dims, "400km")
    xr.testing.assert_equal(result.isnull(), sea.isnull())
    assert sea.min() <= result.min() and result.max() <= sea.max()
    assert 0.05 < abs(result - sea).mean() < 0.6


@pytest.mark.filterwarnings("ignore:variable .* has non-conforming")
def test_era_interim_with_both_poles(data_folder):
    wind = xr.load_dataset(data_folder / "cubes/eraint_uvz.nc").u[0]
    result = wind.smooth.gaussian(["latitude", "longitude"], "300km")
    assert np.ptp(result.values[:, [0, -1]], axis=-1).max() < 1e-12
    some = np.r_[0, 479, 480, 959, 57600, 58079, 115199, 115679]
    level = wind[1].rename(latitude="lat", longitude="lon")
    exact = on_sphere(level, 3e5, degree=0, kernel="gaussian", only=some)
    assert_within_bound(result[1].values.ravel()[some], exact)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_sea_ice_stays_a_percentage(data_folder, dtype):
    with xr.open_dataset(data_folder / "cubes/siconc_curvilinear_monthly.nc") as ds:
        ice = (ds.siconc[::3].load() * 1.05).clip(0, 100).astype(dtype)
    result = ice.smooth.gaussian(["j", "i"], "100km")
    xr.testing.assert_equal(result.isnull(), ice.isnull())
    assert result.min() == 0 and result.max() == 100
    assert abs(result - ice).max() > 10  # The edge of the ice is blurred.


def test_clouds_over_the_alboran_sea_are_filled(data_folder):
    ds = xr.load_dataset(data_folder / "cubes/alboran_sst_cloudy.nc")
    sst = ds.SST[:, ::2, ::2].assign_coords(lat=lambda d: d.lat.astype(float).round(2))
    sst = sst.assign_coords(lon=sst.lon.astype(float).round(2))
    options = {"degree": 1, "fill_gaps": True}
    bandwidth = {("lat", "lon"): "25km", "time": "3D"}
    filled = sst.smooth.local_poly(sst.dims, bandwidth, **options)
    assert filled.count() > 1.2 * sst.count()
    assert sst.min() - 0.5 < filled.min() and filled.max() < sst.max() + 0.5
    days = ((sst.time - sst.time[0]) / np.timedelta64(1, "D")).values[:, None, None]
    lat, some = (
        sst.lat.values,
        np.flatnonzero(sst.isnull() & (ds.mask.values[::2, ::2] > 0))[::1500],
    )
    exact = brute_force(
        [sst.lon.values, lat[:, None], days], sst.values, [25e3, 25e3, 3], sphere=True,
        weights=band_areas(lat)[:, None], only=some, **options,
    )  # fmt: skip
    assert_within_bound(filled.values.ravel()[some], exact)
