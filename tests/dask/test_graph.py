"""The shape of the Dask graph: lazy, small, easy to cull and named the same everywhere."""

import pickle
import subprocess
import sys

import dask
import dask.array as dsa
import pytest
import xarray as xr
from dask.callbacks import Callback
from dask.diagnostics import ProgressBar
from dask.utils import key_split
from numpy.testing import assert_allclose


def cube(chunks, shape=(400, 8, 6)):
    values = dsa.random.default_rng(0).normal(size=shape, chunks=chunks)
    time = xr.date_range("2001", periods=shape[0])
    return xr.DataArray(values, {"time": time}, ["time", "y", "x"], name="t")


CALLS = {
    "plain": lambda d: d.smooth.local_poly("time", "9D"),
    "weights": lambda d: d.smooth.local_poly("time", "9D", weights=abs(d).chunk(time=33, y=3)),
    "filled": lambda d: d.where(d < 1).smooth.local_poly("time", "9D", fill_gaps=True),
    "periodic": lambda d: d.smooth.gaussian("time", "3D", period="1 year"),
    "lowess": lambda d: d.smooth.lowess("time", neighbors=15),
    "savgol": lambda d: d.smooth.savgol("time", 11, 2),
    "running": lambda d: d.smooth.running_mean("time", 10, align="trailing"),
    "angles": lambda d: d.smooth.local_poly("time", "9D", circular=10),
    "positions": lambda d: d.smooth.local_poly("time", 9, use_coordinate=abs(d).cumsum("time")),
    "bandwidths": lambda d: d.smooth.local_poly(
        "time", 5 + abs(d.isel(time=0, drop=True)), use_coordinate=False
    ),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("chunks", [(1, 8, 6), (50, 5, 4)], ids=["steps", "blocks"])
def test_the_call_computes_nothing_and_keeps_the_chunks(computes, call, chunks):
    data = cube(chunks, (120, 8, 6))
    result = call(data)
    assert computes.count == 0
    assert result.chunks == data.chunks
    assert call(data).data.name == result.data.name
    assert_allclose(pickle.loads(pickle.dumps(result)), call(data.compute()), atol=1e-9)


def test_different_fits_never_share_a_name():
    data = cube((50, 8, 6))
    changes = [
        *[{}, {"bandwidth": "10D"}, {"degree": 2}, {"deriv": 1}, {"kernel": "tricube"}],
        *[{"deriv": 1, "datetime_unit": "h"}, {"min_periods": 12}, {"iterations": 1}],
        *[{"period": "400D"}, {"circular": 360}, {"neighbors": 30}, {"weights": abs(data)}],
        *[{"kernel": lambda u: 2 - u}, {"kernel": lambda u: 3 - u}, {"fill_gaps": True}],
        *[{"fill_gaps": True, "max_gap": "3D"}, {"fill_gaps": True, "extrapolate": True}],
    ]
    results = [data.smooth.local_poly("time", **{"bandwidth": "9D"} | c) for c in changes]
    stretched = data.assign_coords(time=xr.date_range("2001", periods=400, freq="25h"))
    results.append(stretched.smooth.local_poly("time", "9D"))
    assert len({result.data.name for result in results}) == len(results)


def test_names_are_the_same_in_another_process():
    script = (
        "import numpy as np, xarray as xr, xsmooth\n"
        "data = xr.DataArray(np.arange(99.0), dims='x').chunk(20)\n"
        "names = data.smooth.gaussian('x', 2).data.name, data.smooth.lowess('x').data.name\n"
    )
    here = {}
    exec(script, here)
    there = subprocess.check_output([sys.executable, "-c", script + "print(*names)"], text=True)
    assert tuple(there.split()) == here["names"]


def test_three_readable_tasks_a_chunk():
    data = cube((50, 4, 3))
    added = set(data.smooth.local_poly("time", "9D").data.dask) - set(data.data.dask)
    assert len(added) <= 3 * data.data.npartitions + data.data.numblocks[0]
    assert {key_split(key) for key in added} == {"smooth", "smooth-halo"}


def test_tasks_grow_with_the_chunks_and_not_with_the_window():
    data = cube((1, 8, 6), (2000, 8, 6))
    for bandwidth in ("10D", "45D", "300D"):
        assert len(data.smooth.local_poly("time", bandwidth).data.dask) <= 4 * 2000


def test_the_graph_holds_no_tables_of_weights():
    data = cube((365, 4, 3), (3650, 8, 6))
    narrow, wide = (
        sum(len(pickle.dumps(task)) for task in dict(result.data.dask).values())
        for result in (data.smooth.local_poly("time", h) for h in ("5D", "180D"))
    )
    assert wide < 3 * narrow


@pytest.mark.parametrize(
    ("length", "step", "options", "needed", "allowed"),
    [
        (50, 125, {}, {2}, {1, 2, 3}),
        (50, 148, {}, {2, 3}, {1, 2, 3}),
        (50, 0, {"period": "400D"}, {0, 7}, {0, 1, 7}),
        (1, 200, {}, set(range(192, 209)), set(range(160, 241))),
        (50, 125, {"iterations": 1}, set(range(8)), set(range(8))),
    ],
    ids=["inside", "at a seam", "wrapped", "single steps", "robust"],
)
def test_a_slice_reads_only_its_chunks_and_their_halos(length, step, options, needed, allowed):
    read = set()

    def spy(block, block_id=None):
        read.add(block_id)
        return block

    data = cube((length, 4, 6))
    spied = data.copy(data=data.data.map_blocks(spy, meta=data.data._meta))
    result = spied.smooth.local_poly("time", "9D", **options)[step, 0].compute(scheduler="sync")
    assert {index[1] for index in read} == {0}
    assert needed <= {index[0] for index in read} <= allowed
    assert_allclose(result, data.compute().smooth.local_poly("time", "9D", **options)[step, 0])


@pytest.mark.parametrize(
    "options", [{"bandwidth": "20D"}, {"neighbors": 20}, {"bandwidth": "20D", "iterations": 1}]
)
def test_short_chunks_are_regrouped_in_blocks_of_bounded_size(options):
    data, sizes = cube((1, 40, 40), (200, 40, 40)), []
    with dask.config.set({"array.chunk-size": "256KiB"}):
        result = data.smooth.local_poly("time", **options)
        with Callback(posttask=lambda key, value, *_: sizes.append(getattr(value, "nbytes", 0))):
            dask.get(dict(result.data.dask), result.data.__dask_keys__())
    assert 0 < max(sizes) <= 256 * 1024
    assert result.chunks == data.chunks
    assert_allclose(result, data.compute().smooth.local_poly("time", **options), atol=1e-9)


def test_variables_chunked_differently_keep_their_chunks(computes):
    data = xr.Dataset({"a": cube((50, 8, 6)), "b": cube((7, 3, 6)), "c": cube(-1).compute()})
    computes.count = 0
    result = data.smooth.local_poly("time", "9D")
    assert computes.count == 0
    for name, variable in data.items():
        assert result[name].chunks == variable.chunks
        assert_allclose(result[name], variable.compute().smooth.local_poly("time", "9D"), atol=1e-9)


def test_the_progress_bar_runs_to_the_end(capsys):
    with ProgressBar(out=sys.stdout):
        cube((50, 8, 6)).smooth.local_poly("time", "9D").compute()
    assert "100% Completed" in capsys.readouterr().out


def test_a_fit_without_targets_keeps_its_residuals_and_chunks():
    lazy = cube((20, 1, 2), shape=(60, 2, 2))
    keywords = {"at": lazy.time[:0], "noise": "white"}
    found = lazy.smooth.fit("time", "9D", **keywords)
    assert found.residual.chunks == lazy.chunks
    assert found.residual.notnull().all()
    xr.testing.assert_allclose(found, lazy.compute().smooth.fit("time", "9D", **keywords))
    assert lazy.smooth.local_poly("time", "9D", at=lazy.time[:0]).chunks == ((0,), (1, 1), (2,))


def test_a_choice_on_an_empty_lazy_axis_is_flagged():
    empty = cube((20, 1, 2), shape=(60, 2, 2))[:0]
    found = empty.smooth.select_bandwidth("time", candidates=["4D", "8D"])
    with pytest.warns(UserWarning, match="too short"):
        assert found.at_limit.compute()
