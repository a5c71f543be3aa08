"""Kernel-weighted quantiles of every window of a block."""

import numpy as np

from ..._model.axis import AxisGeometry
from ..._model.kernels import UNIFORM
from ..._model.options import Fit
from ..axis.clamp import clamp
from ..axis.proxies import ProxyTree, plan_tree
from ..axis.terms import Terms, batches, new_terms
from ..axis.window_batches import (
    WindowBatch,
    allowances,
    for_each_window_batch,
    new_outputs,
    read_valid,
)
from ..axis.windows import Windows
from ..batching import as_floats
from ..simd import LANES, vectors
from .ranks import rank, widened
from .unweighted import slide_unweighted
from .weighted import slide_weighted

# Samples ranked at a time, so that their ranking stays in cache.
_SAMPLES = 1 << 15
# Series that share one listing of the kernel's weights, which is then a small part of the work.
_SERIES = 16


def quantiles(
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: AxisGeometry,
    fit: Fit,
    threads: int = 1,
    *,
    q: tuple[float, ...],
    about: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """The quantiles at each target, along a new first axis.

    about : a centre at each sample and each target. The quantiles are then those of the departures,
        added to the target's centre and clipped to the range of the window's values.
    """
    out = new_outputs(values, len(q), geometry.size)
    values, weights = as_floats(values), None if weights is None else as_floats(weights)
    unweighted = fit.window.kernel.code == UNIFORM and (weights is None or _all_or_nothing(weights))
    levels = np.array(q, float)

    def work(batch: WindowBatch) -> None:
        data, mass = batch.samples(values), None if weights is None else batch.samples(weights)
        centres = about and (batch.samples(about[0]), batch.targets(about[1]))
        results = [batch.targets(one) for one in out]
        size = max(_SAMPLES // min(len(data.series), _SERIES), 8 * batch.windows.widest())
        for first, run in batches(batch.windows, fit.window.kernel, size):
            windows, rows = run.localised()
            if rows.start == rows.stop:
                continue
            targets = slice(first, first + len(windows.start))
            tree = plan_tree(batch.positions[rows], fit, 0, 0, cost_per_rank=np.inf)
            terms = None if unweighted else new_terms(windows, tree, fit.window.kernel)
            step = max(min(_SERIES, 16 * _SAMPLES // len(tree.positions)), 1)
            for start in range(0, len(data.series), step):
                series = slice(start, start + step)
                y, w = read_valid(data.pick(series, rows), mass and mass.pick(series, rows))
                ranked = y
                if centres:
                    ranked = np.fmin(y - centres[0].pick(series, rows).read(), np.inf)
                    w[ranked == np.inf] = 0
                found = _find(ranked, w, windows, tree, terms, levels)
                if centres:
                    found += centres[1].pick(series, targets).read()
                    _clip_to_windows(found, np.where(w > 0, y, np.nan), windows)
                refused = allowances(w, windows, batch.rules, tree, terms) == 0
                if refused.any():
                    np.copyto(found, np.nan, where=refused)
                for result, one in zip(results, found, strict=True):
                    result.pick(series, targets).write(one)

    for_each_window_batch(work, values, weights, geometry, fit, threads)
    return out


def _all_or_nothing(weights: np.ndarray) -> bool:
    return not ((weights > 0) & (weights != 1)).any()


def _clip_to_windows(found: np.ndarray, values: np.ndarray, windows: Windows) -> None:
    for level in found:
        for series, row in zip(values, level, strict=True):
            clamp(windows, series, row)


def _find(
    values: np.ndarray,
    weights: np.ndarray,
    windows: Windows,
    tree: ProxyTree,
    terms: Terms | None,
    levels: np.ndarray,
) -> np.ndarray:
    """Quantiles of shape (levels, series, targets); without `terms`, samples count equally."""
    ranking = rank(values, windows)
    room, size = ranking.values.shape[2], len(windows.start)
    if terms is None:
        out = np.empty((len(levels), len(values), size))
        slide_unweighted(ranking, windows, levels, np.empty(room // 64 + 1, np.int64), out)
        return out
    out = np.empty((len(levels), len(values), size + LANES))
    pivots = np.empty(out.shape[:2], np.int64)
    weights = widened(weights, room, 0.0)
    alike = bool((weights == weights[0]).all())
    space = pivots, vectors(room), vectors(room)
    slide_weighted(ranking, weights, alike, windows, tree, terms, levels, *space, out)
    return out[..., :size].copy()
