"""Local regression on further terms over one block, whose last axis is smoothed."""

from collections.abc import Sequence

import numpy as np

from .._model.axis import AxisGeometry, SharedAxis
from .._model.options import Fit
from .._numba.axis.window_batches import new_outputs
from .._numba.batching import Batch, as_floats, for_each_batch, take_batch
from .._numba.regression.regress import fit_terms
from .robustness import robustness_weights
from .smoothing import real_parts, sample_parts

# Samples in a batch of robust passes, which hold several copies of every output.
_ROBUST_SAMPLES = 1 << 19


def regress(
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: AxisGeometry,
    fit: Fit,
    threads: int,
    terms: Sequence[np.ndarray],
    terms_at: Sequence[np.ndarray] | None,
) -> dict[str, np.ndarray]:
    """The estimate, the trend, and the coefficients with the terms along a first axis.

    terms_at : the terms at the targets, if those are not the samples.
    """
    out = new_outputs(values, 2 + len(terms), geometry.size)
    weights = None if weights is None else as_floats(weights)
    terms = [np.asarray(term, float) for term in terms]
    blank = complex(np.nan, np.nan) if values.dtype.kind == "c" else np.nan
    for array in terms:
        if not np.isfinite(array).all():
            values = np.where(np.isfinite(array), values, blank)
    if terms_at is None:
        has_halos = geometry.size != values.shape[-1]
        own = geometry.originals if isinstance(geometry, SharedAxis) and has_halos else slice(None)
        terms_at = [term[..., own] if term.shape[-1] > 1 else term for term in terms]
    for part, result in zip(sample_parts(values), real_parts(out), strict=True):
        _regress_real(as_floats(part), weights, terms, terms_at, geometry, fit, threads, result)
    return {"estimate": out[0], "trend": out[1], "coefficients": out[2:]}


def _regress_real(
    values: np.ndarray,
    weights: np.ndarray | None,
    terms: Sequence[np.ndarray],
    terms_at: Sequence[np.ndarray],
    geometry: AxisGeometry,
    fit: Fit,
    threads: int,
    out: np.ndarray,
) -> None:
    def work(
        batch: Batch, values: np.ndarray, weights: np.ndarray | None, geometry: AxisGeometry
    ) -> None:
        cut, cut_at = ([take_batch(term, batch) for term in each] for each in (terms, terms_at))
        _fit_robustly(values, weights, cut, cut_at, geometry, fit, out[:, *batch])

    if fit.iterations:
        most = _ROBUST_SAMPLES // max(values.shape[-1], 1)
        for_each_batch(work, values, weights, geometry, most, threads)
    else:
        fit_terms(values, weights, None, terms, terms_at, geometry, fit, threads, out)


def _fit_robustly(
    values: np.ndarray,
    weights: np.ndarray | None,
    terms: Sequence[np.ndarray],
    terms_at: Sequence[np.ndarray],
    geometry: AxisGeometry,
    fit: Fit,
    out: np.ndarray,
) -> None:
    """Where a pass rejects so much that the estimate is undetermined, the plain fit stands."""
    last = robustness_with_terms(values, weights, geometry, fit, terms)
    fit_terms(values, weights, None, terms, terms_at, geometry, fit, 1, out)
    if last is not None:
        robust = np.full_like(out, np.nan)
        fit_terms(
            values, weights, last.reshape(values.shape), terms, terms_at, geometry, fit, 1, robust
        )
        np.copyto(out, robust, where=~np.isnan(robust[0]) | np.isnan(out[0]))


def robustness_with_terms(
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: AxisGeometry,
    fit: Fit,
    terms: Sequence[np.ndarray],
) -> np.ndarray | None:
    """The weights of the last robust pass, of shape (series, samples); None if all are 1."""
    length = values.shape[-1]

    def refit(robustness: np.ndarray | None) -> np.ndarray:
        result = np.full((2 + len(terms), *values.shape), np.nan)
        robustness = None if robustness is None else robustness.reshape(values.shape)
        own = geometry.at_samples(values.shape), fit.at_samples()
        fit_terms(values, weights, robustness, terms, terms, *own, 1, result)
        return result[0].reshape(-1, length)

    plain = refit(None)
    valid = np.where(np.isnan(plain), np.nan, values.reshape(-1, length).astype(float))

    def refit_or_keep(robustness: np.ndarray | None) -> np.ndarray:
        fitted = plain if robustness is None else refit(robustness)
        return np.where(np.isnan(fitted), plain, fitted)

    return robustness_weights(valid, refit_or_keep, fit.iterations)


def leverage_with_terms(
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: AxisGeometry,
    fit: Fit,
    terms: Sequence[np.ndarray],
) -> np.ndarray:
    """The diagonal of L for a fit at the samples; NaN where the moments cannot settle it."""
    out = np.full((2 + len(terms), *values.shape), np.nan)
    fit_terms(values, weights, None, terms, terms, geometry, fit, 1, out, own_rows=True)
    return out[0] * fit.window.kernel(np.zeros(1)) * (1 if weights is None else weights)
