"""Vectors on the sphere, against flows whose curl and divergence are known."""

import numpy as np
import pytest
import xarray as xr

import xsmooth
from xsmooth._model.rotation import Pole

RADIUS, SPEED, MAP = 6_371_000.0, 10.0, ["lat", "lon"]
SPIN, SOURCE = np.array([0.8, 0.36, 0.48]), np.array([0.0, 0.6, 0.8])
RATE = 2 * SPEED / RADIUS


def position(lon, lat):
    lon, lat = np.broadcast_arrays(np.radians(lon), np.radians(lat))
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], -1)


def velocity(up, outflow=0.5):
    """Solid-body rotation about a tilted axis, and a flow from one point to its antipode."""
    return SPEED * (np.cross(SPIN, up) + outflow * ((up @ SOURCE)[..., None] * up - SOURCE))


def flow(lon, lat, outflow=0.5):
    """The components with CF names, and the true `curl` and `divergence` as coordinates."""
    lon, lat = xr.broadcast(lat, lon)[::-1]
    x, y = lon.values, lat.values
    up, east, north = position(x, y), position(x + 90, 0), position(x, y + 90)
    ds = xr.Dataset(coords=lon.coords)
    for name, way, unit in (("u", "east", east), ("v", "north", north)):
        attrs = {"standard_name": f"{way}ward_wind", "units": "m s**-1"}
        ds[name] = lon.dims, (velocity(up, outflow) * unit).sum(-1), attrs
    return ds.assign_coords(
        true_curl=(lon.dims, RATE * up @ SPIN),
        true_divergence=(lon.dims, outflow * RATE * up @ SOURCE),
    )


def globe(step=4.0, **options):
    grid = xr.Dataset(coords={"lat": np.arange(90, -90.1, -step), "lon": np.arange(0, 360, step)})
    return flow(grid.lon, grid.lat, **options)


def assert_flow(found, truth, error):
    for name in "uv":
        np.testing.assert_allclose(found[name], truth[name], 0, error * SPEED, equal_nan=False)


def assert_operators(ds, truth, dim, bandwidth, error, **options):
    for name in ("curl", "divergence"):
        found = getattr(xsmooth, name)(ds, dim, bandwidth, **options)
        np.testing.assert_allclose(found, truth[f"true_{name}"], 0, error * RATE, equal_nan=False)


def test_a_wind_across_the_poles_keeps_its_speed():
    ds = globe(outflow=0)
    assert_flow(ds.smooth.gaussian(MAP, "400km"), ds, 0.006)
    assert_flow(ds.smooth.local_poly(MAP, "1500km", degree=2), ds, 1e-4)
    apart = ds.smooth.gaussian(MAP, "400km", vectors=False)
    xr.testing.assert_identical(apart.u, ds.u.smooth.gaussian(MAP, "400km"))
    assert np.hypot(apart.u, apart.v).sel(lat=90).max() < 0.1 * SPEED


@pytest.mark.parametrize("outflow", [0, 0.5])
def test_curl_and_divergence_are_right_everywhere(outflow):
    ds = globe(outflow=outflow)
    assert_operators(ds, ds, MAP, "1000km", 0.006)


def test_derivatives_hold_the_metric_terms():
    ds = globe()
    east, north = (ds.smooth.local_poly(MAP, "1000km", deriv={way: 1}) for way in ("east", "north"))
    np.testing.assert_allclose(east.v - north.u, ds.smooth.curl(MAP, "1000km"), 0, 1e-12 * RATE)
    np.testing.assert_allclose(east.u + north.v, ds.true_divergence, 0, 0.006 * RATE)


def test_stations_and_other_targets(rng):
    lon, lat = rng.uniform(-180, 180, 1500), np.degrees(np.arcsin(rng.uniform(-1, 1, 1500)))
    places = xr.Dataset(coords={"lon": ("station", lon), "lat": ("station", lat)})
    ds, grid = flow(places.lon, places.lat), globe(30.0)
    at = {"lat": grid.lat.values, "lon": grid.lon.values}
    assert_flow(ds.smooth.local_poly("station", "2500km", degree=2, at=at), grid, 0.005)
    assert_operators(ds, grid, "station", "2500km", 0.03, degree=2, at=at)
    point = ds.smooth.curl("station", "2500km", degree=2, at={"lat": 90.0, "lon": 0.0})
    assert point.item() == pytest.approx(RATE * SPIN[2], rel=0.03)


