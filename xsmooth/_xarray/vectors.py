"""Which variables are the two components of one vector, and what directions they refer to."""

import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from .._model.estimator import Estimator
from .._model.frames import North, vector_dtype
from .alignment import broadcastable
from .cf import units_of, words
from .grid_directions import bearing_of_y, find_x_dim
from .grid_mapping import find_pole
from .problem import Problem
from .spatial_domain import SpatialDomain

Pair = tuple[Hashable, Hashable]

_PARTNERS = {"eastward": "northward", "x": "y"}
# Statistics of a component, and positions, do not turn as a vector does.
_NO_COMPONENT = re.compile(r"square|variance|coordinate|angle|magnitude|\s")
_NOT_LINEAR = re.compile(r"variance|deviation|m(ax|in)imum|range|square|absolute")
_ALONG_THE_GRID = re.compile(r"\b([xy]|grid (east|north)ward)\b")
_IN_NAMES = [("u", "v"), ("x", "y"), ("east", "north"), ("zonal", "meridional"), ("e", "n")]


@dataclass(frozen=True)
class Vector:
    """Two components at the same points of the sphere."""

    u: Problem
    v: Problem
    north: North
    #: On a curvilinear grid whose axes the components follow: the direction of `v` at each point.
    bearings: xr.DataArray | None = None

    @property
    def names(self) -> Pair:
        return self.u.array.name, self.v.array.name

    @property
    def dtype(self) -> np.dtype:
        return vector_dtype(self.u.values.dtype, self.v.values.dtype)

    def in_order_of_v(self, found: xr.Variable, per: str = "target") -> xr.Variable:
        """An output of `run`, whose dimensions are in the order of `u`."""
        own = self.v.array.dims
        order = self.v.domain.result_dims(own) if per == "target" else own
        return found.transpose(*order, missing_dims="ignore")

    def run(self, estimator: Estimator) -> dict[str, xr.Variable]:
        """`Problem.run` with `u` as the values, `v` as the extra, and one weight for both."""
        u, v = self.u, self.v
        given = [one.for_variable(one.options.weights) for one in (u, v)]
        weights = [one for one in given if one is not None]
        if len(weights) == 2 and weights[0] is not weights[1]:
            raise ValueError(
                f"{u.array.name!r} and {v.array.name!r} are one vector, so they take one array of "
                "weights; give it for either, or pass vectors=False to smooth them apart"
            )
        if weights and given[0] is None:
            u = u.with_options(weights=weights[0])
        extras = (one for one in (v.array, self.bearings) if one is not None)
        return u.run(estimator, [broadcastable(one, u.array, str(v.array.name)) for one in extras])


def find_vectors(node: Any, problems: Mapping[Hashable, Problem], given: Any) -> list[Vector]:
    """The `given` pairs that the node holds or, for None, the CF pairs that can be vectors."""
    if not isinstance(node, xr.Dataset):
        return []
    if given is not None:
        return [
            _with_known_targets(as_vector(problems, pair))
            for pair in given or ()
            if {*pair} <= {*node.data_vars}
        ]
    found = []
    for pair in cf_pairs({name: one.array for name, one in problems.items()}):
        with suppress(NoVector):
            found.append(_with_known_targets(as_vector(problems, pair)))
    return found


def _without_auto(problem: Problem) -> Problem:
    """Until it is chosen, a bandwidth says nothing of the geometry."""
    return problem.with_options(bandwidth=None) if problem.options.is_auto else problem


def _with_known_targets(vector: Vector) -> Vector:
    if vector.bearings is not None and {*vector.bearings.dims} & {
        *_without_auto(vector.u).domain.replaced
    }:
        raise NoVector(
            f"{vector.names} follow the axes of their grid, which are unknown at the targets of "
            "at; turn them to the east and the north first, or pass vectors=False"
        )
    return vector


def cf_pairs(arrays: Mapping[Hashable, xr.DataArray]) -> list[Pair]:
    """By standard names. Among several alike, as at two heights, their own names decide."""
    kinds: dict[tuple[str, frozenset[Hashable]], list[Hashable]] = {}
    for name, array in arrays.items():
        standard = str(array.attrs.get("standard_name", "")).strip()
        methods = str(array.attrs.get("cell_methods", ""))
        if not (_NO_COMPONENT.search(standard) or _NOT_LINEAR.search(methods)):
            kinds.setdefault((standard, frozenset(array.dims)), []).append(name)
    pairs: list[Pair] = []
    for (standard, dims), firsts in kinds.items():
        parts = standard.split("_")
        directions = [part for part in parts if part in (*_PARTNERS, *_PARTNERS.values())]
        if len(directions) != 1 or directions[0] not in _PARTNERS:
            continue
        seconds = kinds.get(("_".join(_PARTNERS.get(part, part) for part in parts), dims), [])
        is_plain = len(firsts) == len(seconds) == 1
        found = [(u, v) for u in firsts for v in seconds if is_plain or _are_named_alike(u, v)]
        names = [name for pair in found for name in pair]
        pairs += [(u, v) for u, v in found if names.count(u) == names.count(v) == 1]
    return pairs


