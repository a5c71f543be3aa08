"""A scientist's job on each real record, with the checks that they would make of the result."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from reference import assert_exact

DAY = np.timedelta64(1, "D")


@pytest.fixture
def records(data_folder):
    return data_folder / "series"


def between(data, low, high):
    return low <= data.min().compute() and data.max().compute() <= high


@pytest.mark.parametrize("use_coordinate", [True, False])
def test_a_burst_in_a_ctd_cast_is_bridged(records, stored, use_coordinate):
    cast = pd.read_csv(records / "ctd_raw_cast.csv", index_col="timeS").t090C.to_xarray()
    assert cast.min() < -90
    result = stored(cast, 3025).smooth.lowess("timeS", neighbors=49, use_coordinate=use_coordinate)
    assert result.notnull().all()
    assert between(result, 27, 30)
    assert np.median(abs(result - cast)) < 0.002


def test_a_ctd_cast_goes_to_pressure_levels(records, stored):
    cast = stored(pd.read_csv(records / "ctd_raw_cast.csv").to_xarray(), 4000)
    levels = np.linspace(1, cast.prDM.values.max() - 1, 15)
    good = cast.t090C > 20
    result = cast.smooth.local_poly("index", 1, use_coordinate="prDM", weights=good, at=levels)
    assert result.t090C.notnull().all()
    assert_exact(result.t090C, cast.t090C, "index", 1, x=cast.prDM, weights=good, at=levels)


def test_a_record_that_runs_backwards_loses_its_spike_and_keeps_its_gap(records, stored):
    mooring = xr.load_dataset(records / "ooi_pco2_out_of_order.nc")
    raw, options = mooring.pco2_seawater, {"bandwidth": "2D", "iterations": 3}
    result = stored(mooring, 2000).smooth.local_poly("time", **options).pco2_seawater.compute()
    assert raw.max() > 70_000 > 3000 > result.max()
    assert result.isnull().equals(raw.isnull())
    in_order = raw.sortby("time").smooth.local_poly("time", **options)
    assert_allclose(result.sortby("time"), in_order, rtol=1e-7)
    daily = raw.smooth.local_poly("time", at=xr.date_range("2015-01-02", "2015-12-30"), **options)
    assert daily.sel(time=slice("2015-04-16", "2015-06-01")).isnull().all()
    assert daily.sel(time=slice("2015-06-05", None)).notnull().all()


def test_a_stuck_gauge_does_not_spoil_the_rest(records, stored):
    table = pd.read_csv(records / "water_level_hourly.csv", index_col="time", parse_dates=True)
    level = table.sea_surface_height_above_sea_level.to_xarray()
    result = stored(level, 2000).smooth.lowess("time", neighbors=25).compute()
    assert not between(level, -2.5, 4)
    # A burst of faults that fills most of a window is kept, as a front is; a wider one drops it.
    assert result.max() > 4
    assert between(stored(level, 2000).smooth.lowess("time", neighbors=73), -0.7, 1.1)
    stuck, working = slice("2019-01", "2019-04"), slice("2018-09", "2018-10")
    assert_allclose(result.sel(time=stuck), level.sel(time=stuck))
    assert np.corrcoef(result.sel(time=working), level.sel(time=working))[0, 1] > 0.85


def test_short_gaps_at_stations_close_and_long_ones_stay(records, stored):
    stations = xr.load_dataset(records / "ahccd_stations_noleap.nc")
    options = {"fill_gaps": True, "max_gap": "10D"}
    result = stored(stations, 3650).smooth.nadaraya_watson("time", "15D", **options).compute()
    counted = stations.assign_coords(time=np.arange(stations.sizes["time"]))
    closed = counted.interpolate_na("time", max_gap=10)
    for name, raw in stations.items():
        assert raw.count() < result[name].count() < raw.size
        assert (result[name].isnull().values == closed[name].isnull().values).all()
        assert between(result[name], raw.min(), raw.max())


def test_a_weather_station_keeps_its_flags_and_its_northerlies(records, stored):
    station = xr.load_dataset(records / "arm_met_1min.nc")
    result = stored(station, 500).smooth.gaussian("time", "10min").compute()
    kept = [name for name in station if name.startswith("qc_")] + ["time_bounds"]
    xr.testing.assert_identical(result[kept], station[kept])
    night = result.wdir_vec_mean.sel(time=slice("2023-03-01T00:00", "2023-03-01T02:30"))
    assert (np.minimum(night, 360 - night) < 30).all()
    assert between(result.rh_mean, station.rh_mean.min(), station.rh_mean.max())
    assert result.rh_mean.diff("time").std() < 0.8 * station.rh_mean.diff("time").std()


@pytest.mark.parametrize("number", [5900446, 2902269])
def test_argo_profiles_go_to_standard_levels(records, stored, number):
    argo = xr.load_dataset(records / f"argo_{number}_prof.nc")
    good = argo.TEMP_QC.isin([b"1", b"2"]) & argo.PRES_QC.isin([b"1", b"2"])
    levels, options = np.arange(10.0, 2200, 50), {"neighbors": 5, "weights": good}
    lazy = stored(argo[["TEMP", "PRES"]], 100)
    result = lazy.smooth.local_poly(
        "N_LEVELS", 20, use_coordinate="PRES", at={"pres": levels}, **options
    ).TEMP.compute()
    pressure = argo.PRES.where(good & argo.TEMP.notnull())
    sampled = (result.pres >= pressure.min("N_LEVELS")) & (result.pres <= pressure.max("N_LEVELS"))
    assert (result.notnull() == sampled).all()
    assert between(result, 2.5, argo.TEMP.where(good).max())
    result = result.rename(pres="N_LEVELS")
    assert_exact(result, argo.TEMP, "N_LEVELS", 20, x=argo.PRES, at=levels, series=6, **options)


def test_modis_sites_go_from_their_own_dates_to_one_calendar(records, stored):
    table = pd.read_csv(records / "modis_ndvi_sites.csv", parse_dates=["date"])
    year = table.date.dt.year + (table.DayOfYear < table.date.dt.day_of_year)
    table["seen"] = pd.to_datetime(year.astype(str)) + pd.to_timedelta(table.DayOfYear - 1, "D")
    sites = table.set_index(["site", "date"]).to_xarray()
    ndvi, dates = sites.NDVI / 1e4, xr.date_range("2001", "2018", freq="32D")
    options = {"neighbors": 6, "degree": 2, "weights": sites.SummaryQA < 2}
    result = stored(ndvi, 100).smooth.local_poly(
        "date", "48D", use_coordinate=stored(sites.seen, 100), at=dates, **options
    )
    assert result.notnull().all()
    assert between(result, 0.05, 1)
    x, at = (sites.seen - dates.values[0]) / DAY, (dates - dates[0]).days
    assert_exact(result, ndvi, "date", 48, x=x, at=at, series=3, **options)


@pytest.mark.parametrize("bandwidth", ["48D", "90D"])
def test_ndvi_filled_under_clouds_stays_near_its_range(data_folder, stored, bandwidth):
    scene = xr.load_dataset(data_folder / "cubes" / "landsat_p013r030_row.nc").astype(float)
    ndvi, clear = (scene.nir - scene.red) / (scene.nir + scene.red), scene.fmask <= 1
    smooth, options = stored(ndvi, 150).smooth, {"degree": 2, "weights": clear, "fill_gaps": True}
    filled = smooth.local_poly("time", bandwidth, **options).where(~clear).compute()
    assert filled.count() > 0.5 * (~clear).sum()
    # A blend keeps part of the parabola, which may overshoot either way.
    assert between(filled, ndvi.where(clear).min() - 0.1, ndvi.where(clear).max() + 0.1)
    assert smooth.local_poly("time", bandwidth, extrapolate=True, **options).min() < -0.45


def test_clouds_over_the_sea_fill_and_land_stays_land(data_folder, stored):
    sst = xr.load_dataset(data_folder / "cubes" / "alboran_sst_cloudy.nc").SST
    hidden = sst.where(sst.time != sst.time[2])
    result = stored(hidden, 100).smooth.local_poly("time", "4D", fill_gaps=True).compute()
    assert result.where(sst.count("time") == 0).isnull().all()
    assert between(result, sst.min() - 0.1, sst.max() + 0.1)
    error = (result - sst)[2]
    assert error.count() > 0.8 * sst[2].count()
    assert np.sqrt((error**2).mean()) < 0.7 * sst[2].std()
