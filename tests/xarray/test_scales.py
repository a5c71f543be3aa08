"""Numbers that count time, and lengths and targets in other units than the coordinate's."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from xsmooth._xarray import scale, units


def line(values, name="x", **attrs):
    """A series whose values are its positions."""
    return xr.DataArray(np.asarray(values, float), {name: (name, values, attrs)}, name)


def noise(like, rng):
    return like.copy(data=rng.normal(size=like.shape))


@pytest.mark.parametrize("name", ["year", "water_year", "Year"])
def test_years_take_durations(stored, rng, name):
    warming = stored(0.02 * line(np.arange(1950, 2000), name), 20)
    slope = warming.smooth.local_poly(name, "1 decade", deriv=1, datetime_unit="decade")
    assert_allclose(slope, 0.2)
    assert_allclose(warming.smooth.local_poly(name, 10, deriv=1), 0.02)
    da = noise(warming, rng)
    line_of = stored(da, 20).smooth.trend(name, datetime_unit="decade")
    assert_allclose(line_of.slope, 10 * np.polyfit(da[name], da, 1)[0])
    da = stored(noise(warming, rng), 20)
    assert_allclose(da.smooth.gaussian(name, "24 months"), da.smooth.gaussian(name, 2))
    assert_allclose(da.smooth.running_mean(name, "10 years"), da.smooth.running_mean(name, 10))
    assert not warming.smooth.local_poly(name, 5, at=[1960.5])[name].attrs


@pytest.mark.parametrize("calendar", ["standard", "365_day", "360_day"])
@pytest.mark.parametrize(
    ("freq", "width"), [("MS", "6 months"), ("MS", "100D"), ("5D", "2 months")]
)
def test_undecoded_dates_give_what_decoded_ones_do(stored, rng, calendar, freq, width):
    dates = xr.date_range("1990-01-01", periods=90, freq=freq, calendar=calendar, use_cftime=True)
    hours = [(date - dates[0]).total_seconds() / 3600 + 24 for date in dates]
    start = (dates[0] - (dates[1] - dates[0]) / (hours[1] - 24) * 24).isoformat()
    raw = noise(line(hours, "time", units=f"hours since {start}", calendar=calendar), rng)
    raw, decoded = stored(raw, 40), raw.assign_coords(time=dates)
    for call in (
        lambda da: da.smooth.local_poly("time", width, deriv=1, datetime_unit="decade"),
        lambda da: da.smooth.local_poly("time", width, at=da.time[3:9]),
        lambda da: da.smooth.running_mean("time", width),
        lambda da: da.smooth.lowpass("time", "6 months"),
        lambda da: da.smooth.trend("time", datetime_unit="year")[
            ["slope", "stderr"]
        ].to_dataarray(),
        lambda da: da.smooth.local_regression("time", "2 years", harmonics=1).coefficients,
    ):
        assert_allclose(call(raw), call(decoded), atol=1e-8)
    assert raw.smooth.local_poly("time", width, at=[500]).time.attrs == raw.time.attrs


def test_a_unit_of_time_needs_times(stored):
    da = stored(line(np.arange(9), units="m"))
    with pytest.raises(ValueError, match="datetime_unit='decade' needs times"):
        da.smooth.local_poly("x", 3, deriv=1, datetime_unit="decade")
    with pytest.raises(ValueError, match="needs times"):
        (da * da.rename(x="y")).smooth.local_poly(["x", "y"], 3, deriv={"x": 1}, datetime_unit="h")


@pytest.mark.parametrize(
    ("own", "given", "at", "expected"),
    [
        ("Pa", "hPa", 0.25, 25),
        ("m", "km", 0.025, 25),
        ("degrees_north", "radians", 0.5, np.degrees(0.5)),
        ("kg m-3", "kg m-3", 25, 25),
        ("days since 2000-01-01", "hours since 2000-01-21", 36, 21.5),
    ],
)
def test_targets_are_converted(stored, own, given, at, expected):
    da, targets = line(np.arange(50), units=own), line([at], units=given).x
    plane = stored(da + 0 * line(np.arange(5), "y"), 20)
    for found in (
        stored(da, 20).smooth.local_poly("x", 4, at=targets),
        plane.smooth.local_poly(["x", "y"], 4, at={"x": targets}),
    ):
        assert_allclose(found, expected)
        assert_allclose(found.x, expected)
        assert found.x.units == own


@pytest.mark.parametrize(
    ("own", "given"),
    [
        ({"units": "Pa"}, {"units": "m"}),
        ({"units": "K"}, {"units": "degC"}),
        ({"units": "months since 2000-01-01"}, {"units": "months since 2001-01-01"}),
        ({"units": "days since 2000-1-1"}, {"units": "days since 2000-1-1", "calendar": "360_day"}),
    ],
)
def test_targets_that_cannot_be_converted_are_refused(own, given):
    da, at = line(np.arange(50), **own), line([3], **given).x
    with pytest.raises(ValueError, match="drop_attrs"):
        da.smooth.local_poly("x", 4, at=at)
    assert_allclose(da.smooth.local_poly("x", 4, at=at.drop_attrs()), 3)


@pytest.mark.parametrize(
    ("own", "text", "number"),
    [
        ("Pa", "0.05hPa", 5),
        ("dbar", "0.5 bar", 5),
        ("degrees_east", "5 degrees", 5),
        ("degrees_north", "5°", 5),
        ("degrees_north", "500km", 500 / 111.19492664),
        ("kg m-3", "5 kg m-3", 5),
        ("Hz", "0.005 kHz", 5),
        ("s", "0.1min", 6),
    ],
)
def test_lengths_are_converted(stored, rng, own, text, number):
    da = stored(noise(line(np.arange(40), units=own), rng), 15)
    assert_allclose(da.smooth.local_poly("x", text), da.smooth.local_poly("x", number), atol=1e-8)
    section = da * noise(line(np.arange(6), "z"), rng)
    found, expected = (
        section.smooth.local_poly(["x", "z"], {"x": one, "z": 2}) for one in (text, number)
    )
    assert_allclose(found, expected, atol=1e-8)
    if number == 5:
        assert_allclose(da.smooth.running_mean("x", text), da.smooth.running_mean("x", 5))


@pytest.mark.parametrize(
    ("name", "attrs", "turn"),
    [
        ("x", {"standard_name": "longitude", "units": "degrees"}, 360),
        ("x", {"standard_name": "longitude", "units": "radians"}, 2 * np.pi),
        ("lon", {"units": "degrees"}, 360),
        ("lon", {}, 360),
    ],
)
def test_longitudes_wrap_however_they_are_marked(stored, rng, name, attrs, turn):
    da = stored(noise(line(np.arange(36) * turn / 36, name, **attrs), rng), 15)
    expected = da.smooth.gaussian(name, 2.1, use_coordinate=False, period=36)
    assert_allclose(da.smooth.gaussian(name, 2.1 * turn / 36), expected, atol=1e-12)


def test_one_bandwidth_is_converted_as_an_array_of_them_is(rng):
    data = noise(line(np.arange(200.0), units="hours"), rng)
    day = xr.DataArray(1.0, attrs={"units": "days"})
    assert_allclose(data.smooth.local_poly("x", day), data.smooth.local_poly("x", 24))


def test_conversions_agree_with_udunits():
    cf_units = pytest.importorskip("cf_units")
    bases = {"length": "m", "pressure": "Pa", "angle": "degree", "frequency": "Hz", "kelvin": "K"}
    spellings = {*units._MEASURES, *units._EXACT, "Pa", "hPa", "kPa", "Hz", "kHz", "GHz", "K"}
    spellings.remove("nmi")  # To UDUNITS, that is a nanomile.
    checked = set()
    for word in spellings | {f"{word}s" for word in spellings if len(word) > 3}:
        kind, size = units.find_measure(word)
        try:
            theirs = cf_units.Unit(word)
        except ValueError:
            continue
        if kind in bases and theirs.is_convertible(bases[kind]):
            assert size == pytest.approx(theirs.convert(1.0, bases[kind]), rel=1e-9), word
            checked.add(word)
    assert checked >= {"km", "feet", "miles", "hPa", "mbar", "dbar", "atm", "radians", "arcsec"}
    for word in [
        "ms",
        "s",
        "minutes",
        "hr",
        "days",
        "weeks",
        "common_years",
        "months",
        "yr",
        "kyr",
    ]:
        # Our year is the calendar's, and theirs the tropical one.
        exact = pytest.approx(cf_units.Unit(word).convert(1.0, "s"), rel=1e-6)
        assert scale.Scale(word).seconds == exact
