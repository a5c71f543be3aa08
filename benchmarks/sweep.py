"""Every method through every interface, beside its fastest peer, worst ratio first.

    python benchmarks/sweep.py --chart docs/images/sweep.png
    python benchmarks/sweep.py --growth

Prints Markdown tables: nanoseconds per input sample, then speed-ups by method and input. The
DataArray, the Dataset and the peers have one core; Dask has two threads, and the cluster two
workers. Each interface must give the DataArray's result, and that the peer's wherever the two
compute the same thing.
"""

import argparse
import math
import tracemalloc
import warnings
from functools import partial
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from dask.graph_manipulation import clone
from distributed import Client, wait

import xsmooth  # noqa: F401  (registers .smooth)

from harness import check, one_core, race, threads
from sweep_cases import CASES, METHOD_CASES, STEPS, Call, Case

TURNS = 3
INTERFACES = ["DataArray", "Dataset", "Dask", "cluster"]


class Row(NamedTuple):
    name: str
    #: Nanoseconds per sample, by interface.
    times: dict[str, float]
    peer: str
    speed_up: float
    #: Peak allocation, in sizes of the input.
    memory: float


def agree(actual: Any, expected: Any) -> None:
    if isinstance(expected, xr.Dataset):
        for name in [name for name in expected if expected[name].dtype.kind == "f"]:
            agree(actual[name], expected[name])
    elif expected.dtype == bool:
        assert (actual == expected).all()
    elif expected.size:
        check(actual, expected, 1e-4 * float(np.nanmax(np.abs(expected))))


