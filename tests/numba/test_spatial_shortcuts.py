"""Wide windows, gridding and the plane Gaussian: each path runs, and matches brute force."""

import numpy as np
import pytest
import xarray as xr

from xsmooth._numba.spatial import row_grid, traversal

from brute_force import band_areas, brute_force
from reference import assert_within_bound

MAP = ["lat", "lon"]
GLOBE = np.arange(-90.0, 91, 7.5), np.arange(0.0, 360, 7.5)
GRIDS = {
    "globe": GLOBE,
    "odd ring, southwards": (np.arange(80.0, -70, -8), np.arange(0.0, 360, 8)),
    "regional": (np.arange(10.0, 70, 3), np.arange(100.0, 10, -3)),
    "ring with a gap": (np.arange(-80.0, 81, 8), np.arange(0.0, 340, 8)),
}


@pytest.fixture
def ran(monkeypatch):
    """What each call of each path returned."""
    results = {}

    def watch(name):
        function, results[name] = getattr(traversal, name), []
        monkeypatch.setattr(traversal, name, lambda *args: keep(name, function(*args)))

    def keep(name, result):
        results[name].append(result)
        return result

    for name in ("fit_wide_windows", "fit_on_grid", "filter_maps", "_sum_directly"):
        watch(name)
    return results


@pytest.fixture
def transforms(monkeypatch, ran):
    """Make the transforms pay on grids that brute force can check. Holds what they left pending."""
    monkeypatch.setattr(row_grid, "DIRECT_TERM_COST", 1e9)
    return ran["fit_wide_windows"]


def maps(rng, grid=GLOBE, count=2, missing=0.0):
    values = 3 + rng.normal(size=(count, *map(len, grid)))
    values[rng.random(values.shape) < missing] = np.nan
    return xr.DataArray(values, dict(zip(MAP, grid, strict=True)), ["time", *MAP])


def check_sphere(data, radius, weights=None, only=np.s_[::13], **options):
    result = data.smooth.local_poly(MAP, f"{radius} m", weights=weights, **options)
    if "deriv" in options:
        options["deriv"] = [options["deriv"].get(name, 0) for name in ("east", "north")]
    lon, lat = data.lon.values, data.lat.values
    areas = band_areas(lat)[:, None] * (1 if weights is None else weights.values)
    for values, smoothed in zip(
        *(one.transpose("time", *MAP) for one in (data, result)), strict=True
    ):
        exact = brute_force(
            [lon, lat[:, None]], values.values, radius, sphere=True, weights=areas, only=only,
            **options,
        )  # fmt: skip
        assert_within_bound(smoothed.values.ravel()[only], exact)
    return result


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize(
    ("radius", "options"),
    [
        (9e5, {"kernel": "gaussian", "degree": 0}),
        (3e6, {"degree": 1, "deriv": {"north": 1}}),
        (4e6, {"degree": 2, "kernel": "tricube", "deriv": {"east": 1}}),
    ],
)
def test_wide_windows_are_summed_by_transforms(rng, transforms, grid, radius, options):
    check_sphere(maps(rng, GRIDS[grid], missing=0.2), radius, **options)
    assert transforms[0].mean() < 0.05


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "options",
    [
        {"fill_gaps": True},
        {"fill_gaps": True, "degree": 0, "extrapolate": True, "kernel": "uniform"},
        {"min_periods": 25, "kernel": lambda u: 1 - u**4},
    ],
)
def test_transforms_with_a_continent_and_weights(rng, transforms, dtype, options):
    data = maps(rng, count=3).astype(dtype)
    data[:, 6:17, 5:20] = data[1, ::3, ::2] = np.nan
    weights = data[0].copy(data=rng.uniform(0.1, 2, data.shape[1:]))
    check_sphere(data.transpose("lon", "time", "lat"), 2.5e6, weights, **options)
    assert transforms[0].mean() < 0.2