def test_a_vector_is_missing_where_either_component_is_or_has_no_weight(rng):
    ds = globe()
    kept = xr.DataArray(rng.random(ds.u.shape) > 0.2, dims=MAP)
    both = ds.where(kept).smooth.local_poly(MAP, "1500km")
    for one in ds.assign(u=ds.u.where(kept)), ds.assign(v=ds.v.where(kept, np.inf)):
        xr.testing.assert_allclose(one.smooth.local_poly(MAP, "1500km"), both)
    xr.testing.assert_allclose(ds.smooth.local_poly(MAP, "1500km", weights={"v": kept}), both)
    assert_flow(ds.where(kept).smooth.local_poly(MAP, "1500km", degree=2, fill_gaps=True), ds, 1e-3)


def test_robust_passes_reject_whole_vectors(rng):
    truth = globe()
    noisy = truth + xr.Dataset({name: (MAP, rng.normal(0, 0.3, truth.u.shape)) for name in "uv"})
    noisy.u[3::9, ::11] += 500
    options = {"iterations": 3, "vectors": [("u", "v")]}
    found = noisy.smooth.local_poly(MAP, "1500km", **options)
    assert_flow(found, truth, 0.04)
    fit = noisy.smooth.fit(MAP, "1500km", noise="white", **options)
    np.testing.assert_array_equal(fit["u"].robustness_weight, fit["v"].robustness_weight)
    assert not fit["v"].robustness_weight[3::9, ::11].any()
    np.testing.assert_allclose(fit["v"].estimate, found.v, 0, 1e-9)
    assert_operators(noisy, truth, MAP, "2000km", 0.2, iterations=3, vector=("u", "v"))


def test_fit_judges_the_noise_about_the_vector(rng):
    truth = globe()
    noisy = truth.copy(data={name: rng.normal(truth[name], 0.5) for name in "uv"})
    fit = noisy.smooth.fit(MAP, "1000km", noise="white")
    smooth = noisy.smooth.local_poly(MAP, "1000km")
    for name in "uv":
        one = fit[name]
        np.testing.assert_allclose(one.estimate, smooth[name], 0, 1e-9)
        np.testing.assert_allclose(one.residual, noisy[name] - smooth[name], 0, 1e-9)
        assert one.sigma.item() == pytest.approx(0.5, rel=0.03)
        assert 0.88 < ((one.lower < truth[name]) & (truth[name] < one.upper)).mean() < 0.99


@pytest.mark.filterwarnings("ignore:the chosen bandwidth")
def test_a_chosen_bandwidth_is_for_the_vector(rng):
    truth = globe(10.0)
    noisy = truth.copy(data={name: rng.normal(truth[name], 0.5) for name in "uv"})
    fit = noisy.smooth.fit(MAP, "auto", noise="white")
    chosen = noisy.smooth.local_poly(MAP, fit["u"].estimate.smoothing_bandwidth)
    np.testing.assert_allclose(fit["v"].estimate, chosen.v, 0, 1e-9)


@pytest.mark.parametrize("chunks", [{"lat": 17, "lon": 40}, {"time": 1}])
def test_chunks_order_and_precision_change_nothing(chunks, computes):
    ds = globe().expand_dims(time=xr.date_range("2001", periods=3)).copy(deep=True)
    ds.u[1, 5:9, 3:7] = np.nan
    mixed = ds.assign(u=ds.u.astype("f4").chunk(chunks), v=ds.v.astype("f4").T.chunk(lon=31))
    bandwidth = {("lat", "lon"): "500km", "time": "1D"}
    calls = [
        lambda one: one.smooth.gaussian(["time", *MAP], bandwidth).v,
        lambda one: one.smooth.curl(MAP, "1000km") / RATE,
        lambda one: one.smooth.fit(MAP, "1000km", noise="white")["v"].upper,
    ]
    found = [call(mixed) for call in calls]
    assert computes.count == 0
    assert found[0].dims == found[2].dims == mixed.v.dims
    for lazy, call in zip(found, calls, strict=True):
        assert lazy.dtype == "f4"
        np.testing.assert_allclose(lazy.transpose(*ds.u.dims), call(ds), 0, 1e-4)


