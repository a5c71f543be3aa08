"""Grids and scattered points on the plane, against the brute-force fit and SciPy."""

import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from brute_force import brute_force
from reference import KERNELS, assert_within_bound

YX = ["y", "x"]


def grid(rng, shape=(13, 17), missing=0.25, uneven=()):
    dims = ["t", "y", "x"][-len(shape) :]
    coords = {
        dim: np.arange(size) + (rng.uniform(-0.3, 0.3, size) if dim in uneven else 0.0)
        for dim, size in zip(dims, shape, strict=True)
    }
    values = np.where(rng.random(shape) < missing, np.nan, 3 + rng.normal(size=shape))
    return xr.DataArray(values, coords, dims)


def points(rng, count=120):
    coords = {"x": ("point", rng.uniform(0, 10, count)), "y": ("point", rng.uniform(0, 10, count))}
    return xr.DataArray(3 + rng.normal(size=count), coords, "point")


def mesh(data, dims=YX):
    return [data[dim].broadcast_like(data).transpose(*data.dims).values for dim in dims]


def check(data, bandwidth, **options):
    result = data.smooth.local_poly(YX, bandwidth, **options)
    exact = brute_force(mesh(data), data.values, bandwidth, **options)
    assert_within_bound(result.values.ravel(), exact)


@pytest.mark.parametrize("kernel", [*KERNELS, lambda u: 1.2 - u**2, lambda u: u * (1 - u)])
@pytest.mark.parametrize("uneven", ["", "yx"])
def test_every_kernel(rng, kernel, uneven):
    check(grid(rng, (9, 12), uneven=uneven), 1.0 if kernel == "gaussian" else 3.0, kernel=kernel)


@given(
    seed=st.integers(0, 10**6),
    degree=st.integers(0, 3),
    kernel=st.sampled_from(["gaussian", "epanechnikov", "uniform"]),
    uneven=st.sampled_from(["", "y", "x", "yx"]),
    missing=st.sampled_from([0, 0.3, 0.8]),
    bandwidth=st.sampled_from([1.5, 2.0, 3.7, 30.0]),
    fill=st.sampled_from([{}, {"fill_gaps": True}, {"fill_gaps": True, "extrapolate": True}]),
    min_periods=st.sampled_from([1, 5]),
    dtype=st.sampled_from(["f4", "f8"]),
)
def test_any_fit_is_exact(
    seed, degree, kernel, uneven, missing, bandwidth, fill, min_periods, dtype
):
    data = grid(np.random.default_rng(seed), (8, 11), missing, uneven).astype(dtype)
    bandwidth /= 2 if kernel == "gaussian" else 1
    check(data, bandwidth, degree=degree, kernel=kernel, min_periods=min_periods, **fill)


@pytest.mark.parametrize("kernel", ["gaussian", "tricube"])
@pytest.mark.parametrize("orders", [(1, 0), (0, 1), (1, 1), (0, 2)])
def test_partial_derivatives(rng, kernel, orders):
    data = grid(rng, (9, 12), 0.4).isel(x=slice(None, None, -1))
    options = {"degree": 2, "kernel": kernel, "fill_gaps": True}
    deriv = dict(zip(YX, orders, strict=True))
    result = data.smooth.local_poly(YX, {"y": 2.1, "x": 2.7}, deriv=deriv, **options)
    exact = brute_force(mesh(data), data.values, [2.1, 2.7], deriv=orders, **options)
    assert_within_bound(result.values.ravel(), exact)


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_a_polynomial_comes_back_at_edges_corners_and_coasts(degree):
    y, x = xr.DataArray(np.arange(30.0), dims="y"), xr.DataArray(np.arange(40.0), dims="x")
    surface = ((1 + y / 30 - x / 50) ** degree + x / 9).where(np.hypot(y - 12, x - 22) > 6)
    xr.testing.assert_allclose(surface.smooth.local_poly(YX, 6, degree=degree), surface, rtol=1e-10)


def test_collinear_samples_give_what_they_determine():
    along = np.linspace(0, 1, 21)
    coords = {"x": ("point", 0.1 + 3 * along), "y": ("point", 7 - 4 * along)}
    line = xr.DataArray(along**2, coords, "point")
    options = {"bandwidth": 1.1, "use_coordinate": YX}
    xr.testing.assert_allclose(line.smooth.local_poly("point", degree=2, **options), line)
    assert line.smooth.local_poly("point", deriv={"x": 1}, **options).isnull().all()


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("period", [(9, 12), (0, 12), (0, 13.5), (0, 5), (0, 40)])
@pytest.mark.parametrize("bandwidth", [0.9, 3.2])
def test_periods(rng, kernel, period, bandwidth):
    data, bandwidth = grid(rng, (9, 12)), bandwidth * (1 if kernel == "gaussian" else 2.5)
    periods = {dim: length for dim, length in zip(YX, period, strict=True) if length}
    result = data.smooth.local_poly(YX, bandwidth, kernel=kernel, period=periods)
    exact = brute_force(
        mesh(data), data.values, bandwidth, kernel=kernel, period=period, only=np.s_[::5]
    )
    assert_within_bound(result.values.ravel()[::5], exact)


