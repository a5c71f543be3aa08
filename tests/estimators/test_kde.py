"""Densities against SciPy and the plain Parzen sum."""

import numpy as np
import pytest
import xarray as xr
from dask.core import get_deps
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import gaussian_kde

import xsmooth

from reference import KERNELS, SUPPORTS

GRID = np.linspace(-5, 5, 101)


def parzen(x, at, h, kernel="gaussian", w=1.0, cut=False):
    """The kernel at each sample (rows) and target, times its share of the weight."""
    shape = KERNELS[kernel] if isinstance(kernel, str) else kernel
    reach = h * SUPPORTS.get(kernel, 1)
    if kernel == "gaussian" and not cut:
        shape, reach = lambda u: np.exp(-32 * u**2), 8 * h
    u = np.abs(np.asarray(x, float)[:, None] - at) / reach
    area = 2 * quad(lambda u: shape(np.array(u)), 0, 1, points=[0.3])[0] * reach
    w = np.broadcast_to(w, len(x))
    return np.where(u <= 1 + 1e-14, shape(np.minimum(u, 1)), 0) * (w / w.sum())[:, None] / area


def assert_near_peak(actual, exact, share=5e-4):
    assert np.isfinite(exact).all()
    np.testing.assert_allclose(actual, exact, rtol=0, atol=share * np.max(exact))


def series(values, **options):
    return xr.DataArray(values, dims="time", **options)


@pytest.mark.parametrize("rule", ["scott", "silverman"])
@pytest.mark.parametrize("weighted", [False, True])
def test_scipy_per_cell(rng, stored, rule, weighted):
    values = rng.normal(size=(6000, 3)) * [1, 0.3, 2] + rng.integers(0, 2, (6000, 1))
    values[rng.random(values.shape) < 0.1] = np.nan
    w = rng.random(6000) if weighted else np.ones(6000)
    data = stored(xr.DataArray(values, dims=("time", "x")), 2500)
    result = data.smooth.kde("time", rule, at=GRID, weights=series(w) if weighted else None)
    assert result.dims == ("x", "value")
    for density, x in zip(result.values, values.T, strict=True):
        valid = np.isfinite(x)
        assert_near_peak(density, gaussian_kde(x[valid], rule, w[valid])(GRID))


@pytest.mark.parametrize("kernel", [*KERNELS, lambda u: np.where(u < 0.3, 2.0, 1.0)])
@pytest.mark.parametrize("rounded", [False, True])
def test_every_kernel(rng, kernel, rounded):
    x, at = rng.normal(size=9000), rng.permutation(np.r_[GRID, 0.013, 0.0, 1e9])
    x = x.round(1) if rounded else x  # Many samples then lie on the edge.
    result = series(x).smooth.kde("time", 0.5, at=at, kernel=kernel)
    assert_near_peak(result, parzen(x, at, 0.5, kernel).sum(0), 1.3e-4)


@given(
    st.lists(st.floats(-4, 4), min_size=1, max_size=6),
    st.sampled_from([1, 3000]),
    st.floats(0.2, 3),
    st.sampled_from(list(KERNELS)),
)
def test_clumps_keep_the_bound(places, repeats, h, kernel):
    at = GRID + 0.001 * np.pi
    result = series(np.repeat(places, repeats)).smooth.kde("time", h, at=at, kernel=kernel)
    assert_near_peak(result, parzen(places, at, h, kernel).sum(0))


def test_midway_between_two_masses():
    x, at = np.repeat([0, 8.02], 50), np.linspace(0, 4.01, 9)
    exact = gaussian_kde(x, 1 / x.std(ddof=1))(at)
    assert_near_peak(series(x).smooth.kde("time", 1, at=at), exact, 1e-6)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_only_the_ratios_of_weights_matter(rng, stored, size):
    x, w = rng.normal(size=50), rng.random(50)
    result = stored(series(x), 20).smooth.kde("time", at=GRID, weights=series(w * size))
    assert_near_peak(result, gaussian_kde(x, weights=w)(GRID))


def test_default_grid_suits_cells_of_any_scale(rng):
    data = xr.DataArray(rng.normal(5, 1, (300, 4)) * [1e-6, 1e-3, 1, 1e3], dims=("time", "level"))
    result = data.smooth.kde("time")
    assert result.sizes["value"] <= 4096
    np.testing.assert_allclose(result.integrate("value"), 1, atol=1e-3)


def test_a_bound_inside_the_shared_grid(rng):
    ds = xr.Dataset({"t": series(rng.normal(0, 90, 99)), "rain": series(rng.exponential(size=99))})
    result = ds.smooth.kde("time", bounds={"rain": (0, None)})
    assert result.rain.integrate("value") == pytest.approx(1, abs=1e-3)


