"""Labels, units and refusals in several dimensions."""

import shutil
import subprocess

import dask.array
import numpy as np
import pytest
import xarray as xr

YX, GLOBE = ["y", "x"], ["lat", "lon"]


@pytest.fixture
def projected(rng):
    coords = {
        "y": ("y", np.arange(9) * 2000, {"units": "metres"}),
        "x": ("x", np.arange(12) * 2.0, {"units": "km"}),
    }
    return xr.DataArray(rng.normal(size=(9, 12)), coords, YX, "height", {"units": "m"})


@pytest.fixture
def cube(rng):
    coords = {
        "time": xr.date_range("2001-01-01", periods=4),
        "lat": ("lat", np.arange(6.0), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(9.0), {"units": "degrees_east"}),
    }
    return xr.DataArray(rng.normal(size=(4, 6, 9)), coords, list(coords))


def test_a_length_is_converted_to_each_coordinates_units(projected):
    expected = projected.smooth.local_poly(YX, 2.5, use_coordinate=False)
    xr.testing.assert_allclose(projected.smooth.local_poly(YX, "5 km"), expected)
    xr.testing.assert_allclose(projected.smooth.local_poly(YX, {"y": 5000, "x": "5000m"}), expected)
    along = projected.smooth.local_poly("y", "5km")
    xr.testing.assert_allclose(along, projected.smooth.local_poly("y", 5000))
    twist = projected.smooth.local_poly(YX, "7km", degree=2, deriv={"y": 1, "x": 1})
    assert twist.units == "m metres-1 km-1"


def test_a_rate_in_time_beside_space(cube):
    rising = 0 * cube + xr.DataArray(np.arange(4.0), dims="time")
    bandwidth = {"time": "2D", "lat": "300km", "lon": "300km"}
    rate = rising.smooth.local_poly(cube.dims, bandwidth, deriv={"time": 1}, datetime_unit="h")
    np.testing.assert_allclose(rate, 1 / 24)


def test_at_dates_and_the_order_of_dimensions(cube):
    bandwidth, data = {"time": "2D", ("lat", "lon"): "300km"}, cube.transpose("lat", "time", "lon")
    result = data.smooth.local_poly(cube.dims, bandwidth, at={"time": ["2001-01-03", "2001-01-02"]})
    expected = data.smooth.local_poly(cube.dims, bandwidth).isel(time=[2, 1])
    xr.testing.assert_allclose(result, expected)


def test_datasets_and_trees_keep_what_is_not_smoothed(cube):
    flags = xr.zeros_like(cube, int).assign_attrs(flag_values=[0, 1])
    ds = xr.Dataset({"a": cube, "zonal": cube.mean("lon"), "flags": flags}, attrs={"title": "t"})
    before = ds.copy(deep=True)
    result = xr.DataTree.from_dict({"run": ds}).smooth.gaussian(GLOBE, "100km")["run"].to_dataset()
    xr.testing.assert_identical(result, ds.assign(a=cube.smooth.gaussian(GLOBE, "100km")))
    xr.testing.assert_identical(ds, before)


def test_positions_may_be_variables_of_a_dataset(rng):
    ds = xr.Dataset({name: ("site", rng.uniform(0, 9, 50)) for name in ("lat", "lon", "rain")})
    result = ds.smooth.gaussian("site", "200km")
    xr.testing.assert_identical(result[GLOBE], ds[GLOBE])
    xr.testing.assert_equal(
        result.set_coords(GLOBE).rain, ds.set_coords(GLOBE).rain.smooth.gaussian("site", "200km")
    )
    assert result.rain.std() < ds.rain.std() / 2


def test_pint_quantities(cube):
    registry = pytest.importorskip("pint_xarray").unit_registry
    warm = cube.copy(data=registry.Quantity(cube.values, "kelvin"))
    slope = warm.smooth.local_poly(GLOBE, 300 * registry.km, deriv={"east": 1})
    assert slope.data.units == registry("kelvin / m").units
    expected = cube.smooth.local_poly(GLOBE, "300km", deriv={"east": 1})
    np.testing.assert_allclose(slope.data.magnitude, expected)


@pytest.mark.parametrize("part", [np.s_[:0], np.s_[:, :0], np.s_[:, :1], np.s_[:, :1, :1]])
def test_empty_and_single_axes(cube, stored, part):
    result = stored(cube[part]).smooth.gaussian(GLOBE, "100km").compute()
    assert result.shape == cube[part].shape and result.notnull().all()


def test_a_window_of_one_sample_warns(projected):
    with pytest.warns(UserWarning, match="return its own sample"):
        xr.testing.assert_allclose(projected.smooth.local_poly(YX, "2km"), projected)


