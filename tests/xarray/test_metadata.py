"""Names, attributes, units and the variables that pass through."""

import inspect

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import xsmooth

from reference import assert_exact

SMOOTHERS = {
    "local_poly": ["4D"],
    "nadaraya_watson": ["4D"],
    "gaussian": ["2D"],
    "knn": [5],
    "lowess": [],
    "savgol": [5, 2],
    "running_mean": [3],
}
UNTOUCHED = ["height", "note", "seen", "time_bnds", "lag", "qc", "bits", "quality"]


@pytest.fixture
def dataset(rng):
    time, count = xr.date_range("2001", periods=20), np.arange(20)
    attrs = {"units": "K", "standard_name": "air_temperature", "long_name": "Air", "source": "mast"}
    return xr.Dataset(
        {
            "t": (["site", "time"], rng.normal(280, 1, (3, 20)), attrs),
            "count": ("time", count % 3),
            "height": ("site", [2, 10, 50]),
            "note": ("time", ["ok"] * 20),
            "seen": ("time", time),
            "lag": ("time", (count % 3).astype("timedelta64[s]")),
            "time_bnds": (["time", "bnds"], np.c_[count, count + 1.0] ** 2),
            "qc": ("time", count % 2, {"flag_values": [0, 1]}),
            "bits": ("time", count % 4, {"flag_masks": [1, 2]}),
            "quality": ("time", count % 2, {"standard_name": "quality_flag"}),
        },
        {
            "time": ("time", time, {"bounds": "time_bnds", "axis": "T"}),
            "site": ["a", "b", "c"],
            "orbit": ("time", count**2),
            "member": 7,
        },
        {"title": "Masts"},
    )


@pytest.mark.parametrize(("name", "arguments"), SMOOTHERS.items())
def test_labels_are_kept_and_the_input_is_not_changed(stored, dataset, name, arguments):
    data = stored(dataset, 7)
    before = data.copy(deep=True)
    result = getattr(data.smooth, name)("time", *arguments)
    alone = getattr(data.t.smooth, name)("time", *arguments)
    xr.testing.assert_identical(alone, data.t.copy(data=alone.data))
    xr.testing.assert_identical(result.t, alone)
    xr.testing.assert_identical(result[UNTOUCHED], data[UNTOUCHED])
    assert list(result.data_vars) == list(data.data_vars)
    assert result["count"].dtype == np.float64
    assert alone.std() < 0.9 * data.t.std()
    result.t.attrs["source"] = result.attrs["title"] = "changed"
    xr.testing.assert_identical(data, before)


@pytest.mark.parametrize("name", SMOOTHERS)
def test_methods_show_the_functions_help(dataset, name):
    method, function = getattr(dataset.smooth, name), getattr(xsmooth, name)
    assert method.__doc__ == function.__doc__
    assert "dim" in inspect.signature(method).parameters


def test_keep_attrs(dataset):
    bare = dataset.smooth.local_poly("time", "4D", keep_attrs=False)
    assert bare.attrs == bare.t.attrs == {}
    assert bare.time.attrs == dataset.time.attrs
    with xr.set_options(keep_attrs=False):
        assert dataset.t.smooth.local_poly("time", "4D").attrs == {}
        assert dataset.t.smooth.local_poly("time", "4D", keep_attrs=True).attrs == dataset.t.attrs


def test_packing_is_dropped(dataset):
    dataset.t.encoding = {"dtype": "int16", "scale_factor": 0.1, "_FillValue": -1, "chunks": (1, 5)}
    assert dataset.smooth.local_poly("time", "4D").t.encoding == {}
    assert dataset.t.smooth.local_poly("time", "4D").encoding == {}
    assert dataset.t.encoding["scale_factor"] == 0.1


def test_a_derivative_drops_attributes_that_are_no_longer_true(dataset):
    ranges = {"valid_range": [200, 330], "valid_min": 200, "valid_max": 330, "actual_range": [1, 2]}
    slope = dataset.t.assign_attrs(ranges).smooth.local_poly("time", "4D", deriv=1)
    assert not {"standard_name", *ranges} & set(slope.attrs)
    assert slope.attrs["source"] == "mast"


@pytest.mark.parametrize(
    ("units", "options", "expected"),
    [
        ("K", {"deriv": 1}, "K / day"),
        ("K", {"deriv": 1, "datetime_unit": "year"}, "K / year"),
        ("m s-1", {"deriv": 1, "datetime_unit": "s"}, "m / s**2"),
        ("m/s", {"deriv": 2, "datetime_unit": "h"}, "m / s / hour**2"),
        ("1", {"deriv": 1}, "1 / day"),
    ],
)
def test_units_follow_a_derivative(dataset, units, options, expected):
    registry = pytest.importorskip("cf_xarray.units").units
    data = dataset.t.assign_attrs(units=units)
    result = data.smooth.local_poly("time", "4D", degree=2, **options)
    assert registry.Unit(result.attrs["units"]) == registry.Unit(expected)


