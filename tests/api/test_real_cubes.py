"""Real cubes along each ordered dimension, against the reference and through files."""

import cftime
import numpy as np
import pytest
import xarray as xr

from reference import assert_exact

pytestmark = pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")

# Each file's variable and, by dimension, a bandwidth.
HADGEM = "tas", {"time": "6 months", "lat": 200, "lon": 200}
TASMAX = "tasmax", {"time": "15D", "lat": 0.5, "lon": 0.5}
CUBES = {
    "alboran_sst_cloudy": ("SST", {"time": "3D", "lat": 0.1, "lon": 0.1}),
    "eraint_uvz": ("u", {"month": 8, "level": 700, "latitude": 3, "longitude": 3}),
    "hadgem2es_208012-209912": HADGEM,
    "hadgem2es_209912-212411": HADGEM,
    "hadgem2es_227412-229911": HADGEM,
    "hgt_months_since": ("HGT", {"time": 40, "lat": 10, "lon": 10}),
    "landsat_p013r030_row": ("nir", {"time": "90D", "x": 5}),
    "o3_noleap_monthly_plev": ("o3", {"time": "6 months", "plev": 20000, "lat": 200, "lon": 200}),
    "siconc_curvilinear_monthly": ("siconc", {"time": "3 months", "j": 4, "i": 4}),
    "tasmax_360day_daily": TASMAX,
    "tasmax_noleap_daily": TASMAX,
}


def in_numbers(coordinate, bandwidth):
    """Positions and a bandwidth as the reference takes them."""
    if not isinstance(bandwidth, str):
        return coordinate.values, bandwidth
    if bandwidth.endswith("months"):
        return (12 * coordinate.dt.year + coordinate.dt.month).values, int(bandwidth.split()[0])
    if coordinate.dtype == object:
        return cftime.date2num(coordinate.values, "days since 2000-01-01"), int(bandwidth[:-1])
    return (coordinate - coordinate[0]).values / np.timedelta64(1, "D"), int(bandwidth[:-1])


@pytest.fixture
def open_cube(data_folder):
    def load(name):
        path = data_folder / "cubes" / f"{name}.nc"
        return xr.load_dataset(path, decode_times="months_since" not in name)

    return load


@pytest.mark.filterwarnings("ignore:.*own sample")
@pytest.mark.parametrize(("name", "dim"), [(n, d) for n, (_, dims) in CUBES.items() for d in dims])
def test_a_cube_is_exact_and_survives_files(open_cube, tmp_path, name, dim):
    variable, bandwidth = CUBES[name][0], CUBES[name][1][dim]
    cube = open_cube(name).drop_vars(["time_vectors", "z", "v"], errors="ignore")
    data = cube[variable]
    result = cube.smooth.local_poly(dim, bandwidth)
    lazy = cube.chunk({dim: data.sizes[dim] // 3 + 1}).smooth.local_poly(dim, bandwidth)
    result.to_netcdf(tmp_path / "out.nc")
    lazy.to_zarr(tmp_path / "out.zarr", consolidated=False, zarr_format=2)
    options = {"decode_times": "months_since" not in name}
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "out.nc", **options), result)
    stored = xr.open_zarr(tmp_path / "out.zarr", consolidated=False, **options)[variable].load()

    x, radius = in_numbers(data[dim], bandwidth)
    period = 360 if dim.startswith("lon") else None
    counts = data.count(dim).values.ravel()
    occupied = np.flatnonzero(counts)
    series = [occupied[np.argmin(counts[occupied])], occupied[len(occupied) // 2], occupied[-1]]
    only = np.unique(np.linspace(0, len(x) - 1, 60).astype(int))
    for found in (result[variable], stored):
        assert found.isnull().equals(data.isnull())
        assert_exact(found, data, dim, radius, x=x, period=period, series=series, only=only)


def test_joined_files_with_a_repeated_month_and_a_gap_of_150_years(open_cube, stored):
    data = xr.concat([open_cube(name).tas for name in CUBES if "hadgem" in name], "time")
    assert data.indexes["time"].has_duplicates
    x, radius = in_numbers(data.time, "6 months")
    result = stored(data, 200).smooth.local_poly("time", "6 months", kernel="uniform")
    assert_exact(result, data, "time", radius, x=x, kernel="uniform", series=1)
