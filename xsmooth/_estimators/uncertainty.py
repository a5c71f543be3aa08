"""The keywords, warnings and labels that `fit` and `trend` share."""

import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._model.inference_options import Band
from .._xarray.arguments import one_of
from .._xarray.notices import warn_of_variable
from .._xarray.problem import Problem
from .regressors import find_cycles, read_harmonics

NOISES = ("auto", "ar1", "white")
FLAG_NAMES = {
    "at_limit": "whether phi is at its cap",
    "too_short": "whether the series is too short to judge its noise",
}


def read_band(level: Any, interval: Any, noise: Any, harmonics: Any) -> Band:
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        error = ValueError if isinstance(level, numbers.Real) else TypeError
        raise error(f"level={level!r} must be a number between 0 and 1, such as 0.95")
    simultaneous = one_of(interval, "interval", ("pointwise", "simultaneous")) == "simultaneous"
    noise = one_of(noise, "noise", NOISES)
    pairs = read_harmonics(harmonics)
    return Band(float(level), simultaneous, noise, pairs if noise == "auto" else pairs or 0)


def for_axis(band: Band, problem: Problem) -> Band:
    """The band with the cycles of this variable's axis."""
    return replace(band, cycles=find_cycles(problem, band.pairs))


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