def test_one_sample():
    assert series([0]).smooth.kde("time", 1, kernel="epanechnikov", at=0) == pytest.approx(0.75)


def test_constant_and_empty_cells_are_nan_alone(rng, stored):
    values = np.stack([np.zeros(10), np.full(10, 0.1), np.full(10, np.nan), rng.normal(size=10)])
    result = stored(xr.DataArray(values, dims=("x", "time"))).smooth.kde("time", at=GRID)
    assert result[:3].isnull().all()
    assert_near_peak(result[3], gaussian_kde(values[3])(GRID))


@pytest.mark.parametrize("outlier", [1e7, 1e30])
def test_far_outlier(rng, outlier):
    x = np.r_[rng.normal(size=9000), outlier]
    assert_near_peak(series(x).smooth.kde("time", 0.2, at=GRID), parzen(x, GRID, 0.2).sum(0))
    by_default = series(x).smooth.kde("time", 0.2)
    assert by_default.size <= 4096
    assert by_default.integrate("value") == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("bandwidth", ["scott", 0.1, 3])
@pytest.mark.parametrize(
    "options",
    [{}, {"bounds": (0, None)}, {"bounds": (None, 1)}, {"bounds": (0, 1)}, {"circular": 0.9}],
)
def test_integrates_to_one(rng, kernel, bandwidth, options):
    x = series(np.r_[rng.beta(0.5, 2, 500), -0.01])
    result = x.smooth.kde("time", bandwidth, kernel=kernel, **options)
    assert result.integrate("value") == pytest.approx(1, abs=1e-3)


def test_reflection_and_wrapping(rng, stored):
    x, at = rng.exponential(size=200), np.linspace(-1, 5, 25)
    result = stored(series(x), 70).smooth.kde("time", 0.4, at=at, bounds=(0, None))
    assert_near_peak(result, 2 * parzen(np.r_[x, -x], at, 0.4).sum(0) * (at >= 0))
    angles, at = rng.normal(0, 30, 200) % 360, np.arange(-180, 400, 10)
    wind = stored(series(angles, attrs={"standard_name": "wind_from_direction"}), 70)
    images = np.add.outer(angles, 360 * np.arange(-2, 3)).ravel()
    assert_near_peak(wind.smooth.kde("time", 20, at=at), 5 * parzen(images, at, 20).sum(0))
    turned = (wind + 180).smooth.kde("time", at=at + 180, circular=360)
    np.testing.assert_allclose(turned, wind.smooth.kde("time", at=at), atol=1e-9)


def test_rules_give_other_kernels_the_same_spread(rng):
    x, at = series(rng.normal(size=20)), np.linspace(-8, 8, 4001)
    variances = [
        (x.smooth.kde("time", at=at, kernel=kernel) * at**2).integrate("value")
        for kernel in KERNELS
    ]
    scott = gaussian_kde(x).covariance.item()
    np.testing.assert_allclose(variances, float((x**2).mean()) + scott, rtol=1e-3)


@pytest.mark.parametrize("kernel", ["gaussian", lambda u: 1 - u])
def test_joint_density(rng, stored, kernel):
    x = rng.normal(size=(3, 80))
    x[1, 0] = np.nan
    ds = stored(xr.Dataset(dict(zip("abc", map(series, x), strict=True))), 30)
    h, at = {"a": 0.5, "b": 0.7, "c": 1}, {"a": GRID[::9], "b": GRID[::5], "c": GRID[::7]}
    result = ds.smooth.kde("time", h, variables=list("abc"), at=at, kernel=kernel)
    assert result.dims == ("a", "b", "c")
    factors = [
        parzen(row[1:], at[k], h[k], kernel, cut=True) for row, k in zip(x, "abc", strict=True)
    ]
    assert_near_peak(result, 79**2 * np.einsum("ia,ib,ic->abc", *factors), 1e-8)


def test_conditional_mean_is_nadaraya_watson(rng):
    t = rng.uniform(0, 5, 300)
    ds = xr.Dataset({"t": series(t), "q": series(np.sin(t) + rng.normal(0, 0.2, 300))})
    at = {"t": np.linspace(0.5, 4.5, 9), "q": np.linspace(-4, 4, 801)}
    joint = ds.smooth.kde("time", 0.3, variables=["t", "q"], at=at)
    expected = ds.q.smooth.gaussian("time", 0.3, use_coordinate=ds.t, at=at["t"])
    np.testing.assert_allclose((joint * joint.q).sum("q") / joint.sum("q"), expected, atol=1e-5)
    by_default = ds.smooth.kde("time", variables=["t", "q"])
    assert by_default.integrate(["t", "q"]) == pytest.approx(1, abs=1e-3)