def test_transforms_in_robust_passes(rng, transforms):
    data = maps(rng, (np.arange(-60.0, 61, 10), np.arange(0.0, 200, 10)), count=1, missing=0.1)
    data[0, 4:8, 5:9] += 50
    check_sphere(data, 2.4e6, iterations=1, only=np.s_[:])
    assert len(transforms) == 2


@pytest.mark.parametrize("huge", [1e12, 1e37, 1e305])
def test_a_huge_value_spoils_no_other_window(rng, transforms, huge):
    data = maps(rng)
    data[0, 8, 10] = huge
    check_sphere(data, 6e5, kernel="gaussian", degree=0, only=np.s_[::5])
    assert 0 < transforms[0][0].mean() < 0.4
    assert not transforms[0][1].any()


def test_transforms_keep_zeros_and_constants_exact(rng, transforms):
    ice = maps(rng, count=1)
    ice = ice.where(abs(ice.lat) > 50, 0.7 * (ice.lon < 180))
    result = check_sphere(ice, 2e6, degree=0).sel(lat=slice(-20, 20))
    assert (result.sel(lon=slice(30, 150)) == 0.7).all()
    assert (result.sel(lon=slice(210, 330)) == 0).all()
    assert transforms[0].mean() < 0.01


@pytest.mark.parametrize("chunks", [{"lat": 7}, {"lat": 9, "lon": 20}])
def test_transforms_on_chunks(rng, transforms, chunks):
    data = maps(rng, (np.arange(-30.0, 31, 3), np.arange(0.0, 360, 3)), count=1, missing=0.1)
    check_sphere(data.chunk(chunks), 1e6, only=np.s_[::29])
    assert transforms


@pytest.mark.parametrize("period", [None, {"x": 30}])
def test_transforms_on_the_plane(rng, transforms, period):
    y, x = np.arange(20.0) ** 1.1, np.arange(30.0)
    data = xr.DataArray(rng.normal(size=(20, 30)), {"y": y, "x": x})
    result = data.smooth.local_poly(["x", "y"], 7.0, deriv={"y": 1}, period=period)
    exact = brute_force([y[:, None], x], data.values, 7.0, deriv=[1, 0], period=period and [0, 30])
    assert_within_bound(result.values.ravel(), exact)
    assert not transforms[0].any()


def test_cost_decides_on_transforms(rng, ran):
    data = maps(rng, (np.arange(-89.5, 90), np.arange(360.0)), count=8)
    data.smooth.gaussian(MAP, "60km")
    assert not ran["fit_wide_windows"]
    ran["_sum_directly"].clear()
    data.smooth.gaussian(MAP, "1500km")
    assert ran["fit_wide_windows"]
    assert not ran["_sum_directly"]


def check_gridding(data, at, radius, sphere, weights=None, **options):
    names, only = list(at), np.s_[::7]
    result = data.smooth.local_poly(
        "station", f"{radius} m" if sphere else radius, use_coordinate=names, at=at,
        weights=weights, **options,
    )  # fmt: skip
    if "deriv" in options:
        order = ("east", "north") if sphere else names
        options["deriv"] = [options["deriv"].get(name, 0) for name in order]
    for values, gridded in zip(data.values, result.transpose("time", *names).values, strict=True):
        exact = brute_force(
            [data[name].values for name in names], values, radius, sphere=sphere, only=only,
            at=[at[names[0]][:, None], at[names[1]]],
            weights=1 if weights is None else weights.values, **options,
        )  # fmt: skip
        assert_within_bound(gridded.ravel()[only], exact)
    return result


def stations(rng, names, first, second):
    values = 3 + rng.normal(size=(3, len(first)))
    values[0, ::4] = np.nan
    coords = {names[0]: ("station", first), names[1]: ("station", second)}
    return xr.DataArray(values, coords, ["time", "station"])


