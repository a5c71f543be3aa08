"""The defaults on correlated noise: a few lines of the table in benchmarks/simulations.py."""

import numpy as np
import pytest
import xarray as xr

from dense import ar1_noise


@pytest.mark.filterwarnings("ignore:phi is at its cap")
@pytest.mark.parametrize(
    ("length", "phi", "gaps", "coverage", "errors"),
    [
        (1000, 0.0, 0.0, (0.93, 0.97), (1.4, 1.45)),
        (1000, 0.8, 0.25, (0.93, 0.97), (1.4, 1.45)),
        (150, 0.4, 0.25, (0.90, 0.99), (1.6, 1.8)),
        (150, 0.8, 0.0, (0.90, 0.99), (1.6, 1.8)),
    ],
)
def test_bands_cover_and_choices_are_near_the_best(rng, length, phi, gaps, coverage, errors):
    truth, shape = 2 * np.sin(np.linspace(0, 4 * np.pi, length)), (200, length)
    curve = xr.DataArray(np.where(rng.random(shape) < gaps, np.nan, truth), dims=("s", "x"))
    data = curve + ar1_noise(rng, phi, shape)

    def error(bandwidth):
        return np.nanmean((data.smooth.local_poly("x", bandwidth) - curve) ** 2)

    chosen = data.smooth.select_bandwidth("x").bandwidth
    each = data.smooth.select_bandwidth("x", per_series=True)
    best = min(map(error, each.candidate[2:]))
    assert error(chosen) <= errors[0] * best
    assert error(each.bandwidth) <= errors[1] * best

    def missed(**options):
        fit = data.smooth.fit("x", chosen, **options)
        smoothed = curve.smooth.local_poly("x", chosen, deriv=options.get("deriv", 0))
        return ((smoothed < fit.lower) | (smoothed > fit.upper)).where(curve.notnull())

    for deriv in (0, 1):
        assert coverage[0] <= 1 - missed(deriv=deriv).mean() <= coverage[1]
    whole = 1 - missed(interval="simultaneous").max("x").mean()
    assert whole >= 0.90
    assert whole <= 0.99 or length < 1000  # Only long series have an upper target.
