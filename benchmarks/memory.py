"""What the methods that copy their samples allocate, on two threads, for 1 GB in memory.

The result of `fit` takes another 8 GB.
"""

import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import xarray as xr

import xsmooth

from cubes import TOLERANCE, make_cube
from harness import at_most, check, main, row, threads


def peak_beyond_result(scale: float, call: Callable[[xr.DataArray], Any], field: str = "") -> None:
    cube = make_cube(scale, rows=1072)
    expected = call(cube[:, -1:])  # This also keeps the compiler's memory out of the count.
    with threads(2):
        tracemalloc.start()
        result = call(cube)
        beyond = tracemalloc.get_traced_memory()[1] - result.nbytes
        tracemalloc.stop()
    if field:
        result, expected = result[field], expected[field]
    check(result.isel(y=[-1]), expected, TOLERANCE)
    detail = f"{beyond / 1e6:.0f} MB; input {cube.nbytes / 1e6:.0f} MB"
    at_most("peak less the result, against the input", beyond / cube.nbytes, 0.5, detail)


@row
def lowess(scale: float) -> None:
    peak_beyond_result(scale, lambda cube: xsmooth.lowess(cube, "time", neighbors=91))


@row
def fit(scale: float) -> None:
    peak_beyond_result(scale, lambda cube: xsmooth.fit(cube, "time", "46D"), "stderr")


@row
def select_bandwidth(scale: float) -> None:
    # A few candidates, from the narrowest to the widest, take the memory of all in less time.
    select = partial(
        xsmooth.select_bandwidth, dim="time", candidates=["4D", "46D", "3650D"], per_series=True
    )
    peak_beyond_result(scale, select, "score")


if __name__ == "__main__":
    main()
