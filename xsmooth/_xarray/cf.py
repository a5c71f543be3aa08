"""What CF attributes, and the usual names, say of a variable."""

import functools
import math
import re
from collections.abc import Hashable, Mapping
from typing import Any

import xarray as xr

from .packing import unpacked

Node = xr.DataArray | xr.Dataset
#: Attributes, or encoding, that name other variables.
REFERENCES = ("coordinates", "grid_mapping", "cell_measures")
# Packing, codes and ranges. A fit can leave any range, and readers mask what lies outside one.
_OF_THE_STORED_VALUES = re.compile(
    r"scale_factor|add_offset|_unsigned|_?fill_?value|missing_value|_?no_?data(_?val(ue|s))?"
    r"|(unpacked_)?(valid|actual|data)_(range|min|max|delta)|v(min|max)|statistics_\w+"
    r"|flag_(values|masks|meanings)|smoothing_bandwidth",
    re.IGNORECASE,
)
_OF_THE_QUANTITY = {"standard_name", "long_name", "units", "units_metadata", "positive"}
_OF_ANY_TARGETS = ("units", "long_name", "standard_name", "axis", "positive")
_NAME = r"(nav_?|geo|grid_|[xtuv]|g)?{}(_(?!bnds|bounds|b$|vert)\w+|[tuvhq]|2d|cell)?"
_SIGNS = {
    "longitude": (r"deg(rees?)?[_ ]?e(ast)?", _NAME.format("(lons?|long|lng|longitudes?)")),
    "latitude": (r"deg(rees?)?[_ ]?n(orth)?", _NAME.format("(lats?|latitudes?)")),
}
_FLAG_NAMES = re.compile(r"\b(flags?|qartod|(land|sea)?mask$)\b|\b(qc|qa) \w|\w (qc|qa)\b")
# Alone, QC and QA are also cloud water and humidity, so these count for integers only.
_INTEGER_FLAG_NAMES = re.compile(
    r"\b(qc|qa|qf|dqf|\w*mask|status|code|checksum|(id|type|class|category|quality( level)?)$"
    r"|scl|land ?(cover|use)|lulc|^(deployment|(cycle|mission|serial|station) number)$)\b"
)
_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)|[\W_]+")
_MEASURE_NAMES = re.compile(r"(area|vol)cell[aor]?|(cell|grid) area|area cell|[tu] ?area")


def variables_of(obj: Node) -> Mapping[Hashable, xr.Variable]:
    """All that `obj[name]` can give: a Dataset's variables, or an array's coordinates."""
    return (obj.coords if isinstance(obj, xr.DataArray) else obj).variables


def words(text: Any) -> str:
    """A name in lower case, with its words apart: "SummaryQA_2" gives "summary qa 2"."""
    return "" if text is None else _words(str(text))


@functools.lru_cache(1024)
def _words(text: str) -> str:
    return _BETWEEN_WORDS.sub(" ", text).lower().strip()


def is_quantity(data: Any) -> bool:
    return hasattr(data, "magnitude") and hasattr(data, "units")


def pint_units(array: xr.DataArray) -> Any:
    """The units of an array that holds a pint quantity, or None."""
    held: Any = array.variable._data  # `.data` would read a variable that is still on disk.
    return held.units if is_quantity(held) else None


def bare(array: xr.DataArray) -> xr.Variable:
    """The numbers of an array: without pint units, and decoded if its reader did not."""
    variable = array.variable
    if pint_units(array) is not None:
        variable = variable.copy(deep=False, data=variable.data.magnitude)
    if 1 in variable.shape and variable.chunks:
        # Dask broadcasts an axis of length 1 once for each of its chunks, the empty ones too.
        chunks = variable.chunksizes.items()
        if split := {dim: -1 for dim, sizes in chunks if sum(sizes) == 1 < len(sizes)}:
            variable = variable.chunk(split)
    return unpacked(variable) if variable.dtype.kind in "iuf" else variable


def units_of(array: xr.DataArray) -> str | None:
    units = pint_units(array)
    units = array.attrs.get("units") if units is None else units
    return None if units is None else str(units)


def has_no_units(array: xr.DataArray) -> bool:
    units = units_of(array)
    return units != "%" and words(units) in ("", "1", "none", "unitless", "dimensionless", "n a")


