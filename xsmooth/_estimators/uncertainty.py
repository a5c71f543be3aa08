"""The keywords, checks, warnings and labels that `fit` and `trend` share."""

import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._model.cycles import Cycles
from .._model.inference_options import Band
from .._xarray.axis_domain import AxisDomain
from .._xarray.keywords import one_of, whole_number
from .._xarray.notices import warn_of_variable
from .._xarray.problem import Problem
from .regression import MOST_TERMS
from .regressors import users_terms

#: The samples or targets of one series. Inference holds tens of arrays of that length at once.
LONGEST_SERIES = 25_000_000
FLAG_NAMES = {
    "at_limit": "whether phi is at its cap",
    "too_short": "whether the series is too short to judge its noise",
}


def read_band(level: Any, interval: Any, noise: Any, harmonics: Any) -> Band:
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        error = ValueError if isinstance(level, numbers.Real) else TypeError
        raise error(f"level={level!r} must be a number between 0 and 1, such as 0.95")
    simultaneous = one_of(interval, "interval", ("pointwise", "simultaneous")) == "simultaneous"
    noise = one_of(noise, "noise", ("auto", "ar1", "white"))
    pairs = read_harmonics(harmonics)
    return Band(float(level), simultaneous, noise, pairs if noise == "auto" else pairs or 0)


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


def for_axis(band: Band, problem: Problem) -> Band:
    """The band with the cycles of this variable's axis."""
    return replace(band, cycles=find_cycles(problem, band.pairs))


def read_terms(terms: Any, problem: Problem, fault_of_angles: str) -> list[Any]:
    """The user's terms, for a fit that angles cannot take."""
    problem.refuse_angles(f"{fault_of_angles} until they are unwrapped")
    columns = list(users_terms(terms, problem).values())
    if len(columns) > MOST_TERMS:
        raise ValueError(f"there are {len(columns)} terms; give {MOST_TERMS} or fewer")
    return columns


def check_length(problem: Problem, function: str) -> None:
    if (size := max(problem.samples, problem.targets)) > LONGEST_SERIES:
        raise ValueError(
            f"{function} takes up to {LONGEST_SERIES:,} samples or targets along "
            f"{problem.options.dim!r}, not {size:,}; coarsen the data, or fit it in pieces"
        )


def warn_of_flags(found: Mapping[str, np.ndarray], has_window: bool) -> None:
    at_limit, too_short = found["at_limit"], found["too_short"]
    if too_short.any():
        warn_of_variable(
            f"a series is too short{' for its window' * has_window} to judge the noise by, so its "
            "band is missing or unreliable; the result's too_short says which"
            + ". Widen the window or lower the degree"
            * has_window
        )
    if (at_limit & ~too_short).any():
        reach = "the window" if has_window else "the record"
        warn_of_variable(
            "phi is at its cap for a series, so its band is unreliable; the result's at_limit says "
            "which. Either the residuals hold signal, such as a cycle or a bend (remove it first), "
            f"or {reach} is too short to show how far the noise is correlated"
            + " (widen it)"
            * has_window
        )
