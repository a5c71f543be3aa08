"""Make a Zarr store, smooth it on a cluster with a progress bar, and check the result.

With no address, this starts two local workers of 0.75 GB each, which the store does not fit in.
On your own cluster, the workers need xsmooth and must see `--output`.
"""

import argparse
from pathlib import Path

import dask.array as dsa
import numpy as np
import xarray as xr
from distributed import Client, progress

import xsmooth  # noqa: F401  (registers .smooth)

CHUNKS = (365, 64, 128)


def make_store(path: Path, gigabytes: float) -> None:
    """Daily fields of 128 x 128 cells: a seasonal cycle plus noise."""
    steps = max(730, round(gigabytes * 1e9 / (4 * 128 * 128)))
    noise = dsa.random.default_rng(0).standard_normal((steps, 128, 128), chunks=CHUNKS, dtype="f4")
    cycle = 10 * np.sin(2 * np.pi * np.arange(steps, dtype="f4") / 365)
    values = noise + cycle[:, None, None]
    time = xr.date_range("1950", periods=steps, calendar="noleap")
    cube = xr.DataArray(values, {"time": time}, ("time", "y", "x"), name="temperature")
    print(f"Writing {cube.nbytes / 1e9:.2f} GB to {path}")
    write(cube, path)


def write(data: xr.DataArray, path: Path) -> None:
    """Write to Zarr on the cluster, with Dask's progress bar."""
    writing = data.to_zarr(path, mode="w", consolidated=False, compute=False).persist()
    progress(writing)
    writing.compute()  # Raises if a task failed.
    print()


def smooth(data: xr.DataArray) -> xr.DataArray:
    return data.smooth.local_poly("time", "45D", degree=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scheduler", nargs="?", help="address of a running Dask scheduler")
    parser.add_argument("--gigabytes", type=float, default=2, help="size of the store")
    parser.add_argument("--output", type=Path, default=Path("output"), help="folder for the stores")
    options = parser.parse_args()
    source, target = (options.output.resolve() / name for name in ("raw.zarr", "smooth.zarr"))

    local = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "0.75GB"}
    with Client(options.scheduler) if options.scheduler else Client(**local):
        make_store(source, options.gigabytes)
        raw = xr.open_zarr(source, consolidated=False).temperature
        print(f"Smoothing into {target}")
        write(smooth(raw), target)

        written = xr.open_zarr(target, consolidated=False).temperature
        cells = {"y": -1, "x": slice(4)}
        xr.testing.assert_allclose(
            written[cells].compute(), smooth(raw[cells].compute()), atol=1e-4
        )
    print("The store agrees with the same series smoothed in memory.")


if __name__ == "__main__":
    main()