@pytest.mark.parametrize("options", [{}, {"iterations": 1}])
def test_opposite_currents_do_not_mix_across_land(options, rng):
    truth = globe().sel(lat=slice(40, -40), lon=slice(0, 120))
    sea, sign = (truth.lon != 60) & truth.lat.notnull(), np.sign(truth.lon - 60)
    ds = truth.copy(data={name: rng.normal(truth[name] * sign, 0.01) for name in "uv"})
    ds = ds.chunk(lon=12)
    options = {"mask": sea, "degree": 2, **options}
    curl = ds.smooth.curl(MAP, "1500km", vector=("u", "v"), **options)
    np.testing.assert_allclose(curl, (truth.true_curl * sign).where(sea), 0, 0.03 * RATE)
    fit = ds.smooth.fit(MAP, "1500km", vectors=[("u", "v")], noise="white", **options)
    np.testing.assert_allclose(fit["v"].estimate, ds.v.where(sea), 0, 0.004 * SPEED)


def rotated(along_the_grid, true_positions):
    """An Arctic model's grid, with the Earth's pole inside it."""
    pole, line = Pole(20.0, 6.55, 10.0), np.arange(-20.0, 21, 2)
    mapping = {
        "grid_mapping_name": "rotated_latitude_longitude",
        "grid_north_pole_longitude": pole.longitude,
        "grid_north_pole_latitude": pole.latitude,
        "north_pole_grid_longitude": pole.grid_longitude,
    }
    coords = {
        "rlat": ("rlat", line, {"standard_name": "grid_latitude", "units": "degrees"}),
        "rlon": ("rlon", line, {"standard_name": "grid_longitude", "units": "degrees"}),
        "rotated_pole": ((), 0, mapping),
    }
    x, y = np.meshgrid(line, line)
    lon, lat = (xr.DataArray(one, coords, ["rlat", "rlon"]) for one in pole.unrotate(x, y))
    ds = flow(lon, lat)
    if along_the_grid:
        wind = velocity(position(lon, lat))
        for name, axis, ahead in (("u", "x", (x + 90, 0 * y)), ("v", "y", (x, y + 90))):
            ds[name].values = (wind * position(*pole.unrotate(*ahead))).sum(-1)
            ds[name].attrs["standard_name"] = f"{axis}_wind"
    return ds.assign_coords(lon=lon, lat=lat) if true_positions else ds


@pytest.mark.parametrize("true_positions", [False, True])
@pytest.mark.parametrize("along_the_grid", [False, True])
def test_rotated_grids(along_the_grid, true_positions):
    ds, dims = rotated(along_the_grid, true_positions), ["rlat", "rlon"]
    assert_flow(ds.smooth.local_poly(dims, "800km", degree=2), ds, 1e-3)
    assert_operators(ds, ds, dims, "800km", 0.01, degree=2)
    slope = ds.smooth.local_poly(dims, "800km", degree=2, deriv={"north": 1})
    earths = rotated(False, True).smooth.local_poly(dims, "800km", degree=2, deriv={"north": 1})
    np.testing.assert_allclose(np.hypot(slope.u, slope.v), np.hypot(earths.u, earths.v), 0.01)


@pytest.mark.parametrize("chunks", [None, {"y": 8, "x": 11}])
def test_components_along_a_curvilinear_grid(chunks):
    ds = rotated(True, True).drop_vars("rotated_pole").rename(rlon="x", rlat="y")
    ds = ds.assign_coords(x=ds.x.values, y=ds.y.values).isel(x=slice(None, None, -1)).transpose()
    given, dims = ds.chunk(chunks) if chunks else ds, ["y", "x"]
    assert_flow(given.smooth.local_poly(dims, "800km", degree=2), ds, 1e-3)
    assert_operators(given, ds, dims, "800km", 0.01, degree=2)
    with pytest.raises(ValueError, match="axis='X'"):
        given.rename(x="a").smooth.curl(["y", "a"], "800km")
    with pytest.raises(ValueError, match="unknown at the targets"):
        given.smooth.gaussian(dims, "800km", vectors=[("u", "v")], at={"lat": 80, "lon": 0})


