"""Which variables hold angles that go all the way round, and how long that way is."""

import functools
import math
import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from .._model.turns import AngleRange
from .cf import has_no_units, likeness, units_of, words

# Each pattern is searched for in the `words` of a name, or of units.
_DEGREES_OR_RADIANS = re.compile(r"\b(arc)?(deg(rees?|[tmnew]|true)?|rad(ians?)?)\b")
_OTHER_UNITS = re.compile(
    r"\b([cfk]|celsius|centigrade|fahrenheit|kelvin|per|s|sec(ond)?s?|hours?|days?)\b"
)
_EASTWARD_OR_BEARING = re.compile(r"\b(east|west|[ew]|deg[ewt]|true|degtrue|magnetic|clockwise)\b")
# Enough without units; and enough with an angle's units, or in a CF standard name.
_SURE_NAMES = re.compile(
    r"\b((from|to|wind|wave|swell|current) ?dir(ection)?|wdir|drct|heading|hdg|azimuth|yaw)\b"
    r"|^(lon|longitude)$"
)
_LIKELY_NAMES = re.compile(
    r"\b(\w*direction|\w*dir|wd|mwd|course|cog|bearing|orientation|aspect|phase|rotation"
    r"|lon|longitude)\b"
)
# What is measured of an angle, or only sounds like one.
_DERIVED = re.compile(
    r"\b(derivative|tendency|trend|rate|(gradient|shear)(?! dir)|spread|width|std\w*|sd|sigma"
    r"|deviation|(co)?variance(?! spectral)|correlation|err(or)?|uncertainty|accuracy|distribution"
    r"|count|observations|flag|qc|thermodynamic)\b"
)
# The direction of the highest speed is an angle, but only its units can tell.
_DOUBTFUL_NAMES = re.compile(r"\b(speed|component|sine?|cos(ine)?)\b")
_MULTIPLE = re.compile(r"\s*(0?\.0*1|10|tenths|tens)(?![\d.])")
_CF_DIRECTION = re.compile(r"\b(from|to) direction$")
_MAY_BE_NEGATIVE = re.compile(
    r"\b(lon|longitude|east|yaw|phase|rotation|relative|anomaly|residual|difference|bias)\b"
)


def circular_period(array: xr.DataArray, circular: float | bool | None) -> float:
    """The period of a variable's angles, or 0 if it holds none."""
    if circular is None:
        circular = _says_it_goes_round(array)
    if isinstance(circular, bool | np.bool_) and circular:
        return _whole_turn(units_of(array) or "")
    return float(circular)


def _whole_turn(units: str) -> float:
    """In degrees, radians, or multiples such as "0.1 degree" and "tens of degrees"."""
    turn = 2 * math.pi if re.search(r"\brad", words(units)) else 360.0
    multiple = match[1] if (match := _MULTIPLE.match(units.lower())) else "1"
    return turn / float({"tens": 10, "tenths": 0.1}.get(multiple, multiple))


def angle_range(array: xr.DataArray, period: float) -> AngleRange:
    """Angles from -180 to 180 come back so, but for CF directions and those that nothing marks."""
    names = _names(array)
    if any(map(_MAY_BE_NEGATIVE.search, [*names, words(units_of(array))])):
        # A track near 0 or 180 degrees east may be in either range, so its results may pass both.
        return AngleRange(period, -period / 4, follows_samples=True)
    is_cf_direction = any(map(_CF_DIRECTION.search, names))
    return AngleRange(period, 0.0, _says_it_goes_round(array) and not is_cf_direction)


def circular_by_variable(arrays: Mapping[Hashable, xr.DataArray], circular: Any) -> Any:
    """One `circular` for a whole Dataset, as a dict for the variables that it can be meant for."""
    if not circular or isinstance(circular, Mapping):
        return circular
    is_turn = isinstance(circular, bool | np.bool_) or np.isclose(circular, [360, 2 * np.pi]).any()
    has_known_angles = any(map(_says_it_goes_round, arrays.values()))

    def period(array: xr.DataArray) -> Any:
        if has_no_units(array):
            return circular if _says_it_goes_round(array) or not has_known_angles else False
        if _are_angle_units(units_of(array) or ""):
            if likeness(array, "latitude") and not _says_it_goes_round(array):
                return False
            return bool(is_turn) or circular
        is_time = re.fullmatch(r"(hour|h|hr|minute|day|d|week|month)s?", words(units_of(array)))
        return circular if is_time and not is_turn else False

    return {name: period(array) for name, array in arrays.items()}


@functools.lru_cache
def _are_angle_units(units: str) -> bool:
    units = re.sub("[°º]", " deg ", units)
    has_power = re.search(r"/|[A-Za-z)] ?(\^|\*\*)|[A-Za-z)]-?\d", units)
    units = words(units)
    return bool(_DEGREES_OR_RADIANS.search(units) and not (has_power or _OTHER_UNITS.search(units)))


def _names(array: xr.DataArray) -> tuple[str, ...]:
    """What a variable is called. A CF standard name outranks the others."""
    standard = str(array.attrs.get("standard_name", ""))
    others = () if "_" in standard else (array.attrs.get("long_name"), array.name)
    return tuple(map(words, (standard, *others)))


def _says_it_goes_round(array: xr.DataArray) -> bool:
    units = units_of(array) or ""
    if array.dtype.kind == "b" or not (_are_angle_units(units) or has_no_units(array)):
        return False
    return _are_words_for_angles(_names(array), units)


@functools.lru_cache(1024)
def _are_words_for_angles(names: tuple[str, ...], units: str) -> bool:
    has_angle_units = _are_angle_units(units)
    if any(map(_DERIVED.search, names)):
        return False
    if not has_angle_units and any(map(_DOUBTFUL_NAMES.search, names)):
        return False
    return bool(
        any(map(_SURE_NAMES.search, names))
        or any(map(_LIKELY_NAMES.search, names if has_angle_units else names[:1]))
        or _EASTWARD_OR_BEARING.search(words(units))
    )