def away_from_ends(values: Any, like: xr.DataArray) -> np.ndarray:
    margins = [0 if size < 20 else size // 4 for size in like.shape]
    return np.asarray(values)[tuple(slice(m, -m or None) for m in margins)]


def peak_memory(call: Call, data: xr.DataArray) -> float:
    tracemalloc.start()
    call(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / data.nbytes


def measure(name: str, case: Case, scale: float) -> Row:
    data = case.data(scale)
    call, peers = case.prepare(data)
    pair = xr.Dataset({"a": data, "b": data})
    longest = max(data.dims, key=data.sizes.__getitem__)
    chunked = data.chunk({longest: math.ceil(data.sizes[longest] / 4)})
    # Each turn gets its own copy, or the cluster would recognise the last turn's result.
    copies = iter([on_workers(clone(chunked)) for _ in range(TURNS)])

    def on_threads() -> Any:
        with threads(2):
            return call(chunked).compute(scheduler="threads")

    calls = {
        "DataArray": partial(call, data),
        "Dataset": lambda: call(pair)["b"],
        "Dask": on_threads,
        "cluster": lambda: on_workers(call(next(copies))),
    }
    if not case.by_variable:
        del calls["Dataset"]
    timed = race(
        repeats=TURNS, **calls, **{peer: partial(run, data) for peer, run in peers.items()}
    )
    ours = timed["DataArray"].result
    for interface in calls:
        agree(timed[interface].result.compute(), ours)
    for peer in peers if case.agrees else ():
        # Float32 FFTs are far off beside a long gap, so the bulk has to agree.
        errors = np.abs(away_from_ends(ours, data) - away_from_ends(timed[peer].result, data))
        gain = max(float(ours.std() / data.std()), 1)
        assert np.nanquantile(errors, 0.99) < 1e-3 * gain, f"{name} differs from {peer}"
    times = {key: 1e9 * each.seconds / data.size for key, each in timed.items()}
    times["Dataset"] = times.get("Dataset", math.nan) / len(pair)
    peer = min(peers, key=times.__getitem__, default="")
    speed_up = times.get(peer, math.nan) / times["DataArray"]
    return Row(name, times, peer, speed_up, peak_memory(call, data))


def on_workers(lazy: Any) -> Any:
    held = lazy.persist()
    wait(held)
    return held


def print_growth(name: str, case: Case, scale: float) -> None:
    """Time and memory per sample of a DataArray ten times the size, against the usual one."""
    costs = []
    for data, turns in ((case.data(scale), 2), (case.data(10 * scale), 1)):
        call = case.prepare(data)[0]
        seconds = race(ours=partial(call, data), repeats=turns)["ours"].seconds
        costs.append(np.array([seconds / data.size, peak_memory(call, data)]))
    print("{:<24} time {:.2f}x, memory {:.2f}x".format(name, *costs[1] / costs[0]), flush=True)


def figure(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.1f}" if value < 100 else f"{value:.0f}"


def ratio(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.2g}x" if value < 10 else f"{value:.0f}x"


def print_table(rows: list[Row]) -> None:
    print("| Case |", " | ".join(INTERFACES), "| Fastest peer | Speed-up | Peak memory |")
    print("| --- |", "---: | " * len(INTERFACES) + "--- | ---: | ---: |")
    for row in rows:
        cells = [figure(row.times[interface]) for interface in INTERFACES]
        peer = row.peer and f"{row.peer} {figure(row.times[row.peer])}"
        cells += [peer, ratio(row.speed_up), f"{row.memory:.1f}x"]
        print("|", " | ".join([row.name, *cells]), "|")


def print_summary(rows: list[Row]) -> None:
    """A DataArray's time and speed-up by method and input, and what the other interfaces cost."""
    by_name = {row.name: row for row in rows}
    print("\n| Method |", " | ".join(STEPS), "| Peers |\n| --- |", "---: | " * len(STEPS) + "--- |")
    for method in dict.fromkeys(method for method, _ in METHOD_CASES):
        found = [by_name.get(f"{method}, {kind}") for kind in STEPS]
        cells = [
            figure(row.times["DataArray"]) + (row.peer and f" ({ratio(row.speed_up)})")
            if row
            else ""
            for row in found
        ]
        if any(found):
            names = dict.fromkeys(row.peer for row in found if row and row.peer)
            print(f"| `{method}` |", " | ".join(cells), "|", ", ".join(names), "|")
    for interface in INTERFACES[1:]:
        over = [row.times[interface] / row.times["DataArray"] for row in rows]
        spread = ", ".join(map(ratio, np.nanquantile(over, [0.1, 0.5, 0.9])))
        print(f"{interface} over DataArray, lowest tenth, median and highest tenth: {spread}")


def draw(rows: list[Row], path: str) -> None:
    speed_ups = {row.name: row.speed_up for row in rows if row.peer}
    by_method: dict[str, list[float]] = {}
    for method, _ in METHOD_CASES:
        found = [speed_ups.get(f"{method}, {kind}", math.nan) for kind in STEPS]
        if not np.isnan(found).all():
            by_method[method] = found
    methods = sorted(by_method, key=lambda method: np.nanmedian(by_method[method]))
    _, axes = plt.subplots(figsize=(7, 1.2 + 0.22 * len(methods)), layout="constrained")
    for column, (kind, marker) in enumerate(zip(STEPS, "osx^D", strict=True)):
        axes.plot([by_method[one][column] for one in methods], methods, marker, label=kind)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Speed-up on the fastest peer, one core")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.grid(axis="y", linewidth=0.3)
    axes.margins(y=0.02)
    axes.legend(loc="lower right")
    plt.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(epilog="cases: " + ", ".join(CASES))
    parser.add_argument("cases", nargs="*", help="run only cases whose name contains one of these")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the amount of data")
    parser.add_argument("--chart", help="where to save the picture")
    parser.add_argument("--growth", action="store_true", help="compare with ten times the data")
    options = parser.parse_args()
    chosen = [name for name in CASES if any(part in name for part in options.cases or [""])]
    warnings.simplefilter("ignore", UserWarning)  # Pure noise has no best bandwidth.
    np.seterr(all="ignore")  # The peers divide by zero in long gaps.
    if options.growth:
        with one_core():
            for name in chosen:
                print_growth(name, CASES[name], options.scale)
        return
    workers = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(**workers) as client, one_core():
        client.run(warnings.simplefilter, "ignore", UserWarning)
        rows = [measure(name, CASES[name], options.scale) for name in chosen]
    rows.sort(key=lambda row: row.speed_up if row.peer else math.inf)
    print_table(rows)
    print_summary(rows)
    if options.chart:
        draw(rows, options.chart)


if __name__ == "__main__":
    main()
