"""A fit with its band and diagnostics, for a block of whole series in any geometry."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._model.geometry import Geometry
from .._model.inference_options import FLAGS, PER_SAMPLE, PER_SERIES, PER_TARGET, Band
from .._model.options import Fit, result_dtype
from . import bands, noise
from .samples import Residuals, Samples, fill_by_batch
from .seasonal_cycle import overall_sigma, remove_cycle, without_leak
from .window_noise import from_cosines

# With this many degrees of freedom in the fit, the record shows more of the noise than a window.
_MANY_WINDOWS = 10
# With fewer samples for each of them, phi is uncertain even short of its cap.
_FEW_PER_DOF = 5


class Fitted(NamedTuple):
    """The fit of a batch, in arrays of shape (series, targets) or (series, samples)."""

    estimate: np.ndarray
    residuals: Residuals
    #: The plain fit of the residuals.
    shift: np.ndarray


def diagnose(
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: Geometry,
    fit: Fit,
    band: Band,
    threads: int = 1,
    terms: Sequence[np.ndarray] = (),
    fitted: Fitted | None = None,
) -> dict[str, np.ndarray]:
    """The arrays named in `PER_TARGET`, `PER_SAMPLE`, `PER_SERIES` and `FLAGS`.

    Only a robust fit has a `robustness_weight`.

    fitted : for maps, which make one batch, a fit that rests on more than these values.
    """
    series = values.shape[: -geometry.ndim]
    per_sample = [name for name in PER_SAMPLE if fit.iterations or name != "robustness_weight"]
    out: dict[str, np.ndarray] = {}
    for names, shape in (
        (PER_TARGET, (*series, *geometry.target_shape)),
        (per_sample, values.shape),
        (PER_SERIES, series),
    ):
        # One large allocation gets huge pages, where several smaller ones would not.
        together = np.full((len(names), *shape), np.nan, result_dtype(values.dtype))
        out |= {name: together[index, ...] for index, name in enumerate(names)}
    out |= {name: np.zeros(series, bool) for name in FLAGS}
    fill_by_batch(
        partial(_diagnose_batch, fit, band, fitted), out, values, weights, geometry, threads, terms
    )
    return out


def _is_at_samples(samples: Samples, fit: Fit, estimate: np.ndarray) -> bool:
    return fit == fit.at_samples() and np.array_equal(np.isnan(estimate), np.isnan(samples.values))


def _fit_batch(samples: Samples, fit: Fit, linear: Fit) -> Fitted:
    estimate = samples.smooth(fit)
    residuals = samples.residuals(fit, estimate if _is_at_samples(samples, fit, estimate) else None)
    return Fitted(estimate, residuals, replace(samples, values=residuals.effective).smooth(linear))


def _diagnose_batch(
    fit: Fit, band: Band, fitted: Fitted | None, samples: Samples
) -> dict[str, np.ndarray]:
    samples = remove_cycle(samples, fit, band.cycles)
    linear = replace(fit, iterations=0, circular=0.0)
    estimate, residuals, shift = fitted or _fit_batch(samples, fit, linear)
    missing = np.isnan(estimate)
    found = {"estimate": estimate, "residual": residuals.plain}
    if residuals.robustness is not None:
        found["robustness_weight"] = residuals.robustness
    # Smoothing the fitted curve again shifts it as smoothing the true curve would.
    found["bias"] = np.where(missing, np.nan, -shift)

    rounding = samples.rounding_level(residuals)
    if band.noise == "auto" or samples.terms:
        rest = without_leak(samples, residuals.effective, fit, band.cycles)
        model = from_cosines(samples, linear, band, rest, rounding, ~missing)
        if band.noise == "auto" and not fit.circular:
            _bound_sigma(model.noise, samples, band)
    elif noise.needs_rows(samples, fit, band):
        model = noise.from_rows(samples, linear, band, residuals.effective, rounding, ~missing)
    else:
        at_samples = _is_at_samples(samples, fit, estimate)
        model = noise.from_influence(samples, linear, residuals.effective, at_samples)
    quantile = _quantile(band, model, estimate)
    found |= bands.report(
        estimate, model.variance, model.noise, quantile, rounding, residuals.effective
    )
    return found | {"leverage": model.leverage}


def _bound_sigma(found: bands.Noise, samples: Samples, band: Band) -> None:
    """A narrow window hides slow noise, so phi may run away, and sigma pass the data's own."""
    narrow = _FEW_PER_DOF * found.dof > bands.count_valid(samples.values)
    if len(series := np.flatnonzero((found.at_limit | narrow) & (found.dof >= _MANY_WINDOWS))):
        overall = overall_sigma(samples.pick(series), band.cycles)
        found.sigma[series] = np.fmin(found.sigma[series], overall)


def _quantile(band: Band, model: noise.Uncertainty, estimate: np.ndarray) -> np.ndarray:
    """The half-width of each series' band, in standard errors."""
    freedom = model.noise.freedom
    if not band.simultaneous:
        return bands.pointwise_quantile(band.level, freedom)
    if model.correlations is None:
        return bands.bonferroni_quantile(band.level, freedom, bands.count_valid(estimate))
    return bands.tube_quantile(band.level, freedom, model.correlations)
