"""Running moments against pandas and the plain formula; outliers against a plain Hampel filter."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal


def plain(rows, x, y, name, ddof=0):
    """A moment from each target's weights, which `equivalent_kernel` gives."""
    found = np.full(len(rows), np.nan)
    for target, row in enumerate(rows):
        if not (used := row > 0).any():
            continue
        w = row[used].astype(np.longdouble)
        a, b = (one[used].astype(np.longdouble) - one[used][0] for one in (x, y))
        a, b = (one - w @ one / w.sum() for one in (a, b))
        spare, scale = 1 - ddof * w @ w, np.sqrt((w @ a**2) * (w @ b**2))
        if name == "corr":
            found[target] = w @ (a * b) / scale if scale else np.nan
        elif spare > 1e-9:
            found[target] = w @ (a * b) / spare
    return np.sqrt(found) if name == "std" else found


def check(data, other, dim, name, ddof, chunks=None, **options):
    paired = name in ("cov", "corr")
    own = ({"other": other} if paired else {}) | ({} if name == "corr" else {"ddof": ddof})
    found = getattr((data.chunk(chunks) if chunks else data).smooth, name)(dim, **options, **own)
    both = data.where(other.notnull()) if paired else data
    at = {one: data[one].values for one in np.atleast_1d(dim)}
    fill = options.pop("fill_gaps", False)
    rows = both.smooth.equivalent_kernel(dim, at=at, degree=0, extrapolate=fill, **options)
    x, y = (one.values.ravel() for one in (both, other if paired else both))
    expected = plain(rows.values.reshape(len(x), -1), x, y, name, ddof * (name != "corr"))
    mean = both.smooth.nadaraya_watson(dim, fill_gaps=fill, **options).values.ravel()
    expected[np.isnan(mean)] = np.nan
    floor = 1e-9 * np.nanmedian(np.abs(expected)) if paired and np.isfinite(expected).any() else 0
    assert_allclose(found.values.ravel(), expected, rtol=1e-8, atol=floor)


@given(
    seed=st.integers(0, 999),
    name=st.sampled_from(["std", "var", "cov", "corr"]),
    kernel=st.sampled_from(["uniform", "epanechnikov", "gaussian"]),
    window=st.sampled_from(
        [{"bandwidth": 4.0}, {"neighbors": 7}, {"bandwidth": 3.0, "period": 70}]
    ),
    missing=st.sampled_from([0, 0.3]),
    weighted=st.booleans(),
    ddof=st.integers(0, 1),
    chunk=st.sampled_from([None, 1, 13]),
)
def test_moments_follow_the_formula(seed, name, kernel, window, missing, weighted, ddof, chunk):
    rng = np.random.default_rng(seed)
    x = {"x": np.cumsum(rng.uniform(0.5, 1.5, 60))}
    first, second = rng.normal(size=(2, 60)) + np.where(np.arange(60) > 35, 1e7, 0)
    first[10:28] = first[10]
    first, second = (
        xr.DataArray(np.where(rng.random(60) < missing, np.nan, one), x) for one in (first, second)
    )
    weights = xr.DataArray(rng.uniform(0.1, 5, 60), x) if weighted else None
    check(first, second, "x", name, ddof, chunk, kernel=kernel, weights=weights, **window)


@pytest.mark.parametrize("name", ["std", "cov", "corr"])
@pytest.mark.parametrize("options", [{"bandwidth": "900km"}, {"neighbors": 9}], ids=str)
@pytest.mark.parametrize("chunks", [None, 5])
def test_moments_on_the_sphere(rng, name, options, chunks):
    coords = {"lat": np.arange(30.0, 66, 3), "lon": np.arange(0.0, 42, 3)}
    first, second = (xr.DataArray(one, coords) for one in rng.normal(size=(2, 12, 14)))
    first = (first + 1e9 * (first.lon > 20)).where(rng.random(first.shape) > 0.1)
    check(first, second, ["lat", "lon"], name, 1, chunks, **options)


