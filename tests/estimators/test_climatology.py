"""Climatologies against plain pooling by day, in every calendar."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xsmooth

YEARS = {"standard": 365.2425, "noleap": 365, "all_leap": 366, "360_day": 360, "julian": 365.25}


def seasonal(rng, calendar="standard", years=8, noise=1.0, freq="D", cells=5):
    time = xr.date_range("2001", str(2001 + years), freq=freq, calendar=calendar, inclusive="left")
    days = np.asarray((time - time[0]) / pd.Timedelta("1D"))
    cycle = 10 * np.sin(2 * np.pi * days / YEARS[calendar])
    values = cycle[:, None] + noise * rng.normal(size=(len(time), cells))
    return xr.DataArray(values, {"time": time}, ("time", "x"), attrs={"units": "K"})


def kernel_by_day(data, year):
    offsets = data.time.dt.dayofyear.values - np.arange(1, np.ceil(year) + 1)[:, None]
    return np.maximum(1 - (((offsets + year / 2) % year - year / 2) / 15) ** 2, 0)


@pytest.mark.parametrize("calendar", YEARS)
@pytest.mark.parametrize("gaps", [False, True])
def test_mean_is_the_pooled_kernel_average(rng, calendar, gaps):
    data = seasonal(rng, calendar, years=4)
    w = xr.ones_like(data).copy(data=rng.random(data.shape) * (rng.random(data.shape) > 0.3))
    data = data.where(rng.random(data.shape) > 0.2) if gaps else data
    mass = (data.notnull() * (w if gaps else 1)).values
    kernel = kernel_by_day(data, YEARS[calendar])
    result = data.smooth.climatology(weights=w if gaps else None)
    assert result.dims == ("dayofyear", "x")
    expected = kernel @ (mass * data.fillna(0).values) / (kernel @ mass)
    np.testing.assert_allclose(result, expected, atol=1e-9)
    for given in (None, w):
        time_last = data.T.copy(data=np.ascontiguousarray(data.T))
        by_series = time_last.smooth.climatology(weights=given)
        np.testing.assert_allclose(by_series.T, data.smooth.climatology(weights=given), atol=1e-9)


def test_quantiles_are_about_the_mean_and_clipped(rng):
    data = np.maximum(seasonal(rng, years=4, noise=4, cells=2), 0)
    result, mean = data.smooth.climatology(q=[0.13, 0.87]), data.smooth.climatology()
    departures = data.smooth.anomalies().values
    for day, shares in enumerate(kernel_by_day(data, YEARS["standard"])):
        inside = shares > 0
        about = np.quantile(
            departures[inside], [0.13, 0.87], axis=0, weights=shares[inside], method="inverted_cdf"
        )
        ends = data.values[inside].min(axis=0), data.values[inside].max(axis=0)
        np.testing.assert_allclose(
            result[:, day], (about + mean.values[day]).clip(*ends), atol=1e-9
        )


@pytest.mark.parametrize("calendar", YEARS)
@pytest.mark.parametrize("q", [None, 0.9])
def test_no_step_at_new_year_or_leap_day(rng, calendar, q):
    data = seasonal(rng, calendar, noise=0, cells=1)
    normal = data.smooth.climatology(q=q).values[:, 0]
    daily_change = 10 * 2 * np.pi / 360
    assert np.abs(np.diff(normal, append=normal[0])).max() < 1.1 * daily_change
    assert np.abs(data.smooth.anomalies(q=q).diff("time")).max() < daily_change


@pytest.mark.parametrize("q", [None, 0.9, [0.1, 0.9]])
def test_lazy_anomalies_from_a_base_period(rng, computes, q):
    data = seasonal(rng, years=5).astype("f4").T
    base = slice("2001", "2003")  # No leap year, yet day 366 needs a value.
    normal = data.sel(time=base).smooth.climatology(q=q)
    chunked = data.chunk(time=400, x=2)
    lazy = chunked.smooth.anomalies(q=q, base=base)
    assert not computes.count
    assert lazy.chunks[-2:] == chunked.chunks
    assert lazy.dtype == lazy.compute().dtype == np.float32
    assert lazy.notnull().all()
    expected = data - normal.sel(dayofyear=data.time.dt.dayofyear)
    np.testing.assert_allclose(lazy, expected.transpose(*lazy.dims), atol=1e-5)


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_any_order_of_dates(rng, calendar):
    data, order = seasonal(rng, calendar, years=4), rng.permutation(1400)
    options = {"base": slice("2002", "2003"), "q": 0.7}
    expected = data.smooth.anomalies(**options)[order]
    xr.testing.assert_allclose(data[order].smooth.anomalies(**options), expected)


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
def test_ways_to_write_a_base_period(rng, calendar):
    data = seasonal(rng, calendar, years=3, freq="12h", cells=1)
    year = data.sel(time="2002")
    for base in (
        slice(2002, 2002),
        slice("2002-01-01", "2002-12-31"),
        slice(year.time[0], year.time[-1]),
        slice(np.datetime64("2002-01-01"), "2002"),
    ):
        result = data.smooth.climatology("time", {"time": "15D"}, base=base)
        xr.testing.assert_identical(result, year.smooth.climatology())


def test_lazy_dates_are_refused_with_the_way_out(rng):
    data = seasonal(rng, years=1)
    lazy = data.assign_coords(when=("time", data.time.values)).chunk(time=99)
    with pytest.raises(TypeError, match=r"dates.compute\(\)"):
        lazy.smooth.climatology(use_coordinate="when")
    result = lazy.smooth.climatology(use_coordinate=lazy.when.compute())
    xr.testing.assert_allclose(result, data.smooth.climatology())


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
@pytest.mark.parametrize("freq", ["MS", "ME"])
def test_monthly(rng, stored, calendar, freq):
    data = seasonal(rng, calendar, freq=freq)
    means = data.values.reshape(-1, 12, 5).mean(axis=0)
    by_month = xr.DataArray(means, {"month": np.arange(1, 13)}, ("month", "x"))
    xr.testing.assert_allclose(stored(data, 20).smooth.climatology(), by_month)
    wider = data.smooth.climatology("time", "1 month", kernel="uniform")
    np.testing.assert_allclose(wider[0], by_month.sel(month=[12, 1, 2]).mean("month"))


def test_sub_daily_in_local_time(rng):
    data = seasonal(rng, years=2, freq="6h")
    expected = data.resample(time="D").mean().smooth.climatology()
    xr.testing.assert_allclose(data.smooth.climatology(), expected)
    local = data.assign_coords(time=data.indexes["time"].tz_localize("Asia/Tokyo"))
    xr.testing.assert_allclose(local.smooth.climatology(), expected)


@pytest.mark.parametrize(
    "options", [{"degree": 2}, {"iterations": 1}, {"neighbors": 200}, {"min_periods": 100}]
)
def test_options_are_those_of_local_poly(rng, options):
    data = seasonal(rng, "noleap", years=4).where(lambda da: da > -9.5)
    expected = data.smooth.local_poly(
        "time", 15, use_coordinate=data.time.dt.dayofyear, period=365, at=np.arange(1, 366),
        **{"degree": 0, **options},
    )  # fmt: skip
    np.testing.assert_allclose(data.smooth.climatology(**options), expected, atol=1e-9)


def test_dataset_with_angles_and_bystanders(rng):
    tas = seasonal(rng, years=3).assign_attrs(standard_name="air_temperature")
    wind = (tas % 360).assign_attrs(standard_name="wind_from_direction")
    ds = xr.Dataset({"tas": tas, "wind": wind, "area": 1.0, "note": tas.astype(str)})
    assert list(ds.smooth.climatology()) == ["tas", "wind", "area"]
    result = xr.DataTree.from_dict({"run": ds}).smooth.anomalies()["run"]
    np.testing.assert_allclose(result.wind, result.tas, atol=0.01)
    assert result.tas.attrs == {"units": "K"}
    xr.testing.assert_identical(result.note, ds.note)


def test_stations(data_folder):
    ds = xr.load_dataset(data_folder / "series" / "ahccd_stations_noleap.nc")
    hot = (ds.tasmax.smooth.anomalies(q=0.9) > 0).where(ds.tasmax.notnull())
    np.testing.assert_allclose(hot.mean("time"), 0.1, atol=0.005)
    np.testing.assert_allclose(hot.groupby("time.season").mean(), 0.1, atol=0.007)
    assert (ds.pr.smooth.climatology() >= 0).all()
    assert (ds.pr.smooth.climatology(q=[0.1, 0.5]) >= 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"base": slice("1961", "1990")}, "is empty.*2001"),
        ({"base": ("2001", "2002")}, "must be a slice"),
        ({"base": slice("soon", None)}, "must be a slice"),
        ({"bandwidth": 15}, "has no unit"),
        ({"q": 90}, "q=90"),
        ({"dim": "x"}, "needs one list of dates"),
        ({"dim": ["time", "x"]}, "one dimension"),
        ({"deriv": 1}, "unexpected keyword argument 'deriv'"),
    ],
)
def test_bad_arguments(rng, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        xsmooth.anomalies(seasonal(rng, years=1), **options)
