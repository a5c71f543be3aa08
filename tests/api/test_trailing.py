"""Trailing windows, and the exponential kernel."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter, savgol_coeffs

import xsmooth

from reference import KERNELS, reference

pytestmark = pytest.mark.filterwarnings("ignore:each window along")


@pytest.fixture
def uneven(rng):
    seconds = rng.exponential(3600, 300).cumsum().round().astype("m8[s]")
    return xr.DataArray(rng.normal(size=300), {"time": np.datetime64("2020-01-01", "ns") + seconds})


@pytest.mark.parametrize("hours", [2, 40])
def test_the_exponential_mean_is_pandas_ewm(uneven, stored, hours, rng):
    data = uneven.where(rng.random(300) > 0.1)
    halflife = pd.Timedelta(hours=hours) * np.log(2)
    expected = data.to_series().ewm(halflife=halflife, times=data.time.values).mean()
    result = stored(data, 70).smooth.nadaraya_watson(
        "time", f"{hours}h", kernel="exponential", align="trailing"
    )
    # The cut leaves out exp(-16) of the weight.
    np.testing.assert_allclose(result, expected.where(data.notnull().values), atol=1e-6)


def test_uniform_windows_are_those_of_pandas(uneven, stored):
    daily = uneven.assign_coords(time=xr.date_range("2020", periods=300))
    for data in uneven, daily:
        ours, theirs = stored(data, 70).smooth, data.to_series()
        median = ours.quantile("time", "4D", q=0.5, kernel="uniform", align="trailing")
        np.testing.assert_allclose(median, theirs.rolling("4D").median())
        mean = ours.knn("time", 7, align="trailing")
        np.testing.assert_allclose(mean, theirs.rolling(7, min_periods=1).mean())


@pytest.mark.parametrize("order", [1, -1])
def test_trailing_savgol_is_the_end_point_filter(series, rng, order):
    y, x = rng.normal(size=40), np.arange(40.0)
    expected = lfilter(savgol_coeffs(8, 2, pos=7), 1, y)
    data = series(y[::order], x[::order], 9)
    result = data.smooth.savgol("x", 8, 2, align="trailing")[::order]
    np.testing.assert_allclose(result[7:], expected[7:], atol=1e-12)
    np.testing.assert_allclose(result[:3], y[:3])
    between = data.smooth.savgol("x", 3, 0, align="trailing", at=[-1, 10, 10.9])
    np.testing.assert_allclose(between, [np.nan, y[8:11].mean(), y[8:11].mean()])


@given(
    seed=st.integers(0, 2**32 - 1),
    kernel=st.sampled_from(list(KERNELS)),
    degree=st.integers(0, 2),
    window=st.sampled_from([(4.3, None), (None, 6), (4.3, 4)]),
    count=st.sampled_from([1, 9]),
    shuffled=st.booleans(),
)
def test_it_is_the_fit_at_the_end_of_the_data_so_far(seed, kernel, degree, window, count, shuffled):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0.5, 1.5, 30).cumsum(), rng.normal(size=(count, 30))
    y[0, rng.random(30) < 0.2] = np.nan
    data = xr.DataArray(y, {"x": x}, ["series", "x"])
    data = data.isel(x=rng.permutation(30) if shuffled else slice(None, None, -1))
    options = {"neighbors": window[1], "kernel": kernel, "degree": degree}
    result = data.smooth.local_poly("x", window[0], align="trailing", **options).sortby("x")
    for row in {0, count - 1}:
        ends = [
            reference(x[: i + 1], y[row, : i + 1], window[0], only=[i], **options).values[0]
            for i in range(30)
        ]
        np.testing.assert_allclose(result[row], ends, atol=1e-8)


def stamps(kind, rng):
    """Sixty dates, and a bandwidth for them."""
    days = xr.date_range("2001-03-01", periods=60).values
    months = xr.date_range("2001", periods=60, freq="MS").values + np.timedelta64(14, "D")
    later = np.arange(60) >= 30
    jitter = (rng.integers(-3000, 3000, 60) + later * rng.integers(70_000, size=60)).astype("m8[s]")
    axes = {
        "monthly, then daily": (
            np.where(later, months[29] + (days - days[29]), months),
            "3 months",
        ),
        "jittering, then uneven": (days + jitter, "6D"),
        "daily, then slower": (days + later * 3 * (days - days[29]), "6D"),
        "daily": (days, "6D"),
        "uneven": (days + rng.integers(0, 80_000, 60).astype("m8[s]"), "6D"),
    }
    return axes[kind]


KINDS = ["daily", "uneven", "monthly, then daily", "jittering, then uneven", "daily, then slower"]


CALLS = {
    "line": lambda s, width, **kw: s.local_poly("time", width, **kw),
    "slope": lambda s, width, **kw: s.local_poly("time", width, degree=2, deriv=1, **kw),
    "gaussian": lambda s, width, **kw: s.gaussian("time", width, **kw),
    "knn": lambda s, width, **kw: s.knn("time", 4, **kw),
    "last": lambda s, width, **kw: s.nadaraya_watson("time", neighbors=1, **kw),
    "lowess": lambda s, width, **kw: s.lowess("time", neighbors=9, iterations=0, **kw),
    "savgol": lambda s, width, **kw: s.savgol("time", 6, 1, **kw),
    "mean": lambda s, width, **kw: s.running_mean("time", width, min_periods=2, **kw),
    "median": lambda s, width, **kw: s.quantile("time", width, q=0.5, kernel="uniform", **kw),
    "quartile": lambda s, width, **kw: s.quantile("time", neighbors=7, q=0.25, **kw),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("filling", ["none", "all", "short"])
def test_appending_data_changes_no_earlier_result(kind, call, filling, rng):
    time, width = stamps(kind, rng)
    data = xr.DataArray(rng.normal(size=(60, 5)), {"time": time}, ["time", "x"])
    data = data.where(rng.random(data.shape) > 0.25)
    data[20:27, 0] = data[:3, 1] = np.nan
    options = {"fill_gaps": filling != "none", "max_gap": width if filling == "short" else None}
    whole = CALLS[call](data.chunk(time=25).smooth, width, align="trailing", **options).compute()
    assert whole.notnull().mean() > 0.1
    for length in (1, 2, 5) * (kind in KINDS[:2]) + (12, 22, 26, 33, 45):
        early = CALLS[call](data[:length].smooth, width, align="trailing", **options)
        xr.testing.assert_allclose(early, whole[:length], atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("order", [1, -1])
def test_appending_data_completes_no_earlier_running_mean(kind, order, rng):
    time, width = stamps(kind, rng)
    data = xr.DataArray(rng.normal(size=60), {"time": time}).drop_isel(time=17)
    whole = data[::order].smooth.running_mean("time", width, align="trailing")[::order]
    for length in range(12, 59, 3):
        early = data[:length].smooth.running_mean("time", width, align="trailing")
        xr.testing.assert_allclose(early, whole[:length])
    if kind != "uneven":
        steps = int(width[0])
        expected = data.reindex(time=time).rolling(time=steps).mean().drop_isel(time=17)
        xr.testing.assert_allclose(whole[:29], expected[:29])


def test_a_long_record_keeps_its_first_slopes(series):
    line = series(2.0 * np.arange(900), size=300)
    options = {"kernel": "exponential", "deriv": 1, "align": "trailing"}
    for length in 5, 900:
        np.testing.assert_allclose(line[:length].smooth.local_poly("x", 40, **options)[1:], 2)


def test_a_running_mean_follows_a_change_of_rate(rng):
    minutes = np.r_[np.arange(0, 3000, 60), np.arange(3000, 3600)].astype("m8[m]")
    data = xr.DataArray(rng.normal(size=650), {"time": np.datetime64("2020", "ns") + minutes})
    found = data.smooth.running_mean("time", "3h", align="trailing")
    np.testing.assert_allclose(found[2:], data.to_series().rolling("3h").mean()[2:])


def test_a_gap_is_filled_as_far_as_max_gap_from_the_last_sample(series):
    data = series([np.nan, 1, np.nan, np.nan, np.nan, 5])
    filled = data.smooth.knn("x", 1, align="trailing", fill_gaps=True, max_gap=2)
    np.testing.assert_array_equal(filled, [np.nan, 1, 1, 1, np.nan, 5])


def test_a_trailing_window_wraps_round_a_periodic_axis(series):
    result = series([1, 2, 4, 8]).smooth.knn("x", 4, align="trailing", period=4)
    np.testing.assert_allclose(result, 3.75)


@pytest.mark.parametrize(
    ("name", "arguments", "options", "message"),
    [
        ("local_poly", ["x", 3], {"iterations": 1}, "iterations=0"),
        ("local_poly", ["x", "auto"], {}, "give the bandwidth"),
        ("lowess", ["x"], {}, "give neighbors instead.*iterations=0"),
        ("gaussian", [["x", "y"], 3], {}, "one dimension"),
    ],
)
def test_what_looks_ahead_is_refused(name, arguments, options, message):
    data = xr.DataArray(np.ones((9, 9)), dims=["x", "y"])
    with pytest.raises(ValueError, match=message):
        getattr(xsmooth, name)(data, *arguments, align="trailing", **options)
