"""`equivalent_kernel`, and the plots."""

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from reference import reference


@pytest.mark.parametrize(
    "options",
    [
        {"bandwidth": 6},
        {"bandwidth": 9, "degree": 3, "deriv": 1, "extrapolate": True},
        {"neighbors": 15, "kernel": "tricube", "iterations": 2},
        {"bandwidth": 30, "period": 25},
        {"bandwidth": 1.5, "degree": 2, "min_periods": 2},
    ],
)
def test_rows_match_the_reference(rng, stored, options):
    x, y, w = rng.uniform(0, 50, 50), rng.normal(size=(50, 3)), rng.uniform(0.5, 2, 50)
    y[rng.random(y.shape) < 0.2], y[7] = np.nan, 40
    data, at = xr.DataArray(y, {"x": x}, ("x", "s")), [x[3], -2, *np.linspace(49, 1, 11), 500]
    weights = xr.DataArray(w, dims="x")
    rows = stored(data, 20).smooth.equivalent_kernel("x", at=at, weights=weights, **options)
    assert rows.dims == ("target", "x", "s")
    np.testing.assert_array_equal(rows.target, at)
    for s in range(3):
        exact = reference(x, y[:, s], at=at, weights=w, **options)
        expected = np.where(np.isnan(exact.values)[:, None], np.nan, exact.rows)
        np.testing.assert_allclose(rows[..., s], expected, atol=1e-9)


def test_lazy_rows_come_in_chunks_of_bounded_size(rng):
    data = xr.DataArray(rng.normal(size=(40, 30)), dims=("x", "s"))
    with dask.config.set({"array.chunk-size": "64kB"}):
        rows = data.chunk(x=20).smooth.equivalent_kernel("x", 5, at=data.x)
    assert 8 * np.prod(rows.data.chunksize) <= 64_000
    xr.testing.assert_allclose(rows, data.smooth.equivalent_kernel("x", 5, at=data.x))


def test_too_many_weights_are_refused():
    data = xr.DataArray(np.zeros(20_000), dims="x")
    with pytest.raises(ValueError, match="fewer targets"):
        data.smooth.equivalent_kernel("x", 5, at=data.x)


@pytest.fixture
def ax():
    return pytest.importorskip("matplotlib.figure").Figure().subplots()


AXES = {
    "numbers": (np.arange(80.0)[::-1], 12),
    "dates": (xr.date_range("2001", periods=80), "12D"),
    "zoned": (xr.date_range("2001", periods=80, tz="Asia/Tokyo"), "12D"),
    "360_day": (xr.date_range("2001", periods=80, calendar="360_day"), "12D"),
    "timedeltas": (np.arange(80).astype("m8[D]").astype("m8[s]"), "12D"),
}


@pytest.fixture(params=AXES)
def series(request, rng):
    coordinate, bandwidth = AXES[request.param]
    values = 3 * np.sin(np.arange(80) / 8) + rng.normal(size=80)
    attrs = {"long_name": r"cost in $\bad$", "units": "$"}
    return xr.DataArray(values, {"t": coordinate}, ["t"], attrs=attrs), bandwidth


def test_plot_of_a_fit(series, ax, stored):
    data, bandwidth = series
    assert stored(data, 30).smooth.plot.fit("t", bandwidth, ax=ax) is ax
    ax.figure.draw_without_rendering()
    result = data.smooth.fit("t", bandwidth).isel(t=data.indexes["t"].argsort())
    points, curve = ax.lines
    np.testing.assert_array_equal(points.get_ydata(), data)
    np.testing.assert_allclose(curve.get_ydata(), result.estimate)
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    np.testing.assert_allclose([band.min(), band.max()], [result.lower.min(), result.upper.max()])
    assert ax.get_ylabel() == r"cost in $\bad$ [$]"


def test_plot_of_a_derivative_at_other_targets(series, ax):
    data, bandwidth = series
    data.smooth.plot.fit("t", bandwidth, deriv=1, at=data.t[::4], ax=ax)
    ax.figure.draw_without_rendering()
    slope = data.smooth.local_poly("t", bandwidth, deriv=1, at=data.t[::4])
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), slope[slope.indexes["t"].argsort()])
    assert ax.get_ylabel().startswith("derivative of cost")


def test_plots_use_the_dates_that_the_fit_does(ax):
    dates = xr.date_range("2001", periods=60)
    data = xr.DataArray(np.sin(np.arange(60)), {"date": ("row", dates)}, "row")
    data.smooth.plot.fit("row", "9D", noise="white", ax=ax)
    for line in ax.lines:
        np.testing.assert_array_equal(line.get_xdata(), dates)


def test_plot_of_a_selection(series, ax):
    data, _ = series
    data.smooth.plot.selection("t", ax=ax)
    choice = data.smooth.select_bandwidth("t")
    scores, mark = ax.lines
    np.testing.assert_allclose(scores.get_ydata(), choice.score.where(choice.score < np.inf))
    assert mark.get_xdata()[0] == scores.get_xdata()[np.argmin(choice.score.values)]


def test_plot_of_kernels(series, ax):
    data, bandwidth = series
    data.smooth.plot.kernel("t", bandwidth, at=data.t[[0, 40]], ax=ax)
    ax.figure.draw_without_rendering()
    np.testing.assert_allclose([line.get_ydata().sum() for line in ax.lines[1:]], [1, 1])


@pytest.mark.parametrize(
    ("index", "bandwidth"),
    [(pd.period_range("2001", periods=60, freq="M"), "1 year"), (pd.interval_range(0, 60), 12)],
)
def test_plots_along_periods_and_intervals(rng, ax, index, bandwidth):
    data = xr.DataArray(rng.normal(size=60), {"t": index})
    data.smooth.plot.fit("t", bandwidth, harmonics=0, ax=ax)
    data.smooth.plot.kernel("t", bandwidth, at=data.t, ax=ax)
    ax.figure.draw_without_rendering()
    np.testing.assert_allclose(ax.lines[1].get_ydata(), data.smooth.local_poly("t", bandwidth))
    assert ax.get_legend() is None  # Sixty entries would cover the plot.


def test_a_curve_of_angles_breaks_where_it_wraps(rng, ax):
    data = xr.DataArray((300 + 2 * np.arange(60) + rng.normal(size=60)) % 360, dims="t")
    data = data.assign_coords(day=np.datetime64("2001-02-03", "ns"))
    curve = data.smooth.plot.fit("t", 9, circular=360, ax=ax).lines[-1].get_ydata()
    assert np.nanmax(np.abs(np.diff(curve))) < 10 and np.isfinite(curve).sum() == 60
    assert ax.get_title() == "day = 2001-02-03"


def test_a_cube_is_refused(ax):
    with pytest.raises(TypeError, match="pick a variable"):
        xr.Dataset({"a": ("t", np.zeros(9))}).smooth.plot.selection("t", ax=ax)
    with pytest.raises(ValueError, match="select one"):
        xr.DataArray(np.zeros((2, 9)), dims=("s", "t")).smooth.plot.fit("t", 3, ax=ax)