@pytest.mark.parametrize("sphere", [False, True])
@pytest.mark.parametrize(
    ("reach", "options"),
    [
        (2, {"kernel": "gaussian", "degree": 0}),
        (1.5, {"kernel": "gaussian", "degree": 0, "extrapolate": True}),
        (1.9, {"kernel": "gaussian", "degree": 0}),
        (2, {"kernel": "gaussian", "degree": 1, "min_periods": 9}),
        (8, {"degree": 2, "deriv": {"north": 1}}),
        (7, {"degree": 1, "iterations": 1}),
    ],
)
def test_stations_are_gridded_in_tiles(rng, ran, monkeypatch, sphere, reach, options):
    monkeypatch.setattr("xsmooth._numba.spatial.gridding.LONGEST_PATCH_SIDE", 16)
    names = ["lon", "lat"] if sphere else ["east", "north"]
    data = stations(
        rng, names, rng.uniform(-12, 12, 90) % (360 if sphere else 99), rng.uniform(50, 70, 90)
    )
    at = dict(zip(names, (np.linspace(-14, 20, 35), np.linspace(72, 47, 21)), strict=True))
    weights = xr.DataArray(rng.uniform(0.5, 2, 90), dims="station")
    data = data.astype("f4" if reach < 2 else "f8")
    result = check_gridding(data, at, reach * (1e5 if sphere else 1), sphere, weights, **options)
    assert len(ran["fit_on_grid"][0]) < result.notnull().any("time").sum() / 2


def test_gridding_leaves_mostly_rejected_windows_to_their_medians(rng, ran):
    y, x = rng.uniform(0, 20, (2, 200))
    data = stations(rng, ["y", "x"], y, x) + 1e3 * rng.normal(size=200) * (np.hypot(y, x) < 7)
    at = {"y": np.arange(0, 20, 0.5), "x": np.arange(0, 20, 0.5)}
    result = check_gridding(data, at, 4, False, degree=0, iterations=1)
    assert 0 < len(ran["fit_on_grid"][0]) < result[0].size / 2


def test_gridding_around_a_pole(rng, ran):
    data = stations(rng, ["lon", "lat"], rng.uniform(0, 360, 80), rng.uniform(60, 90, 80))
    at = {"lon": np.arange(0.0, 360, 4), "lat": np.linspace(66, 90, 9)}
    check_gridding(data.astype("f4"), at, 2e6, True)
    assert ran["fit_on_grid"]


def test_gridding_on_the_edge_of_the_hull_with_a_huge_value(rng, ran):
    y, x = np.mgrid[:7, :7].reshape(2, -1).astype(float)
    data = stations(rng, ["y", "x"], y, x)
    data[1], data[2, 0] = 0.1, 1e300
    at = {"y": np.arange(-1, 7, 0.25), "x": np.arange(-1, 7, 0.25)}
    result = check_gridding(data, at, 0.5, False, kernel="gaussian", degree=0)
    assert (result[1].sel(y=slice(0, 6), x=slice(0, 6)) == 0.1).all()
    assert len(ran["fit_on_grid"][0])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("period", "chunks"), [(None, None), ({"x": 150}, None), (None, 70)])
def test_complete_maps_are_filtered_in_two_passes(rng, ran, dtype, period, chunks):
    y, x = 40 - np.arange(17.0) ** 1.2, np.arange(150.0)
    values = rng.normal(size=(3, 17, 150)).astype(dtype)
    values[0, 8, 20], values[1], values[2, 3, 3] = 1e30, 0.1, np.nan
    data = xr.DataArray(values, {"y": y, "x": x}, ["time", "y", "x"])
    data = data.chunk(x=chunks) if chunks else data
    result = data.smooth.gaussian(["y", "x"], 2.5, period=period).values
    for index in (0, 2):
        exact = brute_force(
            [y[:, None], x], values[index], 2.5, kernel="gaussian", degree=0,
            period=period and [0, 150], only=np.s_[::19],
        )  # fmt: skip
        assert_within_bound(result[index].ravel()[::19], exact)
    assert (result[1] == values[1]).all()
    assert ran["filter_maps"]
