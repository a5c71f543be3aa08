"""Find the windows along an axis that the robust passes mostly rejected."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._model.kernels import Kernel
from ..medians import SORTED_SAMPLES, Medians, find_medians
from ..simd import compiled, element, load, store, where
from ..views import View, read_sample
from .windows import Windows

# The kernel is bounded by its values at the ends of this many equal steps.
_STEPS = 1024


class _Cores(NamedTuple):
    """(targets,) each: the samples in a window's middle, and the kernel's least value there."""

    start: np.ndarray
    stop: np.ndarray
    least: np.ndarray


def rejected_windows(
    positions: np.ndarray,
    values: View,
    weights: View | None,
    robustness: View,
    windows: Windows,
    kernel: Kernel,
) -> Iterator[Medians]:
    """Their medians, as flat indices into an array of shape (series, targets) and `values.flat`.

    The views have a row for each position. Values are NaN where invalid.
    """
    shape = len(values.series), len(positions)
    if not len(positions):
        return
    weights = weights or View.of(np.broadcast_to(1.0, shape))
    votes, floor, core = _bound_kernel(kernel) if kernel.function else _bound_named_kernel(kernel)
    count = len(windows.start)
    cores = _Cores(np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count))
    _find_cores(positions, windows, floor, core, cores)
    doubtful, space = np.zeros((shape[0], count), bool), np.zeros((3, shape[1] + 1))
    _screen(
        positions,
        values,
        weights,
        robustness,
        windows,
        cores,
        votes,
        *space,
        np.empty(shape[1], np.uint8),
        doubtful,
    )
    places = np.flatnonzero(doubtful)
    width = windows.widest() if len(places) else 0
    step = max(SORTED_SAMPLES // max(width, 1), 1)
    for first in range(0, len(places), step):
        some = places[first : first + step]
        series, j = np.divmod(some[:, None], len(windows.start))
        rows = windows.start[j] + np.arange(width)
        inside, rows = rows < windows.stop[j], np.minimum(rows, windows.stop[j] - 1)
        distance = np.abs(positions[rows] - windows.target[j]) * windows.inverse[j]
        near = kernel(np.where(distance < windows.edge[j], distance, 1.0)) * inside
        y, w, last = (
            view.flat[view.offsets(series, rows)] for view in (values, weights, robustness)
        )
        mass = np.where(np.isfinite(y) & (w > 0), w, 0)
        found = find_medians(values.offsets(series, rows), y, near * mass, last == 0)
        yield found._replace(window=some[found.window])


def _bound_kernel(kernel: Kernel) -> tuple[np.ndarray, np.ndarray, float]:
    """The `votes` of `_screen`, and the `floor` and `core` of `_find_cores`."""
    distances = np.arange(_STEPS + 2).clip(max=_STEPS) / _STEPS
    table = kernel(distances)
    floor, ends = np.minimum.accumulate(table), (table[1:], table[:-1])
    votes = np.column_stack([-np.minimum(*ends), np.maximum(*ends)])
    return votes, floor, float(distances[np.argmax(floor * distances)])


_bound_named_kernel = functools.cache(_bound_kernel)


@compiled
def _find_cores(
    x: np.ndarray, windows: Windows, floor: np.ndarray, core: float, cores: _Cores
) -> None:
    """Fill in the `cores` of the windows.

    x : (samples,), the positions; at least one.
    floor : (`_STEPS` + 2,), the kernel's least value up to each step.
    core : the share of a window, about its target, whose weight bounds the whole most tightly.
    """
    for j in range(len(windows.start)):
        start, stop = load(windows.start, j), load(windows.stop, j)
        target, inverse = load(windows.target, j), load(windows.inverse, j) * _STEPS
        own, half = load(windows.own_start, j), int((stop - start) * core / 2)
        low = max(min(max(own - half, start), stop - 1), 0)
        high = max(min(own + half + 1, stop), low + 1)
        far = max(abs(load(x, low) - target), abs(load(x, high - 1) - target))
        store(cores.start, j, low)
        store(cores.stop, j, high)
        store(cores.least, j, load(floor, int(min(_STEPS, far * inverse)) + 1))


@compiled
def _screen(
    x: np.ndarray,
    values: View,
    weights: View,
    robustness: View,
    windows: Windows,
    cores: _Cores,
    votes: np.ndarray,
    lost: np.ndarray,
    kept: np.ndarray,
    mass: np.ndarray,
    rejected: np.ndarray,
    doubtful: np.ndarray,
) -> None:
    """Mark the windows in which bounds on the kernel do not show that most weight is kept.

    x : (samples,), the positions.
    votes : (`_STEPS` + 1, 2), for each step: minus the kernel's least value, and its greatest.
    lost, kept : (samples + 1,), starting with 0: space for the weight before each sample.
    mass, rejected : (samples or more,), space for each one's weight, and for 1 if it is rejected.
    doubtful : (series, targets) bool, all False.
    """
    for s in range(len(doubtful)):
        some = 0
        for i in range(len(x)):
            store(rejected, i, read_sample(robustness, s, i) == 0)
            some |= load(rejected, i)
        gone = left = 0.0
        for i in range(len(x) if some else 0):
            weight = read_sample(weights, s, i)
            weight = where((abs(read_sample(values, s, i)) < np.inf) & (weight > 0), weight, 0.0)
            part = weight * load(rejected, i)
            gone, left = gone + part, left + (weight - part)
            store(mass, i, weight)
            store(lost, i + 1, gone)
            store(kept, i + 1, left)
        rounding = 1e-12 * (gone + left)
        for j in range(len(windows.start) if gone else 0):
            start, stop = load(windows.start, j), load(windows.stop, j)
            against = load(lost, stop) - load(lost, start)
            in_core = load(kept, load(cores.stop, j)) - load(kept, load(cores.start, j))
            if against + rounding < load(cores.least, j) * in_core:
                continue
            if against == 0 and load(kept, stop) - load(kept, start) > gone:
                continue
            target, inverse = load(windows.target, j), load(windows.inverse, j) * _STEPS
            balance = 0.0
            for i in range(start, stop):
                k = int(min(abs(load(x, i) - target) * inverse, _STEPS))
                balance += load(mass, i) * element(votes, 2 * k + load(rejected, i))
            doubtful[s, j] = balance > 0