@pytest.mark.parametrize("uneven", ["", "yx"])
@pytest.mark.parametrize("degree", [0, 1])
def test_stacks_with_shared_and_own_gaps_and_weights(rng, uneven, degree):
    data = grid(rng, (21, 6, 9), 0, uneven).where(grid(rng, (6, 9)).notnull().values)
    data[3:6] = data[3:6].where(rng.random((3, 6, 9)) > 0.3)
    data[7] = np.nan
    for dims in (YX, ["t", *YX]):
        weights = xr.DataArray(rng.integers(0, 4, [data.sizes[d] for d in dims]), dims=dims)
        options = {"degree": degree, "fill_gaps": True}
        result = data.transpose("y", "t", "x").smooth.local_poly(
            YX, 2.2, weights=weights, **options
        )
        assert result.dims == ("y", "t", "x")
        for t in (0, 4, 7, 11, 20):
            own = weights.isel(t=t, missing_dims="ignore").values
            exact = brute_force(mesh(data[t]), data[t].values, 2.2, weights=own, **options)
            assert_within_bound(result[:, t].values.ravel(), exact)


@pytest.mark.parametrize("kernel", ["gaussian", "biweight"])
def test_time_and_space_together(rng, kernel):
    data = grid(rng, (6, 5, 9), 0.5)
    dated = data.assign_coords(t=xr.date_range("2001-01-01", periods=6, calendar="noleap"))
    options = {"kernel": kernel, "fill_gaps": True}
    result = dated.smooth.local_poly(["t", *YX], {"t": "36h", ("y", "x"): 1.9}, **options)
    exact = brute_force(mesh(data, data.dims), data.values, [1.5, 1.9, 1.9], **options)
    assert_within_bound(result.values.ravel(), exact)


@pytest.mark.parametrize("missing", [0, 0.4])
@pytest.mark.parametrize("weighted", [[], YX, ["t"]])
def test_a_gaussian_mean_of_a_volume(rng, stored, missing, weighted):
    data = grid(rng, (9, 5, 6), missing, uneven="t").where(grid(rng, (5, 6)).notnull().values)
    weights = xr.DataArray(
        rng.integers(1 - bool(weighted), 4, [data.sizes[d] for d in weighted]), dims=weighted
    )
    result = stored(data, 4).smooth.gaussian(data.dims, 0.6, weights=weights)
    options = {"degree": 0, "kernel": "gaussian", "weights": weights.broadcast_like(data).values}
    exact = brute_force(mesh(data, data.dims), data.values, 0.6, **options)
    assert_within_bound(result.values.ravel(), exact)


@pytest.mark.parametrize("kernel", ["uniform", "tricube", "gaussian"])
@pytest.mark.parametrize(("neighbors", "bandwidth"), [(4, None), (11, None), (9, 2.2), (500, None)])
def test_neighbors_with_ties(rng, kernel, neighbors, bandwidth):
    check(grid(rng, (8, 9)), bandwidth, neighbors=neighbors, kernel=kernel, fill_gaps=True)


@pytest.mark.parametrize(
    "window", [{"bandwidth": 2.5}, {"neighbors": 9}, {"neighbors": "enclosing"}]
)
@pytest.mark.parametrize("degree", [0, 2])
def test_scattered_points_onto_a_grid(rng, window, degree):
    data, at = points(rng, 60), {"y": np.linspace(-1, 11, 7), "x": np.linspace(10.5, 0, 8)}
    result = data.smooth.local_poly("point", use_coordinate=YX, at=at, degree=degree, **window)
    assert result.dims == ("y", "x")
    np.testing.assert_array_equal(result.x, at["x"])
    exact = brute_force(mesh(data), data.values, at=mesh(result), degree=degree, **window)
    assert 0 < np.isnan(exact.values).sum() < 40
    assert_within_bound(result.values.ravel(), exact)


def test_enclosing_neighbors_outside_the_hull_come_as_close_as_all_would():
    coords = {"x": ("point", [0.0, 1, 0, 1, 5]), "y": ("point", [0.0, 0, 3, 3, 9])}
    data = xr.DataArray([2.0, 4, 100, 100, 100], coords, "point")
    options = {"use_coordinate": YX, "at": {"x": 0.4, "y": -1.0}}
    assert data.smooth.knn("point", "enclosing", **options).isnull()
    assert data.smooth.knn("point", "enclosing", extrapolate=True, **options) == 3


def test_at_some_dimensions_or_at_points(rng):
    data = grid(rng)
    rows = data.smooth.local_poly(YX, 2.5, at={"y": [3.3, 0.0, 7.0]})
    assert_within_bound(
        rows.values.ravel(), brute_force(mesh(data), data.values, 2.5, at=mesh(rows))
    )
    sites = points(rng, 9)
    found = data.smooth.local_poly(YX, 2.5, at={"y": sites.y, "x": sites.x})
    assert found.dims == ("point",)
    assert_within_bound(found, brute_force(mesh(data), data.values, 2.5, at=mesh(sites)))


