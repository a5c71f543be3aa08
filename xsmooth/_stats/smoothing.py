"""The local polynomial estimate of one block, in any geometry: real, complex or angles."""

from dataclasses import replace

import numpy as np

from .._model.geometry import Geometry
from .._model.options import Fit
from .._model.space import SpatialGeometry
from .._numba.axis.axis_smoother import AxisSmoother
from .._numba.batching import as_floats
from .._numba.smoother import Smoother
from .._numba.views import View
from .robustness import robustness_weights


def smoother_for(geometry: Geometry) -> type[Smoother]:
    if not isinstance(geometry, SpatialGeometry):
        return AxisSmoother
    # These take a tenth of a second to import.
    from .._numba.coasts.coastal_smoother import CoastalSmoother
    from .._numba.spatial.spatial_smoother import SpatialSmoother

    return SpatialSmoother if geometry.mask is None else CoastalSmoother


def smooth(
    values: np.ndarray, weights: np.ndarray | None, geometry: Geometry, fit: Fit, threads: int = 1
) -> np.ndarray:
    """The estimate at each target. Other arrays have the values' axes, or length 1 for them."""
    estimate = _smooth_angles if fit.circular else _smooth_numbers
    return smoother_for(geometry).map_batches(estimate, values, weights, geometry, fit, threads)


def blank_invalid(values: np.ndarray, weights: np.ndarray | None, geometry: Geometry) -> np.ndarray:
    """A contiguous copy in double precision, NaN wherever a sample is not valid."""
    if values.dtype.kind == "c":
        values = values.astype(complex, order="C")
    else:  # Several times quicker than NumPy where it has to transpose.
        values = View.of(as_floats(values)).read().reshape(values.shape)
    # A real NaN needs no blanking, and scattered ones would be slow to write.
    valid = np.isfinite(values) if values.dtype.kind == "c" else ~np.isinf(values)
    for mask in geometry.sample_masks(values.shape):
        valid &= mask
    if weights is not None:
        valid &= weights > 0
    np.putmask(values, ~valid, complex(np.nan, np.nan) if values.dtype.kind == "c" else np.nan)
    return values


def last_robustness(
    values: np.ndarray, weights: np.ndarray | None, geometry: Geometry, fit: Fit, threads: int
) -> np.ndarray | None:
    """The weights of the last robust pass, or None if all are 1; values from `blank_invalid`."""
    if fit.circular:
        values, fit = as_phasors(values, fit), replace(fit, circular=0.0)
    return _robust_passes(values, weights, geometry, fit, threads)[0]


def _smooth_numbers(
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: Geometry,
    fit: Fit,
    threads: int,
    out: np.ndarray,
) -> None:
    robustness, smoothers = None, None
    if fit.iterations:
        values = blank_invalid(values, weights, geometry)
        robustness, smoothers = _robust_passes(values, weights, geometry, fit, threads)
    if smoothers is None or fit != fit.at_samples() or not geometry.estimates_every_sample:
        smoothers = _plan(values, weights, geometry, fit, threads)
    _apply(smoothers, robustness, out)


def _smooth_angles(
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: Geometry,
    fit: Fit,
    threads: int,
    out: np.ndarray,
) -> None:
    """The direction of the smoothed unit vectors, or the rate at which it turns."""
    radians, vectors = 2 * np.pi / fit.circular, as_phasors(values, fit)

    def smooth_vectors(deriv: int) -> np.ndarray:
        found, plain = np.empty_like(out, complex), replace(fit, circular=0.0, deriv=deriv)
        _smooth_numbers(vectors, weights, geometry, plain, threads, found)
        return found

    with np.errstate(invalid="ignore", divide="ignore"):
        mean = smooth_vectors(0)
        if fit.deriv:
            out[...] = (smooth_vectors(fit.deriv) / mean).imag / radians
        else:
            out[...] = as_angles(mean, fit)


def as_angles(vectors: np.ndarray, fit: Fit) -> np.ndarray:
    """The directions of complex numbers, within half a turn of zero."""
    return np.angle(vectors) / (2 * np.pi / fit.circular)


@np.errstate(invalid="ignore")
def as_phasors(angles: np.ndarray, fit: Fit) -> np.ndarray:
    return np.exp(2j * np.pi / fit.circular * angles.astype(float))


def _robust_passes(
    values: np.ndarray, weights: np.ndarray | None, geometry: Geometry, fit: Fit, threads: int
) -> tuple[np.ndarray | None, list[Smoother]]:
    """The last robustness weights, and the smoothers that fit the samples themselves."""
    smoothers = _plan(values, weights, geometry.at_samples(values.shape), fit.at_samples(), threads)
    fitted = np.full_like(values, np.nan)

    def refit(robustness: np.ndarray | None) -> np.ndarray:
        _apply(smoothers, robustness, fitted, last=False)
        return fitted

    return robustness_weights(values, refit, fit.iterations, geometry.ndim), smoothers


def _plan(
    values: np.ndarray, weights: np.ndarray | None, geometry: Geometry, fit: Fit, threads: int
) -> list[Smoother]:
    """One smoother for each of `real_parts`."""
    smoother = smoother_for(geometry)
    return [smoother(part, weights, geometry, fit, threads) for part in sample_parts(values)]


def _apply(
    smoothers: list[Smoother], robustness: np.ndarray | None, out: np.ndarray, last: bool = True
) -> None:
    for smoother, part in zip(smoothers, real_parts(out), strict=True):
        smoother.apply(robustness, part, last)


def real_parts(array: np.ndarray) -> list[np.ndarray]:
    return [array.real, array.imag] if array.dtype.kind == "c" else [array]


def sample_parts(values: np.ndarray) -> list[np.ndarray]:
    """`real_parts` of samples, which are valid only if both their parts are."""
    if values.dtype.kind == "c":
        values = np.where(np.isfinite(values), values, complex(np.nan, np.nan))
    return real_parts(values)
