"""The progress bar of long calls in memory."""

import time

import dask
import numpy as np
import pytest
import xarray as xr

from xsmooth._model import progress
from xsmooth._numba.batching import run_jobs

from methods import METHODS

pytestmark = pytest.mark.filterwarnings("ignore:the chosen bandwidth")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 0)


@pytest.fixture
def data(rng):
    values = rng.normal(size=(400, 2))
    return xr.DataArray(values, {"time": xr.date_range("2001", periods=400)}, ("time", "x"))


def search(data):
    return data.smooth.select_bandwidth("time").bandwidth


def test_only_a_long_call_shows_it(data, monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 1000)
    search(data)
    assert not capsys.readouterr().err
    monkeypatch.setattr(progress, "PATIENCE", 0)
    search(data)
    assert "xsmooth: score" in capsys.readouterr().err


def test_the_variables_of_a_dataset_share_one(data, impatient, capsys):
    xr.Dataset({"a": data, "b": data}).smooth.local_poly("time", "5D")
    assert "xsmooth: variables  50%" in capsys.readouterr().err


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_every_method_shows_it(method, data, impatient, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_ALL_BUT_DONE", 2)  # So little data is a single batch.
    method(data, "time")
    assert "%|" in capsys.readouterr().err


def test_it_can_be_turned_off(data, impatient, capsys):
    with dask.config.set({"xsmooth.progress": False}):
        search(data)
    assert not capsys.readouterr().err


def test_tasks_never_show_it(data, impatient, capsys):
    lazy = search(data.chunk(x=1))
    capsys.readouterr()
    lazy.compute(scheduler="sync")
    dask.delayed(search)(data).compute(scheduler="threads")
    assert not capsys.readouterr().err


@pytest.mark.parametrize("threads", [1, 2])
def test_nested_loops_fill_it_once(monkeypatch, threads):
    shown = []
    monkeypatch.setattr(progress._Bar, "show", lambda _, done: shown.append(done))
    with progress.tracking("test"):
        run_jobs(lambda _: run_jobs(time.sleep, [0.001] * 3, 1), range(4), threads)
    assert np.unique(np.round(shown, 9)) == pytest.approx(np.arange(1, 13) / 12)
    assert (np.diff(shown) > -1e-12).all()
