"""Each fast path along an axis runs on the data that it is meant for, and matches the reference."""

import inspect

import numpy as np
import pytest
import xarray as xr

import xsmooth
from xsmooth._model.axis import SharedAxis
from xsmooth._numba.axis import dispatch, matrix, moments, qr, ragged, serial
from xsmooth._stats import annual_cycle, smoothing

from reference import assert_exact, assert_within_bound, reference


@pytest.fixture
def spy(monkeypatch):
    """`spy(owner, name)` gives a list that collects the named arguments of each call."""

    def watch(owner, name):
        function, calls = getattr(owner, name), []
        signature = inspect.signature(getattr(function, "py_func", function))

        def record(*args, **kwargs):
            calls.append(signature.bind(*args, **kwargs).arguments)
            return function(*args, **kwargs)

        monkeypatch.setattr(owner, name, record)
        return calls

    return watch


def noise(rng, length, count, dtype=float, gaps=0.0):
    """Series that lie side by side in memory, as in a file of maps."""
    values = rng.normal(3, 1, (length, count)).astype(dtype)
    values[rng.random(values.shape) < gaps] = np.nan
    return xr.DataArray(values, {"x": np.arange(length, dtype=float)}, ("x", "series"))


def check(data, bandwidth, only=None, **options):
    result = xsmooth.local_poly(data, "x", bandwidth, **options)
    assert_exact(result, data, "x", bandwidth, series=3, only=only, **options)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_complete_series_share_one_matrix_of_their_own_precision(rng, spy, dtype):
    products = spy(matrix, "multiply")
    check(noise(rng, 60, 20, dtype), 9.5)
    (product,) = products
    assert len(product["values"].series) == 20
    assert product["smoother"].operator.weights.dtype == dtype


def test_a_matrix_that_would_magnify_float32_rounding_stays_float64(rng, spy):
    products = spy(matrix, "multiply")
    check(noise(rng, 60, 20, np.float32), 9.5, degree=3, deriv=3)
    assert [one["smoother"].operator.weights.dtype for one in products] == [np.float64]


@pytest.mark.parametrize(("bandwidth", "in_place"), [(3.5, True), (19.5, False)])
def test_only_narrow_windows_are_summed_in_place(rng, spy, bandwidth, in_place):
    uncopied, copied = spy(matrix, "apply_across"), spy(matrix, "gather")
    data = noise(rng, 60, 70)
    data[:, 0] = np.inf  # A series with no valid sample goes along, and comes out missing.
    check(data, bandwidth)
    assert (bool(uncopied), bool(copied)) == (in_place, not in_place)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kernel", ["uniform", "tricube"])
def test_an_average_summed_in_place_stays_in_its_windows_range(rng, spy, dtype, kernel):
    uncopied, data = spy(matrix, "apply_across"), noise(rng, 90, 70, dtype)
    data[:] = np.repeat(data.values[::15], 15, axis=0) + np.spacing(data) * (data > 0.5)
    result = xsmooth.nadaraya_watson(data, "x", 5.5, kernel=kernel)
    window = data.rolling(x=11, center=True, min_periods=1)
    assert uncopied
    assert ((window.min() <= result) & (result <= window.max())).all()
    check(data, 5.5, degree=0, kernel=kernel)


@pytest.mark.parametrize("degree", [0, 2])
def test_long_rows_of_a_users_kernel_are_summed_in_runs_of_float32(rng, spy, degree):
    sums, data = spy(matrix, "apply"), noise(rng, 700, 20, np.float32) + np.float32(280)
    options = {"degree": degree, "kernel": lambda u: 1 - u**2}
    result = xsmooth.local_poly(data, "x", 101, **options)
    assert {call["panel"].dtype for call in sums} == {np.dtype(np.float32)}
    expected = xsmooth.local_poly(data.astype(float), "x", 101, degree=degree)
    np.testing.assert_allclose(result, expected, rtol=3e-6)


@pytest.mark.parametrize("degree", [0, 1])
def test_many_levels_of_proxy_points_keep_the_precision_of_float32(rng, degree):
    values = rng.uniform(256, 512, 48) + 1e-4 * rng.normal(size=(20_000, 48))
    data = xr.DataArray(values.astype(np.float32), dims=("x", "series"))
    options = {"degree": degree, "kernel": "gaussian"}
    expected = xsmooth.local_poly(data.astype(float), "x", 2500, **options)
    np.testing.assert_allclose(xsmooth.local_poly(data, "x", 2500, **options), expected, rtol=2e-6)


def test_a_long_series_is_folded_into_stretches_that_share_a_matrix(rng, spy):
    fits = spy(dispatch, "fit_linearly")
    check(noise(rng, 16_500, 1), 5.5, only=np.r_[:12, 1000:1015, 16_000:16_015, 16_490:16_500])
    assert [len(one["values"].series) for one in fits] == [16]