def test_filled_moments(rng):
    data = xr.DataArray(
        np.where(rng.random(50) < 0.3, np.nan, rng.normal(size=50)), {"x": range(50)}
    )
    check(data, data, "x", "std", 1, bandwidth=5, kernel="uniform", fill_gaps=True)


@pytest.mark.parametrize("name", ["std", "cov", "corr"])
def test_pandas_rolling_on_uneven_stamps(rng, name):
    time = pd.Timestamp("2001") + pd.to_timedelta(rng.uniform(1, 50, 300).cumsum().round(), "h")
    first, second = (pd.Series(one, time.rename("time")) for one in rng.normal(size=(2, 300)))
    others = [second] * (name != "std")
    options = {"ddof": 1} if name != "corr" else {}
    options |= {"other": xr.DataArray(second)} if others else {}
    found = getattr(xr.DataArray(first).smooth, name)(
        "time", "10D", kernel="uniform", align="trailing", **options
    )
    assert_allclose(found, getattr(first.rolling("10D"), name)(*others), atol=1e-10)


@pytest.mark.parametrize("kernel", ["uniform", "epanechnikov"])
@pytest.mark.parametrize(("dtype", "level"), [("f4", 1e5), ("f8", 1e8)])
def test_unit_noise_far_from_zero(rng, kernel, dtype, level):
    data = xr.DataArray((level + rng.normal(size=(400, 20))).astype(dtype), dims=["t", "s"])
    found = data.smooth.std("t", 30, kernel=kernel)
    assert found.dtype == dtype
    assert_allclose(found, (data.astype(float) - level).smooth.std("t", 30, kernel=kernel), 1e-6)
    assert abs(found.mean() - 1) < 0.05


@pytest.mark.parametrize("kernel", ["uniform", "tricube"])
@pytest.mark.parametrize("huge", [1e30, 1e140])
def test_a_huge_value_spoils_only_its_windows(rng, kernel, huge):
    clean = xr.DataArray(rng.normal(size=(300, 9)), dims=["t", "s"])
    found, expected = (
        one.smooth.std("t", 10, kernel=kernel) for one in (clean.where(clean.t != 100, huge), clean)
    )
    far = abs(np.arange(300) - 100) > 10
    assert_allclose(found[far], expected[far], 1e-9)
    assert (found[100] > huge / 10).all()


@pytest.mark.parametrize(
    ("kernel", "level", "path"),
    [
        ("uniform", 1e9, "SlidingSums"),
        ("tricube", 0, "KernelSums"),
        ("tricube", 1e9, "KernelSums sum_centrally"),
    ],
)
def test_each_way_of_summing_runs(rng, monkeypatch, kernel, level, path):
    from xsmooth._numba.spread import along_axis, kernel_sums

    ran = set()
    ways = {"SlidingSums": along_axis, "KernelSums": along_axis, "sum_centrally": kernel_sums}
    for name, module in ways.items():
        original = getattr(module, name)

        def spy(*arguments, name=name, function=original):
            ran.add(name)
            return function(*arguments)

        monkeypatch.setattr(module, name, spy)
    data = xr.DataArray(rng.normal(size=80) + level * (np.arange(80) > 50), {"x": range(80)})
    check(data, data, "x", "var", 0, bandwidth=8, kernel=kernel)
    assert ran == set(path.split())


@pytest.mark.parametrize("name", ["var", "cov", "corr"])
@pytest.mark.parametrize("reach", [4, 120])
@pytest.mark.parametrize("index", [False, True])
def test_series_that_share_some_sums_get_their_own_moments(rng, name, reach, index):
    values, other = rng.normal(size=(2, 900, 43))
    values[:, 8:16] = np.nan
    values[rng.random(900) < 0.1, 24:27] = np.nan
    values[500:, 35] += 1e7
    values[:300, 41] = 3
    data = xr.DataArray(values, {"t": np.arange(900.0)}, ("t", "s"))
    other = data.copy(data=other)[:, 0] if index else data.copy(data=other)
    own = ({} if name == "var" else {"other": other}) | ({} if name == "corr" else {"ddof": 1})
    found = getattr(data.smooth, name)("t", reach, **own)
    kernel = np.maximum(1 - ((data.t.values - data.t.values[::9, None]) / reach) ** 2, 0)
    for s in (0, 9, 17, 25, 30, 35, 41):
        x, rows = values[:, s], kernel * np.isfinite(values[:, s])
        y = x if name == "var" else other.broadcast_like(data).values[:, s]
        rows /= np.maximum(rows.sum(axis=1, keepdims=True), 1e-300)
        expected = np.where(np.isnan(x[::9]), np.nan, plain(rows, x, y, name, name != "corr"))
        assert_allclose(found[::9, s], expected, rtol=1e-8)


