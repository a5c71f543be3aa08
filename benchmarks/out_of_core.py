"""Dask, from uncompressed float32 Zarr: the speed of `local_poly`, and the memory of every method.

The stores go to a temporary folder (set TMPDIR to move it); those of 12 GB need up to 50 GB there.
`--scale` shortens the time axis.
"""

import json
import os
import subprocess
import sys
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
from peak_memory import CALLS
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
def stored(years: float, y: int, x: int, chunk: int = 365, side: int = 128) -> Iterator[Path]:
    """A temporary store of daily fields in chunks of `chunk` x `side` x `side`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.zarr")
        with threads(2):
            cube = lazy_cube((365 * max(2, round(years)), y, x), (chunk, side, side))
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
        most_tasks = round(6 + (2 * chunks**0.5 + 20) / chunks, 1)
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


def in_new_process(call: str, path: Path, scheduler: str, *flags: str) -> dict[str, float]:
    script = Path(__file__).with_name("peak_memory.py")
    command = [sys.executable, script, call, path, scheduler, *flags]
    return json.loads(subprocess.check_output(command))


def memory_ratio(
    call: str, small: Path, large: Path, scheduler: str, target: float, *flags: str
) -> None:
    in_new_process(call, small, "threads")  # Compiling would add to the first peak.
    base, peak = (in_new_process(call, one, scheduler, *flags)["peak"] for one in (small, large))
    name = " ".join([call, *flags, "on", scheduler])
    at_most(name, peak / base, target, f"{peak:.0f} against {base:.0f} MB")


def ten_times_as_long(scale: float, chunk: int, side: int) -> None:
    years = max(2, round(4 * scale))
    with (
        stored(years, 120, 120, chunk, side) as short,
        stored(10 * years, 120, 120, chunk, side) as long,
    ):
        for scheduler in ("threads", "cluster"):
            for call in CALLS:
                memory_ratio(call, short, long, scheduler, 1.5)
            memory_ratio("local_poly", short, long, scheduler, 1.5, "--deferred")


@row
def every_method_on_maps(scale: float) -> None:
    ten_times_as_long(scale, 30, 120)


@row
def every_method_on_tiles(scale: float) -> None:
    ten_times_as_long(scale, 365, 60)


@row
def reduction_ten_times_as_wide(scale: float) -> None:
    with (
        stored(10 * scale, 100, 100, side=100) as narrow,
        stored(10 * scale, 100, 1000, side=100) as wide,
    ):
        memory_ratio("maximum", narrow, wide, "cluster", 1.3)


@row
def whole_series_of_twelve_gigabytes(scale: float) -> None:
    with stored(42 * scale, 384, 512, 30, 512) as path:
        for call in ("anomalies", "lowess", "stderr of fit"):
            run = in_new_process(call, path, "cluster")
            detail = f"peak {run['peak']:.0f} MB, {run['seconds']:.0f} s"
            at_most(f"{call}: restarts", run["restarts"], 0, detail, unit="")


@row
def climatology_against_flox(scale: float) -> None:
    for name, chunk, side in (("maps", 30, 120), ("tiles", 365, 60)):
        with stored(40 * scale, 120, 120, chunk, side) as path, threads(2):
            cube = open_store(path)
            smooth = xsmooth.climatology(cube, "time", "15D")
            timed = race(ours=smooth.compute, flox=cube.groupby("time.dayofyear").mean().compute)
            expected = xsmooth.climatology(cube[:, :2].compute(), "time", "15D")
        check(timed["ours"].result[:, :2], expected, TOLERANCE)
        times = {key: one.seconds / cube.size for key, one in timed.items()}
        at_least(f"{name}: speed-up", times["flox"] / times["ours"], 1, per_sample(**times))


@row
def large_graphs(scale: float) -> None:
    shape = (365 * max(2, round(100 * scale)), 1280, 2000)
    coords = {
        "time": days(shape[0]),
        "lat": np.linspace(-60, 60, shape[1]),
        "lon": np.arange(shape[2]) * 0.18,
    }
    cube = xr.DataArray(dsa.zeros(shape, dtype="f4", chunks=(365, 64, 40)), coords, list(coords))
    for name, dim, bandwidth, target in (
        ("local_poly", "time", "45D", 3),
        ("anomalies", "time", "15D", 6),
        ("gaussian", ["lat", "lon"], "50km", 6),
    ):
        call = partial(getattr(xsmooth, name), cube, dim, bandwidth)
        seconds, result = race(ours=call, repeats=1)["ours"]
        assert result.chunks == cube.chunks
        at_most(f"{name}: {cube.data.npartitions} chunks", seconds, target, unit=" s")


if __name__ == "__main__":
    main()