def _are_named_alike(first: Hashable, second: Hashable) -> bool:
    u, v = str(first).lower(), str(second).lower()
    return any(
        u[: match.start()] + new + u[match.end() :] == v
        for old, new in _IN_NAMES
        for match in re.finditer(old, u)
    )


class NoVector(ValueError):
    """Two variables cannot be fitted as one vector."""


def as_vector(problems: Mapping[Hashable, Problem], pair: Sequence[Hashable]) -> Vector:
    both = f"{pair[0]!r} and {pair[1]!r}"
    apart = f"{both} must lie at the same points, along all of dim; interpolate them to one grid"
    if not all(name in problems for name in pair):
        raise NoVector(apart)
    given = [problems[name] for name in pair]
    u, v = map(_without_auto, given)
    if not all(
        isinstance(one.domain, SpatialDomain) and one.domain.metric.sphere for one in (u, v)
    ):
        raise NoVector(
            f"{both} can be a vector only on the sphere; give dim=['lat', 'lon'] and a bandwidth "
            "such as '300km', or on a projected grid use_coordinate=['lat', 'lon']"
        )
    assert isinstance(u.domain, SpatialDomain) and isinstance(v.domain, SpatialDomain)
    if {*u.array.dims} != {*v.array.dims} or (
        list(u.domain.metric.coordinates) != list(v.domain.metric.coordinates)
    ):
        raise NoVector(apart)
    if any(one.turn or one.array.dtype.kind == "c" for one in (u, v)):
        raise NoVector(f"{both} must be real components, not angles or complex numbers")
    if len({plain_units(one.array) for one in (u, v)} - {""}) > 1:
        raise NoVector(
            f"{both} are in {units_of(u.array)!r} and {units_of(v.array)!r}; give them one unit"
        )
    first, second = (words(one.array.attrs.get("standard_name")).split() for one in (u, v))
    if {*first} & {*_PARTNERS.values()} and {*second} & {*_PARTNERS} and first != second:
        raise NoVector(f"{both} are in the wrong order; name the eastward component first")
    along_the_grid = bool(_ALONG_THE_GRID.search(" ".join(first)))
    rotated = _rotated_latitude(u.domain)
    north = None if rotated is None else _north_on_rotated_grid(u.domain, rotated, along_the_grid)
    bearings = _grid_bearings(u.domain, both) if along_the_grid and rotated is None else None
    return Vector(given[0], given[1], north, bearings)


def plain_units(array: xr.DataArray) -> str:
    """One spelling for the usual ones of a speed, such as "m s-1" for "m/s" and "m s**-1"."""
    units = re.sub(r"met(er|re)s?", "m", (units_of(array) or "").lower())
    units = re.sub(r"sec(ond)?s?", "s", re.sub(r"[*^]", "", units))
    return " ".join(re.sub(r"(/| per ) *s$", " s-1", units).replace(".", " ").split())


def _rotated_latitude(domain: SpatialDomain) -> xr.DataArray | None:
    """That of a grid with a rotated pole, even if the fit uses the true positions."""
    latitude = list(domain.metric.coordinates.values())[1]
    for one in (latitude, *domain.node.coords.values()):
        if one.attrs.get("standard_name") == "grid_latitude" and {*one.dims} <= {*latitude.dims}:
            return one
    return None


def _north_on_rotated_grid(
    domain: SpatialDomain, rotated: xr.DataArray, along_the_grid: bool
) -> North:
    """In the coordinates of the blocks, which are the true ones for a derivative on the sphere."""
    has_grid_positions = rotated.name in domain.metric.coordinates and not any(domain.orders[:2])
    if along_the_grid == has_grid_positions:
        return None
    try:
        pole = find_pole(domain.node, rotated)
    except ValueError as error:
        raise NoVector(str(error)) from None
    assert pole is not None
    return pole.longitude if along_the_grid else pole.grid_longitude, pole.latitude


def _grid_bearings(domain: SpatialDomain, both: str) -> xr.DataArray | None:
    """None if the grid's axes are the parallels and meridians."""
    longitude, latitude = list(domain.metric.coordinates.values())[:2]
    dims = tuple(dim for dim in domain.dims if dim in (*longitude.dims, *latitude.dims))
    if len(dims) == 2 and longitude.ndim == latitude.ndim == 1:
        return None
    if len(dims) != 2 or (x := find_x_dim(domain.node, dims)) is None:
        raise NoVector(
            f"the standard names of {both} say that they follow the axes of a grid, but its x is "
            f"not clear among {list(dims)}; give that coordinate the attribute axis='X' or, if "
            "they are eastward and northward, change those names"
        )
    return bearing_of_y(longitude, latitude, domain.node[x])
