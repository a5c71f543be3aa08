"""`local_poly` on Dask, from uncompressed float32 Zarr, with a window of 91 steps.

The stores go to a temporary folder (set TMPDIR to move it); `twelve_gigabytes` needs 25 GB there.
`--scale` shortens the time axis.
"""

import os
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import dask.array as dsa
import numpy as np
import psutil
import xarray as xr
from distributed import Client, LocalCluster
from scipy.signal import savgol_coeffs, savgol_filter

import xsmooth

from cubes import TOLERANCE, check_fit, days
from harness import at_least, at_most, check, main, per_sample, race, row, threads

WINDOW, HALO = 91, 45
UNCOMPRESSED = {"mode": "w", "consolidated": False, "encoding": {"field": {"compressors": None}}}


def lazy_cube(shape: tuple[int, int, int], chunks: tuple[int, int, int]) -> xr.DataArray:
    values = dsa.random.default_rng(0).random(shape, np.float32, chunks=chunks)
    return xr.DataArray(values, {"time": days(shape[0])}, ("time", "y", "x"), name="field")


def open_store(path: Path) -> xr.DataArray:
    return xr.open_zarr(path, consolidated=False)["field"]


@contextmanager
def stored(years: float, y: int, x: int, chunk: int = 365) -> Iterator[Path]:
    """A temporary store of daily fields in chunks of `chunk` x 128 x 128."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.zarr")
        with threads(2):
            cube = lazy_cube((365 * max(2, round(years)), y, x), (chunk, 128, 128))
            cube.to_zarr(path, **UNCOMPRESSED)
        yield path


def ours(cube: xr.DataArray) -> xr.DataArray:
    return xsmooth.local_poly(cube, "time", f"{HALO}D", degree=2, kernel="uniform")


def by_map_overlap(cube: xr.DataArray) -> xr.DataArray:
    smooth = partial(savgol_filter, window_length=WINDOW, polyorder=2, axis=0, mode="nearest")
    return cube.copy(data=cube.data.map_overlap(smooth, {0: HALO}, "none", meta=cube.data._meta))


def by_rechunking(cube: xr.DataArray) -> xr.DataArray:
    return xr.apply_ufunc(
        partial(savgol_filter, window_length=WINDOW, polyorder=2),
        cube.chunk(time=-1, y="auto", x=-1),
        input_core_dims=[["time"]],
        output_core_dims=[["time"]],
        dask="parallelized",
        output_dtypes=[cube.dtype],
    ).transpose(*cube.dims)


def by_rolling(cube: xr.DataArray) -> xr.DataArray:
    weights = xr.DataArray(savgol_coeffs(WINDOW, 2).astype(np.float32), dims="window")
    yearly = cube.chunk(time=365)  # On short chunks it is up to hundreds of times slower.
    return yearly.rolling(time=WINDOW, center=True).construct("window").dot(weights)


def first_series(recipe: Callable[[xr.DataArray], xr.DataArray], cube: xr.DataArray) -> np.ndarray:
    """Compute every block, and keep one series of each: no time goes into writing."""
    blocks = recipe(cube).data
    kept = blocks.map_blocks(
        lambda block: block[:, :1, :1].copy(), chunks=(blocks.chunks[0], 1, 1), meta=blocks._meta
    )
    return kept.compute()[:, 0, 0]


def against_recipes(scale: float, chunk: int, target: float) -> None:
    with stored(40 * scale, 128, 128, chunk) as path, threads(2):
        cube = open_store(path)
        timed = race(
            ours=lambda: first_series(ours, cube),
            reading=lambda: first_series(lambda cube: cube, cube),
            map_overlap=lambda: first_series(by_map_overlap, cube),
            rechunk=lambda: first_series(by_rechunking, cube),
            repeats=2,
        )
        # By far the slowest recipe: once, on two years.
        timed |= race(rolling=lambda: first_series(by_rolling, cube[:730]), repeats=1)
    times = {name: seconds / (series.size * 128**2) for name, (seconds, series) in timed.items()}
    recipes = ("map_overlap", "rechunk", "rolling")
    for name in recipes:
        inner = slice(HALO, timed[name].result.size - HALO)
        check(timed["ours"].result[inner], timed[name].result[inner], TOLERANCE)
    speed_up = min(times[name] for name in recipes) / times["ours"]
    at_least(
        f"{cube.nbytes / 1e9:.2f} GB: speed-up on the fastest recipe",
        speed_up,
        target,
        per_sample(**times),
    )


@row
def yearly_chunks(scale: float) -> None:
    against_recipes(scale, chunk=365, target=3)


@row
def ten_step_chunks(scale: float) -> None:
    against_recipes(scale, chunk=10, target=2)


@row
def one_step_chunks(scale: float) -> None:
    against_recipes(scale, chunk=1, target=2)


class ClusterRun(NamedTuple):
    gigabytes: float
    seconds_per_sample: float
    peak_megabytes: float
    spills: int
    restarts: int
    idle_megabytes: float
    gigabytes_read: float
    gigabytes_moved: float
    tasks: int


def watch_memory(pids: list[int], done: threading.Event) -> int:
    """The most resident memory that any of the processes holds until `done` is set."""
    peak, processes = 0, [psutil.Process(pid) for pid in pids]
    while not done.wait(0.01):
        peak = max(peak, *(process.memory_info().rss for process in processes))
    return peak


def count_spills(dask_worker) -> int:
    return int(dask_worker.data.cumulative_metrics.get(("disk-write", "count"), 0))


def traffic(dask_worker) -> tuple[int, int, int]:
    """Bytes read from files, bytes sent to other workers and tasks run, so far."""
    read = psutil.Process().io_counters().read_chars
    return read, dask_worker.transfer_outgoing_bytes_total, dask_worker.state.executed_count


def on_cluster(years: float, y: int, x: int, chunk: int = 365) -> ClusterRun:
    """Zarr to Zarr on two new workers of one thread and 1.5 GB."""
    with (
        stored(years, y, x, chunk) as path,
        LocalCluster(
            n_workers=2, threads_per_worker=1, memory_limit="1.5GB", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor(1) as watcher,
    ):
        cube, output = open_store(path), path.with_name("output.zarr")
        client.run(ours, cube[:730, :8].compute())  # Load the compiled code before timing.
        pids, done = list(client.run(os.getpid).values()), threading.Event()
        idle = max(psutil.Process(pid).memory_info().rss for pid in pids)
        before = np.sum(list(client.run(traffic).values()), axis=0)
        peak = watcher.submit(watch_memory, pids, done)
        try:
            start = time.perf_counter()
            ours(cube).to_zarr(output, **UNCOMPRESSED)
            seconds = time.perf_counter() - start
        finally:
            done.set()
        read, moved, tasks = np.sum(list(client.run(traffic).values()), axis=0) - before
        spills = sum(client.run(count_spills).values())
        restarts = len(set(pids) - set(client.run(os.getpid).values()))
        check_fit(open_store(output), cube, HALO, 2, lambda u: 1.0 * (np.abs(u) <= 1))
    return ClusterRun(
        cube.nbytes / 1e9,
        seconds / cube.size,
        peak.result() / 1e6,
        spills,
        restarts,
        idle / 1e6,
        read / 1e9,
        moved / 1e9,
        tasks,
    )


@row
def ten_times_the_data(scale: float) -> None:
    base = on_cluster(10 * scale, 128, 256)
    long = on_cluster(10 * max(2, round(10 * scale)), 128, 256)
    wide = on_cluster(10 * scale, 256, 1280)
    for name, run, target in (("long", long, 1.3), ("wide", wide, 1.5)):
        detail = f"{run.peak_megabytes:.0f} against {base.peak_megabytes:.0f} MB"
        at_most(
            f"ten times as {name}: peak worker memory",
            run.peak_megabytes / base.peak_megabytes,
            target,
            detail,
        )
    detail = per_sample(long=long.seconds_per_sample, base=base.seconds_per_sample)
    at_most(
        "ten times as long: time per sample",
        long.seconds_per_sample / base.seconds_per_sample,
        1.2,
        detail,
    )


@row
def twelve_gigabytes(scale: float) -> None:
    run = on_cluster(42 * scale, 384, 512)
    detail = f"peak {run.peak_megabytes:.0f} MB, {per_sample(ours=run.seconds_per_sample)}"
    at_most(
        f"{run.gigabytes:.1f} GB: spills and restarts",
        run.spills + run.restarts,
        0,
        detail,
        unit="",
    )


@row
def cost_model(scale: float) -> None:
    """The formulas of docs/dask.md, as upper bounds."""
    for steps in (365, 73):
        run = on_cluster(20 * scale, 128, 256, steps)
        chunk, halos = steps * 128 * 128 * 4 / 1e6, 2 * HALO / steps
        chunks = 1e3 * run.gigabytes / chunk
        working = (run.peak_megabytes - run.idle_megabytes) / (chunk * (1 + halos))
        name = f"{steps} steps a chunk"
        at_most(f"{name}: bytes read over stored", run.gigabytes_read / run.gigabytes, 1.05)
        at_most(
            f"{name}: bytes moved over stored",
            run.gigabytes_moved / run.gigabytes,
            round(1 + halos, 2),
        )
        most_tasks = round(5 + (2 * chunks**0.5 + 20) / chunks, 1)
        at_most(f"{name}: tasks a chunk", run.tasks / chunks, most_tasks, unit="")
        detail = f"peak {run.peak_megabytes:.0f} MB, idle {run.idle_megabytes:.0f} MB"
        at_most(f"{name}: working memory, in blocks", working, 10, detail, unit="")


@row
def graph(scale: float) -> None:
    shape = (365 * max(2, round(100 * scale)), 640, 640)
    zeros = dsa.zeros(shape, dtype=np.float32, chunks=(365, 64, 64))
    cube = xr.DataArray(zeros, {"time": days(shape[0])}, ("time", "y", "x"))
    seconds, result = race(ours=lambda: ours(cube))["ours"]
    assert result.chunks == cube.chunks
    chunks = zeros.npartitions
    at_most("tasks added per chunk", len(result.data.dask) / chunks - 1, 3.1, unit="")
    at_most(f"time to build it for {chunks} chunks", seconds, 1, unit=" s")
    # With no workers, the graph is sent and nothing runs.
    with (
        LocalCluster(n_workers=0, dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        held = client.persist(result.data)
        while not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
            time.sleep(0.1)
        client.cancel(held)
    at_most(
        "large-graph warnings", sum("large graph" in str(w.message) for w in caught), 0, unit=""
    )


if __name__ == "__main__":
    main()
