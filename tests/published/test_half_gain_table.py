"""The manual's table from bandwidth to period, measured with waves."""

import re
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from reference import KERNELS

PAGE = (Path(__file__).parents[2] / "docs/filters.md").read_text("utf-8")
TABLE = dict(re.findall(r"^\| `(\w+)` \| ([\d. |]+) \|$", PAGE, re.MULTILINE))
BANDWIDTH = 200.5


@pytest.mark.parametrize("degree", range(6))
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_gain_passes_one_half_within_the_rounding(kernel, degree):
    factor, x = float(TABLE[kernel].split("|")[degree // 2]), np.arange(-3300.0, 3301)
    periods = BANDWIDTH * (factor + np.array([[-0.0055], [0.0055]]))
    waves = xr.DataArray(np.cos(2 * np.pi * x / periods), {"x": x}, ["period", "x"])
    shorter, longer = waves.smooth.local_poly("x", BANDWIDTH, kernel=kernel, degree=degree, at=0)
    assert shorter < 0.5 < longer
