"""Check that an installed copy is complete and fits a parabola, in memory and on Dask."""

import sys
from pathlib import Path

import numpy as np
import xarray as xr

import xsmooth

package = Path(xsmooth.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / "py.typed").exists()

time = xr.date_range("2000", periods=100)
parabola = xr.DataArray(np.arange(100.0) ** 2, {"time": time})
for data in (parabola, parabola.chunk(time=7)):
    result = data.smooth.local_poly("time", "15D", degree=2)
    np.testing.assert_allclose(result, parabola, atol=1e-6)
print(f"xsmooth works from {package}")
