"""Bands, scores and equivalent kernels, against the dense matrix L of the brute-force fit."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from brute_force import band_areas, brute_force

YX, GLOBE = ["y", "x"], ["lat", "lon"]


@pytest.fixture
def maps(rng):
    y, x = np.arange(7.0), np.arange(10.0)
    values = np.sin(y[:, None] / 2 + x / 3) + 0.3 * rng.normal(size=(2, 7, 10))
    values[rng.random(values.shape) < 0.15] = np.nan
    return xr.DataArray(values, {"y": y, "x": x}, ["t", *YX])


def dense(one, bandwidth, **options):
    return brute_force([one.y.values[:, None], one.x.values], one.values, bandwidth, **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"degree": 2, "kernel": "gaussian"},
        {"degree": 0, "neighbors": 30},
        {"period": {"x": 10, "y": 4}},
        {"deriv": {"x": 1}, "fill_gaps": True},
    ],
)
def test_fit_follows_the_formulas(maps, stored, rng, options):
    weights = xr.DataArray(rng.uniform(0.5, 2, (7, 10)), dims=YX)
    fit = stored(maps, 4).smooth.fit(YX, 2.6, noise="white", weights=weights, **options)
    fit = fit.compute().isel(t=1)
    lists = {k: [v.get(dim, 0) for dim in YX] for k, v in options.items() if isinstance(v, dict)}
    options = options | lists | {"weights": weights.values}
    exact = dense(maps[1], 2.6, **options)
    own = dense(maps[1], 2.6, **options | {"deriv": None, "fill_gaps": False})
    w, residual = weights.values.ravel(), maps[1].values.ravel() - own.values
    valid = np.isfinite(residual)
    hat = own.rows[valid][:, valid]
    sigma = np.sqrt(np.nansum(w * residual**2) / ((np.eye(len(hat)) - hat) ** 2).sum())
    stderr = sigma * np.sqrt((exact.rows**2 / w).sum(axis=1)) + 0 * exact.values
    upper = exact.values + stats.t.ppf(0.975, len(hat) - hat.trace()) * stderr
    expected = {"estimate": exact.values, "residual": residual, "stderr": stderr, "upper": upper}
    expected |= {"leverage": own.rows.diagonal() + 0 * residual, "sigma": sigma, "dof": hat.trace()}
    for name, values in expected.items():
        np.testing.assert_allclose(fit[name].values.ravel(), values, 1e-8, 1e-12, err_msg=name)


def test_fit_on_the_sphere_does_not_take_areas_for_precision(rng):
    lat, lon = np.arange(-90.0, 91, 20), np.arange(0.0, 360, 30)
    data = xr.DataArray(rng.normal(size=(10, 12)), {"lat": lat, "lon": lon}, GLOBE)
    fit = data.smooth.fit(GLOBE, "5000km", noise="white")
    areas = band_areas(lat)[:, None]
    rows = brute_force([lon, lat[:, None]], data.values, 5e6, sphere=True, weights=areas).rows
    np.testing.assert_allclose(
        (fit.stderr / fit.sigma).values.ravel(), np.linalg.norm(rows, axis=1)
    )
    wide = data.smooth.fit(GLOBE, "5000km", noise="white", interval="simultaneous")
    assert (wide.upper > fit.upper).all()


def test_a_robust_fit_at_other_targets(maps):
    maps[0, 3, 4] = 50
    options = {"at": {"x": [4.0, 6.5]}, "iterations": 2}
    fit = maps.smooth.fit(YX, 3.5, noise="white", **options)
    xr.testing.assert_allclose(fit.estimate, maps.smooth.local_poly(YX, 3.5, **options))
    assert fit.residual.dims == ("t", "y", "x_sample")
    assert fit.robustness_weight[0, 3, 4] == 0 and (fit.sigma < 0.5).all()


@pytest.mark.parametrize("options", [{}, {"iterations": 1}, {"deriv": {"y": 1}}])
@pytest.mark.parametrize("at", [{"y": [0.0, 2.5, 99.0], "x": 4.0}, {"y": [3.0]}])
def test_kernels_times_the_data_are_the_estimate(maps, stored, options, at):
    rows = stored(maps, 4).smooth.equivalent_kernel(YX, 2.6, at=at, **options).compute()
    assert rows.dims == ("target", *maps.dims)
    estimate = maps.smooth.local_poly(YX, 2.6, at=at, **options)
    np.testing.assert_allclose((rows * maps).sum(YX, min_count=1).T, estimate.values.reshape(2, -1))
    np.testing.assert_array_equal(np.unique(rows.target_y), at["y"])


def test_leave_one_out_is_exact(maps, stored):
    one = maps[0]
    options = {"candidates": [3.5, 2.5], "criterion": "loo", "noise": "white"}
    choice = stored(maps, 4).smooth.select_bandwidth(YX, per_series=True, **options).compute()
    errors = []
    for j, i in np.argwhere(one.notnull().values):
        rest = one.where((one.y != j) | (one.x != i))
        errors.append(dense(rest, 2.5, at=[j, i], extrapolate=True).values[0] - one.values[j, i])
    assert choice.score.sel(candidate=2.5)[0] == pytest.approx(np.mean(np.square(errors)))
    expected = one.smooth.local_poly(YX, float(choice.bandwidth[0]))
    xr.testing.assert_allclose(maps.smooth.local_poly(YX, choice.bandwidth)[0], expected)


def test_the_chosen_length_is_near_the_best(rng, stored):
    lat, lon = np.arange(-20.0, 20), np.arange(0.0, 50)
    truth = xr.DataArray(
        np.sin(lat[:, None] / 4) * np.cos(lon / 5), {"lat": lat, "lon": lon}, GLOBE
    )
    data = stored(truth + 0.5 * rng.normal(size=truth.shape), 25)
    choice = data.smooth.select_bandwidth(GLOBE, noise="white")
    assert choice.bandwidth.units == "km" and not choice.at_limit
    errors = [float((data.smooth.local_poly(GLOBE, h) - truth).std()) for h in choice.candidate]
    assert (data.smooth.local_poly(GLOBE, choice.bandwidth) - truth).std() < 1.15 * min(errors)
    automatic = data.smooth.fit(GLOBE, "auto", noise="white").estimate
    xr.testing.assert_allclose(automatic, data.smooth.local_poly(GLOBE, choice.bandwidth))


def test_candidates_may_be_dicts(maps):
    candidates = [{"y": 1.1, "x": 1.2}, {"y": 2.5, "x": 3.5}, {"y": 50, "x": 50}]
    choice = maps.smooth.select_bandwidth(YX, candidates=candidates, noise="white")
    assert choice.bandwidth.item() == candidates[1]
    expected = maps.smooth.local_poly(YX, candidates[1])
    xr.testing.assert_identical(maps.smooth.local_poly(YX, choice.bandwidth), expected)


def test_serial_correlation_is_refused(maps):
    for call in (
        lambda: maps.smooth.fit(YX, 3),
        lambda: maps.smooth.select_bandwidth(YX),
        lambda: maps.smooth.local_poly(YX, "auto"),
    ):
        with pytest.raises(ValueError, match="no meaning across several.*noise='white'"):
            call()
