"""Which coordinates a fit in several dimensions uses, and the bandwidth along each."""

import re
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import xarray as xr

from .._model.space import METRES_PER_DEGREE
from .arguments import as_list, is_flag, plain_length
from .cf import Node, bounds_names, likeness, units_of, variables_of
from .coordinate_choice import find_coordinate
from .inferred_units import described, stated_units, with_angle_units
from .keywords import Options
from .scale import Scale
from .units import as_amount, as_metres

# The order of the rows along such a dimension says nothing of which are neighbours.
_PLACES = re.compile(r"(n_?)?(station|site|location|point|cell|node)s?(_?id|_name)?", re.IGNORECASE)


@dataclass(frozen=True)
class Metric:
    """On the sphere, longitude and latitude come first, with a bandwidth in degrees of arc."""

    coordinates: dict[Hashable, xr.DataArray]
    bandwidths: dict[Hashable, Any]
    sphere: bool


def is_spatial(obj: Node, options: Options) -> bool:
    """Whether the options need more than positions along one line."""
    bandwidth, choice = options.bandwidth, options.use_coordinate
    if isinstance(options.dim, list | tuple) or isinstance(choice, list | tuple):
        return True
    if options.fit.window.enclosing or _has_only_places(obj, options):
        return True
    if isinstance(bandwidth, Mapping):
        if len(bandwidth) != 1 or isinstance(next(iter(bandwidth)), tuple):
            return True
        (bandwidth,) = bandwidth.values()
    dim, width = options.dim, _unit_of(bandwidth)
    if choice is not True or options.full_width or _as_arc(width) is None:
        return False
    if not isinstance(dim, Hashable) or dim not in obj.dims:
        return False
    coordinate = find_coordinate(obj, dim, True)
    if _on_own_scale(width, coordinate) is not width:
        return False
    if is_time(coordinate) or Scale.of(coordinate).is_latitude or as_metres(width) is None:
        return bool(find_globe(_variables(obj), {dim}, set(), ""))
    return True


def _has_only_places(obj: Node, options: Options) -> bool:
    """Whether a window with no given length is sought among stations, whose order means nothing."""
    dim, window = options.dim, options.fit.window
    if options.use_coordinate is not True or not (options.bandwidth is None or options.is_auto):
        return False
    if not _PLACES.fullmatch(str(dim)) or window.span or window.trailing or options.windowless:
        return False
    # Integers and text name the stations. Floats and dates are positions, as along a section.
    if dim in obj.coords and obj[dim].dtype.kind in "fMm":
        return False
    along = [one for one in _variables(obj) if one.dims == (dim,)]
    is_track = any(one.dtype.kind == "M" for one in along)
    return not is_track and bool(find_globe(along, {dim}, set(), ""))


def _as_arc(width: Any) -> float | None:
    """The degrees of arc that a text such as "300km" or "5 degrees" stands for, if any."""
    amount = as_amount(width)
    per_degree = amount and {"length": METRES_PER_DEGREE, "angle": 1.0}.get(amount.kind)
    return amount.size / per_degree if amount and per_degree else None


def _on_own_scale(width: Any, coordinate: xr.DataArray) -> Any:
    """A width in a coordinate's numbers, but for a length on a latitude: the sphere comes first."""
    scale = Scale.of(coordinate)
    return width if scale.is_latitude and as_metres(width) is not None else scale.number(width)


def is_time(coordinate: xr.DataArray) -> bool:
    return coordinate.dtype.kind in "MmO"


def _unit_of(bandwidth: Any) -> Any:
    """A single bandwidth itself, or the unit that an array of them is in."""
    if not isinstance(bandwidth, xr.DataArray):
        return plain_length(bandwidth)
    if bandwidth.dtype.kind == "m":
        return "1s"
    return units_of(bandwidth) if as_metres(units_of(bandwidth)) else 1.0


def _variables(obj: Node) -> list[xr.DataArray]:
    names = variables_of(obj)
    bounds = bounds_names(obj)
    return [described(obj, obj[name]) for name in names if name not in bounds]


