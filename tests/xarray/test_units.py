"""Arguments and results whose units are not the coordinate's own."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose


@pytest.fixture
def quantity():
    return pytest.importorskip("pint").UnitRegistry().Quantity


@pytest.fixture
def height(rng, stored):
    x = ("x", np.arange(20.0), {"units": "km"})
    data = xr.DataArray(rng.normal(size=(2, 20)), {"x": x}, ("s", "x"), "ssh", {"units": "m"})
    return stored(data, 7)


@pytest.mark.parametrize("pint", [False, True])
def test_bandwidths_and_targets_are_converted(height, quantity, pint):
    def metres(values, dim):
        if pint:
            return xr.DataArray(quantity(np.array(values), "m"), dims=dim)
        return xr.DataArray(values, dims=dim, attrs={"units": "m"})

    result = height.smooth.local_poly("x", metres([4000, 4000], "s"), at=metres([2500, 9000], "x"))
    xr.testing.assert_allclose(result, height.smooth.local_poly("x", 4, at=[2.5, 9]))


def test_a_bandwidth_shaped_after_the_data_is_in_the_coordinates_units(height):
    result = height.smooth.local_poly("x", xr.full_like(height, 4))
    xr.testing.assert_allclose(result, height.smooth.local_poly("x", 4))


def test_other_kinds_of_units_are_refused(height, quantity):
    with pytest.raises(ValueError, match="at is in second"):
        height.smooth.local_poly("x", 4, at=quantity(np.arange(3.0), "s"))


@pytest.mark.parametrize("unit", ["h", "month", "quarter", "year", "decade", "century"])
def test_pint_slopes_per_any_unit_of_time(quantity, unit):
    data = xr.DataArray(
        quantity(np.arange(9.0), "degC"), {"time": xr.date_range("2001", periods=9)}
    )
    slope = data.smooth.local_poly("time", "3D", deriv=1, datetime_unit=unit)
    assert_allclose(slope.data.m_as("K / day"), 1, rtol=3e-5)  # Pint's year has 365.25 days.


@pytest.mark.parametrize(
    ("units", "expected"),
    [("m s-1", "m / (m / s)"), ("degrees_north", "m / degree"), ("degree_Celsius", "m / K")],
)
def test_pint_slopes_by_coordinates_in_cf_units(quantity, units, expected):
    x = ("x", np.arange(9.0), {"units": units})
    data = xr.DataArray(quantity(2 * np.arange(9.0), "m"), {"x": x}, "x")
    assert_allclose(data.smooth.local_poly("x", 3, deriv=1).data.m_as(expected), 2)
    data.x.attrs["units"] = "level"
    with pytest.raises(ValueError, match="pint does not know"):
        data.smooth.local_poly("x", 3, deriv=1)


def test_an_empty_selection_of_cftime_dates_is_still_a_time_axis(stored):
    time = xr.date_range("2001", periods=5, calendar="noleap")
    empty = stored(xr.DataArray(np.zeros(5), {"time": time}).sel(time=slice("2005", None)))
    assert empty.smooth.local_poly("time", "3D").values.shape == (0,)
    assert empty.smooth.local_poly("time", "3D", at=time[:2]).isnull().values.tolist() == [True] * 2


def test_integers_beyond_floats_are_refused(height):
    with pytest.raises(ValueError, match="degree="):
        height.smooth.local_poly("x", 4, degree=10**400)
