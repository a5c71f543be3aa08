"""The one estimator on one block, whose last axis is smoothed."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from ..._model.axis import AxisGeometry, PerSeriesAxis, SharedAxis, at_samples
from ..._model.options import Fit, result_dtype
from ..._stats.robustness import robustness_weights
from ..batching import Batch, cut_series, run_jobs, take_batch
from ..views import View
from .dispatch import Route, find_routes

# Samples in a slab, and in one that is copied several times over.
_SLAB_SAMPLES, _REWORKED_SAMPLES = 1 << 21, 1 << 20
# Series in a slab that is not copied, and targets in a piece of a line.
_VIEWED_SERIES = 1 << 13
_LONGEST_PIECE = 1 << 19
# Below this many samples, starting threads costs more than they save.
_THREADED_SAMPLES = 1 << 18


def smooth(
    values: np.ndarray, weights: np.ndarray | None, layout: AxisGeometry, fit: Fit, threads: int = 1
) -> np.ndarray:
    """The estimate at each target. Other arrays have the values' axes, or length 1 for them."""
    shape = (*values.shape[:-1], layout.size)
    out = np.empty_like(values, result_dtype(values.dtype), shape=shape, subok=False)
    unplaced = isinstance(layout, SharedAxis) and len(layout.targets) < layout.size
    no_samples = not values.size or (isinstance(layout, SharedAxis) and not len(layout.positions))
    if unplaced or no_samples:
        out[...] = np.nan
    if no_samples or not out.size or (isinstance(layout, SharedAxis) and not len(layout.targets)):
        return out

    threads = threads if values.size + out.size >= 2 * _THREADED_SAMPLES else 1
    pieces = _cut_line(layout, fit)
    length = max(values.shape[-1], layout.size) // len(pieces)
    passes = fit.iterations or fit.circular or (fit.window.adaptive and weights is not None)
    viewed = values.dtype == out.dtype and values.dtype.kind == "f" and not passes
    samples = _REWORKED_SAMPLES if passes else _SLAB_SAMPLES
    most = max(samples // length, 16 if length < _LONGEST_PIECE // 4 else 1)
    most = max(most, _VIEWED_SERIES) if viewed else most
    if len(pieces) < threads:
        most = min(most, -(-values.size // values.shape[-1] // threads))

    def work(job: tuple[tuple[slice, slice] | None, Batch]) -> None:
        piece, slab = job
        part = cut_layout(layout, slab)
        arrays = [None if array is None else take_batch(array, slab) for array in (values, weights)]
        result = out[slab]
        if piece is not None:
            assert isinstance(part, SharedAxis)
            rows = part.rows[piece[1]]
            arrays = [None if array is None else _take_rows(array, rows) for array in arrays]
            part, result = part.part(*piece), result[..., piece[0]]
        assert arrays[0] is not None
        _smooth_slab(arrays[0], arrays[1], part, fit, result)

    run_jobs(work, list(itertools.product(pieces, cut_series(values, most))), threads)
    return out


def cut_layout(layout: AxisGeometry, slab: Batch) -> AxisGeometry:
    """The layout of a slab's series."""
    if isinstance(layout.bandwidth, np.ndarray):
        layout = replace(layout, bandwidth=take_batch(layout.bandwidth, slab))
    if isinstance(layout, PerSeriesAxis):
        positions, tolerance = (
            take_batch(layout.positions, slab),
            take_batch(layout.tolerance, slab),
        )
        layout = replace(layout, positions=positions, tolerance=tolerance)
    return layout


def _cut_line(layout: AxisGeometry, fit: Fit) -> list[tuple[slice, slice] | None]:
    """The targets and sources of pieces of a very long line, which bounds the workspace."""
    if not (isinstance(layout, SharedAxis) and layout.ordered and layout.at is None and fit.local):
        return [None]
    if layout.size <= _LONGEST_PIECE:
        return [None]
    cuts = np.linspace(0, layout.size, -(-layout.size // _LONGEST_PIECE) + 1).astype(int)
    starts, stops = layout.sources(fit, cuts)
    if (stops - starts).sum() > 2 * layout.size:
        return [None]
    return list(zip(map(slice, cuts[:-1], cuts[1:]), map(slice, starts, stops), strict=True))


def _take_rows(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    if array.shape[-1] == 1:
        return array
    wraps = rows[-1] - rows[0] + 1 != len(rows)
    return array[..., rows] if wraps else array[..., rows[0] : rows[-1] + 1]


def as_floats(array: np.ndarray) -> np.ndarray:
    """The array itself if the compiled code can read it, else a float64 copy."""
    readable = array.dtype in (np.float32, np.float64) and array.flags.aligned
    return array if readable else array.astype(float)


def _smooth_slab(
    values: np.ndarray, weights: np.ndarray | None, layout: AxisGeometry, fit: Fit, out: np.ndarray
) -> None:
    weights = None if weights is None else as_floats(weights)
    if fit.circular:
        smooth_angles(
            values, fit, out, lambda part, *rest: _smooth_slab(part, weights, layout, *rest)
        )
        return
    robust, routes = None, None
    if fit.iterations:
        values, robust, routes = _robust_passes(values, weights, layout, fit)
    is_last_pass = fit == fit.at_samples() and layout.at is None and np.all(layout.needed == 1)
    if routes is None or not is_last_pass:
        routes = _routes_by_part(values, weights, layout, fit)
    _follow(routes, robust, out)


def _parts(array: np.ndarray) -> list[np.ndarray]:
    return [array.real, array.imag] if array.dtype.kind == "c" else [array]


def _routes_by_part(
    values: np.ndarray, weights: np.ndarray | None, layout: AxisGeometry, fit: Fit
) -> list[Iterable[Route]]:
    if values.dtype.kind == "c":
        values = np.where(np.isfinite(values), values, complex(np.nan, np.nan))
    return [find_routes(as_floats(part), weights, layout, fit) for part in _parts(values)]


def _follow(routes: Sequence[Iterable[Route]], robust: np.ndarray | None, out: np.ndarray) -> None:
    weights = None if robust is None else View.of(robust)
    for of_part, result in zip(routes, _parts(out), strict=True):
        target = View.of(result, writeable=True)
        for route in of_part:
            route(weights, target)


def weigh_robustly(
    values: np.ndarray, weights: np.ndarray | None, layout: AxisGeometry, fit: Fit
) -> tuple[np.ndarray, np.ndarray | None]:
    """The values, NaN where invalid, and the weights of the last pass, the user's included."""
    return _robust_passes(values, weights, layout, fit)[:2]


def _robust_passes(
    values: np.ndarray, weights: np.ndarray | None, layout: AxisGeometry, fit: Fit
) -> tuple[np.ndarray, np.ndarray | None, Sequence[Iterable[Route]]]:
    """`weigh_robustly`, and the routes that fit the samples themselves."""
    if values.dtype.kind == "c":
        values = values.astype(complex, order="C")
    else:  # Several times quicker than NumPy where it has to transpose.
        values = View.of(as_floats(values)).read().reshape(values.shape)
    invalid = ~np.isfinite(values)
    if weights is not None:
        invalid |= ~(weights > 0)
    if isinstance(layout, PerSeriesAxis):
        invalid |= ~np.isfinite(layout.positions)
    elif isinstance(layout, SharedAxis) and len(layout.rows[layout.originals]) < values.shape[-1]:
        invalid |= ~np.isin(np.arange(values.shape[-1]), layout.rows)
    np.putmask(values, invalid, complex(np.nan, np.nan) if values.dtype.kind == "c" else np.nan)
    own = at_samples(layout, values.shape[-1]), fit.at_samples()
    routes = [list(of_part) for of_part in _routes_by_part(values, weights, *own)]
    fitted = np.full_like(values, np.nan)

    def combined(robustness: np.ndarray | None) -> np.ndarray | None:
        if robustness is None:
            return None
        robustness = robustness.reshape(values.shape)
        return robustness if weights is None else robustness * weights

    def refit(robustness: np.ndarray | None) -> np.ndarray:
        _follow(routes, combined(robustness), fitted)
        return fitted.reshape(-1, values.shape[-1])

    last = robustness_weights(values.reshape(-1, values.shape[-1]), refit, fit.iterations)
    return values, combined(last), routes


def smooth_angles(
    values: np.ndarray,
    fit: Fit,
    out: np.ndarray,
    into: Callable[[np.ndarray, Fit, np.ndarray], None],
) -> None:
    """Smooth angles as unit vectors, given a function that smooths plain values `into` an array."""
    radians = 2 * np.pi / fit.circular
    with np.errstate(invalid="ignore", divide="ignore"):
        vectors = np.exp(1j * radians * values.astype(float))
        mean = np.empty_like(out, complex)
        into(vectors, replace(fit, circular=0.0, deriv=0), mean)
        if fit.deriv:
            rate = np.empty_like(mean)
            into(vectors, replace(fit, circular=0.0), rate)
            out[...] = (rate / mean).imag / radians
        else:
            out[...] = np.angle(mean) / radians % fit.circular
            out[out >= fit.circular] = 0  # A hair below zero rounds up to a whole turn.
