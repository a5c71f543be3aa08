"""A short coordinate is read once for many calls, which must not show."""

import numpy as np
import pytest
import xarray as xr


@pytest.fixture
def profile():
    return xr.DataArray(np.arange(40.0) ** 2, {"depth": ("z", np.arange(40.0))}, ["z"])


def slope(data, bandwidth=4):
    return data.smooth.local_poly("z", bandwidth, deriv=1, use_coordinate="depth")


def test_a_coordinate_that_is_changed_in_place_is_read_again(profile):
    before = slope(profile)
    profile.depth.values[:] /= 2
    np.testing.assert_allclose(slope(profile)[10:30], 2 * before[10:30])


def test_other_units_are_read_again(profile):
    profile.depth.attrs["units"] = "m"
    in_metres = slope(profile, "8000m")
    profile.depth.attrs["units"] = "km"
    xr.testing.assert_equal(slope(profile, "8000m"), slope(profile, 8))
    assert not np.allclose(slope(profile, 8), in_metres)


def test_each_call_warns(profile):
    for _ in range(2):
        with pytest.warns(UserWarning, match="so few samples"):
            profile.smooth.local_poly("z", 1)


def test_true_is_not_taken_for_one(profile):
    profile.smooth.gaussian("z", 1)
    with pytest.raises(TypeError, match="not understood"):
        profile.smooth.gaussian("z", True)