def find_metric(obj: Node, options: Options, hint: str) -> Metric:
    dims, bandwidth = options.dims, options.bandwidth
    coordinates, named = _coordinates(obj, dims, options)
    if isinstance(bandwidth, Mapping):
        widths = _by_coordinate(bandwidth, coordinates)
    else:
        widths = dict.fromkeys(coordinates, _unit_of(bandwidth))
    given = dict(widths)
    widths = {name: _on_own_scale(widths[name], one) for name, one in coordinates.items()}
    loose = [name for name in widths if _as_arc(widths[name]) is not None]
    if bandwidth is None and not any(
        is_time(one) or as_metres(units_of(one)) for one in coordinates.values()
    ):
        loose = list(coordinates)

    globe = None
    if loose and options.use_coordinate is not False:
        spanned = {dim for name in loose for dim in coordinates[name].dims if dim in dims}
        chosen = [coordinates[name] for name in loose if name in named]
        if len(chosen) in (0, 2):
            globe = find_globe(chosen or _variables(obj), spanned, set(dims) - spanned, hint)
    if globe is None and len(loose) == 1 and Scale.of(coordinates[loose[0]]).is_latitude:
        name = loose.pop()  # A section along a meridian.
        widths[name] = Scale.of(coordinates[name]).number(widths[name])
    if globe is None:
        if loose and bandwidth is not None and options.use_coordinate is False:
            raise ValueError(
                f"bandwidth={given[loose[0]]!r} is a length, but use_coordinate=False counts "
                "cells; give a number of cells, or leave use_coordinate out"
            )
        if (
            bandwidth is not None
            and len(loose) == 1
            and Scale.of(coordinates[loose[0]]).is_geographic
        ):
            raise ValueError(
                f"bandwidth={given[loose[0]]!r} is a length, but a degree of {loose[0]!r} shrinks "
                "towards the poles; give degrees, or add the latitude's dimension to dim"
            )
        if loose and bandwidth is not None:
            raise ValueError(
                f"bandwidth={given[loose[0]]!r} is a length, but {loose} have no units of length, "
                "and no latitude and longitude were found that span them. Give a number in the "
                "coordinates' units, or set their units attribute ('m', 'degrees_north', "
                "'degrees_east'); a time takes its own bandwidth, as in "
                "{('lat', 'lon'): '300km', 'time': '3D'}"
            )
        if not isinstance(bandwidth, Mapping):
            _demand_like_units(coordinates, given[next(iter(given))])
        if bandwidth is None:
            widths = {name: _any_width(one) for name, one in coordinates.items()}
        return _named_by_targets(Metric(coordinates, widths, sphere=False), options.at)

    lengths = {_as_arc(widths[name]) for name in loose}
    if len(lengths) > 1:
        raise ValueError(
            f"bandwidth gives {loose} different lengths, but a window on the sphere is round; "
            f"give them one, as in {{{tuple(loose)}: '300km'}}"
        )
    length = lengths.pop()
    if length is not None and not length > 0:
        raise ValueError(f"bandwidth={given[loose[0]]!r} must be positive and finite")
    arc = 1.0 if length is None else length
    globe = with_angle_units(*globe, length or 0.0)
    rest = {name: one for name, one in coordinates.items() if name not in loose}
    coordinates = {one.name: one for one in globe} | rest
    return Metric(
        coordinates, {name: widths[name] if name in rest else arc for name in coordinates}, True
    )


def _named_by_targets(metric: Metric, at: Any) -> Metric:
    """As along one axis, the one key of `at` may be a new name for a lone coordinate."""
    if not (isinstance(at, Mapping) and len(at) == len(metric.coordinates) == 1):
        return metric
    coordinates, widths = (
        dict(zip(at, one.values(), strict=True)) for one in (metric.coordinates, metric.bandwidths)
    )
    return Metric(coordinates, widths, sphere=False)


def _any_width(coordinate: xr.DataArray) -> Any:
    """A bandwidth that is the same for all coordinates of one kind."""
    return "1D" if is_time(coordinate) else 1 / (as_metres(units_of(coordinate)) or 1)


