"""One huge outlier must not set the noise floor of a robust fit, in any geometry."""

import numpy as np
import pytest
import xarray as xr

import xsmooth  # noqa: F401

GEOMETRIES = pytest.mark.parametrize("dims", [["x"], ["y", "x"]], ids=["axis", "map"])


def noise_with_outlier(rng, dims):
    shape = (30, 30) if len(dims) == 2 else (900,)
    clean = xr.DataArray(
        rng.normal(size=shape), {d: np.arange(float(n)) for d, n in zip(dims, shape, strict=True)}
    )
    spoilt = clean.copy()
    spoilt.values.flat[465] = 1e20
    return clean, spoilt, dims if len(dims) == 2 else dims[0]


@GEOMETRIES
def test_standard_error_ignores_a_rejected_outlier(rng, dims):
    clean, spoilt, dim = noise_with_outlier(rng, dims)
    bandwidth = 4.0 if len(dims) == 2 else 20.0
    expected, found = (
        one.smooth.fit(dim, bandwidth, iterations=6, noise="white") for one in (clean, spoilt)
    )
    assert found.robustness_weight.values.flat[465] == 0
    assert 0.15 < found.stderr.median() < 0.25
    np.testing.assert_allclose(found.stderr, expected.stderr, rtol=0.1)


@GEOMETRIES
def test_a_rejected_outlier_does_not_make_the_data_look_noiseless(rng, dims):
    _, spoilt, dim = noise_with_outlier(rng, dims)
    chosen = spoilt.smooth.select_bandwidth(
        dim, candidates=[5.0, 8.0], iterations=6, noise="white", per_series=True
    )
    assert np.isfinite(chosen.score).all()
