"""Indexes, chunks and trees that are unusual but sound, and advice that works when followed."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import xsmooth

from methods import METHODS

every_method = pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)


@pytest.fixture
def plane(rng):
    coords = {"x": np.arange(20) + 0.5, "y": np.arange(12) + 0.5}
    return xr.DataArray(rng.normal(size=(20, 12)), coords, name="a")


@pytest.fixture
def stations(rng):
    coords = {
        "lat": ("station", rng.uniform(40, 50, 50)),
        "lon": ("station", rng.uniform(0, 9, 50)),
    }
    return xr.DataArray(rng.normal(size=50), coords, "station")


@pytest.mark.parametrize("convert", [pd.Index, pd.CategoricalIndex, lambda one: one.astype(object)])
@pytest.mark.parametrize("window", [{"bandwidth": 3}, {"neighbors": 12}])
def test_intervals_stand_for_their_middles_on_maps(stored, plane, convert, window):
    binned = stored(plane.assign_coords(x=convert(pd.interval_range(0, 20))), 9)
    found = binned.smooth.local_poly(["x", "y"], **window)
    assert_allclose(found, plane.smooth.local_poly(["x", "y"], **window), atol=1e-12)
    assert found.indexes["x"].equals(binned.indexes["x"])


@pytest.mark.parametrize("kind", ["timestamp[ns]", "timestamp[us, tz=Asia/Tokyo]", "duration[s]"])
def test_arrow_times(stored, plane, kind):
    pytest.importorskip("pyarrow")
    times = pd.date_range("2000", periods=20, tz="Asia/Tokyo" if "tz" in kind else None)
    times = times - times[0] if "duration" in kind else times
    da = stored(plane.assign_coords(x=times.astype(f"{kind}[pyarrow]")), 9)
    assert_allclose(da.smooth.gaussian("x", "2D"), plane.smooth.gaussian("x", 2))
    assert_allclose(da.smooth.gaussian("x", "2D", at=da.x[:3]), plane.smooth.gaussian("x", 2)[:3])
    found = da.smooth.gaussian(["x", "y"], {"x": "2D", "y": 2})
    assert_allclose(found, plane.smooth.gaussian(["x", "y"], 2))


@every_method
@pytest.mark.filterwarnings("ignore:.*(largest candidate|too short to choose)")
@pytest.mark.parametrize("chunks", [(1, 0), (0,)])
def test_empty_chunks_and_axes(rng, method, chunks):
    coords = {"time": pd.date_range("2000", periods=800), "z": np.arange(sum(chunks))}
    da = xr.DataArray(rng.normal(size=(800, sum(chunks))), coords)
    found = method(da.chunk(z=chunks), "time").compute()
    xr.testing.assert_allclose(found, method(da, "time"))


def test_nested_densities_share_their_values(plane):
    tree = xr.DataTree.from_dict({"/": plane.to_dataset(), "child": (9 + plane).to_dataset()})
    found = tree.smooth.kde("x")
    for node in found.subtree:
        assert_allclose(node.a.integrate("value"), 1, atol=1e-3)
    assert_allclose(found["child"].a, (9 + plane).smooth.kde("x", at=found.value.values))


@pytest.mark.parametrize("key", ["p", "level", "y"])
def test_enclosing_targets_may_have_any_name(stored, plane, key):
    pressure = (10 * plane.y + plane.x / 9).transpose(*plane.dims)
    ds = stored(xr.Dataset({"a": 2 * pressure, "p": pressure}), 9)
    found = ds.smooth.local_poly(
        "y", neighbors="enclosing", kernel="uniform", use_coordinate="p", at={key: [30, 50]}
    )
    assert found.a.dims == ("x", key)
    assert_allclose(found.a - 2 * found[key], 0, atol=1e-9)


def advice(call, pattern):
    """The keywords that an error says to give."""
    with pytest.raises(ValueError, match=pattern) as caught:
        call()
    return eval(f"dict({re.search(pattern, str(caught.value))[1]})")


@pytest.mark.parametrize(
    ("name", "dim", "width"),
    [("local_poly", "lat", 3), ("local_poly", ["lat", "lon"], "500km"), ("kde", "lat", 1)],
)
def test_a_coordinate_as_dim_is_told_its_dimension(stations, name, dim, width):
    function = getattr(xsmooth, name)
    keywords = advice(lambda: function(stations, dim, bandwidth=width), "give (dim=.*)")
    assert function(stations, bandwidth=width, **keywords).notnull().all()


def test_scattered_points_are_sent_to_local_poly(stations):
    grid = {"lat": [44.0, 45], "lon": [4.0, 5]}
    keywords = advice(
        lambda: stations.smooth.local_regression("station", 4, at=grid), "local_poly with (.*)"
    )
    assert stations.smooth.local_poly("station", 4, at=grid, **keywords).notnull().all()
    with pytest.raises(ValueError, match="use local_poly"):
        stations.smooth.local_regression("station", "500km", at=grid)
    assert stations.smooth.local_poly("station", "500km", at=grid).notnull().all()


def test_a_density_has_no_bandwidth_for_each_sample(plane):
    with pytest.raises(ValueError, match=r"bandwidth\.mean\(\['x'\]\)"):
        plane.smooth.kde("x", bandwidth=abs(plane))
    assert plane.smooth.kde("x", bandwidth=abs(plane).mean(["x"])).notnull().all()
