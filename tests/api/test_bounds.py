"""`bounds` clips estimates and bands."""

import numpy as np
import pytest
import xarray as xr

pytestmark = pytest.mark.filterwarnings("ignore:phi is at its cap")


@pytest.fixture
def ice(stored):
    time = xr.date_range("2001", periods=146, freq="5D")
    cover = (50 + 150 * np.cos(np.arange(146) * 2 * np.pi / 73)).clip(0, 100).astype("f4")
    return stored(xr.DataArray(cover, {"time": time}, name="ice"), 80)


@pytest.mark.parametrize(
    "call",
    [
        lambda s, **k: s.local_poly("time", "60D", degree=2, **k),
        lambda s, **k: s.lowess("time", 0.2, degree=2, iterations=0, **k),
        lambda s, **k: s.savgol("time", 21, 2, **k),
        lambda s, **k: s.climatology("time", "60D", degree=2, **k),
        lambda s, **k: s.local_regression("time", "2 years", harmonics=1, **k).estimate,
        lambda s, **k: s.fit("time", "60D", degree=2, **k)[
            ["estimate", "lower", "upper"]
        ].to_dataarray(),
    ],
)
def test_estimates_are_clipped(ice, call):
    free = call(ice.smooth).compute()
    assert free.min() < 0 < 100 < free.max()
    for bounds in (0, 100), (None, 100):
        found = call(ice.smooth, bounds=bounds)
        assert found.dtype == np.float32
        assert (found.chunks is None) == (ice.chunks is None)
        np.testing.assert_array_equal(found, free.clip(*bounds))


def test_bounds_by_variable(ice):
    both = xr.Dataset({"ice": ice, "other": ice})
    found = both.smooth.savgol("time", 21, 2, bounds={"ice": (0, 100)})
    assert found.ice.max() == 100 < found.other.max()


def test_bounds_are_converted_to_the_units_of_the_data(ice):
    units = pytest.importorskip("pint").UnitRegistry()
    thickness = ice.copy(data=units.Quantity(ice.values, "cm"))
    found = thickness.smooth.savgol("time", 21, 2, bounds=(0, 1 * units.m))
    assert found.data.max() == 100 * units.cm


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"bounds": 0}, "low, high"),
        ({"bounds": (1, 0)}, "low, high"),
        ({"bounds": (np.nan, 0)}, "low, high"),
        ({"bounds": ("a", None)}, "low, high"),
        ({"bounds": (0, 1), "deriv": 1}, "derivative"),
        ({"bounds": (0, 1), "circular": 360}, "angles"),
    ],
)
def test_bounds_that_mean_nothing_are_refused(ice, keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ice.smooth.local_poly("time", "60D", **keywords)