def test_labels():
    ds = globe(15.0)
    ds.u.attrs["GRIB_shortName"] = "u"
    assert ds.smooth.gaussian(MAP, "1000km").u.attrs == ds.u.attrs
    curl = ds.smooth.curl(MAP, "4000km")
    assert curl.name == "curl"
    assert curl.attrs == {
        "standard_name": "atmosphere_upward_relative_vorticity",
        "long_name": "curl of wind",
        "units": "s-1",
    }
    assert ds.smooth.divergence(MAP, "4000km").attrs["standard_name"] == "divergence_of_wind"
    stress = xr.Dataset({name: ds[name].drop_attrs().assign_attrs(units="Pa") for name in "uv"})
    found = stress.smooth.curl(MAP, "4000km", vector=("u", "v"))
    assert found.attrs == {"units": "Pa m-1", "long_name": "curl of (u, v)"}


def test_pairs_are_found_by_name_in_every_node():
    ds = globe(15.0)
    squares = {
        name + name: (one**2).assign_attrs(standard_name=f"square_of_{one.standard_name}")
        for name, one in ds.items()
    }
    many = ds.assign(v100=2 * ds.v, u100=2 * ds.u, **squares)
    many["u100"].attrs, many["v100"].attrs = ds.u.attrs, ds.v.attrs
    tree = xr.DataTree.from_dict({"one": ds, "many": many})
    found, expected = tree.smooth.gaussian(MAP, "1000km"), ds.smooth.gaussian(MAP, "1000km")
    assert list(found["many"].data_vars) == list(many.data_vars)
    np.testing.assert_allclose(found["many"].v100, 2 * expected.v, 0, 1e-12)
    np.testing.assert_allclose(found["many"].uu, many.uu.smooth.gaussian(MAP, "1000km"))
    with pytest.raises(ValueError, match="name one"):
        tree.smooth.curl(MAP, "4000km")
    curls = tree.smooth.curl(MAP, "4000km", vector=("u", "v"))
    np.testing.assert_array_equal(curls["many"].curl, ds.smooth.curl(MAP, "4000km"))
    nested = xr.DataTree.from_dict({"/": ds.coords.to_dataset(), "wind": ds, "other": ds[["u"]]})
    at_pole = nested.smooth.curl(MAP, "4000km", at={"lat": [90.0], "lon": [0.0]})
    assert list(at_pole.children) == ["wind"]
    assert at_pole["wind"].curl.item() == pytest.approx(curls["one"].curl[0, 0].item())


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda ds: ds.drop_attrs(), {}, "finds no vector"),
        (lambda ds: ds, {"vector": ("u", "w")}, r"not found together.*\['u', 'v'\]"),
        (lambda ds: ds, {"vector": "uv"}, "must name the two"),
        (lambda ds: ds, {"vector": ("u", "u")}, "only one component"),
        (lambda ds: ds, {"vector": ("v", "u")}, "wrong order"),
        (lambda ds: ds, {"bandwidth": 40}, "only on the sphere"),
        (lambda ds: ds, {"degree": 0}, "no slopes"),
        (lambda ds: ds, {"bandwidth": "auto"}, "select_bandwidth"),
        (lambda ds: xr.DataTree.from_dict({"a": ds[["u"]]}), {}, "finds no vector"),
        (lambda ds: ds.u, {}, "needs a Dataset"),
        (lambda ds: ds.assign(v=ds.v.assign_attrs(units="knots")), {}, "one unit"),
        (lambda ds: ds.assign(v=ds.v.rename(lat="lat_v")), {"vector": ("u", "v")}, "same points"),
    ],
)
def test_a_vector_that_cannot_be_found_is_refused(change, options, message):
    ds = change(globe(15.0).reset_coords(drop=True))
    with pytest.raises((TypeError, ValueError), match=message):
        xsmooth.curl(ds, MAP, **{"bandwidth": "4000km"} | options)


@pytest.mark.filterwarnings("ignore:variable .* has non-conforming")
def test_real_winds_agree_with_finite_differences(data_folder):
    ds = xr.load_dataset(data_folder / "cubes" / "eraint_uvz.nc").isel(month=0, level=1)
    dims, cos = ["latitude", "longitude"], np.cos(np.radians(ds.latitude.astype(float)))

    def slope(field, dim):
        return np.degrees(field.differentiate(dim)) / (RADIUS * cos)

    inner = {"latitude": slice(85, -85), "longitude": slice(-179, 179)}
    expected = (slope(ds.v, "longitude") - slope(ds.u * cos, "latitude")).sel(inner)
    found = ds.smooth.curl(dims, "120km").sel(inner)
    assert (found - expected).std() < 0.03 * expected.std()