@pytest.mark.parametrize("window", [{"bandwidth": 3.0}, {"bandwidth": 1.5}, {"neighbors": 20}])
def test_robust_passes(rng, window):
    data = grid(rng, (8, 10), 0.1)
    data[3:5, 4:6] = [[60, -70], [-80, 90]]
    options = {"iterations": 2, "fill_gaps": True, "degree": int("neighbors" in window)} | window
    exact = brute_force(mesh(data), data.values, **options)
    assert_within_bound(data.smooth.local_poly(YX, **options).values.ravel(), exact)


def test_a_bandwidth_per_target_or_per_series(rng):
    data = grid(rng, (3, 8, 9))
    for radii in (xr.DataArray([1.5, 3.0, 1.5], dims="t"), 2 + abs(grid(rng, (8, 9), 0) - 3)):
        result = data.smooth.local_poly(YX, radii)
        for t in range(3):
            own = radii.isel(t=t, missing_dims="ignore").values
            exact = brute_force(mesh(data[t]), data[t].values, 1.0, radii=own)
            assert_within_bound(result[t].values.ravel(), exact)


def test_positions_that_differ_per_series(rng):
    stack = xr.concat([points(rng, 40), points(rng, 40)], "t", coords="all")
    stack.x[1, 5] = np.nan
    result = stack.smooth.local_poly("point", 4, use_coordinate=YX)
    for t in range(2):
        assert_within_bound(result[t], brute_force(mesh(stack[t]), stack[t].values, 4))


def test_gaussian_is_scipys_away_from_edges(rng):
    data = grid(rng, (60, 70), 0)
    result = data.smooth.gaussian(YX, {"y": 2.3, "x": 3.0})
    expected = ndimage.gaussian_filter(data.values, (2.3, 3.0), radius=(9, 12))
    np.testing.assert_allclose(result[9:-9, 12:-12], expected[9:-9, 12:-12], rtol=1e-13)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("huge", [1e30, 1.7e308, np.inf])
@pytest.mark.parametrize("uneven", ["", "yx"])
def test_no_sample_reaches_beyond_its_window(rng, kernel, huge, uneven):
    data = grid(rng, (20, 30), 0.1, uneven)
    spoiled = data.copy()
    spoiled[10, 12:15] = huge
    far = ((abs(data.y - 10) > 4.7) | (abs(data.x - 13) > 5.7)).values
    bandwidth = 1 if kernel == "gaussian" else 4
    clean, result = (one.smooth.local_poly(YX, bandwidth, kernel=kernel) for one in (data, spoiled))
    np.testing.assert_allclose(result.values[far], clean.values[far], rtol=1e-13)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("uneven", ["", "yx"])
def test_a_mean_stays_in_the_range_of_its_window(rng, dtype, uneven):
    data = grid(rng, (5, 20, 40), 0, uneven).where(grid(rng, (20, 40)).notnull().values)
    ice = xr.where(data.x < 20, 0 * data + 99.7, 0 * data).astype(dtype).transpose(*data.dims)
    result = ice.smooth.gaussian(YX, 1.3, fill_gaps=True)
    assert set(np.unique(result[:, 2:-2, 2:13])) == {ice.max().item()}
    assert result.max() == ice.max() and result.min() == 0


def test_threads_change_nothing(rng):
    data = grid(rng, (2, 130, 140))
    with dask.config.set(num_workers=1):
        expected = data.smooth.local_poly(YX, 4, fill_gaps=True)
    with dask.config.set(num_workers=3):
        xr.testing.assert_allclose(data.smooth.local_poly(YX, 4, fill_gaps=True), expected, 1e-12)


def test_many_scattered_points_in_many_batches(rng):
    data, some = points(rng, 30_000), np.s_[::1500]
    result = data.smooth.local_poly("point", neighbors=30, degree=2, use_coordinate=YX)
    exact = brute_force(mesh(data), data.values, neighbors=30, degree=2, only=some)
    assert_within_bound(result[some], exact)


def test_float32_coordinates_are_an_even_grid(rng):
    data = grid(rng, missing=0)
    tenths = data.assign_coords({dim: (100 + data[dim] / 10).astype("f4") for dim in YX})
    result = tenths.smooth.nadaraya_watson(YX, 0.2, kernel="uniform")
    np.testing.assert_allclose(result, data.smooth.nadaraya_watson(YX, 2, kernel="uniform"))


def test_complex_values_integers_and_angles(rng):
    data = grid(rng)
    check(data + 1j * grid(rng), 2.5, iterations=1)
    check(grid(rng, missing=0).astype("i2"), 2.5)
    north = ((data - 3) * 5 % 360).smooth.gaussian(YX, 2, circular=360)
    vectors = np.exp(1j * np.deg2rad((data - 3) * 5)).smooth.gaussian(YX, 2)
    np.testing.assert_allclose(north, np.angle(vectors, deg=True) % 360)
