"""Lengths such as "300km", in the ways that people spell them."""

import re
from typing import Any

_METRES = {
    1e-9: "nanometer nanometre",
    1e-6: "um µm μm micron micrometer micrometre",
    1e-3: "mm millimeter millimetre",
    1e-2: "cm centimeter centimetre",
    0.3048: "ft foot feet",
    1200 / 3937: "us_survey_foot us_survey_feet survey_foot",
    1.0: "m meter metre",
    1000.0: "km kilometer kilometre",
    1609.344: "mi mile",
    1852.0: "nmi nautical_mile",
}
_UNITS = {word: metres for metres, words in _METRES.items() for word in words.split()}
_LENGTH = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)?\s*([^\W\d][\w ]*?)\s*")


def as_metres(value: Any) -> float | None:
    """The length that a text such as "300 km", or a unit such as "km", stands for, if any."""
    match = _LENGTH.fullmatch(value) if isinstance(value, str) else None
    if match is None or match[2] == "M":  # That is a month.
        return None
    word = match[2].lower().replace(" ", "_")
    unit = _UNITS.get(word) or (_UNITS.get(word.removesuffix("s")) if word != "ms" else None)
    return unit and unit * float(match[1] or 1)


def in_units(value: Any, units: str | None) -> Any:
    """A length as a number in `units`, if both are lengths; anything else as it is."""
    length, unit = as_metres(value), as_metres(units)
    return value if length is None or not unit else length / unit
