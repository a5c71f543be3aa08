"""Running moments along an axis, in panels with a series to a lane."""

from functools import partial

import numpy as np

from ..._model.axis import AxisGeometry, SharedAxis
from ..._model.kernels import CUSTOM, UNIFORM
from ..._model.options import Fit
from ..axis.terms import batches
from ..axis.window_batches import WindowBatch, for_each_window_batch, shares_windows
from ..batching import as_floats
from ..panels import PanelBuffer
from ..simd import LANES
from ..views import gather, scatter
from .kernel_sums import KernelSums
from .products import Request
from .sliding import SlidingSums

# Targets at a time, and rows in all the vectors of the panels: enough to read memory in long runs,
# and few enough to stay in cache.
_TARGETS, _PANEL_ROWS = 768, 1 << 15
# Each run of targets reads a window besides, so it is at least so many windows long. For few series
# it is longer too, up to so many samples or targets, to spare calls from Python.
_WIDTHS, _SAMPLES, _MOST_TARGETS = 3, 1 << 17, 1 << 12
# Where `_TARGETS` targets span more samples, the kernel's sums would take hundreds of megabytes.
_WIDEST = 1 << 13


def suits_panels(geometry: AxisGeometry, fit: Fit) -> bool:
    """Whether to use `moments_in_panels`, which cannot count around zeros in a user's kernel."""
    if _slides(fit):
        return True
    if fit.window.kernel.code == CUSTOM or not shares_windows(geometry, fit):
        return False
    assert isinstance(geometry, SharedAxis)
    if len(geometry.position_list) <= _WIDEST or not (count := len(geometry.target_list)):
        return True
    starts, stops = geometry.sources(fit, np.append(np.arange(0, count, _TARGETS), count))
    return bool((stops - starts).max() <= _WIDEST)


def _slides(fit: Fit) -> bool:
    return fit.window.kernel.code == UNIFORM and not fit.fill


def moments_in_panels(
    arrays: list[np.ndarray],
    geometry: AxisGeometry,
    fit: Fit,
    threads: int,
    request: Request,
    out: np.ndarray,
) -> None:
    """Fill `out`. arrays : the values, then any second variable, then any weights."""
    arrays = [as_floats(array) for array in arrays]
    # The squares of the weights must stay in range.
    heaviest = np.fmax.reduce(arrays[-1], None, float, initial=1e-300) if request.weighted else 1.0
    work = partial(_fill, arrays, heaviest, fit, request, out)
    weights = arrays[-1] if request.weighted else None
    for_each_window_batch(work, arrays[0], weights, geometry, fit, threads)


def _fill(
    arrays: list[np.ndarray],
    heaviest: float,
    fit: Fit,
    request: Request,
    out: np.ndarray,
    batch: WindowBatch,
) -> None:
    views, results = [batch.samples(array) for array in arrays], batch.targets(out)
    buffers, count = [PanelBuffer() for _ in range(len(views) + 1)], len(results.series)
    size = max(_TARGETS, _WIDTHS * batch.windows.widest(), min(_SAMPLES // count, _MOST_TARGETS))
    for first, run in batches(batch.windows, fit.window.kernel, size):
        windows, rows = run.localised()
        positions = batch.positions[rows]
        targets = results.pick(rows=slice(first, first + len(windows.start)))
        if not len(positions):
            targets.fill(np.nan)
            continue
        find = (
            SlidingSums(windows, request)
            if _slides(fit)
            else KernelSums(positions, windows, fit, batch.rules, request)
        )
        step = max(_PANEL_ROWS // (len(positions) * len(buffers)), 1) * LANES
        for start in range(0, count, step):
            series, used = slice(start, start + step), -(-min(step, count - start) // LANES)
            panels = [buffer.panel(used, len(positions)) for buffer in buffers[1:]]
            result = buffers[0].panel(used, len(targets.rows))
            for view, panel in zip(views, panels, strict=True):
                gather(view.pick(series, rows), panel)
            if request.weighted:
                panels[-1][:, : len(positions)] *= 1 / heaviest
            find(panels, result)
            scatter(result, targets.pick(series))