def degrees_per_unit(array: xr.DataArray) -> float:
    """Of a longitude or a latitude."""
    return math.degrees(1) if (units_of(array) or "").lower().startswith("rad") else 1.0


def holds_flags(array: xr.DataArray) -> bool:
    """Whether a variable holds codes, such as those of quality control or a land mask."""
    standard = str(array.attrs.get("standard_name"))
    has_codes = not {"flag_values", "flag_masks", "flag_meanings"}.isdisjoint(array.attrs)
    if has_codes or standard.endswith(("quality_flag", "status_flag", "_binary_mask")):
        return True
    if not has_no_units(array):
        return False
    name, stored = words(array.name), array.encoding.get("dtype", array.dtype)
    is_whole = str(stored).startswith(("int", "uint", "bool"))
    is_whole &= "scale_factor" not in {*array.attrs, *array.encoding}
    return bool(_FLAG_NAMES.search(name) or (is_whole and _INTEGER_FLAG_NAMES.search(name)))


def measure_names(ds: xr.Dataset) -> set[Hashable]:
    """The variables that hold the areas or volumes of cells."""
    names = set[Hashable]()
    for name, one in ds.variables.items():
        measures = one.attrs.get("cell_measures") or one.encoding.get("cell_measures")
        names.update(re.findall(r":\s*(\S+)", str(measures)))
        if one.attrs.get("standard_name") == "cell_area" or _MEASURE_NAMES.fullmatch(words(name)):
            names.add(name)
    return names


def bounds_names(obj: xr.DataArray | xr.Dataset) -> set[Hashable]:
    """The variables that others name as the bounds of their cells."""
    variables = variables_of(obj).values()
    keys = "bounds", "climatology"
    names = (one.attrs.get(key) or one.encoding.get(key) for one in variables for key in keys)
    return {str(name) for name in names if name}


def likeness(array: xr.DataArray, kind: str) -> int:
    """How surely an array holds "longitude" or "latitude": 0 for not at all."""
    units, standard = (units_of(array) or "").strip().lower(), array.attrs.get("standard_name")
    if array.dtype.kind not in "iuf":
        return 0
    if standard == f"grid_{kind}":  # On a rotated globe, distances are as true.
        return 1
    if standard == kind or re.fullmatch(_SIGNS[kind][0], units):
        return 3
    is_angle = units in ("", "1") or units.startswith(("deg", "rad", "°"))
    return 2 * bool(is_angle and re.fullmatch(_SIGNS[kind][1], str(array.name).lower()))


def grid_hint(obj: xr.DataArray | xr.Dataset) -> str:
    """The names in CF `coordinates`, which tell a staggered grid's pairs apart."""
    return str(obj.attrs.get("coordinates") or obj.encoding.get("coordinates") or "")


def grid_variables(ds: xr.Dataset) -> list[Hashable]:
    """The data variables that hold longitudes, latitudes or cells' areas."""
    areas = [area_name(array) for array in ds.data_vars.values()]
    return [
        name
        for name, array in ds.data_vars.items()
        if name in areas or any(likeness(array, kind) for kind in _SIGNS)
    ]


def area_name(array: xr.DataArray) -> str | None:
    """The variable that CF `cell_measures` names as the area."""
    measures = array.attrs.get("cell_measures") or array.encoding.get("cell_measures")
    match = re.search(r"\barea\s*:\s*(\S+)", str(measures))
    return match[1] if match else None


def description(array: xr.DataArray) -> str:
    """What a variable holds, in words."""
    standard = str(array.attrs.get("standard_name", "")).replace("_", " ")
    return str(array.attrs.get("long_name") or standard or array.name or "the data")


def surviving_attrs(array: xr.DataArray, same_quantity: bool) -> dict[Hashable, Any]:
    """The attributes that stay true of a smooth or, if not the `same_quantity`, of any result."""
    return {
        key: value
        for key, value in array.attrs.items()
        if not _OF_THE_STORED_VALUES.fullmatch(str(key))
        and (same_quantity or key not in _OF_THE_QUANTITY)
    }


def target_attrs(coordinate: xr.DataArray) -> dict[Hashable, Any]:
    """The attributes of a coordinate that are true of other targets too."""
    return {key: value for key, value in coordinate.attrs.items() if key in _OF_ANY_TARGETS}