@pytest.mark.parametrize(
    "call",
    [
        lambda d: d.smooth.corr("x", 30, other=d**2, align="trailing"),
        lambda d: d.smooth.std("x", 30, kernel="uniform", weights=abs(d).fillna(0)),
        lambda d: d.smooth.quantile("x", 30, q=0.3),
        lambda d: d.smooth.despike("x", 30, threshold=2),
        lambda d: d.smooth.local_regression("x", 30, terms={"a": np.sin(d.x)}).to_dataarray(),
    ],
    ids=["corr", "std", "quantile", "despike", "local_regression"],
)
def test_folding_a_long_series_changes_nothing(rng, monkeypatch, call):
    from xsmooth._numba.axis import window_batches

    values = np.where(rng.random(33_000) < 0.1, np.nan, rng.normal(size=33_000))
    data = xr.DataArray(values, {"x": np.arange(33_000)})
    folded = call(data)
    monkeypatch.setattr(window_batches, "_FOLD", 10**9)
    assert_allclose(folded, call(data), atol=1e-10)


def test_very_wide_windows_stay_out_of_panels(rng, monkeypatch):
    monkeypatch.delattr("xsmooth._numba.spread.along_axis.KernelSums")
    data = xr.DataArray(rng.normal(size=20_000), dims="x")
    found = data.smooth.std("x", 5000)
    row = np.maximum(1 - (np.arange(-10_000, 10_000) / 5000) ** 2, 0)
    assert_allclose(found[10_000], plain([row / row.sum()], data.values, data.values, "std"))


def test_an_index_against_a_cube_and_the_labels(rng):
    time = xr.date_range("2001", periods=90, calendar="noleap", use_cftime=True)
    index = xr.DataArray(rng.normal(size=90), {"time": time}, name="nino", attrs={"units": "K"})
    rain = (index * xr.DataArray([2, -1], dims="x")).assign_attrs(units="mm")
    ds = xr.Dataset({"rain": rain})
    assert_allclose(ds.smooth.corr("time", "9D", other=index).rain, np.tile([1, -1], (90, 1)))
    covariance = ds.smooth.cov("time", "9D", other=index).rain
    assert covariance.units == "mm K"
    assert covariance.long_name == "running covariance of rain and nino"
    assert_allclose(ds.smooth.cov("time", "9D", other=ds).rain, rain.smooth.var("time", "9D"))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda d: d.smooth.corr("x", 3, other=d.assign_coords(x=d.x + 1)), ValueError, "aligned"),
        (lambda d: d.smooth.corr("x", 3, other=d.values), TypeError, "other must be a DataArray"),
        (lambda d: d.smooth.cov("x", 3, other=xr.Dataset({"b": d})), ValueError, "no variable"),
        (lambda d: d.smooth.std("x", 3, ddof=-1), ValueError, "ddof=-1"),
        (lambda d: (1j * d).smooth.var("x", 3), TypeError, "real numbers"),
        (lambda d: d.rename("wind_from_direction").smooth.std("x", 3), ValueError, "angles"),
        (lambda d: d.smooth.despike("x", 3, threshold=0), ValueError, "threshold=0"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(xr.DataArray(np.arange(20.0), {"x": range(20)}, name="a"))


@given(
    seed=st.integers(0, 999),
    reach=st.integers(2, 9),
    threshold=st.sampled_from([1.0, 3.5]),
    align=st.sampled_from(["center", "trailing"]),
    chunk=st.sampled_from([None, 11]),
)
def test_outliers_are_hampels(seed, reach, threshold, align, chunk):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(0, 60, 80))
    values = np.where(rng.random((3, 80)) < 0.2, np.nan, rng.standard_t(2, (3, 80)))
    expected = np.zeros(values.shape, bool)
    for series, i in np.argwhere(values == values):
        ahead = reach if align == "center" else 0
        window = values[series, (x >= x[i] - reach) & (x <= x[i] + ahead)]
        median = np.nanmedian(window)
        limit = threshold * 1.4826 * np.nanmedian(np.abs(window - median))
        expected[series, i] = abs(values[series, i] - median) > limit
    data = xr.DataArray(values, {"x": x}, ["s", "x"])
    data = data.chunk(chunk) if chunk else data
    assert_array_equal(data.smooth.outliers("x", reach, threshold=threshold, align=align), expected)
    kept = data.smooth.despike("x", reach, threshold=threshold, align=align)
    assert_array_equal(kept, np.where(expected, np.nan, values))


