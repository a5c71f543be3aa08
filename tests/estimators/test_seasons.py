"""The time of year that a climatology gives each sample, and its base period."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xsmooth  # noqa: F401


def wave(days):
    return 12 * np.sin(2 * np.pi * np.asarray(days) / 365.2425)


def daily(start="2001", end="2003-12-31", calendar="standard"):
    time = xr.date_range(start, end, calendar=calendar)
    return xr.DataArray(wave(xr.DataArray(time).dt.dayofyear), {"time": time})


def stamped_at_the_end(edges, field):
    values = getattr(xr.DataArray(edges[:-1]).dt, field).values
    ds = xr.Dataset(
        {"v": ("time", values), "time_bnds": (("time", "nv"), np.c_[edges[:-1], edges[1:]])},
        {"time": edges[1:]},
    )
    ds.time.attrs["bounds"] = "time_bnds"
    return ds


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
def test_months_stamped_at_their_end(stored, calendar):
    ds = stamped_at_the_end(xr.date_range("2001", "2004", freq="MS", calendar=calendar), "month")
    ds["v"][12:24] += 10
    as_coordinate = ds.set_coords("time_bnds").copy(deep=True)
    as_coordinate.time.encoding["bounds"] = as_coordinate.time.attrs.pop("bounds")
    for one in ds, as_coordinate:
        normal = stored(one, 7).smooth.climatology(base=slice("2001", "2001")).v
        np.testing.assert_allclose(normal, np.arange(1, 13))
        assert normal.base_period == "2001-2001"
    anomalies = stored(ds, 7).smooth.anomalies(base=slice("2003", "2003"))
    xr.testing.assert_identical(anomalies.time, ds.time)
    np.testing.assert_allclose(anomalies.v, np.repeat([0, 10, 0], 12), atol=1e-12)
    with pytest.warns(UserWarning, match="call this on the Dataset"):
        ds.v.smooth.climatology()


def test_days_stamped_at_their_end(stored):
    ds = stamped_at_the_end(xr.date_range("2001", "2003"), "dayofyear")
    normal = stored(ds, 200).smooth.climatology().v.sel(dayofyear=slice(20, 340))
    np.testing.assert_allclose(normal, normal.dayofyear)


@pytest.mark.parametrize("year", [365.25, 365.2425, 365])
@pytest.mark.parametrize("first", [0, 0.5, 0.8])
def test_stamps_a_mean_month_apart(stored, year, first):
    counts = np.delete(np.arange(120), [5, 40, 41])
    time = pd.Timestamp("2000") + pd.to_timedelta((counts + first) * year / 12, "D")
    normal = stored(xr.DataArray(counts % 12 + 1, {"time": time}), 50).smooth.climatology()
    xr.testing.assert_allclose(normal, normal.month)


@pytest.mark.parametrize("step", [16, 24, 30])
@pytest.mark.parametrize("options", [{}, {"q": 0.5}, {"statistic": "std"}])
def test_composites_give_a_full_year(stored, step, options):
    data = daily(end="2004-12-31")
    data = data[data.time.dt.dayofyear % step == 1]
    normal = stored(data, 30).smooth.climatology(**options)
    expected = np.zeros(366) if "statistic" in options else wave(normal.dayofyear)
    np.testing.assert_allclose(normal, expected, atol=0.7)


def test_only_the_sampling_s_own_steps_are_bridged():
    data = daily()
    data = data[(data.time.dt.dayofyear % 24 == 1) & (data.time.dt.dayofyear < 200)]
    assert data.smooth.climatology().dropna("dayofyear").dayofyear.values.tolist() == [
        *range(1, 194)
    ]
    assert data.smooth.climatology(max_gap="20D").count() == 9
    angles = ((data - 5) % 360).smooth.climatology(circular=360)
    np.testing.assert_allclose(angles, (data.smooth.climatology() - 5) % 360, atol=0.01)


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_a_base_period_that_the_data_hardly_covers(stored, calendar):
    data = stored(daily(end="2005-12-30", calendar=calendar), 500)
    with pytest.warns(UserWarning, match="only 3% of base.*2005-2005"):
        assert data.smooth.anomalies(base=slice("2005", "2034")).base_period == "2005-2005"
    with pytest.warns(UserWarning, match="only 60%"):
        data[~data.time.dt.year.isin([2002, 2004])].smooth.climatology(base=slice(2001, 2005))


@pytest.mark.filterwarnings("error")
def test_a_base_period_that_is_covered():
    data = daily(end="2005-12-31")
    for base in slice("2000", "2005"), slice(None, "2002-06"), slice("2004-07-01", None):
        data.smooth.climatology(base=base)
    summers = data[data.time.dt.season == "JJA"]
    assert summers.smooth.climatology(base=slice(2002, 2002)).base_period == "2002-2002"


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
@pytest.mark.parametrize("monthly", [False, True])
def test_the_result_wraps_when_smoothed_again(stored, calendar, monthly):
    data = daily(end="2003-12-30", calendar=calendar)
    data = data.resample(time="MS").mean() if monthly else data
    normal = stored(data.to_dataset(name="v").smooth.climatology().v, 100)
    (dim,), width = normal.dims, 2 if monthly else 20
    year = 12 if monthly else {"standard": 365.2425, "noleap": 365, "360_day": 360}[calendar]
    wrapped = normal.smooth.gaussian(dim, width)
    xr.testing.assert_allclose(wrapped, normal.smooth.gaussian(dim, width, period=year))
    assert abs(wrapped - normal.smooth.gaussian(dim, width, period=False)).max() > 1
    plain = normal.pad({dim: 2}, mode="wrap").rolling({dim: 5}, center=True).mean()[2:-2]
    np.testing.assert_allclose(normal.smooth.running_mean(dim, 5), plain, atol=0.15)
    np.testing.assert_allclose(normal.smooth.savgol(dim, 5, 1), plain, atol=0.15)


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_undecoded_dates(stored, calendar):
    edges = xr.date_range("2001", "2004", freq="MS", calendar=calendar, use_cftime=True)
    for ds in stamped_at_the_end(edges, "month"), daily(calendar="noleap").to_dataset(name="v"):
        ds.time.encoding["units"] = "hours since 1990-03-01"
        raw = stored(xr.Dataset(xr.conventions.cf_encoder(ds.variables, {})[0]), 500)
        options = {"base": slice("2002", "2003")}
        xr.testing.assert_allclose(
            raw.smooth.climatology(**options).v, ds.smooth.climatology(**options).v
        )
        found = raw.smooth.anomalies(**options)
        xr.testing.assert_identical(found.time, raw.time)
        np.testing.assert_allclose(found.v, ds.smooth.anomalies(**options).v)


@pytest.mark.parametrize(
    ("units", "step", "start"), [("months", 1, 0), ("months", 1, 0.5), ("years", 1 / 12, 0)]
)
@pytest.mark.parametrize("calendar", ["standard", "360"])
def test_months_since_a_date(units, step, start, calendar):
    counts = np.arange(1200)
    attrs = {"units": f"{units} since 1958-3-1", "calendar": calendar}
    time = "time", (start + step * counts).astype("f4"), attrs
    normal = xr.DataArray((counts + 2) % 12 + 1, {"time": time}).smooth.climatology()
    xr.testing.assert_allclose(normal, normal.month)
    assert normal.base_period == "1958-2058"


def test_dates_in_words_on_an_undecoded_axis():
    attrs = {"units": "days since 2000-01-01", "calendar": "360_day"}
    days = xr.DataArray(np.arange(90.0), {"time": ("time", np.arange(90), attrs)})
    found = days.smooth.local_poly("time", "5D", at=["2000-02-30"])
    np.testing.assert_allclose([found, found.time], 59)
