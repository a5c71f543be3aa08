"""What is fitted beside the polynomial: the user's terms, and seasonal waves."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from .._model.cycles import Cycles, harmonics
from .._xarray.alignment import broadcastable
from .._xarray.arguments import whole_number
from .._xarray.axis_domain import AxisDomain
from .._xarray.cf import bounds_names
from .._xarray.problem import Problem
from .checks import single_axis

MOST_TERMS = 64


Columns = dict[Hashable, Any]


def users_terms(terms: Any, problem: Problem) -> Columns:
    """The terms by name. CF bounds of a Dataset are no terms."""
    if isinstance(terms, xr.DataArray):
        terms = {"term" if terms.name is None else terms.name: terms}
    terms = {} if terms is None else terms
    if not isinstance(terms, Mapping) or not all(
        isinstance(t, xr.DataArray) for t in terms.values()
    ):
        raise TypeError(
            f"terms must be a Dataset, a DataArray or a dict of DataArrays, not {terms!r:.60}; "
            f"name the dimensions, as in xr.Dataset({{'enso': ({problem.options.dim!r}, index)}})"
        )
    bounds = bounds_names(terms) if isinstance(terms, xr.Dataset) else set()
    columns = {}
    for name, term in terms.items():
        if name in bounds:
            continue
        if term.dtype.kind not in "biuf":
            raise TypeError(f"terms must be real numbers, but {name!r} is {term.dtype}; drop it")
        if problem.options.dim not in term.dims:
            raise ValueError(
                f"terms must lie along {problem.options.dim!r}, but {name!r} has the dimensions "
                f"{term.dims}; rename its dimension, or drop it"
            )
        columns[name] = broadcastable(term, problem.array, f"terms[{name!r}]")
    if columns and problem.options.at is not None:
        raise ValueError(
            "terms are unknown at the targets of at; reindex the data and the terms to include "
            "those targets, and pass fill_gaps=True instead"
        )
    return columns


def annual_harmonics(pairs: int, problem: Problem) -> tuple[Columns, list[np.ndarray] | None]:
    """Sines and cosines of the time of year by name, and their values at other targets, if any."""
    if not pairs:
        return {}, None
    axis = single_axis(problem, "a fit with harmonics")
    coordinate = axis.coordinate
    if coordinate.chunks is not None or not axis.encoded.encoding.takes_durations:
        raise ValueError(
            f"harmonics={pairs} needs times in memory, but {coordinate.name!r} is "
            f"{'lazy' if coordinate.chunks else 'plain numbers'}; load or decode it, or give "
            "sines and cosines of your own period as terms"
        )
    encoded = axis.encoded if axis.is_shared else axis.reader(coordinate.values)
    encoding, geometry = encoded.encoding, encoded.axis
    new_year = encoding.new_year

    def waves(positions: np.ndarray) -> dict[str, np.ndarray]:
        names = (f"{wave}{k}" for k in range(1, pairs + 1) for wave in ("sin", "cos"))
        found = harmonics(positions - new_year, encoding.length("1 year", "harmonics"), pairs)
        # The sixth sine of monthly data is zero, and must not be left as rounding noise.
        return {
            name: np.where(np.abs(wave) < 1e-10, 0, wave)
            for name, wave in zip(names, found, strict=True)
        }

    columns: Columns = {
        name: broadcastable(xr.DataArray(wave, dims=coordinate.dims), problem.array, "harmonics")
        for name, wave in waves(geometry.positions).items()
    }
    if geometry.at is None:
        return columns, None
    return columns, [np.array(one, ndmin=problem.array.ndim) for one in waves(geometry.at).values()]


def read_harmonics(harmonics: Any) -> int | None:
    """The number of annual pairs, or None for "auto"."""
    if isinstance(harmonics, str):
        if harmonics != "auto":
            raise ValueError(f"harmonics={harmonics!r} is unknown; use 'auto' or a whole number")
        return None
    return whole_number(harmonics, "harmonics", 0, MOST_TERMS // 2)


def find_cycles(problem: Problem, pairs: int | None) -> Cycles:
    """The cycles to allow for. Angles, periodic axes and axes that are not times have none."""
    domain = problem.domain
    if isinstance(domain, AxisDomain) and domain.encoded.encoding.takes_durations:
        encoding, axis = domain.encoded.encoding, domain.encoded.axis
        if not (axis.period or problem.fit.circular):
            year, day = (encoding.length(one, "harmonics") * axis.unit for one in ("1 year", "1D"))
            return Cycles(year, day, pairs)
    if pairs:
        raise ValueError(
            f"harmonics={pairs} needs one axis of times with no period, and data that are not "
            "angles; decode the times, or give sines and cosines of your own period as terms"
        )
    return Cycles()


def read_terms(terms: Any, problem: Problem, fault_of_angles: str) -> list[Any]:
    """The user's terms, for a fit that angles cannot take."""
    problem.refuse_angles(f"{fault_of_angles} until they are unwrapped")
    columns = list(users_terms(terms, problem).values())
    if len(columns) > MOST_TERMS:
        raise ValueError(f"there are {len(columns)} terms; give {MOST_TERMS} or fewer")
    return columns
