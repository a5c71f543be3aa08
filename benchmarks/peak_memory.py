"""Run one call from Zarr to Zarr in this fresh process, and print what it took as JSON.

`out_of_core.py` runs it once for each figure, since a process never forgets its peak.
"""

import argparse
import json
import os
import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import dask
import numpy as np
import xarray as xr

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from methods import METHODS

STEPS = 15


def pipeline(cube: xr.DataArray) -> xr.DataArray:
    return cube.smooth.anomalies("time", "15D").smooth.local_poly("time", "45D").std("time")


#: Every public method, and a chain of them.
CALLS: dict[str, Callable[[xr.DataArray], Any]] = {
    **{one.name: lambda cube, one=one: one(cube, "time", STEPS) for one in METHODS},
    "pipeline": pipeline,
}
OTHERS: dict[str, Callable[[xr.DataArray], Any]] = {
    "maximum": lambda cube: cube.smooth.local_poly("time", "60D").max(),
    "stderr of fit": lambda cube: CALLS["fit"](cube)["stderr"],
}


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def as_dataset(result: Any) -> xr.Dataset:
    return result if isinstance(result, xr.Dataset) else result.to_dataset(name="result")


def check_some_series(call: Callable[..., Any], cube: xr.DataArray, written: xr.Dataset) -> None:
    """Against the same call in memory, for the results that there are for each series."""
    cells = {"y": [-1], "x": [0, -1]}
    expected = as_dataset(call(cube.isel(cells).compute()))
    for name, variable in written.data_vars.items():
        if "y" in variable.dims:
            np.testing.assert_allclose(variable.isel(cells), expected[name], rtol=1e-3, atol=1e-4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("call", choices=CALLS | OTHERS)
    parser.add_argument("store")
    parser.add_argument("scheduler", choices=["threads", "cluster"])
    parser.add_argument("--deferred", action="store_true", help="write with compute=False")
    options = parser.parse_args()
    call = (CALLS | OTHERS)[options.call]
    warnings.simplefilter("ignore", UserWarning)
    with ExitStack() as stack:
        output = Path(stack.enter_context(tempfile.TemporaryDirectory()), "output.zarr")
        stack.enter_context(dask.config.set(num_workers=2))
        client = None
        if options.scheduler == "cluster":
            from distributed import Client

            workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1.5GB"}
            client = stack.enter_context(Client(**workers, dashboard_address="127.0.0.1:0"))
            pids = set(client.run(os.getpid).values())
        cube = xr.open_zarr(options.store, consolidated=False)["field"]
        start = time.perf_counter()
        result = as_dataset(call(cube))
        encoding = {name: {"compressors": None} for name in result.data_vars}
        writing = result.to_zarr(
            output, consolidated=False, encoding=encoding, compute=not options.deferred
        )
        if options.deferred:
            writing.compute()
        found = {
            "seconds": time.perf_counter() - start,
            "peak": max(client.run(peak_megabytes).values()) if client else peak_megabytes(),
            "restarts": len(pids - set(client.run(os.getpid).values())) if client else 0,
        }
        check_some_series(call, cube, xr.open_zarr(output, consolidated=False))
    print(json.dumps(found))


if __name__ == "__main__":
    main()
