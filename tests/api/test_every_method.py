"""What holds for every row of the table of methods."""

from contextlib import nullcontext

import numpy as np
import pytest
import xarray as xr

import xsmooth

from methods import METHODS, NARROW, WIDE

pytestmark = pytest.mark.filterwarnings("ignore:the chosen bandwidth")


def test_the_table_has_every_public_method_once():
    apart = "SmoothAccessor", "fdr", "curl", "divergence"  # They smooth no single array.
    public = [name for name in xsmooth.__all__ if name not in apart]
    assert sorted(method.name for method in METHODS) == sorted(public)


@pytest.mark.parametrize("steps", [NARROW, WIDE])
@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_lazy_data_stays_lazy_and_gives_the_same(method, steps, rng, computes):
    days = xr.date_range("2001", periods=800)
    data = xr.DataArray(rng.normal(size=(800, 3)), {"time": days, "x": np.arange(3.0)})
    data[100:103, 1] = np.nan
    expected, lazy = method(data, "time", steps), method(data.chunk(time=300, x=2), "time", steps)
    assert computes.count == 0
    xr.testing.assert_allclose(lazy.compute(), expected, rtol=1e-9, atol=1e-9)
    same_shape = isinstance(expected, xr.DataArray) and expected.sizes == data.sizes
    assert same_shape == method.keeps_shape


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_only_methods_that_need_dates_refuse_numbers(method, rng):
    data = xr.DataArray(rng.normal(size=50), {"x": np.arange(50.0)})
    with pytest.raises(TypeError, match="dates") if method.needs_dates else nullcontext():
        method(data, "x")
