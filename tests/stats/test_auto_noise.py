"""`noise="auto"`, `harmonics` and `terms`: exact checks, and a few lines of the simulations."""

import numpy as np
import pytest
import xarray as xr

from dense import ar1_noise


def along_time(values, freq="MS"):
    time = xr.date_range("1980", periods=values.shape[-1], freq=freq)
    return xr.DataArray(values, {"time": time}, ("s", "time")[-values.ndim :])


def with_gaps(rng, data, share=0.25):
    return data.where(rng.random(data.shape) >= share)


def share_significant(result):
    return float((result.pvalue < 0.05).sum() / result.pvalue.count())


def test_slow_noise_under_white_noise_raises_few_false_alarms(rng):
    shape = 800, 600
    data = with_gaps(rng, along_time(ar1_noise(rng, 0.9, shape) + rng.normal(size=shape)))
    assert 0.025 < share_significant(data.smooth.trend("time")) < 0.075
    assert share_significant(data.smooth.trend("time", noise="ar1")) > 0.2
    assert 0.025 < share_significant(data[:200].smooth.fit("time", "5 years", deriv=1)) < 0.075


def test_ar1_noise_costs_little_width(rng):
    data = along_time(ar1_noise(rng, 0.6, (60, 600)) + np.sin(np.arange(600) / 90))
    auto, ar1 = (data.smooth.fit("time", "4 years", noise=noise) for noise in ("auto", "ar1"))
    assert 0.95 < (auto.upper - auto.lower).mean() / (ar1.upper - ar1.lower).mean() < 1.15
    np.testing.assert_allclose(auto.phi, ar1.phi, atol=0.02)
    np.testing.assert_allclose(auto.sigma, ar1.sigma, rtol=0.03)


def test_the_band_follows_the_noise_through_the_seasons_and_the_years(rng):
    days = np.arange(3650)
    spread = (3 + 2 * np.cos(2 * np.pi * days / 365.25)) * np.where(days < 1825, 1, 2)
    data = along_time(spread * rng.normal(size=(10, 3650)), "D")
    rows = data[0].smooth.equivalent_kernel("time", "20D", at=data.time[[182, 365, 3104, 3287]])
    found = data.smooth.fit("time", "20D").stderr.mean("s")[[182, 365, 3104, 3287]]
    np.testing.assert_allclose(found, np.sqrt(rows.values**2 @ spread**2), rtol=0.15)


@pytest.mark.parametrize("deriv", [0, 1])
def test_interpolation_between_knots_is_close(rng, deriv):
    data = with_gaps(rng, along_time(ar1_noise(rng, 0.7, (3, 600))))
    data[:, 200:260] = np.nan
    few, every = (
        data.smooth.fit("time", "6 years", deriv=deriv, fill_gaps=True, interval=interval)
        for interval in ("pointwise", "simultaneous")
    )
    np.testing.assert_allclose(few.stderr, every.stderr, rtol=0.05)


def test_a_cycle_is_removed_only_where_the_window_would_smooth_it_away(rng):
    anomalies = with_gaps(rng, along_time(rng.normal(size=(2, 360))))
    cycle = 10 * np.cos(2 * np.pi * np.arange(360) / 12) + np.sin(2 * np.pi * np.arange(360) / 6)
    data = anomalies + cycle
    for window in ({"bandwidth": "3 years"}, {"neighbors": 40}, {"neighbors": 40, "iterations": 2}):
        found, plain = (one.smooth.fit("time", **window) for one in (data, anomalies))
        xr.testing.assert_allclose(found, plain, atol=1e-6)
    for bandwidth, options in [("3 years", {"harmonics": 0}), ("3 years", {"noise": "ar1"})]:
        found = data.smooth.fit("time", bandwidth, **options).estimate
        np.testing.assert_allclose(found, data.smooth.local_poly("time", bandwidth))
    data = anomalies.fillna(0) + 0.1 * cycle
    found = data.smooth.fit("time", "4 months").estimate
    np.testing.assert_allclose(found, data.smooth.local_poly("time", "4 months"))