@pytest.mark.parametrize("reach", [40, 600, "varying"])
def test_outliers_in_wide_and_jumping_windows(rng, reach):
    values = np.where(rng.random(1500) < 0.1, np.nan, rng.standard_t(2, 1500))
    reaches = rng.integers(2, 400, 1500) if reach == "varying" else np.full(1500, reach)
    expected = np.zeros(1500, bool)
    for i in np.flatnonzero(values == values):
        window = values[max(i - reaches[i], 0) : i + reaches[i] + 1]
        window = window[window == window]
        deviations = np.abs(np.append(window, values[i]) - np.median(window))
        expected[i] = deviations[-1] > 1.4826 * np.median(deviations[:-1])
    bandwidth = xr.DataArray(reaches, dims="x") if reach == "varying" else reach
    found = xr.DataArray(values, dims="x").smooth.outliers("x", bandwidth, threshold=1)
    assert_array_equal(found, expected)


@pytest.mark.parametrize("wet", [0.15, 0.6])
@pytest.mark.parametrize(
    "convert",
    [
        lambda mm: mm.round(1),
        lambda mm: (mm / 86_400).astype("f4"),
        lambda mm: mm.round(2) + 1e-9,
        lambda mm: mm + 1e-3 * np.sin(np.arange(len(mm))) ** 2,
    ],
    ids=["gauge", "flux", "packed", "drizzle"],
)
def test_rain_stays_and_codes_go(rng, wet, convert):
    mm = rng.gamma(0.7, 8, 3000) * (rng.random(3000) < wet)
    codes = [500, 1500, 1501, 2000, 2500]
    mm[codes] = 9999, 9999, 9999, 999.9, -99.9
    rain = xr.DataArray(convert(mm), dims="x")
    assert np.flatnonzero(rain.smooth.outliers("x", 15)).tolist() == codes
    trailing = rain.smooth.outliers("x", 30, align="trailing")
    assert (np.flatnonzero(trailing[300:]) + 300).tolist() == codes
    for length in (20, 90, 1501):
        earlier = rain[:length].smooth.outliers("x", 30, align="trailing")
        assert_array_equal(earlier, trailing[:length])


@pytest.mark.parametrize(("level", "noise"), [(0, 0), (20, 0), (20, 1), (1.5, 1)])
def test_many_spikes_are_not_taken_for_rain(rng, level, noise):
    values, spikes = level + noise * rng.normal(size=2000), np.arange(7, 2000, 13)
    values[spikes] += rng.uniform(20, 60, len(spikes))
    assert xr.DataArray(values, dims="x").smooth.outliers("x", 15)[spikes].all()