def test_lazy_is_a_tree_reduction(rng, computes):
    data = xr.DataArray(rng.normal(size=(90, 4, 5)).astype("f4"), dims=("time", "y", "x"))
    weights = xr.DataArray(rng.random(4), dims="y")
    chunked = data.chunk(time=(0, *[3] * 30), y=2, x=3)
    lazy = chunked.smooth.kde(["time", "y"], at=GRID, weights=weights)
    assert not computes.count
    needs = get_deps(dict(lazy.data.dask))[0]
    assert max(map(len, needs.values())) < 30  # No task gathers the whole axis.
    assert lazy.chunks == ((3, 2), (101,))
    assert lazy.dtype == lazy.compute().dtype == np.float32
    assert_near_peak(lazy, data.smooth.kde(["time", "y"], at=GRID, weights=weights).values, 1e-6)


def test_bandwidth_per_cell(rng, stored):
    data = xr.DataArray(rng.normal(size=(2, 30)), dims=("x", "time"))
    result = data.smooth.kde("time", stored(xr.DataArray([0.3, 0.9], dims="x"), 1), at=GRID)
    for cell, bandwidth in enumerate([0.3, 0.9]):
        assert_near_peak(result[cell], parzen(data[cell], GRID, bandwidth).sum(0))


def test_labels(rng):
    attrs = {"units": "K", "standard_name": "air_temperature", "source": "model"}
    tas = series(rng.normal(size=20), attrs=attrs, coords={"time": range(20), "height": 2})
    result = tas.rename("tas").smooth.kde("time")
    assert (result.name, result.height) == ("tas", 2)
    assert result.attrs == {"units": "K-1", "source": "model"}
    assert result.value.attrs == {"units": "K", "standard_name": "air_temperature"}
    ds = xr.Dataset({"a": tas, "b": tas + 100, "area": 3.0})
    each = xr.DataTree.from_dict({"run": ds}).smooth.kde("time")["run"].to_dataset()
    assert each.area == 3
    np.testing.assert_allclose(each[["a", "b"]].integrate("value").to_dataarray(), 1, atol=1e-3)


def test_pint(rng):
    units = pytest.importorskip("pint_xarray").unit_registry
    x = rng.normal(size=20)
    result = series(x * units.km).smooth.kde("time", 500 * units.m, at=GRID)
    assert result.data.units == units("1/km").units
    assert_near_peak(result.data.magnitude, parzen(x, GRID, 0.5).sum(0))
    celsius = series(units.Quantity(x, "degC")).smooth.kde("time")
    assert celsius.data.units == units.delta_degC**-1
    for unit, width in (("K", "degC"), ("degC", "K"), ("degC", "delta_degC"), ("degC", "degC")):
        data = series(units.Quantity(x, unit))
        result = data.smooth.kde("time", units.Quantity(0.5, width), at=GRID)
        assert_near_peak(result.data.magnitude, parzen(x, GRID, 0.5).sum(0))
    with pytest.raises(ValueError, match="bandwidth is in meter"):
        data.smooth.kde("time", 500 * units.m)


def test_no_samples():
    assert series(np.empty(0)).smooth.kde("time", at=[0, 1]).isnull().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dim": "depth"}, "dim='depth'"),
        ({"bandwidth": "wide"}, "bandwidth='wide'"),
        ({"bandwidth": 0}, "bandwidth=0"),
        ({"bandwidth": 1e6, "circular": 360}, "round the circle"),
        ({"at": None}, "at is missing"),
        ({"at": [0, np.nan]}, "finite numbers"),
        ({"bounds": (1, 0)}, "bounds"),
        ({"bounds": 0}, "bounds"),
        ({"bounds": (0, 1), "circular": 360}, "not both"),
        ({"weights": series([1, -1, 1])}, "non-negative"),
        ({"weights": [1, 1, 1]}, "DataArray"),
        ({"variables": ["a"]}, "Dataset"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        xsmooth.kde(series([1.0, 2, 3]).chunk(), **{"dim": "time", "at": GRID, **options})


def test_huge_grid_is_refused():
    ds = xr.Dataset(dict.fromkeys("abc", series([1.0, 2])))
    with pytest.raises(ValueError, match="fewer targets"):
        ds.smooth.kde("time", variables=list("abc"), at=np.arange(5000))


def test_an_angle_goes_round_once_on_a_shared_grid(rng):
    wind, sight = rng.normal(0, 30, 200) % 360, rng.normal(0, 2000, 200)
    found = xr.Dataset({"wind_dir": ("time", wind), "sight": ("time", sight)}).smooth.kde("time")
    np.testing.assert_allclose(found.integrate("value").to_dataarray(), 1, atol=2e-3)
