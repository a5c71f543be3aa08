"""Agreement with SciPy, and with R where it is installed."""

import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import ndimage, signal


@pytest.mark.parametrize("step", [1, 0.25, -2])
@pytest.mark.parametrize(
    ("window", "order", "deriv"), [(5, 2, 0), (11, 3, 1), (21, 4, 2), (7, 0, 0), (61, 2, 1)]
)
def test_scipy_savgol(stored, rng, window, order, deriv, step):
    data = xr.DataArray(rng.normal(size=(61, 8)), {"x": step * np.arange(61)}, ["x", "cell"])
    expected = signal.savgol_filter(data, window, order, deriv, step, axis=0, mode="interp")
    result = stored(data, 17).smooth.savgol("x", window, order, deriv=deriv)
    assert_allclose(result, expected, atol=1e-9)


@pytest.mark.parametrize("sigma", [0.7, 2, 3.3])
def test_scipy_gaussian(series, rng, sigma):
    values, radius = rng.normal(size=80), int(4 * sigma)
    data = series(values, size=17)
    expected = ndimage.gaussian_filter(values, sigma, radius=radius, mode="wrap")
    inner = slice(radius, -radius)
    assert_allclose(data.smooth.gaussian("x", sigma)[inner], expected[inner], atol=1e-12)
    assert_allclose(data.smooth.gaussian("x", sigma, period=80), expected, atol=1e-12)


def run_r(expression, **vectors):
    """The numbers that an R expression gives."""
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    lines = [f"{name} <- c({', '.join(map(repr, v.tolist()))})" for name, v in vectors.items()]
    lines.append(f"cat(sprintf('%.17g', {expression}))")
    output = subprocess.run(
        ["Rscript", "-"], input="\n".join(lines), capture_output=True, text=True, check=True
    )
    return np.loadtxt(io.StringIO(output.stdout))


def spiky_record(rng, spacing):
    uneven = np.sort(rng.uniform(0, 30, 120))
    x = {"even": np.arange(120) / 4, "uneven": uneven, "tied": uneven.round()}[spacing]
    return x, np.sin(x / 3) + 0.2 * rng.standard_t(3, 120)


@pytest.mark.parametrize("spacing", ["even", "uneven", "tied"])
def test_r_lowess(series, rng, spacing):
    x, y = spiky_record(rng, spacing)
    settings = [(frac, passes) for frac in (0.15, 0.3, 2 / 3, 1) for passes in (0, 1, 3)]
    calls = ", ".join(f"lowess(x, y, f={f}, iter={n}, delta=0)$y" for f, n in settings)
    answers = run_r(f"c({calls})", x=x, y=y).reshape(len(settings), -1)
    for (frac, passes), expected in zip(settings, answers, strict=True):
        result = series(y, x, 50).smooth.lowess("x", frac=frac, iterations=passes)
        assert_allclose(result, expected, rtol=0, atol=1e-6 * y.std(ddof=1))


@pytest.mark.parametrize("spacing", ["uneven", "tied"])
def test_r_loess_with_weights_and_at_other_targets(series, rng, spacing):
    x, y = spiky_record(rng, spacing)
    w, at = rng.uniform(0.5, 2, 120), np.linspace(-1, 31, 17)
    settings = [(frac, degree) for frac in (0.3, 0.75) for degree in (0, 1, 2)]
    calls = ", ".join(
        f"predict(loess(y ~ x, weights=w, span={f}, degree={d}, surface='direct'), c(x, at))"
        for f, d in settings
    )
    answers = run_r(f"c({calls})", x=x, y=y, w=w, at=at).reshape(len(settings), -1)
    smooth = series(y, x, 50).smooth
    for (frac, degree), expected in zip(settings, answers, strict=True):
        options = {"degree": degree, "iterations": 0, "weights": xr.DataArray(w, dims="x")}
        own = smooth.lowess("x", frac=frac, **options)
        other = smooth.lowess("x", frac=frac, at=at, extrapolate=True, **options)
        assert_allclose(np.r_[own, other], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("length", "period", "seasonal", "iterations"),
    # Short subseries; robust passes; an axis long enough for R to fit constants at its ends.
    [(100, 12, 13, 0), (301, 12, 7, 3), (3001, 7, 13, 0), (3001, 7, 13, 1)],
)
def test_r_stl(rng, length, period, seasonal, iterations):
    x = np.arange(length)
    y = 5 * x / length + np.sin(2 * np.pi * x / period) + 0.3 * rng.standard_t(2, length)
    call = f"""stl(ts(y, frequency={period}), {seasonal}, s.degree=1, s.jump=1, t.jump=1, l.jump=1,
        inner=2, outer={iterations})$time.series"""
    found = xr.DataArray(y, dims="x").smooth.decompose(
        "x", period, seasonal=seasonal, iterations=iterations
    )
    assert_allclose(np.r_[found.seasonal, found.trend, found.residual], run_r(call, y=y), atol=1e-9)


@pytest.mark.parametrize(
    ("dates", "days", "steps"),
    [
        (pd.date_range("2000", periods=400, tz="Europe/Paris"), "30D", 30),
        (pd.date_range("2000", periods=90) + pd.to_timedelta(np.arange(90) % 7, "min"), "30D", 30),
        (pd.date_range("1900", periods=90, freq="YS"), "3653D", 10),
    ],
)
def test_rolling_by_days_on_nearly_even_stamps(rng, dates, days, steps):
    series = pd.Series(rng.normal(size=len(dates)), dates)
    smooth = xr.DataArray(series.values, {"time": dates}).smooth
    counted = smooth.running_mean("time", days, align="trailing", min_periods=1)
    assert np.allclose(counted, series.rolling(steps, min_periods=1).mean())
    measured = smooth.nadaraya_watson("time", days, kernel="uniform", align="trailing")
    assert np.allclose(measured, series.rolling(days).mean())
