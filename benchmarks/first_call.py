"""The first call after installing, which compiles: each in a new process with an empty cache."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import at_most, main, row

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from methods import METHODS  # noqa: E402

#: The commit whose manual gives the calls, so that a longer manual does not move the target.
RELEASE = "68c47d8"
PAGES = ("guide", "inference", "maps", "distributions")
CUBE = """
import numpy as np, pandas as pd, xarray as xr
from methods import METHODS
rng = np.random.default_rng(0)
coords = dict(time=pd.date_range("2000", periods={0}), y=np.arange({1}.0), x=np.arange(24.0))
cube = xr.DataArray(rng.normal(size=({0}, {1}, 24)).astype("f4"), coords, name="cube")
cube = cube.where(rng.random(cube.shape) >= {2})
"""


def cold_seconds(setup: str, timed: str) -> float:
    """The time that the statements `timed` take, which includes importing Numba."""
    script = f"{setup}\nimport time as _t\n_0 = _t.time()\n{timed}\nprint(_t.time() - _0)"
    with tempfile.TemporaryDirectory() as folder:
        paths = os.pathsep.join([str(ROOT), str(ROOT / "tests")])
        env = os.environ | {"NUMBA_CACHE_DIR": folder, "PYTHONPATH": paths, "MPLBACKEND": "agg"}
        command = [sys.executable, "-W", "ignore", "-c", script]
        return float(subprocess.check_output(command, cwd=folder, env=env).split()[-1])


def time_methods(setup: str, dim: str | list[str]) -> None:
    for k, method in enumerate(METHODS):
        if method.several_dims or dim == "time":
            at_most(method.name, cold_seconds(setup, f"METHODS[{k}](cube, {dim!r})"), 5, unit=" s")


@row
def complete(scale: float) -> None:
    time_methods(CUBE.format(1100, 2, 0), "time")


@row
def gaps(scale: float) -> None:
    time_methods(CUBE.format(1100, 2, 0.1), "time")


@row
def maps(scale: float) -> None:
    time_methods(CUBE.format(3, 20, 0.1), ["y", "x"])


@row
def manual(scale: float) -> None:
    files = [f"{RELEASE}:docs/{page}.md" for page in PAGES]
    text = subprocess.check_output(["git", "show", *files], cwd=ROOT, encoding="utf-8")
    calls = "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    at_most("four pages", cold_seconds("import matplotlib.pyplot, xsmooth", calls), 25, unit=" s")


if __name__ == "__main__":
    main()
