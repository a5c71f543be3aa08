"""Positions that only a grid mapping, a model's habits or the cells' areas explain."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

RADIUS = 6_371_000
GEOGRAPHIC = 'GEOGCS["WGS 84",DATUM["WGS_1984"],UNIT["degree",0.0174532925199433]]'
PROJECTED = f'PROJCS["some zone",{GEOGRAPHIC},PROJECTION["Transverse_Mercator"],UNIT[{{}}]]'


@pytest.mark.parametrize(
    ("wkt", "step", "units"),
    [
        (PROJECTED.format('"metre",1'), 500, ("m", "m")),
        (PROJECTED.format('"US survey foot",0.3048006'), 1500, ("US_survey_foot",) * 2),
        (GEOGRAPHIC, 0.005, ("degrees_north", "degrees_east")),
    ],
)
def test_a_raster_has_the_units_of_its_crs(stored, rng, wkt, step, units):
    coords = {"y": 50 - step * np.arange(12), "x": 10 + step * np.arange(14)}
    raster = xr.DataArray(rng.normal(size=(12, 14)), coords)
    stated = raster.assign_coords(
        {name: raster[name].assign_attrs(units=one) for name, one in zip("yx", units, strict=True)}
    )
    raster = stored(raster.assign_coords(spatial_ref=((), 0, {"crs_wkt": wkt})), 7)
    for dim in (["y", "x"], "y"):
        expected = stated.smooth.local_poly(dim, "2km")
        assert_allclose(raster.smooth.local_poly(dim, "2km"), expected, atol=1e-10)


def test_a_mesh_in_radians(stored, rng):
    lat, lon = np.arcsin(rng.uniform(-1, 1, 300)), rng.uniform(0, 2 * np.pi, 300)
    mesh = xr.DataArray(np.sin(lat), {"latCell": ("n", lat), "lonCell": ("n", lon)}, "n")
    degrees = mesh.assign_coords(latCell=np.degrees(mesh.latCell), lonCell=np.degrees(mesh.lonCell))
    found = stored(mesh, 100).smooth.local_poly("n", "3000km")
    assert_allclose(found, degrees.smooth.local_poly("n", "3000km"), atol=1e-10)
    assert_allclose(found, mesh, atol=0.1)
    with pytest.raises(ValueError, match="radians"):
        mesh.rename(latCell="lat", lonCell="lon").smooth.local_poly("n", "100km")


@pytest.fixture
def rotated():
    """The sine of the true latitude, on EURO-CORDEX's grid."""
    coords = {
        name: (name, values, {"standard_name": f"grid_{kind}", "units": "degrees"})
        for name, kind, values in [
            ("rlat", "latitude", np.linspace(10, 20, 21)),
            ("rlon", "longitude", np.linspace(-30, -18, 25)),
        ]
    }
    pole = {"grid_north_pole_latitude": 39.25, "grid_north_pole_longitude": -162.0}
    ds = xr.Dataset(coords=coords | {"pole": ((), 0, {"grid_mapping_name": "rotated", **pole})})
    lat, lon, tilt = np.radians(ds.rlat), np.radians(ds.rlon), np.radians(39.25)
    return (np.sin(lat) * np.sin(tilt) + np.cos(lat) * np.cos(lon) * np.cos(tilt)).drop_attrs(
        deep=False
    )


@pytest.mark.parametrize("moved", [False, True])
def test_north_is_the_earths_on_a_rotated_grid(stored, rotated, moved):
    expected = rotated[5:9] if moved else rotated
    at = {"rlat": expected.rlat.values} if moved else None
    north, east = (
        stored(rotated, 12).smooth.local_poly(["rlat", "rlon"], "200km", deriv={way: 1}, at=at)
        for way in ("north", "east")
    )
    assert_allclose(north * RADIUS, np.sqrt(1 - expected**2), atol=0.02)
    assert_allclose(east * RADIUS, 0, atol=0.02)


def test_north_needs_the_pole(rotated):
    with pytest.raises(ValueError, match="decode_coords"):
        rotated.drop_vars("pole").smooth.local_poly(["rlat", "rlon"], "200km", deriv={"north": 1})


@pytest.mark.parametrize("is_curvilinear", [False, True])
def test_a_seam_with_measured_areas_counts_once(stored, rng, is_curvilinear):
    coords = {"lat": np.arange(-20.0, 21, 10), "lon": np.arange(0.0, 360, 10)}
    da = xr.DataArray(rng.normal(size=(5, 36)), coords, attrs={"cell_measures": "area: area"})
    da = da.assign_coords(area=(da.dims, rng.uniform(1, 2, da.shape)))
    seam = xr.concat([da, da[:, :2].assign_coords(lon=[360.0, 370.0])], "lon")
    if is_curvilinear:
        lat, lon = (one.values for one in xr.broadcast(seam.lat, seam.lon))
        seam = seam.drop_vars(["lat", "lon"]).rename(lat="j", lon="i")
        seam = seam.assign_coords(lat=(seam.dims, lat), lon=(seam.dims, lon))
    found = stored(seam, 20).smooth.gaussian(list(seam.dims), "800km")
    assert_allclose(found[:, :36], da.smooth.gaussian(["lat", "lon"], "800km"), atol=1e-10)


@pytest.mark.parametrize("time", [2, "2h"])
def test_wrf_repeats_its_positions_along_time(stored, rng, time):
    dims, plane = ("Time", "south_north", "west_east"), ("south_north", "west_east")
    _, lat, lon = np.meshgrid(range(5), 40 + np.arange(6) / 10, np.arange(7) / 10, indexing="ij")
    coords = {
        "XLAT": (dims, lat + lon / 9, {"units": "degree_north"}),
        "XLONG": (dims, lon - lat / 9, {"units": "degree_east"}),
        "XTIME": ("Time", pd.date_range("2000", periods=5, freq="h")),
    }
    da = xr.DataArray(rng.normal(size=lat.shape), coords, dims)
    clean = da.assign_coords(XLAT=da.XLAT.variable[0], XLONG=da.XLONG.variable[0])
    expected = clean.smooth.local_poly(list(dims), {plane: "30km", "Time": 2})
    da = da.copy(data=stored(da).data)
    for key in plane, ("XLAT", "XLONG"):
        found = da.smooth.local_poly(list(dims), {key: "30km", "Time": time})
        assert_allclose(found, expected, atol=1e-10)
