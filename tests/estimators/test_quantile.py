"""Running quantiles against pandas and a sort of every window."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import xsmooth

from reference import KERNELS, rounding, window

LEVELS = [0, 0.1, 0.5, 0.9, 1]


def sorted_windows(x, y, h=None, *, kernel="epanechnikov", w=None, neighbors=None, period=None):
    """The quantiles at every position, of shape (levels, positions)."""
    w = np.ones(len(x)) if w is None else w
    valid = np.isfinite(y) & (w > 0)
    out = np.full((len(LEVELS), len(x)), np.nan)
    for j in np.flatnonzero(valid):
        index, _, shares = window(x[valid], x[j], h or 0, neighbors, kernel, period, rounding(x))
        order = np.argsort(y[valid][index])
        values, cumulative = y[valid][index][order], np.cumsum((shares * w[valid][index])[order])
        for k, q in enumerate(LEVELS):
            ends = np.searchsorted(cumulative / cumulative[-1], [q - 1e-12, q + 1e-12])
            out[k, j] = values[-1] if q == 1 else values.take(ends, mode="clip").mean()
    return out


@pytest.mark.parametrize("half", [1, 45, 700])
def test_pandas_median(rng, stored, half):
    values = rng.normal(size=(5000, 19)).cumsum(axis=0).round(1)
    values[rng.random(values.shape) < 0.1] = np.nan
    data = stored(xr.DataArray(values, dims=("time", "x")), 1700)
    expected = pd.DataFrame(values).rolling(2 * half + 1, center=True, min_periods=1).median()
    result = data.smooth.quantile("time", half, q=0.5, kernel="uniform")
    np.testing.assert_allclose(result, expected.where(np.isfinite(values)), atol=1e-13)


@given(
    seed=st.integers(0, 999),
    kernel=st.sampled_from([*KERNELS, "uniform", "uniform"]),
    rule=st.sampled_from([{"h": 3}, {"h": 40}, {"neighbors": 9}, {"h": 25, "period": 60}]),
    weighted=st.booleans(),
    tied=st.booleans(),
)
def test_against_sorting(seed, kernel, rule, weighted, tied):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 300, 160).astype(float)
    y = rng.normal(size=(2, 160)).round(0 if tied else 9)
    y[0, rng.random(160) < 0.2] = rng.choice([np.nan, np.inf, -np.inf])
    w = rng.integers(0, 3, 160).astype(float) if weighted else None
    result = xr.DataArray(y, {"x": x}, ("s", "x")).smooth.quantile(
        "x", rule.get("h"), q=LEVELS, kernel=kernel, neighbors=rule.get("neighbors"),
        period=rule.get("period"), weights=xr.DataArray(w, dims="x") if weighted else None,
    )  # fmt: skip
    for s in range(2):
        expected = sorted_windows(x, y[s], kernel=kernel, w=w, **rule)
        np.testing.assert_allclose(result[:, s], expected, atol=1e-14)


def test_values_that_differ_in_their_last_bits(rng):
    y = 1 + rng.integers(0, 500, 300) * 2.0**-51
    result = xr.DataArray(y, dims="x").smooth.quantile("x", 20, q=LEVELS)
    np.testing.assert_array_equal(result, sorted_windows(np.arange(300.0), y, 20))


def test_positions_per_series_and_users_kernel(rng, stored):
    x, y = rng.uniform(0, 50, (2, 3, 60))
    data = stored(xr.DataArray(y, {"p": (("s", "level"), x)}, ("s", "level")), 25)
    result = data.smooth.quantile("level", 6, q=LEVELS, use_coordinate="p", kernel=lambda u: 1 - u)
    for s in range(3):
        np.testing.assert_allclose(result[:, s], sorted_windows(x[s], y[s], 6, kernel="triangular"))


@pytest.mark.parametrize("kernel", ["uniform", "epanechnikov", lambda u: 1.0 * (abs(u) > 0.4)])
@pytest.mark.parametrize(
    "options",
    [
        {"min_periods": 5},
        {"fill_gaps": True},
        {"fill_gaps": True, "max_gap": 3},
        {"fill_gaps": True, "extrapolate": True},
        {"at": [70.5, -9, 3.2, 500, 20]},
    ],
)
def test_missing_where_the_mean_is(rng, stored, kernel, options):
    values = np.where(rng.random((5, 80)) < 0.5, np.nan, rng.normal(size=(5, 80)))
    values[0], values[:, 30:55] = np.nan, np.nan
    data = stored(xr.DataArray(values, {"x": np.arange(80)}, ("s", "x")), 23)
    low, high = data.smooth.quantile("x", 4, q=[0, 1], kernel=kernel, **options).compute()
    mean = data.smooth.nadaraya_watson("x", 4, kernel=kernel, **options).compute()
    np.testing.assert_array_equal(low.isnull(), mean.isnull())
    assert not ((mean < low) | (mean > high)).any()


def test_labels_and_laziness(rng, computes):
    time = xr.date_range("2000", periods=40, calendar="360_day", use_cftime=True)
    tas = xr.DataArray(rng.normal(size=40).astype("f4"), {"time": time}, attrs={"units": "K"})
    ds = xr.Dataset({"tas": tas, "area": 2.0}).chunk(time=7)
    result = ds.smooth.quantile("time", "5D", q=[0.9, 0.1])
    assert not computes.count
    assert result.tas.chunks == ((2,), ds.tas.chunks[0])
    assert result.tas.dtype == result.tas.compute().dtype == np.float32
    assert result.tas.attrs == {"units": "K", "long_name": "quantile of tas"}
    assert result.area.dims == ()
    single = tas.smooth.quantile("time", "5D", q=0.1)
    xr.testing.assert_equal(result.tas.sel(quantile=0.1), single)


@pytest.mark.parametrize("q", [-0.1, 90, np.nan, [], [[0.5]], "median", None])
def test_bad_levels(q):
    with pytest.raises((ValueError, TypeError), match="q=.*from 0 to 1"):
        xsmooth.quantile(xr.DataArray([1.0, 2], dims="x"), "x", 2, q=q)


def test_a_running_median():
    data = xr.DataArray([[1.0, 2, 9]], dims=("y", "x"))
    median = data.smooth.quantile("x", 1, q=0.5, kernel="uniform")
    np.testing.assert_array_equal(median, [[1.5, 2, 5.5]])
    across = data.smooth.quantile(["y", "x"], 1, q=0.5, kernel="uniform")
    np.testing.assert_array_equal(across, median)


def test_values_with_no_order_are_refused():
    with pytest.raises(TypeError, match="complex"):
        xr.DataArray([1j, 2], dims="x").smooth.quantile("x", 2, q=0.5)
    with pytest.raises(ValueError, match="circular=False"):
        xr.DataArray([1, 2], dims="x", name="wind_from_direction").smooth.quantile("x", 2, q=0.5)
