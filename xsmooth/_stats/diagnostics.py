"""A fit along one axis, with its band and diagnostics, for a block of whole series."""

from dataclasses import replace

import numpy as np

from .._model.axis import AxisGeometry, SharedAxis
from .._model.inference_options import FLAGS, Band, record
from .._model.options import Fit
from .._numba.axis.axis_smoother import smooth
from .._numba.axis.influence import find_influence
from .._numba.batching import Batch
from . import bands
from .bands import Noise
from .bundle import Bundle, for_each_bundle
from .noise import RowModel

# Series are taken a few at a time, so that their rows can be kept between the passes for phi.
_ROW_SAMPLES = 1 << 15


def judge(
    values: np.ndarray,
    weights: np.ndarray | None,
    layout: AxisGeometry,
    fit: Fit,
    band: Band,
    threads: int = 1,
) -> np.ndarray:
    """One `record` for each series, in an array whose last axis has length 1."""
    out = np.zeros(
        (*values.shape[:-1], 1), record(fit, values.dtype, layout.size, values.shape[-1])
    )
    for name in out.dtype.names or ():
        out[name] = name not in FLAGS and np.nan

    def work(slab: Batch, bundle: Bundle) -> None:
        for name, found in _judge_bundle(bundle, fit, band).items():
            out[name][slab] = found.reshape(out[name][slab].shape)

    for_each_bundle(work, values, weights, layout, threads)
    return out


def _judge_bundle(bundle: Bundle, fit: Fit, band: Band) -> dict[str, np.ndarray]:
    layout, own_layout, own_fit = bundle.layout, bundle.own_layout, fit.at_samples()
    estimate = bundle.smooth(layout, fit)
    same = fit == own_fit and np.array_equal(np.isnan(estimate), np.isnan(bundle.values))
    residuals = bundle.less(estimate if same else bundle.smooth(own_layout, own_fit), fit)
    found = {"estimate": estimate, "residual": residuals}
    if fit.iterations:
        found["robustness_weight"] = bundle.robustness(own_layout, own_fit)
        residuals = bands.pseudo_residuals(residuals, found["robustness_weight"])
    linear = replace(fit, iterations=0, circular=0.0)
    # Smoothing the fitted curve again shifts it as smoothing the true curve would.
    found["bias"] = np.where(
        np.isnan(estimate), np.nan, -smooth(residuals, bundle.weights, layout, linear)
    )

    rounding = bands.rounding_level(bundle.values, bundle.weights, found.get("robustness_weight"))
    if band.correlated or band.simultaneous or _repeats_samples(layout, fit):
        noise, leverage, variance, correlations = _by_rows(
            bundle, linear, band, residuals, rounding, estimate == estimate
        )
    else:
        noise, leverage, variance = _by_moments(bundle, linear, residuals, same)
    if band.simultaneous:
        quantile = bands.tube_quantile(band.level, noise.freedom, correlations)
    else:
        quantile = bands.pointwise_quantile(band.level, noise.freedom)
    # An angle just short of a whole turn is close to zero.
    turns = (
        fit.circular * np.round(estimate / fit.circular) if fit.circular and not fit.deriv else 0
    )
    found |= bands.report(estimate - turns, variance, noise, quantile, rounding, residuals)
    found["lower"] += turns
    found["upper"] += turns
    return found | {"leverage": leverage}


def _repeats_samples(layout: AxisGeometry, fit: Fit) -> bool:
    """Whether a window may hold two periodic images of one sample."""
    if not isinstance(layout, SharedAxis):
        return bool(getattr(layout, "period", 0))
    if layout.copies == 1:
        return False
    start, stop = layout.originals.start, layout.originals.stop
    period = layout.positions[stop] - layout.positions[start]
    return fit.window.adaptive or 2 * (layout.reach(fit) + layout.tolerance) >= period


def _by_moments(
    bundle: Bundle, fit: Fit, residuals: np.ndarray, same: bool
) -> tuple[Noise, np.ndarray, np.ndarray]:
    firsts, kinds = bundle.distinct()
    few = bundle.pick(firsts)
    own = find_influence(few, few.own_layout, fit.at_samples())
    variance = own.variance if same else find_influence(few, few.layout, fit).variance
    leverage = own.leverage[kinds]
    noise = bands.white_noise(residuals, bundle.weights, leverage, own.squares[kinds])
    return noise, leverage, variance[kinds]


def _by_rows(
    bundle: Bundle,
    fit: Fit,
    band: Band,
    residuals: np.ndarray,
    rounding: np.ndarray,
    wanted: np.ndarray,
) -> tuple[Noise, np.ndarray, np.ndarray, np.ndarray]:
    noise = Noise(*np.full((len(Noise._fields), len(residuals)), np.nan))
    leverage = np.full(residuals.shape, np.nan)
    variance, correlations = np.full((2, *wanted.shape), np.nan)
    present = np.flatnonzero(bands.count_valid(bundle.values))
    step = max(_ROW_SAMPLES // max(residuals.shape[1], wanted.shape[1]), 1)
    for series in np.split(present, range(step, len(present), step)):
        few = bundle.pick(series)
        model = RowModel(few, fit)
        part, leverage[series] = (
            model.ar1(residuals[series], rounding[series])
            if band.correlated
            else model.white(residuals[series])
        )
        for field, values in zip(noise, part, strict=True):
            field[series] = values
        if wanted[series].any():
            variance[series], correlations[series] = model.variances(
                few.layout, fit, wanted[series]
            )
    return noise, leverage, variance, correlations
