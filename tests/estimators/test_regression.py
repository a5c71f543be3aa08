"""Regression on further terms against one least-squares fit for each window."""

import math

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.datasets import co2

from reference import KERNELS, rounding, window


def plain_fits(
    x, y, z, h, *, w=1.0, degree=1, deriv=0, kernel="epanechnikov", neighbors=None, only=None
):
    """Estimate, trend and coefficients at each valid sample, for terms `z` (terms, samples)."""
    w = np.broadcast_to(w, y.shape)
    valid = np.isfinite(y) & (w > 0) & np.isfinite(z).all(axis=0)
    out = np.full((2 + len(z), len(x)), np.nan)
    for j in np.flatnonzero(valid) if only is None else only[valid[only]]:
        index, offsets, shares = window(
            x[valid], x[j], h or 0, neighbors, kernel, None, rounding(x)
        )
        roots, scale = np.sqrt(shares * w[valid][index]), np.abs(offsets).max()
        columns = np.c_[np.vander(offsets / scale, degree + 1, True), z[:, valid][:, index].T]
        b = np.linalg.lstsq(columns * roots[:, None], y[valid][index] * roots)[0]
        trend = b[deriv] * math.factorial(deriv) / scale**deriv
        out[:, j] = b[0] + b[degree + 1 :] @ z[:, j], trend, *b[degree + 1 :]
    return out


def stacked(result):
    return np.concatenate([[result.estimate, result.trend], result.coefficients])


def line(values, **options):
    return xr.DataArray(values, dims=("s", "x")[-np.ndim(values) :], **options)


@given(
    seed=st.integers(0, 999),
    kernel=st.sampled_from(list(KERNELS)),
    rule=st.sampled_from([{"h": 30}, {"h": 200}, {"h": None, "neighbors": 40}]),
    orders=st.sampled_from([(0, 0), (1, 0), (1, 1), (3, 2), (7, 0)]),
    varying=st.sampled_from(["nothing", "gaps", "weights", "terms"]),
    series=st.sampled_from([2, 11, 11]),
)
def test_against_least_squares(seed, kernel, rule, orders, varying, series):
    rng = np.random.default_rng(seed)
    x = rng.permutation(np.arange(260) + rng.random(260))
    y, z = (
        rng.normal(size=(series, 260)),
        rng.normal(size=(2, series if varying == "terms" else 1, 260)),
    )
    z[0] += 300
    z[1, :, 7] = y[:, 9] = np.nan
    y[0, rng.random(260) < 0.2 * (varying == "gaps")] = np.nan
    w = rng.random((series if varying == "weights" else 1, 260)) + 0.1
    options = {"kernel": kernel, "degree": orders[0], "deriv": orders[1]}
    result = line(y, coords={"x": x}).smooth.local_regression(
        "x", rule["h"], neighbors=rule.get("neighbors"), weights=line(w.squeeze()),
        terms={"a": line(z[0].squeeze()), "b": line(z[1].squeeze())}, **options,
    )  # fmt: skip
    some = np.r_[x.argmin(), x.argmax(), :40]
    for s in (0, -1):
        expected = plain_fits(x, y[s], z[:, s], w=w[s], only=some, **rule, **options)
        for found, exact in zip(stacked(result)[:, s, some], expected[:, some], strict=True):
            np.testing.assert_allclose(found, exact, atol=1e-9 * np.nanmax(np.abs(exact)), rtol=0)


@pytest.mark.parametrize("series", [1, 6, 9])
@pytest.mark.parametrize("h", [12, 150])
def test_collinear_terms(rng, series, h):
    y, (a, b) = rng.normal(size=(series, 400)), rng.normal(size=(2, 400))
    data, terms = line(y), {"b": line(b), "a": line(a)}
    expected = stacked(data.smooth.local_regression("x", h, terms=terms))
    twice = stacked(data.smooth.local_regression("x", h, terms=terms | {"again": line(-2 * a)}))
    np.testing.assert_allclose(twice[:3], expected[:3], atol=1e-10)
    assert np.isnan(twice[3:]).all()
    step = line(np.arange(400) >= 200)
    result = data.smooth.local_regression("x", h, terms=terms | {"step": step})
    assert (result.coefficients.sel(term="step").notnull() == (abs(result.x - 199.5) < h - 1)).all()
    np.testing.assert_allclose(result.trend[:, :40], expected[1, :, :40], atol=1e-10)
    assert result.trend[:, -40:].isnull().all()
    exact = plain_fits(np.arange(400.0), y[0], np.stack([b, a, step]), h)
    np.testing.assert_allclose(result.estimate[0], exact[0], atol=1e-10)


