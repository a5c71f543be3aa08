"""`trend` against plain least squares, and what its defaults promise."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from dense import ar1_noise

YEARS = np.arange(480) / 12


def monthly(values, calendar="standard"):
    time = xr.date_range("1980", periods=values.shape[-1], freq="MS", calendar=calendar)
    return xr.DataArray(values, {"time": time}, ("s", "time")[-values.ndim :], attrs={"units": "K"})


def least_squares(design, y, weights):
    kept = np.isfinite(y + design.sum(axis=1)) & (weights > 0)
    root = np.sqrt(weights[kept])
    design, y = design[kept] * root[:, None], y[kept] * root
    coefficients, (squares,), *_ = np.linalg.lstsq(design, y)
    freedom = len(y) - design.shape[1]
    stderr = np.sqrt(squares / freedom * np.linalg.inv(design.T @ design)[1, 1])
    return (
        coefficients[1],
        stderr,
        2 * stats.t.sf(abs(coefficients[1]) / stderr, freedom),
        coefficients[0],
    )


@pytest.mark.parametrize("per_series", [False, True])
def test_white_noise_is_weighted_least_squares(rng, per_series):
    x, index = rng.uniform(0, 9, (2, 5 if per_series else 1, 60))
    y, weights = rng.normal(size=(5, 60)), rng.uniform(0.2, 3, (5 if per_series else 1, 60))
    y[2:4, 7:15], y[4, 20:28], index[:, 3], weights[:, 5] = np.nan, np.nan, np.nan, 0

    def label(array):
        return xr.DataArray(array, dims=("s", "i")).squeeze()

    found = label(y).smooth.trend(
        "i", noise="white", weights=label(weights), terms=label(index), use_coordinate=label(x)
    )
    for s in range(5):
        at, term, w = (array[s * per_series] for array in (x, index, weights))
        design = np.c_[np.ones(60), at - (at.min() + at.max()) / 2, term]
        ours = found[["slope", "stderr", "pvalue", "mean"]].isel(s=s).to_dataarray()
        np.testing.assert_allclose(ours, least_squares(design, y[s], w), rtol=1e-9)


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_a_cycle_changes_neither_the_slope_nor_its_error(rng, calendar):
    anomalies = monthly(0.02 * YEARS + ar1_noise(rng, 0.5, (20, 480)), calendar)
    anomalies = anomalies.where(rng.random(anomalies.shape) > 0.2)
    cycle = 10 * np.sin(2 * np.pi * YEARS) + 3 * np.cos(4 * np.pi * YEARS)
    plain, found = (
        one.smooth.trend("time", datetime_unit="decade") for one in (anomalies, anomalies + cycle)
    )
    xr.testing.assert_allclose(found, plain, rtol=1e-6)
    assert plain.slope.attrs["units"] == "K dekayear-1"
    assert float(plain.slope.mean()) == pytest.approx(0.2, abs=0.05)
    backwards = anomalies.isel(time=slice(None, None, -1))
    xr.testing.assert_allclose(backwards.smooth.trend("time", datetime_unit="decade"), plain)


def test_the_mean_of_summers_is_a_summers():
    time = xr.date_range("2000", "2009-12-31")
    data = xr.DataArray(-10 * np.cos(2 * np.pi * np.arange(len(time)) / 365.2425), {"time": time})
    summers = data.where(data.time.dt.season == "JJA")
    assert float(summers.smooth.trend("time")["mean"]) == pytest.approx(
        float(summers.mean()), abs=0.01
    )


def test_series_with_nothing_to_say(rng):
    data = monthly(np.full((5, 480), np.nan))
    data[1], data[2, 9], data[3, :2], data[4] = 3.0, 1.0, [1.0, 2.0], YEARS
    with pytest.warns(UserWarning, match="too short"):
        found = data.smooth.trend("time", datetime_unit="year")
    np.testing.assert_allclose(found.slope, [np.nan, 0, np.nan, 12, 1], atol=1e-9)
    np.testing.assert_allclose(found.pvalue, [np.nan, 1, np.nan, np.nan, 0], atol=0.01)
    assert found.too_short.values.tolist() == [False, False, True, True, False]
    assert not found.at_limit.any()


def test_a_term_that_is_a_line_leaves_no_slope(rng):
    data = monthly(rng.normal(size=480))
    assert data.smooth.trend("time", terms=monthly(YEARS)).slope.isnull()


def test_bad_input(rng):
    data = xr.DataArray(rng.normal(size=40), dims="x")
    with pytest.raises(ValueError, match="needs one axis of times"):
        data.smooth.trend("x", harmonics=2)
    with pytest.raises(ValueError, match="'auto' or a whole number"):
        data.smooth.trend("x", harmonics="annual")
    for size in (1e200, 1e-200):
        with pytest.raises(ValueError, match="too large or too small"):
            (size * data).smooth.trend("x")
    with pytest.raises(ValueError, match="holds angles"):
        data.assign_attrs(standard_name="wind_from_direction", units="degree").smooth.trend("x")


@pytest.mark.parametrize("length", [61, 480])
def test_shared_factors_give_what_a_series_own_do(rng, length):
    data = monthly(ar1_noise(rng, 0.6, (6, length)) + 5 * np.sin(2 * np.pi * YEARS[:length]))
    data[1, :9], data[2, -25:], data[3, ::2], data[4, 5::12] = np.nan, np.nan, np.nan, np.nan
    data[5] = data[5].where(data.time.dt.month > 3)
    own = data.smooth.trend("time", weights=xr.ones_like(data))
    xr.testing.assert_allclose(data.smooth.trend("time"), own, rtol=1e-8)


def test_a_terms_offset_does_not_change_the_error(rng):
    time = xr.date_range("2001", periods=200)
    data = xr.DataArray(rng.normal(size=200), {"time": time}).rolling(time=3, min_periods=1).mean()
    term = xr.DataArray(np.sin(np.arange(200) / 40) / 100, {"time": time}, name="pressure")
    near, far = (data.smooth.trend("time", terms=term + offset) for offset in (0, 1e6))
    np.testing.assert_allclose(far.stderr, near.stderr, rtol=1e-5)
