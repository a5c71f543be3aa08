"""`fdr`, against SciPy."""

import numpy as np
import pytest
import xarray as xr
from scipy.stats import false_discovery_control

import xsmooth


@pytest.fixture
def pvalues(rng):
    values = (rng.random((4, 5, 6)) ** 4).round(3)  # With ties and zeros.
    return xr.DataArray(values, {"y": np.arange(5)}, ("t", "y", "x"), "pvalue")


def test_all_dimensions_and_no_count_of_the_missing(pvalues, stored):
    pvalues = pvalues.where(pvalues.y != 2)
    expected, known = pvalues.values.copy(), pvalues.notnull().values
    expected[known] = false_discovery_control(expected[known])
    xr.testing.assert_allclose(xsmooth.fdr(stored(pvalues)), pvalues.copy(data=expected))


def test_some_dimensions(pvalues, stored):
    found = xsmooth.fdr(stored(pvalues), "y")
    np.testing.assert_allclose(found, false_discovery_control(pvalues, axis=1))
    found = xsmooth.fdr(stored(pvalues), ["x", "t"])[:, 3].values
    np.testing.assert_allclose(found.ravel(), false_discovery_control(pvalues[:, 3], axis=None))


def test_lazy_stays_lazy(pvalues, computes):
    lazy = pvalues.astype("f4").chunk(t=3, x=2)
    found = xsmooth.fdr(lazy, "x")
    assert computes.count == 0 and found.chunks == lazy.chunks
    assert found.dtype == found.compute().dtype == "f4"


def test_one_test_or_none(pvalues, stored):
    for few in pvalues[0, 0, 0], pvalues[:0], pvalues * np.nan:
        xr.testing.assert_equal(xsmooth.fdr(stored(few)), few)


def test_bad_input(pvalues):
    with pytest.raises(ValueError, match="between 0 and 1"):
        xsmooth.fdr(pvalues + 1)
    with pytest.raises(ValueError, match="dimensions"):
        xsmooth.fdr(pvalues, "z")
    with pytest.raises(TypeError, match=r"\.pvalue"):
        xsmooth.fdr(pvalues.to_dataset())
    with pytest.raises(TypeError, match="real numbers"):
        xsmooth.fdr(pvalues < 0.05)