def test_a_very_long_uneven_line_is_fitted_in_pieces(rng, spy):
    parts, length = spy(SharedAxis, "part"), 600_000
    data = noise(rng, length, 1).assign_coords(x=rng.uniform(0.5, 1.5, length).cumsum())
    check(data, 5.5, only=np.r_[0, length // 2 - 2 : length // 2 + 2, length - 1])
    pieces = [one["targets"] for one in parts if one["self"].size == length]
    assert sorted(pieces) == [slice(0, length // 2), slice(length // 2, length)]


@pytest.mark.parametrize(("kernel", "degree"), [("uniform", 1), ("tricube", serial._DIRECT_DEGREE)])
@pytest.mark.parametrize("at", [None, [3.0, 4.5, 80.0, 81.0, 190.2, 500.0]], ids=["all", "apart"])
def test_a_low_degree_with_a_plain_kernel_lists_no_terms(rng, spy, monkeypatch, kernel, degree, at):
    data, direct = noise(rng, 200, 1, gaps=0.2), spy(serial, "sum_directly")
    unlisted = xsmooth.local_poly(data, "x", 12.0, kernel=kernel, degree=degree, at=at)
    monkeypatch.setattr(serial, "_LONG_FORMULAS", range(serial.CUSTOM))
    listed = xsmooth.local_poly(data, "x", 12.0, kernel=kernel, degree=degree, at=at)
    assert len(direct) == 1
    xr.testing.assert_allclose(unlisted, listed, rtol=1e-13)


def test_series_with_their_own_gaps_are_fitted_by_moments(rng, spy):
    fits = spy(dispatch, "fit_by_moments")
    check(noise(rng, 60, 20, gaps=0.2), 9.5)
    assert [len(one["values"].series) for one in fits] == [20]


@pytest.mark.parametrize(
    ("degree", "kernel", "bandwidth"),
    [(1, "uniform", 6.0), (2, "gaussian", 2.1), (3, lambda u: np.cos(5 * u) ** 2, 9.0)],
)
def test_pairs_of_samples_on_an_even_axis_share_their_taps(rng, spy, degree, kernel, bandwidth):
    sums = spy(moments, "sum_mirrored")
    check(noise(rng, 60, 9, gaps=0.2), bandwidth, degree=degree, kernel=kernel, fill_gaps=True)
    assert sums[0]["tiles"][2:6].all()


@pytest.mark.parametrize(("gaps", "most"), [(0.0, 64), (0.2, 16)])
def test_robust_passes_take_fewer_series_if_each_has_its_own_windows(rng, spy, gaps, most):
    batches, data = spy(smoothing, "robustness_weights"), noise(rng, 4000, 64, gaps=gaps)
    data[:, :20] = data[100] = np.nan  # Neither land nor a missing row parts the windows.
    xsmooth.lowess(data, "x", neighbors=9, iterations=1)
    assert max(len(one["values"]) for one in batches) == most


def test_series_with_their_own_windows_are_fitted_end_to_end(rng, spy):
    fits, data = spy(ragged, "fit_serially"), noise(rng, 60, 20, gaps=0.2)
    check(data, None, neighbors=12)
    assert [len(one["values"]) for one in fits] == [data.count()]


def test_a_matrix_of_wide_windows_multiplies_proxy_points(rng, spy):
    products = spy(matrix, "multiply")
    check(noise(rng, 1500, 8), 400.5, only=slice(None, None, 150))
    (product,) = products
    operator = product["smoother"].operator
    assert operator.rows[: operator.starts[-1]].max() >= 1500
    assert np.diff(operator.starts).max() < 200  # Of 801 samples in a window.


@pytest.mark.parametrize(
    ("module", "loop", "count"), [(moments, "_sum_moments", 8), (serial, "sum_directly", 1)]
)
def test_moments_of_wide_windows_sum_proxy_points(rng, spy, module, loop, count):
    sums = spy(module, loop)
    check(noise(rng, 1500, count, gaps=0.1), 400.5, only=slice(None, None, 150))
    (summed,) = sums
    # Most of the weight in the first window, of 401 samples, came through proxy points.
    assert 200 < summed["noise"][0, 0] < 401


@pytest.mark.parametrize(
    ("module", "loop", "count", "gaps"),
    [(matrix, "_write_qr_rows", 8, 0), (qr, "_refit", 8, 0.1), (qr, "_refit", 1, 0)],
    ids=["matrix", "moments", "serial"],
)
def test_only_thin_windows_take_the_qr_fallback(rng, spy, module, loop, count, gaps):
    refits = spy(module, loop)
    data = noise(rng, 60, count, gaps=gaps)
    check(data, 9.5)
    assert not refits
    data[-1] = 1.0
    check(data.assign_coords(x=np.r_[:59.0, 100]), 9.5)  # The last sample is alone in its window.
    assert [len(one["failed"]) for one in refits] == [count if gaps else 1]


def test_a_mean_climatology_pools_the_years_first(rng, spy):
    pools = spy(annual_cycle, "pool_days")
    time = xr.date_range("2001-01-01", periods=3 * 365, calendar="noleap", use_cftime=True)
    data = noise(rng, len(time), 2, gaps=0.1).rename(x="time").assign_coords(time=time)
    result = xsmooth.climatology(data, "time", "10D", kernel="epanechnikov", degree=0)
    assert sum(one["values"].size for one in pools) == data.size
    days = np.arange(len(time)) % 365
    exact = reference(
        days, data[:, 0], 10, degree=0, period=365, at=np.arange(365), only=np.r_[:365:30]
    )
    assert_within_bound(result.isel(series=0)[::30], exact)


def test_rows_of_the_qr_fallback_are_formed_a_few_at_a_time(monkeypatch, rng):
    data = xr.DataArray(rng.normal(size=(8, 300)), {"x": np.sort(rng.random(300))}, ["s", "x"])
    whole = data.smooth.local_poly("x", 0.2, degree=7)
    monkeypatch.setattr("xsmooth._numba.axis.matrix._DENSE_BYTES", 1)
    np.testing.assert_allclose(data.smooth.local_poly("x", 0.2, degree=7), whole, atol=1e-8)
