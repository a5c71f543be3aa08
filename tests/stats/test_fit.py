"""`fit` against dense matrices, R and published tables."""

import shutil
import subprocess
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import xsmooth
from xsmooth._stats.pvalues import two_sided_pvalue

from dense import ar1_noise, dense_fit

N = 90
CASES = {
    "plain": {"bandwidth": 12},
    "average": {"bandwidth": 9, "degree": 0, "kernel": "uniform"},
    "wide": {"bandwidth": 300, "degree": 2},
    "slope": {"bandwidth": 15, "deriv": 1, "kernel": "triangular"},
    "curvature": {"bandwidth": 6, "degree": 3, "deriv": 2, "kernel": "gaussian"},
    "neighbors": {"neighbors": 25, "kernel": "tricube"},
    "own kernel": {"bandwidth": 14, "kernel": lambda u: 3 * np.exp(-u)},
    "filled": {"bandwidth": 10, "degree": 2, "fill_gaps": True, "max_gap": 4},
    "at": {"bandwidth": 12, "at": [70.5, -3.0, 11.0, 40.25]},
    "min_periods": {"bandwidth": 10, "min_periods": 15},
    "pooled cycles": {"bandwidth": 5, "period": 31.5},
    "repeated images": {"bandwidth": 45, "period": 31.5},
}
# Every case meets every layout and both noises, and every layout both noises.
PAIRS = [
    (case, layout, ("white", "ar1")[(i + j) % 2])
    for i, case in enumerate(CASES)
    for j, layout in enumerate(("even", "shuffled", "per series"))
]


def make_series(rng, layout, digits, count=4):
    x = np.arange(N, dtype=float)
    if layout != "even":
        x = rng.uniform(0, N, (count, N) if layout == "per series" else N).round(digits)
    order = np.argsort(np.argsort(np.broadcast_to(x, (count, N)), kind="stable"))
    y = np.sin(x / 20) + np.take_along_axis(ar1_noise(rng, 0.4, (count, N)), order, 1)
    y[rng.random(y.shape) < 0.15] = np.nan
    return xr.DataArray(y, {"x": (("s", "i")[-x.ndim :], x)}, ("s", "i"))


def assert_matches(result, expected, tolerance):
    for name, values in expected.items():
        scale = np.nanmax(np.abs(values), initial=1e-3)
        np.testing.assert_allclose(result[name], values, atol=tolerance * scale, err_msg=name)


@pytest.mark.filterwarnings("ignore:phi is at its cap")
@pytest.mark.parametrize(("case", "layout", "noise"), PAIRS)
def test_matches_dense_matrices(rng, case, layout, noise):
    # Which of two tied samples comes first matters to correlated noise alone.
    data = make_series(rng, layout, digits=1 if noise == "white" else 9)
    weights = None if layout == "shuffled" else data.copy(data=rng.uniform(0.3, 3, data.shape))
    options = CASES[case] | {"noise": noise}
    result = data.smooth.fit("i", use_coordinate="x", weights=weights, **options)
    s = list(CASES).index(case) // 2 % len(data)
    one, w = data[s], None if weights is None else weights.values[s]
    expected = dense_fit(one.x.values, one.values, weights=w, **options)
    if layout != "even":
        del expected["phi"]  # It is reported per step of the axis, not of the valid samples.
    assert_matches(result.isel(s=s), expected, 1e-8 if noise == "white" else 5e-3)


@pytest.mark.filterwarnings("ignore:a series is too short", "ignore:each window")
@given(
    seed=st.integers(0, 999),
    bandwidth=st.floats(2.1, 9),
    degree=st.integers(0, 2),
    count=st.sampled_from([1, 5]),
    interval=st.sampled_from(["pointwise", "simultaneous"]),
)
def test_thin_windows_match(seed, bandwidth, degree, count, interval):
    rng = np.random.default_rng(seed)
    y = np.where(rng.random((count, 60)) < 0.4, np.nan, rng.normal(size=(count, 60)))
    options = {"degree": degree, "noise": "white", "fill_gaps": True}
    result = xr.DataArray(y, dims=("s", "i")).smooth.fit(
        "i", bandwidth, interval=interval, **options
    )
    expected = dense_fit(np.arange(60.0), y[0], bandwidth, **options)
    names = ["leverage", "dof"] + ["stderr"] * (not result.too_short[0])
    assert_matches(result.isel(s=0), {name: expected[name] for name in names}, 1e-8)


@pytest.mark.parametrize("kernel", ["epanechnikov", "tricube", "gaussian", "cosine"])
@pytest.mark.parametrize("count", [1, 4])
def test_wide_windows_from_summaries_match_their_rows(rng, kernel, count):
    data = xr.DataArray(rng.normal(size=(count, 4000)), dims=("s", "i"))
    weights = data.copy(data=rng.uniform(-0.5, 2, data.shape).clip(0))
    options = {"kernel": kernel, "weights": weights, "noise": "white"}
    moments = data.smooth.fit("i", 1500, **options)
    rows = data.smooth.fit("i", 1500, interval="simultaneous", **options)
    xr.testing.assert_allclose(moments.stderr, rows.stderr, rtol=1e-9, atol=0)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
