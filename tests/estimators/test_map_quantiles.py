"""Quantiles across several dimensions, against SciPy's filters and NumPy's weighted quantiles."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from scipy import ndimage


@pytest.mark.parametrize("chunks", [None, {"y": 7, "x": 9}])
def test_median_filter_with_a_disc(rng, chunks):
    maps = xr.DataArray(rng.normal(size=(3, 25, 30)).astype("f4"), dims=["t", "y", "x"])
    disc = np.hypot(*np.ogrid[-4:5, -4:5]) <= 4
    found = (maps.chunk(chunks) if chunks else maps).smooth.quantile(
        ["y", "x"], 4, q=0.5, kernel="uniform"
    )
    assert found.dtype == "f4"
    expected = ndimage.median_filter(maps.values, footprint=disc[None])
    assert_array_equal(found[:, 4:-4, 4:-4], expected[:, 4:-4, 4:-4])


def test_windows_that_wrap_more_than_once(rng):
    values = xr.DataArray(rng.normal(size=(5, 5)), dims=["y", "x"])
    found = values.smooth.quantile(["y", "x"], 4, q=0.5, kernel="uniform", period={"y": 5, "x": 5})
    disc = np.hypot(*np.ogrid[-4:5, -4:5]) <= 4
    tiled = ndimage.median_filter(np.tile(values, (3, 3)), footprint=disc)
    assert_array_equal(found, tiled[5:10, 5:10])


def by_weights(data, dim, at, levels, **options):
    rows = data.smooth.equivalent_kernel(dim, at=at, degree=0, **options).values
    values, expected = data.values.ravel(), np.full((len(levels), len(rows)), np.nan)
    for target, row in enumerate(rows.reshape(len(rows), -1)):
        if (used := row > 0).any():
            expected[:, target] = np.quantile(
                values[used], levels, weights=row[used], method="inverted_cdf"
            )
    return expected


LEVELS = [0, 0.137, 0.61, 1]


@pytest.mark.parametrize("window", [{"bandwidth": "1500km"}, {"neighbors": 12}], ids=str)
def test_a_globe_with_gaps_and_weights(rng, window):
    coords = {"lat": np.arange(-85.0, 90, 10), "lon": np.arange(0.0, 360, 12)}
    data = xr.DataArray(rng.normal(size=(18, 30)), coords).where(rng.random((18, 30)) > 0.2)
    options = window | {"weights": xr.DataArray(rng.uniform(0.5, 2, data.shape), coords)}
    found = data.smooth.quantile(["lat", "lon"], q=LEVELS, **options)
    expected = by_weights(data, ["lat", "lon"], coords, LEVELS, **options)
    assert_array_equal(found, np.where(data.notnull(), expected.reshape(found.shape), np.nan))


def test_stations_to_a_grid(rng):
    places = {name: ("station", rng.uniform(0, 10, 200)) for name in "xy"}
    data = xr.DataArray(rng.normal(size=200), places, "station")
    at = {"x": np.linspace(-1, 11, 9), "y": np.linspace(0, 10, 7)}
    options = {"bandwidth": 2, "use_coordinate": ["x", "y"], "extrapolate": True}
    found = data.smooth.quantile("station", q=LEVELS, at=at, **options)
    assert found.dims == ("quantile", "x", "y")
    assert_array_equal(
        found.values.reshape(4, -1), by_weights(data, "station", at, LEVELS, **options)
    )
