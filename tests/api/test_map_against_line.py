"""A map of one row is a line, so every method that takes both must give the same on both."""

import inspect

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import xsmooth

from methods import METHODS
from reference import KERNELS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LENGTH = 40


@st.composite
def lines(draw):
    """Two series, and their weights or None."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    x = np.arange(LENGTH) + draw(st.sampled_from([0, 0.3])) * rng.uniform(-1, 1, LENGTH)
    values = np.sin(x / 6) + 0.3 * rng.standard_t(3, (2, LENGTH))
    values[rng.random(values.shape) < draw(st.sampled_from([0, 0.15]))] = np.nan
    if draw(st.booleans()):
        values[0, rng.integers(LENGTH)] = 1e20
    line = xr.DataArray(values, {"x": x}, ["series", "x"])
    weights = xr.DataArray(rng.uniform(0.5, 2, LENGTH) * (rng.random(LENGTH) > 0.05), dims="x")
    return line, draw(st.sampled_from([None, weights]))


@st.composite
def keywords(draw, name):
    options = {
        "degree": draw(st.integers(0, 3)),
        "kernel": draw(st.sampled_from(list(KERNELS))),
        "iterations": draw(st.sampled_from([0, 1, 4])),
    }
    taken = inspect.signature(getattr(xsmooth, name)).parameters
    options = {key: value for key, value in options.items() if key in taken}
    if options.get("degree"):
        options["deriv"] = draw(st.integers(0, options["degree"]))
    if name == "select_bandwidth":
        criterion = draw(st.sampled_from(["gcv", "aicc", "loo"]))
        return options | {"criterion": criterion, "candidates": [6, 11, 30], "per_series": True}
    if name != "equivalent_kernel":
        options["fill_gaps"] = draw(st.booleans())
    return options | {"extrapolate": draw(st.booleans())}


def on_a_map(method, line, steps, options):
    """The method's result on the line as a map of one row, without that row's labels."""
    options = dict(options)
    if "deriv" in options:
        options["deriv"] = {"x": options["deriv"]}
    if method.name == "equivalent_kernel":
        options["at"] = {"x": line.x.values[[LENGTH // 2]]}
    result = method(line.expand_dims(y=[0.0], axis=1), ["y", "x"], steps, **options)
    return result.isel(y=0, missing_dims="ignore")


def fields(result):
    return dict(result.data_vars) if isinstance(result, xr.Dataset) else {"values": result}


def rounding(values):
    """Where huge terms cancel, their rounding is left; the neighbours show how large they were."""
    if "x" not in values.dims:
        return 0
    return 1e-13 * ndimage.maximum_filter1d(abs(values).fillna(0), 7, values.get_axis_num("x"))


@pytest.mark.parametrize(
    "method", [method for method in METHODS if method.several_dims], ids=lambda method: method.name
)
@given(record=lines(), steps=st.integers(7, 15), draws=st.data())
def test_a_map_of_one_row_gives_what_the_line_does(method, record, steps, draws):
    line, weights = record
    options = draws.draw(keywords(method.name)) | {"weights": weights}
    expected = fields(method(line, "x", steps, **options))
    found = fields(on_a_map(method, line, steps, options))
    assert list(found) == list(expected)
    for name, values in expected.items():
        assert found[name].dims == values.dims, name
        close = np.isclose(found[name], values, 1e-7, 1e-9 + rounding(values), equal_nan=True)
        assert close.all(), f"{name}: {found[name].values[~close]} != {values.values[~close]}"
