"""Every method from a Zarr store, on worker processes."""

import numpy as np
import xarray as xr


def test_zarr_on_a_cluster(rng, client, tmp_path):
    time = xr.date_range("2001", periods=1100, calendar="noleap")
    data = xr.DataArray(rng.normal(size=(1100, 6)), {"time": time}, ("time", "x"), name="tas")
    data.chunk(time=300, x=4).to_zarr(tmp_path / "in.zarr", consolidated=False)

    def results(tas):
        fit = tas.smooth.local_regression("time", "200D", terms=tas.mean("x"), harmonics=1)
        return fit.assign(
            density=tas.smooth.kde("time", at=np.linspace(-4, 4, 33)),
            running=tas.smooth.quantile("time", "9D", q=[0.1, 0.9]),
            anomaly=tas.smooth.anomalies(q=[0.1, 0.9]),
        )

    lazy = results(xr.open_zarr(tmp_path / "in.zarr", consolidated=False).tas)
    lazy.drop_vars("term").to_zarr(tmp_path / "out.zarr", consolidated=False)
    written = xr.open_zarr(tmp_path / "out.zarr", consolidated=False)
    xr.testing.assert_allclose(written, results(data).drop_vars("term"), atol=1e-9)
