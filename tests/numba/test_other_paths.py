"""Each fast path of quantiles, densities and regression: that it runs, and what it gives."""

from unittest.mock import Mock

import numpy as np
import pytest
import xarray as xr

import xsmooth
from xsmooth._numba.kde import parzen
from xsmooth._numba.quantile import running
from xsmooth._numba.regression import design, regress

SIZE, BANDWIDTH = 120, 12.5
X = np.arange(SIZE, dtype=float)
EPANECHNIKOV = np.maximum(1 - ((X - X[:, None]) / BANDWIDTH) ** 2, 0)


@pytest.fixture
def spy(monkeypatch):
    """`spy(module, name)` records the calls of a function, which still runs."""

    def watch(module, name):
        watched = Mock(wraps=getattr(module, name))
        monkeypatch.setattr(module, name, watched)
        return watched

    return watch


def lines(values):
    return xr.DataArray(values, {"x": X}, ("series", "x"))


@pytest.mark.parametrize(
    ("kernel", "path", "weights"),
    [
        ("uniform", "slide_unweighted", EPANECHNIKOV > 0),
        ("epanechnikov", "slide_weighted", EPANECHNIKOV),
    ],
)
def test_sliding_order_statistics(rng, spy, kernel, path, weights):
    ran, values = spy(running, path), rng.normal(size=(3, SIZE))
    values[:, 40:45] = np.nan
    result = xsmooth.quantile(lines(values), "x", BANDWIDTH, q=0.317, kernel=kernel)
    assert ran.called
    for y, found in zip(values, result.values, strict=True):
        order = np.argsort(y)[: np.isfinite(y).sum()]
        cumulative = weights[:, order].cumsum(axis=1)
        expected = y[order][(cumulative < 0.317 * cumulative[:, -1:]).sum(axis=1)]
        np.testing.assert_array_equal(found, np.where(np.isnan(y), np.nan, expected))


@pytest.mark.parametrize(("size", "condensed"), [(100, False), (20_000, True)])
def test_density_is_condensed_where_samples_are_many(rng, monkeypatch, size, condensed):
    values, at = rng.normal(size=size), np.linspace(-2, 2, 21)
    # The choice is made in compiled code, so it shows only in the workspace.
    add_cells, masses = parzen._add_cells, []

    def spy(samples, weights, reaches, grid, code, space, *rest):
        space.masses[:] = 0
        add_cells(samples, weights, reaches, grid, code, space, *rest)
        masses.extend(space.masses[space.masses > 0])

    monkeypatch.setattr(parzen, "_add_cells", spy)
    result = xsmooth.kde(xr.DataArray(values, dims="x"), "x", 0.5, at=at, kernel="epanechnikov")
    assert len(masses) < size / 4
    assert sum(masses) == np.count_nonzero(abs(values) < 2.5) * condensed
    expected = 1.5 * np.maximum(1 - ((values - at[:, None]) / 0.5) ** 2, 0).mean(axis=1)
    np.testing.assert_allclose(result, expected, 0, 5e-4 * expected.max() if condensed else 1e-12)


def regress_and_check(values, terms):
    """Check the estimates against one least-squares fit for each window."""
    named = {f"term{k}": xr.DataArray(term, {"x": X}, "x") for k, term in enumerate(terms)}
    result = xsmooth.local_regression(lines(values), "x", BANDWIDTH, terms=named)
    expected = np.full(values.shape, np.nan)
    for s, j in np.argwhere(np.isfinite(values)):
        columns = np.c_[np.ones(SIZE), X - X[j], *terms]
        roots = np.sqrt(EPANECHNIKOV[j]) * np.isfinite(values[s])
        fitted = np.linalg.lstsq(columns * roots[:, None], np.nan_to_num(values[s]) * roots, 1e-10)
        expected[s, j] = columns[j] @ fitted[0]
    np.testing.assert_allclose(result.estimate, expected, 0, 1e-9)
    return result


def test_series_share_a_design(rng, spy):
    shared, separate = spy(regress, "fit_shared"), spy(regress, "_fit_each")
    regress_and_check(rng.normal(size=(11, SIZE)), [np.cos(X)])
    assert shared.called and not separate.called


@pytest.mark.parametrize(("count", "width"), [(2, 1), (11, 8)])
def test_designs_go_in_lanes_where_there_are_enough(rng, spy, count, width):
    separate, values = spy(regress, "_fit_each"), rng.normal(size=(count, SIZE))
    values[rng.random(values.shape) < 0.1] = np.nan
    regress_and_check(values, [np.cos(X)])
    assert {call.args[0].width for call in separate.call_args_list} == {width}


@pytest.mark.parametrize("count", [1, 11])
@pytest.mark.parametrize(("apart", "solver"), [(0, "from_moments"), (1e-4, "from_samples")])
def test_collinear_terms_take_the_cheapest_sound_solver(rng, spy, count, apart, solver):
    solvers = {name: spy(design, name) for name in ("from_moments", "from_samples")}
    terms = [np.cos(X), np.cos(X) + apart * np.sin(2 * X)]
    result = regress_and_check(rng.normal(size=(count, SIZE)), terms)
    assert solvers[solver].called
    assert solvers["from_samples"].called == bool(apart)
    assert (result.coefficients.notnull() == bool(apart)).all()


def test_a_step_needs_no_fallback(rng, spy):
    fallback = spy(design, "from_moments")
    result = regress_and_check(rng.normal(size=(1, SIZE)), [1.0 * (X >= 60)])
    assert not fallback.called
    np.testing.assert_array_equal(result.coefficients.notnull().squeeze(), abs(X - 59.5) < 12)
