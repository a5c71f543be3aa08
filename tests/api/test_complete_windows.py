"""A running mean's window is complete by the sampling around it."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

HOURS = 60.0 * np.arange(24 * 20)


def logged(minutes, late=0):
    """A daily cycle about 10."""
    time = np.datetime64("2020-01-01") + ((minutes + late) * 60).astype("m8[s]")
    return xr.DataArray(10 + 6 * np.sin(2 * np.pi * minutes / 1440), {"time": time})


@pytest.mark.parametrize("align", ["center", "trailing"])
@pytest.mark.parametrize("late", [7, -20])
def test_a_late_stamp_hides_no_absent_rows(stored, align, late):
    kept = np.r_[:200, 296:400, 401:480]
    da = logged(HOURS, late * (np.arange(480) == 50))[kept]
    found = stored(da, 100).smooth.running_mean("time", "24h", align=align)
    holed = logged(HOURS).where(np.isin(np.arange(480), kept))
    assert_allclose(found, holed.smooth.running_mean("time", 24, align=align)[kept])
    assert_allclose(found.dropna("time"), 10)


@pytest.mark.parametrize(("step", "days"), [(20, 2), (20, 10), (45, 10), (180, 10)])
def test_a_change_of_rate_is_no_gap(stored, step, days):
    minutes = np.r_[HOURS[:240], 14400 + np.arange(0, 1440 * days, step)]
    found = stored(logged(minutes), 100).smooth.running_mean("time", "24h")
    assert_array_equal(found.notnull(), (minutes >= 720) & (minutes <= minutes[-1] - 720))
    assert_allclose(found[np.abs(minutes - 14400) > 720].dropna("time"), 10)


def test_one_absent_row_counts_at_either_rate(stored):
    minutes = np.r_[HOURS[:240], 14400 + np.arange(0, 14400, 20)]
    absent, minutes = minutes[[100, 260]], np.delete(minutes, [100, 260])
    found = stored(logged(minutes), 100).smooth.running_mean("time", "24h")
    inside = (minutes >= 720) & (minutes <= minutes[-1] - 720)
    assert_array_equal(found.notnull(), inside & (np.abs(minutes[:, None] - absent) > 720).all(1))


def test_random_times_lack_nothing_but_an_outage(stored, rng):
    minutes = rng.exponential(30, 1000).cumsum()
    minutes[500:] += 5760
    found = stored(logged(minutes), 300).smooth.running_mean("time", "24h")
    to_an_end = np.abs(minutes[:, None] - minutes[[0, 499, 500, -1]]).min(axis=1)
    assert found[to_an_end < 600].isnull().all()
    assert found[to_an_end > 720].notnull().all()


@pytest.mark.filterwarnings("error")
def test_an_axis_that_leaves_few_windows_complete_is_pointed_out(stored):
    scenes = stored(logged(HOURS)[np.arange(480) % 20 != 9], 100)
    with pytest.warns(UserWarning, match="rows are absent.*min_periods"):
        scenes.smooth.running_mean("time", "24h")
    assert scenes.smooth.running_mean("time", "24h", min_periods=10).notnull().all()
    assert scenes.smooth.running_mean("time", "6h").notnull().mean() > 0.5
