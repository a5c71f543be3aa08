"""Units as text: lengths in the ways that people spell them, and the units of derivatives."""

import functools
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

#: The units that a derivative is taken by, with their powers; None where they are unknown.
Per = Mapping[str | None, int]


class Measure(NamedTuple):
    """An amount in the base unit of its kind. A unit that is not listed is a kind of its own."""

    kind: str
    size: float


# Spellings are in lower case, without a plural s.
_SIZES = {
    "length": {
        1e-10: "angstrom å",
        1e-9: "nm nanometer nanometre",
        1e-6: "um µm μm micron micrometer micrometre",
        1e-3: "mm millimeter millimetre",
        1e-2: "cm centimeter centimetre",
        0.3048: "ft foot feet",
        1200 / 3937: "us_survey_foot us_survey_feet survey_foot",
        1.0: "m meter metre",
        1000.0: "km kilometer kilometre",
        1609.344: "mi mile",
        1852.0: "nmi nautical_mile",
    },
    "pressure": {
        1.0: "pa pascal",
        100.0: "hpa hectopascal mb mbar millibar",
        1e3: "kpa kilopascal",
        1e4: "dbar decibar",
        1e5: "bar",
        101325.0: "atm atmosphere",
    },
    "angle": {
        1 / 3600: "arcsec arcsecond arc_second",
        1 / 60: "arcmin arcminute arc_minute",
        1.0: "deg degree ° arc_degree",
        180 / math.pi: "rad radian",
    },
    "frequency": {1.0: "hz hertz", 1e3: "khz kilohertz", 1e6: "megahertz", 1e9: "ghz gigahertz"},
    "kelvin": {1.0: "k kelvin degk deg_k degree_k degrees_k"},
    "celsius": {1.0: "degc deg_c degree_c degrees_c celsius degree_celsius degrees_celsius °c"},
}
_MEASURES = {
    word: Measure(kind, size)
    for kind, sizes in _SIZES.items()
    for size, words in sizes.items()
    for word in words.split()
}
# Here the case matters: "M" is a month, "ms" a millisecond, and "NM" a nautical mile.
_EXACT = {
    "M": Measure("M", 1.0),
    "NM": _MEASURES["nmi"],
    "Mm": Measure("length", 1e6),
    "MPa": Measure("pressure", 1e6),
    "MHz": _MEASURES["megahertz"],
}
_COMPASS_DEGREES = r"(?:deg(?:rees?)?|°)_?(?:n|north|e|east|t|true)"
_AMOUNT = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)?\s*((?:[^\W\d]|[°%]).*?)\s*")


@functools.lru_cache
def find_measure(units: str) -> Measure:
    """What one of some units is."""
    word = re.sub(_COMPASS_DEGREES + "$", "degree", "_".join(units.lower().split()))
    singular = word if word == "ms" else word.removesuffix("s")
    known = _EXACT.get(units) or _MEASURES.get(word) or _MEASURES.get(singular)
    return known or Measure(" ".join(units.split()), 1.0)


def as_amount(value: Any) -> Measure | None:
    """What a text such as "5 hPa", or a unit such as "hPa", stands for, if anything."""
    return _parse_amount(value) if isinstance(value, str) else None


@functools.lru_cache
def _parse_amount(text: str) -> Measure | None:
    if (match := _AMOUNT.fullmatch(text)) is None:
        return None
    kind, size = find_measure(match[2])
    return Measure(kind, size * float(match[1] or 1))


def as_metres(value: Any) -> float | None:
    """The length that a text such as "300 km", or a unit such as "km", stands for, if any."""
    amount = as_amount(value)
    return amount.size if amount and amount.kind == "length" else None


# UDUNITS has no decade, century or quarter. It shares the prefixes with pint.
_IN_UDUNITS = {"decade": "dekayear", "century": "hectoyear", "quarter": "3 month"}


def derivative_units(units: str, per: Per) -> str:
    """The CF spelling of `units` divided by some others."""
    factors = [_factor(units, 1), *(_factor(str(one), -order) for one, order in per.items())]
    return " ".join(filter(None, factors)) or "1"


def _factor(units: str, power: int) -> str:
    if units in ("1", ""):
        return ""
    units = _IN_UDUNITS.get(units, units)
    if power == 1:
        return f"({units})" if "/" in units else units
    return f"{units}{power}" if units.replace("_", "").isalpha() else f"({units}){power}"
