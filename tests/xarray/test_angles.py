"""Which variables are angles, and the range that they come back in."""

import importlib.util
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from xsmooth._xarray.angles import circular_period
from xsmooth._xarray.cf import holds_flags

ABOUT_NORTH = np.array([355.0, 5.0] * 10)
ANGLES = [
    (None, {"standard_name": "platform_yaw_angle"}),
    (None, {"long_name": "Wind Direction", "units": "deg"}),
    ("mwd", {"standard_name": "unknown", "units": "Degree true"}),
    ("wdir_vec_mean", {"units": "degree"}),
    ("WindDir", {}),
    ("WD10", {"units": "degrees"}),
    ("hdg", {}),
    ("heading", {"units": "°"}),
    ("COG", {"units": "degrees (0-360)"}),
    ("a", {"long_name": "M2 phase", "units": "degrees"}),
    ("a", {"units": "degrees_true"}),
    ("dir", {"units": "degT"}),
    ("lon", {}),
    ("a", {"long_name": "Direction of the highest wind speed", "units": "degree"}),
]
PLAIN = [
    (None, {"standard_name": "upward_derivative_of_wind_from_direction"}),
    (None, {"standard_name": "wind_from_direction standard_error", "units": "degree"}),
    ("wind_from_direction", {"units": "degree day-1"}),
    ("heading", {"units": "rad/s"}),
    ("wdir_vec_std", {"units": "degree"}),
    ("sw_dir", {}),
    ("cos_wind_dir", {}),
    ("u", {"long_name": "wind in the x direction"}),
    ("u", {"long_name": "wind direction u", "units": "m s-1"}),
    ("phase", {"long_name": "temperature of the phase change", "units": "degrees C"}),
    ("heading_date", {"units": "degree days"}),
    ("lat", {"units": "degrees_north"}),
]


@pytest.mark.parametrize(("name", "attrs"), ANGLES)
def test_angles_are_recognised(series, name, attrs):
    result = series(ABOUT_NORTH, **attrs).rename(name).smooth.gaussian("x", 2)
    assert ((result >= 0) & (result < 360) & (np.minimum(result, 360 - result) < 2)).all()


@pytest.mark.parametrize(("name", "attrs"), PLAIN)
def test_what_is_measured_of_an_angle_is_none(series, name, attrs):
    result = series(ABOUT_NORTH, **attrs).rename(name).smooth.gaussian("x", 2)
    assert_allclose(result[8:12], 180, atol=0.1)


@pytest.mark.parametrize(
    ("units", "turn"), [("rad", 2 * np.pi), ("0.1 degree", 3600), ("tens of degrees", 36)]
)
def test_the_units_give_the_period(series, units, turn):
    result = series(ABOUT_NORTH / 360 * turn, units=units).rename("wdir").smooth.gaussian("x", 2)
    assert_allclose(np.cos(2 * np.pi * result / turn), 1, atol=1e-3)


@pytest.mark.parametrize("attrs", [{}, {"units": "degree"}])
def test_our_own_derivative_is_no_angle(series, attrs):
    direction = series((3 - 0.02 * np.arange(400)) % 360, size=90, **attrs)
    slope = direction.rename("wind_from_direction").smooth.local_poly("x", 3, deriv=1)
    assert_allclose(slope.smooth.quantile("x", 3, q=0.5), -0.02, rtol=1e-4)
    assert_allclose(slope.smooth.gaussian("x", 2), -0.02, rtol=1e-4)


@pytest.mark.parametrize("start", [170.25, -9.75, 0.0])
@pytest.mark.parametrize("lowest", [-180, 0])
def test_a_track_stays_in_its_own_range(series, start, lowest):
    track = (start + np.arange(20) - lowest) % 360 + lowest
    ship = series(track, units="degrees_east").to_dataset(name="position")
    assert_allclose(ship.smooth.local_poly("x", 3).position, track, atol=1e-3)
    band = ship.position.smooth.fit("x", 6, noise="white")
    assert_allclose(band.estimate, track, atol=1e-2)
    assert_allclose([band.lower, band.upper], [track, track], atol=1e-2)


