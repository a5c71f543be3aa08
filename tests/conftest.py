"""Fixtures that the whole suite shares."""

import os
from pathlib import Path

import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import HealthCheck, settings

import xsmooth  # noqa: F401  (registers the accessor)

pytest.register_assert_rewrite("reference")

# No deadline: the first example of a run may wait for Numba.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "thorough", settings.get_profile("seeded"), derandomize=False, max_examples=1000
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_folder():
    """The folder of real data, with `tables`, `cubes` and `series` in it."""
    folder = os.environ.get("XSMOOTH_TEST_DATA")
    if not folder:
        pytest.skip("XSMOOTH_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes on loopback, started once."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as started:
        yield started


@pytest.fixture
def client(cluster):
    """A client of the shared cluster, which is Dask's default scheduler during the test."""
    with pytest.importorskip("distributed").Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=60)
        yield connected


class CountingScheduler:
    """Runs graphs in this thread and counts them."""

    def __init__(self):
        self.count = 0

    def __call__(self, graph, keys, **options):
        self.count += 1
        return dask.get(graph, keys, **options)


@pytest.fixture
def computes():
    """`computes.count` is the number of Dask computations since the test began."""
    scheduler = CountingScheduler()
    with dask.config.set(scheduler=scheduler):
        yield scheduler


@pytest.fixture(params=["memory", "chunked"])
def stored(request):
    """Runs a test twice: `stored(data)` leaves data in memory, then cuts it into small chunks."""

    def store(data, size=3):
        return data if request.param == "memory" else data.chunk(dict.fromkeys(data.dims, size))

    return store


@pytest.fixture
def series(stored):
    """`series(values, x)` is one series along "x", in memory and then chunked."""

    def build(values, x=None, size=3, **attrs):
        coords = {} if x is None else {"x": x}
        return stored(xr.DataArray(np.asarray(values), coords, "x", attrs=attrs), size)

    return build