@pytest.mark.parametrize("series", [1, 6, 9])
def test_nearly_collinear_terms_are_still_exact(rng, series):
    y, z = rng.normal(size=(series, 90)), rng.normal(size=(2, 90))
    z[1] = z[0] + 1e-4 * z[1]
    result = line(y).smooth.local_regression("x", 15, terms={"a": line(z[0]), "b": line(z[1])})
    expected = plain_fits(np.arange(90.0), y[0], z, 15)
    np.testing.assert_allclose(stacked(result)[:, 0], expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("spoilt", ["values", "term"])
@pytest.mark.parametrize("series", [1, 6, 9])
def test_a_huge_sample_stays_in_its_window(rng, spoilt, series):
    y, z = rng.normal(size=(series, 900)), rng.normal(size=900)
    clean = stacked(line(y).smooth.local_regression("x", 150, terms=line(z)))
    (y if spoilt == "values" else z)[..., 450] = 1e30
    result = stacked(line(y).smooth.local_regression("x", 150, terms=line(z)))
    outside = np.abs(np.arange(900) - 450) >= 150
    np.testing.assert_allclose(result[..., outside], clean[..., outside], atol=1e-10)


@pytest.mark.parametrize(
    "options",
    [
        {"degree": 2},
        {"degree": 2, "deriv": 1},
        {"degree": 2, "fill_gaps": True},
        {"fill_gaps": True, "extrapolate": True},
        {"fill_gaps": True, "max_gap": 4, "min_periods": 3},
        {"at": [50.5, -3, 7.25], "period": 120},
        {"kernel": lambda u: 1.0 * (abs(u) < 0.5), "min_periods": 3, "fill_gaps": True},
        {"kernel": lambda u: 1.0 * (abs(u) > 0.5), "fill_gaps": True},
    ],
)
def test_no_terms_is_local_poly(rng, stored, options):
    values = np.where(rng.random((4, 120)) < 0.6, np.nan, rng.normal(size=(4, 120)))
    data = stored(line(values, coords={"x": np.arange(120)}), 50)
    result = data.smooth.local_regression("x", 5, **options)
    np.testing.assert_allclose(result.trend, data.smooth.local_poly("x", 5, **options), atol=1e-9)


@pytest.mark.parametrize("series", [1, 9])
@pytest.mark.parametrize("deriv", [0, 1])
def test_a_term_that_is_constant_between_eruptions(rng, series, deriv):
    x, y = np.arange(300.0), rng.normal(size=(series, 300))
    y[rng.random(y.shape) < 0.2], y[:, 250] = np.nan, np.nan
    z = np.stack([rng.normal(size=300), np.where(x < 150, 0, 2.0)])
    z[1, 250] = 7  # Known only in a gap, it leaves the filled value there undetermined.
    terms, options = {"a": line(z[0]), "b": line(z[1])}, {"deriv": deriv, "fill_gaps": True}
    found = stacked(line(y).smooth.local_regression("x", 30, terms=terms, **options))[:, -1]
    without = stacked(line(y).smooth.local_regression("x", 30, terms=terms["a"], **options))[:, -1]
    assert np.isnan(found[0, 250])
    without[1, 180:] += 0 if deriv else np.nan
    away = np.r_[:120, 180:250, 251:300]
    np.testing.assert_allclose(found[:3, away], without[:, away], atol=1e-10)
    assert np.isnan(found[3, away]).all()
    near = np.arange(135, 165)[np.isfinite(y[-1, 135:165])]
    exact = plain_fits(x, y[-1], z, 30, deriv=deriv, only=near)
    np.testing.assert_allclose(found[:, near], exact[:, near], atol=1e-10)


def test_datasets_and_complex_numbers(rng, stored):
    u, v, z = map(line, rng.normal(size=(3, 50)))
    ds = stored(xr.Dataset({"u": u, "v": v.where(v < 1), "area": 1.0}), 20)
    tree = ds.smooth.local_regression("x", 9, terms=z)
    assert list(tree) == ["u", "v"]
    xr.testing.assert_identical(
        tree["v"].to_dataset(), ds.v.smooth.local_regression("x", 9, terms=z)
    )
    both = stacked((ds.u + 1j * ds.v).smooth.local_regression("x", 9, terms=z))
    real = stacked(ds.u.where(v < 1).smooth.local_regression("x", 9, terms=z))
    np.testing.assert_allclose(both, real + 1j * stacked(tree["v"]), atol=1e-12)


def test_gaps_are_filled_where_the_terms_are_known(rng, stored):
    z = line(rng.normal(size=(4, 100)), name="z")
    truth = 0.1 * np.arange(100) + 2 * z
    data = stored(truth.where(truth.x % 5 != 2), 30)
    result = data.smooth.local_regression("x", 20, terms=z.where(z.x != 42), fill_gaps=True)
    np.testing.assert_allclose(result.estimate, truth.where(z.x != 42), atol=1e-10)
    np.testing.assert_allclose(result.trend, truth - 2 * z, atol=1e-10)


def test_the_trend_is_filled_where_a_term_is_unknown(rng, stored):
    z = line(rng.normal(6, 1, 200), name="z").where(lambda z: z.x % 9 != 4)
    data = stored(np.arange(200) + 2 * z, 50)
    result = data.smooth.local_regression("x", 12, terms=z, fill_gaps=True)
    np.testing.assert_allclose(result.trend, np.arange(200), atol=1e-9)
    np.testing.assert_array_equal(result.estimate.isnull(), z.isnull())


def test_slowly_varying_coefficients_are_recovered_despite_spikes(rng):
    t, index = np.linspace(0, 1, 3000), line(rng.normal(size=3000), name="index")
    data = t**2 + (1 + np.sin(3 * t)) * index + rng.normal(0, 0.05, 3000)
    data[::37] += 50
    result = data.smooth.local_regression("x", 150, terms=index, iterations=3)
    assert abs(result.coefficients[0] - 1 - np.sin(3 * t))[150:-150].max() < 0.03
    assert abs(result.trend - t**2).max() < 0.04


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_harmonics_lazily_and_at_other_dates(computes, calendar):
    time = xr.date_range("2000-01-01", periods=1500, calendar=calendar)
    angle = 2 * np.pi * np.arange(1500) / (360 if calendar == "360_day" else 365.2425)
    values = 5 + 3 * np.sin(angle) - np.cos(2 * angle)
    data = xr.DataArray(values.astype("f4"), {"time": time}, attrs={"units": "K"}).chunk(time=400)
    result = data.smooth.local_regression("time", "1 year", harmonics=2, deriv=1)
    assert not computes.count
    assert result.estimate.chunks == data.chunks
    assert result.trend.dtype == result.trend.compute().dtype == np.float32
    assert (result.estimate.units, result.trend.units) == ("K", "K day-1")
    assert result.term.values.tolist() == ["sin1", "cos1", "sin2", "cos2"]
    np.testing.assert_allclose(result.coefficients.T, np.tile([3, 0, 0, -1], (1500, 1)), atol=1e-5)
    elsewhere = data[::7].smooth.local_regression("time", "1 year", harmonics=2, at=time[[900, 30]])
    np.testing.assert_allclose(elsewhere.estimate, values[[900, 30]], atol=1e-5)


def test_growth_of_co2():
    weekly = xr.DataArray(co2.load().data["co2"].rename_axis("time"))
    options = {"harmonics": 2, "deriv": 1, "datetime_unit": "year"}
    growth = weekly.smooth.local_regression("time", "2 years", **options).trend.dropna("time")
    assert 1.2 < growth[-1] < 2
    assert np.ptp(growth.groupby("time.month").mean().values) < 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"terms": line(np.ones(5), coords={"x": np.arange(1, 6)})}, "not aligned"),
        ({"terms": line(np.ones(4))}, "not aligned"),
        ({"terms": xr.DataArray(np.ones(5), dims="t")}, "must lie along"),
        ({"terms": np.ones(5)}, "must be a Dataset"),
        ({"terms": line(list("abcde"))}, "real numbers"),
        ({"terms": line(np.ones(5)), "at": [1]}, "fill_gaps=True"),
        ({"harmonics": -1}, "harmonics=-1"),
        ({"harmonics": 1}, "needs times"),
        ({"circular": 360}, "angles"),
        ({"use_coordinate": ["x", "x"]}, "one coordinate"),
        ({"neighbors": "enclosing"}, "enclosing"),
    ],
)
def test_bad_arguments(options, message):
    data = line(np.arange(5.0), coords={"x": np.arange(5)})
    with pytest.raises((ValueError, TypeError), match=message):
        data.smooth.local_regression("x", 3, **options)
