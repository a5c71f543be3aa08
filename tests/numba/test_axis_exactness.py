"""Every way of forming the sums against plain least squares, to the promised error.

The engine picks its method from the number of series, the pattern of gaps, the shape of the weights
and the width of the window, so those are what these tests vary.
"""

import numpy as np
import pytest
import xarray as xr

from reference import KERNELS, assert_exact

LENGTH = 48


def field(rng, count, length=LENGTH, axis="even", dtype="float64"):
    uneven = np.cumsum(rng.uniform(0.2, 1.8, length))
    x = {
        "even": np.arange(float(length)),
        "uneven": uneven,
        "descending": uneven[::-1],
        "tied": uneven.round(),
        "shuffled": rng.permutation(uneven.round()),
    }[axis]
    values = 3 + np.sin(x / 5)[:, None] + 0.3 * rng.standard_t(3, (length, count))
    return xr.DataArray(values.astype(dtype), {"x": x}, ["x", "cell"])


def with_gaps(rng, data, pattern):
    cell, step = np.arange(data.sizes["cell"]), np.arange(data.sizes["x"])[:, None]
    scattered = rng.random(data.shape) < 0.3
    missing = {
        "complete": False,
        "land": cell % 3 == 1,
        "steps": (step % 7 == 2) | (np.abs(step - 25) < 5),
        "random": scattered,
        "few gappy": (scattered & (cell % 13 == 0)) | (cell % 5 == 1),
        "few complete": scattered & (cell % 5 != 1),
    }[pattern]
    return data.copy(data=np.where(missing, np.nan, data))


def random_weights(rng, data, dims):
    weights = rng.uniform(0.1, 3, [data.sizes[dim] for dim in dims])
    return xr.DataArray(np.where(rng.random(weights.shape) < 0.2, 0, weights), dims=dims)


