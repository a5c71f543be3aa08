"""One long series on an even axis, whose positions are never written out and which is folded."""

import tracemalloc

import numpy as np
import pytest
import xarray as xr

from xsmooth._model.arrange import is_even
from xsmooth._xarray.coordinate_values import CoordinateValues

CALLS = {
    "line": lambda data: data.smooth.local_poly("time", "20min"),
    "slope": lambda data: data.smooth.local_poly("time", "20min", degree=2, deriv=1),
    "filled": lambda data: data.smooth.local_poly("time", "20min", fill_gaps=True),
    "trailing": lambda data: data.smooth.local_poly("time", "20min", align="trailing"),
    "weighted": lambda data: data.smooth.local_poly("time", "9min", weights=abs(data).fillna(0)),
    "savgol": lambda data: data.smooth.savgol("time", 11, 2),
    "angles": lambda data: data.smooth.local_poly("time", "20min", circular=100, deriv=1),
    "periodic": lambda data: data.smooth.local_poly("time", "20min", period="33333min"),
    "periodic filter": lambda data: data.smooth.lowpass("time", "20min", period="33333min"),
    "periodic spread": lambda data: data.smooth.std("time", "20min", period="33333min"),
    "wide": lambda data: data.smooth.local_poly("time", "400min"),
    "steps": lambda data: data.smooth.running_mean("time", 10),
    "duration": lambda data: data.smooth.running_mean("time", "450s", align="trailing"),
    "lowpass": lambda data: data.smooth.lowpass("time", "20min", ends="reflect"),
    "convolve": lambda data: data.smooth.convolve("time", [1, 2, -4]),
}


def record(length, series=1):
    values = np.random.default_rng(0).normal(size=(length, series))
    time = xr.date_range("2001", periods=length, freq="min")
    return xr.DataArray(values, {"time": time}, ("time", "station"))


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("name", CALLS)
def test_folds_agree_with_short_chunks(name, direction):
    data = record(33_333, 2)[::direction]
    data[::997, 0] = data[1990:2040, 1] = np.nan
    expected = CALLS[name](data.chunk(time=3500)).compute()
    np.testing.assert_allclose(CALLS[name](data), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("gap", [0, 500])
@pytest.mark.parametrize("options", [{}, {"kernel": "gaussian"}, {"align": "trailing"}])
def test_folds_keep_their_neighbours(options, gap, monkeypatch):
    data = record(20_000)
    data[5000 : 5000 + gap] = np.nan
    result = data.smooth.local_poly("time", neighbors=30, **options)
    monkeypatch.setattr("xsmooth._numba.axis.blocks._FOLD", data.size)
    expected = data.smooth.local_poly("time", neighbors=30, **options)
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize("name", ["line", "steps", "duration", "lowpass"])
def test_the_positions_take_no_memory(name):
    data = record(2_000_000)
    CALLS[name](data[:600_000])  # Keep the compiler's memory out of the count.
    tracemalloc.start()
    CALLS[name](data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.9 * data.nbytes


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "u4", "u8", "M8[s]", "M8[ns]", "m8[D]"])
@pytest.mark.parametrize("place", [0, 1, 65_535, 65_536, 69_999])
def test_one_stray_value_makes_an_axis_uneven(dtype, place):
    values = 3 * np.arange(70_000)
    assert CoordinateValues(values[::-1].astype(dtype)).is_even(0)
    values[place] += 1
    assert not CoordinateValues(values.astype(dtype)).is_even(0)


@pytest.mark.parametrize("values", [[0, np.nan, 2], [0, np.inf, 2], [0, 1, np.inf], [1, 1], [1]])
def test_missing_or_equal_values_are_not_even(values):
    assert not is_even(np.array(values, float), 0.1)