def test_a_daily_cycle_is_removed_too(rng):
    anomalies = along_time(rng.normal(size=720), "h")
    data = anomalies + 5 * np.sin(2 * np.pi * np.arange(720) / 24)
    xr.testing.assert_allclose(*(one.smooth.fit("time", "3D") for one in (data, anomalies)))


@pytest.mark.parametrize("deriv", [0, 1])
def test_terms_against_weighted_least_squares(rng, deriv):
    x, (y, index), weights = np.arange(80.0), rng.normal(size=(2, 80)), rng.uniform(0.5, 2, 80)
    index[30] = np.nan
    data, term, given = (xr.DataArray(one, {"x": x}) for one in (y, index, weights))
    options = {"terms": term, "weights": given, "deriv": deriv}
    found = data.smooth.fit("x", 15, noise="white", **options)
    np.testing.assert_allclose(
        found.estimate, data.smooth.local_regression("x", 15, **options).trend
    )

    kept = np.isfinite(index)
    x, y, index, weights = x[kept], y[kept], index[kept], weights[kept]
    whole, trend = np.empty((2, 79, 79))
    for i in range(79):
        design = np.c_[np.ones(79), x - x[i], index]
        weighted = design.T * weights * (1 - ((x - x[i]) / 15) ** 2).clip(0)
        rows = np.linalg.solve(weighted @ design, weighted)
        whole[i], trend[i] = design[i] @ rows, rows[deriv]
    residuals = y - whole @ y
    sigma = np.sqrt(weights @ residuals**2 / ((np.eye(79) - whole) ** 2).sum())
    np.testing.assert_allclose(found.residual[kept], residuals, atol=1e-10)
    np.testing.assert_allclose(found.stderr[kept], sigma * np.sqrt(trend**2 @ (1 / weights)))
    for result in (found, data.smooth.fit("x", 15, **options)):
        np.testing.assert_allclose(result.leverage[kept], np.diag(whole))


def test_terms_narrow_the_band_and_keep_its_level(rng, computes):
    index = along_time(ar1_noise(rng, 0.9, (1, 360))[0] + np.sin(2 * np.pi * np.arange(360) / 12))
    data = along_time(ar1_noise(rng, 0.4, (150, 360))) + 3 * index
    found = data.smooth.fit("time", "4 years", deriv=1, terms=index)
    assert 0.025 < share_significant(found) < 0.075
    assert found.stderr.mean() < 0.3 * data.smooth.fit("time", "4 years", deriv=1).stderr.mean()
    options = {"terms": index, "iterations": 1, "interval": "simultaneous"}
    lazy = data[:2].chunk(s=1, time=100).smooth.fit("time", "4 years", **options)
    assert computes.count == 0
    xr.testing.assert_allclose(lazy.compute(), data[:2].smooth.fit("time", "4 years", **options))


def test_each_series_is_judged_alone(rng):
    data = along_time(ar1_noise(rng, 0.5, (4, 500)))
    data[1], data[2, 100:], data[3, ::3] = np.nan, np.nan, np.nan
    together = data.smooth.fit("time", "2 years"), data.smooth.trend("time")
    for s in range(4):
        alone = data[s].smooth.fit("time", "2 years"), data[s].smooth.trend("time")
        for one, among in zip(alone, together, strict=True):
            xr.testing.assert_allclose(one, among.isel(s=s), rtol=1e-8)


@pytest.mark.parametrize("freq", ["MS", "9D"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"deriv": 1, "at": ["1984-03-07", "1981-01-01"]},
        {"period": "7 years", "interval": "simultaneous"},
    ],
)
def test_the_band_does_not_depend_on_the_order_of_the_samples(rng, freq, options):
    data = with_gaps(rng, along_time(ar1_noise(rng, 0.4, (2, 400)), freq), 0.1)
    data = data * (1 + 4 * (data.time.dt.month < 4))
    expected = data.smooth.fit("time", "2 years", **options)
    for order in slice(None, None, -1), rng.permutation(400):
        found = data.isel(time=order).smooth.fit("time", "2 years", **options)
        for name in "estimate", "stderr", "pvalue", "phi":
            xr.testing.assert_allclose(found[name].reindex_like(expected), expected[name])
