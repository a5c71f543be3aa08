"""How much of an archive is alive at once, counted in chunks of the input."""

import dask
import dask.array as dsa
import numpy as np
import pytest
import xarray as xr
from dask.callbacks import Callback
from numpy.testing import assert_allclose


class Watch(Callback):
    peak = tasks = 0

    def _posttask(self, key, result, graph, state, worker):
        arrays = [held for held in state["cache"].values() if isinstance(held, np.ndarray)]
        self.peak, self.tasks = max(self.peak, sum(held.size for held in arrays)), len(graph)


def smooth_store(folder, shape, chunks, bandwidth):
    values = dsa.random.default_rng(0).random(shape, np.float32, chunks=chunks)
    cube = xr.DataArray(values, dims=["time", "y", "x"], name="t")
    cube.to_zarr(folder / "in", consolidated=False)
    stored = xr.open_zarr(folder / "in", consolidated=False).t
    with Watch() as watch, dask.config.set(scheduler="sync"):
        stored.smooth.local_poly("time", bandwidth).to_zarr(folder / "out", consolidated=False)
    written = xr.open_zarr(folder / "out", consolidated=False).t
    assert_allclose(written, cube.compute().smooth.local_poly("time", bandwidth), atol=3e-6)
    return watch.peak / np.prod(chunks), watch.tasks / values.npartitions


@pytest.mark.parametrize("grid", [(60, 1, 2), (6, 4, 5)])
def test_a_few_chunks_are_alive_however_long_or_wide_the_store(tmp_path, grid):
    chunks = (40, 2, 2)
    alive, _ = smooth_store(tmp_path, np.multiply(grid, chunks).tolist(), chunks, 5)
    assert alive < 4


def test_large_maps_of_one_step_stream_in_few_tasks(tmp_path):
    with dask.config.set({"array.chunk-size": 4 * 10 * 10 * 12}):
        alive, tasks = smooth_store(tmp_path, (400, 10, 10), (1, 10, 10), 15)
    assert alive < 5 * 30
    assert tasks < 8
