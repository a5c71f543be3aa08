"""Files in and out on real schedulers, and what goes wrong on them."""

import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

import xsmooth

from reference import assert_exact


@pytest.fixture
def data(rng):
    values = rng.normal(size=(120, 6, 8))
    values[:, 0, 0] = values[rng.random(values.shape) < 0.01] = np.nan
    days = xr.date_range("2001", periods=120, calendar="noleap")
    return xr.DataArray(values, {"time": days}, ["time", "y", "x"], name="t")


def family(data):
    smooth = data.smooth
    return xr.Dataset(
        {
            "plain": smooth.local_poly("time", "9D", degree=2),
            "weighted": smooth.local_poly("time", "9D", weights=abs(data), fill_gaps=True),
            "own_kernel": smooth.local_poly("time", "9D", kernel=lambda u: 2 - u, period="120D"),
            "lowess": smooth.lowess("time", neighbors=15),
            "savgol": smooth.savgol("time", 11, 2, deriv=1),
            "running": smooth.running_mean("time", 10),
            "angles": smooth.gaussian("time", "2D", circular=10),
            "tracks": smooth.local_poly("time", 5, use_coordinate=abs(data).cumsum("time")),
            "moved": smooth.knn("time", 5, at={"day": data.time.values[[50, 3, 90]]}),
        }
    )


@pytest.mark.parametrize("scheduler", ["threads", "processes", "client"])
def test_every_scheduler_gives_the_in_memory_result(request, data, scheduler):
    scheduler = request.getfixturevalue("client") if scheduler == "client" else scheduler
    result = family(data.chunk(time=50)).compute(scheduler=scheduler, num_workers=2)
    xr.testing.assert_allclose(result, family(data), rtol=0, atol=1e-9)


@pytest.mark.parametrize("steps", [1, 50])
def test_zarr_to_zarr(client, data, tmp_path, steps):
    data.chunk(time=steps).to_zarr(tmp_path / "in", consolidated=False)
    opened = xr.open_zarr(tmp_path / "in", consolidated=False)
    opened.smooth.local_poly("time", "9D").to_zarr(tmp_path / "out", consolidated=False)
    result = xr.open_zarr(tmp_path / "out", consolidated=False)
    assert result.t.chunks == opened.t.chunks
    assert_exact(result.t, data, "time", 9, x=np.arange(120), series=3)


@pytest.mark.parametrize("steps", [1, 50])
def test_new_targets_go_to_zarr_as_they_are(client, data, tmp_path, steps):
    result = data.chunk(time=steps).smooth.local_poly("time", "9D", at=data.time.values[::7])
    result.to_zarr(tmp_path / "out", consolidated=False)
    stored = xr.open_zarr(tmp_path / "out", consolidated=False).t
    assert_exact(stored, data, "time", 9, x=np.arange(120), at=np.arange(0, 120, 7), series=3)


def test_many_netcdf_files_to_one(client, data, tmp_path):
    for month, part in data.groupby("time.month"):
        part.to_netcdf(tmp_path / f"in{month}.nc")
    with xr.open_mfdataset(sorted(tmp_path.glob("in*.nc"))) as opened:
        opened.smooth.local_poly("time", "40D").to_netcdf(tmp_path / "out.nc")
    result = xr.load_dataarray(tmp_path / "out.nc")
    assert_exact(result, data, "time", 40, x=np.arange(120), series=3)


@pytest.mark.parametrize("scheduler", ["threads", "client"])
@pytest.mark.parametrize("bad", [-1, np.inf])
def test_a_bad_lazy_weight_reaches_the_user_with_its_cause(request, data, scheduler, bad):
    scheduler = request.getfixturevalue("client") if scheduler == "client" else scheduler
    weights = xr.ones_like(data)
    weights[77, 3, 3] = bad
    result = data.chunk(time=50).smooth.local_poly("time", "9D", weights=weights.chunk(time=30))
    with pytest.raises(ValueError, match="weights.*negative"):
        result.compute(scheduler=scheduler)


def test_a_worker_killed_mid_run(client, data, tmp_path):
    marker = tmp_path / "killed"

    def die_once(block, block_id=None):
        if block_id[0] == 6 and not marker.exists():
            marker.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.01)
        return block

    lazy = data.chunk(time=10)
    lazy = lazy.copy(data=lazy.data.map_blocks(die_once, meta=lazy.data._meta))
    result = lazy.smooth.local_poly("time", "9D").compute(scheduler=client)
    assert int(marker.read_text()) not in client.run(os.getpid).values()
    assert_allclose(result, data.smooth.local_poly("time", "9D"), atol=1e-9)


COLD_START = """
import sys
import distributed, numpy as np, xarray as xr, xsmooth

def smooth():
    assert xsmooth.__file__.startswith(sys.argv[1])
    ramp = xr.DataArray(np.arange(40.0), dims="x").where(lambda x: x != 7)
    return ramp.smooth.local_poly("x", 4, fill_gaps=True).values

if __name__ == "__main__":
    with distributed.Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as client:
        results = client.gather(
            [client.submit(smooth, workers=[w], pure=False) for w in client.nthreads()]
        )
    np.testing.assert_allclose(results, [np.arange(40)] * 2, atol=1e-9)
"""


def test_workers_start_together_on_a_cold_cache_and_a_read_only_install(tmp_path):
    pytest.importorskip("distributed")
    site, home = tmp_path / "site", tmp_path / "home"
    package = Path(xsmooth.__file__).parent
    shutil.copytree(package, site / "xsmooth", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the cache folder's place stops even root, whom permissions do not.
    for module in list(site.rglob("__init__.py")):
        (module.parent / "__pycache__").touch()
    (tmp_path / "cold.py").write_text(COLD_START)
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    env |= {"PYTHONPATH": str(site), "HOME": str(home), "XDG_CACHE_HOME": str(home)}
    command = [sys.executable, "cold.py", str(site)]
    run = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert not list(site.rglob("*.nbi"))


def test_concurrent_calls_are_right_and_leave_blas_as_it_was(rng):
    data = xr.DataArray(rng.normal(size=(400, 1500)), dims=["x", "cell"])
    data[rng.integers(400, size=300), rng.integers(1500, size=300)] = np.nan

    def smooth(bandwidth):
        source = data.chunk(x=150) if bandwidth % 2 else data
        return source.smooth.local_poly("x", bandwidth).values

    expected = [smooth(bandwidth) for bandwidth in range(4, 16)]
    with threadpool_limits(3, "blas"), dask.config.set(num_workers=2):
        before = threadpool_info()
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(smooth, range(4, 16)))
        assert threadpool_info() == before
    assert_allclose(results, expected, atol=1e-12)