def check(data, chunk=17, series=(0, 1, 39), only=None, **options):
    """Judge some series by the reference in memory, and the same fit in chunks likewise."""
    series = [index for index in series if index < data.size // data.sizes["x"]]
    x = options.get("use_coordinate")
    meaning = {name: value for name, value in options.items() if name != "use_coordinate"}
    result = data.smooth.local_poly("x", **options)
    assert_exact(result, data, "x", x=x, series=series, only=only, **meaning)
    lazy = data.chunk(x=chunk).smooth.local_poly("x", **options).compute()
    tolerance = 3e-6 if data.dtype == np.float32 else 1e-9
    if not np.allclose(lazy, result, rtol=tolerance, atol=0, equal_nan=True):
        # Only the reference knows the bound of a value that is small beside its window.
        differs = ~np.isclose(lazy, result, rtol=tolerance, atol=0, equal_nan=True)
        suspects = np.flatnonzero(differs.any(axis=data.get_axis_num("x")))[:3].tolist()
        assert_exact(lazy, data, "x", x=x, series=suspects, only=only, **meaning)


FITS = {
    "mean": {"bandwidth": 4, "degree": 0},
    "quadratic": {"bandwidth": 6.5, "degree": 2},
    "slope": {"bandwidth": 3, "degree": 2, "deriv": 1, "min_periods": 3},
    "filled": {"bandwidth": 7, "degree": 2, "fill_gaps": True},
    "short gaps": {"bandwidth": 7, "fill_gaps": True, "max_gap": 3},
    "neighbours": {"neighbors": 9, "kernel": "tricube", "fill_gaps": True},
    "robust": {"bandwidth": 8, "iterations": 2},
    "periodic": {"bandwidth": 5, "period": 52},
    "targets": {"bandwidth": 5, "degree": 2, "at": np.r_[20.5, 3, -2, 70, np.arange(0.3, 48, 3)]},
}


@pytest.mark.parametrize("options", FITS.values(), ids=FITS)
@pytest.mark.parametrize(
    ("count", "pattern", "axis", "dtype"),
    [
        (1, "complete", "even", "float64"),
        (1, "random", "shuffled", "float32"),
        (40, "complete", "even", "float32"),
        (40, "land", "descending", "float64"),
        (40, "steps", "even", "float64"),
        (40, "random", "even", "float32"),
        (40, "random", "uneven", "float64"),
        (40, "few gappy", "tied", "float64"),
        (40, "few complete", "shuffled", "float64"),
    ],
)
def test_patterns_of_gaps(rng, count, pattern, axis, dtype, options):
    check(with_gaps(rng, field(rng, count, axis=axis, dtype=dtype), pattern), **options)


@pytest.mark.parametrize("fit", ["quadratic", "filled", "neighbours", "robust"])
@pytest.mark.parametrize("dims", [["x"], ["cell"], ["cell", "x"]], ids="-".join)
@pytest.mark.parametrize(("count", "pattern"), [(2, "random"), (40, "land"), (40, "few gappy")])
def test_weights(rng, count, pattern, dims, fit):
    data = with_gaps(rng, field(rng, count, axis="uneven"), pattern)
    check(data, series=(0, 2, 39), weights=random_weights(rng, data, dims), **FITS[fit])


@pytest.mark.parametrize("length", [5, 12])
def test_weights_count_wherever_a_wrapped_window_ends(rng, length):
    data = field(rng, 8, length)
    weights = xr.DataArray(np.r_[0, rng.uniform(0.1, 3, length - 1)], dims="x")
    for bandwidth in np.arange(2.5, 2 * length):
        for shift in range(3):
            check(data, bandwidth=bandwidth, weights=weights.roll(x=shift), period=length)


@pytest.mark.parametrize("size", [1e-200, 1e-30, 1e30, 1e200])
@pytest.mark.parametrize("count", [1, 40])
def test_only_the_ratios_of_weights_matter(rng, count, size):
    data = field(rng, count)
    weights = random_weights(rng, data, data.dims)
    result = data.smooth.local_poly("x", weights=weights * size, **FITS["filled"])
    assert_exact(result, data, "x", series=2, weights=weights, **FITS["filled"])


@pytest.mark.parametrize("decades", [12, 40, 100])
@pytest.mark.parametrize("count", [1, 40])
def test_weights_over_many_decades(rng, count, decades):
    """Likelihoods such as exp(-chi^2 / 2) spread this far."""
    data = field(rng, count)
    weights = data.copy(data=10 ** rng.uniform(-decades, 0, data.shape))
    check(data, bandwidth=6, degree=3, weights=weights)


def ring(u):
    return u * (1 - u)


def raised_cosine(u):
    return 1.2 + np.cos(3 * u)


@pytest.mark.parametrize("kernel", [*KERNELS, raised_cosine, ring])
@pytest.mark.parametrize(("count", "pattern"), [(1, "random"), (40, "few gappy")])
@pytest.mark.parametrize("radius", [{"bandwidth": 4}, {"neighbors": 6}], ids=["fixed", "nearest"])
def test_kernels(rng, count, pattern, kernel, radius):
    data = with_gaps(rng, field(rng, count), pattern)
    check(data, series=(0, 2), kernel=kernel, fill_gaps=True, **radius)


@pytest.mark.parametrize(("degree", "deriv"), [(3, 3), (4, 0), (5, 2), (7, 0), (10, 0), (10, 1)])
@pytest.mark.parametrize(("count", "pattern"), [(1, "random"), (40, "few gappy")])
def test_high_degrees(rng, count, pattern, degree, deriv):
    data = with_gaps(rng, field(rng, count, axis="uneven"), pattern)
    check(data, series=(0, 2), bandwidth=20, degree=degree, deriv=deriv)


@pytest.mark.parametrize("options", [{"bandwidth": 3}, {"bandwidth": 30}, {"neighbors": 11}])
@pytest.mark.parametrize("period", [12, 17.5, 48])
@pytest.mark.parametrize("count", [1, 40])
def test_periods_pool_cycles_and_count_every_image(rng, count, period, options):
    data = with_gaps(rng, field(rng, count), "few gappy")
    check(data, series=(0, 2), period=period, fill_gaps=True, **options)


@pytest.mark.parametrize("dims", [["x"], ["cell"], ["x", "cell"]], ids="-".join)
@pytest.mark.parametrize("extra", [{}, {"neighbors": 8}, {"iterations": 1}])
def test_bandwidths_per_series_and_per_target(rng, dims, extra):
    data = with_gaps(rng, field(rng, 40, axis="descending"), "few gappy")
    bandwidth = rng.choice([3.0, 6, 9], [data.sizes[dim] for dim in dims], p=[0.6, 0.3, 0.1])
    check(data, series=(0, 2, 3, 39), bandwidth=xr.DataArray(bandwidth, dims=dims), **extra)


@pytest.mark.parametrize("options", FITS.values(), ids=FITS)
@pytest.mark.parametrize("order", ["rising", "shuffled"])
def test_positions_per_series(rng, order, options):
    data = with_gaps(rng, field(rng, 40), "few gappy").drop_vars("x")
    depth = np.cumsum(rng.uniform(0, 2, data.shape), axis=0).round(1).astype("float32")
    depth[40:, ::3] = np.nan
    depth = depth if order == "rising" else rng.permuted(depth, axis=0)
    check(data, series=(0, 2, 39), use_coordinate=data.copy(data=depth), **options)


@pytest.mark.parametrize("pattern", ["land", "random"])
@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("memory", ["C", "F", "strided"])
def test_any_axis_and_memory_layout(rng, pattern, place, memory):
    flat = with_gaps(rng, field(rng, 42, dtype="float32"), pattern)
    values = np.moveaxis(flat.values.reshape(LENGTH, 6, 7), 0, place)
    if memory == "strided":
        values = np.repeat(values, 2, axis=-1)[::-1, :, ::2]
    else:
        values = np.array(values, order=memory)
    values.flags.writeable = False
    data = xr.DataArray(values, dims=np.insert(["a", "b"], place, "x").tolist())
    check(data, series=(0, 1, 20, 41), **FITS["quadratic"])


@pytest.mark.parametrize("fit", ["quadratic", "neighbours"])
@pytest.mark.parametrize("count", [1, 40])
def test_complex_values(rng, count, fit):
    data = with_gaps(rng, field(rng, count), "few gappy") + 1j * field(rng, count)
    data[5, 0] = complex(1, np.nan)
    check(data, series=(0, 2), **FITS[fit])


@pytest.mark.parametrize("pattern", ["land", "few gappy", "random"])
def test_more_series_than_fit_one_panel(rng, pattern):
    data = with_gaps(rng, field(rng, 6001, dtype="float32"), pattern)
    check(data, series=(0, 255, 257, 3003, 5993, 6000), **FITS["quadratic"])


def spread(length, count=40):
    """Targets at both ends, and spread between."""
    return np.unique(np.r_[0, 1, length - 2, np.linspace(0, length - 1, count).astype(int)])


@pytest.mark.parametrize("fit", ["mean", "slope", "filled", "neighbours"])
@pytest.mark.parametrize(("pattern", "period"), [("complete", None), ("random", 20_011)])
@pytest.mark.parametrize("step", [1, -1])
def test_one_long_even_series(rng, pattern, period, step, fit):
    data = with_gaps(rng, field(rng, 1, 20_011), pattern)[::step]
    weights = None if period is None else random_weights(rng, data, ["x"])
    check(data, 9000, only=spread(20_011), weights=weights, period=period, **FITS[fit])


@pytest.mark.parametrize("kernel", [*KERNELS, raised_cosine])
@pytest.mark.parametrize(
    ("count", "pattern", "axis", "dtype"),
    [
        (1, "random", "uneven", "float64"),
        (40, "few gappy", "even", "float32"),
        (40, "few complete", "uneven", "float64"),
    ],
)
def test_wide_windows_with_one_huge_value(rng, count, pattern, axis, dtype, kernel):
    data = with_gaps(rng, field(rng, count, 3000, axis, dtype), pattern)
    data[700] = data[700] * 0 + 1e30
    bandwidth = 150 if kernel == "gaussian" else 600
    edge = np.searchsorted(data.x, data.x[700] + 600) + np.arange(-2, 3)
    only = np.r_[spread(3000, 12), edge]
    check(data, 1300, (0, 1, 39), only, bandwidth=bandwidth, kernel=kernel, degree=2)


@pytest.mark.parametrize(
    "options",
    [
        {"neighbors": 1000, "kernel": "tricube"},
        {"neighbors": 1000, "kernel": "tricube", "iterations": 1},
        {"bandwidth": 600, "degree": 3, "deriv": 1},
        {"bandwidth": 600, "degree": 6, "fill_gaps": True},
        {"bandwidth": 1000, "period": 1500},
    ],
    ids=lambda options: "-".join(options),
)
@pytest.mark.parametrize("count", [1, 8])
def test_wide_windows_over_a_long_gap(rng, count, options):
    data = field(rng, count, 1800, "uneven")
    data[500:1050, 0] = np.nan
    series = (0,) if "iterations" in options else (0, 7)
    check(data, 700, series, spread(1800, 20), **options)


@pytest.mark.parametrize("count", [1, 40])
@pytest.mark.parametrize("passes", [1, 4])
def test_a_stuck_sensor_and_a_burst(rng, count, passes):
    data = field(rng, count, 80)
    data[:55] = 2.5
    data[66:72] += 50 * (-1.0) ** np.arange(6)[:, None]
    check(data, series=(0, 39), neighbors=7, kernel="tricube", iterations=passes)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("keywords", [{}, {"deriv": 1}, {"period": 43}, {"min_periods": 6}])
def test_narrow_windows_across_many_series(rng, dtype, keywords):
    """Rows of 70 series are long enough to be summed in place, and end in part of a vector."""
    values = rng.normal(size=(43, 70)).astype(dtype)
    values[:, 5] = values[20] = np.nan
    data = xr.DataArray(values, dims=["x", "cell"])
    result = data.smooth.local_poly("x", 4, degree=2, **keywords)
    cells = {"cell": [0, 5, 63, 64, 69]}
    assert_exact(result[cells], data[cells], "x", 4, degree=2, **keywords)