@pytest.mark.parametrize("bandwidth", [3, 8, 30])
def test_sunshine_between_clouds_is_not_taken_for_rain(rng, bandwidth):
    sun = 900 * np.sin(2 * np.pi * (np.arange(4320) / 1440 - 0.25)).clip(0)
    is_cloudy = np.convolve(rng.normal(size=4320), np.ones(8), "same") > 1.5
    values = sun * np.where(is_cloudy, 0.3, 1) * rng.normal(1, 0.01, 4320)
    values[[100, 1500]] = 800, 2000  # At night.
    assert xr.DataArray(values, dims="x").smooth.outliers("x", bandwidth)[[100, 1500]].all()


@pytest.mark.parametrize(
    "convert",
    [
        lambda counts: counts.astype("i2"),
        lambda counts: counts / 10,
        lambda counts: (273.15 + counts / 10).astype("f4"),
        lambda counts: (counts - 32) / 1.8,
        lambda counts: counts * 1.37e-9,
    ],
    ids=["integers", "tenths", "kelvin", "from Fahrenheit", "packed"],
)
def test_rounded_readings_keep_their_last_digit(convert):
    counts = np.repeat([200, 201, 202, 201], 40)
    counts[[10, 55, 100, 130]] += [1, -1, 1, 1]
    counts[[20, 140]] += [30, -8]
    found = xr.DataArray(convert(counts), dims="x").smooth.outliers("x", 7)
    assert np.flatnonzero(found).tolist() == [20, 140]


@pytest.mark.parametrize(
    ("level", "spike"), [(20.0, 25.0), (0.0, 0.5), (20.0, 9999.0), (1e-9, 5e-9)]
)
def test_a_stuck_sensor_still_has_spikes(level, spike):
    data = xr.DataArray(np.where(np.arange(90) % 30 == 15, spike, level), dims="x")
    assert np.flatnonzero(data.smooth.outliers("x", 7)).tolist() == [15, 45, 75]


def test_the_tips_of_a_bucket_stay():
    tips = np.where(np.arange(600) % 25 == 9, 0.254, 0)
    tips[300] = 9999
    assert np.flatnonzero(xr.DataArray(tips, dims="x").smooth.outliers("x", 15)).tolist() == [300]


def test_a_step_under_finer_corrections_is_no_outlier(rng):
    counts = rng.choice([-1, 0, 1], 2000, p=[0.22, 0.56, 0.22])
    counts[700] = 9
    readings = xr.DataArray(0.049 * counts + 0.007 * rng.integers(0, 2, 2000), dims="x")
    assert np.flatnonzero(readings.smooth.outliers("x", 24)).tolist() == [700]


def test_appending_changes_no_earlier_outlier(rng):
    data = xr.DataArray((rng.standard_t(2, 200) / 3).round() / 1.8, dims="x")
    whole = data.smooth.outliers("x", 9, align="trailing")
    assert whole.any()
    for length in (15, 40, 120):
        assert_array_equal(data[:length].smooth.outliers("x", 9, align="trailing"), whole[:length])


@pytest.mark.parametrize("bandwidth", ["3D", "15D", "1 year"])
def test_real_rain_stays(data_folder, bandwidth):
    stations = xr.open_dataset(data_folder / "series/ahccd_stations_noleap.nc")
    spoilt = stations.assign(pr=stations.pr.where(np.arange(stations.time.size) != 5000, 9999))
    expected = spoilt.pr.where(spoilt.pr != 9999)
    assert_array_equal(spoilt.smooth.despike("time", bandwidth).pr, expected)


def test_real_spikes_go(data_folder):
    co2 = xr.open_dataset(data_folder / "series/ooi_pco2_out_of_order.nc").pco2_seawater
    assert co2.max() > 70_000
    assert co2.smooth.outliers("time", "12h").mean() < 0.03
    assert co2.smooth.despike("time", "12h").max() < 5000
    cast = pd.read_csv(data_folder / "series/ctd_raw_cast.csv").set_index("timeS").to_xarray()
    assert cast.t090C.min() < -90
    assert cast.smooth.despike("timeS", 1).t090C.min() > 26
    for bandwidth in (0.5, 1, 3):
        flagged = cast.drop_vars("pumps").smooth.outliers("timeS", bandwidth)
        assert flagged.mean().to_dataarray().max() < 0.03
