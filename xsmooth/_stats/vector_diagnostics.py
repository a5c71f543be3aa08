"""The band of each component of a vector, from its residuals about the vector's fit."""

import math
from dataclasses import replace

import numpy as np

from .._model.frames import North, vector_dtype
from .._model.inference_options import Band
from .._model.options import Fit
from .._model.space import SpatialGeometry
from . import bands
from .diagnostics import Fitted, diagnose
from .samples import Residuals
from .vectors import VectorSmoother


@np.errstate(invalid="ignore", divide="ignore")
def diagnose_vector(
    band: Band,
    u: np.ndarray,
    v: np.ndarray,
    north: North,
    weights: np.ndarray | None,
    space: SpatialGeometry,
    fit: Fit,
    threads: int,
) -> list[dict[str, np.ndarray]]:
    """`diagnose` for each of the two components."""
    series = math.prod(u.shape[: -space.ndim])

    def flat(array: np.ndarray) -> np.ndarray:
        return array.reshape(series, math.prod(array.shape[-space.ndim :]))

    field = VectorSmoother(u.astype(float), v, north, weights, space, fit, threads)
    fitted = field.at_samples(field.robustness)
    effective = plain = flat(u + 1j * v - fitted)
    robustness = None
    if fit.iterations:
        last = 1.0 if field.robustness is None else flat(field.robustness)
        robustness = np.where(np.isnan(plain), np.nan, last)
        effective = bands.pseudo_residuals(plain, robustness)
    again, linear = effective.reshape(u.shape), replace(fit, iterations=0)
    shifts = VectorSmoother(again.real, again.imag, north, weights, space, linear, threads)
    found, real = [], vector_dtype(u.dtype, v.dtype)
    for values, part, estimate, shift in zip(
        (u, v), (np.real, np.imag), field.components(), shifts.components(), strict=True
    ):
        residuals = Residuals(part(plain), part(effective), robustness)
        given = Fitted(flat(estimate), residuals, flat(shift))
        values = np.where(np.isfinite(u) & np.isfinite(v), values, np.nan).astype(real)
        found.append(diagnose(values, weights, space, fit, band, threads, fitted=given))
    return found
