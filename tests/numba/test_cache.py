"""Numba's cache on disk must never serve code that was compiled from other sources."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numba.core.caching
import pytest

import xsmooth
from xsmooth._numba.simd import compiled
from xsmooth._numba.simd.decorators import COMPILED_PACKAGES, fingerprint

PACKAGE = Path(xsmooth.__file__).parent
PROBE = """
import numpy as np
from xsmooth._model.kernels import TRIANGULAR
from xsmooth._numba.kernel_weights import shape
from xsmooth._numba.simd import compiled, largest, load

@compiled
def weight(distances):
    return largest(shape(TRIANGULAR, load(distances, 0)))

print(weight(np.full((1, 8), 0.25)), "cached" if weight.stats.cache_hits else "compiled")
"""


@pytest.fixture
def copy(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(PACKAGE, tmp_path / "xsmooth", ignore=ignore)


def test_a_changed_formula_in_another_file_is_compiled_afresh(copy):
    probe, kernels = copy.parent / "probe.py", copy / "_model" / "kernels.py"
    probe.write_text(PROBE)
    env = os.environ | {"NUMBA_CACHE_DIR": str(copy.parent / "cache"), "NUMBA_DISABLE_JIT": "0"}
    env["PYTHONPATH"] = str(copy.parent)

    def run():
        return subprocess.check_output([sys.executable, "-B", probe], env=env, text=True).strip()

    assert [run(), run()] == ["0.75 compiled", "0.75 cached"]
    kernels.write_text(kernels.read_text().replace("= 1.0 - a\n", "= 2.0 - a\n"))
    assert run() == "1.75 compiled"


def test_the_fingerprint_follows_the_compiled_layers_and_no_others(copy):
    for path in copy.rglob("*.py"):
        before, name = fingerprint.__wrapped__(copy), path.relative_to(copy)
        path.write_bytes(path.read_bytes() + b"\n")
        changed = fingerprint.__wrapped__(copy) != before
        assert changed == (name.parts[0] in ("_model", "_numba", "_stats")), name


def test_nothing_is_compiled_outside_the_fingerprint():
    compiles = re.compile(r"^\s*(from|import) (numba|\S*\bsimd)\b", re.MULTILINE)
    sources = (path for path in PACKAGE.rglob("*.py") if compiles.search(path.read_text("utf-8")))
    layers = {path.relative_to(PACKAGE).parts[0] for path in sources}
    assert "_numba" in layers and layers <= set(COMPILED_PACKAGES)


def test_functions_compile_without_a_writable_cache(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])

    def double(x):
        return 2 * x

    assert compiled(double)(21) == 42