@pytest.mark.parametrize("degree", [1, 2])
def test_white_noise_follows_r_loess(rng, tmp_path, degree):
    x, w = np.sort(rng.uniform(0, 10, 120)), rng.uniform(0.5, 2, 120)
    y = np.sin(x) + rng.normal(size=120) / np.sqrt(w)
    np.savetxt(tmp_path / "data", np.c_[x, y, w])
    script = f"""d <- read.table("data"); options(digits = 17)
        m <- loess(V2 ~ V1, d, weights = V3, span = 40.5 / 120, degree = {degree},
                   surface = "direct", statistics = "exact")
        p <- predict(m, d, se = TRUE); cat(m$s, m$trace.hat, p$df, p$se.fit)"""
    printed = subprocess.check_output(["Rscript", "-e", script], cwd=tmp_path, text=True)
    sigma, dof, freedom, *stderr = map(float, printed.split())
    data = xr.DataArray(y, {"x": x})
    result = data.smooth.fit(
        "x", neighbors=40, degree=degree, kernel="tricube", weights=data.copy(data=w), noise="white"
    )
    assert_matches(result, {"sigma": sigma, "dof": dof, "stderr": stderr}, 1e-9)
    quantile = (result.upper - result.estimate) / result.stderr
    np.testing.assert_allclose(quantile, stats.t.ppf(0.975, freedom), rtol=2e-4)


def test_de_bilt_band(data_folder):
    table = pd.read_csv(data_folder / "tables/knmi_debilt_climatrend.csv")
    data = xr.DataArray(table.iloc[:, 1].values, {"year": table.iloc[:, 0].values})
    result = data.smooth.fit("year", neighbors=42, kernel="tricube", noise="white")
    half = stats.norm.ppf(0.975) * result.stderr
    np.testing.assert_allclose(
        result.estimate - half, table["knmi_R_script_low"], rtol=0, atol=1e-10
    )
    np.testing.assert_allclose(
        result.estimate + half, table["knmi_R_script_high"], rtol=0, atol=1e-10
    )


def test_pvalues_are_students():
    t, freedom = (
        np.r_[0, np.geomspace(1e-3, 35, 400)],
        np.array([0.5, 2, 9.5, 99, 101, 300, 1e4, 1e7]),
    )
    found = two_sided_pvalue(np.tile(t, (len(freedom), 1)), freedom)
    np.testing.assert_allclose(found, 2 * stats.t.sf(t, freedom[:, None]), rtol=1e-9)


@pytest.mark.parametrize("noise", ["white", "ar1"])
def test_robust_band_ignores_an_outlier(rng, noise, stored):
    clean = xr.DataArray(0.1 * np.arange(100) + rng.normal(size=100), dims="x")
    spiked = clean.where(clean.x != 50, 500)
    result = stored(spiked, 40).smooth.fit("x", 20, iterations=3, noise=noise).compute()
    assert result.robustness_weight[50] == 0 and result.residual[50] > 490
    np.testing.assert_allclose(result.stderr[50], result.stderr[45], rtol=0.01)
    np.testing.assert_allclose(
        result.stderr, clean.smooth.fit("x", 20, noise=noise).stderr, rtol=0.2
    )
    xr.testing.assert_allclose(result.estimate, spiked.smooth.local_poly("x", 20, iterations=3))


def test_a_rejected_fill_value_is_no_part_of_the_noise(rng):
    clean = xr.DataArray(3 * np.sin(np.arange(120) / 10) + rng.normal(size=120), dims="x")
    spiked = clean.where(clean.x != 50, 9.97e36)
    sigma, stderr = clean.smooth.fit("x", 12)[["sigma", "stderr"]].values()
    result = spiked.smooth.fit("x", 12, iterations=4)
    np.testing.assert_allclose(result.sigma, sigma, rtol=0.25)
    np.testing.assert_allclose(result.stderr, stderr, rtol=0.25)
    assert spiked.smooth.select_bandwidth("x", iterations=4, candidates=[3, 12, 90]).bandwidth == 12


@pytest.mark.parametrize("noise", ["white", "ar1"])
@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_only_the_ratios_of_the_weights_matter(rng, noise, factor):
    data = xr.DataArray(rng.normal(size=(4, 60)), dims=("s", "x"))
    weights = data.copy(data=rng.uniform(0.5, 2, data.shape))
    scaled, plain = (data.smooth.fit("x", 9, weights=weights * f, noise=noise) for f in (factor, 1))
    xr.testing.assert_allclose(scaled.drop_vars("sigma"), plain.drop_vars("sigma"))


