"""Climatologies against plain pooling by day, in every calendar."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xsmooth
from xsmooth._stats.annual_cycle import DayTable

YEARS = {"standard": 365.2425, "noleap": 365, "all_leap": 366, "360_day": 360, "julian": 365.25}


def seasonal(rng, calendar="standard", years=8, noise=1.0, freq="D", cells=5):
    time = xr.date_range("2001", str(2001 + years), freq=freq, calendar=calendar, inclusive="left")
    days = np.asarray((time - time[0]) / pd.Timedelta("1D"))
    cycle = 10 * np.sin(2 * np.pi * days / YEARS[calendar])
    values = cycle[:, None] + noise * rng.normal(size=(len(time), cells))
    return xr.DataArray(values, {"time": time}, ("time", "x"), attrs={"units": "K"})


def plain_moments(data, mass, year):
    """The local line and the kernel root mean square about it, sample by sample."""
    days, values = data.time.dt.dayofyear.values, data.fillna(0).values.astype(float)
    offsets = (days - np.arange(1, np.ceil(year) + 1)[:, None] + year / 2) % year - year / 2
    kernel = np.maximum(1 - (offsets / 15) ** 2, 0)
    s0, s1, s2 = (kernel * offsets**power @ mass for power in range(3))
    t0, t1 = (kernel * offsets**power @ (mass * values) for power in range(2))
    line = (s2 * t0 - s1 * t1) / (s0 * s2 - s1**2)
    return t0 / s0, line, np.sqrt(kernel @ (mass * (values - line[days - 1]) ** 2) / s0)


@pytest.mark.parametrize("calendar", YEARS)
@pytest.mark.parametrize("gaps", [False, True])
def test_moments_are_those_of_the_pooled_samples(rng, calendar, gaps):
    data = seasonal(rng, calendar, years=4)
    w = xr.ones_like(data).copy(data=rng.random(data.shape) * (rng.random(data.shape) > 0.3))
    data = data.where(rng.random(data.shape) > 0.2) if gaps else data
    mass = (data.notnull() * (w if gaps else 1)).values
    time_last = data.T.copy(data=np.ascontiguousarray(data.T))
    calls = {"degree": 0}, {}, {"statistic": "std"}
    for options, expected in zip(
        calls, plain_moments(data, mass * 1.0, YEARS[calendar]), strict=True
    ):
        options |= {"weights": w if gaps else None}
        result = data.smooth.climatology(**options)
        assert result.dims == ("dayofyear", "x")
        for same in (
            result,
            time_last.smooth.climatology(**options).T,
            data.chunk(time=500, x=3).smooth.climatology(**options),
            data.smooth.climatology(**options, min_periods=2),  # From the samples themselves.
        ):
            np.testing.assert_allclose(same, expected, atol=1e-9)


def test_days_are_pooled_without_cancelling(rng):
    values = np.where(rng.random((3, 60)) < 0.5, np.nan, 1e8 + rng.normal(size=(3, 60)))
    weights, days = rng.random(values.shape), rng.integers(-1, 9, 60)
    shares = (weights * np.isfinite(values))[:, None] * (days == np.arange(10)[:, None])
    mass, offsets = shares.sum(axis=-1), np.nan_to_num(values - 1e8)[:, None]
    shares /= np.where(mass > 0, mass, np.nan)[..., None]
    mean = (shares * offsets).sum(axis=-1)
    variance = (shares * (offsets - mean[..., None]) ** 2).sum(axis=-1)
    found = DayTable.of(values, weights, days, 10, True)
    np.testing.assert_allclose(found, [mass, 1e8 + mean, variance], rtol=0, atol=1e-6)


@pytest.mark.parametrize("others", [0, 1])
def test_the_ends_of_a_season_are_not_biased(rng, stored, others):
    """Spring alone, or with the other seasons in just one year."""
    data = 1.2 * seasonal(rng, noise=0, cells=1).shift(time=30)
    data = data[data.time.dt.month.isin([3, 4, 5]) | (data.time.dt.year == 2002 * others)]
    assert abs(stored(data, 200).smooth.anomalies()).max() < 0.15
    rain = np.maximum(data - 3, 0) ** 3 * rng.exponential(size=data.shape)
    assert stored(rain, 200).smooth.climatology().min() >= 0


@pytest.mark.parametrize(("dtype", "level"), [("f4", 290), ("f4", 1e5), ("f8", 1e8)])
def test_spread_far_from_zero(rng, stored, dtype, level):
    data = (seasonal(rng, years=3) + level).astype(dtype)
    spread = stored(data, 400).smooth.climatology(statistic="std")
    assert spread.dtype == dtype
    centred = (data.astype(float) - level).smooth.climatology(statistic="std")
    np.testing.assert_allclose(spread, centred, rtol=1e-6)


@pytest.mark.parametrize("usual", [0, -1.8])
def test_a_season_that_never_varies(rng, stored, usual):
    data = seasonal(rng, years=4, cells=2)
    data = data.where(data.time.dt.month < 7, usual)
    data.loc["2004-09-20"], data.loc["2004-09-21"] = 3.0, np.nan
    options = {"base": slice("2001", "2003")}
    spread = stored(data, 400).smooth.climatology(statistic="std", **options)
    assert (spread.sel(dayofyear=slice(220, 330)) == 0).all()
    scores = stored(data, 400).smooth.anomalies(standardize=True, **options).compute()
    assert scores.attrs.get("units", "1") == "1"
    assert (scores.sel(time="2002-09") == 0).all()
    assert scores.isnull().sum() == scores.loc["2004-09-20":"2004-09-21"].isnull().sum() == 4
    expected = data.smooth.anomalies(**options)[:150] / spread.values[:150]
    np.testing.assert_allclose(scores[:150], expected)


def test_spread_of_angles(rng, stored):
    data = seasonal(rng, years=3, noise=5)
    angles = stored(data % 360, 400)
    spread = angles.smooth.climatology(statistic="std", circular=360)
    np.testing.assert_allclose(spread, data.smooth.climatology(statistic="std"), atol=0.01)
    scores = angles.smooth.anomalies(standardize=True, circular=360)
    np.testing.assert_allclose(scores, data.smooth.anomalies(standardize=True), atol=0.01)


@pytest.mark.parametrize("chunks", [None, {"time": 300, "member": 2, "x": 1}])
@pytest.mark.parametrize("options", [{}, {"statistic": "std"}, {"q": [0.2, 0.7]}])
def test_members_are_pooled_as_years_are(rng, chunks, options):
    runs = [seasonal(rng, "noleap", years=2, cells=2) + shift for shift in range(3)]
    data = xr.concat(runs, pd.Index(list("abc"), name="member"))
    weights = xr.DataArray([1, 2, 0.5], {"member": data.member})
    data = data.chunk(chunks) if chunks else data
    long, by_date = (
        xr.concat(runs, "time"),
        xr.DataArray(np.repeat(weights.values, 730), dims="time"),
    )
    expected = long.smooth.climatology(weights=by_date, **options)
    result = data.smooth.climatology(pool="member", weights=weights, **options)
    xr.testing.assert_allclose(result, expected)
    both = xr.Dataset({"runs": data, "seen": runs[0]}).smooth.climatology(
        pool=["member"], **options
    )
    xr.testing.assert_allclose(both.runs, long.smooth.climatology(**options))
    xr.testing.assert_allclose(both.seen, runs[0].smooth.climatology(**options))
    assert "member" not in both.dims
    options = {"standardize": True} if "statistic" in options else options
    scores = data.smooth.anomalies(pool="member", **options)
    expected = long.smooth.anomalies(**options).isel(time=slice(730, 1460))
    xr.testing.assert_allclose(scores.sel(member="b", drop=True), expected)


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
        **{"degree": 1, **options},
    )  # fmt: skip
    np.testing.assert_allclose(data.smooth.climatology(**options), expected, atol=1e-9)


def test_dataset_with_angles_and_bystanders(rng):
    tas = seasonal(rng, years=3).assign_attrs(standard_name="air_temperature")
    wind = (tas % 360).assign_attrs(standard_name="wind_from_direction", units="degree")
    ds = xr.Dataset({"tas": tas, "wind": wind, "area": 1.0, "note": tas.astype(str)})
    assert list(ds.smooth.climatology()) == ["tas", "wind", "area"]
    result = xr.DataTree.from_dict({"run": ds}).smooth.anomalies()["run"]
    np.testing.assert_allclose(result.wind, result.tas, atol=0.01)
    assert result.tas.units == "K"
    assert "standard_name" not in result.tas.attrs
    xr.testing.assert_identical(result.note, ds.note)


def test_stations(data_folder):
    ds = xr.load_dataset(data_folder / "series" / "ahccd_stations_noleap.nc")
    hot = (ds.tasmax.smooth.anomalies(q=0.9) > 0).where(ds.tasmax.notnull())
    np.testing.assert_allclose(hot.mean("time"), 0.1, atol=0.005)
    np.testing.assert_allclose(hot.groupby("time.season").mean(), 0.1, atol=0.007)
    assert (ds.pr.smooth.climatology() >= 0).all()
    assert (ds.pr.smooth.climatology(q=[0.1, 0.5]) >= 0).all()
    check_dry_days_stay_dry(ds.pr.sel(location="Amos", time=slice("1961", "1990")), 300)


def check_dry_days_stay_dry(rain, at_least):
    pooled = rain.smooth.quantile(
        "time", 15, q=0.5, use_coordinate=rain.time.dt.dayofyear, period=365, at=np.arange(1, 366)
    )
    medians = rain.smooth.climatology(q=0.5).values[pooled.values == 0]
    assert len(medians) > at_least
    assert not medians.any()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_quantile_at_a_limit_stays_there(rng, stored, sign):
    wet = seasonal(rng, "noleap", years=10, noise=8, cells=1).isel(x=0)
    rain = sign * np.maximum(wet - 4, 0) ** 2
    rain[5] = -sign  # One faulty reading beyond the limit.
    check_dry_days_stay_dry(stored(rain, 999), 180)


def test_low_flows_under_a_sharp_peak(rng, stored):
    def median(day):
        return 20 + 400 * np.exp(-(((day - 130) / 18) ** 2))

    noise = 0.5 * seasonal(rng, years=30) - 0.5 * seasonal(rng, years=30, noise=0)
    low = stored(median(noise.time.dt.dayofyear) * np.exp(noise), 4000).smooth.climatology(q=0.05)
    ratio = low / (median(low.dayofyear) * np.exp(-0.5 * 1.645))
    assert 0.7 < ratio.min() < ratio.max() < 1.3


def test_a_quantile_is_passed_evenly_through_the_year(rng, stored):
    sst = stored(seasonal(rng, years=30, noise=0.5), 4000)
    passed = (sst.smooth.anomalies(q=0.9) > 0).compute().groupby("time.month").mean(...)
    np.testing.assert_allclose(passed, 0.1, atol=0.015)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"base": slice("1961", "1990")}, "is empty.*2001"),
        ({"base": ("2001", "2002")}, "must be a slice"),
        ({"base": slice("soon", None)}, "must be a slice"),
        ({"bandwidth": 15}, "has no unit"),
        ({"q": 90}, "q=90"),
        ({"q": 0.9, "standardize": True}, "takes no q"),
        ({"standardize": "yes"}, "True or False"),
        ({"pool": "member"}, r"dimensions \['x'\]"),
        ({"pool": "time"}, "must name different ones"),
        ({"dim": "x"}, "needs one list of dates"),
        ({"dim": ["time", "x"]}, "one dimension"),
        ({"deriv": 1}, "unexpected keyword argument 'deriv'"),
    ],
)
def test_bad_arguments(rng, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        xsmooth.anomalies(seasonal(rng, years=1), **options)


def test_quantiles_of_few_samples_do_not_cross(rng):
    sparse = seasonal(rng, years=3).where(lambda da: rng.random(da.shape) < 0.1)
    found = sparse.smooth.climatology(q=[0.6, 0.4, 0.5]).sortby("quantile")
    assert not (found.diff("quantile") < 0).any()
