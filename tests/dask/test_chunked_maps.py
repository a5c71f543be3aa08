"""Lazy data gives what data in memory does, on any chunking."""

import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

SIZES = {"time": 7, "lat": 14, "lon": 36}
GLOBE = ["lat", "lon"]
CALLS = {
    "plane": {"dim": GLOBE, "bandwidth": 23.0},
    "ring": {"dim": GLOBE, "bandwidth": 23.0, "period": {"lon": 360}, "fill_gaps": True},
    "broken ring": {"dim": GLOBE, "bandwidth": 31.0, "period": {"lon": 365, "lat": 150}},
    "sphere": {"dim": GLOBE, "bandwidth": "450km", "kernel": "gaussian", "fill_gaps": True},
    "gradient": {"dim": GLOBE, "bandwidth": "2200km", "deriv": {"north": 1}},
    "polar": {"dim": GLOBE, "bandwidth": "5000km", "degree": 2},
    "time": {"dim": list(SIZES), "bandwidth": {("lat", "lon"): "1800km", "time": "2D"}},
    "robust": {"dim": GLOBE, "neighbors": 14, "iterations": 1},
    "at": {"dim": GLOBE, "bandwidth": "2500km", "at": {"lat": [3.0, -20.0]}},
}


def cube(seed=0):
    rng, shape = np.random.default_rng(seed), tuple(SIZES.values())
    coords = {
        "time": xr.date_range("2001-01-01", periods=7),
        "lat": np.linspace(52, -52, 14),
        "lon": np.arange(-180, 180, 10.0),
    }
    return xr.DataArray(np.where(rng.random(shape) < 0.2, np.nan, rng.normal(size=shape)), coords)


def bent(data):
    lat, lon = xr.broadcast(data.lat, data.lon)
    coords = {"lat": lat + np.sin(lon), "lon": lon + lat / 9}
    plain = data.drop_vars(GLOBE).rename(lat="j", lon="i")
    return plain.assign_coords({name: (("j", "i"), one.values) for name, one in coords.items()})


def chunkings(size):
    cuts = st.lists(st.integers(0, size), max_size=3)
    return cuts.map(lambda inner: tuple(np.diff([0, *sorted(inner), size]).tolist()))


def assert_same(lazy, data, call, **changes):
    result = lazy.smooth.local_poly(**call | changes)
    if "at" not in call:
        assert result.chunks == lazy.chunks
    expected = data.smooth.local_poly(**call)
    assert result.dtype == expected.dtype
    assert expected.notnull().any()
    xr.testing.assert_allclose(result.compute(), expected, rtol=1e-9, atol=1e-15)


@given(
    chunks=st.fixed_dictionaries({dim: chunkings(size) for dim, size in SIZES.items()}),
    name=st.sampled_from(list(CALLS)),
    order=st.permutations(list(SIZES)),
)
def test_any_chunking(chunks, name, order):
    data = cube().transpose(*order)
    assert_same(data.chunk(chunks), data, CALLS[name])


@pytest.mark.parametrize("name", CALLS)
def test_small_chunks_and_lazy_weights(name, computes):
    data, weights = cube(), abs(cube(1)[0].drop_vars("time"))
    lazy = data.chunk(time=4, lat=5, lon=12)
    lazy.smooth.local_poly(**CALLS[name], weights=weights.chunk(lat=3))
    assert not computes.count
    assert_same(lazy, data, CALLS[name] | {"weights": weights}, weights=weights.chunk(lat=3))


@pytest.mark.parametrize(
    "lon", [np.arange(0, 180, 5.0), np.roll(np.arange(0, 360, 10.0), 9)[::-1], np.arange(36) * 9.9]
)
def test_regional_and_rolled_longitudes(lon):
    data = cube()[:2].assign_coords(lon=lon)
    assert_same(data.chunk(lat=5, lon=9), data, CALLS["gradient"])


@pytest.mark.parametrize("bandwidth", ["2000km", {("lat", "lon"): "2000km", "time": "36h"}])
def test_lazy_curvilinear_coordinates_are_read_only_if_the_maps_are_cut(bandwidth, computes):
    data, dims = bent(cube()), ["j", "i"] + ["time"] * isinstance(bandwidth, dict)
    data.chunk(time=2).smooth.local_poly(dims, bandwidth)
    assert not computes.count
    lazy = data.chunk(time=2, j=5, i=20)
    lazy.smooth.local_poly(dims, bandwidth)
    assert lazy.lat.chunks and computes.count == 1
    assert_same(lazy, data, {"dim": dims, "bandwidth": bandwidth})


