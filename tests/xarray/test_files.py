"""Data as it comes from files, and results as they go back to them."""

import dask
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from xarray.backends import BackendArray
from xarray.core import indexing

netCDF4 = pytest.importorskip("netCDF4")


@pytest.fixture
def warming(stored):
    """0.2 K a decade."""
    time = xr.date_range("2001", periods=40)
    attrs = {"units": "K", "standard_name": "air_temperature", "long_name": "Air"}
    return stored(xr.DataArray(np.arange(40) / 3652.5 * 0.2, {"time": time}, attrs=attrs), 9)


@pytest.mark.parametrize(
    ("values", "attrs", "expected"),
    [
        (np.int16([7, -999, 7, 7]), {"nodata": -999}, [7, np.nan, 7, 7]),
        (np.float32([7, -99.9, 7, 7]), {"nodatavals": (-99.9,)}, [7, np.nan, 7, 7]),
        (np.int16([7, -999, 7, 7]), {"NODATA": -999, "scale_factor": 2.0}, [14, np.nan, 14, 14]),
        (np.int8([-56] * 4), {"_Unsigned": "true"}, [200] * 4),
    ],
)
def test_undecoded_values(series, values, attrs, expected):
    result = series(values, **attrs).smooth.gaussian("x", 1)
    assert_allclose(result, expected)
    assert result.attrs == {}


@pytest.mark.parametrize("chunks", [None, 3])
@pytest.mark.parametrize("decode", [True, False])
def test_what_netcdf_never_wrote_is_missing(tmp_path, chunks, decode):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 8)
        for name in ("f4", "f8", "i2", "i4", "u2"):
            file.createVariable(name, name, "x")[:6] = 7
        packed = file.createVariable("packed", "i2", "x")
        packed.setncatts({"scale_factor": np.float32(0.01), "add_offset": np.float32(3)})
        packed[:6] = 7
    with xr.open_dataset(tmp_path / "a.nc", chunks=chunks, mask_and_scale=decode) as ds:
        result = ds.smooth.gaussian("x", 1).to_dataarray()
        assert_allclose(result, [[7] * 6 + [np.nan] * 2] * 6, rtol=1e-6)


def test_flags_and_cell_areas_are_left_alone(stored):
    codes, numbers = ("x", np.arange(9) % 2), ("x", np.arange(9.0) % 2)
    spared = dict.fromkeys(
        ["qc_temp", "SummaryQA", "fmask", "quality_level", "qc", "err_code"], codes
    )
    spared |= dict.fromkeys(["SCL", "landcover", "CYCLE_NUMBER", "deployment"], codes)
    spared |= dict.fromkeys(["TEMP_QC", "rain_flag", "mask", "areacello", "size"], numbers)
    others = {"QC": numbers, "qa": (*codes, {"units": "g/kg"}), "air_quality_index": codes}
    others["sunspot_number"] = codes
    others["temp"] = (*numbers, {"cell_measures": "area: size"})
    ds = stored(xr.Dataset(spared | others))
    result = ds.smooth.gaussian("x", 1)
    xr.testing.assert_identical(result[list(spared)], ds[list(spared)])
    assert_allclose(result[list(others)].isel(x=4).to_dataarray(), 0.5, atol=0.01)


def test_nothing_to_smooth_is_an_error():
    text = xr.Dataset({"temp": ("x", ["1.5", "n/a", "2"])})
    for obj in (text, xr.DataTree.from_dict({"a": text})):
        with pytest.raises(ValueError, match="none of the variables.*temp.*astype"):
            obj.smooth.gaussian("x", 1)
        with pytest.raises(ValueError, match="none of the variables"):
            obj.smooth.kde("x")


def test_a_reader_masks_none_of_the_result(series, rng, tmp_path):
    rain = rng.exponential(size=200) * (rng.random(200) < 0.3)
    data = series(rain, size=50, valid_min=0.0, actual_range=[0, rain.max()], source="gauge")
    result = data.rename("rain").smooth.savgol("x", 7, 2)
    assert result.attrs == {"source": "gauge"}
    result.to_netcdf(tmp_path / "a.nc")
    with netCDF4.Dataset(tmp_path / "a.nc") as file:
        assert file["rain"][:].count() == 200
        assert file["rain"][:].min() < 0


@pytest.mark.parametrize("chunks", [None, 3])
def test_the_grid_is_still_named(rng, tmp_path, chunks):
    lat, lon = np.mgrid[:6.0, :7.0]
    grid = {"TLAT": lat, "TLONG": lon, "ULAT": lat + 0.5, "ULONG": lon + 0.5, "TAREA": lat + 1}
    names = {"coordinates": "TLONG TLAT", "cell_measures": "area: TAREA", "grid_mapping": "crs"}
    ds = xr.Dataset({name: (("j", "i"), one) for name, one in grid.items()})
    ds.assign(crs=0, t=(("j", "i"), rng.random((6, 7)), names)).to_netcdf(tmp_path / "a.nc")
    with xr.open_dataset(tmp_path / "a.nc", decode_coords="all", chunks=chunks) as ds:
        ds = ds.set_coords(list(grid))
        for data in (ds, ds.t):
            twice = data.smooth.gaussian(["j", "i"], "99km").smooth.gaussian(["j", "i"], "99km")
            # In older xarray, a thread that reads netCDF can deadlock with one that writes it.
            with dask.config.set(scheduler="sync"):
                twice.to_netcdf(tmp_path / "b.nc")
            with netCDF4.Dataset(tmp_path / "b.nc") as file:
                assert {key: file["t"].getncattr(key) for key in names} == names
        moved = ds.t.smooth.local_poly("i", 3, at=[2.5])
        assert moved.encoding == {"grid_mapping": "crs"}