def _coordinates(
    obj: Node, dims: list[Hashable], options: Options
) -> tuple[dict[Hashable, xr.DataArray], list[Hashable]]:
    """Those that the call names, then each other dimension's own; and the former's names."""
    choice, listed = options.use_coordinate, []
    if not is_flag(choice):
        listed = as_list(choice)
    known = variables_of(obj)
    widths = options.bandwidth if isinstance(options.bandwidth, Mapping) else {}
    keyed = {name: width for key, width in widths.items() for name in _names(key)}
    if choice is True:
        listed = [name for name in keyed if name in known and name not in obj.dims]
    coordinates: dict[Hashable, xr.DataArray] = {}
    for item in listed:
        array = (
            item if isinstance(item, xr.DataArray) else obj[item] if item in tuple(known) else None
        )
        along = next((dim for dim in dims if array is not None and dim in array.dims), dims[0])
        coordinate = find_coordinate(obj, along, item)
        if coordinate.name is None or coordinate.name in coordinates:
            raise ValueError("use_coordinate must list coordinates that have different names")
        coordinates[coordinate.name] = coordinate
    named = list(coordinates)
    for dim in dims:
        along_it = {name for name in named if dim in coordinates[name].dims}
        if not along_it or keyed.keys() >= {dim, *along_it}:
            coordinate = find_coordinate(
                obj, dim, choice is not False, plain_length(keyed.get(dim))
            )
            coordinates[coordinate.name] = coordinate
    return coordinates, named


def _names(key: Hashable) -> tuple[Hashable, ...]:
    return key if isinstance(key, tuple) else (key,)


def _by_coordinate(
    bandwidth: Mapping[Any, Any], coordinates: dict[Hashable, xr.DataArray]
) -> dict[Hashable, Any]:
    widths: dict[Hashable, Any] = {}
    for key, given in bandwidth.items():
        value = plain_length(given)
        if isinstance(value, xr.DataArray) or value is None:
            raise TypeError(f"bandwidth[{key!r}] must be one number, length or duration")
        for name in _names(key):
            along = [other for other, one in coordinates.items() if name in one.dims]
            if name not in coordinates and not along:
                raise ValueError(
                    f"bandwidth is given for {name!r}, which is none of the smoothed "
                    f"{list(coordinates)}; add it to dim, or leave it out"
                )
            unnamed = [one for one in along if not any(one in _names(key) for key in bandwidth)]
            widths |= dict.fromkeys([name] if name in coordinates else unnamed, value)
    if missing := [name for name in coordinates if name not in widths]:
        raise ValueError(
            f"bandwidth is given for {list(bandwidth)} but not for {missing}; give one for each"
        )
    return widths


def _demand_like_units(coordinates: dict[Hashable, xr.DataArray], bandwidth: Any) -> None:
    """Refuse to add up distances in different units."""
    units = {
        name: "time" if is_time(one) else stated_units(one) for name, one in coordinates.items()
    }
    kinds = {
        as_metres(unit) or ("degrees" if unit.lower().startswith("deg") else unit.lower())
        for unit in units.values()
        if unit not in (None, "", "1")
    }
    mixes_time = "time" in kinds and set(units.values()) != {"time"}
    convertible = bandwidth is None and all(map(as_metres, units.values()))
    is_converted = isinstance(bandwidth, str) and not any(
        isinstance(Scale.of(one).number(bandwidth), str) for one in coordinates.values()
    )
    if not is_converted and not convertible and (len(kinds) > 1 or mixes_time):
        given = "neighbors alone" if bandwidth is None else f"bandwidth={bandwidth!r}"
        raise ValueError(
            f"{given} cannot measure coordinates with different units, {units}; give a bandwidth "
            f"for each, as a dict with the keys {list(coordinates)}"
        )


def find_globe(
    candidates: Collection[xr.DataArray], dims: set[Hashable], others: set[Hashable], hint: str
) -> tuple[xr.DataArray, xr.DataArray] | None:
    """The longitude and latitude that together span `dims`.

    Of several, those along none of the `others` are preferred, then those that `hint` names.
    """
    found = []
    for kind in ("longitude", "latitude"):
        ranked = [
            (
                (
                    not others & set(array.dims),
                    str(array.name) in hint.split(),
                    likeness(array, kind),
                    array.name in dims,
                ),
                array,
            )
            for array in candidates
            if likeness(array, kind) and dims & set(array.dims)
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
