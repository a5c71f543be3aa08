"""Every method streams: its blocks, and the chunks alive, are bounded however long the archive."""

import errno
import os
import resource

import dask
import dask.array as dsa
import numpy as np
import pytest
import xarray as xr
from dask.callbacks import Callback
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from xsmooth._dask.transpose import transpose

from methods import METHODS

CHUNK_SIZE = 1 << 18
MAPS, TILES = (40, 8, 8), (365, 4, 8)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def scratch(tmp_path):
    folder = tmp_path / "scratch"
    folder.mkdir()
    with dask.config.set({"array.chunk-size": CHUNK_SIZE, "temporary-directory": str(folder)}):
        yield folder


def archive(chunks, steps=730):
    values = dsa.random.default_rng(0).random((steps, 8, 8), chunks=chunks)
    return xr.DataArray(values, {"time": xr.date_range("2001", periods=steps)}, ["time", "y", "x"])


def size(result):
    if isinstance(result, dict):
        return sum(map(size, result.values()))
    return result.nbytes if isinstance(result, np.ndarray) else 0


class Watch(Callback):
    alive = largest = 0

    def _posttask(self, key, result, graph, state, worker):
        self.alive = max(self.alive, sum(map(size, state["cache"].values())))
        self.largest = max(self.largest, size(result))


class Discard:
    def __setitem__(self, place, block):
        pass


def watch(result, deferred=False):
    """Write a result to nowhere."""
    variables = result.values() if isinstance(result, xr.Dataset) else [result]
    arrays = [one.data for one in variables if one.chunks is not None and one.size]
    writing = dsa.store(arrays, [Discard() for _ in arrays], lock=False, compute=False)
    with Watch() as seen:
        dask.compute(dask.delayed(len)([writing]) if deferred else writing, scheduler="sync")
    return seen


def residual(data):
    return data - data.smooth.knn("time", 9, weights=data + 1)


def significant(data):
    found = data.smooth.fit("time", "5D", noise="white")
    return found.estimate.where(found.pvalue < 0.5)


CALLS = {one.name: lambda data, one=one: one(data, "time") for one in METHODS} | {
    "residual": residual,
    "significant": significant,
    "angles": lambda data: data.rename("heading").smooth.gaussian("time", "2D"),
    "angles, whole": lambda data: data.rename("heading").smooth.knn("time", 9),
    "chain": lambda d: d.smooth.anomalies("time", "9D").smooth.gaussian("time", "2D").std("time"),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("chunks", [MAPS, TILES], ids=["maps", "tiles"])
def test_blocks_and_the_chunks_alive_are_bounded(name, chunks, scratch):
    data = archive(chunks, 3650)
    assert data.nbytes > 7 * CHUNK_SIZE
    seen = watch(CALLS[name](data))
    assert 0 < seen.largest <= 1.5 * CHUNK_SIZE
    assert seen.alive <= 3 * CHUNK_SIZE
    assert not os.listdir(scratch)


@pytest.mark.parametrize("name", CALLS)
def test_streaming_gives_the_result_in_memory(name):
    data = archive(MAPS)
    xr.testing.assert_allclose(CALLS[name](data).compute(), CALLS[name](data.compute()), atol=1e-9)


def test_a_deferred_write_keeps_the_order():
    data = archive((20, 8, 8), 5000)
    assert watch(data.smooth.local_poly("time", "9D"), deferred=True).alive < data.nbytes / 10


def chunks_of(length):
    cuts = st.sets(st.integers(1, length - 1)).map(sorted)
    return cuts.map(lambda inner: tuple(np.diff([0, *inner, length]).tolist()))


@settings(max_examples=15)
@given(*[st.tuples(chunks_of(7), chunks_of(3), chunks_of(4))] * 2)
def test_any_chunks_become_any_others(old, new):
    values = np.arange(84, dtype="f4").reshape(7, 3, 4)
    result = transpose(dsa.from_array(values, old), new)
    assert result.chunks == new
    assert_array_equal(result, values)


@pytest.mark.parametrize("scheduler", ["threads", "processes", "client"])
def test_a_result_is_computed_twice_on_a_scheduler_chosen_later(request, scheduler, scratch):
    values = archive(MAPS).data[:200]
    result = transpose(values, ((200,), (4, 4), (8,)))
    scheduler = request.getfixturevalue("client") if scheduler == "client" else scheduler
    for _ in range(2):
        assert_array_equal(result.compute(scheduler=scheduler, num_workers=2), values)
    assert not list(scratch.glob("xsmooth-*"))


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("stage", ["writing", "reading"])
def test_files_are_removed_while_the_traceback_lives(error, stage, scratch):
    def fail(block):
        if any(path.stat().st_size for path in scratch.iterdir()):
            raise error
        return block

    def failing(data):
        return data.copy(data=data.data.map_blocks(fail, meta=data.data._meta))

    data = archive(MAPS)
    result = (failing(data) if stage == "writing" else data).smooth.knn("time", 9)
    with pytest.raises(error) as kept:
        (failing(result) if stage == "reading" else result).compute()
    assert kept.traceback and not os.listdir(scratch)


def test_a_full_disk_is_explained(scratch):
    data = archive(MAPS)
    result = data.smooth.knn("time", 9)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (data.nbytes // 2, limits[1]))
    try:
        with pytest.raises(OSError, match=f"{scratch} is full.*temporary-directory") as caught:
            result.compute()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG and not os.listdir(scratch)


def test_whole_series_survive_a_lost_worker(client, tmp_path):
    def die_once(block, block_id=None):
        if block_id[0] == 9 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    data = archive(MAPS)
    result = data.smooth.knn("time", 9)
    assert any("p2p" in name for name in result.data.dask.layers)
    dying = result.data.map_blocks(die_once, meta=result.data._meta)
    expected = data.compute().smooth.knn("time", 9)
    for _ in range(2):
        np.testing.assert_allclose(dying.compute(), expected, atol=1e-9)
    assert (tmp_path / "died").exists()


@pytest.mark.parametrize(
    ("name", "reads", "on_disk"),
    [
        ("local_poly", 1, 0),
        ("knn", 1, 2),
        ("climatology", 1, 1),
        ("kde", 2, 0),
        ("anomalies", 2, 1),
    ],
)
def test_the_cost_model(name, reads, on_disk, scratch):
    """The bytes read and those in temporary files, over the archive's."""
    read, files = [], {}

    def note(block):
        read.append(block.nbytes)
        return block

    def measure(*_):
        files.update({path: path.stat().st_size for path in scratch.iterdir()})

    data = archive(MAPS, 3650)
    noted = data.copy(data=data.data.map_blocks(note, meta=data.data._meta))
    with Callback(posttask=measure):
        CALLS[name](noted).compute(scheduler="sync")
    assert sum(read) == reads * data.nbytes
    assert sum(files.values()) / data.nbytes == pytest.approx(on_disk, abs=0.11)


@pytest.mark.parametrize("scheduler", ["threads", "client"])
def test_data_that_is_held_already_is_read_again(request, scheduler):
    if scheduler == "client":
        request.getfixturevalue("client")
    data = archive(MAPS).compute()
    for lazy in (data.chunk(time=40), archive(MAPS).persist()):
        for name in ("anomalies", "kde"):
            xr.testing.assert_allclose(CALLS[name](lazy).compute(), CALLS[name](data), atol=1e-9)
