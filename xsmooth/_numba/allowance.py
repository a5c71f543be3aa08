"""The rule for which targets get a value, and how noisy it may be, in any geometry."""

from typing import Any, NamedTuple

import numpy as np

from .._model.axis import AxisGeometry
from .._model.options import NOISE_LIMIT, Fit
from .simd import bits, inline, where


class Rules(NamedTuple):
    """What the compiled code needs to know of a `Fit`."""

    degree: int
    deriv: int
    unit: float
    fill: bool
    enclose: bool
    #: Above this sum of squared weights, a filled value is blended with an interpolant.
    noise_limit: float

    @classmethod
    def of(cls, fit: Fit, geometry: AxisGeometry | None = None) -> "Rules":
        limit = NOISE_LIMIT if fit.guard and not fit.deriv else np.finfo(float).max
        # An adaptive window's enclosure is the series', which `find_windows` has settled.
        enclose = fit.enclose and not fit.window.adaptive
        unit = 1.0 if geometry is None else float(geometry.unit)
        return cls(fit.degree, fit.deriv, unit, fit.fill, enclose, float(limit))


@inline
def noise_allowed(wanted: Any, own: Any, below: Any, total: Any, needed: Any, rules: Rules) -> Any:
    """The largest sum of squared weights that an estimate may have, for scalars or vectors.

    It is unbounded at a valid sample and `rules.noise_limit` in a gap that is filled. Elsewhere it
    is 0: no sample may have weight, so there is no estimate.

    wanted : whether the target may have a value at all.
    own, below, total : the valid samples at the target, below it, and in its whole window.
    """
    enclosed = ((below > 0.0) & (total > below)) | (not rules.enclose)
    filled = where(enclosed & rules.fill, rules.noise_limit, 0.0)
    return where((total >= needed) & wanted, where(own > 0.0, np.inf, filled), 0.0)


@inline
def leverage_limit(allowed: Any, heaviest: Any, peak: float) -> Any:
    """The (M^-1)_00 up to which the sum of squared weights is surely `allowed`.

    That sum is at most (M^-1)_00 times the `heaviest` weight of a sample and the kernel's `peak`.
    """
    return allowed * (1.0 / ((heaviest + 1e-300) * peak))


@inline
def rests_on_counts(allowed: Any, needed: Any) -> int:
    """A bit for each lane whose `noise_allowed` could change if fewer of its samples counted."""
    return bits((allowed < np.inf) | (needed > 1))
