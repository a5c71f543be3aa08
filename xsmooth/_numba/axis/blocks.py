"""Cut a block into the batches that are estimated at once: by series, and along a long axis."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..._model.axis import AxisGeometry, SharedAxis
from ..._model.options import Fit, result_dtype
from ..batching import (
    FEWEST_SERIES,
    Batch,
    for_each_batch,
    run_jobs,
    series_per_thread,
    share_memory,
)
from ..folding import Folds, common_halo, fold, take_rows
from ..smoother import Estimate
from .dispatch import mostly_own_windows
from .ragged import RAGGED_SAMPLES

# Samples in a batch: one that is copied once, one that is copied several times over (robust passes,
# angles), and one for inference, which holds dozens of copies. Smaller ones would miss the huge
# pages that NumPy asks for from 4 MiB on.
_COPIED_SAMPLES, _REWORKED_SAMPLES, _INFERENCE_SAMPLES = 1 << 21, 1 << 19, 1 << 19
# Series in a batch that is not copied.
_VIEWED_SERIES = 1 << 13
# Targets in a piece of a very long axis.
_LONGEST_PIECE = 1 << 19
# Targets in a fold of an even axis: a single batch of rows of L, and no power of two, whose strides
# would share cache sets.
_FOLD = 1000
# Up to this many samples and targets are one batch, which spares planning.
_UNCUT_SAMPLES = 1 << 14
# Below this many samples, starting threads costs more than they save.
_THREADED_SAMPLES = 1 << 18

#: The targets of a piece of the axis, and the positions that they need; None for the whole axis.
Piece = tuple[slice, slice] | None


def estimate_block(
    estimate: Estimate[AxisGeometry],
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: AxisGeometry,
    fit: Fit,
    threads: int,
) -> np.ndarray:
    """`Smoother.map_batches` along an axis."""
    shape = (*values.shape[:-1], geometry.size)
    out = np.empty_like(values, result_dtype(values.dtype), shape=shape, subok=False)
    samples, targets = values.size, geometry.size
    if isinstance(geometry, SharedAxis):
        samples, targets = min(samples, len(geometry.position_list)), len(geometry.target_list)
    if not samples or targets < geometry.size:
        out[...] = np.nan
    if not samples or not targets:
        return out

    if values.size + out.size <= _UNCUT_SAMPLES:
        run_jobs(partial(estimate, values, weights, geometry, fit, 1), [out], 1)
        return out

    threads = threads if values.size + out.size >= 2 * _THREADED_SAMPLES else 1
    folded = _fold_axis(values, weights, geometry, fit)
    for folds in folded:
        given = None if weights is None else folds.samples(weights)
        part, result = folds.samples(values), folds.results(out)
        most = _batch_size(_REWORKED_SAMPLES if fit.circular else _COPIED_SAMPLES, part.shape[-1])
        _estimate_batches(estimate, part, given, folds.line, fit, most, threads, result)
    if folded:
        return out

    pieces = _cut_axis(geometry, fit)
    length = max(values.shape[-1], geometry.size) // len(pieces)
    most = _series_in_batch(values, weights, geometry, fit, length, threads)
    threads_per_piece = -(-threads // len(pieces))

    def estimate_piece(piece: Piece) -> None:
        _estimate_batches(
            estimate, values, weights, geometry, fit, most, threads_per_piece, out, piece
        )

    run_jobs(estimate_piece, pieces, threads)
    return out


def series_for_inference(values: np.ndarray, geometry: AxisGeometry) -> int:
    return _batch_size(_INFERENCE_SAMPLES, max(values.shape[-1], geometry.size))


def _estimate_batches(
    estimate: Estimate[AxisGeometry],
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: AxisGeometry,
    fit: Fit,
    most: int,
    threads: int,
    out: np.ndarray,
    piece: Piece = None,
) -> None:
    """Estimate a piece of the axis into `out`, in batches of at most so many series."""

    def work(
        batch: Batch, values: np.ndarray, weights: np.ndarray | None, axis: AxisGeometry
    ) -> None:
        result = out[batch]
        if piece is not None:
            assert isinstance(axis, SharedAxis)
            rows = axis.row_list[piece[1]]
            values = take_rows(values, rows)
            weights = None if weights is None else take_rows(weights, rows)
            axis, result = axis.part(*piece), result[..., piece[0]]
        estimate(values, weights, axis, fit, 1, result)

    most = min(most, series_per_thread(values, geometry, threads))
    for_each_batch(work, values, weights, geometry, most, threads)


def _fold_axis(
    values: np.ndarray, weights: np.ndarray | None, geometry: AxisGeometry, fit: Fit
) -> list[Folds]:
    """The folds of a long axis, if its windows differ only by a shift."""
    if not isinstance(geometry, SharedAxis) or (fit.window.neighbors and geometry.copies > 1):
        return []
    window = fit.window
    halo = common_halo(geometry, replace(fit, window=replace(window, neighbors=0)))
    if halo is None:
        return []
    halo += int(window.neighbors * window.kernel.support)
    folds = fold(geometry, values.shape, halo, _FOLD)
    # Neighbours lie within the halo only if no sample is missing.
    if folds and window.neighbors and not (weights is None and np.isfinite(values).all()):
        return []
    return folds


def _series_in_batch(
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: AxisGeometry,
    fit: Fit,
    length: int,
    threads: int,
) -> int:
    """For series of this `length`, which is that of a piece."""
    if not (fit.iterations or fit.circular or (fit.window.adaptive and weights is not None)):
        most = share_memory(_batch_size(_COPIED_SAMPLES, length), threads)
        viewed = values.dtype.kind == "f" and values.dtype == result_dtype(values.dtype)
        return max(most, _VIEWED_SERIES) if viewed else most
    most = share_memory(_batch_size(_REWORKED_SAMPLES, length), threads)
    # Own windows take many times the memory of their series, and must stay in cache between passes.
    few = _batch_size(RAGGED_SAMPLES, length)
    matters = fit.iterations and few < min(most, values.size // length)
    return few if matters and mostly_own_windows(values, weights, geometry, fit) else most


def _batch_size(samples: int, length: int) -> int:
    """The number of series of this `length` in a batch of about so many `samples`."""
    return max(samples // max(length, 1), FEWEST_SERIES if length < _LONGEST_PIECE // 4 else 1)


def _cut_axis(geometry: AxisGeometry, fit: Fit) -> list[Piece]:
    """Pieces of a very long axis, which bound the workspace."""
    if not (
        isinstance(geometry, SharedAxis) and geometry.ordered and geometry.at is None and fit.local
    ):
        return [None]
    if geometry.size <= _LONGEST_PIECE:
        return [None]
    cuts = np.linspace(0, geometry.size, -(-geometry.size // _LONGEST_PIECE) + 1).astype(int)
    starts, stops = geometry.sources(fit, cuts)
    if (stops - starts).sum() > 2 * geometry.size:
        return [None]
    return list(zip(map(slice, cuts[:-1], cuts[1:]), map(slice, starts, stops), strict=True))