def test_bias_of_a_parabola_is_exact_away_from_the_ends():
    data = xr.DataArray((np.arange(100.0) - 30) ** 2, dims="x")
    result = data.smooth.fit("x", 10, noise="white").isel(x=slice(20, 80))
    np.testing.assert_allclose(result.bias, result.estimate - data[20:80], rtol=1e-9)


@pytest.mark.parametrize("noise", ["white", "ar1"])
def test_angles_are_judged_round_the_circle(rng, noise):
    offsets = xr.DataArray(3 * rng.normal(size=200), dims="x")
    result = (offsets % 360).smooth.fit("x", 30, circular=360, noise=noise)
    expected = offsets.smooth.fit("x", 30, noise=noise)
    assert_matches(result, {name: expected[name].values for name in ("stderr", "pvalue")}, 0.02)


@pytest.mark.parametrize("noise", ["white", "ar1"])
@pytest.mark.filterwarnings("error")
def test_constant_and_empty_series_have_no_trend_and_no_warning(rng, noise):
    rows = [np.full(80, 271.35), np.zeros(80), np.full(80, np.nan), rng.normal(size=80)]
    result = xr.DataArray(rows, dims=("s", "x")).smooth.fit("x", 20, deriv=1, noise=noise)
    assert (result.pvalue[:2] > 0.9).all()
    assert result.drop_vars(["at_limit", "too_short"]).isel(s=2).isnull().to_dataarray().all()
    assert not (result.at_limit | result.too_short).any()


def test_phi_at_its_cap_is_told():
    data = xr.DataArray(np.sin(np.arange(400) / 8), dims="x")
    with pytest.warns(UserWarning, match="phi is at its cap") as caught:
        result = data.smooth.fit("x", 60)
    assert result.at_limit and result.phi == 0.99
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("ignore:each window")
@pytest.mark.parametrize(("length", "noise"), [(1, "ar1"), (2, "white"), (8, "ar1")])
def test_a_short_series_is_told(rng, length, noise):
    with pytest.warns(UserWarning, match="too short"):
        result = xr.DataArray(rng.normal(size=length), dims="x").smooth.fit("x", 9, noise=noise)
    assert result.too_short and result.estimate.notnull().all()
    assert result.stderr.isnull().all() == (length < 3)


@pytest.mark.parametrize("shape", [(0, 30), (3, 0)])
def test_empty_input(shape):
    result = xr.DataArray(np.empty(shape), dims=("s", "x")).smooth.fit("x", 5)
    assert result.stderr.shape == shape and result.sigma.shape == shape[:1]