@pytest.mark.parametrize(
    ("unit", "decades"),
    [("century", 10), ("decade", 1), ("year", 0.1), ("quarter", 1 / 40), ("month", 1 / 120)]
    + [("week", 7 / 3652.5), ("D", 1 / 3652.5), ("min", 1 / 3652.5 / 1440)]
    + [("us", 1e-6 / 3652.5 / 86400)],
)
def test_udunits_reads_a_rate(warming, unit, decades):
    cf_units = pytest.importorskip("cf_units")
    slope = warming.smooth.local_poly("time", "9D", deriv=1, datetime_unit=unit)
    assert_allclose(slope, 0.2 * decades, rtol=1e-4)
    assert_allclose(cf_units.Unit(slope.units).convert(slope.values, "K/year"), 0.02, rtol=1e-4)


@pytest.mark.parametrize("units", ["degC", "m/s", "kg m-2 s-1", "%", "1", "1e-3", "degrees_north"])
def test_udunits_reads_the_units_of_each_result(warming, units):
    unit = pytest.importorskip("cf_units").Unit
    data, step = warming.assign_attrs(units=units), unit(units) * unit("m") / unit("m")
    curvature = data.smooth.local_poly("time", "9D", degree=2, deriv=2, datetime_unit="decade")
    assert_allclose(unit(curvature.units).convert(1.0, step / unit("year2")), 0.01)
    assert_allclose(unit(data.smooth.kde("time", 1, at=[0.0]).units).convert(1.0, step**-1), 1)


@pytest.mark.parametrize("unit", ["century", "decade", "quarter"])
def test_pint_converts_a_rate(warming, unit):
    pytest.importorskip("pint_xarray")
    data = warming.pint.quantify()
    slope = data.smooth.local_poly("time", "9D", deriv=1, datetime_unit=unit)
    assert_allclose(slope.pint.to("K / year").pint.dequantify(), 0.02, rtol=1e-4)


def test_results_say_what_they_are(warming):
    smooth = warming.smooth
    results = {
        "Air": smooth.gaussian("time", "3D"),
        "derivative of Air along time": smooth.local_poly("time", "9D", deriv=1),
        "second derivative of Air along time": smooth.savgol("time", 5, 2, deriv=2),
        "0.9 quantile of Air": smooth.quantile("time", "9D", q=0.9),
        "standard error of Air": smooth.fit("time", "9D", noise="white").stderr,
        "anomaly of Air": smooth.anomalies("time", "9D"),
    }
    assert [one.long_name for one in results.values()] == list(results)


def test_the_chosen_bandwidth_is_recorded(rng):
    time = xr.date_range("2001", periods=300)
    data = xr.DataArray(np.sin(np.arange(300) / 20) + rng.normal(0, 0.2, 300), {"time": time})
    result = data.smooth.local_poly("time", "auto")
    again = data.smooth.local_poly("time", result.attrs["smoothing_bandwidth"])
    xr.testing.assert_allclose(result, again)
    assert result.smooth.gaussian("time", "2D").attrs == {}


class OnDisk(BackendArray):
    shape, dtype, reads = (6, 7), np.dtype(float), 0

    def __getitem__(self, key):
        self.reads += 1
        return np.ones(self.shape)[key.tuple]


@pytest.mark.parametrize("method", ["gaussian", "fit"])
def test_only_the_smoothed_variables_are_read_and_once(method):
    own, other = OnDisk(), OnDisk()
    variables = {
        "own": (("lat", "lon"), indexing.LazilyIndexedArray(own)),
        "other": (("lat", "z"), indexing.LazilyIndexedArray(other)),
    }
    ds = xr.Dataset(variables, {"lat": np.arange(6.0), "lon": np.arange(7.0)})
    getattr(ds.smooth, method)(
        ["lat", "lon"], "400km", **{"noise": "white"} if method == "fit" else {}
    )
    assert (own.reads, other.reads) == (1, 0)


def test_a_warning_on_lazy_data_comes_once(rng):
    short = xr.DataArray(rng.normal(size=(6, 4)), dims=["cell", "x"]).chunk(cell=1)
    for _ in range(2):
        with pytest.warns(UserWarning, match="too_short") as caught:
            short.smooth.fit("x", 2.5).compute()
        assert len(caught) == len({str(one.message) for one in caught})


def test_wasteful_calls_are_refused(stored):
    lon = xr.Variable("lon", np.arange(1440) / 4, {"units": "degrees_east"})
    rings = stored(xr.DataArray(np.zeros((8, 1440)), {"lon": lon}, ["y", "lon"]), 720)
    with pytest.raises(ValueError, match="GiB.*smaller bandwidth"):
        rings.smooth.gaussian("lon", 300_000)
    with pytest.raises(ValueError, match="more than 1000 candidates"):
        rings.smooth.select_bandwidth("lon", candidates=np.linspace(1, 9, 1_000_000))


def test_a_warning_names_its_variable(stored, rng):
    noise = rng.normal(size=200)
    ds = xr.Dataset(
        {"full": ("x", noise), "few": ("x", np.where(np.arange(200) < 3, noise, np.nan))}
    )
    with pytest.warns(UserWarning) as caught:
        stored(ds, 200).smooth.trend("x").compute()
    assert {str(one.message).split()[-1] for one in caught} == {"'few'"}
