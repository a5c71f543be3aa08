"""Properties over drawn axes, gaps, options and chunkings."""

import warnings

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from reference import KERNELS, assert_exact

pytestmark = pytest.mark.filterwarnings("ignore:.*so few samples")

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@st.composite
def chunkings(draw, length):
    """Any cut of an axis, chunks of length 0 included."""
    cuts = draw(st.lists(st.integers(0, length), max_size=8))
    return tuple(np.diff([0, *sorted(cuts), length]).tolist())


@st.composite
def records(draw):
    """Gappy series on whole-numbered positions, where ties and samples on the edge are common."""
    rng, length = draw(generators), draw(st.integers(1, 30))
    x = np.cumsum(rng.choice(draw(st.sampled_from([[1], [1, 2, 3], [0, 1, 1, 9]])), length))
    x = draw(st.sampled_from([x, x[::-1], rng.permutation(x)]))
    values = rng.normal(size=(length, draw(st.sampled_from([1, 3, 9]))))
    shape = draw(st.sampled_from([values.shape, (length, 1)]))
    missing = rng.random(shape) < draw(st.sampled_from([0, 0.2, 0.7]))
    return xr.DataArray(np.where(missing, np.nan, values), {"x": x}, ["x", "cell"])


@st.composite
def fits(draw):
    radius = draw(st.sampled_from([["bandwidth"], ["neighbors"], ["bandwidth", "neighbors"]]))
    options = {name: draw(st.integers(1, 12)) for name in radius}
    options["degree"] = draw(st.integers(0, 3))
    options["deriv"] = draw(st.just(0) | st.integers(0, options["degree"]))
    options["kernel"] = draw(st.sampled_from(list(KERNELS)))
    options["min_periods"] = draw(st.sampled_from([1, 1, 3]))
    options["period"] = draw(st.sampled_from([None, None, 7, 100]))
    targets = st.lists(st.integers(-6, 80).map(lambda n: n / 2), min_size=1, max_size=8)
    filling = draw(st.sampled_from([None, "fill_gaps", "at"]))
    if filling:
        options[filling] = draw(targets) if filling == "at" else True
        options["extrapolate"] = draw(st.booleans())
        options["max_gap"] = draw(st.sampled_from([None, None, 3]))
    return options


@given(records(), fits())
def test_the_fit_is_exact(data, options):
    assert_exact(data.smooth.local_poly("x", **options), data, "x", series=3, **options)


def test_the_warning_about_thin_windows_is_true():
    warned = []

    @given(records(), fits(), st.integers(1, 3))
    def check(data, options, radius):
        options |= {name: radius for name in ("bandwidth", "neighbors") if name in options}
        with warnings.catch_warnings(record=True, action="always") as caught:
            result = data.smooth.local_poly("x", **options)
        if caught and "at" not in options:
            warned.append(result.count() > 0)
            assert_allclose(result.fillna(data).where(data.notnull()), data, atol=1e-9)

    check()
    assert any(warned)


@given(records(), fits(), generators, st.data())
def test_the_fit_is_exact_on_any_chunks(data, options, rng, draws):
    weights = xr.DataArray(rng.choice([0, 0.5, 1, 4], data.shape), dims=data.dims)
    lazy, lazy_weights = (
        array.chunk({dim: draws.draw(chunkings(size)) for dim, size in data.sizes.items()})
        for array in (data, weights)
    )
    result = lazy.smooth.local_poly("x", weights=lazy_weights, **options)
    # Dask broadcasts an axis of one step only if that has no empty chunk beside it.
    chunks = tuple((1,) if sum(sizes) == 1 else sizes for sizes in lazy.chunks)
    assert "at" in options or result.chunks == chunks
    assert_exact(result, data, "x", series=3, weights=weights, **options)


@given(records(), st.integers(6, 15), st.integers(1, 3), st.booleans())
def test_robust_fits_are_exact(data, neighbors, iterations, fill_gaps):
    options = {"neighbors": neighbors, "iterations": iterations, "fill_gaps": fill_gaps}
    result = data.smooth.lowess("x", **options)
    assert_exact(result, data, "x", series=2, kernel="tricube", **options)


@given(records(), st.integers(1, 12), st.integers(0, 4), generators)
def test_polynomials_up_to_the_degree_are_returned(data, bandwidth, degree, rng):
    curve = 0 * data + np.polyval(rng.normal(size=degree + 1), data.x.values / 20)[:, None]
    result = curve.smooth.local_poly("x", bandwidth, degree=degree)
    assert_allclose(result, curve, atol=1e-9 * float(abs(curve).fillna(0).max()))


@given(records(), st.integers(1, 12), st.integers(0, 2))
def test_a_missing_sample_an_absent_one_and_a_zero_weight_are_the_same(data, neighbors, degree):
    data, options = data.isel(cell=0), {"neighbors": neighbors, "degree": degree}
    result = data.smooth.local_poly("x", **options)
    weighted = data.fillna(1e30).smooth.local_poly("x", weights=data.notnull(), **options)
    assert_allclose(weighted, result, atol=1e-9)
    absent = data.dropna("x").smooth.local_poly("x", **options)
    assert_allclose(absent, result.dropna("x"), atol=1e-9)


@given(
    records(),
    st.sampled_from(["standard", "julian", "noleap", "all_leap", "360_day"]),
    st.sampled_from(["0850-12-20", "1582-09-25", "2000-02-20", "2299-12-25"]),
    st.sampled_from([("D", "D"), ("h", "h"), ("MS", " months"), ("YS", " years")]),
    st.integers(2, 9),
    st.data(),
)
def test_every_calendar_counts_its_own_steps(data, calendar, start, step, bandwidth, draws):
    stamps = xr.date_range(
        start, periods=int(data.x.max()) + 1, freq=step[0], calendar=calendar, use_cftime=True
    )
    dated = data.assign_coords(x=stamps[data.x.values])
    lazy = dated.chunk(x=draws.draw(chunkings(data.sizes["x"])))
    result = lazy.smooth.local_poly("x", f"{bandwidth}{step[1]}", kernel="uniform")
    assert_exact(result, data, "x", bandwidth, series=2, kernel="uniform")


@given(records(), st.integers(1, 9), st.sampled_from([None, 100]), st.booleans(), st.data())
def test_counted_windows_ignore_the_chunks(data, window, period, fill_gaps, draws):
    lazy = data.chunk(x=draws.draw(chunkings(data.sizes["x"])))
    if draws.draw(st.booleans()) and window | 1 <= data.sizes["x"]:
        method, arguments = "savgol", (window | 1, min(window - 1, 2))
        options = {"period": period}
    else:
        method, arguments = "running_mean", (window,)
        options = {
            "align": draws.draw(st.sampled_from(["center", "trailing"])),
            "min_periods": draws.draw(st.sampled_from([None, 1])),
            "period": period and data.sizes["x"],
            "use_coordinate": not period,
        }
    expected, result = (
        getattr(source.smooth, method)("x", *arguments, fill_gaps=fill_gaps, **options)
        for source in (data, lazy)
    )
    assert_allclose(result, expected, atol=1e-9)
