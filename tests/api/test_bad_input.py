"""Bad input is refused at the call, by name, with nothing computed and nothing changed."""

import re

import numpy as np
import pytest
import xarray as xr

import xsmooth


def along_x(values, x=None):
    return xr.DataArray(values, {} if x is None else {"x": x}, "x")


DAYS = xr.date_range("2001", periods=12)
AXES = {
    "numbers": np.arange(12.0),
    "days": DAYS,
    "noleap": xr.date_range("2001", periods=12, calendar="noleap"),
    "text": list("abcdefghijkl"),
}
ONES = np.ones(12)

# The keywords that differ from a good call, and what the message must hold.
BAD_ON_NUMBERS = [
    ({"dim": "depth"}, ["depth", "x"]),
    ({"kernel": "parabola"}, ["kernel", "parabola", "epanechnikov"]),
    ({"kernel": 3}, ["kernel"]),
    ({"kernel": lambda u: 0.5 - u}, ["kernel", "negative"]),
    ({"kernel": lambda u: u * np.nan}, ["kernel"]),
    ({"bandwidth": None}, ["bandwidth", "neighbors"]),
    ({"bandwidth": -2}, ["bandwidth", "-2"]),
    ({"bandwidth": 0}, ["bandwidth", "0"]),
    ({"bandwidth": np.nan}, ["bandwidth", "nan"]),
    ({"bandwidth": 1e308, "kernel": "gaussian"}, ["bandwidth", "at most"]),
    ({"bandwidth": 10**400}, ["bandwidth", "at most"]),
    ({"bandwidth": True}, ["bandwidth"]),
    ({"bandwidth": [1, 2]}, ["bandwidth"]),
    ({"bandwidth": "3D"}, ["bandwidth", "3D"]),
    ({"bandwidth": np.timedelta64(3, "D")}, ["bandwidth"]),
    ({"bandwidth": along_x(-ONES)}, ["bandwidth"]),
    ({"bandwidth": along_x(ONES[:5])}, ["bandwidth"]),
    ({"neighbors": 0}, ["neighbors", "0"]),
    ({"neighbors": 2.5}, ["neighbors", "2.5"]),
    ({"degree": -1}, ["degree", "-1"]),
    ({"degree": 11}, ["degree", "11", "10"]),
    ({"degree": 1.5}, ["degree", "1.5"]),
    ({"deriv": 2}, ["deriv", "2", "degree"]),
    ({"deriv": -1}, ["deriv", "-1"]),
    ({"iterations": -1}, ["iterations", "-1"]),
    ({"min_periods": -1}, ["min_periods", "-1"]),
    ({"weights": along_x(-ONES)}, ["weights", "negative"]),
    ({"weights": along_x(np.inf * ONES)}, ["weights"]),
    ({"weights": along_x(ONES[:5])}, ["weights"]),
    ({"weights": along_x(ONES, np.arange(12.0) + 1)}, ["weights"]),
    ({"weights": along_x(1j * ONES)}, ["weights"]),
    ({"weights": along_x(AXES["text"])}, ["weights"]),
    ({"weights": xr.DataArray([1, 2], dims="member")}, ["weights", "member"]),
    ({"weights": ONES}, ["weights", "DataArray"]),
    ({"period": -12}, ["period", "-12"]),
    ({"period": np.nan}, ["period", "nan"]),
    ({"period": True}, ["period"]),
    ({"period": "1 year"}, ["period", "1 year"]),
    ({"circular": -360}, ["circular", "-360"]),
    ({"circular": 360, "degree": 2, "deriv": 2}, ["circular", "deriv"]),
    ({"max_gap": 3}, ["max_gap", "fill_gaps"]),
    ({"max_gap": -3, "fill_gaps": True}, ["max_gap", "-3"]),
    ({"at": DAYS}, ["at"]),
    ({"at": ["a", "b"]}, ["at"]),
    ({"at": np.ones((2, 2))}, ["at"]),
    ({"use_coordinate": "depth"}, ["use_coordinate", "depth"]),
    ({"use_coordinate": along_x(ONES[:5])}, ["use_coordinate"]),
]
BAD_ON_TIMES = [
    ({"bandwidth": 3}, ["bandwidth", "3", "duration", "use_coordinate=False"]),
    ({"bandwidth": "3"}, ["bandwidth", "3"]),
    ({"bandwidth": "a fortnight"}, ["bandwidth", "a fortnight"]),
    ({"bandwidth": "-3D"}, ["bandwidth", "-3D"]),
    ({"bandwidth": "0D"}, ["bandwidth", "0D"]),
    ({"bandwidth": np.timedelta64("NaT", "s")}, ["bandwidth"]),
    ({"bandwidth": along_x(3 * ONES)}, ["bandwidth"]),
    ({"use_coordinate": False}, ["bandwidth", "3D"]),
    ({"period": 365}, ["period", "365"]),
    ({"deriv": 1, "datetime_unit": "parsec"}, ["datetime_unit", "parsec"]),
    ({"at": [1.5, 2.5]}, ["at"]),
    ({"at": xr.date_range("2001", periods=3, calendar="360_day")}, ["at", "calendar"]),
]