def test_memory_is_in_proportion_to_the_length(rng):
    data = xr.DataArray(ar1_noise(rng, 0.5, 30_000), dims="x")
    data[:300].smooth.fit("x", 50)
    tracemalloc.start()
    result = data.smooth.fit("x", 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * data.nbytes
    assert abs(result.phi - 0.5) < 0.02


@pytest.fixture
def cube(rng):
    time = xr.date_range("2000", periods=120, freq="MS", calendar="360_day")
    values = ar1_noise(rng, 0.3, (3, 4, 120)).transpose(0, 2, 1).astype("f4")
    values[rng.random(values.shape) < 0.1] = np.nan
    attrs = {"units": "K", "standard_name": "air_temperature"}
    return xr.DataArray(values, {"time": time, "y": [1, 2, 3]}, ("y", "time", "x"), "tas", attrs)


@pytest.mark.parametrize("bandwidth", ["2 years", "auto"])
@pytest.mark.filterwarnings("ignore:the chosen bandwidth")
def test_lazy_fit_computes_nothing_and_keeps_chunks(cube, computes, bandwidth):
    lazy = cube.chunk(y=2, time=50)
    result = lazy.smooth.fit("time", bandwidth, interval="simultaneous")
    assert computes.count == 0
    assert result.stderr.chunks == result.residual.chunks == lazy.chunks
    expected = cube.smooth.fit("time", bandwidth, interval="simultaneous")
    computed = result.compute()
    assert result.dtypes == computed.dtypes == expected.dtypes
    assert expected.stderr.dtype == np.float32
    xr.testing.assert_allclose(computed, expected)


def test_on_a_cluster_to_netcdf(cube, client, tmp_path):
    result = cube.chunk(time=40, x=2).smooth.fit("time", "2 years").compute()
    result.to_netcdf(tmp_path / "fit.nc")
    with xr.open_dataset(tmp_path / "fit.nc") as saved:
        xr.testing.assert_allclose(saved, cube.smooth.fit("time", "2 years"))


def test_units_follow_the_derivative(cube):
    before = cube.copy(deep=True)
    result = xsmooth.fit(cube, "time", "2 years", deriv=1, datetime_unit="decade")
    assert result.estimate.units == result.stderr.units == result.lower.units == "K dekayear-1"
    assert result.residual.units == result.sigma.units == "K"
    assert "units" not in result.pvalue.attrs
    xr.testing.assert_identical(cube, before)


def test_pint_spreads_are_differences(rng):
    units = pytest.importorskip("pint").UnitRegistry()
    result = xr.DataArray(units.Quantity(rng.normal(size=60), "degC"), dims="x").smooth.fit("x", 15)
    assert result.upper.data.units == units.degC
    assert result.stderr.data.units == units.delta_degC
    plain = xr.DataArray(result.estimate.data.magnitude + result.residual.data.magnitude, dims="x")
    np.testing.assert_allclose(result.stderr.data.magnitude, plain.smooth.fit("x", 15).stderr)


def test_datasets_and_trees_give_a_node_for_each_variable(rng, stored, computes):
    pres = xr.DataArray(np.sort(rng.uniform(0, 90, (2, 60))), dims=("s", "level"))
    temp = np.sin(pres / 10) + 0.3 * rng.normal(size=pres.shape)
    flags = temp.astype(int).assign_attrs(flag_values=[0, 1])
    ds = xr.Dataset({"pres": pres, "temp": temp, "salt": -temp, "qc": flags, "id": ("s", [7, 8])})
    options = {"use_coordinate": "pres", "at": {"pres": [20, 50]}, "noise": "white"}
    result = stored(ds, 30).smooth.fit("level", 9, **options)
    choices = stored(ds, 30).smooth.select_bandwidth(
        "level", candidates=[2, 9, 60], use_coordinate="pres", noise="white"
    )
    assert computes.count == 0
    assert list(result) == list(choices) == ["temp", "salt"]
    one = ds.set_coords("pres").salt
    xr.testing.assert_allclose(result["salt"].to_dataset(), one.smooth.fit("level", 9, **options))
    assert choices["salt"].bandwidth == 9
    tree = xr.DataTree.from_dict({"float": ds, "notes": ds[["id"]]})
    node = tree.smooth.fit("level", 9, **options)["float/salt"]
    xr.testing.assert_allclose(node.to_dataset(), result["salt"].to_dataset())
    del options["noise"]
    rows = tree.smooth.equivalent_kernel("level", 9, **options)["float"]
    np.testing.assert_allclose((rows.salt * ds.salt).sum("level").T, result["salt"].estimate)


def test_samples_keep_their_coordinates_beside_new_targets(rng):
    time = xr.date_range("2001", periods=40, tz="Europe/Oslo")
    data = xr.DataArray(rng.normal(size=40), {"time": time}).assign_coords(cast=("time", range(40)))
    result = data.smooth.fit("time", "9D", at=time[:2], noise="white")
    assert result.indexes["time_sample"].equals(time)
    np.testing.assert_array_equal(result.residual.cast, data.cast)


def test_samples_get_their_own_dimension_beside_new_targets(cube, stored):
    result = stored(cube, 50).smooth.fit("time", "2 years", at=cube.time[[5, 60]])
    assert result.stderr.dims == cube.dims
    assert result.residual.dims == ("y", "time_sample", "x")
    np.testing.assert_array_equal(result.time_sample, cube.time)
    assert cube.smooth.fit("time", "2 years", at={"t": cube.time[:2]}).residual.dims == cube.dims
    assert cube.smooth.fit("time", "2 years", at="2004-01-01").stderr.dims == ("y", "x")


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        *[({"level": level}, ValueError, "level=") for level in (0, 1, 95, np.nan)],
        ({"level": "95%"}, TypeError, "level="),
        ({"interval": "both"}, ValueError, "simultaneous"),
        ({"noise": "red"}, ValueError, "ar1"),
        ({"bandwith": 3}, TypeError, "bandwith"),
    ],
)
def test_bad_arguments(cube, options, error, words):
    with pytest.raises(error, match=words):
        cube.smooth.fit("time", "2 years", **options)


def test_bad_data(cube):
    with pytest.raises(TypeError, match="wrap it"):
        xsmooth.fit(cube.values, "time", "2 years")
    with pytest.raises(TypeError, match=r"not Series.*\.to_xarray\(\)"):
        xsmooth.fit(cube.to_series(), "time", "2 years")
    with pytest.raises(ValueError, match="dim='day'"):
        cube.to_dataset().smooth.fit("day", "2 years")
    with pytest.raises(ValueError, match="another key"):
        cube.smooth.fit("time", "2 years", at={"bias": cube.time[:2]})
    with pytest.raises(TypeError, match="real data"):
        (cube * 1j).smooth.fit("time", "2 years")
    with pytest.raises(ValueError, match="rename"):
        cube.rename(y="sigma").smooth.fit("time", "2 years")
