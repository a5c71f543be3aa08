"""The Python blocks of the README and the manual run, and docstring examples are right."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xsmooth

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if BLOCK.search(page.read_text("utf-8"))
]
MODULES = [
    "xsmooth",
    *(found.name for found in pkgutil.walk_packages(xsmooth.__path__, "xsmooth.")),
]
DOCSTRINGS = [
    docstring
    for name in MODULES
    for docstring in doctest.DocTestFinder().find(importlib.import_module(name))
    if docstring.examples
]


@pytest.fixture(autouse=True)
def scratch_folder_and_no_windows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Blank lines in front make a traceback point at the page's own line.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, page, "exec"), names)


@pytest.mark.parametrize("docstring", DOCSTRINGS, ids=lambda docstring: docstring.name)
def test_docstring_example(docstring):
    docstring.globs = {"np": np, "pd": pd, "xr": xr, "xsmooth": xsmooth}
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    assert runner.run(docstring).failed == 0


@pytest.mark.parametrize("name", [name for name in xsmooth.__all__ if name.islower()])
def test_public_function_has_an_example(name):
    assert ">>>" in getattr(xsmooth, name).__doc__


def test_oldest_environment_pins_the_lower_bounds():
    bounds = re.findall(r'"([\w-]+)(?:\[\w+\])?>=([\d.]+)"', (ROOT / "pyproject.toml").read_text())
    pins = re.findall(r"^(.+)==(.+)$", (ROOT / "ci/oldest.txt").read_text(), re.MULTILINE)
    assert {bound for bound in bounds if bound[0] != "setuptools"} == set(pins)
