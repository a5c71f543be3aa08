"""What the benchmarks share: thread limits, interleaved timing, result checks and the report.

A benchmark is a script of functions marked with `@row`, which ends in `main()`::

    python benchmarks/local_poly.py                 # every row
    python benchmarks/local_poly.py gaps --scale 0.25
"""

import argparse
import math
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import dask
import numba
import numpy as np
from threadpoolctl import threadpool_limits

Row = Callable[[float], None]

_rows: list[Row] = []
_verdicts: list[bool] = []


class Timed(NamedTuple):
    seconds: float
    result: Any


def row(function: Row) -> Row:
    """Register `function(scale)`, which times one case and calls `at_least` or `at_most`."""
    _rows.append(function)
    return function


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Give xsmooth and Dask `count` threads. `one_core` holds every other library to one."""
    with dask.config.set({"num_workers": count, "xsmooth.progress": False}):
        yield


@contextmanager
def one_core() -> Iterator[None]:
    os.environ["RAYON_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    cv2.setNumThreads(1)
    numba.set_num_threads(1)
    with threadpool_limits(1), threads(1):
        yield


def race(*, repeats: int = 3, **calls: Callable[[], Any]) -> dict[str, Timed]:
    """Each call's best time and its result. The calls take turns, so that noise hits all alike."""
    best = dict.fromkeys(calls, math.inf)
    results = {}
    for _ in range(repeats):
        for name, call in calls.items():
            results[name] = None  # Free the last result outside the timed part.
            start = time.perf_counter()
            results[name] = call()
            best[name] = min(best[name], time.perf_counter() - start)
    return {name: Timed(best[name], results[name]) for name in calls}


def time_r(expression: str, *, repeats: int = 3, **arrays: np.ndarray) -> Timed:
    """R's best time for `expression`, and its value. Start-up and transfer are not timed.

    `arrays` become R variables of the same shape. The value must be a numeric vector or array.
    """
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for name, array in arrays.items():
            Path(folder, name).write_bytes(np.asarray(array, float).tobytes(order="F"))
            shape = ", ".join(map(str, array.shape))
            lines.append(f'{name} <- readBin("{name}", "double", {array.size})')
            if array.ndim > 1:
                lines.append(f"dim({name}) <- c({shape})")
        lines.append(f"""
            .best <- Inf
            for (.turn in 1:{repeats}) {{
                .start <- Sys.time()
                .value <- {expression}
                .best <- min(.best, as.double(Sys.time() - .start, units = "secs"))
            }}
            writeBin(as.double(.value), "value.bin")
            cat(.best, dim(as.array(.value)))
        """)
        Path(folder, "timed.R").write_text("\n".join(lines))
        printed = subprocess.check_output(["Rscript", "timed.R"], cwd=folder, text=True)
        value = np.fromfile(Path(folder, "value.bin"))
    seconds, *sizes = printed.split()
    return Timed(float(seconds), value.reshape([int(size) for size in sizes], order="F"))


def check(actual: Any, expected: Any, tolerance: float) -> None:
    """Stop unless the two are missing at the same places and agree to `tolerance` elsewhere."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape, f"shapes differ: {actual.shape}, {expected.shape}"
    assert np.isfinite(expected).any(), "nothing to compare"
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def per_sample(**seconds: float) -> str:
    """Times per sample, as the `detail` of a report."""
    return ", ".join(f"{name} {1e9 * each:.1f}" for name, each in seconds.items()) + " ns/sample"


def at_least(what: str, measured: float, target: float, detail: str = "", unit: str = "x") -> None:
    _report(what, f">= {target:g}{unit}", f"{measured:.2f}{unit}", measured >= target, detail)


def at_most(what: str, measured: float, target: float, detail: str = "", unit: str = "x") -> None:
    _report(what, f"<= {target:g}{unit}", f"{measured:.2f}{unit}", measured <= target, detail)


def _report(what: str, target: str, measured: str, met: bool, detail: str) -> None:
    _verdicts.append(met)
    verdict = "met" if met else "MISSED"
    print(f"  {what:<48} {target:>10} {measured:>10}  {verdict:<6}  {detail}", flush=True)


def main() -> None:
    """Run the rows that the command line selects, on one core unless a row asks for more."""
    names = [function.__name__ for function in _rows]
    parser = argparse.ArgumentParser(epilog="rows: " + ", ".join(names))
    parser.add_argument("rows", nargs="*", help="run only rows whose name contains one of these")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the amount of data")
    options = parser.parse_args()
    chosen = [f for f in _rows if any(part in f.__name__ for part in options.rows or [""])]
    if not chosen:
        parser.error(f"no row matches {options.rows}; the rows are {', '.join(names)}")

    print(f"  {'':<48} {'target':>10} {'measured':>10}")
    with one_core():
        for function in chosen:
            print(function.__name__, flush=True)
            function(options.scale)
    print(f"{sum(_verdicts)} of {len(_verdicts)} targets met at scale {options.scale:g}")