@pytest.mark.parametrize(
    ("dim", "options", "message"),
    [
        (["lat", "depth"], {"bandwidth": 2}, "must name, once each"),
        (["lat", "lat"], {"bandwidth": 2}, "must name, once each"),
        (["time", "lat"], {"bandwidth": 2}, "different units"),
        (["time", "lat"], {"neighbors": 9}, "different units"),
        (["time", *GLOBE], {"bandwidth": "300km"}, "a time takes its own bandwidth"),
        ("lon", {"bandwidth": "300km"}, "add the latitude"),
        (GLOBE, {"bandwidth": {"lat": 2}}, r"not for \['lon'\]"),
        (GLOBE, {"bandwidth": {"lat": 2, "lon": 2, "time": "1D"}}, "add it to dim"),
        (GLOBE, {"bandwidth": {"lat": "200km", "lon": "300km"}}, "is round"),
        (GLOBE, {"bandwidth": "-3km"}, "positive"),
        (GLOBE, {"bandwidth": "300km", "use_coordinate": False}, "counts cells"),
        (GLOBE, {"bandwidth": "300 furlongs"}, "not understood"),
        (GLOBE, {"bandwidth": 2, "degree": 4}, "up to 3"),
        (GLOBE, {"bandwidth": 2, "deriv": 1}, "along what"),
        (GLOBE, {"bandwidth": "300km", "deriv": {"lon": 1}}, "'east', 'north'"),
        (GLOBE, {"bandwidth": 2, "period": 360}, "along what"),
        (GLOBE, {"bandwidth": 2, "at": [1, 2]}, "must be a dict"),
        (GLOBE, {"bandwidth": 2, "at": dict.fromkeys(GLOBE, np.zeros(10**5))}, "share one dim"),
        ("time", {"neighbors": 3, "at": dict.fromkeys(GLOBE, 0)}, "with use_coordinate"),
        (GLOBE, {"bandwidth": "300km", "at": {"lat": [95]}}, "beyond a pole"),
        (GLOBE, {"bandwidth": 2, "fill_gaps": True, "max_gap": 3}, "single line"),
        (GLOBE, {"bandwidth": 2, "use_coordinate": ["lat", "nowhere"]}, "nowhere"),
        (GLOBE, {"bandwidth": 1e6, "period": {"lat": 6, "lon": 9}}, "the limit is 2 GiB"),
    ],
)
def test_refusals(cube, dim, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cube.smooth.local_poly(dim, **options)


def test_a_window_too_large_for_memory_is_refused_at_the_call():
    image = xr.DataArray(dask.array.zeros((20_000, 20_000)), dims=YX)
    with pytest.raises(ValueError, match="the limit is 2 GiB"):
        image.smooth.local_poly(YX, 5000)


def test_the_scale_of_weights_or_of_a_wide_window_does_not_matter(cube):
    weights = xr.DataArray([1e-200, 1e200, 1, 1e-305], dims="time")
    expected = cube.smooth.local_poly(GLOBE, 3)
    xr.testing.assert_allclose(cube.smooth.local_poly(GLOBE, 3, weights=weights), expected)
    options = {"kernel": "uniform", "fill_gaps": True, "period": False}
    cut = cube.where(cube.lat + cube.lon > 2)
    expected = cut.smooth.local_poly(GLOBE, 50, **options)
    xr.testing.assert_allclose(cut.smooth.local_poly(GLOBE, 1e12, **options), expected)


def test_lengths_need_somewhere_to_be_measured(projected):
    with pytest.raises(ValueError, match="no latitude and longitude"):
        projected.drop_vars(YX).smooth.gaussian(YX, "300km")
    with pytest.raises(ValueError, match="different units"):
        projected.smooth.gaussian(YX, 3)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
@pytest.mark.parametrize("degree", [1, 2])
def test_loess_with_two_predictors(rng, tmp_path, degree):
    x, y, noise = rng.random((3, 150))
    data = xr.DataArray(np.sin(5 * x) * y + noise, {"x": ("i", x), "y": ("i", y)}, "i")
    np.savetxt(tmp_path / "in.txt", np.column_stack([x, y, data]))
    script = f"""
        d <- read.table("in.txt")
        m <- loess(V3 ~ V1 + V2, d, span=0.3, degree={degree}, normalize=FALSE, surface="direct",
                   statistics="exact")
        p <- predict(m, se=TRUE)
        cat(sprintf("%.17g", c(p$fit, p$se.fit)))
    """
    printed = subprocess.check_output(["Rscript", "-e", script], cwd=tmp_path, text=True)
    fitted, stderr = np.array(printed.split(), float).reshape(2, -1)
    options = {"degree": degree, "use_coordinate": YX}
    np.testing.assert_allclose(data.smooth.lowess("i", 0.3, iterations=0, **options), fitted, 1e-9)
    fit = data.smooth.fit("i", neighbors=45, kernel="tricube", noise="white", **options)
    np.testing.assert_allclose(fit.stderr, stderr, 1e-9)


def curvilinear(lon, values):
    lat = np.arange(-40.0, 41, 10)[:, None] + np.sin(np.radians(lon % 360))
    return xr.DataArray(values, {"lat": (YX, lat), "lon": (YX, lon + 0 * lat)}, YX)


def test_repeated_columns_of_an_ocean_grid_count_once(rng):
    lon, values, columns = np.arange(0.0, 360, 10), rng.normal(size=(9, 36)), np.arange(-1, 37) % 36
    plain = curvilinear(lon, values).smooth.gaussian(YX, "900km")
    cyclic = curvilinear(lon[columns], values[:, columns]).smooth.gaussian(YX, "900km")
    # The areas of end columns come from one side only. Counted twice, they are off by over 0.1.
    np.testing.assert_allclose(cyclic, plain[:, columns], atol=2e-3)


def test_a_fill_value_among_the_longitudes_is_refused(rng):
    data = curvilinear(np.r_[0:90:10, 1e20], rng.normal(size=(9, 10)))
    with pytest.raises(ValueError, match="looks like a fill value"):
        data.smooth.gaussian(YX, "900km")


def test_each_variable_of_a_staggered_dataset_is_on_its_own_grid(rng):
    t = curvilinear(np.arange(0.0, 90, 10), rng.normal(size=(9, 9)))
    u = t.assign_coords(lat=t.lat + 25)
    ds = xr.Dataset(
        {"t": t.rename(lat="TLAT", lon="TLONG"), "u": u.rename(lat="ULAT", lon="ULONG")}
    )
    ds.t.encoding["coordinates"], ds.u.encoding["coordinates"] = "TLONG TLAT", "ULONG ULAT"
    result = ds.smooth.gaussian(YX, "900km")
    np.testing.assert_array_equal(result.t, t.smooth.gaussian(YX, "900km"))
    np.testing.assert_array_equal(result.u, u.smooth.gaussian(YX, "900km"))


def test_fit_uses_the_areas_and_positions_among_a_datasets_variables(rng):
    t = curvilinear(np.arange(0.0, 90, 10), rng.normal(size=(9, 9)))
    ds = t.assign_attrs(cell_measures="area: cells").to_dataset(name="t").reset_coords()
    ds["cells"] = YX, rng.uniform(1, 9, t.shape)
    fits = ds.smooth.fit(YX, "3000km", noise="white")
    assert list(fits.children) == ["t"]
    np.testing.assert_allclose(fits["t"].estimate, ds.smooth.local_poly(YX, "3000km").t)


@pytest.mark.parametrize("dim", ["station", "nCells"])
@pytest.mark.parametrize("labels", [None, np.arange(60) * 7, [f"s{k}" for k in range(60)]])
def test_the_neighbours_of_a_station_are_those_on_the_map(rng, dim, labels):
    places = {"lat": (dim, rng.uniform(40, 55, 60)), "lon": (dim, rng.uniform(0, 20, 60))}
    data = xr.DataArray(rng.normal(size=60), places, dim)
    data = data if labels is None else data.assign_coords({dim: np.array(labels)})
    for method, options in [
        ("knn", {"neighbors": 5}),
        ("lowess", {"frac": 0.5, "iterations": 0}),
        ("lowess", {"frac": 1, "iterations": 0}),
        ("local_poly", {"neighbors": 9, "at": {"lat": [45, 50], "lon": [8, 12]}}),
    ]:
        smooth = getattr(data.smooth, method)
        expected = smooth(dim, use_coordinate=["lat", "lon"], **options)
        xr.testing.assert_identical(smooth(dim, **options), expected)
    choice = data.smooth.select_bandwidth(dim, noise="white", per_series=True)
    assert choice.bandwidth.units == "km"
    with pytest.raises(ValueError, match="noise='white'"):
        data.smooth.local_poly(dim, "auto")
    with pytest.raises(ValueError, match="count rows with use_coordinate=False"):
        data.smooth.despike(dim, neighbors=9)
    by_rows = data.smooth.detrend(dim, use_coordinate=False)
    np.testing.assert_allclose(data.drop_vars(dim, errors="ignore").smooth.detrend(dim), by_rows)


def test_a_section_or_a_track_keeps_its_order(rng):
    places = {"lat": ("obs", rng.uniform(40, 55, 30)), "lon": ("obs", rng.uniform(0, 20, 30))}
    track = xr.DataArray(rng.normal(size=30), places, "obs")
    section = track.rename(obs="station").assign_coords(station=np.arange(30.0))
    expected = track.smooth.knn("obs", 5, use_coordinate=False)
    dated = track.rename(obs="point").assign_coords(time=("point", np.arange(30).astype("M8[s]")))
    for data in track, section, dated:
        np.testing.assert_allclose(data.smooth.knn(data.dims[0], 5), expected)
