"""One huge outlier must not set the noise floor of a robust fit, in any geometry."""

import numpy as np
import pytest
import xarray as xr

from xsmooth._stats.robustness import robustness_weights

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


@pytest.mark.parametrize("length", [1, 2, 7, 16, 17, 100, 1001, 4000])
def test_the_scale_is_six_times_the_exact_median_residual(rng, length):
    ties, huge = rng.integers(1, 4, length), np.where(rng.random(length) < 0.1, 1e4, 1)
    kinds = rng.normal(size=length), rng.standard_cauchy(length), ties, huge * rng.random(length)
    residuals = np.array(kinds * 2, float)
    residuals[4:, 1:][rng.random((4, length - 1)) < 0.3] = np.nan
    weights = robustness_weights(residuals, lambda _: np.zeros(residuals.shape), 1)
    ratios = residuals / (6 * np.nanmedian(abs(residuals), axis=1, keepdims=True))
    expected = np.nan_to_num((1 - ratios**2).clip(0) ** 2, nan=1)
    np.testing.assert_allclose(weights, expected, rtol=0, atol=1e-9)
