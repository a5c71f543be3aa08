"""The one estimator on one block, whose last axes are those of a `SpatialGeometry`."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from ..._model.options import Fit, result_dtype
from ..._model.space import SpatialGeometry
from ..._stats.robustness import robustness_weights
from ..axis.axis_smoother import as_floats, smooth_angles
from .multivariate_qr import ESTIMATE, ROWS
from .separable import axis_to_peel, peel
from .target_block import MapBatch
from .traversal import sweep

# Below this many samples, starting threads costs more than they save.
_THREADED_SAMPLES = 1 << 15


def smooth(
    values: np.ndarray,
    weights: np.ndarray | None,
    space: SpatialGeometry,
    fit: Fit,
    threads: int = 1,
) -> np.ndarray:
    """The estimate at each target. Other arrays have the values' axes, or length 1 for them."""
    if fit.circular:
        shape = (*values.shape[: -len(space.own)], *space.target_shape)
        out = np.empty(shape, result_dtype(values.dtype))
        smooth_angles(values, fit, out, partial(_smooth_into, weights, space, threads))
        return out
    dtype, robustness = result_dtype(values.dtype), None
    if fit.iterations:
        values, robustness = weigh_robustly(values, weights, space, fit, threads)
    elif values.size and (axis := axis_to_peel(space, fit)) is not None:
        rest = peel(values, _multiply(weights, space.area), space, fit, axis, threads)
        out = smooth(rest.values, rest.weights, rest.space, fit, threads)
        out = np.moveaxis(out, -len(space.own), axis - len(space.own))
        out[rest.invalid] = np.nan
        return out
    return apply(values, weights, robustness, space, fit, threads, dtype=dtype)


def _smooth_into(
    weights: np.ndarray | None,
    space: SpatialGeometry,
    threads: int,
    values: np.ndarray,
    fit: Fit,
    out: np.ndarray,
) -> None:
    out[...] = smooth(values, weights, space, fit, threads)


def blank_invalid(
    values: np.ndarray, weights: np.ndarray | None, space: SpatialGeometry
) -> np.ndarray:
    """The values in double precision, NaN where they are not valid."""
    valid = np.isfinite(values)
    for coordinate in space.coordinates:
        valid &= np.isfinite(coordinate.values)
    for factor in (weights, space.area):
        valid &= factor is None or factor > 0
    return np.where(valid, values.astype(np.result_type(values, float)), np.nan)


def weigh_robustly(
    values: np.ndarray, weights: np.ndarray | None, space: SpatialGeometry, fit: Fit, threads: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """The values, NaN where invalid, and the robustness weights of the last pass."""
    values = blank_invalid(values, weights, space)
    if not values.size:
        return values, None
    flat = values.reshape(-1, math.prod(space.shape))

    def refit(robustness: np.ndarray | None) -> np.ndarray:
        shaped = None if robustness is None else robustness.reshape(values.shape)
        fitted = apply(values, weights, shaped, space.at_samples(), fit.at_samples(), threads)
        return fitted.reshape(flat.shape)

    last = robustness_weights(np.ascontiguousarray(flat), refit, fit.iterations)
    return values, None if last is None else last.reshape(values.shape)


def apply(
    values: np.ndarray,
    weights: np.ndarray | None,
    robustness: np.ndarray | None,
    space: SpatialGeometry,
    fit: Fit,
    threads: int,
    measure: int = ESTIMATE,
    dtype: np.dtype | None = None,
) -> np.ndarray:
    """One linear pass, with `measure` as in `exact`. Rows of L get one more axis, of samples."""
    series, targets = values.shape[: -len(space.own)], space.target_shape
    dtype = dtype or result_dtype(values.dtype)
    if dtype.kind == "c":
        values = np.where(np.isfinite(values), values, complex(np.nan, np.nan))
        out, real = np.empty((*series, *targets), dtype), np.finfo(dtype).dtype
        out.real = apply(values.real, weights, robustness, space, fit, threads, dtype=real)
        out.imag = apply(values.imag, weights, robustness, space, fit, threads, dtype=real)
        return out
    shape = (*series, *targets, *([math.prod(space.shape)] if measure == ROWS else []))
    if not values.size or not math.prod(shape):
        return np.full(shape, np.nan, dtype)
    out = np.empty(shape, dtype) if measure == ESTIMATE else np.full(shape, np.nan)
    product = _multiply(weights, space.area, robustness)
    table, weight_rows = None, np.zeros(math.prod(series), np.int64)
    if product is not None:
        table, weight_rows = _as_rows(product, series, space.shape)
        largest = np.fmax.reduce(table, axis=1, keepdims=True, initial=1e-300)
        table = table * np.ldexp(1.0, -np.frexp(largest)[1])
        table.flags.writeable = False
    radius = np.asarray(space.radius, float)
    per_target = math.prod(radius.shape[-len(targets) :]) > 1
    radii, radius_rows = _as_rows(radius, series, targets if per_target else (1,) * len(targets))
    if not per_target:
        radii, kinds = np.unique(radii, return_inverse=True)
        radii, radius_rows = radii[:, None], kinds.reshape(-1)[radius_rows]
    flat = np.require(as_floats(values), None, "C").reshape(len(weight_rows), -1).view()
    flat.flags.writeable = False  # One compiled version serves all inputs.
    results = out.reshape(len(flat), -1)
    stack = MapBatch(flat, table, weight_rows, robustness is not None, results, measure)
    threads = threads if values.size + out.size >= 2 * _THREADED_SAMPLES else 1
    sweep(stack, radii, radius_rows, replace(space, area=None), fit, threads)
    return out


def _multiply(*arrays: np.ndarray | None) -> np.ndarray | None:
    factors = [array.astype(float, copy=False) for array in arrays if array is not None]
    return math.prod(factors[1:], start=factors[0]) if factors else None


def _as_rows(
    array: np.ndarray, series: tuple[int, ...], inner: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """An array that broadcasts against (series, inner) as rows, and the row of each series."""
    own = ((1,) * (len(series) + len(inner) - array.ndim) + array.shape)[: len(series)]
    rows = np.ascontiguousarray(np.broadcast_to(array, (*own, *inner))).reshape(math.prod(own), -1)
    return rows, np.broadcast_to(np.arange(len(rows)).reshape(own), series).flatten()