@pytest.mark.parametrize("lowest", [-180, 0])
@pytest.mark.parametrize(
    "call",
    [
        lambda data: data.smooth.local_poly("x", 8, degree=2),
        lambda data: data.smooth.lowpass("x", 8, ends="reflect"),
        lambda data: data.smooth.local_poly(["y", "x"], 8, degree=2),
    ],
    ids=["line", "filter", "map"],
)
def test_chunks_do_not_change_the_range(call, lowest):
    # Only the first samples show the range. Later ones touch its edge, which a fit overshoots.
    edge = 180.0 if lowest else 0.0
    track = np.abs(edge - 20.0 * (np.arange(120) // 10 % 2))
    track[:5] = -10 if lowest else 350
    coords = {"y": [0.0, 1.0], "x": np.arange(120.0)}
    data = xr.DataArray(np.tile(track, (2, 1)), coords, name="yaw")
    whole = call(data)
    assert lowest <= whole.min() and whole.max() < lowest + 360
    assert (abs(whole[:, 60:] - edge) > 300).any()
    assert_allclose(call(data.chunk(x=30, y=1)), whole, atol=1e-9)


def test_a_density_of_longitudes_lies_where_they_do():
    track = xr.DataArray(np.linspace(-80, -60, 50), dims="x", attrs={"units": "degrees_east"})
    assert -75 < track.smooth.kde("x").idxmax() < -65


@pytest.fixture
def station(stored):
    def constant(value, units):
        return "time", np.full(20, value), {"units": units}

    variables = {
        "a": ("time", ABOUT_NORTH, {"units": "degree"}),
        "heading": ("time", ABOUT_NORTH),
        "t": constant(-5.0, "degC"),
        "p": constant(1013.0, "hPa"),
        "count": ("time", np.full(20, 400)),
    }
    return stored(xr.Dataset(variables, {"time": xr.date_range("2001", periods=20)}), 7)


@pytest.mark.parametrize("circular", [360, True, {"a": 360}])
def test_only_what_can_be_an_angle_is_wrapped(station, circular):
    result = station.smooth.gaussian("time", "2D", circular=circular)
    xr.testing.assert_allclose(result[["t", "p", "count"]], station[["t", "p", "count"]])
    assert_allclose(np.cos(np.radians([result.a, result.heading])), 1, atol=1e-3)
    density = station.smooth.kde("time", 3, at=[293.0, 1013.0], circular=circular)
    assert density.p[0] == 0 < density.p[1]


def test_hours_of_the_day_can_go_round(station):
    station["onset"] = "time", [23.0, 1.0] * 10, {"units": "hours"}
    result = station[["onset", "p"]].smooth.gaussian("time", "2D", circular=24)
    assert_allclose(np.cos(result.onset * np.pi / 12), 1, atol=1e-2)
    assert_allclose(result.p, 1013)


def test_dicts_by_variable(station):
    even = station.heading > 180
    tree = xr.DataTree.from_dict({"mast": station, "other": station[["t"]]})
    options = {"weights": {"a": even}, "circular": {"heading": False}}
    result = tree.smooth.gaussian("time", "2D", fill_gaps=True, extrapolate=True, **options)
    assert_allclose(result["mast/a"], 355)
    assert_allclose(result["mast/heading"][8:12], 180, atol=0.1)
    assert_allclose(station.smooth.climatology("time", "9D", **options).a[9], 355)
    densities = station.smooth.kde("time", 3, at=[5.0], **options)
    assert densities.a == 0 < densities.heading


@pytest.mark.parametrize("keyword", ["weights", "circular", "bounds"])
def test_a_dict_must_name_variables(station, keyword):
    value = {"weights": station.p, "circular": 360, "bounds": (0, 1)}[keyword]
    with pytest.raises(ValueError, match=f"{keyword} is given for .*'typo'.*'heading'"):
        station.smooth.gaussian("time", "2D", **{keyword: {"typo": value}})


@pytest.mark.parametrize(
    ("method", "options", "expected"),
    [
        ("quantile", {"q": 0.5}, 1013),
        ("anomalies", {"q": 0.5}, 0),
        ("local_poly", {"degree": 2, "deriv": 2}, 0),
        ("std", {}, 0),
        ("despike", {}, 1013),
    ],
)
def test_an_angle_does_not_stop_the_other_variables(station, method, options, expected):
    tree = xr.DataTree.from_dict({"mast": station, "vane": station[["heading"]]})
    with pytest.warns(UserWarning, match="skipped: 'heading' holds angles"):
        result = getattr(tree.smooth, method)("time", "4D", **options)
    assert_allclose(result["mast/p"], expected, atol=1e-9)
    for node in result["mast"], result["vane"]:
        if method in ("quantile", "despike"):
            assert_allclose(node["heading"], ABOUT_NORTH)
        else:
            assert "heading" not in node
    with pytest.raises(ValueError, match="circular=False"):
        getattr(station[["heading"]].smooth, method)("time", "4D", **options)


def test_an_angle_does_not_stop_the_trends_of_the_others(station):
    with pytest.warns(UserWarning, match="skipped: 'heading' holds angles"):
        trends = station[["heading", "p"]].smooth.trend("time", noise="white")
    assert list(trends.children) == ["p"]


@pytest.fixture(scope="module")
def standard_names():
    """Every CF standard name and alias, with its canonical units."""
    package = importlib.util.find_spec("compliance_checker")
    if package is None:
        pytest.skip("compliance-checker, which holds the table, is not installed")
    table = ElementTree.parse(Path(package.origin).parent / "data" / "cf-standard-name-table.xml")
    units = {one.get("id"): one.findtext("canonical_units") or "" for one in table.iter("entry")}
    return units | {one.get("id"): units[one.findtext("entry_id")] for one in table.iter("alias")}


def stays_within_half_a_turn(name):
    parts = "latitude pitch roll zenith view elevation spread slope_angle scattering sunglint"
    return any(part in name for part in [*parts.split(), "incidence", "emergence", "projection"])


@pytest.mark.parametrize("with_units", [True, False])
def test_the_whole_standard_name_table(standard_names, with_units):
    assert len(standard_names) > 4000
    array, wrong = xr.DataArray(0), []
    for name, units in standard_names.items():
        array.attrs = {"standard_name": name} | ({"units": units} if with_units else {})
        is_angle = units in ("degree", "degrees", "degree_east", "degree_north", "rad")
        goes_round = is_angle and not stays_within_half_a_turn(name)
        is_flag = name.endswith(("_flag", "_binary_mask"))
        if (circular_period(array, None), holds_flags(array)) != (360 * goes_round, is_flag):
            wrong.append(name)
    assert wrong == []
