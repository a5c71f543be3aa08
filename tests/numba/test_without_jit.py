"""With NUMBA_DISABLE_JIT=1 every method runs as bounds-checked Python, to the same result.

Run as a script, this file pickles the results of its cases, or their tracebacks.
"""

import os
import pickle
import subprocess
import sys
import traceback
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import xsmooth


def noise(gaps=0.0, dtype=float, **coords):
    rng = np.random.default_rng(0)
    values = rng.normal(size=[len(one) for one in coords.values()])
    values[rng.random(values.shape) < gaps] = np.nan
    return xr.DataArray(values.astype(dtype), coords, list(coords))


def lines(count=1, size=27, **options):
    x = np.arange(size) + 0.3 * np.sin(np.arange(size))
    return noise(series=np.arange(count), x=x, **options)


def wavy():
    data = lines(size=60)
    return data + 5 * np.sin(data.x / 4)


def plane(count=1, **options):
    return noise(series=np.arange(count), y=np.arange(6.0), x=np.arange(9.0), **options)


def globe(**options):
    data = noise(lat=np.arange(-75.0, 90, 30), lon=np.arange(0.0, 360, 40), **options)
    data.lat.attrs["units"], data.lon.attrs["units"] = "degrees_north", "degrees_east"
    return data


def regress(data):
    return xsmooth.local_regression(data, "x", 7, terms={"wave": np.cos(data.x)})


def days():
    return noise(time=xr.date_range("2001-01-01", periods=150, freq="5D"))


CASES = {
    "band-pass": lambda: xsmooth.bandpass(
        noise(0.2, series=np.arange(2), x=np.arange(40.0)), "x", 3, 8, max_gap=2, ends="reflect"
    ),
    "line": lambda: xsmooth.local_poly(lines(), "x", 4),
    "lines": lambda: xsmooth.local_poly(lines(17), "x", 4, degree=2, kernel="gaussian"),
    "float32 columns": lambda: xsmooth.local_poly(lines(17, dtype="f4").T.copy(), "x", 4),
    "gaps": lambda: xsmooth.local_poly(lines(9, gaps=0.3), "x", 3, kernel="cosine", fill_gaps=True),
    "mean": lambda: xsmooth.local_poly(lines(9, gaps=0.1), "x", 4, degree=0),
    "proxy points": lambda: xsmooth.local_poly(lines(size=700), "x", 300),
    "robust": lambda: xsmooth.local_poly(lines(2, gaps=0.1), "x", neighbors=9, iterations=2),
    "plane": lambda: xsmooth.local_poly(plane(), ["y", "x"], 2.5),
    "planes with gaps": lambda: xsmooth.local_poly(plane(9, gaps=0.2), ["y", "x"], 2.5),
    "plane mean": lambda: xsmooth.local_poly(plane(), ["y", "x"], 1, degree=0, kernel="gaussian"),
    "plane neighbours": lambda: xsmooth.local_poly(plane(gaps=0.1), ["y", "x"], neighbors=12),
    "sphere": lambda: xsmooth.local_poly(globe(gaps=0.1), ["lat", "lon"], "6000km"),
    "quantile": lambda: xsmooth.quantile(lines(2, gaps=0.1), "x", 5, q=[0, 0.3, 1]),
    "median": lambda: xsmooth.quantile(lines(size=150, gaps=0.1), "x", 9, q=0.5, kernel="uniform"),
    "map median": lambda: xsmooth.quantile(plane(gaps=0.1), ["y", "x"], 2.5, q=0.5),
    "sliding": lambda: xsmooth.corr(
        lines(9, gaps=0.1), "x", 4, other=lines(9) ** 2, kernel="uniform"
    ),
    "stuck": lambda: xsmooth.std(lines(2, gaps=0.1).cumsum("x") // 3, "x", 2),
    "despike": lambda: xsmooth.despike(lines(2, gaps=0.1).round(), "x", 3, threshold=1),
    "kde": lambda: xsmooth.kde(lines(2, gaps=0.1), "x", at=np.linspace(-3, 3, 21)),
    "condensed kde": lambda: xsmooth.kde(lines(size=1500), "x", 2, at=[0.0, 1.0]),
    "regression": lambda: regress(lines(gaps=0.1)),
    "shared design": lambda: regress(lines(9)),
    "designs in lanes": lambda: regress(lines(5, gaps=0.1)),
    "bands": lambda: xsmooth.fit(lines(2, gaps=0.1), "x", 6),
    "plane bands": lambda: xsmooth.fit(plane(), ["y", "x"], 3, noise="white"),
    "selection": lambda: xsmooth.local_poly(wavy(), "x", "auto"),
    "climatology": lambda: xsmooth.climatology(days(), "time", "30D"),
}


def outcome(case):
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            return case()
    except Exception:
        return traceback.format_exc()


def run_without_jit(*arguments):
    root = str(Path(xsmooth.__file__).parents[1])
    env = os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": root}
    return subprocess.run([sys.executable, "-P", *arguments], env=env, capture_output=True)


@pytest.fixture(scope="module")
def interpreted():
    process = run_without_jit(__file__)
    assert not process.returncode, process.stderr.decode()
    return pickle.loads(process.stdout)


@pytest.mark.parametrize("name", CASES)
def test_interpreted_loops_match_compiled_ones(interpreted, name):
    found = interpreted[name]
    assert not isinstance(found, str), found
    tolerance = 1e-5 if "float32" in name else 1e-9
    xr.testing.assert_allclose(found, CASES[name](), rtol=tolerance, atol=tolerance)


def test_a_loop_that_leaves_its_array_raises():
    script = (
        "import numpy as np\n"
        "from xsmooth._numba.views import View, gather\n"
        "gather(View.of(np.ones((8, 16))), np.empty((1, 15, 8)))"
    )
    assert b"IndexError: elements 120:128" in run_without_jit("-c", script).stderr


@pytest.mark.parametrize("index", [-1, 16])
def test_every_access_is_checked(index):
    from xsmooth._numba.simd import interpreted as simd

    array = np.zeros(16)
    vector = simd.load_lanes(array, 8)
    for access, *rest in [
        (simd.load,), (simd.element,), (simd.load_lanes,), (simd.load_eight,),
        (simd.load_run, vector), (simd.store, 0.0), (simd.store_run, vector),
    ]:  # fmt: skip
        with pytest.raises(IndexError):
            access(array, index, *rest)


def spoiled(*arguments, empty=np.empty, **options):
    """`np.empty`, with NaN or -1 throughout, so that a result cannot rest on unwritten memory."""
    array = empty(*arguments, **options)
    if array.dtype.kind in "fiu":
        array.ravel("K").view(np.uint8)[:] = 255
    return array


if __name__ == "__main__":
    np.empty = spoiled
    pickle.dump({name: outcome(case) for name, case in CASES.items()}, sys.stdout.buffer)
