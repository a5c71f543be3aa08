"""Find the windows along an axis that the robust passes mostly rejected."""

import functools
from collections.abc import Iterator

import numpy as np

from ..._model.kernels import Kernel
from ..medians import SORTED_SAMPLES, Medians, find_medians
from ..simd import compiled, element, load, store
from .windows import Windows

# The kernel is bounded by its values at the ends of this many equal steps.
_STEPS = 1024


def rejected_windows(
    positions: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    rejected: np.ndarray,
    windows: Windows,
    kernel: Kernel,
) -> Iterator[Medians]:
    """Their medians, as flat indices into an array of shape (series, targets) and into `values`.

    values, weights, rejected : (series, positions), contiguous. Invalid samples weigh 0.
    """
    bounds = _bound_kernel(kernel) if kernel.function else _bound_named_kernel(kernel)
    doubtful = np.zeros((len(rejected), len(windows.start)), bool)
    space = np.empty((3, len(positions) + 1))
    space[:, 0] = 0
    _screen(positions, weights, rejected, windows, *bounds, *space, doubtful)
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
        samples = series * len(positions) + rows
        y, mass, marks = (array.take(samples) for array in (values, weights, rejected))
        found = find_medians(samples, y, near * mass, marks)
        yield found._replace(window=some[found.window])


def _bound_kernel(kernel: Kernel) -> tuple[np.ndarray, np.ndarray, float]:
    """The `votes`, `floor` and `core` of `_screen`."""
    distances = np.arange(_STEPS + 2).clip(max=_STEPS) / _STEPS
    table = kernel(distances)
    floor, ends = np.minimum.accumulate(table), (table[1:], table[:-1])
    votes = np.column_stack([-np.minimum(*ends), np.maximum(*ends)])
    return votes, floor, float(distances[np.argmax(floor * distances)])


_bound_named_kernel = functools.cache(_bound_kernel)


@compiled
def _screen(
    x: np.ndarray,
    weights: np.ndarray,
    rejected: np.ndarray,
    windows: Windows,
    votes: np.ndarray,
    floor: np.ndarray,
    core: float,
    marks: np.ndarray,
    lost: np.ndarray,
    kept: np.ndarray,
    doubtful: np.ndarray,
) -> None:
    """Mark the windows in which bounds on the kernel do not show that most weight is kept.

    x : (samples,), the positions.
    weights, rejected : (series, samples); the latter is bool.
    votes : (`_STEPS` + 1, 2), for each step: minus the kernel's least value, and its greatest.
    floor : (`_STEPS` + 2,), the kernel's least value up to each step.
    core : the share of a window, about its target, whose weight bounds the whole most tightly.
    marks, lost, kept : (samples + 1,), starting with 0: space for what lies before each sample.
        That is the number of rejected samples, their weight, and the weight of the others.
    doubtful : (series, targets) bool, all False.
    """
    for s in range(len(doubtful)):
        mass, is_rejected, count, gone, left = weights[s], rejected[s], 0, 0.0, 0.0
        for i in range(len(x)):
            part = load(mass, i) * load(is_rejected, i)
            count += load(is_rejected, i)
            gone, left = gone + part, left + (load(mass, i) - part)
            store(marks, i + 1, count)
            store(lost, i + 1, gone)
            store(kept, i + 1, left)
        rounding = 1e-12 * (gone + left)
        for j in range(len(windows.start)):
            start, stop = load(windows.start, j), load(windows.stop, j)
            if load(marks, start) == load(marks, stop):
                continue
            target, inverse = load(windows.target, j), load(windows.inverse, j) * _STEPS
            own, half = load(windows.own_start, j), int((stop - start) * core / 2)
            low = min(max(own - half, start), stop - 1)
            high = max(min(own + half + 1, stop), low + 1)
            far = max(abs(load(x, low) - target), abs(load(x, high - 1) - target))
            least = load(floor, int(min(_STEPS, far * inverse)) + 1)
            against = load(lost, stop) - load(lost, start)
            if against + rounding < least * (load(kept, high) - load(kept, low)):
                continue
            balance = 0.0
            for i in range(start, stop):
                k = int(min(abs(load(x, i) - target) * inverse, _STEPS))
                balance += load(mass, i) * element(votes, 2 * k + load(is_rejected, i))
            doubtful[s, j] = balance > 0
