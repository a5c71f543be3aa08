"""Find latitude, longitude and the cells' areas, by their CF attributes or their usual names."""

import re
from collections.abc import Collection, Hashable

import xarray as xr

from .cf import units_of

_NAME = r"(nav_?|geo|grid_|[xtuv]|g)?{}(_(?!bnds|bounds|b$|vert)\w+|[tuvhq]|2d|cell)?"
_SIGNS = {
    "longitude": (r"deg(rees?)?[_ ]?e(ast)?", _NAME.format("(lons?|long|lng|longitudes?)")),
    "latitude": (r"deg(rees?)?[_ ]?n(orth)?", _NAME.format("(lats?|latitudes?)")),
}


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


def find_globe(
    candidates: Collection[xr.DataArray], dims: set[Hashable], others: set[Hashable], hint: str
) -> tuple[xr.DataArray, xr.DataArray] | None:
    """The longitude and latitude that together span `dims`, and none of the `others`.

    Of several, those that `hint` names are preferred.
    """
    found = []
    for kind in _SIGNS:
        ranked = [
            (
                (str(array.name) in hint.split(), likeness(array, kind), array.name in dims),
                array,
            )
            for array in candidates
            if likeness(array, kind) and dims & set(array.dims) and not others & set(array.dims)
        ]
        if not ranked:
            return None
        best = [array for rank, array in ranked if rank == max(rank for rank, _ in ranked)]
        if len(best) > 1:
            raise ValueError(
                f"each of {[array.name for array in best]} may be the {kind}; name the right "
                "pair, as in use_coordinate=['lat', 'lon']"
            )
        found.append(best[0])
    longitude, latitude = found
    return (longitude, latitude) if dims <= {*longitude.dims, *latitude.dims} else None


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