@pytest.fixture
def refuses(series, computes):
    def check(method, axis, options, words):
        data = series(np.arange(12.0), AXES[axis], units="K")
        before = data.copy(deep=True)
        with pytest.raises((ValueError, TypeError)) as refusal:
            getattr(data.smooth, method)(**{"dim": "x"} | options)
        assert computes.count == 0
        # A word must begin where one of the message's does: "at" is not named by "data".
        absent = [
            w for w in words if not re.search(rf"(?<![a-z]){re.escape(w)}", str(refusal.value))
        ]
        assert not absent, refusal.value
        xr.testing.assert_identical(data, before)

    return check


def label(value):
    return "-".join(value) if isinstance(value, dict) else ""


@pytest.mark.parametrize(("options", "words"), BAD_ON_NUMBERS, ids=label)
def test_on_a_numeric_axis(refuses, options, words):
    refuses("local_poly", "numbers", {"bandwidth": 3} | options, words)


@pytest.mark.parametrize("axis", ["days", "noleap"])
@pytest.mark.parametrize(("options", "words"), BAD_ON_TIMES, ids=label)
def test_on_a_time_axis(refuses, axis, options, words):
    refuses("local_poly", axis, {"bandwidth": "3D"} | options, words)


def test_text_coordinates(refuses):
    refuses("local_poly", "text", {"bandwidth": 3}, ["x", "use_coordinate=False"])


@pytest.mark.parametrize(
    ("method", "options", "words"),
    [
        ("lowess", {"frac": 0}, ["frac", "0"]),
        ("lowess", {"frac": 1.5}, ["frac", "1.5"]),
        ("lowess", {"frac": np.nan}, ["frac", "nan"]),
        ("lowess", {"frac": "half"}, ["frac", "half"]),
        ("knn", {"neighbors": -1}, ["neighbors", "-1"]),
        ("gaussian", {"bandwidth": 2, "degree": 1}, ["degree"]),
        ("gaussian", {"bandwidth": 2, "sigma": 1}, ["sigma"]),
        ("savgol", {"window_length": 5, "polyorder": 5}, ["polyorder", "5"]),
        ("savgol", {"window_length": 5, "polyorder": -1}, ["polyorder", "-1"]),
        ("savgol", {"window_length": 5.5, "polyorder": 2}, ["window_length", "5.5"]),
        ("savgol", {"window_length": 5, "polyorder": 2, "deriv": 3}, ["deriv", "3"]),
        ("running_mean", {"window": 0}, ["window", "0"]),
        ("running_mean", {"window": "3D"}, ["window", "3D"]),
        ("running_mean", {"window": 3, "align": "left"}, ["align", "left", "trailing"]),
    ],
    ids=label,
)
def test_named_smoothers(refuses, method, options, words):
    refuses(method, "numbers", options, words)


@pytest.mark.parametrize("values", [AXES["text"], DAYS.values])
def test_values_that_are_not_numbers(values):
    with pytest.raises((ValueError, TypeError), match="numeric|numbers"):
        along_x(values).smooth.local_poly("x", 3)


def test_data_that_are_not_xarray():
    with pytest.raises(TypeError, match="DataArray"):
        xsmooth.local_poly(ONES, "x", 3)


@pytest.mark.parametrize("wrap", [lambda data: data, xr.DataTree])
def test_a_dimension_that_no_variable_has(wrap):
    with pytest.raises(ValueError, match="depth"):
        wrap(xr.Dataset({"t": along_x(ONES)})).smooth.local_poly("depth", 3)