def test_one_chunk_reads_only_its_neighbours():
    read = set()

    def note(block, block_id=None):
        read.add(block_id[1:])
        return block

    lazy = cube().chunk(lat=4, lon=6)
    lazy.data = lazy.data.map_blocks(note, meta=np.empty((0, 0, 0)))
    with dask.config.set(scheduler="synchronous"):
        lazy.smooth.gaussian(GLOBE, "300km")[:, :4, :6].compute()
    assert read == {(j, i) for j in (0, 1) for i in (5, 0, 1)}


def test_from_netcdf_to_zarr_on_a_cluster(client, tmp_path):
    data = cube().astype("f4").rename("sst")
    data.to_netcdf(tmp_path / "in.nc")
    with xr.open_dataset(tmp_path / "in.nc", chunks={"time": 4, "lat": 7, "lon": 12}) as ds:
        ds.smooth.gaussian(GLOBE, "400km").to_zarr(tmp_path / "out.zarr", consolidated=False)
    result = xr.open_zarr(tmp_path / "out.zarr", consolidated=False).sst.compute()
    xr.testing.assert_allclose(result, data.smooth.gaussian(GLOBE, "400km"))


def in_chunks(data, chunks):
    """Lazy values, with the coordinates still in memory."""
    return data.copy(data=data.variable.chunk(chunks).data)


def layout(name):
    data = cube()[:3]
    if name == "mesh":
        flat = bent(data)
        lat, lon = xr.broadcast(data.lat, data.lon)
        return flat.assign_coords(lat=(flat.lat.dims, lat.values), lon=(flat.lon.dims, lon.values))
    data = bent(data)
    if name == "holes":
        return data.assign_coords(
            lat=data.lat.where(data.j > 3).variable, lon=data.lon.variable.astype("f4")
        )
    return data.assign_coords(lat=data.lat.variable[:, 0]) if name == "rows" else data


IRREGULAR = [
    {"bandwidth": "1500km"},
    {"bandwidth": "350km", "kernel": "gaussian", "fill_gaps": True},
    {"bandwidth": 15.0, "use_coordinate": GLOBE, "period": {"lon": 360}},
    {"bandwidth": 4.0, "use_coordinate": GLOBE, "kernel": "gaussian", "degree": 0},
    {"bandwidth": {("lat", "lon"): "350km", "time": "1D"}, "kernel": "gaussian", "degree": 0},
    {"bandwidth": {("lat", "lon"): "1500km", "time": "2D"}, "at": {"time": ["2001-01-02T06"]}},
]


@given(
    chunks=st.fixed_dictionaries({"time": chunkings(3), "j": chunkings(14), "i": chunkings(36)}),
    name=st.sampled_from(["bent", "mesh", "holes", "rows"]),
    call=st.sampled_from(IRREGULAR),
    order=st.permutations(["time", "j", "i"]),
)
def test_any_chunking_of_a_curvilinear_grid(chunks, name, call, order):
    data = layout(name).transpose(*order)
    dims = ["j", "i"] + ["time"] * isinstance(call["bandwidth"], dict)
    assert_same(in_chunks(data, chunks), data, call | {"dim": dims})


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("chunk", [1, 50])
def test_stations_in_chunks(rng, shuffled, chunk):
    data = bent(cube())[0].stack(site=["j", "i"], create_index=False)
    data = data[rng.permutation(data.size)] if shuffled else data
    assert_same(in_chunks(data, chunk), data, {"dim": "site", "bandwidth": "1500km"})


@pytest.mark.parametrize("chunk", [in_chunks, xr.DataArray.chunk], ids=["loaded", "lazy"])
def test_a_curvilinear_chunk_reads_only_its_neighbours(chunk):
    read = set()

    def note(block, block_id=None):
        read.add(block_id[1:])
        return block

    lazy = chunk(bent(cube()), {"j": 4, "i": 6})
    lazy.data = lazy.data.map_blocks(note, meta=np.empty((0, 0, 0)))
    result = lazy.smooth.gaussian(["j", "i"], "300km")
    assert not read
    result[:, :4, :6].compute(scheduler="synchronous")
    assert read == {(j, i) for j in (0, 1) for i in (5, 0, 1)}