def test_units_follow_a_derivative_along_a_length(series):
    registry = pytest.importorskip("cf_xarray.units").units
    data = series(np.arange(9), xr.Variable("x", np.arange(9), {"units": "km"}), units="K")
    slope = data.smooth.local_poly("x", 3, deriv=1)
    assert registry.Unit(slope.attrs["units"]) == registry.Unit("K / km")


@pytest.mark.parametrize("units", ["kelvin", "degC"])
def test_pint_quantities(stored, dataset, computes, units):
    pytest.importorskip("pint_xarray")
    plain = stored(dataset.t.assign_attrs(units=units), 7)
    data = plain.pint.quantify()
    result = data.smooth.local_poly("time", "4D")
    slope = data.smooth.local_poly("time", "4D", deriv=1)
    assert computes.count == 0
    assert result.pint.units == data.pint.units
    assert_allclose(result.pint.dequantify(), plain.smooth.local_poly("time", "4D"))
    per_hour = slope.pint.to("kelvin / hour").pint.dequantify()
    assert_allclose(per_hour, plain.smooth.local_poly("time", "4D", deriv=1) / 24, atol=1e-12)


def test_new_targets_drop_what_cannot_follow_them(stored, dataset):
    at = xr.date_range("2001-01-03T12", periods=4)
    result = stored(dataset, 7).smooth.local_poly("time", "4D", at=at)
    assert set(result.variables) == {"t", "count", "height", "time", "site", "member"}
    assert result.t.dims == dataset.t.dims
    assert "bounds" not in result.time.attrs
    assert_exact(result.t, dataset.t, "time", 4, x=np.arange(20), at=np.arange(4) + 2.5)


def test_a_tree_is_smoothed_node_by_node(stored, dataset):
    data = stored(dataset, 7)
    static, hourly = xr.Dataset({"area": ("cell", [1, 2])}), data[["count"]].isel(time=slice(9))
    tree = xr.DataTree.from_dict({"a": data, "a/b": data[["t"]], "short": hourly, "static": static})
    tree.attrs["title"], tree.name = "Forest", "root"
    result = tree.smooth.local_poly("time", "4D")
    assert (result.name, result.attrs) == ("root", {"title": "Forest"})
    for path in ("a", "a/b", "short"):
        expected = tree[path].to_dataset().smooth.local_poly("time", "4D")
        xr.testing.assert_identical(result[path].to_dataset(), expected)
    xr.testing.assert_identical(result["static"].to_dataset(), static)
    xr.testing.assert_identical(tree["a/b"].smooth.local_poly("time", "4D")["t"], result["a/b/t"])


def test_a_tree_moves_an_inherited_coordinate_to_new_targets(dataset):
    data, at = dataset[["t"]].reset_coords(drop=True), dataset.time.values[3:6]
    tree = xr.DataTree.from_dict({"/": xr.Dataset(coords=data.coords), "child": data})
    result = tree.smooth.local_poly("time", "4D", at=at)
    xr.testing.assert_identical(result["child/t"], data.t.smooth.local_poly("time", "4D", at=at))


def test_weights_may_be_boolean_or_nan_and_in_any_dimension_order(stored, dataset, rng):
    good = dataset.t.copy(data=rng.random((3, 20)) > 0.3)
    for weights in (good, good.T, good.where(good), good.astype("uint8")):
        result = dataset.t.smooth.local_poly("time", "4D", weights=stored(weights, 7))
        assert_exact(result, dataset.t, "time", 4, x=np.arange(20), weights=good)


def test_a_stacked_dimension_beside_the_smoothed_one(stored, dataset):
    data = stored(dataset.t.expand_dims(run=[1, 2]), 7)
    result = data.stack(cell=["run", "site"]).smooth.local_poly("time", "4D")
    expected = data.smooth.local_poly("time", "4D").stack(cell=["run", "site"])
    xr.testing.assert_allclose(result, expected)


def test_no_series(stored, dataset):
    result = stored(dataset.t[:0]).smooth.local_poly("time", "4D")
    assert result.values.shape == (0, 20)


def test_signed_angles_are_not_left_outside_their_valid_range(series):
    """Readers such as netCDF4 mask what lies outside it."""
    data = series([-10, -20, 10, -30, -20], valid_range=[-180, 180])
    result = data.smooth.gaussian("x", 1, circular=360)
    low, high = result.attrs.get("valid_range", [0, 360])
    assert ((result >= low) & (result <= high)).all()


def test_a_rate_without_units_says_what_it_is_per():
    time = xr.date_range("2001", periods=60)
    level = xr.DataArray(np.sin(np.arange(60.0) ** 2), {"time": time}, name="level")
    assert level.smooth.trend("time").slope.long_name == "linear trend of level, per day"
    rate = level.smooth.local_poly("time", "9D", deriv=1, datetime_unit="decade")
    assert rate.long_name == "derivative of level along time, per decade"
    measured = level.assign_attrs(units="m").smooth.trend("time").slope
    assert measured.long_name == "linear trend of level"
